"""Checking an exported file, through the line's own code, against the model that was fitted."""

from collections.abc import Iterator, Sequence

import numpy as np

from edge_runtime.errors import BeltsightError
from edge_runtime.frames.prepare import Pixels
from edge_runtime.model.inspector import Inspector
from trainer.data.audit import even_sample, read_pixels
from trainer.data.example import Example
from trainer.features.describer import Describer
from trainer.features.table import Features
from trainer.progress import ProgressBar, in_parallel
from trainer.selection.model import Model

TOLERANCE = 0.02
"""Of a score's size, or of one deviation of good frames if that is more. Rounding stays far below it."""


def check_export(
    inspector: Inspector, model: Model, describer: Describer, examples: Sequence[Example], progress: ProgressBar
) -> None:
    """Raise if the file and `model` differ in score, labels or regions, on a sample that has every class."""

    def check(example: Example) -> None:
        if part := next(_differences(inspector, model, describer, read_pixels(example.path, describer.frame)), None):
            raise BeltsightError(
                f"{example.path}: the exported model and the fitted model differ in its {part}, so nothing was saved. "
                "Try another --method or --descriptor, and report this as a fault in Beltsight."
            )

    one_each = {example.labels: example for example in examples}.values()
    sample = list(dict.fromkeys([*even_sample(examples, inspector.info), *one_each]))
    in_parallel(check, sample, progress, "Checking the file")


def _differences(inspector: Inspector, model: Model, describer: Describer, pixels: Pixels) -> Iterator[str]:
    """Regions are made from the maps alone, so the maps are compared. A near tie may fall either way."""
    described, info = describer(pixels), inspector.info
    expected, found = model.judge(described), inspector.outputs(pixels)
    if not _close(found["score"], expected.score):
        yield "score"
    if found["defect"] != (not info.good_class or found["score"] > np.float32(info.threshold)):
        yield "verdict"
    class_scores = expected.class_scores
    if expected.cell_scores is not None:
        if described.pose is None:
            whole = np.array(pixels.shape[:2] if info.frame.roi is None else info.frame.roi[:1:-1])
            in_place = np.array_equal(found["window_origins"], described.origins)
            in_place &= bool((found["cell_size"] == (describer.descriptor.cell or whole)).all())
        else:
            in_place = np.allclose(found["pose"] * [*found["cell_size"], 1], described.pose, atol=0.5)
        if not (in_place and _close(found["defect_map"], expected.cell_scores)):
            yield "regions"
        chosen = np.take_along_axis(class_scores, found["label_map"].reshape(-1, 1), axis=1)
        if not _close(chosen[:, 0], class_scores.max(axis=1)):
            yield "regions' labels"
        class_scores = class_scores[found["defect_map"].argmax(), None]
    labels = model.decide(found["class_scores"][None])[0] & found["defect"]
    if not (_close(found["class_scores"], class_scores[0]) and np.array_equal(found["labels"], labels)):
        yield "labels"


def _close(found: Features, expected: Features | float) -> bool:
    """A gross defect's rounding reaches the rest of its frame, so the tolerance follows the greatest value too."""
    size = np.maximum(np.abs(expected), max(1, TOLERANCE * np.max(expected)))
    return found.shape == np.shape(expected) and bool((np.abs(found - expected) <= TOLERANCE * size).all())
