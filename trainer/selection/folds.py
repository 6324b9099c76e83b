"""Cross-validation: every image is scored by scorers that never saw its group."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from trainer.data.example import Classes
from trainer.features.table import Features, Indices, Table
from trainer.progress import ProgressBar, in_parallel
from trainer.scorers.base import Key, Scorer
from trainer.scorers.training_set import TrainingSet

FOLDS = 5
NEVER_HELD_OUT = -1
S = TypeVar("S", bound=Scorer)


@dataclass(frozen=True)
class HeldOut:
    """By scorer, the evidence for each of the table's cells; NaN where there is none.

    For a plain classifier it is (cells, classes), and otherwise (cells,).
    """

    folds: Indices
    """Each image's fold."""
    evidence: dict[Key, Features]
    scorers: dict[int, Sequence[Scorer]]
    """By fold, those that were fitted without it."""


def assign_folds(table: Table, classes: Classes) -> Indices:
    """Each image's fold. Groups stay whole, and each class is spread as evenly as they allow.

    A model's only defects are never held out if they are of one group: no discriminant would be left to calibrate.
    """
    labels = table.carries([classes.good, *classes.taught])
    members = defaultdict(list)
    for index, image in enumerate(table.images):
        members[image.group].append(index)
    groups = [(rows, labels[rows].sum(axis=0)) for rows in members.values()]
    lone_defects = classes.good and sum(counts[1:].any() for _, counts in groups) == 1
    folds = np.full(len(labels), NEVER_HELD_OUT)
    filled, totals = np.zeros((FOLDS, labels.shape[1])), np.maximum(labels.sum(axis=0), 1)
    # The good images that will set the threshold go first, so that they lie in several folds.
    sample = labels[:, 0] & ~table.taught
    for rows, counts in sorted(groups, key=lambda group: (not sample[group[0]].any(), -len(group[0]))):
        if lone_defects and not counts[0]:
            continue
        folds[rows] = fold = np.lexsort((filled.sum(axis=1), filled @ (counts / totals**2)))[0]
        filled[fold] += counts
    return folds


def cross_validate(
    training: TrainingSet,
    fit: Callable[[TrainingSet], Sequence[S]],
    score: Callable[[S, Features], Features],
    progress: ProgressBar,
) -> HeldOut:
    """`fit` the scorers once for each fold, and `score` the rows of the images that the fold left out."""
    table, folds = training.table, assign_folds(training.table, training.classes)
    cell_folds = folds[table.copy_image[table.cell_copy]]

    def run(fold: int) -> tuple[Sequence[S], dict[Key, Features]]:
        cells, scorers = np.flatnonzero(cell_folds == fold), fit(training.subset(folds != fold))
        return scorers, {
            scorer.key: table.for_cells(scorer.source, partial(score, scorer), cells) for scorer in scorers
        }

    numbers = sorted(set(folds.tolist()) - {NEVER_HELD_OUT})
    evidence: dict[Key, Features] = {}
    results = dict(zip(numbers, in_parallel(run, numbers, progress, "Cross-validating"), strict=True))
    for fold, (_, scores) in results.items():
        for key, values in scores.items():
            evidence.setdefault(key, np.full((len(cell_folds), *values.shape[1:]), np.nan))[cell_folds == fold] = values
    return HeldOut(folds, evidence, {fold: scorers for fold, (scorers, _) in results.items()})
