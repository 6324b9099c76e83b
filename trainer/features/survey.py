"""A first look at every training image: is it readable, and what kind of frames will the model get?"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edge_runtime.errors import FrameError
from edge_runtime.frames.decode import read_image
from edge_runtime.frames.prepare import FrameSpec, Pixels
from trainer.labels.example import Example
from trainer.progress import Progress, in_parallel


@dataclass(frozen=True)
class Survey:
    """What the training images have in common."""

    frame: FrameSpec
    size: tuple[int, int]
    """The most common width and height."""


def survey(examples: Sequence[Example], progress: Progress) -> Survey:
    """Read every image once."""

    def look(example: Example) -> tuple[tuple[int, int], bool, int]:
        image = read_image(example.path)
        coloured = image.ndim == 3 and bool((image[..., :2] != image[..., 1:3]).any())
        return (image.shape[1], image.shape[0]), coloured, int(image.max()) if image.dtype == np.uint16 else 0

    sizes, coloured, peaks = zip(*in_parallel(look, examples, progress, "Reading photos"), strict=True)
    bits = next(bits for bits in (10, 12, 14, 16) if max(peaks) < 2**bits) if max(peaks) else 8
    frame = FrameSpec.model_validate({"channels": 3 if any(coloured) else 1, "bits": bits})
    return Survey(frame, Counter(sizes).most_common(1)[0][0])


def read_pixels(path: Path, frame: FrameSpec) -> Pixels:
    """An image file as a model's input. Any complaint names the file."""
    image = read_image(path)
    try:
        return frame.prepare(image)
    except FrameError as error:
        raise FrameError(f"{path}: {error}") from error
