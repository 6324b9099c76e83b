"""What a report shows of a part's alignment: the reference part, and the photos that match it worst."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from edge_runtime.frames.prepare import Pixels
from edge_runtime.model.inspector import Inspector
from trainer.data.audit import read_pixels
from trainer.data.example import Example
from trainer.features.table import at_most
from trainer.progress import in_parallel, silent
from trainer.report.heat_map import data_url

MAX_PHOTOS = 60
WORST = 6
SHRINK = 2


@dataclass(frozen=True)
class AlignedPhoto:
    """A photo as the model cuts it out, and its correlation with the reference."""

    example: Example
    match: float
    pixels: Pixels

    @property
    def picture(self) -> str:
        """As a data URL."""
        return data_url(self.pixels)


@dataclass(frozen=True)
class Alignments:
    """`reference` is the mean of the good photos among the `count` that were aligned, as a data URL."""

    reference: str | None
    worst: list[AlignedPhoto]
    count: int


def alignments(inspector: Inspector, examples: Sequence[Example]) -> Alignments:
    """Align a sample of the good `examples` with a part's model, or of all if none is good."""

    def aligned(example: Example) -> AlignedPhoto:
        pixels = read_pixels(example.path, inspector.info.frame)
        found = inspector.outputs(pixels)
        size = (found["cell_size"] * found["defect_map"].shape[1:])[::-1].tolist()
        cut = cv2.warpAffine(pixels, found["pose"], size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
        small = cv2.resize(cut, None, fx=1 / SHRINK, fy=1 / SHRINK, interpolation=cv2.INTER_AREA)
        return AlignedPhoto(example, float(found["match"]), np.asarray(small, np.uint8))

    good = [example for example in examples if inspector.info.good_class in example.labels]
    chosen = good or examples
    photos = in_parallel(aligned, [chosen[index] for index in at_most(np.arange(len(chosen)), MAX_PHOTOS)], silent, "")
    reference = data_url(np.mean([photo.pixels for photo in photos], axis=0).astype(np.uint8)) if good else None
    return Alignments(reference, sorted(photos, key=lambda photo: photo.match)[:WORST], len(photos))
