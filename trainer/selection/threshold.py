"""The threshold: the score that good frames exceed at a given rate, and its correction for larger frames."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from edge_runtime.model.metadata import GoodScores
from trainer.features.table import Features, Mask, Table
from trainer.graph import Graph
from trainer.selection.metrics import images_needed

TAIL_SCORES = 12
USUAL_EXCESS = 0.7
"""By how much a high good score usually exceeds the next lower ones. Scores are standardised, so this is known."""
SHALLOW_TAIL = 1.75
"""Shallow features take a harmless change of batch for a defect more often than a few dozen photos show."""
USUAL_WEIGHT = 4
MIN_SPREAD = 0.1
OUTLIER = 4.5
"""A good frame that scores so many robust deviations above the median does not count towards a threshold."""
MIN_SCORES = 5
"""Fewer do not show what is usual."""
SURE_SCORES = 20
"""With fewer, their spread is so uncertain that an outlier must lie farther out."""
LEAST_USUAL_SPREAD = 1
"""The deviation that good frames' scores are scaled to. A few may agree more closely by chance."""
BULK, BULK_WEIGHT, BULK_TAIL = 0.8, 20, 1.7
"""The quantile up to which faint strays hardly move the scores; how many scores USUAL_EXCESS counts for; and how much
longer the tail of real good product is than its bulk suggests."""
TAIL_SHARE = 0.8
"""The share of good frames that would score above 0, if their tail were exponential all the way down to there."""
LEEWAY, ALARM_COST = 0.5, 0.07
"""How far defects may move a threshold; and the share of them that is worth as many false alarms as were asked for."""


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


def training_threshold(
    good_scores: Features, defect_scores: Features, false_alarm_rate: float, shallow: bool = False
) -> float:
    """The threshold from the held-out scores of training, which fusion has scaled to 0 ± 1 for good frames.

    The few highest of a few dozen scores are mostly of groups that their fold had nothing like, and the final model
    has. They have widened the scale already, so they set the tail only as far as there are enough to back the rate.
    Until then the tail is the usual one, and the defects move the threshold down if many lie just under it.
    It is longer for a model that has only `shallow` features.
    """
    excess = USUAL_EXCESS * (SHALLOW_TAIL if shallow else 1)
    usual = excess * math.log(TAIL_SHARE / false_alarm_rate) * (1 + 1 / len(good_scores))
    shifts = np.linspace(-LEEWAY, LEEWAY, 21)
    missed = ndtr(usual + shifts - defect_scores[:, None]).sum(axis=0) / max(len(defect_scores), 1)
    assumed = usual + float(shifts[np.argmin(missed + ALARM_COST * np.exp(-shifts / excess))])
    backed = min(1, len(good_scores) / images_needed(false_alarm_rate))
    # Other batches than the photos' have a longer tail, so the photos' own gets one standard error more.
    error = excess / math.sqrt(max(len(good_scores) * false_alarm_rate, 1))
    return backed * (find_threshold(good_scores, false_alarm_rate) + error) + (1 - backed) * assumed


def outliers(scores: Features, limit: float = OUTLIER) -> Mask:
    """Which of these scores of good frames lie over `limit` robust deviations above their median."""
    return (
        np.asarray(scores > outlier_limit(scores, limit)) if len(scores) >= MIN_SCORES else np.zeros(len(scores), bool)
    )


def outlier_limit(scores: Features, limit: float) -> float:
    """The score that lies `limit` robust deviations above the median of these, or more if they are few."""
    limit *= max(1, math.sqrt(SURE_SCORES / len(scores)))
    low, median, high = np.quantile(scores, [0.25, 0.5, 0.75])
    # The upper quartile is itself a stray's if there are many, so its distance is bounded by the lower one's.
    between = median - low + min(high - median, 3 * max(median - low, LEAST_USUAL_SPREAD))
    return float(median + limit * max(between / 1.35, LEAST_USUAL_SPREAD))


def robust_threshold(good_scores: Features, false_alarm_rate: float) -> float:
    """Like `find_threshold`, for scores among which some may be of faint defects.

    Those would make up the tail of a few dozen scores. So until there are scores enough to back the rate, up to half
    of the threshold is extrapolated from their bulk.
    """
    (median, start), count = np.quantile(good_scores, [0.5, BULK]), len(good_scores)
    length = ((start - median) / math.log(0.5 / (1 - BULK)) * count + USUAL_EXCESS * BULK_WEIGHT) / (
        count + BULK_WEIGHT
    )
    from_bulk = float(start + BULK_TAIL * length * math.log((1 - BULK) / false_alarm_rate))
    backed = min(1, max(0.5, count / images_needed(false_alarm_rate)))
    return backed * find_threshold(good_scores, false_alarm_rate) + (1 - backed) * from_bulk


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
