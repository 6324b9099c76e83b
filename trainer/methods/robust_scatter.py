"""The outlier-resistant class centres and scatter matrices of 3E-LDA, which I3E-LDA shares."""

from dataclasses import dataclass

import numpy as np

from trainer.methods.backend import Array, beside, identity, namespace, to_numpy
from trainer.methods.errors import InseparableError
from trainer.methods.labels import Labels
from trainer.methods.linalg import leading_eigenpairs, median, row_blocks, smallest, squared_norms, take_rows
from trainer.methods.scaling import ROUNDING
from trainer.methods.settings import check_count, check_number

RECONSTRUCTION_RIDGE = 1e-3
CENTRE_DISTANCE_FLOOR = 1e-6
MAX_GRAM_ROWS = 4096  # 128 MiB; a larger class is searched in blocks
MIN_GRAM_FEATURES = 256  # with fewer, filling that memory costs more than it saves


@dataclass(frozen=True)
class RobustScatter:
    """The scatter matrices as factors, so that nothing is (n_features, n_features).

    Attributes
    ----------
    centres : (n_classes, n_features)
    within : (n_samples, n_features), H with Sw = H'H; its rows are grouped by class
    between : (n_classes - 1, n_features), B with Sb = B'B
    diagonal : (n_features,), that of Sw
    """

    centres: Array
    within: Array
    between: Array
    diagonal: Array

    def stuck_features(self, X: Array, scale: Array | float = 1.0) -> Array:
        """Which features vary within no class, beyond the rounding of X. The scatter is that of `X / scale`."""
        xp = namespace(X)
        magnitude = xp.maximum(xp.max(X, axis=0), -xp.min(X, axis=0)) / scale
        return xp.sqrt(self.diagonal / X.shape[0]) <= ROUNDING * magnitude


def check_scatter_settings(n_neighbors: int, beta_scale: float) -> None:
    """Raise ValueError unless these settings suit `robust_scatter`."""
    check_count("n_neighbors", n_neighbors, least=0)
    check_number("beta_scale", beta_scale)


def robust_scatter(X: Array, labels: Labels, n_neighbors: int, beta_scale: float = 1.0) -> RobustScatter:
    """Weighted-median centres, reconstructed within-class deviations and pair-weighted between-class scatter."""
    xp = namespace(X)
    groups = [take_rows(X, rows) for rows in labels.members()]
    medians = [median(group) for group in groups]
    for group, middle in zip(groups, medians, strict=True):
        group -= middle
    beta = beta_scale * _typical_deviation(xp.concat(groups))
    shifts = [_weighted_shift(group, beta) for group in groups]
    for group, shift in zip(groups, shifts, strict=True):
        group -= shift
    centres = xp.stack(medians) + xp.stack(shifts)
    within = xp.concat([reconstruct(group, n_neighbors) for group in groups])
    between = _between_factor(centres, beside(X, labels.indicator.sum(axis=0)))
    return RobustScatter(centres, within, between, squared_norms(within, axis=0))


def reconstruct(group: Array, n_neighbors: int) -> Array:
    """Each row of one class, replaced by the locally linear combination of its nearest other rows."""
    xp, (n_rows, n_features) = namespace(group), group.shape
    count = min(n_neighbors, n_rows - 1)
    if count == 0:
        return group
    neighbours = _nearest_others(group, count)
    parts = []
    for block in row_blocks(group, count * n_features):
        chosen = xp.take(group, xp.reshape(neighbours[block, :], (-1,)), axis=0)
        chosen = xp.reshape(chosen, (-1, count, n_features))
        weights = reconstruction_weights(chosen - group[block, None, :])
        parts.append((weights[:, None, :] @ chosen)[:, 0, :])
    return xp.concat(parts)


def reconstruction_weights(offsets: Array) -> Array:
    """Weights (rows, K) that sum to 1, from each row's offsets (rows, K, n_features) to its neighbours."""
    xp = namespace(offsets)
    gram = offsets @ xp.matrix_transpose(offsets)
    trace = xp.linalg.trace(gram)[:, None, None]
    # Among exact duplicates only the ridge is left, which gives equal weights.
    system = gram / xp.where(trace > 0, trace, 1.0) + RECONSTRUCTION_RIDGE * identity(gram, gram.shape[1])
    weights = xp.linalg.solve(system, xp.ones_like(gram[:, :, :1]))[:, :, 0]
    return weights / xp.sum(weights, axis=1, keepdims=True)


def _nearest_others(group: Array, count: int) -> Array:
    xp, n_rows = namespace(group), group.shape[0]
    half_norms = squared_norms(group) / 2
    index = beside(group, np.arange(n_rows))
    # Taken whole, the Gram matrix costs half the products, since it is symmetric.
    whole = group @ group.T if n_rows <= MAX_GRAM_ROWS and group.shape[1] >= MIN_GRAM_FEATURES else None
    found = []
    for block in row_blocks(group, n_rows, min_rows=256 if whole is None else 1):
        products = group[block, :] @ group.T if whole is None else whole[block, :]
        ranking = half_norms - products  # ordered like the distances along each row
        ranking[index[block, None] == index] = xp.inf
        found.append(smallest(ranking, count))
    return xp.concat(found)


def _typical_deviation(deviations: Array) -> Array:
    """Beta of each feature: the median distance from the class median, failing that the mean, failing that 1."""
    xp = namespace(deviations)
    distances = xp.abs(deviations)
    middle, mean = median(distances), xp.mean(distances, axis=0)
    return xp.where(middle > 0, middle, xp.where(mean > 0, mean, 1.0))


def _weighted_shift(deviations: Array, beta: Array) -> Array:
    """How far the weighted median lies from the median."""
    xp = namespace(deviations)
    weights = xp.abs(deviations)
    weights += beta
    weights **= -1
    total = xp.sum(weights, axis=0)
    weights *= deviations
    return xp.sum(weights, axis=0) / total


def _between_factor(centres: Array, counts: Array) -> Array:
    """B from the Laplacian of the pair weights `n_i n_j / (n |mu_i - mu_j|)`."""
    xp, n_classes = namespace(centres), centres.shape[0]
    distances = xp.sqrt(xp.stack([squared_norms(centres - centres[row, :]) for row in range(n_classes)]))
    mean_distance = float(xp.sum(distances)) / (n_classes * (n_classes - 1))
    if mean_distance == 0:
        raise InseparableError("All classes have the same centre, so no direction separates them. Check the labels.")
    pairs = counts[:, None] * counts / (xp.sum(counts) * (distances + CENTRE_DISTANCE_FLOOR * mean_distance))
    pairs = to_numpy(pairs) * (1 - np.eye(n_classes))
    values, vectors = leading_eigenpairs(np.diag(pairs.sum(axis=1)) - pairs)
    factor = (vectors * np.sqrt(values))[:, : n_classes - 1]
    return beside(centres, factor.T) @ (centres - centres[0, :])
