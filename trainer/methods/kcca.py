"""KCCA: Zhai, Wang and Zhao, "A coal and gangue discrimination method based on kernel CCA"."""

from dataclasses import replace
from typing import Self

import numpy as np
from sklearn.utils.validation import check_is_fitted, check_random_state

from trainer.methods.backend import Array, Floats, beside, namespace, to_numpy
from trainer.methods.base import Projector
from trainer.methods.errors import InseparableError
from trainer.methods.kernel import KERNELS, Kernel
from trainer.methods.kernel_spectrum import KernelSpectrum, exact_spectrum, landmark_spectrum, stratified_landmarks
from trainer.methods.linalg import column_signs, leading_eigenpairs, squared_norms, take_rows
from trainer.methods.projection import Projection
from trainer.methods.scaling import standardise
from trainer.methods.settings import check_choice, check_count, check_flag, check_number

RIDGE_GRID = 10.0 ** np.arange(-6, 2)
EIGENVALUE_CUT = 1e-10


class KCCA(Projector):
    """Kernel canonical correlation analysis between the samples and their labels.

    The paper's form is `KCCA(gamma=1, ridge=0, standardize=False, n_landmarks=None)`.

    Parameters
    ----------
    kernel : "poly" or "rbf"
        `(gamma x'y + 1)^degree`, the default, or `exp(-gamma |x - y|^2)`.
    degree : int
        Of the polynomial kernel; 1 makes it linear.
    gamma : float or None
        None is 1 over the samples' mean squared norm, which is 1 / n_features for standardised features.
    ridge : "auto" or float
        Relative to the mean of the centred kernel's diagonal. "auto" takes the power of ten from 1e-6 to 10 with
        the least leave-one-out error. 0 is the pseudo-inverse, which collapses each training class to a point.
    n_landmarks : int or None
        With more samples than this, the kernel is expanded on that many, shared equally between the classes.
        None always solves exactly.
    standardize : bool
        Centre features and scale them to unit variance first.
    random_state : int, RandomState or None
        Draws the landmarks.

    Attributes
    ----------
    projection_ : Projection
        With a kernel, and at most n_classes - 1 components (n_labels for a multi-hot y).
    score_projection_ : Projection
        Gives `class_scores`.
    classes_ : (n_classes,)
    eigenvalues_ : (n_components,), the squared canonical correlations, descending
    ridge_ : float, the relative ridge in use
    loo_scores_ : (n_samples, n_classes), each training sample's `class_scores` had it been left out
    loo_features_ : (n_samples, n_components), those scores as features. Both are None with `ridge=0`.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> KCCA().fit_transform(*load_wine(return_X_y=True)).shape
    (178, 2)
    """

    _takes_multi_hot = True

    def __init__(
        self,
        kernel: str = "poly",
        degree: int = 2,
        gamma: float | None = None,
        ridge: float | str = "auto",
        n_landmarks: int | None = 1024,
        standardize: bool = True,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.ridge = ridge
        self.n_landmarks = n_landmarks
        self.standardize = standardize
        self.random_state = random_state

    def fit(self, X: Array, y: Array) -> Self:
        """Learn from X (n_samples, n_features), on its own device, and y: (n_samples,) or multi-hot."""
        X, labels = self._read_training_set(X, y)
        samples, mean, scale = self._kernel_inputs(X)
        gamma = self.gamma or 1 / (float(namespace(X).mean(squared_norms(samples))) or 1.0)
        kernel = Kernel(self.kernel, float(gamma), int(self.degree))
        landmarks, spectrum = self._decompose(kernel, samples, labels.indicator)

        prior = labels.indicator.mean(axis=0)
        targets = beside(X, labels.indicator - prior)
        ridge, left_out = self._choose_ridge(spectrum, targets)
        loadings = spectrum.vectors.T @ targets
        coefficients = loadings / (spectrum.values + ridge)[:, None]
        weights = spectrum.expansion @ coefficients
        matrix, bias = to_numpy(weights), -to_numpy(spectrum.kernel_mean @ weights)
        self.score_projection_ = Projection(mean, scale, matrix, bias + prior, kernel, landmarks)

        explained = loadings.T @ (spectrum.values[:, None] * coefficients)
        self.eigenvalues_, to_features = _canonical_directions(to_numpy(explained), to_numpy(targets.T @ targets))
        to_features *= column_signs(matrix @ to_features)
        self.projection_ = replace(self.score_projection_, matrix=matrix @ to_features, bias=bias @ to_features)
        self.loo_scores_ = None if left_out is None else left_out + prior
        self.loo_features_ = None if left_out is None else left_out @ to_features
        return self

    def class_scores(self, X: Array) -> Array:
        """Kernel ridge regression's estimate (n_samples, n_classes) of the 0/1 labels. Single labels' sum to 1."""
        check_is_fitted(self, "score_projection_")
        return self.score_projection_.apply(self._read_samples(X, reset=False))

    def _kernel_inputs(self, X: Array) -> tuple[Array, Array, Array]:
        if self.standardize or self.kernel == "rbf":  # centring leaves RBF the same, and spares it cancellation
            return standardise(X, rescale=self.standardize)
        return X, np.zeros(X.shape[1]), np.ones(X.shape[1])

    def _decompose(self, kernel: Kernel, samples: Array, indicator: Floats) -> tuple[Array, KernelSpectrum]:
        if self.n_landmarks is None or samples.shape[0] <= self.n_landmarks:
            return samples, exact_spectrum(kernel, samples)
        rows = stratified_landmarks(indicator, self.n_landmarks, check_random_state(self.random_state))
        landmarks = take_rows(samples, rows)
        return landmarks, landmark_spectrum(kernel, samples, landmarks)

    def _choose_ridge(self, spectrum: KernelSpectrum, targets: Array) -> tuple[float, Floats | None]:
        """Set `ridge_`. Returns its absolute value and the leave-one-out predictions of the centred targets."""
        if self.ridge == 0:
            self.ridge_ = 0.0
            return 0.0, None
        xp = namespace(targets)
        candidates = RIDGE_GRID if self.ridge == "auto" else np.array([self.ridge], np.float64)
        unit = float(xp.sum(spectrum.values)) / targets.shape[0]
        left_out = spectrum.leave_one_out(targets, beside(targets, candidates * unit))
        best = int(xp.argmin(xp.sum((left_out - targets) ** 2, axis=(1, 2))))
        self.ridge_ = float(candidates[best])
        return self.ridge_ * unit, to_numpy(left_out[best, ...])

    def _check_settings(self) -> None:
        check_choice("kernel", self.kernel, KERNELS)
        check_count("degree", self.degree)
        if self.gamma is not None:
            check_number("gamma", self.gamma)
        if self.ridge != "auto":
            check_number("ridge", self.ridge, allow_zero=True)
        if self.n_landmarks is not None:
            check_count("n_landmarks", self.n_landmarks)
        check_flag("standardize", self.standardize)
        check_random_state(self.random_state)


def _canonical_directions(explained: Floats, label_scatter: Floats) -> tuple[Floats, Floats]:
    """Squared correlations, and the map (n_classes, n_components) from centred class scores to features."""
    label_values, label_vectors = leading_eigenpairs(label_scatter, EIGENVALUE_CUT)
    whitening = label_vectors / np.sqrt(label_values)
    values, vectors = leading_eigenpairs(whitening.T @ explained @ whitening, floor=EIGENVALUE_CUT)
    if not len(values):
        raise InseparableError("The labels are uncorrelated with the features. Check the labels, or lower the ridge.")
    return values, whitening @ vectors / np.sqrt(values)
