"""Checking an exported file, through the line's own code, against the model that was fitted."""

import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from edge_runtime.errors import BeltsightError
from edge_runtime.frames.prepare import Pixels
from edge_runtime.model.inspector import Inspector
from trainer.data.audit import even_sample, read_pixels
from trainer.features.describer import Describer
from trainer.progress import ProgressBar, in_parallel
from trainer.selection.model import Model

TOLERANCE = 0.02
"""Of a score's size, or of one deviation of good frames if that is more. Rounding stays far below it."""
TIMED_RUNS = 3


def check_export(
    inspector: Inspector, model: Model, describer: Describer, images: Sequence[Path], progress: ProgressBar
) -> None:
    """Raise if the file scores any of `images` differently from `model`."""

    def check(path: Path) -> None:
        pixels = read_pixels(path, describer.frame)
        expected, found = model.score(describer(pixels)), inspector.inspect(pixels).score
        if not abs(found - expected) <= TOLERANCE * max(1, abs(expected)):
            raise BeltsightError(
                f"{path}: the exported model scores it {found:.4f}, and the fitted model {expected:.4f}, so nothing "
                "was saved. Try another --method or --descriptor, and report this as a fault in Beltsight."
            )

    in_parallel(check, even_sample(images, inspector.info), progress, "Checking the file")


def milliseconds_per_frame(inspector: Inspector, pixels: Pixels) -> float:
    """The median of a few runs."""

    def once() -> float:
        start = time.perf_counter()
        inspector.inspect(pixels)
        return 1000 * (time.perf_counter() - start)

    return median(once() for _ in range(TIMED_RUNS))
