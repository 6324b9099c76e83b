"""The choice of method: `--method auto` keeps one discriminant for each source, by its held-out scores."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from threadpoolctl import threadpool_limits

from trainer.features.sources import FeatureSource
from trainer.features.table import Features, Mask, Table
from trainer.progress import ProgressBar
from trainer.scorers.training_set import Plan, TrainingSet
from trainer.selection.folds import FOLDS, HeldOut, S, cross_validate
from trainer.selection.metrics import auroc

MIN_GAIN = 0.01


def select_scorers(
    training: TrainingSet,
    fit: Callable[[TrainingSet], Sequence[S]],
    score: Callable[[S, Features], Features],
    truth: Mask,
    progress: ProgressBar,
) -> tuple[list[S], HeldOut]:
    """Fit scorers on every image, and drop the planned candidates that lose in cross-validation.

    `fit` and `score` are as for `cross_validate`. `truth` (images, columns) says which images should score high in
    each column of `score`. The held-out evidence is returned too.
    """
    # The folds and the final fit run side by side, and share the cores.
    with threadpool_limits(max(1, (os.cpu_count() or 1) // (FOLDS + 1))), ThreadPoolExecutor(1) as pool:
        final = pool.submit(fit, training)
        held = cross_validate(training, fit, score, progress)
        losers = set(training.plan) - set(choose_methods(training.table, truth, training.plan, held))
        return [scorer for scorer in final.result() if scorer.key not in losers], held


def choose_methods(table: Table, truth: Mask, plan: Plan, held: HeldOut) -> Plan:
    """The first method that `plan` has for a source, unless another beats it by a standard error."""
    rarer = max(1, np.minimum(truth.sum(axis=0), (~truth).sum(axis=0)).sum())
    truth = truth[table.copy_image[~table.mirrored]]

    def skill(evidence: Features) -> float:
        peaks = table.per_copy(evidence)[~table.mirrored].reshape(truth.shape)
        return float(np.mean([auroc(scores[own], scores[~own]) for scores, own in zip(peaks.T, truth.T, strict=True)]))

    best: dict[FeatureSource, tuple[float, str]] = {}
    for source, method in plan:
        if (source, method) in held.evidence:
            value = skill(held.evidence[source, method])
            if source not in best:
                best[source] = value + max(MIN_GAIN, np.sqrt(value * (1 - value) / rarer)), method
            best[source] = max(best[source], (value, method))
    return [(source, method) for source, (_, method) in best.items()]
