"""The threshold: the score that good frames exceed at a given rate, and its correction for larger frames."""

import math
from dataclasses import dataclass

import numpy as np

from edge_runtime.model.metadata import GoodScores
from trainer.features.table import Features, Table
from trainer.graph import Graph

TAIL_SCORES = 12
USUAL_EXCESS = 0.7
"""By how much a high good score usually exceeds the next lower ones. Scores are standardised, so this is known."""
USUAL_WEIGHT = 4
MIN_SPREAD = 0.1


@dataclass(frozen=True)
class AreaRule:
    """A frame of twice the area has twice the chances of a false alarm, so its scores are lowered to match."""

    cells: int
    """In a usual training image. Smaller frames are left as they are."""
    slope: float
    """The score by which the chance of a false alarm falls e-fold."""
    window_cells: int
    """In a usual training window."""

    def window_share(self, cells: int) -> float:
        """How much the scorers of a whole window count in one of so many cells. Means over fewer cells vary more."""
        return min(1, cells / self.window_cells)

    def add_window_share(self, graph: Graph, grid: str) -> str:
        """The ONNX form of `window_share`, for a window whose rows and columns are `grid`."""
        cells = graph.cast(graph.op("ReduceProd", grid, keepdims=0), "f")
        return graph.op("Min", graph.op("Div", cells, float(self.window_cells)), 1.0)

    def deduction(self, cells: int) -> float:
        """By how much the scores of a frame of so many cells are lowered."""
        return self.slope * float(np.log(max(cells / self.cells, 1)))

    def add_deduction(self, graph: Graph, cells: str) -> str:
        """The ONNX form of `deduction`."""
        area = graph.op("Max", graph.op("Div", graph.cast(cells, "f"), float(self.cells)), 1.0)
        return graph.op("Mul", graph.op("Log", area), self.slope)


def fit_area_rule(table: Table, good_scores: Features, false_alarm_rate: float) -> AreaRule:
    """Fit the rule to the held-out scores of the good images in `table`."""
    windows = np.bincount(table.window_copy)[table.originals]
    window_cells = int(np.median([image.cells for image in table.images] / windows))
    return AreaRule(table.frame_cells, max(USUAL_EXCESS, fit_tail(good_scores, false_alarm_rate)[2]), window_cells)


def find_threshold(good_scores: Features, false_alarm_rate: float) -> float:
    """Find the threshold from two or more held-out scores of good frames."""
    start, share, length = fit_tail(good_scores, false_alarm_rate)
    return start + length * math.log(share / false_alarm_rate)


def usual_threshold(false_alarm_rate: float) -> float:
    """How far above the median of good frames the threshold usually lies."""
    return USUAL_EXCESS * math.log(0.5 / false_alarm_rate)


def fit_tail(good_scores: Features, false_alarm_rate: float) -> tuple[float, float, float]:
    """Where the highest scores start, their share of all, and their mean excess.

    A few dozen scores cannot show a rate of 1%, so the highest are taken for an exponential tail, whose length is
    drawn towards the usual one. With many scores the threshold tends to their plain quantile.
    """
    scores, count = np.sort(good_scores)[::-1], len(good_scores)
    tail = min(count - 1, max(min(TAIL_SCORES, max(count // 3, 4)), math.ceil(false_alarm_rate * (count + 1))))
    length = (float((scores[:tail] - scores[tail]).sum()) + USUAL_WEIGHT * USUAL_EXCESS) / (tail + USUAL_WEIGHT)
    return float(scores[tail]), (tail + 1) / (count + 1), length


def describe_good_scores(good_scores: Features) -> GoodScores:
    """Their median and a robust standard deviation."""
    low, median, high = np.quantile(good_scores, [0.16, 0.5, 0.84])
    return GoodScores(median=median, spread=max((high - low) / 2, MIN_SPREAD))
