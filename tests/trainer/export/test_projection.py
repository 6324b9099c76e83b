"""The shared parity suite: every method's export agrees with its estimator."""

import numpy as np
import pytest
from sklearn.base import clone

from tests.trainer.methods.exported import run_stage
from tests.trainer.methods.simulated import assert_close, awkward_sets, blobs
from trainer.export.projection import add_projection
from trainer.methods import E3LDA, I3ELDA, ILDA, KCCA, Fisherfaces

METHODS = [
    I3ELDA(),
    I3ELDA(standardize=False),
    E3LDA(),
    KCCA(),
    KCCA(degree=1),
    KCCA(degree=6),
    KCCA(n_landmarks=12),
    KCCA("rbf"),
    KCCA("rbf", ridge=0, standardize=False),
    KCCA("rbf", n_landmarks=12),
    KCCA(gamma=1, ridge=0, standardize=False),
    Fisherfaces(),
    ILDA(),
    ILDA(ridge=0),
]


@pytest.mark.parametrize("name", awkward_sets())
@pytest.mark.parametrize("method", METHODS, ids=repr)
def test_export_agrees_with_the_estimator(method, name):
    X, y, queries = awkward_sets()[name]
    model = clone(method).fit(X, y)
    assert_close(run_stage(add_projection, model.projection_, queries)[0], model.transform(queries), 1e-4)


@pytest.mark.parametrize("method", [I3ELDA(), KCCA(), KCCA("rbf"), ILDA()], ids=repr)
def test_an_offset_costs_no_precision_and_needs_no_float64(method):
    X, y, queries = awkward_sets()["offset 1e4"]
    output, initializers = run_stage(add_projection, method.fit(X, y).projection_, queries)
    assert_close(output, method.transform(queries), 1e-5)
    assert initializers["stage.projection"].dtype == np.float32
    assert initializers["stage.projection"].shape == method.projection_.matrix.shape


@pytest.mark.parametrize(("low", "high", "degree"), [(0, 256, 6), (120, 124, 2)], ids=["overflow", "low contrast"])
def test_the_papers_kernel_on_raw_pixels_computes_in_float64(low, high, degree):
    X, y = np.random.default_rng(0).integers(low, high, (40, 600)), np.arange(20) % 2
    model = KCCA(degree=degree, gamma=1, ridge=0, standardize=False).fit(X[:20], y)
    output, initializers = run_stage(add_projection, model.projection_, X)
    assert_close(output, model.transform(X), 1e-6)
    assert initializers["stage.projection"].dtype == np.float64


@pytest.mark.parametrize("ridge", [1e-6, 1e-4, 1e-2])
@pytest.mark.parametrize("n_landmarks", [None, 64])
def test_a_tiny_ridge_on_few_features_stays_accurate(n_landmarks, ridge):
    X, y = blobs((150, 150), 2, separation=1)
    X = X.astype(np.float32)
    model = KCCA("rbf", ridge=ridge, n_landmarks=n_landmarks).fit(X, y)
    assert_close(run_stage(add_projection, model.projection_, X)[0], model.transform(X), 3e-4)


def test_a_query_far_from_every_landmark_gets_the_bias():
    projection = KCCA("rbf").fit(*blobs()).projection_
    assert_close(run_stage(add_projection, projection, np.full((1, 6), 1e6))[0][0], projection.bias, 1e-6)


@pytest.mark.parametrize("method", [I3ELDA(), KCCA(), KCCA("rbf")], ids=repr)
def test_no_rows_in_gives_no_rows_out(method):
    assert run_stage(add_projection, method.fit(*blobs()).projection_, np.empty((0, 6)))[0].shape == (0, 2)
