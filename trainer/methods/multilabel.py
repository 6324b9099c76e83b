"""Multi-label nearest-neighbour classifiers, for the features that ILDA gives."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from trainer.methods.backend import Array, Floats, on_host
from trainer.methods.knn import distance_blocks, nearest, nearest_others
from trainer.methods.labels import read_labels
from trainer.methods.linalg import smallest
from trainer.methods.settings import check_count, check_number

TIE_MARGIN = 1e-4
"""Squared citing radii are cut by this share. A training sample seen again lies exactly on some radii, where
rounding would decide, and would decide differently in float32."""


def decide_labels(scores: Floats) -> NDArray[np.bool_]:
    """The never-empty rule on scores (n_samples, n_labels): those above 0 or, if there is none, the highest."""
    chosen = scores > 0
    chosen[np.arange(len(scores)), scores.argmax(axis=1)] = True
    return chosen


class MultiLabelNeighbours(ClassifierMixin, BaseEstimator, ABC):
    """A classifier with a signed score for each label. Distances are Euclidean; ties go to the earlier sample.

    Attributes
    ----------
    classes_ : (n_labels,), the column numbers of a multi-hot y
    references_ : (n_samples, n_features), the training samples
    indicator_ : (n_samples, n_labels), their labels as 0/1
    """

    def fit(self, X: Array, y: Array) -> Self:
        """Learn from X (n_samples, n_features) and a multi-hot y (n_samples, n_labels), or class labels."""
        self._check_settings()
        self.references_ = validate_data(self, on_host(X), dtype=np.float64, copy=True, ensure_min_samples=2)
        labels = read_labels(y, len(self.references_), allow_multi_hot=True)
        self.classes_, self.indicator_, self._multi_hot = labels.classes, labels.indicator, labels.multi_hot
        self._learn()
        return self

    def label_scores(self, X: Array) -> Floats:
        """Signed scores (n_samples, n_labels). Above 0 means that the label applies."""
        check_is_fitted(self)
        return self._score(validate_data(self, on_host(X), dtype=np.float64, reset=False))

    def decision_function(self, X: Array) -> Floats:
        """`label_scores`, but by scikit-learn's convention one margin (n_samples,) after a 1-D y of two classes."""
        scores = self.label_scores(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 and not self._multi_hot else scores

    def predict(self, X: Array) -> NDArray[Any]:
        """0/1 labels (n_samples, n_labels), at least one in each row; after a 1-D y, the best class (n_samples,)."""
        scores = self.label_scores(X)
        return decide_labels(scores).astype(np.int64) if self._multi_hot else self.classes_[scores.argmax(axis=1)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = tags.target_tags.multi_output = True
        return tags

    def _capped(self, count: int) -> int:
        return min(count, len(self.references_) - 1)

    @abstractmethod
    def _check_settings(self) -> None: ...

    @abstractmethod
    def _learn(self) -> None: ...

    @abstractmethod
    def _score(self, X: Floats) -> Floats: ...


class MIMLKNN(MultiLabelNeighbours):
    """MIML-kNN (Zhang, 2010) on single instances: a linear map of the label counts among references and citers.

    Parameters
    ----------
    n_references : int
        A query's references are this many nearest training samples.
    n_citers : int
        A training sample cites a query that would be among this many nearest to it.

    Attributes
    ----------
    n_references_ : int, capped at n_samples - 1
    squared_radii_ : (n_samples,), the squared distance under which each training sample cites a query
    weights_ : (n_labels, n_labels), from label counts to scores
    """

    def __init__(self, n_references: int = 10, n_citers: int = 20) -> None:
        self.n_references = n_references
        self.n_citers = n_citers

    def _learn(self) -> None:
        samples, labels = self.references_, self.indicator_
        self.n_references_, n_citers = self._capped(self.n_references), self._capped(self.n_citers)
        neighbours = nearest_others(samples, max(self.n_references_, n_citers))
        counts = labels[neighbours[:, : self.n_references_]].sum(axis=1)
        np.add.at(counts, neighbours[:, :n_citers], labels[:, None, :])
        self.weights_ = np.linalg.lstsq(counts, 2 * labels - 1)[0]
        self.squared_radii_ = (1 - TIE_MARGIN) * ((samples - samples[neighbours[:, n_citers - 1]]) ** 2).sum(axis=1)

    def _score(self, X: Floats) -> Floats:
        counts = np.empty((len(X), len(self.classes_)))
        for block, distances in distance_blocks(X, self.references_):
            counts[block] = (distances < self.squared_radii_) @ self.indicator_
            counts[block] += self.indicator_[smallest(distances, self.n_references_)].sum(axis=1)
        return counts @ self.weights_

    def _check_settings(self) -> None:
        check_count("n_references", self.n_references)
        check_count("n_citers", self.n_citers)


class MLKNN(MultiLabelNeighbours):
    """ML-kNN (Zhang and Zhou, 2007): each label's posterior p, given how many neighbours carry it, as 2p - 1.

    Parameters
    ----------
    n_neighbors : int
    smoothing : float
        Added to every count; 1 is Laplace's rule.

    Attributes
    ----------
    score_table_ : (n_neighbors + 1, n_labels), the score for each number of neighbours that carry the label
    """

    def __init__(self, n_neighbors: int = 10, smoothing: float = 1.0) -> None:
        self.n_neighbors = n_neighbors
        self.smoothing = smoothing

    def _learn(self) -> None:
        carried, count = self.indicator_.astype(np.intp), self._capped(self.n_neighbors)
        votes = carried[nearest_others(self.references_, count)].sum(axis=1)
        histogram = np.zeros((2, count + 1, carried.shape[1]))  # by: has the label, votes for it, label
        np.add.at(histogram, (carried, votes, np.arange(carried.shape[1])), 1)
        totals = histogram.sum(axis=1, keepdims=True)
        prior = (self.smoothing + totals) / (2 * self.smoothing + len(carried))
        absent, present = prior * (self.smoothing + histogram) / (self.smoothing * (count + 1) + totals)
        self.score_table_ = (present - absent) / (present + absent)

    def _score(self, X: Floats) -> Floats:
        votes = self.indicator_[nearest(X, self.references_, len(self.score_table_) - 1)].sum(axis=1)
        return np.take_along_axis(self.score_table_, votes.astype(np.intp), axis=0)

    def _check_settings(self) -> None:
        check_count("n_neighbors", self.n_neighbors)
        check_number("smoothing", self.smoothing)
