import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.trainer.console.rig import INCH, YARD
from trainer.console.rolls import four_point
from trainer.console.rolls.four_point import Rules, points_per_100_square_yards, score_defects


def defect_points(size_mm, is_hole, rules):
    return four_point.defect_points(np.array([size_mm], float), np.array([is_hole]), rules)[0]


def score(defects):
    """Each is (along, length, width) in inches."""
    along, length, width = np.array(defects, float).reshape(-1, 3).T * INCH
    return score_defects(along, length, width, np.zeros(len(along), bool), Rules())


def test_the_check_value():
    assert round(points_per_100_square_yards(30, 130 * YARD, 45 * INCH), 2) == 18.46


@pytest.mark.parametrize(
    ("size_mm", "points"), [(0, 1), (76.2, 1), (76.3, 2), (152.4, 2), (152.5, 3), (228.6, 3), (228.7, 4), (9000, 4)]
)
def test_points_rise_just_past_three_six_and_nine_inches(size_mm, points):
    assert defect_points(size_mm, False, Rules()) == points


@pytest.mark.parametrize(
    ("rule", "points"), [("two_or_four", [2, 4, 4]), ("always_four", [4, 4, 4]), ("by_length", [1, 1, 2])]
)
def test_each_rule_for_holes(rule, points):
    assert [defect_points(mm, True, Rules(holes=rule)) for mm in (25.4, 25.5, 100)] == points


def test_holes_are_known_by_name_in_any_case():
    assert Rules().is_hole(["stain", "Hole"])
    assert not Rules(hole_classes=("Loch",)).is_hole(["hole"])


@pytest.mark.parametrize("entry", ["hole, stain", "hole;Stain ", "hole，stain"])
def test_a_list_in_one_entry_names_each_of_its_classes(entry):
    assert [Rules(hole_classes=(entry,)).is_hole([name]) for name in ("hole", "stain", "slub")] == [True, True, False]


@pytest.mark.parametrize(
    ("defects", "points"),
    [
        ([(0, 1, 7), (35, 1, 8)], [3, 1]),
        ([(35, 1, 7), (36, 1, 7)], [3, 3]),
        ([(-1, 1, 1), (1, 1, 20)], [0, 4]),
        ([(35, 2, 1)], [1]),
        ([(21, 30, 1)], [8]),
        ([(35, 12, 1)], [5]),
        ([(0, 36, 1)], [4]),
        ([(0, 90, 1)], [12]),
        ([(0, 90, 1), (36, 108, 1), (72, 1, 1), (144, 1, 1)], [8, 8, 0, 1]),
        ([(0, 36e6, 1)], [4e6]),
        ([], []),
    ],
)
def test_a_roll_is_scored_yard_by_yard(defects, points):
    assert score(defects).counted.tolist() == points


@given(st.lists(st.tuples(st.integers(0, 400), st.integers(1, 12) | st.integers(1, 200), st.integers(1, 12))))
def test_the_points_agree_with_an_inspector_who_walks_the_roll(defects):
    yards, alone = Counter(), []
    for along, length, width in defects:
        parts = Counter(inch // 36 for inch in range(along, along + length)) if length > 9 else {along // 36: length}
        own = {yard: min(math.ceil(max(inches, width) / 3), 4) for yard, inches in parts.items()}
        yards.update(own)
        alone.append(sum(own.values()))
    points = score(defects)
    assert points.alone.tolist() == alone
    assert points.counted.sum() == sum(min(each, 4) for each in yards.values())
    assert ((points.counted >= 0) & (points.counted <= points.alone)).all()
