"""Labels as the methods use them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn.utils.validation import column_or_1d

from trainer.methods.backend import Array, Floats, to_numpy


@dataclass(frozen=True)
class Labels:
    """Sorted `classes` (n_classes,) and a 0/1 `indicator` (n_samples, n_classes).

    The classes of a `multi_hot` y are its column numbers.
    """

    classes: NDArray[Any]
    indicator: Floats
    multi_hot: bool

    def members(self) -> list[NDArray[np.intp]]:
        """The row numbers of each class."""
        return [np.flatnonzero(column) for column in self.indicator.T]

    def __getitem__(self, rows: NDArray[np.intp]) -> "Labels":
        """Some of the samples. Classes that none of them has are dropped, unless they are columns of a multi-hot y."""
        present = self.indicator[rows].any(axis=0) | self.multi_hot
        return Labels(self.classes[present], self.indicator[rows][:, present], self.multi_hot)

    def joined_with(self, classes: NDArray[Any]) -> NDArray[Any]:
        """The sorted union of these classes and the earlier `classes`."""
        if (classes.dtype.kind in "US") != (self.classes.dtype.kind in "US"):
            raise ValueError(f"The labels {self.classes} are of another type than the earlier {classes}. Keep to one.")
        if self.multi_hot and len(self.classes) < len(classes):
            raise ValueError(f"y has {len(self.classes)} columns, but the model has {len(classes)} labels. Give all.")
        return np.union1d(classes, self.classes)

    def over(self, classes: NDArray[Any]) -> Floats:
        """The indicator with a column for each of `classes`, which include these."""
        return self.indicator @ (self.classes[:, None] == classes)


def read_labels(y: Array, n_samples: int, *, allow_multi_hot: bool) -> Labels:
    """Check and encode y: (n_samples,) class labels, or (n_samples, n_labels) of 0/1 or -1/+1."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    y = y.toarray() if issparse(y) else to_numpy(y)
    if y.ndim not in (1, 2) or len(y) != n_samples:
        raise ValueError(f"y has shape {y.shape}, but X has {n_samples} rows. Give one label or label row for each.")
    if y.ndim == 2 and y.shape[1] > 1:
        if not allow_multi_hot:
            raise ValueError(f"y has shape {y.shape}, but this method takes one label a sample. Use ILDA or KCCA.")
        return Labels(np.arange(y.shape[1]), read_multi_hot(y), multi_hot=True)
    if y.ndim == 2:
        y = column_or_1d(y, warn=True)
    if y.dtype == object and len({isinstance(label, str) for label in y}) == 1:  # a mix is strings with gaps
        y = np.array(y.tolist())
    if y.dtype.kind not in "biufUS" or (y.dtype.kind == "f" and not np.all(np.isfinite(y) & (y == np.round(y)))):
        raise ValueError("Unknown label type: y is continuous or has missing values. Give integers or strings.")
    classes, codes = np.unique(y, return_inverse=True)
    return Labels(classes, (codes[:, None] == np.arange(len(classes))).astype(np.float64), multi_hot=False)


def read_multi_hot(y: Array) -> Floats:
    """A (n_samples, n_labels) matrix coded 0/1 or -1/+1, as 0/1."""
    y = to_numpy(y)
    if y.ndim != 2 or not np.isin(y, (-1, 0, 1)).all():
        raise ValueError("A multi-label y is a matrix of 0/1 or -1/+1, with a row a sample and a column a label.")
    return (y > 0).astype(np.float64)


def read_weights(sample_weight: ArrayLike | None, n_samples: int) -> Floats:
    """Weights (n_samples,), which are 1 if none are given."""
    if sample_weight is None:
        return np.ones(n_samples)
    weights = to_numpy(sample_weight).astype(np.float64)
    if weights.shape != (n_samples,) or not np.all(np.isfinite(weights) & (weights >= 0)):
        raise ValueError(f"sample_weight must be {n_samples} finite, non-negative numbers, one for each row of X.")
    return weights
