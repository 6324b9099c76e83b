"""Suppression of false positives: marks that were taught as good lower the scores of cells that look like them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter

from trainer.features.sources import FeatureSource
from trainer.features.table import Features, Indices, Mask, Table, at_most, strongest
from trainer.graph import Graph
from trainer.scorers.base import WindowGraph
from trainer.scorers.deviation import Deviation
from trainer.scorers.references import farthest, squared_distances
from trainer.scorers.training_set import MAX_ROWS

MAX_MARKED = 5000
MARK_SIZE = 2
"""A cell belongs to a mark if its squared deviation is this many times a good cell's."""
MAX_HARMLESS = 128
REACH_RANGE, REACH_MARGIN, FADE = (0.25, 0.7), 1.5, 0.15
"""Marks suppress cells that differ from them by REACH_MARGIN times as much as they do among themselves."""
ECHO, ECHO_CELLS = 1.5, 3
"""A mark lifts cells this near, of which few may be recognised. One that is lowers all by ECHO times its score."""


@dataclass(frozen=True)
class Suppression:
    """Marks (n, width) that raised alarms and were taught as good. `noise` is a good cell's usual squared deviation."""

    deviation: Deviation
    marks: Features
    noise: float
    reach: float

    def kept_shares(self, rows: Mapping[FeatureSource, Features]) -> tuple[Features, float]:
        """The share of its score that each cell of a window keeps, and the share that the window's own scores keep.

        A share is 0 within `reach` of a mark, and 1 from FADE beyond it. What the whole window shows is put down to
        the cell that stands out most.
        """
        deviations = self.deviation.of(rows)
        kept = ((_unexplained(deviations, self.marks, self.noise).min(axis=1) - self.reach) / FADE).clip(0, 1)
        return kept, kept[(deviations**2).sum(axis=1).argmax()]

    def add_kept_shares(self, window: WindowGraph) -> tuple[str, str]:
        """The ONNX form of `kept_shares`: (cells, 1) and (1, 1)."""
        graph, squares = window.graph, self.deviation.add_squares(window)
        products = self.deviation.add_products(window, 2 * self.marks, "harmless")
        closeness = graph.op("Sub", products, (self.marks**2).sum(axis=1) - 2 * self.noise)
        unexplained = graph.op("Sub", squares, graph.op("ReduceMax", closeness, [1]))
        share = graph.op("Div", unexplained, graph.op("Max", graph.op("Sub", squares, self.noise), self.noise))
        kept = graph.op("HardSigmoid", share, alpha=1 / FADE, beta=-self.reach / FADE)
        return kept, graph.op("GatherElements", kept, graph.op("ArgMax", squares))


def suppress(scores: Features, kept: Features) -> Features:
    """A window's `scores` (rows, columns), less what harmless marks account for. None is pushed below 0."""
    harmless = scores.clip(0) * (1 - kept)
    echo = ECHO * maximum_filter(harmless, 2 * ECHO_CELLS + 1, mode="constant")
    return np.minimum(scores, (scores - echo).clip(0))


def add_suppress(graph: Graph, scores: str, kept: str, grid: str) -> str:
    """The ONNX form of `suppress`, for `scores` (cells, 1) of a window whose rows and columns are `grid`."""
    harmless = graph.op("Mul", graph.op("Relu", scores), graph.op("Sub", 1.0, kept))
    image = graph.op("Reshape", harmless, graph.op("Concat", [1, 1], grid, axis=0))
    near = graph.op("MaxPool", image, kernel_shape=[2 * ECHO_CELLS + 1] * 2, pads=[ECHO_CELLS] * 4)
    echo = graph.op("Mul", graph.op("Reshape", near, [-1, 1]), ECHO)
    return graph.op("Min", scores, graph.op("Relu", graph.op("Sub", scores, echo)))


def fit_suppression(
    table: Table, labels: Mask, scores: Features, threshold: float, deviation: Deviation
) -> Suppression | None:
    """Learn the marks in taught good images, if any came near the `threshold`. `scores` are (cells,).

    `labels` is (cells, classes) with the good class first, and all False for a cell that is not to be learnt from.
    A mark that would suppress a known defect is left out.
    """
    good, taught = labels[:, 0], table.taught[table.copy_image[table.cell_copy]]
    marked = np.flatnonzero(taught & good)
    if scores[marked].max(initial=-np.inf) <= threshold / 2:
        return None
    caught = np.flatnonzero(labels[:, 1:].any(axis=1) & table.candidate & (scores > threshold))
    defects = at_most(strongest(caught, table.cell_copy, scores, 1), MAX_ROWS)
    plain = at_most(np.flatnonzero(good & table.typical), MAX_ROWS)
    return _fit_marks(table, at_most(marked, MAX_MARKED), defects, plain, deviation)


def _fit_marks(
    table: Table, marked: Indices, defects: Indices, plain: Indices, deviation: Deviation
) -> Suppression | None:
    noise = float(np.median((deviation.of_cells(table, plain) ** 2).sum(axis=1)))
    marks, copies = deviation.of_cells(table, marked), table.cell_copy[marked]
    sizes = (marks**2).sum(axis=1)
    large = np.flatnonzero(sizes > MARK_SIZE * noise)
    if not len(large):
        return None
    # A mirrored copy shows its mark in another place on the cell grid, as the next frame will.
    peaks = strongest(large[table.mirrored[copies[large]]], copies, sizes, 1)
    apart = np.where(copies[peaks, None] != copies[large], _unexplained(marks[peaks], marks[large], noise), 1).min(
        axis=1
    )
    reach = float(np.clip(REACH_MARGIN * np.quantile(apart, 0.75) if len(apart) else 0, *REACH_RANGE))
    safe = (
        _unexplained(deviation.of_cells(table, defects), marks[large], noise).min(axis=0, initial=np.inf) > reach + FADE
    )
    kept = marks[large[safe]]
    if len(kept) > MAX_HARMLESS:
        kept = farthest(kept, np.zeros_like(kept[:1]), MAX_HARMLESS)
    return Suppression(deviation, kept, noise, reach) if len(kept) else None


def _unexplained(deviations: Features, marks: Features, noise: float) -> Features:
    """(cells, marks): the share of a cell's squared deviation that a mark does not account for, noise apart."""
    signal = np.maximum((deviations**2).sum(axis=1, keepdims=True) - noise, noise)
    return (squared_distances(deviations, marks) - 2 * noise) / signal
