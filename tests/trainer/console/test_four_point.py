import pytest

from tests.trainer.console.rig import INCH, YARD
from trainer.console.rolls.four_point import Rules, defect_points, points_per_100_square_yards, total_points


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


@pytest.mark.parametrize(
    ("defects", "points"),
    [
        ([(0, 10, 3), (900, 10, 3)], 4),
        ([(900, 10, 3), (YARD, 10, 3)], 6),
        ([(-5, 10, 3), (5, 10, 3)], 4),
        ([(900, 300, 4)], 4),
        ([(0, 2.5 * YARD, 4)], 12),
        ([(0, 2.5 * YARD, 4), (YARD, 3 * YARD, 4), (2 * YARD, 10, 1), (4 * YARD, 10, 1)], 17),
        ([(0, 1e9 * YARD, 4)], 4e9),
        ([], 0),
    ],
)
def test_a_running_yard_scores_at_most_four(defects, points):
    assert total_points(defects) == points
