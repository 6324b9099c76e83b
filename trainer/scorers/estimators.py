"""The methods that a discriminant can project with, and the settings that suit our features."""

import numpy as np

from trainer.features.sources import DISCRIMINANT
from trainer.features.table import Features, Mask, Table
from trainer.methods import I3ELDA, ILDA, KCCA
from trainer.methods.backend import to_device
from trainer.scorers.training_set import Plan

METHODS = ("ilda", "i3e-lda", "kcca")

Estimator = I3ELDA | ILDA | KCCA

CELL_SHRINKAGE = 0.05
"""The ridge on cells, as a share of one feature's scatter. Thousands of rows come from only a few images."""
POOLED_RIDGE = 1.0
CELL_LANDMARKS = 96
KERNEL_RIDGE = 0.3
POOLED_LANDMARKS = 256


def fit_method(method: str, rows: Features, classes: Mask, pooled: bool, device: str) -> Estimator:
    """An estimator fitted on `rows` and their multi-hot `classes`. Pooled rows come standardised, of length 1."""
    rows, targets = rows.astype(np.float64), classes.astype(np.int64)
    estimator: Estimator
    if method == "ilda":
        ridge = POOLED_RIDGE if pooled else CELL_SHRINKAGE * len(rows) / rows.shape[1]
        estimator = ILDA(ridge=ridge, standardize=False)
    elif method == "kcca" and pooled:
        estimator = KCCA("rbf", gamma=0.5, ridge=KERNEL_RIDGE, n_landmarks=POOLED_LANDMARKS, standardize=False)
    elif method == "kcca":
        # Polynomial, so that its evidence keeps rising far from the landmarks, where an RBF kernel falls silent.
        estimator = KCCA("poly", ridge=KERNEL_RIDGE, n_landmarks=CELL_LANDMARKS, standardize=False)
    else:
        estimator = I3ELDA(alpha=0.8 if pooled else 0.2, n_neighbors=0, standardize=False)
        copies, targets = classes.nonzero()  # it takes one label a sample
        rows = rows[copies]
    return estimator.fit(to_device(rows, device), targets)


def plan_for(table: Table, method: str) -> Plan:
    """The candidates under `--method` for each source that has a discriminant, the preferred one first."""
    plan = []
    for source in table.features:
        if DISCRIMINANT in source.scorers:
            preferred = source.preferred_method
            if table.multi_label and preferred == "i3e-lda":  # it would count a photo once for each of its labels
                preferred = "kcca"
            candidates = [preferred, *(name for name in METHODS if name != preferred)]
            plan += [(source, name) for name in (candidates if method == "auto" else [method])]
    return plan


def preferred_only(plan: Plan) -> Plan:
    """The first method that `plan` has for each source."""
    return list(dict(reversed(plan)).items())
