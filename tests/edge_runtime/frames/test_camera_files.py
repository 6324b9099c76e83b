"""Files that cameras and scanners write, and that a decoder alone would misread or pass over."""

import struct

import cv2
import numpy as np
import pytest

from edge_runtime.errors import FrameError
from edge_runtime.frames.annotate import save_png
from edge_runtime.frames.decode import read_image
from edge_runtime.frames.files import stored_frames

LEVELS = np.random.default_rng(0).integers(1, 2**16, (8, 16))


def tiff(path, levels, bits, photometric, order="<", more=()):
    if bits == 16:
        data = levels.astype(f"{order}u2").tobytes()
    else:
        data = np.packbits(levels[..., None] >> np.arange(bits)[::-1] & 1).tobytes()
    tags = {256: 16, 257: 8, 258: bits, 259: 1, 262: photometric, 273: 8, 277: 1, 278: 8, 279: len(data)} | dict(more)
    table = b"".join(struct.pack(f"{order}HHIH2x", tag, 3, 1, value) for tag, value in sorted(tags.items()))
    start = (b"II*\0" if order == "<" else b"MM\0*") + struct.pack(f"{order}I", 8 + len(data))
    path.write_bytes(start + data + struct.pack(f"{order}H", len(tags)) + table + bytes(4))
    return path


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("bits", [1, 8, 10, 12, 14, 16])
def test_white_is_zero_gives_the_same_picture_as_black_is_zero(tmp_path, bits, order):
    levels = LEVELS >> 16 - bits
    usual = read_image(tiff(tmp_path / "black.tif", levels, bits, 1, order))
    inverted = read_image(tiff(tmp_path / "white.tif", 2**bits - 1 - levels, bits, 0, order))
    assert inverted.dtype == usual.dtype
    assert np.array_equal(inverted, usual)


@pytest.mark.parametrize(
    ("name", "photometric", "more"),
    [("a.NEF", 1, {}), ("a.raw", 1, {}), ("a.tif", 32803, {}), ("a.tif", 1, {50706: 1}), ("a.tif", 1, {254: 1})],
)
def test_a_raw_file_is_named_and_its_preview_is_not_inspected(tmp_path, name, photometric, more):
    tiff(tmp_path / name, LEVELS, 16, photometric, more=more)
    (frame,) = stored_frames(tmp_path)
    with pytest.raises(FrameError, match=f"{name}: .*raw file"):
        frame.read()


def test_a_video_in_a_folder_is_not_passed_over(tmp_path):
    save_png(np.zeros((32, 32), np.uint8), tmp_path / "a.png")
    writer = cv2.VideoWriter(str(tmp_path / "b.AVI"), cv2.VideoWriter.fourcc(*"MJPG"), 10, (32, 32))
    for _ in range(2):
        writer.write(np.zeros((32, 32, 3), np.uint8))
    writer.release()
    found = [(frame.path.name, frame.video_index) for frame in stored_frames(tmp_path)]
    assert found == [("a.png", None), ("b.AVI", 0), ("b.AVI", 1)]
