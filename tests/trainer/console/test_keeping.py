"""What is kept: through an upgrade, and through pruning.

format-1/state was written by the first release, from a real station and made-up events. format-1/answers.json is what
that release's API said of it.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from edge_runtime.errors import BeltsightError
from tests.trainer.console.rig import JPEG, PICTURE, Script, open_console, record
from trainer.console.learning.false_alarms import read_run
from trainer.console.learning.reviews import Review, review_event
from trainer.console.records import migrations
from trainer.console.records.database import Database, note
from trainer.console.records.feed import Page, find_events
from trainer.console.records.pruning import DAY_MS, prune_some
from trainer.console.records.throughput import add_throughput
from trainer.console.rolls.four_point import Rules
from trainer.console.rolls.report import roll_report, set_rules

FORMAT_1 = Path(__file__).with_name("format-1")


@pytest.fixture
def released(tmp_path):
    return shutil.copytree(FORMAT_1 / "state", tmp_path / "console")


def test_the_first_releases_records_open_whole(released, broker, publish, tmp_path):
    said = json.loads((FORMAT_1 / "answers.json").read_text())
    with open_console(broker.config, tmp_path, keep_days=1) as console:
        assert (console.read("events"), console.read("rules")) == (said["events"], said["rules"])
        for event in said["events"]:
            assert console.get(f"events/{event['row']}/preview.jpg").is_success == event["has_preview"]
            assert not event["review"] or console.get(f"events/{event['row']}/frame.png").is_success
        assert [(loss["first"], loss["last"]) for loss in console.read("losses")] == [(4, 4)]
        live, [model] = console.read("live"), console.read("models")
        assert (len(live["gaps"]), live["keys"][:4]) == (1, ["Löcher", "spot", "stain", None])
        assert model["untaught"] == {"confirmed": 1, "relabelled": 1, "dismissed": 1}
        assert "earlier release" in model["version"]["result"]["warnings"][0]

        for old, new in zip(said["rolls"], console.read("rolls"), strict=True):
            report = console.read(f"rolls/{old['row']}")
            assert report["earlier_grade"] == (None if old["name"] == "running" else old["grade"])
            if old["name"] == "straddling":  # 4 in each of two yards, and the stain is now a hole, as was meant
                assert (old["grade"]["points"], new["grade"]["points"]) == (5, 10)
            else:
                assert old.items() <= new.items()
        assert "1 of its events never reached the console." in console.read("rolls/3")["doubts"]
        publish([Script("loom").roll("end", "running", length_mm=9000, defects=1, gaps=0)])
        assert console.wait_for_report(4)["grade"]["verdict"] == "pass"


def test_a_migration_that_fails_changes_nothing(released, monkeypatch):
    def dump():
        with closing(sqlite3.connect(released / "console.sqlite")) as db:
            return list(db.iterdump()), db.execute("PRAGMA user_version").fetchone()

    before = dump()
    with monkeypatch.context() as patch, pytest.raises(BeltsightError):
        patch.setattr(migrations, "_FORMAT_2", migrations._FORMAT_2 + "SELECT * FROM absent")
        Database(released)
    assert dump() == before
    Database(released).close()


def test_pruning_takes_old_events_but_no_report_or_review(database, script, monkeypatch):
    monkeypatch.setattr("trainer.console.records.pruning.ROWS_AT_ONCE", 3)

    def prune(day, keep_days=90):
        while prune_some(database, keep_days, 1, day * DAY_MS):
            pass
        with database.reading() as db:
            return [row for (row,) in db.execute("SELECT row FROM events ORDER BY row")]

    start, flaw = script.roll("start"), script.defect(0, roll="A")
    rest = [script.extent(json.loads(flaw[1])["id"], 0, 500), script.sample(roll="A"), script.gap(roll="A")]
    end = script.roll("end", length_mm=9000, width_mm=900, defects=1, gaps=1, extents=1)
    record(database, [start, flaw, *rest, end, script.defect(**PICTURE), script.gap()])
    script.stats(after_s=3600)
    record(database, [script.defect(), script.defect(**PICTURE)])
    with database.writing() as db:
        review_event(db, 10, Review(action="dismiss"), None)
        before = roll_report(db, 1)
    prune(day=0)
    record(database, [script.sample(), script.sample()])
    assert prune(day=89) == prune(day=90, keep_days=0) == list(range(1, 13))
    assert prune(day=90) == [1, 2, 5, 6, 9, 10, 11, 12]
    assert prune(day=999) == [1, 2, 5, 6, 9, 10, 12]
    with database.writing() as db:
        set_rules(db, 1, Rules())
        assert roll_report(db, 1) == before
        assert [event["row"] for event in find_events(db, Page(label="spot"))] == [10, 9, 2]
        assert note(db, "preview_bytes") == len(JPEG)
        assert db.execute("SELECT count(*) FROM labels").fetchone()[0] == 3


def test_a_flood_of_defective_objects_stops_growing_and_takes_no_report_or_review(database, script):
    def flood(keep_days=90):
        """Returns the pages of the file."""
        for _ in range(100):
            messages = [script.defect(roll="A", object="lump", **PICTURE), script.object(roll="A", verdict="defect")]
            record(database, messages)
        with database.writing() as db:
            review_event(db, 4, Review(action="dismiss"), None)
        while prune_some(database, keep_days, 100, 0):
            pass
        with database.reading() as db:
            return db.execute("PRAGMA page_count").fetchone()[0]

    record(database, [script.roll("start"), script.gap(), Script("loom").defect()])
    with database.writing() as db:
        add_throughput(db, "loom", "top", "0" * 16, 0, mm=1000)
    pages = [flood() for _ in range(4)]
    assert pages[3] - pages[1] < (pages[1] - pages[0]) / 2
    record(database, [script.roll("end", defects=400, gaps=0, objects=400)])
    with database.reading() as db:
        assert [row for (row,) in db.execute("SELECT row FROM events ORDER BY row")] == [1, 2, 3, 4, *range(304, 405)]
        grade = roll_report(db, 1)["grade"]
        assert (grade["verdict"], grade["objects"]["total"]) == ("counted", 400)
        run = read_run(db, "line", "top", "0" * 16)
        assert 70 <= run.alarms()["open"] == pytest.approx(1000 * run.amounts["1000objects"], abs=1)
        assert read_run(db, "loom", "top", "0" * 16).amounts
    assert flood(keep_days=0) and flood(keep_days=0) > pages[3] + 10
