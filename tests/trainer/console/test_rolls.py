import json

import pytest

from tests.trainer.console.rig import YARD, record
from trainer.console.learning.reviews import Review, review_event
from trainer.console.rolls.four_point import Rules
from trainer.console.rolls.ledger import set_usual_rules
from trainer.console.rolls.report import list_rolls, roll_report, set_rules

THIRTY_POINTS = [{"along_mm": yard * YARD, "length_mm": 200} for yard in range(10)]


def report(database, row=1):
    """A roll's report, checked against its line in the list."""
    with database.reading() as db:
        full = roll_report(db, row)
        listed = next(roll["grade"] for roll in list_rolls(db, "", None) if roll["row"] == row)
    assert listed.items() <= full["grade"].items()
    return full


def review(database, row, action, label=""):
    with database.writing() as db:
        review_event(db, row, Review(action=action, label=label), "good")


def test_a_whole_roll_gets_the_check_value(database, script):
    record(database, script.whole_roll(*THIRTY_POINTS))
    grade = report(database)["grade"]
    assert (grade["verdict"], grade["points"], round(grade["score"], 2)) == ("pass", 30, 18.46)


def test_a_defect_across_the_cloth_scores_by_its_width(database, script):
    record(database, script.whole_roll({"along_mm": 0, "length_mm": 3, "width_mm": 800}))
    assert report(database)["grade"]["points"] == 4


def test_uninspected_length_is_never_a_pass_and_overlaps_count_once(database, script):
    spans = [(-50, 1000), (500, 2000), (129 * YARD, 140 * YARD)]
    record(database, script.whole_roll(gaps=[{"from_mm": start, "to_mm": end} for start, end in spans]))
    assert report(database)["grade"]["verdict"] == "incomplete"
    assert report(database)["uninspected_mm"] == pytest.approx(2000 + YARD)


def test_a_gap_with_no_place_is_no_pass_either(database, script):
    record(database, script.whole_roll(gaps=[{}]))
    assert report(database)["grade"]["verdict"] == "incomplete"


def test_a_roll_over_the_limit_fails_whatever_was_missed(database, script):
    record(database, script.whole_roll(*THIRTY_POINTS, gaps=[{}], length_mm=20 * YARD))
    assert report(database)["grade"]["verdict"] == "fail"


@pytest.mark.parametrize("lost", [1, 2])
def test_a_lost_defect_or_gap_is_no_pass_until_it_comes(database, script, lost):
    messages = script.whole_roll({"along_mm": 0}, gaps=[{}] * (lost - 1))
    late = messages.pop(lost)
    record(database, messages)
    assert report(database)["doubts"] == ["1 of its events never reached the console."]
    record(database, [late])
    assert report(database)["grade"]["verdict"] == ("pass" if lost == 1 else "incomplete")


def test_a_roll_whose_end_was_lost_is_no_pass(database, script):
    record(database, [script.roll("start"), script.roll("start", "B")])
    assert [report(database, row)["grade"]["verdict"] for row in (1, 2)] == ["incomplete", "running"]


def test_a_defect_with_no_place_is_no_pass_and_a_batch_has_no_grade(database, script):
    record(database, [*script.whole_roll({}), *script.whole_roll({}, name="B", length_mm=None, width_mm=None)])
    assert [report(database, row)["grade"]["verdict"] for row in (1, 2)] == ["incomplete", "ungraded"]


def test_a_name_that_is_used_again_is_another_roll_even_if_a_defect_overtakes_its_start(database, script):
    first, (start, flaw, end) = script.whole_roll(*THIRTY_POINTS), script.whole_roll({"along_mm": 5})
    record(database, [*first, flaw, start, end])
    assert [report(database, row)["grade"]["points"] for row in (1, 2)] == [30, 1]
    assert report(database, 2)["grade"]["verdict"] == "pass"


def test_a_defect_scores_by_its_final_extent(database, script):
    start, flaw = script.roll("start"), script.defect(0, roll="A")
    record(database, [start, flaw, script.extent(json.loads(flaw[1])["id"], 0, 500)])
    assert report(database)["grade"]["points"] == 4


def roll_with_an_extent(script, name, **end):
    start, flaw = script.roll("start", name), script.defect(0, roll=name)
    extent = script.extent(json.loads(flaw[1])["id"], 0, 500, roll=name)
    return [start, flaw, extent, script.roll("end", name, length_mm=90_000, width_mm=900, defects=1, gaps=0, **end)]


def verdicts(database, rolls):
    return [report(database, row)["grade"]["verdict"] for row in range(1, rolls + 1)]


@pytest.mark.parametrize("lost", range(4), ids=["start", "defect", "extent", "end"])
def test_a_roll_passes_only_once_each_of_its_events_has_come_and_no_other_roll_is_blamed(database, script, lost):
    rolls = [roll_with_an_extent(script, name, extents=1) for name in "ABC"]
    late = rolls[1].pop(lost)
    record(database, [message for roll in rolls for message in roll])
    assert verdicts(database, 3) == ["pass", "incomplete", "pass"]
    record(database, [late])
    assert verdicts(database, 3) == ["pass"] * 3
    assert report(database, 2)["grade"]["points"] == 4


def test_where_a_station_does_not_count_its_extents_each_roll_that_may_own_a_lost_one_is_in_doubt(database, script):
    rolls = [[*script.whole_roll(name="before")], *(roll_with_an_extent(script, name) for name in "ABCD")]
    late = rolls[2].pop(2)
    record(database, [message for roll in rolls[:3] for message in roll])
    record(database, [*rolls[3], *rolls[4]])
    assert verdicts(database, 5) == ["pass", "incomplete", "incomplete", "incomplete", "pass"]
    record(database, [late])
    assert verdicts(database, 5) == ["pass"] * 5


def test_a_roll_that_its_station_has_left_is_closed_once_its_end_is_overdue(database, script):
    start, *_, end = script.whole_roll()
    found = []
    for message in [start, script.stats(), script.stats(depth=1, after_s=60), script.stats(), end]:
        record(database, [message])
        found += verdicts(database, 1)
    assert found == ["running", "running", "running", "incomplete", "pass"]


@pytest.mark.parametrize(("width_mm", "verdict"), [(500, "fail"), (512, "fail"), (1500, "incomplete")])
def test_a_typed_width_does_not_make_a_pass(database, script, width_mm, verdict):
    sizes = {"width_mm": width_mm, "inspected_width_mm": 512}
    start, flaw = script.roll("start", **sizes), script.defect(0, 300, roll="A")
    record(database, [start, flaw, script.roll("end", length_mm=10_000, defects=1, gaps=0, extents=0, **sizes)])
    assert verdicts(database, 1) == [verdict]
    assert ("On that width alone, it scores 65.32." in report(database)["doubts"]) == (verdict == "incomplete")


def test_the_rows_add_up_to_the_total(database, script):
    record(database, script.whole_roll({"along_mm": 500, "length_mm": 9000}, {"along_mm": 2000}, {"along_mm": 20_000}))
    full = report(database)
    assert [(each["points"], each["points_alone"]) for each in full["defects"]] == [(44, 44), (0, 1), (1, 1)]
    assert full["grade"]["points"] == 45


def test_a_long_roll_lists_its_worst_defects_and_others_from_all_along_it(database, script, monkeypatch):
    monkeypatch.setattr("trainer.console.rolls.report.LISTED", 20)
    record(
        database,
        script.whole_roll(*({"along_mm": yard * YARD} for yard in range(100)), {"along_mm": 0, "width_mm": 500}),
    )
    listed = report(database)["defects"]
    assert [each["points"] for each in listed] == [4] + [1] * 19
    assert {int(each["along_mm"] / (34 * YARD)) for each in listed} == {0, 1, 2}


def test_a_lost_object_is_missed_too(database, script):
    start, first, second = script.roll("start"), script.object(roll="A"), script.object(roll="A")
    record(database, [start, first, script.roll("end", defects=0, gaps=0, extents=0, objects=2)])
    assert report(database)["doubts"] == ["1 of its events never reached the console."]
    record(database, [second])
    assert verdicts(database, 1) == ["counted"]


def test_reviews_change_the_grade(database, script):
    record(database, script.whole_roll({"along_mm": 0}))
    points = []
    for action, label in [("relabel", "Hole"), ("dismiss", ""), ("undo", "")]:
        review(database, 2, action, label)
        points.append(report(database)["grade"]["points"])
    assert points == [2, 0, 1]


def test_a_missed_defect_takes_the_pass_away(database, script):
    start, sample = script.roll("start"), script.sample(roll="A")
    record(database, [start, sample, script.roll("end", length_mm=9000, width_mm=900, defects=0, gaps=0)])
    assert report(database)["grade"]["verdict"] == "pass"
    review(database, 2, "relabel", "stain")
    assert report(database)["grade"]["verdict"] == "incomplete"


def test_each_roll_keeps_its_own_rules_and_passes_at_the_limit(database, script):
    record(database, script.whole_roll(*THIRTY_POINTS, length_mm=120 * YARD))
    with database.writing() as db:
        set_usual_rules(db, Rules(limit=19.9))
    record(database, script.whole_roll(*THIRTY_POINTS, name="B", length_mm=120 * YARD))
    assert [report(database, row)["grade"]["verdict"] for row in (1, 2)] == ["pass", "fail"]
    with database.writing() as db:
        set_rules(db, 2, Rules(limit=20))
    assert report(database, 2)["grade"]["verdict"] == "pass"
