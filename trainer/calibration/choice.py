"""`--method auto`: one method for each source, by its held-out scores."""

import numpy as np

from trainer.calibration.folds import HeldOut
from trainer.calibration.rates import auroc
from trainer.features.table import Features, Table
from trainer.labels.example import Classes
from trainer.views.fitting import Plan

MIN_GAIN = 0.01


def choose_methods(table: Table, classes: Classes, plan: Plan, held: HeldOut) -> Plan:
    """The first method that `plan` has for a source, unless another beats it by more than chance would."""
    labels = table.carries(classes.taught)
    truth = labels.sum(axis=1, keepdims=True) > 0 if classes.good else labels
    rarer = max(1, np.minimum(truth.sum(axis=0), (~truth).sum(axis=0)).sum())
    truth = truth[table.take_image[~table.mirrored]]

    def skill(evidence: Features) -> float:
        peaks = table.per_take(evidence)[~table.mirrored].reshape(truth.shape)
        return float(np.mean([auroc(scores[own], scores[~own]) for scores, own in zip(peaks.T, truth.T, strict=True)]))

    best: dict[str, tuple[float, str]] = {}
    for source, method in plan:
        if (source, method) in held.evidence:
            value = skill(held.evidence[source, method])
            if source not in best:
                best[source] = value + max(MIN_GAIN, np.sqrt(value * (1 - value) / rarer) / 2), method
            best[source] = max(best[source], (value, method))
    return [(source, method) for source, (_, method) in best.items()]
