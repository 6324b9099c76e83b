"""The papers' nearest-neighbour classifier, and the search that the multi-label ones share."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from trainer.methods.backend import Array, Floats, on_host
from trainer.methods.labels import read_labels
from trainer.methods.linalg import row_blocks, smallest
from trainer.methods.settings import check_choice, check_count

METRICS = {"l1": "cityblock", "l2": "sqeuclidean"}


class KNN(ClassifierMixin, BaseEstimator):
    """A majority vote of the nearest training samples. It runs on the CPU, as projected features are few.

    Equal distances go to the earlier sample, and a tied vote to the class with the nearest member.

    Parameters
    ----------
    n_neighbors : int
        Capped at the number of training samples.
    metric : "l1" or "l2"
        The I3E-LDA paper uses L1. Use L2 after KCCA, whose axes can be arbitrary up to a rotation.
    """

    def __init__(self, n_neighbors: int = 1, metric: str = "l2") -> None:
        self.n_neighbors = n_neighbors
        self.metric = metric

    def fit(self, X: Array, y: Array) -> Self:
        """Keep X (n_samples, n_features) and its class labels y (n_samples,)."""
        self._check_settings()
        self.references_ = validate_data(self, on_host(X), dtype=np.float64, copy=True)
        labels = read_labels(y, len(self.references_), allow_multi_hot=False)
        self.classes_, self._codes = labels.classes, labels.indicator.argmax(axis=1)
        return self

    def predict(self, X: Array) -> NDArray[Any]:
        """The class (n_samples,) of each row of X."""
        check_is_fitted(self)
        X = validate_data(self, on_host(X), dtype=np.float64, reset=False)
        count = min(self.n_neighbors, len(self.references_))
        voters = self._codes[nearest(X, self.references_, count, self.metric)]
        support = (voters[:, :, None] == voters[:, None, :]).sum(axis=2)
        return self.classes_[voters[np.arange(len(X)), support.argmax(axis=1)]]

    def _check_settings(self) -> None:
        check_count("n_neighbors", self.n_neighbors)
        check_choice("metric", self.metric, METRICS)


def distance_blocks(queries: Floats, references: Floats, metric: str = "l2") -> Iterator[tuple[slice, Floats]]:
    """Slices of the queries, with their distances (rows, n_references). L2 distances are squared.

    They come from differences, not from dot products, so duplicates tie exactly and an offset costs no precision.
    """
    for block in row_blocks(queries, len(references)):
        yield block, cdist(queries[block], references, METRICS[metric])


def nearest(queries: Floats, references: Floats, count: int, metric: str = "l2") -> NDArray[np.intp]:
    """Indices (n_queries, count) of the nearest references, nearest first."""
    return np.concatenate([smallest(distances, count) for _, distances in distance_blocks(queries, references, metric)])


def nearest_others(samples: Floats, count: int) -> NDArray[np.intp]:
    """Indices (n_samples, count) of each sample's nearest others by L2. A duplicate counts; the sample does not."""
    found = []
    for block, distances in distance_blocks(samples, samples):
        np.fill_diagonal(distances[:, block], np.inf)
        found.append(smallest(distances, count))
    return np.concatenate(found)
