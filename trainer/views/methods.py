"""The three methods, with the settings that suit our features."""

import numpy as np

from trainer.descriptors.descriptor import FILTERS, POOLED
from trainer.features.table import Features, Mask
from trainer.methods import I3ELDA, ILDA, KCCA
from trainer.methods.backend import to_device

METHODS = ("ilda", "i3e-lda", "kcca")
PREFERRED = {FILTERS: "kcca", POOLED: "i3e-lda"}
"""What `auto` takes unless another method is clearly better. A spot may be bright or dark, which takes a kernel.
On a network's many features a linear method does as well, and ILDA is the quickest to fit and to teach."""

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


def methods_for(source: str, method: str, multi_label: bool) -> list[str]:
    """The candidates for a source under `--method`, the preferred one first."""
    preferred = PREFERRED.get(source, "ilda")
    if multi_label and preferred == "i3e-lda":  # it would see a photo with several labels as a member of each class
        preferred = "kcca"
    return sorted(METHODS, key=lambda name: name != preferred) if method == "auto" else [method]
