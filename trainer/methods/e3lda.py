"""3E-LDA, the baseline of I3E-LDA: Li et al., "3E-LDA: Three Enhancements to Linear Discriminant Analysis" (2021)."""

from typing import Self

from trainer.methods.backend import Array, namespace, to_numpy
from trainer.methods.base import Projector, eigenvector_projection
from trainer.methods.linalg import thin_svd, unit_columns
from trainer.methods.robust_scatter import check_scatter_settings, robust_scatter
from trainer.methods.scaling import standardise

RANK_CUT = 1e-7
NULL_SIGNAL_CUT = 1e-6


class E3LDA(Projector):
    """3E-LDA: directions in the null space of the within-class scatter first, then Fisher's directions.

    It is weak when there are about as many samples as features. The features are taken in their own units.

    Parameters
    ----------
    n_neighbors, beta_scale
        As in `I3ELDA`.

    Attributes
    ----------
    projection_ : Projection
        Linear, with at most n_classes - 1 components of unit length.
    classes_ : (n_classes,)
    stuck_features_ : (n_features,) bool, the features that vary within no class. They get no weight.
    """

    def __init__(self, n_neighbors: int = 5, beta_scale: float = 1.0) -> None:
        self.n_neighbors = n_neighbors
        self.beta_scale = beta_scale

    def fit(self, X: Array, y: Array) -> Self:
        """Learn from X (n_samples, n_features), on its own device, and class labels y (n_samples,)."""
        X, labels = self._read_training_set(X, y)
        xp = namespace(X)
        samples, mean, scale = standardise(X, rescale=False)
        scatter = robust_scatter(samples, labels, self.n_neighbors, self.beta_scale)
        stuck = scatter.stuck_features(X)
        between = xp.where(stuck, 0.0, scatter.between)
        if xp.any(between != 0):
            directions = _null_then_fisher(xp.where(stuck, 0.0, scatter.within), between)
            directions = unit_columns(xp.where(stuck[:, None], 0.0, directions))
        else:  # the stuck features are all that tells the classes apart
            directions = thin_svd(scatter.between, RANK_CUT)[2]
        self.projection_ = eigenvector_projection(mean, scale, directions)
        self.stuck_features_ = to_numpy(stuck)
        return self

    def _check_settings(self) -> None:
        check_scatter_settings(self.n_neighbors, self.beta_scale)


def _null_then_fisher(within: Array, between: Array) -> Array:
    """Up to as many directions as `between` has rows, without an (n_features, n_features) matrix."""
    xp = namespace(within)
    _, spreads, span = thin_svd(within, RANK_CUT)
    floor = NULL_SIGNAL_CUT * float(xp.linalg.svdvals(between)[0])
    served, _, null_directions = thin_svd(between - (between @ span) @ span.T, floor=floor)
    remaining = between - served @ (served.T @ between)
    if float(xp.linalg.svdvals(remaining)[0]) <= floor:
        return null_directions
    whitening = span / spreads
    fisher = thin_svd(remaining @ whitening, RANK_CUT)[2]
    n_missing = min(between.shape[0] - null_directions.shape[1], fisher.shape[1])
    return xp.concat([null_directions, whitening @ fisher[:, :n_missing]], axis=1)
