"""The three methods, with the settings that suit our features."""

import numpy as np

from trainer.features.table import Features, Mask
from trainer.methods import I3ELDA, ILDA, KCCA
from trainer.methods.backend import to_device

METHODS = ("ilda", "i3e-lda", "kcca")
"""In the order in which `auto` prefers them: the quickest to fit, to teach and to run comes first."""

Estimator = I3ELDA | ILDA | KCCA

CELL_SHRINKAGE = 0.5
"""The ridge on cells, as a share of one feature's scatter. Thousands of rows come from only a few images."""
POOLED_RIDGE = 1.0
CELL_LANDMARKS = 96
POOLED_LANDMARKS = 256


def fit_method(method: str, rows: Features, classes: Mask, pooled: bool, device: str) -> Estimator:
    """An estimator fitted on `rows` and their multi-hot `classes`. Pooled rows come standardised, of length 1."""
    rows, targets = rows.astype(np.float64), classes.astype(np.int64)
    estimator: Estimator
    if method == "ilda":
        ridge = POOLED_RIDGE if pooled else CELL_SHRINKAGE * len(rows) / rows.shape[1]
        estimator = ILDA(ridge=ridge, standardize=not pooled)
    elif method == "kcca" and pooled:
        estimator = KCCA("rbf", gamma=0.25, ridge=POOLED_RIDGE, n_landmarks=POOLED_LANDMARKS, standardize=False)
    elif method == "kcca":
        # Polynomial, because a gross defect lies far from every landmark, where an RBF kernel falls silent.
        estimator = KCCA("poly", ridge=1.0, n_landmarks=CELL_LANDMARKS)
    else:
        estimator = I3ELDA(n_neighbors=0, standardize=not pooled)
        copies, targets = classes.nonzero()  # it takes one label a sample
        rows = rows[copies]
    return estimator.fit(to_device(rows, device), targets)


def methods_named(name: str) -> tuple[str, ...]:
    """The candidates for a `--method`."""
    return METHODS if name == "auto" else (name,)
