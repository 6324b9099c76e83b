"""The audit of the training images: is each one readable, and what kind of frames will the model get?"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import TypeVar

import numpy as np

from edge_runtime.errors import BeltsightError, FrameError
from edge_runtime.frames.decode import read_image
from edge_runtime.frames.prepare import FrameSpec, Pixels, bits_used
from edge_runtime.model.metadata import ModelInfo
from trainer.data.duplicates import Fingerprint, colourfulness, sort_out
from trainer.data.example import Example
from trainer.data.formats.annotation import touches
from trainer.data.likeness import Thumbnail
from trainer.progress import ProgressBar, in_parallel

T = TypeVar("T")

SAMPLE_PIXELS = 8_000_000
ROUNDING_COLOUR = 3
"""Out of 255. Lossy formats tint a grey picture by up to this much."""
CLEAR_COLOUR = 8
OTHER_RANGE, PERHAPS_OTHER_RANGE = 8, 3
"""How many times darker than all the rest some images are, if they were saved with four, or two, bits fewer."""


@dataclass(frozen=True)
class Audit:
    """What the training images have in common."""

    frame: FrameSpec
    size: tuple[int, int]
    """The most common width and height."""
    examples: list[Example]
    """Without exact copies, and with near-identical images in one group."""
    notes: list[str]
    thumbnails: dict[Path, Thumbnail]


@dataclass(frozen=True)
class _Measured:
    """Levels are the image's own, out of 255 if `bits` is 8 and otherwise out of the whole set's range."""

    path: Path
    labels: tuple[str, ...]
    size: tuple[int, int]
    bits: int
    peak: int
    median: float
    mean_colour: float
    peak_colour: float
    fingerprint: Fingerprint

    def scaled(self, level: float, bits: int) -> float:
        """One of its levels out of 255, in a set whose 16-bit files use `bits`."""
        return level if self.bits == 8 else level * 255 / (2**bits - 1)


def audit(examples: Sequence[Example], progress: ProgressBar, *, any_size: bool = False) -> Audit:
    """Read every image once. Unless they may be of `any_size`, a note names those of an unusual one."""
    photos = in_parallel(_measure, examples, progress, "Reading photos")
    distinct = sort_out(examples, [photo.fingerprint for photo in photos])
    bits = max(photo.bits for photo in photos)
    frame = FrameSpec.model_validate(
        {
            "channels": 3 if any(photo.scaled(photo.peak_colour, bits) > ROUNDING_COLOUR for photo in photos) else 1,
            "needs_colour": all(photo.scaled(photo.mean_colour, bits) > CLEAR_COLOUR for photo in photos),
            "bits": bits,
            "dimmest_peak": min(photo.scaled(photo.peak, bits) for photo in photos),
        }
    )
    sizes = Counter(photo.size for photo in photos)
    size = max(sizes, key=lambda size: (sizes[size], size))
    notes = [*distinct.notes, *_check_range(photos, bits), *_colour_notes(photos, bits)]
    if not any_size and (others := [photo for photo in photos if photo.size != size]):
        notes.append(
            f"Photos that are not {size[0]} x {size[1]}: {len(others)}, such as {others[0].path}. Photos are not "
            "resized to match, so all must show the product at the same pixels per millimetre."
        )
    return Audit(frame, size, distinct.examples, notes, {photo.path: photo.fingerprint.thumbnail for photo in photos})


def read_pixels(path: Path, frame: FrameSpec) -> Pixels:
    """An image file as a model's input. Any complaint names the file."""
    image = read_image(path)
    try:
        return frame.prepare(image)
    except FrameError as error:
        raise FrameError(f"{path}: {error}") from error


def even_sample(images: Sequence[T], info: ModelInfo) -> list[T]:
    """All `images`, or as many as hold SAMPLE_PIXELS, evenly spaced."""
    count = min(len(images), max(3, SAMPLE_PIXELS // max(math.prod(info.frame_size), 128**2)))
    return [images[index * len(images) // count] for index in range(count)]


def _measure(example: Example) -> _Measured:
    image = read_image(example.path)
    height, width = image.shape[:2]
    for box in example.boxes:
        if not touches(box, width, height):
            raise BeltsightError(
                f"{example.path}: its box {list(box)} lies outside its {width} x {height} pixels. "
                "Give x, y, width and height in pixels of this photo."
            )
    bits = bits_used(image) if image.dtype == np.uint16 else 8
    levels = int(image.max()), float(np.median(image[::8, ::8]))
    return _Measured(
        example.path, example.labels, (width, height), bits, *levels, *colourfulness(image), Fingerprint.of(image)
    )


def _check_range(photos: Sequence[_Measured], bits: int) -> list[str]:
    """Refuse 16-bit files of two ranges, since those of the smaller would turn black. Otherwise say what was found."""
    if bits == 8:
        return []
    notes = [f"The 16-bit photos were taken to hold {bits} bits (0 to {2**bits - 1}). Frames must use the same range."]
    deep = sorted((photo for photo in photos if photo.bits > 8), key=lambda photo: photo.peak)
    for place, (dark, bright) in enumerate(pairwise(deep), 1):
        # A glint lifts only the peak. More bits lift everything.
        step = min(bright.peak / max(dark.peak, 1), bright.median / max(dark.median, 1))
        if step >= PERHAPS_OTHER_RANGE and dark.bits < bright.bits:
            message = (
                f"{dark.path} has levels up to {dark.peak}, and {bright.path} up to {bright.peak}: they seem to have "
                "different bit depths. Save all photos with one or, if the product does differ so much, with 8 bits."
            )
            within_a_class = {photo.labels for photo in deep[:place]} & {photo.labels for photo in deep[place:]}
            if step >= OTHER_RANGE or within_a_class:
                raise BeltsightError(message)
            notes.append(message)
    return notes


def _colour_notes(photos: Sequence[_Measured], bits: int) -> list[str]:
    grey = [photo for photo in photos if photo.peak_colour == 0]
    if not grey or all(photo.scaled(photo.mean_colour, bits) <= CLEAR_COLOUR for photo in photos):
        return []
    return [
        f"Grey photos among coloured ones: {len(grey)}, such as {grey[0].path}. The model may learn that difference "
        "in place of the defects, so take all photos with the line's camera."
    ]
