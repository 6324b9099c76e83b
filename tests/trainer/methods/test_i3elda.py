"""I3E-LDA, its baseline 3E-LDA, and the scatter matrices that they share."""

import tracemalloc

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline

from tests.trainer.methods import literal
from tests.trainer.methods.simulated import assert_close, assert_same_axes, assert_same_span, blobs
from trainer.methods import E3LDA, I3ELDA, KNN, linalg
from trainer.methods.labels import read_labels
from trainer.methods.robust_scatter import reconstruction_weights, robust_scatter


def scatter_of(X, y, n_neighbors=5, beta_scale=1.0):
    return robust_scatter(X, read_labels(y, len(y), allow_multi_hot=False), n_neighbors, beta_scale)


@pytest.mark.parametrize("n_neighbors", [0, 1, 5])
def test_scatter_matches_the_equations(n_neighbors):
    X, y = blobs((12, 9, 3, 1))
    scatter = scatter_of(X, y, n_neighbors)
    centres, within, between = literal.robust_scatters(X, y, n_neighbors)
    assert_close(scatter.centres, centres)
    assert_close(scatter.within.T @ scatter.within, within)
    assert_close(scatter.between.T @ scatter.between, between)
    assert len(scatter.between) == 3


def test_work_in_blocks_changes_nothing(monkeypatch):
    X, y = blobs((300, 20), 260)
    whole = scatter_of(X, y).within
    monkeypatch.setattr(linalg, "CPU_BLOCK_ELEMENTS", 200)
    assert_close(scatter_of(X, y).within, whole)
    monkeypatch.setattr("trainer.methods.robust_scatter.MAX_GRAM_ROWS", 10)
    assert_close(scatter_of(X, y).within, whole)


@pytest.mark.parametrize("seed", range(3))
def test_centres_lie_between_the_median_and_the_mean(seed):
    X, y = blobs((11, 9), seed=seed)
    for label, group in enumerate([X[y == 0], X[y == 1]]):
        assert_close(scatter_of(X, y, beta_scale=1e12).centres[label], group.mean(axis=0))
        assert_close(scatter_of(X, y, beta_scale=1e-12).centres[label], np.median(group, axis=0))
        centre = scatter_of(X, y).centres[label]
        assert (group.min(axis=0) < centre).all() and (centre < group.max(axis=0)).all()


def test_moving_an_outlier_further_changes_almost_nothing():
    X, y = blobs((30, 30))
    near, far = (scatter_of(np.vstack([X, np.full(6, value)]), np.r_[y, 0]) for value in (1e3, 1e9))
    assert_close(far.centres, near.centres, 1e-3)
    assert_close(far.within.T @ far.within, near.within.T @ near.within, 0.1)


def test_reconstruction_weights_sum_to_one_and_are_equal_among_duplicates():
    offsets = np.random.default_rng(0).normal(size=(6, 4, 3))
    offsets[0] = 0
    weights = reconstruction_weights(offsets)
    assert_close(weights.sum(axis=1), np.ones(6))
    assert_close(weights[0], np.full(4, 0.25))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("n_features", [6, 36, 37, 90])
@pytest.mark.parametrize(("alpha", "gamma", "n_neighbors"), [(0.5, 1e-5, 5), (0.05, 3.0, 2), (1.0, 0.0, 0)])
def test_i3elda_matches_the_dense_eigenproblem(alpha, gamma, n_neighbors, n_features, seed):
    X, y = blobs(n_features=n_features, seed=seed)
    values, directions, shrunk = literal.i3elda(X, y, alpha, gamma, n_neighbors)
    model = I3ELDA(alpha, n_neighbors, gamma, standardize=False).fit(X, y)
    matrix = model.projection_.matrix
    assert_close(model.eigenvalues_, values)
    assert_same_axes(matrix, directions)
    assert_close(matrix.T @ shrunk @ matrix, len(X) * np.eye(2))
    assert (matrix.max(axis=0) > -matrix.min(axis=0)).all()


def test_standardizing_is_the_same_fit_on_scaled_features():
    X, y = blobs()
    scaled = (X - X.mean(axis=0)) / X.std(axis=0)
    model = I3ELDA().fit(X, y)
    assert_close(model.transform(X), I3ELDA(standardize=False).fit_transform(scaled, y))
    assert_close(model.centres_, literal.robust_scatters(X, y)[0])


def test_without_its_enhancements_it_is_classical_lda():
    X, y = blobs((80, 60, 70))
    model = I3ELDA(alpha=1e-10, n_neighbors=0, beta_scale=1e12, standardize=False).fit(X, y)
    within, between = literal.fisher_scatters(X, y)
    assert_same_span(model.projection_.matrix, literal.top_eigenpairs(between, within, 2)[1])


@pytest.mark.parametrize("method", [I3ELDA(), I3ELDA(standardize=False), E3LDA()], ids=repr)
@pytest.mark.parametrize("n_features", [6, 90])
def test_translation_scaling_and_a_constant_feature_change_nothing(method, n_features):
    X, y = blobs(n_features=n_features)
    queries = blobs(n_features=n_features, seed=1)[0]
    expected = method.fit(X, y).transform(queries)
    actual = method.fit(np.c_[7 * X + 100, np.full(len(X), 0.1)], y).transform(np.c_[7 * queries + 100, queries[:, 0]])
    assert_close(actual / actual.std(), expected / expected.std())
    assert method.stuck_features_.tolist() == [False] * n_features + [True]
    assert not method.projection_.matrix[-1].any()


@pytest.mark.parametrize("method", [I3ELDA(), I3ELDA(standardize=False), E3LDA()], ids=repr)
def test_a_pixel_stuck_at_one_value_in_each_class_does_not_take_over(method):
    X, y = blobs((120, 120), 30, separation=0.8)
    X = np.c_[X, np.where(np.arange(len(y)) < 120, y, 1 - y)]  # it follows the label only in training
    assert make_pipeline(method, KNN(metric="l1")).fit(X[:120], y[:120]).score(X[120:], y[120:]) > 0.95
    assert method.stuck_features_[-1]


@pytest.mark.parametrize("method", [I3ELDA(), E3LDA()], ids=repr)
def test_wide_data_needs_no_square_matrix_of_features(method):
    X, y = blobs((6, 6), 5000)
    tracemalloc.start()
    method.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * X.nbytes


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("n_features", [6, 90])
def test_e3lda_matches_the_dense_form(n_features, seed):
    X, y = blobs(n_features=n_features, seed=seed)
    assert_same_axes(E3LDA().fit(X, y).projection_.matrix, literal.e3lda(X, y))


def test_e3lda_takes_orthonormal_null_directions_on_wide_data():
    X, y = blobs(n_features=90)
    matrix = E3LDA().fit(X, y).projection_.matrix
    assert np.abs(scatter_of(X, y).within @ matrix).max() < 1e-10
    assert_close(matrix.T @ matrix, np.eye(2))


def test_e3lda_fills_a_small_null_space_with_fisher_directions():
    X, y = blobs((4, 4, 4, 4), 17)
    matrix = E3LDA(n_neighbors=0).fit(X, y).projection_.matrix
    spread = np.linalg.norm(scatter_of(X, y, 0).within @ matrix, axis=0)
    assert (spread > 1e-8).tolist() == [False, True, True]
