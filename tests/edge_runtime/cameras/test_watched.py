"""A watched folder on a clock that the test turns, and then in a real station."""

import itertools
import os
import shutil
import time
from contextlib import closing
from pathlib import Path

import cv2
import pytest

from edge_runtime.cameras import listing
from edge_runtime.cameras.capture import CameraError, Fault
from edge_runtime.cameras.ledger import Ledger
from edge_runtime.cameras.watched import WatchedFolder
from edge_runtime.config.camera import CameraConfig
from edge_runtime.events.commands import RollCommand
from edge_runtime.mqtt.requests import command_roll
from edge_runtime.outbox.store import Outbox
from tests.support.servers import wait_until
from tests.support.spot_model import spot_frame
from tests.support.stations import SPOT, command, running, station_config, write_frames, write_model

SEEDS = itertools.count()


def picture(suffix=".png"):
    return cv2.imencode(suffix, spot_frame(SPOT, seed=next(SEEDS)))[1].tobytes()


class Rig:
    def __init__(self, tmp_path):
        self.drop, self._ledger_path, self.ledger, self.now_s = tmp_path / "drop", tmp_path / "ledger", None, 0
        self.drop.mkdir()
        self.finished = 0
        self.restart()

    def restart(self, finished=None, **options):
        if self.ledger:
            self.ledger.close()
        self.ledger = Ledger(self._ledger_path, self.finished if finished is None else finished)
        self.folder = WatchedFolder(CameraConfig(source=f"watch:{self.drop}", model="m"), self.ledger, **options)
        self.now_s = time.monotonic()

    def put(self, name, content=None):
        (self.drop / name).parent.mkdir(parents=True, exist_ok=True)
        (self.drop / "draft.tmp").write_bytes(content or picture())
        return (self.drop / "draft.tmp").rename(self.drop / name)

    def look(self, later_s=0.01):
        self.now_s += later_s
        self.folder.look(self.now_s)

    def captures(self):
        found = []
        for _ in range(4):
            self.look(0.3)
            found += iter(lambda: self.folder.take(self.now_s), None)
        self.finished = max([self.finished, *(capture.bookmark or 0 for capture in found)])
        return found

    def taken(self):
        """Each capture's name, with the reason if it is a fault."""
        return [
            os.path.relpath(each.image or self.drop, self.drop)
            + (f" {each.content.reason}" if isinstance(each.content, Fault) else "")
            for each in self.captures()
        ]


@pytest.fixture
def rig(tmp_path):
    rig = Rig(tmp_path)
    rig.look()
    yield rig
    rig.ledger.close()


@pytest.mark.parametrize("suffix", [".png", ".bmp"])
@pytest.mark.parametrize("sized_first", [False, True])
def test_a_file_is_taken_once_when_it_has_stopped_growing(rig, suffix, sized_first):
    content = picture(suffix)
    for name in ("._a.png", "Thumbs.db", "b.png.tmp", ".hidden/c.png", "@eaDir/d.png"):
        rig.put(name)
    with (rig.drop / f"a{suffix}").open("wb", buffering=0) as file:
        file.truncate(len(content) * sized_first)
        for start in range(0, len(content), 700):
            rig.look(0.1)
            assert rig.folder.take(rig.now_s) is None
            time.sleep(0.005)
            file.write(content[start : start + 700])
    [capture] = rig.captures()
    assert capture.content.content == content


def chmod(rig):
    (rig.drop / "sub/a.png").chmod(0o600)


def touch(rig):
    os.utime(rig.drop / "sub/a.png", (5, 5))


def rename(rig):
    (rig.drop / "sub/a.png").rename(rig.drop / "b.png")


def rename_folder(rig):
    (rig.drop / "sub").rename(rig.drop / "done")


def link(rig):
    os.link(rig.drop / "sub/a.png", rig.drop / "also.png")


def remount(rig):
    """Away, and back with other inodes."""
    away = rig.drop.with_name("away")
    (rig.drop / "sub").rename(away)
    rig.look()
    shutil.copytree(away, rig.drop / "sub")


@pytest.mark.parametrize("change", [chmod, touch, rename, rename_folder, link, remount])
@pytest.mark.parametrize("when", ["waiting", "taken", "stopped"])
def test_a_picture_is_taken_once_whatever_becomes_of_its_name_or_metadata(rig, change, when):
    rig.put("sub/a.png")
    rig.look()
    captures = [] if when == "waiting" else rig.captures()
    time.sleep(0.02)
    change(rig)
    if when == "stopped":
        rig.restart()
    captures += rig.captures()
    rig.restart()
    assert [isinstance(each.content, Fault) for each in captures + rig.captures()] == [False]


def test_files_with_old_dates_a_moved_in_folder_and_copies_are_all_new(rig, tmp_path):
    same = picture()
    write_frames(tmp_path / "old", "xx")
    rig.put("a.png", same)
    assert rig.taken() == ["a.png"]
    os.utime(rig.put("b.png", same), (0, 0))
    (tmp_path / "old").rename(rig.drop / "old")
    rig.restart()
    assert sorted(rig.taken()) == ["b.png", "old/00000.png", "old/00001.png"]


@pytest.mark.parametrize("in_place", [False, True])
def test_every_picture_that_was_seen_under_one_name_is_taken(rig, in_place):
    contents = [picture(".bmp") for _ in range(20)]
    for number, content in enumerate(contents):
        (rig.drop / "latest.bmp").write_bytes(content) if in_place else rig.put("latest.bmp", content)
        os.utime(rig.drop / "latest.bmp", (number, number))
        time.sleep(0.005)
        rig.look()
    assert [capture.content.content for capture in rig.captures()] == contents


def test_a_picture_that_is_overwritten_or_removed_before_it_could_be_read_is_a_fault(rig):
    for name in "abc":
        rig.put(f"{name}.png")
    rig.restart()
    rig.look()
    rig.put("a.png")
    (rig.drop / "b.png").unlink()
    assert sorted(rig.taken()) == ["a.png", "a.png incomplete", "b.png incomplete", "c.png"]


def test_the_newest_name_used_again_during_a_stop_may_hide_any_number(rig):
    rig.put("latest.png")
    assert rig.taken() == ["latest.png"]
    rig.put("latest.png")
    rig.restart()
    assert rig.taken() == ["latest.png incomplete", "latest.png"]


def test_pictures_whose_results_were_not_stored_are_taken_again_even_after_a_second_kill(rig):
    for name in "abcd":
        rig.put(f"{name}.png")
    assert len(rig.taken()) == 4
    (rig.drop / "d.png").unlink()
    rig.restart(finished=1)
    rig.restart(finished=5)
    assert sorted(rig.taken()) == ["b.png", "c.png", "d.png incomplete"]
    rig.restart()
    assert rig.taken() == []


def test_a_damaged_file_is_a_fault_once_and_is_inspected_when_it_is_mended(rig):
    content = picture()
    (rig.drop / "a.png").write_bytes(content[:10])
    assert rig.taken() == ["a.png unreadable"]
    (rig.drop / "a.png").write_bytes(content)
    assert rig.taken() == ["a.png"]


@pytest.mark.parametrize(("refused", "fault"), [("scandir", ". unreadable"), ("stat", "sub/a.png unreadable")])
def test_what_may_not_be_read_is_a_fault_once_and_is_inspected_when_it_may(rig, monkeypatch, refused, fault):
    real = getattr(os, refused)

    def refuse(path, *arguments, **options):  # permissions would not stop root
        if str(path).endswith("sub/" if refused == "scandir" else "a.png"):
            raise PermissionError(13, "Permission denied")
        return real(path, *arguments, **options)

    rig.put("sub/a.png")
    with monkeypatch.context() as patch:
        patch.setattr(os, refused, refuse)
        assert rig.taken() + rig.taken() == [fault]
    assert rig.taken() == ["sub/a.png"]


def test_a_large_folder_is_not_read_again_and_a_file_rewritten_in_it_is_still_found(rig, monkeypatch):
    monkeypatch.setattr(listing, "SWEEP_FILES", 10)
    monkeypatch.setattr(listing, "STAMP_GRAIN_S", (0,))
    for number in range(35):
        rig.put(f"{number}.png")
    assert len(rig.taken()) == 35
    (rig.drop / "3.png").write_bytes(picture())
    monkeypatch.setattr(os, "scandir", lambda _path: pytest.fail("it was listed"))
    assert rig.taken() + rig.taken() == ["3.png"]


@pytest.mark.parametrize("skew_s", [-3600, -1, 1, 3600])
def test_a_shares_clock_does_not_shift_the_time_of_capture(rig, monkeypatch, skew_s):
    monkeypatch.setattr(time, "time", lambda real=time.time: real() + skew_s)
    rig.folder.look(before_s := time.monotonic())
    rig.put("a.png")
    rig.look()
    after_s = time.monotonic()
    [capture] = rig.captures()
    assert before_s - 0.03 <= capture.captured_s <= after_s


def test_files_with_one_timestamp_go_by_their_names(rig):
    names, written_s = [f"{number:03}.png" for number in range(100)], time.time() - 5
    for name in reversed(names):
        os.utime(rig.put(name), (written_s, written_s))
    rig.restart()
    assert rig.taken() == names


def test_a_missing_folder_is_named(rig):
    rig.drop.rmdir()
    with pytest.raises(CameraError, match="drop: cannot be read"):
        rig.look()


def test_a_damaged_ledger_is_set_aside_and_nothing_is_skipped(rig, tmp_path):
    rig.put("a.png")
    rig.taken()
    rig.ledger.close()
    (tmp_path / "ledger").write_bytes(b"garbage" * 1000)
    rig.restart()
    assert rig.taken() == ["a.png"]


def test_a_station_carries_on_from_the_first_releases_bookmark(tmp_path, broker, collector):
    drop = write_frames(tmp_path / "drop", "xx")
    bookmark = [(drop / "00001.png").stat().st_ctime_ns, str(drop / "00001.png")]
    note = {"roll": None, "defects": 2, "gaps": 0, "accounted_at": time.time(), "accounted_mm": 0, "bookmark": bookmark}
    with closing(Outbox(tmp_path / "state", 2**20)) as outbox:
        outbox.add([], {"camera top": note})
    config = station_config(tmp_path, broker.url, {"source": f"watch:{drop}"})
    for count, name in enumerate(["a.png", "b.png"], start=1):
        time.sleep(0.02)
        (drop / name).write_bytes(picture())
        with running(config):
            collector.wait_for("defect", count)
    assert [Path(each["image"]).name for each in collector.all("defect")] == ["a.png", "b.png"]


def test_a_backlog_is_worked_off_exactly_once_through_stops_and_kills(tmp_path, broker, collector):
    drop = write_frames(tmp_path / "drop", "x" * 3000)
    flags = ["--model", write_model(tmp_path), "--source", f"watch:{drop}", "--broker", broker.url]

    def events():
        return {each["id"]: each["image"] for each in collector.all("defect")}

    for ending in ("stop", "kill", "kill", "stop", None):
        with command(tmp_path, "run", *flags, "--state-dir", tmp_path / "state") as station:
            enough = min(3000, len(events()) + 200) if ending else 3000
            wait_until(lambda enough=enough: len(set(events().values())) >= enough)
            getattr(station, ending or "stop")()
    assert len(events()) == 3000
    assert not collector.all("gap")


def test_a_backlog_belongs_to_the_roll_that_was_running_when_it_was_taken(tmp_path, broker, collector):
    (drop := tmp_path / "drop").mkdir()
    config = station_config(tmp_path, broker.url, {"source": f"watch:{drop}", "max_frame_age_s": None})
    with running(config):
        collector.wait_for_status("line", "online")
        command_roll(broker.config, "line", RollCommand(action="start", roll="A"), timeout_s=60)
    collector.wait_for_status("line", "stopped")
    write_frames(drop, "x" * 1000)
    with running(config):
        collector.wait_for("defect")
        command_roll(broker.config, "line", RollCommand(action="start", roll="B"), timeout_s=60)
    [end] = collector.wait_for("roll", action="end")
    assert (end["roll"], end["defects"], end["gaps"]) == ("A", 1000, 0)
    assert {each["roll"] for each in collector.wait_for("defect", 1000)} == {"A"}


def test_a_camera_that_drops_the_same_picture_again_and_again_is_frozen(tmp_path, broker, collector):
    (drop := tmp_path / "drop").mkdir()
    content, numbers = picture(), itertools.count()
    with running(station_config(tmp_path, broker.url, {"source": f"watch:{drop}", "frozen_s": 0.2})):
        wait_until(lambda: (drop / f"{next(numbers)}.png").write_bytes(content) and collector.all("gap"))
    assert collector.all("gap")[0]["reason"] == "frozen"
