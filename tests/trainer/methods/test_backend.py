"""The same code fits on other array libraries.

array-api-strict allows only what the standard promises, and its "device1" refuses to mix with host arrays, as a
GPU does. The "cuda" cases run where CuPy finds a GPU, and are skipped elsewhere.
"""

import sys
from types import SimpleNamespace

import array_api_strict
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from tests.support.gpu import require_gpu
from tests.trainer.methods.simulated import assert_close, assert_same_geometry, awkward_sets, blobs, tagged
from trainer.methods import E3LDA, I3ELDA, ILDA, KCCA, KNN, MIMLKNN, Fisherfaces
from trainer.methods.backend import require_device, to_device, to_numpy

METHODS = [I3ELDA(), E3LDA(), KCCA(), KCCA(ridge=0), KCCA("rbf", n_landmarks=16), Fisherfaces(), ILDA(), ILDA(0)]


@pytest.fixture(params=["strict", "cuda"])
def move(request):
    if request.param == "strict":
        return lambda array: array_api_strict.asarray(array, device=array_api_strict.Device("device1"))
    require_gpu()
    return lambda array: to_device(array, "cuda")


@pytest.mark.parametrize("method", METHODS, ids=repr)
def test_fits_and_predicts_like_numpy(method, move):
    for name in "plain", "wide", "duplicates", "one sample in a class", "constant features":
        X, y, queries = awkward_sets()[name]
        on_numpy = make_pipeline(clone(method), KNN()).fit(X, y)
        elsewhere = make_pipeline(clone(method), KNN()).fit(move(X.astype(np.float32)), move(y))
        features = elsewhere[0].transform(move(queries))
        assert type(features) is type(move(X)) and features.device == move(X).device
        assert type(elsewhere[0].projection_.matrix) is np.ndarray
        assert_same_geometry(to_numpy(features), on_numpy[0].transform(queries), 1e-6)
        np.testing.assert_array_equal(elsewhere.predict(move(queries)), on_numpy.predict(queries))


@pytest.mark.parametrize("ridge", [0, 0.3])
@pytest.mark.parametrize("n_features", [6, 50])
def test_ilda_updates_like_numpy(move, n_features, ridge):
    X, y = blobs(n_features=n_features)

    def updated(place):
        model = ILDA(ridge)
        for row in range(12):
            model.partial_fit(place(X[row : row + 1]), y[row : row + 1])
        model.partial_fit(place(X[12:]), y[12:], np.full(24, 2.0)).remove(place(X[:2]), y[:2])
        return model.relabel(X[2:3], y[2:3], [9])  # numpy samples join a state that is elsewhere

    assert_close(ILDA.from_arrays(updated(move).to_arrays()).transform(X), updated(np.asarray).transform(X))


def test_multi_label_pipeline_like_numpy(move):
    X, y = tagged()
    pipeline = make_pipeline(ILDA(), MIMLKNN())
    assert_close(pipeline.fit(move(X), move(y)).decision_function(move(X)), pipeline.fit(X, y).decision_function(X))


@pytest.mark.parametrize(("X", "message"), [(np.full((2, 2), np.nan), "NaN"), (np.ones(2), "shape")])
def test_bad_input_is_refused(move, X, message):
    with pytest.raises(ValueError, match=message):
        I3ELDA().fit(move(X), [0, 1])


def test_to_cpu(move):
    assert to_device(move(np.arange(3.0)), "cpu").tolist() == [0, 1, 2]


def test_an_unknown_device_is_refused():
    with pytest.raises(ValueError, match="Choose cpu or cuda"):
        to_device(np.ones(2), "tpu")


def test_cuda_without_cupy_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(RuntimeError, match="pip install cupy"):
        require_device("cuda")


def no_driver():
    raise RuntimeError("cudaErrorInsufficientDriver")


@pytest.mark.parametrize("count_devices", [no_driver, lambda: 0])
def test_cuda_without_a_gpu_says_what_to_check(monkeypatch, count_devices):
    runtime = SimpleNamespace(getDeviceCount=count_devices)
    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(cuda=SimpleNamespace(runtime=runtime)))
    with pytest.raises(RuntimeError, match="nvidia-smi"):
        require_device("cuda")
