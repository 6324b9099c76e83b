import json
import sqlite3
from contextlib import closing

import pytest

from edge_runtime.errors import BeltsightError
from edge_runtime.outbox import database, room
from edge_runtime.outbox.store import Outbox
from tests.support.stations import defect

MIB = 2**20


def contents(outbox):
    return [json.loads(entry.payload) for entry in outbox.waiting(0, 10**6)]


def test_events_notes_and_numbers_outlast_a_restart(tmp_path):
    events = [defect() for _ in range(3)]
    with closing(Outbox(tmp_path, MIB)) as outbox:
        outbox.add([("a", events[0]), ("b", events[1]), ("a", events[2])], {"mark": [1, "x"]})
        outbox.remove([outbox.waiting(0, 1)[0].row])
    with closing(Outbox(tmp_path, MIB)) as outbox:
        assert [(each["id"], each["sequence"]) for each in contents(outbox)] == [(events[1].id, 1), (events[2].id, 2)]
        assert (outbox.depth, outbox.note("mark")) == (2, [1, "x"])
        outbox.remove([entry.row for entry in outbox.waiting(0, 9)])
    with closing(Outbox(tmp_path, MIB)) as outbox:
        outbox.add([("a", defect())])
        assert [each["sequence"] for each in contents(outbox)] == [3]


def test_at_the_limit_pictures_go_first_and_then_the_oldest_events(tmp_path):
    with closing(Outbox(tmp_path, MIB // 4)) as outbox:
        for _ in range(300):
            outbox.add([("a", defect(picture="A" * 3000))])
        stats, kept = outbox.stats(), contents(outbox)
        assert (stats.depth, stats.events_lost) == (300, 0)
        assert stats.pictures_dropped == sum("picture" not in each for each in kept) > 200
        assert "picture" in kept[-1]

        for _ in range(2000):
            outbox.add([("a", defect(picture="A" * 3000))])
        stats = outbox.stats()
        assert stats.bytes <= MIB // 4
        assert stats.depth + stats.events_lost == 2300
        assert [each["sequence"] for each in contents(outbox)] == list(range(stats.events_lost + 1, 2301))
    assert outbox.path.stat().st_size < MIB // 3
    with closing(Outbox(tmp_path, MIB // 4)) as outbox:
        assert outbox.stats().events_lost == stats.events_lost > 0


def test_a_newer_format_is_refused_and_left_as_it_is(tmp_path):
    with closing(sqlite3.connect(tmp_path / "outbox.sqlite")) as newer:
        newer.execute("PRAGMA user_version = 2")
    before = (tmp_path / "outbox.sqlite").read_bytes()
    with pytest.raises(BeltsightError, match=r"outbox.sqlite: has outbox format 2.*Upgrade"):
        Outbox(tmp_path, MIB)
    assert (tmp_path / "outbox.sqlite").read_bytes() == before


def test_two_stations_cannot_share_an_outbox(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "LOCK_WAIT_S", 0)
    with closing(Outbox(tmp_path, MIB)), pytest.raises(BeltsightError, match="in use by a running station"):
        Outbox(tmp_path, MIB)


def test_pictures_make_way_before_the_disk_is_full(tmp_path, monkeypatch):
    with closing(Outbox(tmp_path, 100 * MIB)) as outbox:
        outbox.add([("a", defect(picture="A" * 3000)) for _ in range(100)])
        monkeypatch.setattr(room, "SPARE_DISK_BYTES", 2**62)
        outbox.sync()
        outbox.add([("a", defect())])
        stats = outbox.stats()
        assert (stats.depth, stats.pictures_dropped, stats.events_lost) == (101, 100, 0)


def test_pictures_come_back_as_soon_as_the_disk_has_room(tmp_path, monkeypatch):
    with closing(Outbox(tmp_path, 100 * MIB)) as outbox:
        monkeypatch.setattr(room, "SPARE_DISK_BYTES", 2**62)
        outbox.sync()
        monkeypatch.undo()
        outbox.add([("a", defect(picture="A"))])
        assert contents(outbox)[0]["picture"] == "A"
