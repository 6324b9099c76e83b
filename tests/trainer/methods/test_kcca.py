"""KCCA and its baseline, Fisherfaces."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn.datasets import make_circles
from sklearn.pipeline import make_pipeline

from tests.trainer.methods import literal
from tests.trainer.methods.simulated import (
    assert_close,
    assert_same_axes,
    assert_same_geometry,
    assert_same_span,
    blobs,
    tagged,
)
from trainer.methods import KCCA, KNN, Fisherfaces
from trainer.methods.kcca import RIDGE_GRID
from trainer.methods.kernel_spectrum import stratified_landmarks

PAPER = {"gamma": 1, "ridge": 0, "standardize": False}
KERNELS = {"poly": lambda a, b: (0.05 * a @ b + 1) ** 2, "rbf": lambda a, b: np.exp(-0.05 * (a - b) @ (a - b))}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("ridge", [0, 1e-3, 1.0])
@pytest.mark.parametrize("multi_hot", [False, True])
def test_matches_the_generalised_eigenproblem(multi_hot, ridge, kernel, seed):
    X, y = tagged(30, 10, seed=seed) if multi_hot else blobs(n_features=10, seed=seed)
    queries = X[:9] + 0.3
    values, features = literal.kcca(KERNELS[kernel], X, y if multi_hot else literal.one_hot(y), queries, ridge)
    model = KCCA(kernel, gamma=0.05, ridge=ridge, standardize=False).fit(X, y)
    assert_close(model.eigenvalues_, values)
    (assert_same_axes if ridge else assert_same_geometry)(model.transform(queries), features, 1e-6)


def test_the_papers_form_collapses_each_class_to_a_point():
    random = np.random.default_rng(0)
    X, y = random.integers(0, 256, (20, 600)), np.repeat([0, 1, 2], [4, 6, 10])
    model = KCCA(**PAPER).fit(X, y)
    features = model.transform(X)
    assert_close(model.eigenvalues_, np.ones(2))
    assert_close(features, features[[0, 4, 10]][y])
    assert_close(pdist(features[[0, 4, 10]]) ** 2, [1 / 4 + 1 / 6, 1 / 4 + 1 / 10, 1 / 6 + 1 / 10])
    assert model.loo_scores_ is None

    queries = random.integers(0, 256, (50, 600))
    by_scores = ((1 - 2 * model.class_scores(queries)) / [4, 6, 10]).argmin(axis=1)
    np.testing.assert_array_equal(KNN().fit(features, y).predict(model.transform(queries)), by_scores)


@pytest.mark.parametrize("n_landmarks", [None, 15])
def test_features_are_centred_and_correlations_fall_as_the_ridge_grows(n_landmarks):
    X, y = blobs()
    models = [KCCA(ridge=ridge, n_landmarks=n_landmarks).fit(X, y) for ridge in (0, 0.01, 1, 100)]
    values = np.array([model.eigenvalues_ for model in models])
    assert (np.diff(values, axis=0) < 0).all() and values.min() > 0 and values.max() <= 1 + 1e-12
    for model in models:
        assert np.abs(model.transform(X).mean(axis=0)).max() < 1e-10
        assert_close(model.class_scores(X + 1).sum(axis=1), np.ones(len(X)))


def test_an_explicit_feature_map_gives_the_same_subspace():
    X, y = blobs((30, 25, 35), 3)
    mapped = np.c_[X, np.array([np.outer(row, row)[np.triu_indices(3)] for row in X])]
    within, between = literal.fisher_scatters(mapped, y)
    expected = (mapped - mapped.mean(axis=0)) @ literal.top_eigenpairs(between, within, 2)[1]
    assert_same_span(KCCA(**PAPER).fit_transform(X, y), expected)


@pytest.mark.parametrize("n_landmarks", [None, 12])
def test_leave_one_out_equals_refitting(n_landmarks):
    X, y = blobs((8, 6, 9))
    model = KCCA("rbf", ridge=0.1, n_landmarks=n_landmarks).fit(X, y)
    kernel, landmarks = model.projection_.kernel, model.projection_.landmarks
    values, vectors = np.linalg.eigh(kernel(landmarks, landmarks))
    mapped = kernel((X - X.mean(axis=0)) / X.std(axis=0), landmarks) @ vectors / np.sqrt(values)
    for row in range(len(X)):
        rest, targets = np.delete(mapped, row, axis=0), np.delete(literal.one_hot(y), row, axis=0)
        weights = literal.ridge_regression(rest, targets, 0.1 * mapped.var(axis=0).sum())
        assert_close(model.loo_scores_[row], (mapped[row] - rest.mean(axis=0)) @ weights + targets.mean(axis=0))
    to_features = np.linalg.lstsq(model.class_scores(X), model.transform(X))[0]
    assert_close(model.loo_features_, model.loo_scores_ @ to_features)


@pytest.mark.parametrize("n_landmarks", [None, 20])
@pytest.mark.parametrize("separation", [0.0, 0.7, 3.0])
def test_the_automatic_ridge_has_the_least_leave_one_out_error(separation, n_landmarks):
    X, y = blobs(separation=separation)
    fits = [KCCA(ridge=ridge, n_landmarks=n_landmarks).fit(X, y) for ridge in RIDGE_GRID]
    best = min(fits, key=lambda fit: ((fit.loo_scores_ - literal.one_hot(y)) ** 2).sum())
    model = KCCA(n_landmarks=n_landmarks).fit(X, y)
    assert model.ridge_ == best.ridge
    assert_close(model.transform(X), best.transform(X))


@pytest.mark.parametrize("ridge", [0, 0.1, "auto"])
def test_landmarks_that_span_the_feature_space_are_exact(ridge):
    X, y = blobs((40, 30, 30), 3)  # a degree-2 kernel on 3 features has 10 dimensions
    exact, sparse = (KCCA(ridge=ridge, n_landmarks=count).fit(X, y) for count in (None, 20))
    assert sparse.projection_.landmarks.shape == (20, 3)
    assert_same_axes(sparse.transform(X + 1), exact.transform(X + 1))


def test_landmarks_are_shared_equally_and_keep_a_rare_class():
    y = np.repeat([0, 1, 2], [1000, 3, 100])
    rows = stratified_landmarks(literal.one_hot(y), 43, np.random.RandomState(0))
    assert len(set(rows)) == 43 and np.bincount(y[rows]).tolist() == [20, 3, 20]


@pytest.mark.parametrize("kernel", KERNELS)
def test_separates_classes_that_no_line_does(kernel):
    X, y = make_circles(600, noise=0.05, factor=0.5, random_state=0)
    assert make_pipeline(KCCA(kernel, n_landmarks=40), KNN()).fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.99


def test_refuses_an_overflowing_kernel_and_uncorrelated_labels():
    with pytest.raises(ValueError, match="overflows"):
        KCCA(degree=400, **PAPER).fit(*blobs())
    with pytest.raises(ValueError, match="uncorrelated"):
        KCCA().fit([[0], [0], [1], [1]], [0, 1, 0, 1])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("n_features", [6, 90])
def test_fisherfaces_matches_the_dense_form(n_features, seed):
    X, y = blobs(n_features=n_features, seed=seed)
    assert_same_axes(Fisherfaces().fit(X, y).projection_.matrix, literal.fisherfaces(X, y), 1e-7)


def test_fisherfaces_needs_more_samples_than_classes():
    with pytest.raises(ValueError, match="more samples than classes"):
        Fisherfaces().fit(*blobs((1, 1, 1)))
