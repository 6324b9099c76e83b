import csv
import itertools
import json
import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest

from edge_runtime.errors import BeltsightError
from edge_runtime.events.messages import Event, Sample
from edge_runtime.events.reading import MESSAGE_TYPES
from tests.trainer.console.rig import JPEG, PICTURE, Script, record
from trainer.console.learning.reviews import Review, review_event
from trainer.console.records.database import FORMAT_VERSION, Database
from trainer.console.records.feed import Page, find_events, query_for
from trainer.console.records.kinds import KINDS
from trainer.console.records.labels import set_class_keys
from trainer.console.records.live import SILENT_S, Seen, acknowledge, live_view
from trainer.console.records.losses import list_losses
from trainer.console.records.spreadsheet import Export, as_text, events_csv


def found(database, **page):
    with database.reading() as db:
        return find_events(db, Page(**page))


def live(database, problem=None, silence_s=0):
    with database.reading() as db:
        return live_view(db, problem, lambda _: silence_s)


def losses(database):
    with database.reading() as db:
        return sorted((loss["first"], loss["last"]) for loss in list_losses(db))


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 2, 0), (0, 2, 1)])
def test_a_defect_takes_its_latest_label_and_score_unless_it_was_reviewed(database, script, order):
    first = script.defect(100, labels=["stain"], regions=[{"box": (0, 0, 8, 8), "label": "stain", "score": 4}])
    revisions = [(["tear"], 6), (["hole"], 9)]
    event_id = json.loads(first[1])["id"]
    messages = [first, *(script.extent(event_id, 100, 50, labels=labels, score=score) for labels, score in revisions)]
    record(database, [messages[index] for index in order])
    [event] = found(database, label="hole")
    assert (event["labels"], event["message"]["score"], event["length_mm"]) == (["hole"], 9, 50)
    assert found(database, label="stain") == []
    with database.writing() as db:
        assert review_event(db, event["row"], Review(action="confirm"), "good")["labels"] == ["hole"]
    record(database, [script.extent(event_id, 100, 80, labels=["tear"], score=12)])
    assert [(each["labels"], each["length_mm"]) for each in found(database)] == [(["hole"], 80)]


def test_a_label_that_changed_after_it_was_seen_is_not_confirmed(database, script):
    first = script.defect(100, labels=["stain"])
    record(database, [first, script.extent(json.loads(first[1])["id"], 100, 50, labels=["hole"])])
    with pytest.raises(BeltsightError, match="now calls this hole"), database.writing() as db:
        review_event(db, 1, Review(action="confirm", seen={"review": None, "labels": ["stain"]}), None)
    assert found(database)[0]["review"] is None


def test_every_kind_of_event_that_a_station_sends_can_be_stored():
    sent = {name.rpartition("/")[2] for name, kind in MESSAGE_TYPES.items() if issubclass(kind, Event | Sample)}
    assert {*KINDS, "object"} == sent


def test_duplicates_and_losses_are_known_across_a_restart(tmp_path, script):
    messages = [script.defect() for _ in range(8)]
    with closing(Database(tmp_path)) as database:
        record(database, messages[1:3])
    with closing(Database(tmp_path)) as database:
        record(database, [messages[1], messages[7], messages[7]])
        assert (len(found(database)), losses(database)) == (3, [(4, 7)])
        record(database, [messages[4]])
        assert losses(database) == [(4, 4), (6, 7)]
        record(database, [script.defect()])
        assert live(database)["losses"][0]["events"] == 3


def test_a_station_that_counts_from_one_again_hides_no_earlier_loss(database, script):
    messages, anew = [script.defect() for _ in range(4)], Script()
    anew.time += timedelta(days=1)
    record(database, [messages[0], messages[3], *(anew.defect() for _ in range(6))])
    assert losses(database) == [(2, 3)]


@pytest.mark.parametrize(
    "change",
    [
        b"\xff not JSON",
        b"[]",
        {"schema": 99},
        {"station": "another"},
        {"sequence": 10**30},
        {"score": float("nan")},
        {"regions": [{"box": [0, 0, 1, 1], "label": "spot", "score": float("inf")}]},
        {"place": {"across_mm": 0, "length_mm": -1, "width_mm": 1}},
        {"place": {"along_mm": float("nan"), "across_mm": 0, "length_mm": 1, "width_mm": 1}},
    ],
    ids=str,
)
def test_a_malformed_message_is_counted_and_leaves_no_trace(database, script, change):
    topic, payload = script.defect(roll="A", **PICTURE)
    bad = change if isinstance(change, bytes) else json.dumps(json.loads(payload) | change).encode()
    record(database, [(topic, bad), script.defect()])
    assert [event["message"]["sequence"] for event in found(database)] == [2]
    assert live(database)["malformed"]["count"] == 1
    with database.reading() as db:
        assert not db.execute("SELECT * FROM rolls").fetchall()


def test_the_oldest_pictures_make_way_and_their_events_stay(database, script):
    for _ in range(3):
        record(database, [script.defect(**PICTURE), script.defect(**PICTURE)], preview_bytes=3 * len(JPEG))
    record(database, [script.defect(picture="not base64!")], preview_bytes=3 * len(JPEG))
    assert [event["has_preview"] for event in found(database)] == [0, 1, 1, 1, 0, 0, 0]


def test_every_mix_of_filters_agrees_with_a_plain_search_and_sorts_nothing(database):
    scripts = [Script("a"), Script("b'; --")]
    labels = itertools.cycle([["hole"], ["stain", "hole"], ["100%"]])
    record(database, [each.defect(labels=next(labels), roll="AB"[n % 2]) for n in range(12) for each in scripts])
    with database.writing() as db:
        for row, review in [(3, Review(action="dismiss")), (4, Review(action="relabel", label="stain"))]:
            review_event(db, row, review, None)
    everything, middle = found(database), scripts[0].time - timedelta(seconds=6)
    filters = {
        ("station", "b'; --"): lambda event: event["station"] == "b'; --",
        ("label", "stain"): lambda event: "stain" in event["labels"],
        ("since", middle): lambda event: event["time_ms"] >= middle.timestamp() * 1000,
        ("until", middle): lambda event: event["time_ms"] < middle.timestamp() * 1000,
        ("roll", 4): lambda event: event["roll"] == 4,
        ("after", 16): lambda event: event["row"] < 16,
    }
    reviews = {None: [None, "dismissed", "relabelled"], "open": [None], "relabelled": ["relabelled"]}
    mixes = [mix for size in range(len(filters) + 1) for mix in itertools.combinations(filters, size)]
    with database.reading() as db:
        for mix, review in itertools.product(mixes, reviews):
            page = Page(**dict(mix), review=review)
            fitting = [e for e in everything if e["review"] in reviews[review] and all(filters[f](e) for f in mix)]
            assert find_events(db, page) == fitting
            sql, values = query_for(page)
            plan = [step["detail"] for step in db.execute(f"EXPLAIN QUERY PLAN {sql}", values)]
            assert not [step for step in plan if "TEMP B-TREE" in step or step.startswith(("SCAN e", "SCAN l"))]


def test_the_csv_has_every_event_once_across_pages(database, script, monkeypatch):
    monkeypatch.setattr("trainer.console.records.feed.EXPORT_PAGE", 3)
    messages = [script.defect(-5, labels=["=1+1", 'a,"b"\n'], score=-2, roll="@x") for _ in range(7)]
    record(database, [*messages, script.gap()])
    rows = list(csv.DictReader("".join(events_csv(database, Export())).splitlines(keepends=True)))
    assert [row["id"] for row in rows] == [json.loads(payload)["id"] for _, payload in reversed(messages)]
    assert {"labels": '\'=1+1;a,"b"\n', "roll": "'@x", "score": "-2.0", "along_mm": "-5.0"}.items() <= rows[0].items()
    assert "The lamp is out." in "".join(events_csv(database, Export(kind="gap")))


@pytest.mark.parametrize(
    ("cell", "text"),
    [("+1", "'+1"), (" -1", "' -1"), ("\tx", "'\tx"), ("a;=1", "a;'=1"), ("loom-7", "loom-7"), ("Löcher", "Löcher")],
)
def test_no_cell_starts_a_formula(cell, text):
    assert as_text(cell) == text


def test_an_alarm_stays_until_all_of_it_is_acknowledged(database, script):
    record(database, [script.gap(), script.gap()])
    with pytest.raises(BeltsightError, match="Another gap"), database.writing() as db:
        acknowledge(db, Seen(station="line", camera="top", count=1))
    assert [gap["count"] for gap in live(database)["gaps"]] == [2]
    with database.writing() as db:
        acknowledge(db, Seen(station="line", camera="top", count=2))
    assert live(database)["gaps"] == []
    assert len(found(database, kind="gap")) == 2


def test_a_station_is_online_only_while_it_is_heard(database):
    record(database, [("beltsight/line/status", b"online")])
    views = [live(database), live(database, silence_s=SILENT_S + 1), live(database, "The broker is away.")]
    assert [view["stations"][0]["status"] for view in views] == ["online", "silent", "unknown"]
    record(database, [("beltsight/line/status", b"")])
    assert live(database)["stations"] == []


def test_the_card_follows_the_newer_of_the_stats_and_the_roll_events(database, script):
    rolls = []
    for message in [script.stats("early"), script.roll("start"), script.stats("A"), script.stats(), script.stats("B")]:
        record(database, [message])
        rolls.append(live(database)["stations"][0]["roll"])
    own = {"row": 1, "name": "A"}
    assert rolls == [{"row": None, "name": "early"}, own, own, None, {"row": None, "name": "B"}]


def test_a_class_keeps_its_number_key(database, script):
    record(database, [script.defect(labels=[name]) for name in ("stain", "unknown", "hole", "burr", "stain")])
    assert live(database)["keys"] == ["stain", "hole", "burr", *[None] * 6]
    with database.writing() as db:
        set_class_keys(db, [None, "stain"])
    record(database, [script.defect(labels=[name]) for name in ("hole", "slub")])
    assert live(database)["keys"][:3] == ["slub", "stain", None]
    with pytest.raises(BeltsightError, match="twice"), database.writing() as db:
        set_class_keys(db, ["hole", "hole"])


def test_the_csv_has_the_boxes_as_json(database, script):
    boxes = [[1, 2, 30, 40], [5, 6, 7, 8]]
    record(database, [script.defect(regions=[{"box": box, "label": "Löcher", "score": 9} for box in boxes])])
    [row] = csv.DictReader("".join(events_csv(database, Export())).splitlines())
    assert row["boxes"] == json.dumps(boxes)


def test_the_csv_marks_utc_and_local_time(database, script):
    record(database, [script.defect()])
    [row] = csv.DictReader("".join(events_csv(database, Export(zone="Asia/Kolkata"))).splitlines())
    assert (row["time"], row["local_time"]) == ("2026-03-02T08:00:01.000+00:00", "2026-03-02 13:30:01+05:30")


def test_a_newer_format_is_refused_and_left_as_it_is(tmp_path):
    with closing(sqlite3.connect(tmp_path / "console.sqlite")) as db:
        db.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    before = (tmp_path / "console.sqlite").read_bytes()
    with pytest.raises(BeltsightError, match=f"has format {FORMAT_VERSION + 1}.*Upgrade"):
        Database(tmp_path)
    assert (tmp_path / "console.sqlite").read_bytes() == before


def test_a_damaged_file_is_refused(tmp_path):
    (tmp_path / "console.sqlite").write_text("These are somebody's notes. " * 20)
    with pytest.raises(BeltsightError, match="move it aside"):
        Database(tmp_path)


def test_two_consoles_cannot_share_a_folder(database):
    with pytest.raises(BeltsightError, match="Another console"):
        Database(database.path.parent)
