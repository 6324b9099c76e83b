"""The report's charts, as coordinates from 0 to 1 that the template draws in SVG."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trainer.features.table import Features
from trainer.selection.metrics import Outcome

BINS = 40
_ROUND_VALUES = (-10, -5, -2, -1, 0, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)


@dataclass(frozen=True)
class Histogram:
    """`bars` holds each series' count in each bin; `ticks` and `threshold` are places on the axis."""

    bars: dict[str, list[int]]
    ticks: dict[float, float]
    threshold: float | None


@dataclass(frozen=True)
class Scatter:
    """`points` holds each class's (x, y, image)."""

    points: dict[str, list[tuple[float, float, str]]]
    y_title: str


@dataclass(frozen=True)
class Confusion:
    """`counts[true label, label found]`. An image with several labels counts under each."""

    rows: list[str]
    columns: list[str]
    counts: Counter[tuple[str, str]]


def histogram(outcomes: Sequence[Outcome], good: str | None, threshold: float) -> Histogram:
    """The scores of good and defective images or, for a plain classifier, of right and wrong ones.

    The axis is compressed far from zero, where a gross defect would otherwise squeeze all else into one bin.
    """
    places = np.arcsinh([outcome.score for outcome in outcomes])
    extremes = [*places, np.arcsinh(threshold)] if good else places
    low, high = min(extremes) - 0.1, max(extremes) + 0.1
    first = np.array([good in outcome.labels if good else outcome.is_right(None) for outcome in outcomes])
    names = ("good", "defective") if good else ("named correctly", "named wrongly")

    def place(score: float) -> float:
        return float((np.arcsinh(score) - low) / (high - low))

    return Histogram(
        {
            name: np.histogram(places[own], BINS, (low, high))[0].tolist()
            for name, own in zip(names, (first, ~first), strict=True)
        },
        {value: place(value) for value in _ROUND_VALUES if 0 <= place(value) <= 1},
        place(threshold) if good else None,
    )


def scatter(outcomes: Sequence[Outcome], projected: Features) -> Scatter:
    """The two main directions of `projected` (images, components). Two classes have only one, so the score is added."""
    left, sizes, _ = np.linalg.svd(projected - projected.mean(axis=0), full_matrices=False)
    flat = len(sizes) < 2 or sizes[1] < 1e-3 * sizes[0]
    xy = np.column_stack([left[:, 0], np.arcsinh([outcome.score for outcome in outcomes]) if flat else left[:, 1]])
    xy = (xy - xy.min(axis=0)) / np.maximum(np.ptp(xy, axis=0), 1e-12)
    points: dict[str, list[tuple[float, float, str]]] = {}
    for outcome, (x, y) in zip(outcomes, xy.tolist(), strict=True):
        points.setdefault(" + ".join(outcome.labels), []).append((x, y, outcome.image))
    return Scatter(
        dict(sorted(points.items(), key=lambda item: -len(item[1]))), "score" if flat else "second direction"
    )


def confusion(outcomes: Sequence[Outcome], good: str | None) -> Confusion:
    """What each class was taken for."""
    counts = Counter(
        (label, found or "")
        for outcome in outcomes
        for label in outcome.labels
        for found in ((label,) if label in outcome.found else outcome.found or (good,))
    )
    rows, columns = (sorted({pair[side] for pair in counts}, key=lambda name: (name != good, name)) for side in (0, 1))
    return Confusion(rows, columns, counts)
