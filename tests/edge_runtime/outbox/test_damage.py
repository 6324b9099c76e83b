"""Damage to the outbox, and runs that end with the disk full."""

import json
import multiprocessing
import os
import random
import resource
import shutil
from contextlib import closing

import pytest

from edge_runtime.outbox import store
from edge_runtime.outbox.database import LAST_PLAUSIBLE_VERSION, PAGE_BYTES
from edge_runtime.outbox.store import Outbox
from tests.support.stations import HandFedCamera, defect, running, station_config

LIMIT = 2**30
ROLL = {"roll": "R-1", "width_mm": 1500}


def contents(outbox):
    return [json.loads(entry.payload) for entry in outbox.waiting(0, 10**6)]


def stock(outbox):
    """Leave events 11 to 40 waiting, some of them longer than a page. Returns them by number."""
    outbox.add([("a", defect(picture="A" * (700 * (number % 9)))) for number in range(40)], {"roll": ROLL})
    outbox.remove(entry.row for entry in outbox.waiting(0, 10))
    return {event["sequence"]: event for event in contents(outbox)}


def overwrite(path, page, content=bytes(PAGE_BYTES)):
    with path.open("rb+") as file:
        file.seek(page * PAGE_BYTES)
        file.write(content)


def check_books(outbox, before):
    """Every event is there unchanged or counted as lost, and the numbers go on. Returns how many were lost."""
    saved, stats = contents(outbox), outbox.stats()
    assert all(event == before[event["sequence"]] for event in saved)
    assert (stats.depth, stats.events_lost, stats.disk_full) == (len(saved), len(before) - len(saved), False)
    assert outbox.note("roll") == ROLL
    outbox.add([("a", defect())])
    assert contents(outbox)[-1]["sequence"] == 41
    return stats.events_lost


@pytest.mark.parametrize("content", [bytes(PAGE_BYTES), random.Random(0).randbytes(PAGE_BYTES)], ids=["zero", "noise"])
def test_any_one_page_costs_only_its_own_events(tmp_path, content):
    with closing(Outbox(tmp_path / "good", LIMIT)) as outbox:
        before = stock(outbox)
    losses = []
    for page in range(outbox.path.stat().st_size // PAGE_BYTES):
        folder = shutil.copytree(tmp_path / "good", tmp_path / str(page))
        overwrite(folder / "outbox.sqlite", page, content)
        with closing(Outbox(folder, LIMIT)) as damaged:
            losses.append(check_books(damaged, before))
            assert len(list(folder.glob("*.damaged-*Z"))) == bool(damaged.damage) >= bool(losses[-1])
        with closing(Outbox(folder, LIMIT)) as mended:
            assert (mended.damage, mended.stats().events_lost) == (None, losses[-1])
    assert losses[:3] == [0, 0, 0]  # the header, the events' root and the notes
    assert 0 < max(losses) <= 4


@pytest.mark.parametrize("share", [0, 0.001, 0.5])
def test_a_file_that_was_cut_short(tmp_path, share):
    with closing(Outbox(tmp_path, LIMIT)) as outbox:
        before = stock(outbox)
    os.truncate(outbox.path, int(outbox.path.stat().st_size * share))
    with closing(Outbox(tmp_path, LIMIT)) as damaged:
        assert (check_books(damaged, before) == 30) == (share < 0.5)
        assert damaged.identity == outbox.identity


def test_what_a_killed_run_left_in_the_log_is_saved_too(tmp_path):
    with closing(Outbox(tmp_path / "live", LIMIT)) as outbox:
        before = stock(outbox)
        outbox.sync()
        shutil.copytree(tmp_path / "live", tmp_path / "killed")
    overwrite(tmp_path / "killed/outbox.sqlite", 0)
    with closing(Outbox(tmp_path / "killed", LIMIT)) as damaged:
        assert check_books(damaged, before) == 0


def test_without_a_tally_the_events_own_numbers_serve(tmp_path):
    with closing(Outbox(tmp_path / "good", LIMIT)) as outbox:
        before = stock(outbox)
    (tmp_path / "bare").mkdir()
    shutil.copy(outbox.path, tmp_path / "bare")
    overwrite(tmp_path / "bare/outbox.sqlite", 2)
    with closing(Outbox(tmp_path / "bare", LIMIT)) as damaged:
        damaged.add([("a", defect())])
        assert [event["sequence"] for event in contents(damaged)] == [*before, 41]


@pytest.mark.parametrize("first_use", ["add", "waiting", "remove"])
def test_damage_while_running(tmp_path, first_use):
    with closing(Outbox(tmp_path, LIMIT)) as outbox:
        before = stock(outbox)
        outbox._db.executescript("PRAGMA wal_checkpoint(TRUNCATE); PRAGMA shrink_memory")
        overwrite(outbox.path, 1)
        if first_use == "add":
            outbox.add([("b", defect())])
        if first_use != "waiting":
            outbox.remove([41])
        assert check_books(outbox, before) == 0
        assert "30 waiting events were saved" in outbox.damage or "31 waiting" in outbox.damage


def test_a_station_warns_and_sends_what_was_saved(tmp_path, broker, collector):
    config = station_config(tmp_path, broker.url)
    with closing(Outbox(config.state_path, LIMIT)) as outbox:
        outbox.add([("beltsight/line/top/defect", defect()) for _ in range(3)])
    overwrite(outbox.path, 0)
    with running(config, top=HandFedCamera()):
        assert [event["sequence"] for event in collector.wait_for("defect", 3)] == [1, 2, 3]
        assert "The outbox was damaged" in " ".join(collector.wait_for("stats")[0]["warnings"])


def refuse_writes(limit_bytes=PAGE_BYTES):
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit_bytes, resource.getrlimit(resource.RLIMIT_FSIZE)[1]))


def in_a_process(work, *arguments):
    process = multiprocessing.get_context("fork").Process(target=work, args=arguments)
    process.start()
    process.join()
    assert process.exitcode == 0


def run_on_a_full_disk(folder, full_from_the_start, killed):
    if full_from_the_start:
        refuse_writes()
    outbox = Outbox(folder, LIMIT)
    refuse_writes()
    outbox.add([("a", defect()) for _ in range(20)])
    outbox.remove(entry.row for entry in outbox.waiting(0, 99)[-20:-15])
    assert outbox.disk_full
    if not killed:
        outbox.close()
    os._exit(0)


@pytest.mark.parametrize("killed", [False, True])
@pytest.mark.parametrize("full_from_the_start", [False, True])
def test_what_a_full_disk_loses_is_counted_and_its_numbers_are_spent(tmp_path, full_from_the_start, killed):
    with closing(Outbox(tmp_path, LIMIT)) as outbox:
        outbox.add([("a", defect())])
    for _ in range(2):
        in_a_process(run_on_a_full_disk, tmp_path, full_from_the_start, killed)
    for number in (42, 43):
        with closing(Outbox(tmp_path, LIMIT)) as outbox:
            outbox.add([("a", defect())])
            assert [event["sequence"] for event in contents(outbox)] == [1, *range(42, number + 1)]
            assert outbox.stats().events_lost == 2 * 15


def repair_on_a_full_disk(folder, before):
    store.REPAIR_RETRY_S = 0
    refuse_writes()
    with closing(Outbox(folder, LIMIT)) as outbox:
        outbox.add([("b", defect())])
        outbox.sync()
        [held] = outbox.waiting(0, 99)
        outbox.remove([held.row])
        assert "will be repaired" in outbox.damage
        refuse_writes(resource.getrlimit(resource.RLIMIT_FSIZE)[1])
        outbox.sync()
        assert check_books(outbox, before) == 0


def test_damage_on_a_full_disk_is_repaired_once_there_is_room(tmp_path):
    with closing(Outbox(tmp_path, LIMIT)) as outbox:
        before = stock(outbox)
    overwrite(outbox.path, 1)
    in_a_process(repair_on_a_full_disk, tmp_path, before)


def test_scattered_bad_bytes_never_stop_the_outbox(tmp_path):
    with closing(Outbox(tmp_path / "good", LIMIT)) as outbox:
        stock(outbox)
    good, chance = outbox.path.read_bytes(), random.Random(0)
    for _ in range(100):
        folder, content = shutil.copytree(tmp_path / "good", tmp_path / "bad"), bytearray(good)
        for _ in range(chance.choice([1, 3, 30])):  # most of them where SQLite keeps its own books
            page = chance.choice([0, 1, 2, chance.randrange(len(good) // PAGE_BYTES)])
            at = chance.choice([chance.randrange(16), chance.randrange(110), -chance.randrange(300) % PAGE_BYTES])
            content[page * PAGE_BYTES + at] = chance.randrange(256)
        (folder / "outbox.sqlite").write_bytes(content)
        if 1 < int.from_bytes(content[60:64]) <= LAST_PLAUSIBLE_VERSION:  # it reads as a newer release's
            shutil.rmtree(folder)
            continue
        with closing(Outbox(folder, LIMIT)) as damaged:
            damaged.add([("a", event := defect())])
            saved, stats = contents(damaged), damaged.stats()
            assert (saved[-1]["id"], saved[-1]["sequence"] > 40, stats.disk_full) == (event.id, True, False)
            assert stats.depth == len(saved) >= 31 - stats.events_lost
        shutil.rmtree(folder)
