"""The test piece: plain marks of graded size and contrast, painted on good photos that the model has not seen.

The marks are simulated, and say little about a subtle defect. But they need no defective photo, and a model that
misses a glaring one is surely blind.
"""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import cv2
import numpy as np
from pydantic import BaseModel

from edge_runtime.frames.prepare import Pixels
from trainer.backbones.grid import CELL
from trainer.features.describer import Describer
from trainer.progress import ProgressBar, in_parallel
from trainer.selection.detector import Detector
from trainer.selection.model import Model

KINDS = ("spot", "hole", "line")
"""A spot shades the product and has a soft edge. A hole is a disc of one tone, and a line is a stroke of one."""
FAINT, STRONG = 30, 100
"""By how many levels, out of 255, a mark differs from the product around it."""
SIZES = (4, 8, 16, 32, 64)
"""A mark's diameter, in pixels at a scale of 1. A line is a quarter as wide, and as long as the largest."""
MAX_BLANKS = 6


@dataclass(frozen=True)
class Blank:
    """One window of a good photo, and how a model that has not seen that photo scores such a window."""

    pixels: Pixels
    score: Callable[[Pixels], float]

    @classmethod
    def of(cls, photo: Pixels, describer: Describer, detector: Detector) -> "Blank":
        """The middle window of `photo`, scored as a part of it."""
        window, cells = describer.middle_window(photo)
        describe = describer.of_windows
        return cls(window, lambda pixels: detector.score(describe(pixels), cells))


class Mark(BaseModel, frozen=True):
    """It was painted twice, dark and light where the product's tone allows, and `score` is the lower of the two."""

    kind: str
    contrast: int
    width: int
    """In the frame's pixels."""
    score: float


class TestPiece(BaseModel, frozen=True):
    """The marks keep their scores, so the result follows the threshold when that changes."""

    marks: list[Mark]
    inherited: bool = False
    """Whether it was run on the model that this one was taught from, for want of good photos."""

    def smallest_found(self, kind: str, contrast: int, threshold: float) -> int | None:
        """The least width from which all such marks raise an alarm."""
        marks = sorted((m for m in self.marks if (m.kind, m.contrast) == (kind, contrast)), key=lambda m: -m.width)
        return min((m.width for m in itertools.takewhile(lambda m: m.score > threshold, marks)), default=None)

    def glaring_miss(self, threshold: float) -> Mark | None:
        """The largest strong hole or spot, if either passes."""
        largest = max(mark.width for mark in self.marks)
        return next(
            (m for m in self.marks if (m.contrast, m.width) == (STRONG, largest) and m.score <= threshold), None
        )

    def lines(self, threshold: float) -> list[tuple[str, str]]:
        """Title and value for each kind of mark."""

        def found(kind: str, contrast: int) -> str:
            width = self.smallest_found(kind, contrast, threshold)
            return f"{width} px wide" if width else "none"

        when = "; before teaching" if self.inherited else ""
        return [
            (f"Smallest {kind} found, simulated", f"strong: {found(kind, STRONG)}; faint: {found(kind, FAINT)}{when}")
            for kind in KINDS
        ]


def run_test_piece(
    photos: Iterable[tuple[Pixels, Model]], describer: Describer, threshold: float, progress: ProgressBar
) -> TestPiece | None:
    """Paint every mark on the first few good `photos` that pass. Each comes with a detector that has not seen it."""
    every = (Blank.of(photo, describer, model) for photo, model in photos if isinstance(model, Detector))
    blanks = list(itertools.islice((blank for blank in every if blank.score(blank.pixels) <= threshold), MAX_BLANKS))
    if not blanks:
        return None
    cell, alignment = describer.descriptor.cell, describer.descriptor.alignment
    cell = max(CELL, round(CELL / alignment.scale)) if alignment else cell
    room = min(min(blank.pixels.shape[:2]) for blank in blanks) // 2
    sizes = sorted({max(1, min(room, size * (cell or CELL) // CELL)) for size in SIZES})
    plan = list(itertools.product(KINDS, (FAINT, STRONG), sizes))

    def measure(number: int) -> Mark:
        (kind, contrast, size), rng, scores = plan[number], np.random.default_rng(number), []
        width = max(1, size // 4) if kind == "line" else size
        for turn, sign in enumerate((-1, 1)):
            blank = blanks[(2 * number + turn) % len(blanks)]
            scores.append(blank.score(_painted(blank.pixels, kind, sign * contrast, width, sizes[-1], rng)))
        return Mark(kind=kind, contrast=contrast, width=width, score=round(min(scores), 3))

    return TestPiece(marks=in_parallel(measure, range(len(plan)), progress, "Running the test piece"))


def _painted(pixels: Pixels, kind: str, contrast: int, width: int, length: int, rng: np.random.Generator) -> Pixels:
    """With one mark in the middle half. Its contrast is turned round if the product is too dark or too light for it."""
    centre = rng.uniform(0.3, 0.7, 2) * pixels.shape[:2]
    corner, painted = (centre - length - 2).clip(0).astype(int), pixels.copy()
    pixels = painted[corner[0] :, corner[1] :][: 2 * length + 5, : 2 * length + 5]
    y, x = (np.indices(pixels.shape[:2]) - (centre - corner)[:, None, None]).astype(np.float32)
    if kind == "line":
        angle = rng.uniform(0, np.pi)
        along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
        x, y = np.maximum(np.abs(along) - length / 2, 0), across
    cover = (width / 2 + 0.5 - np.hypot(x, y)).clip(0, 1)
    tone = np.tensordot(cover, pixels, 2) / cover.sum()
    if not 0 <= tone.mean() + contrast <= 255:
        contrast = -contrast
    if kind == "spot":
        change = cv2.GaussianBlur(cover, (0, 0), width / 8)[..., None] * contrast
    else:
        change = cover[..., None] * (tone + contrast - pixels)
    pixels[:] = (pixels + change).round().clip(0, 255)
    return painted
