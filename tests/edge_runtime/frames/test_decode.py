import io
import os
import struct

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from edge_runtime.errors import FrameError
from edge_runtime.frames.decode import read_image
from edge_runtime.frames.headers import read_header
from edge_runtime.frames.prepare import FrameSpec
from trainer.demo.cloth import simulate_cloth

GREY = cv2.cvtColor(simulate_cloth(0, ["hole"], (120, 80))[0], cv2.COLOR_BGR2GRAY)
FORMATS = {
    "png": ("PNG", {}),
    "jpeg": ("JPEG", {"quality": 98}),
    "progressive jpeg": ("JPEG", {"quality": 98, "progressive": True}),
    "tiff": ("TIFF", {}),
    "bigtiff": ("TIFF", {"big_tiff": True}),
    "lzw tiff": ("TIFF", {"compression": "tiff_lzw"}),
    "bmp": ("BMP", {}),
    "pgm": ("PPM", {}),
    "webp": ("WEBP", {"quality": 100}),
    "lossless webp": ("WEBP", {"lossless": True}),
}


def encoded(image, name, **options):
    kind, usual = FORMATS[name]
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, kind, **usual | options)
    return file.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "photo.png").write_bytes(content)
        return read_image(tmp_path / "photo.png")

    return read


def error_from(frame, expected=GREY):
    return np.abs(FrameSpec(channels=1).prepare(frame)[..., 0].astype(int) - expected).max()


@pytest.mark.parametrize(
    ("name", "mode"),
    [(name, mode) for name in FORMATS for mode in ("L", "RGB")]
    + [(name, "P") for name in ("png", "tiff", "bmp")]
    + [(name, "RGBA") for name in ("png", "tiff", "bigtiff", "bmp", "lossless webp")]
    + [("png", "LA"), ("tiff", "LA"), ("jpeg", "CMYK"), ("tiff", "CMYK")],
)
def test_every_format_and_mode_gives_the_same_pixels(read, name, mode):
    image = Image.fromarray(GREY).convert(mode)
    if "A" in mode:
        image.putalpha(100)
    assert error_from(read(encoded(image, name))) <= (4 if "jpeg" in name or name == "webp" else 0)


@pytest.mark.parametrize(("name", "dtype"), [("png", "<u2"), ("tiff", "<u2"), ("tiff", ">u2"), ("pgm", "<u2")])
def test_sixteen_bits_are_kept(read, name, dtype):
    deep = GREY.astype(np.uint16) * 257
    assert np.array_equal(read(encoded(deep.astype(dtype), name)), deep)


@pytest.mark.parametrize("bits", [10, 12, 14])
def test_a_tiff_with_packed_bits_is_read(read, bits):
    pixels = b"\xff" * (16 * 8 * bits // 8)
    tags = {256: 16, 257: 8, 258: bits, 259: 1, 262: 1, 273: 8, 278: 8, 279: len(pixels)}
    page = struct.pack("<H", len(tags)) + b"".join(struct.pack("<HHII", tag, 3, 1, x) for tag, x in tags.items())
    frame = read(b"II*\0" + struct.pack("<I", 8 + len(pixels)) + pixels + page + bytes(4))
    assert (frame.shape, frame.dtype) == ((8, 16), np.uint16) and frame.min() >= 2**bits - 1


def test_a_pgm_is_scaled_by_its_own_white(read):
    assert read(b"P5\n# from a camera\n2 1\n15\n\x05\x0f").tolist() == [[85, 255]]


@pytest.mark.parametrize("name", ["png", "jpeg", "tiff", "lossless webp"])
@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, 3)])
def test_exif_rotation_is_applied(read, name, orientation, turns):
    exif = Image.Exif()
    exif[0x0112] = orientation
    assert error_from(read(encoded(np.rot90(GREY, turns), name, exif=exif))) <= 4


@pytest.mark.parametrize("name", ["布匹 Öl/破洞/1.PNG", os.fsdecode(b"latin-\xd6l/1.png")])
def test_any_path_is_read(tmp_path, name):
    (tmp_path / name).parent.mkdir(parents=True)
    (tmp_path / name).write_bytes(encoded(GREY, "png"))
    assert np.array_equal(read_image(tmp_path / name), GREY)


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("share", [0, 0.002, 0.37, 0.83])
@pytest.mark.parametrize("padded", [False, True], ids=["cut", "zero-filled"])
def test_a_half_written_file_is_refused_by_name(read, name, share, padded):
    whole = encoded(GREY, name)
    part = whole[: int(len(whole) * share)]
    with pytest.raises(FrameError, match=r"photo\.png: is"):
        read(part.ljust(len(whole), b"\0") if padded else part)


def test_a_half_written_picture_with_black_specks_is_refused(read):
    whole = encoded(np.where(np.quantile(GREY, 0.03) > GREY, 0, GREY), "bmp")
    with pytest.raises(FrameError, match="half written"):
        read(whole[:4096].ljust(len(whole), b"\0"))


def test_a_jpeg_closed_early_is_refused(read):
    whole = encoded(GREY, "jpeg")
    with pytest.raises(FrameError, match="cut short"):
        read(whole[: len(whole) // 2] + b"\xff\xd9")


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("level", [0, 128])
@pytest.mark.parametrize("rows", [16, 40])
def test_real_black_or_grey_bands_are_not_taken_for_damage(read, name, level, rows):
    banded = GREY.copy()
    banded[:rows] = banded[-rows:] = level
    assert error_from(read(encoded(banded, name)), banded) <= 4


def test_padding_after_a_whole_jpeg_is_harmless(read):
    assert error_from(read(encoded(GREY, "jpeg") + bytes(5000))) <= 4


def test_a_stack_of_pages_is_refused_but_a_thumbnail_is_not(read):
    page = Image.fromarray(GREY)
    with pytest.raises(FrameError, match="several pages"):
        read(encoded(page, "tiff", save_all=True, append_images=[page]))
    assert error_from(read(encoded(page, "tiff", save_all=True, append_images=[page.reduce(4)]))) == 0


def test_float_pixels_are_named(read):
    with pytest.raises(FrameError, match="float32"):
        read(encoded(GREY.astype(np.float32), "tiff"))


def test_what_is_not_a_file_is_named(tmp_path):
    os.mkfifo(tmp_path / "pipe.png")
    for name, cause in (("pipe.png", "not a file"), ("gone.png", "cannot be read")):
        with pytest.raises(FrameError, match=f"{name}: .*{cause}"):
            read_image(tmp_path / name)


@settings(derandomize=True, deadline=None, database=None, max_examples=100)
@given(st.sampled_from(list(FORMATS)), st.sampled_from(["L", "RGBA"]), st.integers(1, 300), st.integers(1, 300))
def test_the_header_gives_the_size(name, mode, width, height):
    image = Image.new("L" if "jpeg" in name else mode, (width, height))
    header = read_header(io.BytesIO(encoded(image, name)))
    assert (header.width, header.height) == (width, height)


@settings(derandomize=True, deadline=None, database=None, max_examples=400)
@given(st.sampled_from(list(FORMATS)), st.dictionaries(st.integers(0, 199), st.integers(0, 255)), st.integers(1, 400))
def test_a_damaged_header_is_read_or_refused(name, changes, length):
    content = bytearray(encoded(GREY[:16, :16], name).ljust(200))
    for offset, value in changes.items():
        content[offset] = value
    try:
        header = read_header(io.BytesIO(content[:length]))
    except FrameError as error:
        assert "remove it" in str(error) or "several pages" in str(error)
    else:
        assert min(header.width, header.height) >= 0
