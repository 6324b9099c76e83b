"""ILDA: Jiao et al., patent CN104809475A, after Liu, Jiang and Zhou, "Least Square Incremental LDA" (2009)."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from trainer.methods.backend import Array, Floats, beside, namespace, to_numpy
from trainer.methods.base import Projector
from trainer.methods.labels import Labels, read_labels, read_weights
from trainer.methods.least_squares import RunningLeastSquares
from trainer.methods.linalg import take_rows
from trainer.methods.moments import Block, Moments
from trainer.methods.projection import Projection
from trainer.methods.scaling import feature_scale
from trainer.methods.settings import check_choice, check_flag, check_number

SETTLING_SAMPLES = 32
STATE_VERSION = 1


class ILDA(Projector):
    """Least-squares discriminant analysis that learns and forgets samples without seeing the others again.

    After any updates it equals the batch solution for the same `penalty_` and feature scales. Those are estimated
    from the first batch and then frozen, until `retune`; under 32 samples they follow each `partial_fit`.
    Every update moves the projection, so project the references of a kNN stage again afterwards.

    Parameters
    ----------
    ridge : float
        Relative to the samples' total variance. 0 is the patent's pseudo-inverse, on unscaled features; its
        accuracy collapses when there are about as many samples as features.
    standardize : bool
        Apply the ridge to features of unit variance, so that their units do not matter.
    multilabel : "joint" or "replicate"
        A sample with several labels is one row with several targets, or one copy for each label as in the patent.

    Attributes
    ----------
    projection_ : Projection
        Linear, with a component for each of `classes_`. With single labels they have rank n_classes - 1.
    classes_ : (n_classes,), sorted; the column numbers of a multi-hot y
    class_count_ : (n_classes,) int
    n_samples_seen_ : int
    penalty_ : float, the absolute ridge

    Examples
    --------
    >>> model = ILDA().fit([[0, 1], [1, 1], [5, 0]], ["good", "good", "hole"])
    >>> model.partial_fit([[2, 9]], ["stain"]).classes_.tolist()
    ['good', 'hole', 'stain']
    """

    def __init__(self, ridge: float = 0.3, standardize: bool = True, multilabel: str = "joint") -> None:
        self.ridge = ridge
        self.standardize = standardize
        self.multilabel = multilabel

    def fit(self, X: Array, y: Array, sample_weight: ArrayLike | None = None) -> Self:
        """Start afresh from X (n_samples, n_features), on its own device, and y: (n_samples,) or multi-hot."""
        self._check_settings()
        X, labels, weights = self._read_batch(X, y, sample_weight, reset=True)
        block = Block.of(X, labels.indicator, weights)
        self.classes_, self._moments = labels.classes, block.moments
        self._scale, penalty = self._tuning()
        self._system = RunningLeastSquares.from_rows(block.rows / self._scale, block.targets, penalty)
        self._settled = block.moments.n_samples >= SETTLING_SAMPLES
        return self._publish()

    def partial_fit(self, X: Array, y: Array, sample_weight: ArrayLike | None = None) -> Self:
        """Add one sample or a block. A new label, or a further column of a multi-hot y, is a new class."""
        if not hasattr(self, "projection_"):
            return self.fit(X, y, sample_weight)
        X, labels, weights = self._read_batch(X, y, sample_weight, reset=False)
        self._set_classes(labels.joined_with(self.classes_))
        change = Block.of(X, labels.over(self.classes_), weights).merged_into(self._moments, 1)
        self._system.add(change.rows / self._scale, change.targets)
        self._moments = change.moments
        return self._publish() if self._settled else self.retune()

    def remove(self, X: Array, y: Array, sample_weight: ArrayLike | None = None) -> Self:
        """Forget samples, given exactly as they were added. An emptied class goes too, unless y is multi-hot."""
        check_is_fitted(self, "projection_")
        X, labels, weights = self._read_batch(X, y, sample_weight, reset=False)
        self._check_held(labels)
        if X.shape[0] >= self.n_samples_seen_ or weights.sum() >= self._moments.weight:
            raise ValueError("Removing these samples would leave none. Call fit to start afresh.")
        change = Block.of(X, labels.over(self.classes_), weights).merged_into(self._moments, -1)
        self._system.remove(change.rows / self._scale, change.targets)
        self._moments = change.moments
        self._drop_empty_classes(labels)
        return self._publish()

    def relabel(self, X: Array, y_old: Array, y_new: Array, sample_weight: ArrayLike | None = None) -> Self:
        """Change the labels of samples that were added with `y_old`. The scatter stays, so it is never singular."""
        check_is_fitted(self, "projection_")
        rows, old, weights = self._read_batch(X, y_old, sample_weight, reset=False)
        new = self._read_batch(X, y_new, sample_weight, reset=False)[1]
        self._check_held(old)
        if self.multilabel == "replicate":  # the number of copies changes with the labels
            return self.partial_fit(X, y_new, sample_weight).remove(X, y_old, sample_weight)
        self._set_classes(new.joined_with(self.classes_))
        before, after, moments = old.over(self.classes_), new.over(self.classes_), self._moments
        change = weights[:, None] * (after - before)
        self._system.shift_targets((rows - moments.mean) / self._scale, beside(rows, change))
        counts = moments.class_count + np.count_nonzero(after, axis=0) - np.count_nonzero(before, axis=0)
        self._moments = replace(moments, class_count=counts, class_weight=moments.class_weight + change.sum(axis=0))
        self._drop_empty_classes(new)
        return self._publish()

    def retune(self) -> Self:
        """Estimate the feature scales and `penalty_` from all samples now held. The result equals `fit` on them."""
        check_is_fitted(self, "projection_")
        scale, penalty = self._tuning()
        self._system.rescale(self._scale / scale, penalty)
        self._scale, self._settled = scale, self._moments.n_samples >= SETTLING_SAMPLES
        return self._publish()

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Settings and state as a flat dict of numeric and string arrays, which `np.savez` stores without pickle.

        With a ridge it holds about n_features x min(n_samples, n_features / 2) numbers.
        """
        check_is_fitted(self, "projection_")
        own = {"version": STATE_VERSION, "classes": self.classes_, "scale": self._scale, "settled": self._settled}
        arrays = own | self.get_params() | vars(self._moments) | self._system.to_arrays()
        return {name: np.array(to_numpy(value)) for name, value in arrays.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """The inverse of `to_arrays`, on the CPU. Raises ValueError for an incomplete state or another version's."""
        values: dict[str, Any] = {name: array if array.ndim else array.item() for name, array in arrays.items()}
        try:
            if values["version"] != STATE_VERSION:
                raise ValueError(f"The ILDA state has version {values['version']}, not {STATE_VERSION}. Fit again.")
            model = cls(**{name: values[name] for name in cls().get_params()})
            model.classes_, model._scale, model._settled = values["classes"], values["scale"], values["settled"]
            model._moments = Moments(**{field.name: values[field.name] for field in fields(Moments)})
            model._system = RunningLeastSquares.from_arrays(values)
        except KeyError as error:
            raise ValueError(f"The ILDA state lacks {error}. Fit again.") from error
        model.n_features_in_ = len(model._scale)
        return model._publish()

    def _read_batch(
        self, X: Array, y: Array, sample_weight: ArrayLike | None, *, reset: bool
    ) -> tuple[Array, Labels, Floats]:
        """The samples that have weight, beside the state, with their regression targets and their weights."""
        X = self._read_samples(X, reset=reset)
        if not reset and namespace(X) is not namespace(self._scale):
            X = beside(self._scale, to_numpy(X))
        labels = read_labels(y, X.shape[0], allow_multi_hot=True)
        weights = read_weights(sample_weight, X.shape[0])
        if self.multilabel == "replicate":
            copies = labels.indicator.sum(axis=1)
            labels = replace(labels, indicator=labels.indicator / np.maximum(copies, 1)[:, None])
            weights = weights * copies
        kept = np.flatnonzero(weights)
        if not len(kept):
            raise ValueError("Every sample has zero weight. Give at least one a label and a positive weight.")
        return (X, labels, weights) if len(kept) == len(weights) else (take_rows(X, kept), labels[kept], weights[kept])

    def _tuning(self) -> tuple[Array, float]:
        xp, variance = namespace(self._moments.mean), self._moments.spread / self._moments.weight
        scaled = self.standardize and self.ridge > 0
        scale = feature_scale(self._moments.mean, variance) if scaled else xp.ones_like(variance)
        return scale, self.ridge * (float(xp.sum(variance / scale**2)) or 1.0)

    def _check_held(self, labels: Labels) -> None:
        known = len(labels.joined_with(self.classes_)) == len(self.classes_)
        if not known or (np.count_nonzero(labels.over(self.classes_), axis=0) > self.class_count_).any():
            held = dict(zip(self.classes_.tolist(), self.class_count_.tolist(), strict=True))
            raise ValueError(f"These samples were not all added with these labels: the model holds {held}.")

    def _set_classes(self, classes: NDArray[Any]) -> None:
        if len(classes) != len(self.classes_):
            mapping = self.classes_[:, None] == classes
            self._system.map_targets(beside(self._scale, mapping.astype(np.float64)))
            self.classes_, self._moments = classes, self._moments.with_classes(mapping)

    def _drop_empty_classes(self, labels: Labels) -> None:
        if not labels.multi_hot:
            self._set_classes(self.classes_[self._moments.class_count > 0])

    def _publish(self) -> Self:
        moments = self._moments
        sizes = np.where(moments.class_count > 0, moments.class_weight, np.inf)
        matrix = to_numpy(self._system.coefficients()) / np.sqrt(sizes)
        self.projection_ = Projection(moments.mean, self._scale, matrix, np.zeros(len(sizes)))
        self.class_count_, self.n_samples_seen_ = moments.class_count, moments.n_samples
        self.penalty_ = self._system.ridge
        return self

    def _check_settings(self) -> None:
        check_number("ridge", self.ridge, allow_zero=True)
        check_flag("standardize", self.standardize)
        check_choice("multilabel", self.multilabel, ("joint", "replicate"))
