"""Metrics of how a model did on labelled images, held out during training or given to `evaluate`."""

import math
from collections.abc import Collection, Sequence

import numpy as np
from pydantic import BaseModel
from scipy.stats import binomtest, mannwhitneyu

from trainer.data.example import Classes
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
        """The exact (Clopper-Pearson) interval of the rate, at CONFIDENCE."""
        if not self.total:
            return 0.0, 1.0
        low, high = binomtest(self.count, self.total).proportion_ci(CONFIDENCE)
        return float(low), float(high)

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
    positives, negatives = (scores[~np.isnan(scores)].astype(np.float64) for scores in (positives, negatives))
    pairs = len(positives) * len(negatives)
    return float(mannwhitneyu(positives, negatives, method="asymptotic").statistic / pairs) if pairs else 0.5


class Outcome(BaseModel, frozen=True):
    """One image. `found` is what the model called it: empty for good."""

    image: str
    labels: tuple[str, ...]
    found: tuple[str, ...]
    score: float

    def is_right(self, good_class: str | None) -> bool:
        """Whether a detector's verdict, or a plain classifier's labels, are the true ones."""
        return bool(self.found) != (good_class in self.labels) if good_class else set(self.found) == set(self.labels)

    def is_misnamed(self, types: Collection[str]) -> bool:
        """Whether a detector that knows these `types` caught a defect of one, and called it something else."""
        return bool(self.found and set(types) & set(self.labels)) and self.found[0] not in self.labels

    def is_wholly_right(self, classes: Classes) -> bool:
        """Whether both the verdict and the name are right."""
        return self.is_right(classes.good) and not self.is_misnamed(classes.taught)


class Figures(BaseModel, frozen=True):
    """A detector has the first four, a plain classifier the last three."""

    detected: Rate | None = None
    false_alarms: Rate | None = None
    auroc: float | None = None
    correct: Rate | None = None
    balanced_accuracy: float | None = None
    hamming_loss: float | None = None

    def rates(self) -> dict[str, Rate]:
        """The counted figures that there are, by title."""
        rates = {"Defects caught": self.detected, "False alarms": self.false_alarms, "Named correctly": self.correct}
        return {title: rate for title, rate in rates.items() if rate}

    def lines(self) -> list[tuple[str, str]]:
        """Title and value of each figure that there is."""
        others = [
            ("Separation (AUROC)", self.auroc, ".3f"),
            ("Balanced accuracy", self.balanced_accuracy, ".1%"),
            ("Wrong label decisions", self.hamming_loss, ".1%"),
        ]
        return [
            *((title, str(rate)) for title, rate in self.rates().items()),
            *((title, format(value, style)) for title, value, style in others if value is not None),
        ]


def figures_of(outcomes: Sequence[Outcome], good_class: str | None, types: Collection[str] = ()) -> Figures:
    """The rates of a detector whose good class is `good_class`, or of a plain classifier.

    A detector's names are counted on the defects that it caught, if they are of its `types`.
    """
    if good_class:
        good = np.array([good_class in outcome.labels for outcome in outcomes], bool)
        alarm = np.array([bool(outcome.found) for outcome in outcomes], bool)
        scores = np.array([outcome.score for outcome in outcomes])
        caught = [outcome for outcome in outcomes if outcome.found and set(types) & set(outcome.labels)]
        return Figures(
            correct=Rate.of(np.array([not outcome.is_misnamed(types) for outcome in caught])) if caught else None,
            detected=Rate.of(alarm[~good]),
            false_alarms=Rate.of(alarm[good]),
            auroc=auroc(scores[~good], scores[good]) if good.any() and not good.all() else None,
        )
    if not outcomes:
        return Figures()
    names = sorted({label for outcome in outcomes for label in (*outcome.labels, *outcome.found)})
    truth = np.array([[name in outcome.labels for name in names] for outcome in outcomes])
    found = np.array([[name in outcome.found for name in names] for outcome in outcomes])
    correct = (truth == found).all(axis=1)
    if (truth.sum(axis=1) > 1).any():
        return Figures(correct=Rate.of(correct), hamming_loss=(truth != found).mean())
    return Figures(
        correct=Rate.of(correct), balanced_accuracy=np.mean([correct[own].mean() for own in truth.T if own.any()])
    )
