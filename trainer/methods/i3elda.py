"""I3E-LDA: Jin, Lv et al., "Fabric image classification algorithm based on improved 3E-LDA" (2024)."""

import math
from typing import Self

from trainer.methods.backend import Array, identity, namespace, to_numpy
from trainer.methods.base import Projector, eigenvector_projection
from trainer.methods.linalg import leading_eigenpairs, median, squared_norms
from trainer.methods.robust_scatter import RobustScatter, check_scatter_settings, robust_scatter
from trainer.methods.scaling import standardise
from trainer.methods.settings import check_flag, check_number

DIAGONAL_FLOOR = 0.1
EIGENVALUE_CUT = 1e-10


class I3ELDA(Projector):
    """Outlier-resistant discriminant analysis, with the within-class scatter shrunk towards its diagonal.

    Parameters
    ----------
    alpha : float in (0, 1]
        Shrinkage: `S = (1 - alpha) Sw + alpha diag(Sw)`.
    n_neighbors : int
        Each sample is replaced by a combination of this many classmates before Sw is formed. 0 keeps the
        samples, and skips the neighbour search, which is most of the work above a thousand samples.
    gamma : float
        The paper's weight of Sb in the denominator. It changes `eigenvalues_`, never the directions.
    beta_scale : float
        Multiplies the weighted median's beta. The centres tend to the class means as it grows.
    standardize : bool
        Scale features to unit variance first. Without it they must be in comparable units.

    Attributes
    ----------
    projection_ : Projection
        Linear, with at most n_classes - 1 components, scaled so that `Q'SQ = n_samples I`.
    classes_ : (n_classes,)
    centres_ : (n_classes, n_features), in the units of X
    eigenvalues_ : (n_components,), descending
    stuck_features_ : (n_features,) bool, the features that vary within no class

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> I3ELDA().fit_transform(*load_wine(return_X_y=True)).shape
    (178, 2)
    """

    def __init__(
        self,
        alpha: float = 0.5,
        n_neighbors: int = 5,
        gamma: float = 1e-5,
        beta_scale: float = 1.0,
        standardize: bool = True,
    ) -> None:
        self.alpha = alpha
        self.n_neighbors = n_neighbors
        self.gamma = gamma
        self.beta_scale = beta_scale
        self.standardize = standardize

    def fit(self, X: Array, y: Array) -> Self:
        """Learn from X (n_samples, n_features), on its own device, and class labels y (n_samples,)."""
        X, labels = self._read_training_set(X, y)
        samples, mean, scale = standardise(X, rescale=self.standardize)
        scatter = robust_scatter(samples, labels, self.n_neighbors, self.beta_scale)
        stuck = scatter.stuck_features(X, scale)
        diagonal = _repaired_diagonal(scatter.diagonal, stuck, squared_norms(samples, axis=0))
        values, directions = _shrunk_directions(scatter, diagonal, self.alpha)
        self.projection_ = eigenvector_projection(mean, scale, directions)
        self.eigenvalues_ = to_numpy(values / (1 + self.gamma * values))
        self.centres_ = to_numpy(scatter.centres * scale + mean)
        self.stuck_features_ = to_numpy(stuck)
        return self

    def _check_settings(self) -> None:
        check_scatter_settings(self.n_neighbors, self.beta_scale)
        check_number("alpha", self.alpha, most=1)
        check_number("gamma", self.gamma, allow_zero=True)
        check_flag("standardize", self.standardize)


def _repaired_diagonal(diagonal: Array, stuck: Array, total_scatter: Array) -> Array:
    """A positive diagonal. Left at 0, one dead pixel would make S singular and take all the weight."""
    xp = namespace(diagonal)
    if xp.all(stuck):
        return xp.ones_like(diagonal)
    typical = median(diagonal[~stuck][:, None])
    return xp.where(stuck, xp.maximum(total_scatter, typical), xp.maximum(diagonal, DIAGONAL_FLOOR * typical))


def _shrunk_directions(scatter: RobustScatter, diagonal: Array, alpha: float) -> tuple[Array, Array]:
    """Solve `Sb q = l S q` through a system of size min(n_samples, n_features)."""
    xp, (n_samples, n_features) = namespace(diagonal), scatter.within.shape
    unit = 1 / xp.sqrt(alpha * diagonal)  # in these units S = I + G'G
    within = scatter.within * (math.sqrt(1 - alpha) * unit)
    between = (scatter.between * unit).T
    if n_features > n_samples:  # Woodbury's identity
        solved = between - within.T @ xp.linalg.solve(identity(unit, n_samples) + within @ within.T, within @ between)
    else:
        solved = xp.linalg.solve(identity(unit, n_features) + within.T @ within, between)
    values, vectors = leading_eigenpairs(between.T @ solved, EIGENVALUE_CUT)
    return values, unit[:, None] * (solved @ (vectors * xp.sqrt(n_samples / values)))
