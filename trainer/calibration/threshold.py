"""The score that good frames exceed at a given rate."""

import math

import numpy as np

from edge_runtime.model.metadata import GoodScores
from trainer.features.table import Features

TAIL_SCORES = 12
MIN_TAIL = 0.1
"""The least mean excess that is believed, in the score's units. Identical images would otherwise leave no margin."""


def find_threshold(good_scores: Features, false_alarm_rate: float) -> float:
    """From two or more held-out scores of good frames.

    A few dozen scores cannot show a rate of 1%, so the highest are taken for an exponential tail. The result is that
    tail's prediction bound, which allows for how few they are: over many trainings, the rate is met on average.
    """
    scores = np.sort(good_scores)[::-1]
    count = len(scores)
    expected = false_alarm_rate * (count + 1)
    tail = min(count - 1, max(min(TAIL_SCORES, max(count // 3, 4)), math.ceil(2 * expected)))
    excess = max(float((scores[:tail] - scores[tail]).sum()), MIN_TAIL * tail)
    return float(scores[tail]) + excess * (((tail + 1) / expected) ** (1 / tail) - 1)


def describe_good_scores(good_scores: Features) -> GoodScores:
    """Their median and a robust standard deviation."""
    low, median, high = np.quantile(good_scores, [0.16, 0.5, 0.84])
    return GoodScores(median=median, spread=max((high - low) / 2, MIN_TAIL))
