"""How well scores separate, and how sure a count makes us."""

import math

import numpy as np
from pydantic import BaseModel
from scipy.special import betaincinv

from trainer.features.table import Features, Mask

CONFIDENCE = 0.95


class Rate(BaseModel, frozen=True):
    """`count` out of `total` images."""

    count: int
    total: int

    @classmethod
    def of(cls, happened: Mask) -> "Rate":
        """The share of True."""
        return cls(count=int(happened.sum()), total=len(happened))

    @property
    def interval(self) -> tuple[float, float]:
        """Clopper and Pearson's, at CONFIDENCE."""
        tail, count, rest = (1 - CONFIDENCE) / 2, self.count, self.total - self.count
        return (
            float(betaincinv(count, rest + 1, tail)) if count else 0.0,
            float(betaincinv(count + 1, rest, 1 - tail)) if rest else 1.0,
        )

    def __str__(self) -> str:
        if not self.total:
            return "not measured"
        low, high = self.interval
        return f"{self.count} of {self.total} ({self.count / self.total:.0%}; likely between {low:.0%} and {high:.0%})"


def images_needed(rate: float) -> int:
    """How many good images must all pass to show, at CONFIDENCE, that false alarms are rarer than `rate`."""
    return math.ceil(math.log(1 - CONFIDENCE) / math.log1p(-rate))


def auroc(positives: Features, negatives: Features) -> float:
    """The chance that a positive outscores a negative. NaNs are passed over, and with no pair it is one half."""
    positives, negatives = positives[~np.isnan(positives)], np.sort(negatives[~np.isnan(negatives)])
    if not len(positives) or not len(negatives):
        return 0.5
    below = np.searchsorted(negatives, positives, "left") + np.searchsorted(negatives, positives, "right")
    return float(below.mean() / 2 / len(negatives))
