"""Fisherfaces, the baseline of KCCA: Belhumeur, Hespanha and Kriegman, "Eigenfaces vs. Fisherfaces" (1997)."""

from typing import Self

from trainer.methods.backend import Array, beside, namespace
from trainer.methods.base import Projector, eigenvector_projection
from trainer.methods.errors import InseparableError
from trainer.methods.linalg import thin_svd, unit_columns
from trainer.methods.scaling import standardise

RANK_CUT = 1e-10
WITHIN_RIDGE = 1e-10


class Fisherfaces(Projector):
    """Principal components down to n_samples - n_classes, then Fisher's discriminant.

    Attributes
    ----------
    projection_ : Projection
        Linear, with at most n_classes - 1 components of unit length.
    classes_ : (n_classes,)
    """

    def fit(self, X: Array, y: Array) -> Self:
        """Learn from X (n_samples, n_features), on its own device, and class labels y (n_samples,)."""
        X, labels = self._read_training_set(X, y)
        xp, (n_samples, n_classes) = namespace(X), labels.indicator.shape
        if n_samples <= n_classes:
            raise ValueError(f"Fisherfaces needs more samples than classes, but got {n_samples} of each. Add samples.")
        samples, mean, scale = standardise(X, rescale=False)
        components = thin_svd(samples, RANK_CUT)[2]
        components = components[:, : min(n_samples - n_classes, components.shape[1])]
        reduced, indicator = samples @ components, beside(X, labels.indicator)
        counts = xp.sum(indicator, axis=0)[:, None]
        means = indicator.T @ reduced / counts
        if not xp.any(means != 0):
            raise InseparableError("All classes have the same mean, so no direction separates them. Check the labels.")
        deviations = reduced - indicator @ means
        spreads, axes = xp.linalg.eigh(deviations.T @ deviations)
        whitening = axes / xp.sqrt(xp.abs(spreads) + (WITHIN_RIDGE * float(xp.sum(spreads)) or 1.0))
        between = (xp.sqrt(counts) * means) @ whitening
        fisher = thin_svd(between, RANK_CUT)[2]
        directions = components @ (whitening @ fisher[:, : min(n_classes - 1, fisher.shape[1])])
        self.projection_ = eigenvector_projection(mean, scale, unit_columns(directions))
        return self
