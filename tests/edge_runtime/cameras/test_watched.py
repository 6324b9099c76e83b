import os
from pathlib import Path

import pytest

from edge_runtime.cameras.capture import CameraError
from edge_runtime.cameras.watched import WatchedFolder
from edge_runtime.config.camera import CameraConfig
from tests.support.servers import wait_until


def watch(folder, bookmark=None):
    return WatchedFolder(CameraConfig(source=f"watch:{folder}", model="m.onnx"), bookmark)


def names(captures):
    return [Path(capture.image).name for capture in captures]


def test_a_file_is_taken_once_when_it_has_stopped_growing_and_again_if_rewritten(tmp_path):
    folder = watch(tmp_path)
    for name in ("a.png", "._a.png", "Thumbs.db", "b.png.tmp"):
        (tmp_path / name).write_bytes(b"1")
    assert folder.scan(0) == []
    (tmp_path / "a.png").write_bytes(b"12")
    assert [names(folder.scan(now_s)) for now_s in (1, 1.1, 2, 3)] == [[], [], ["a.png"], []]
    (tmp_path / "a.png").write_bytes(b"123")
    assert [names(folder.scan(now_s)) for now_s in (4, 5)] == [[], ["a.png"]]


def test_a_restart_takes_only_what_came_since_even_with_an_old_date(tmp_path):
    (tmp_path / "b.png").touch()
    folder = watch(tmp_path)
    [capture] = folder.scan(0) + folder.scan(1)
    wait_until(lambda: (tmp_path / "a.png").touch() or (tmp_path / "a.png").stat().st_ctime_ns > capture.bookmark[0])
    os.utime(tmp_path / "a.png", (0, 0))
    folder = watch(tmp_path, capture.bookmark)
    assert names(folder.scan(0) + folder.scan(1)) == ["a.png"]
    folder = watch(tmp_path, (2**63, "/another/folder/z.png"))
    assert names(folder.scan(0) + folder.scan(1)) == ["b.png", "a.png"]


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(CameraError, match="gone: cannot be read"):
        watch(tmp_path / "gone").scan(0)
