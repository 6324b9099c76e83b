"""The eigendecomposition of a centred kernel matrix, exact or through landmarks, and ridge regression on it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from trainer.methods.backend import Array, Floats, namespace
from trainer.methods.errors import InseparableError
from trainer.methods.kernel import Kernel
from trainer.methods.linalg import leading_eigenpairs

LANDMARK_CUT = 1e-10


@dataclass(frozen=True)
class KernelSpectrum:
    """`Kc = vectors diag(values) vectors'`, and the way from a function on the samples to one on any input.

    The function with dual coefficients `vectors @ c` is `(kernel(x, landmarks) - kernel_mean) @ expansion @ c`.

    Attributes
    ----------
    values : (rank,), descending
    vectors : (n_samples, rank)
    expansion : (n_landmarks, rank)
    kernel_mean : (n_landmarks,)
    """

    values: Array
    vectors: Array
    expansion: Array
    kernel_mean: Array

    def leave_one_out(self, targets: Array, ridges: Array) -> Array:
        """Ridge regression's prediction of each sample's targets, had that sample been left out.

        Takes centred targets (n_samples, n_targets) and absolute ridges (n_ridges,), all positive.
        Returns (n_ridges, n_samples, n_targets). The intercept is refitted too: that is the 1/n.
        """
        xp, (n_samples, rank) = namespace(targets), self.vectors.shape
        shrinkage = self.values[:, None] / (self.values[:, None] + ridges)
        leverage = 1 / n_samples + (self.vectors * self.vectors) @ shrinkage
        shrunk = shrinkage[:, :, None] * (self.vectors.T @ targets)[:, None, :]
        fitted = xp.reshape(self.vectors @ xp.reshape(shrunk, (rank, -1)), (n_samples, ridges.shape[0], -1))
        return targets - (targets - xp.permute_dims(fitted, (1, 0, 2))) / (1 - leverage.T[:, :, None])


def exact_spectrum(kernel: Kernel, samples: Array) -> KernelSpectrum:
    """Every sample is a landmark. O(n_samples^3)."""
    xp = namespace(samples)
    matrix = _finite_kernel(kernel, samples, samples)
    largest = float(xp.max(xp.linalg.diagonal(matrix)))
    kernel_mean = xp.mean(matrix, axis=0)
    matrix -= kernel_mean
    matrix -= xp.mean(matrix, axis=1, keepdims=True)
    values, vectors = _above_rounding(matrix, samples.shape[0], largest)
    return KernelSpectrum(values, vectors, vectors - xp.mean(vectors, axis=0), kernel_mean)


def landmark_spectrum(kernel: Kernel, samples: Array, landmarks: Array) -> KernelSpectrum:
    """The Nystrom approximation. O(n_samples n_landmarks (n_landmarks + n_features))."""
    xp = namespace(samples)
    among_landmarks = _finite_kernel(kernel, landmarks, landmarks)
    landmark_values, landmark_vectors = leading_eigenpairs(among_landmarks, LANDMARK_CUT)
    whitening = landmark_vectors / xp.sqrt(landmark_values)
    matrix = _finite_kernel(kernel, samples, landmarks)
    kernel_mean = xp.mean(matrix, axis=0)
    matrix -= kernel_mean
    features = matrix @ whitening
    values, rotation = _above_rounding(features.T @ features, samples.shape[0], float(xp.max(among_landmarks)))
    root = xp.sqrt(values)
    return KernelSpectrum(values, features @ (rotation / root), whitening @ (rotation * root), kernel_mean)


def stratified_landmarks(indicator: Floats, count: int, random: np.random.RandomState) -> NDArray[np.intp]:
    """Row numbers of `count` random samples, shared equally between the label sets as far as each has samples.

    Equal shares keep the few defects among thousands of good samples in the expansion.
    """
    order = random.permutation(len(indicator))
    strata = np.unique(np.packbits(indicator[order] > 0, axis=1), axis=0, return_inverse=True)[1].ravel()
    by_stratum = np.argsort(strata, kind="stable")
    place = np.empty(len(order), np.intp)
    place[by_stratum] = np.arange(len(order)) - np.searchsorted(strata[by_stratum], strata[by_stratum])
    return np.sort(order[np.argsort(place, kind="stable")[:count]])


def _finite_kernel(kernel: Kernel, rows: Array, landmarks: Array) -> Array:
    xp = namespace(rows)
    with np.errstate(over="ignore"):
        matrix = kernel(rows, landmarks)
    if not xp.all(xp.isfinite(matrix)):
        raise ValueError(f"{kernel} overflows on these features. Standardize them, or lower the degree or gamma.")
    return matrix


def _above_rounding(centred: Array, n_samples: int, largest_entry: float) -> tuple[Array, Array]:
    """Centring leaves errors in proportion to the uncentred kernel, which a usual pseudo-inverse would keep."""
    cut = 10 * n_samples * float(np.finfo(np.float64).eps)
    values, vectors = leading_eigenpairs(centred, cut, cut * largest_entry)
    if not values.shape[0]:
        raise InseparableError("The kernel sees all samples as the same. Check that the features vary, or raise gamma.")
    return values, vectors
