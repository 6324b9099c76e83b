"""Loose objects: their totals, a batch's report, and reviewing and teaching them, with a real station."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import button, press
from tests.trainer.console.rig import record
from trainer.console.records.losses import list_losses
from trainer.console.rolls.report import roll_report
from trainer.demo.lumps import STEP_PX, SimulatedBelt, save_training_set
from trainer.workflows.train import Settings, train


def report_of(database, messages):
    record(database, messages)
    with database.reading() as db:
        return roll_report(db, 1)


def test_a_batch_is_counted_once_however_often_its_events_come(database, script):
    gangue = {"verdict": "defect", "labels": ["gangue"], "roll": "A"}
    messages = [
        script.roll("start", width_mm=800),
        *(script.object(roll="A", size_mm=size) for size in (30, 40, 80)),
        script.object(size_mm=55, **gangue),
        script.defect(100, roll="A", object="x"),
        script.object(roll="A", verdict="not_inspected", size_mm=200),
        script.gap(roll="A", from_mm=1000, to_mm=1500),
        script.roll("end", length_mm=10_000, defects=1, gaps=1, extents=0, objects=5),
    ]
    report = report_of(database, [*messages[:4], *messages, *messages])
    objects = {"total": 5, "good": 3, "not_inspected": 1, "good_share": 0.6, "per_minute": 37.5}
    assert report["grade"] == {"verdict": "incomplete", "score": None, "defects": 1, "gaps": 1, "objects": objects}
    assert (report["doubts"], report["uninspected_mm"]) == (["Part of it was not inspected."], 500)
    assert [tuple(each.values()) for each in report["classes"]] == [
        ("", "good", "mm", 3, 50, 30, 80),
        ("", "not_inspected", "mm", 1, 200, 200, 200),
        ("gangue", "defect", "mm", 1, 55, 55, 55),
    ]
    with database.reading() as db:
        assert not db.execute("SELECT 1 FROM events WHERE kind = 'object'").fetchone()


def test_old_duplicates_late_objects_and_a_new_outbox_are_told_apart(database, script, monkeypatch):
    monkeypatch.setattr("trainer.console.records.objects.REMEMBERED", 4)
    start, objects = script.roll("start"), [script.object(roll="A") for _ in range(10)]
    script.forget_numbers()
    again = [script.object(roll="A") for _ in range(2)]
    end = script.roll("end", defects=0, gaps=0, extents=0, objects=12)
    late = objects.pop(1)
    report = report_of(database, [start, *objects, *objects, late, *again, *again, end])
    assert (report["grade"]["verdict"], report["grade"]["objects"]["total"]) == ("counted", 12)
    with database.reading() as db:
        assert not list_losses(db)
        assert db.execute("SELECT count(*) FROM object_ids").fetchone()[0] == 4


@pytest.fixture(scope="module")
def coal_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("coal")
    photos, empty = save_training_set(folder, {"coal": 16, "gangue": 6})
    train(photos, folder / "coal.onnx", Settings(descriptor="texture", good="coal", belt=empty))
    return folder / "coal.onnx"


def test_a_batch_is_shown_and_its_objects_are_reviewed_and_taught(page, open_loom, coal_model):
    line, belt = open_loom(coal_model), SimulatedBelt(["coal", "gangue", "wood", "coal", "wood", "coal"], pitch=110)
    line.console.roll("start", "B-1")
    for travel in range(0, belt.length + STEP_PX, STEP_PX):
        line.show(belt.frame(travel))
    page.goto(line.console.url)
    expect(page.locator(".camera").first).to_contain_text("50.0%yield")
    line.console.roll("end")
    page.goto(f"{line.console.url}/#roll?row=1")
    expect(page.locator(".verdict")).to_contain_text("Counted")
    expect(page.locator(".verdict")).to_contain_text("yield of 6 objects")

    events = line.console.wait_for_events(3)
    for event in events[1:]:
        line.console.tell(f"events/{event['row']}/review", action="relabel", label="foreign")
    page.goto(f"{line.console.url}/#review")
    x, y, width, height = events[0]["message"]["picture_box"]
    expect(page.locator(".whole svg")).to_have_attribute("viewBox", f"{x} {y} {width} {height}")
    press(page, "d")
    button(page, "Teach 3 reviews").click()
    expect(page.locator(".version .frames tbody tr")).to_have_count(3)
    version = next(each["version"] for each in line.console.read("models") if each["version"])
    taught = {frame["row"]: frame["labels"] for frame in version["result"]["frames"]}
    assert taught == {events[0]["row"]: ["coal"], events[1]["row"]: ["foreign"], events[2]["row"]: ["foreign"]}
