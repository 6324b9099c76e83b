import os

import cv2
import pytest

from edge_runtime import Inspector
from edge_runtime.errors import BeltsightError, FrameError
from edge_runtime.frames.annotate import save_png
from edge_runtime.frames.files import list_images, stored_frames
from edge_runtime.model.batch import inspect_stored
from tests.support.spot_model import spot_frame, spot_model

FRAMES = 30
CODECS = {"avi": "MJPG", "mkv": "MJPG", "mp4": "mp4v", "wmv": "WMV2", "ts": "mp4v"}


def record(folder, suffix):
    path = folder / f"belt.{suffix}"
    writer = cv2.VideoWriter(str(path), cv2.CAP_FFMPEG, cv2.VideoWriter.fourcc(*CODECS[suffix]), 25, (128, 96))
    for seed in range(FRAMES):
        writer.write(cv2.cvtColor(spot_frame(size=(128, 96), seed=seed), cv2.COLOR_GRAY2BGR))
    writer.release()
    return path


def results(path):
    """Each frame's verdict, or its error."""
    inspected = inspect_stored(Inspector(spot_model()), stored_frames(path))
    return [str(each) if isinstance(each, FrameError) else each.inspection.verdict for each in inspected]


def test_what_systems_leave_in_a_folder_is_passed_over(tmp_path):
    litter = ["Thumbs.db", ".DS_Store", "._a.png", ".trash/a.png", "__MACOSX/a.png", "@eaDir/a.png/small.jpg"]
    for name in ["b.JPG", "sub/a.png", *litter]:
        save_png(spot_frame(), tmp_path / name)
    assert list_images(tmp_path) == [tmp_path / "b.JPG", tmp_path / "sub/a.png"]


def test_linked_folders_are_followed_but_not_in_circles(tmp_path):
    save_png(spot_frame(), tmp_path / "store/a.png")
    (tmp_path / "data").mkdir()
    (tmp_path / "data/good").symlink_to(tmp_path / "store")
    (tmp_path / "data/again").symlink_to(tmp_path / "data")
    assert list_images(tmp_path / "data") == [tmp_path / "data/good/a.png"]


def test_bad_files_are_reported_and_the_rest_go_on(tmp_path):
    (tmp_path / "1.png").touch()
    (tmp_path / "2.HEIC").write_bytes(b"\0\0\0\x18ftypheic")
    save_png(spot_frame((8, 8)), tmp_path / "3.png")
    empty, foreign, verdict = results(tmp_path)
    assert "1.png: is empty" in empty
    assert "2.HEIC: is not an image in PNG" in foreign
    assert verdict == "defect"


@pytest.mark.parametrize(("name", "cause"), [(".", "holds no images"), ("gone", "does not exist")])
def test_a_path_without_frames_is_refused_at_once(tmp_path, name, cause):
    with pytest.raises(BeltsightError, match=cause):
        stored_frames(tmp_path / name)


@pytest.mark.parametrize("suffix", CODECS)
def test_a_whole_video_gives_every_frame(tmp_path, suffix):
    assert results(record(tmp_path, suffix)) == ["good"] * FRAMES


@pytest.mark.parametrize("name", ["布匹 Öl.AVI", os.fsdecode(b"\xd6l.avi")])
def test_a_video_may_have_any_name(tmp_path, name):
    assert results(record(tmp_path, "avi").rename(tmp_path / name)) == ["good"] * FRAMES


@pytest.mark.parametrize("suffix", CODECS)
@pytest.mark.parametrize("padded", [False, True], ids=["cut", "zero-filled"])
def test_a_half_written_video_does_not_pass_as_whole(tmp_path, suffix, padded):
    path = record(tmp_path, suffix)
    whole = path.read_bytes()
    part = whole[: len(whole) // 2 | 1]
    path.write_bytes(part.ljust(len(whole), b"\0") if padded else part)
    *before, last = results(path)
    assert len(before) < FRAMES
    assert f"belt.{suffix}" in last and "cut short" in last


def test_a_frame_lost_inside_a_video_is_reported_and_the_rest_go_on(tmp_path):
    path = record(tmp_path, "avi")
    content = bytearray(path.read_bytes())
    start = content.index(b"\xff\xd8\xff", len(content) // 2)
    end = content.index(b"\xff\xd9", start)
    content[start:end] = bytes(end - start)
    path.write_bytes(content)
    found = results(path)
    assert found.count("good") == FRAMES - 1
    assert sum("is damaged here" in each for each in found) == 1
