"""Past a limit, input is refused before memory is spent on it."""

import io
import json
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from PIL import Image

from edge_runtime.errors import FrameError
from edge_runtime.frames.limits import MAX_IMAGE_BYTES, MAX_PIXELS, check_pixels
from edge_runtime.frames.prepare import FrameSpec
from edge_runtime.model.session import MAX_MODEL_BYTES
from trainer.data.formats.text import MAX_LABEL_BYTES

SIDE = 16_000
CAPPED = """
import json, resource, sys
from pathlib import Path
from edge_runtime import Inspector
from edge_runtime.errors import BeltsightError
from edge_runtime.frames.decode import read_image
from trainer.data.reading import read_labelled

cap = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize() + 48 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
messages = {}
for path in Path(sys.argv[1]).iterdir():
    try:
        {"frame": read_image, "model": Inspector, "labels": read_labelled}[path.stem.split("-")[0]](path)
    except BeltsightError as error:
        messages[path.name] = str(error)
print(json.dumps(messages))
"""
EXPECTED = {
    **{f"frame.{kind}": f"{SIDE} x {SIDE} is over the limit" for kind in ("png", "jpg", "tif", "bmp", "pgm", "webp")},
    "frame-long.png": "over the limit of 640 MiB",
    "model.onnx": "over the 256 MiB limit",
    "labels.csv": "over the limit of 64 MiB",
    "labels.json": "over the limit of 64 MiB",
    "labels-sidecar": "over the limit of 64 MiB",
    "labels-nested.json": "not valid COCO",
    "labels-cell.csv": "field limit",
    "labels-entities": "not valid Pascal VOC",
}


def small(kind, **options):
    file = io.BytesIO()
    Image.new("L", (77, 77)).save(file, kind, **options)
    return file.getvalue()


def black_png():
    """A whole file of 256 million pixels, about 1 MB long."""
    packer = zlib.compressobj(1)
    rows = b"".join(packer.compress(bytes(100 * (SIDE + 1))) for _ in range(SIDE // 100)) + packer.flush()
    chunks = b"IHDR" + struct.pack(">IIB4x", SIDE, SIDE, 8), b"IDAT" + rows, b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join((len(c) - 4).to_bytes(4) + c + zlib.crc32(c).to_bytes(4) for c in chunks)


def enlarged(content, layout):
    return content.replace(struct.pack(layout, 77), struct.pack(layout, SIDE))


@pytest.fixture(scope="module")
def messages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    entities = "".join(f'<!ENTITY e{level} "{f"&e{level - 1};" * 10}">' for level in range(1, 10))
    contents = {
        "frame.png": black_png(),
        "frame.jpg": enlarged(small("JPEG"), ">H"),
        "frame.tif": enlarged(small("TIFF"), "<I"),
        "frame.bmp": enlarged(small("BMP"), "<I"),
        "frame.webp": enlarged(small("WEBP"), "<H"),
        "frame.pgm": b"P5 %d %d 255 " % (SIDE, SIDE),
        "labels-nested.json": b"[" * 100_000,
        "labels-cell.csv": b"image,labels\na.png," + b"x" * 200_000,
        "labels-sidecar/a.png": small("PNG"),
        "labels-entities/a.png": small("PNG"),
        "labels-entities/a.xml": f'<!DOCTYPE a [<!ENTITY e0 "text">{entities}]><annotation>&e9;</annotation>'.encode(),
    }
    for name, content in contents.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)
    limits = dict.fromkeys(["labels.csv", "labels.json", "labels-sidecar/a.xml"], MAX_LABEL_BYTES)
    for name, limit in (limits | {"frame-long.png": MAX_IMAGE_BYTES, "model.onnx": MAX_MODEL_BYTES}).items():
        with (folder / name).open("wb") as file:
            file.truncate(limit + 1)
    return json.loads(subprocess.run([sys.executable, "-c", CAPPED, folder], stdout=subprocess.PIPE, check=True).stdout)


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is Linux's")
@pytest.mark.parametrize("name", EXPECTED)
def test_refused_by_name_within_48_mib(messages, name):
    assert name in messages[name]
    assert EXPECTED[name] in messages[name]


def test_an_array_over_the_limit_is_refused():
    check_pixels(MAX_PIXELS // 100, 100)
    with pytest.raises(FrameError, match="over the limit of 100 million pixels"):
        FrameSpec(channels=1).prepare(np.broadcast_to(np.uint8(0), (MAX_PIXELS // 100 + 1, 100)))
