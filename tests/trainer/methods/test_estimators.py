"""What holds for every method."""

import io

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV, StratifiedShuffleSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from tests.trainer.methods.simulated import assert_close, assert_same_geometry, awkward_sets, blobs
from trainer.methods import E3LDA, I3ELDA, ILDA, KCCA, KNN, MIMLKNN, MLKNN, Fisherfaces, Kernel, Projection

TRANSFORMERS = [I3ELDA(), E3LDA(), KCCA(), KCCA("rbf"), KCCA(ridge=0), Fisherfaces(), ILDA(), ILDA(ridge=0)]


@pytest.fixture(params=TRANSFORMERS, ids=repr)
def method(request):
    return clone(request.param)


@pytest.mark.parametrize("estimator", [*TRANSFORMERS, KCCA(n_landmarks=12), KNN(), MIMLKNN(), MLKNN()], ids=repr)
def test_passes_scikit_learn_checks(estimator):
    results = check_estimator(estimator, on_skip=None, on_fail=None)
    assert {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"} == {}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("n_features", [6, 80])
def test_row_order_and_class_names_do_not_matter(method, n_features, seed):
    X, y = blobs(n_features=n_features, seed=seed)
    queries, order = blobs(n_features=n_features, seed=99)[0], np.random.default_rng(seed).permutation(len(y))
    renamed = clone(method).fit(X[order], np.array(["stain", "good", "hole"])[y[order]])
    assert_same_geometry(renamed.transform(queries), method.fit(X, y).transform(queries), 1e-6)


def test_a_query_does_not_depend_on_the_others(method):
    X, y = blobs()
    together = method.fit(X, y).transform(X)
    assert_close(np.concatenate([method.transform(row[None]) for row in X]), together)


@pytest.mark.parametrize("name", awkward_sets())
def test_awkward_data_gives_finite_features_and_is_left_unchanged(method, name):
    X, y, queries = awkward_sets()[name]
    X.flags.writeable = queries.flags.writeable = False
    features = method.fit(X, y).transform(queries)
    assert np.isfinite(features).all() and features.std(axis=0).max() > 0


@pytest.mark.parametrize("method", [I3ELDA(), E3LDA(), KCCA(), KCCA("rbf"), ILDA(), ILDA(ridge=0)], ids=repr)
def test_one_sample_of_each_class_is_enough(method):
    X, y = blobs((1, 1, 1))
    assert make_pipeline(clone(method), KNN()).fit(X, y).score(X + 0.01, y) == 1


def test_random_labels_give_chance_accuracy(method):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(2100, 150)), random.integers(4, size=2100)
    assert make_pipeline(method, KNN()).fit(X[:100], y[:100]).score(X[100:], y[100:]) == pytest.approx(0.25, abs=0.04)


@pytest.mark.parametrize("method", [I3ELDA(), KCCA(), ILDA()], ids=repr)
def test_defaults_match_scikit_learn_lda_on_average(method):
    def accuracy(model):
        splits = StratifiedShuffleSplit(3, train_size=50, random_state=0)
        loaders = load_iris, load_wine, load_breast_cancer, load_digits
        return np.mean([cross_val_score(model, *load(return_X_y=True), cv=splits) for load in loaders])

    assert accuracy(make_pipeline(method, KNN())) >= accuracy(LinearDiscriminantAnalysis())


def test_works_in_a_grid_search_on_data_frames():
    X, y = load_wine(return_X_y=True, as_frame=True)
    pipeline = make_pipeline(I3ELDA().set_output(transform="pandas"), KNN(metric="l1"))
    search = GridSearchCV(pipeline, {"i3elda__alpha": [0.2, 0.8]}, cv=3).fit(X, y.map(dict(enumerate("abc"))))
    assert search.best_score_ > 0.9
    assert search.best_estimator_[0].transform(X).columns.tolist() == ["i3elda0", "i3elda1"]


@pytest.mark.parametrize("method", [I3ELDA(), E3LDA(), KCCA(), Fisherfaces()], ids=repr)
def test_refuses_data_with_nothing_to_learn(method):
    with pytest.raises(ValueError, match="only one class"):
        method.fit(*blobs((5,)))
    with pytest.raises(ValueError, match="same"):
        method.fit(np.full((6, 3), 0.1), [0, 0, 0, 1, 1, 1])


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([0, 1, 0], "X has 4 rows"),
        ([0.5, 1, 0, 1], "continuous"),
        (pd.Series(["a", None, "b", "a"]), "missing"),
        (np.eye(4), "one label a sample"),
    ],
)
def test_refuses_bad_labels(y, message):
    with pytest.raises(ValueError, match=message):
        I3ELDA().fit(np.eye(4), y)


def test_projection_is_stored_without_pickle(method):
    X, y = blobs()
    file = io.BytesIO()
    np.savez(file, **method.fit(X, y).projection_.to_arrays())
    file.seek(0)
    np.testing.assert_array_equal(Projection.from_arrays(np.load(file)).apply(X), method.transform(X))


def test_projection_by_hand():
    projection = Projection([1, 1], [2, 1], [[3]], [0.5], Kernel("poly", 0.5), [[1, 2]])
    assert projection.apply([[5, 2]]).tolist() == [[3 * (0.5 * (2 * 1 + 1 * 2) + 1) ** 2 + 0.5]]
    assert projection.apply(np.empty((0, 2))).shape == (0, 1)
    with pytest.raises(ValueError, match=r"takes \(n_samples, 2\)"):
        projection.apply([[1, 2, 3]])


def test_a_damaged_projection_is_refused():
    arrays = KCCA().fit(*blobs()).projection_.to_arrays()
    with pytest.raises(ValueError, match="do not fit together"):
        Projection.from_arrays(arrays | {"matrix": arrays["matrix"][1:]})
    del arrays["landmarks"]
    with pytest.raises(ValueError, match="lacks 'landmarks'"):
        Projection.from_arrays(arrays)


@pytest.mark.parametrize(
    ("estimator", "setting", "value"),
    [
        (I3ELDA, "alpha", 0),
        (I3ELDA, "alpha", 1.5),
        (I3ELDA, "gamma", np.nan),
        (I3ELDA, "standardize", "no"),
        (E3LDA, "n_neighbors", -1),
        (E3LDA, "beta_scale", np.inf),
        (ILDA, "ridge", -0.1),
        (ILDA, "multilabel", "both"),
        (KCCA, "kernel", "linear"),
        (KCCA, "ridge", "best"),
        (KCCA, "degree", 2.5),
        (KCCA, "gamma", 0),
        (KCCA, "n_landmarks", 0),
        (KNN, "metric", "l3"),
        (MIMLKNN, "n_citers", 0),
        (MLKNN, "smoothing", 0),
    ],
)
def test_a_setting_out_of_range_is_named(estimator, setting, value):
    with pytest.raises(ValueError, match=f"The setting {setting} is"):
        estimator(**{setting: value}).fit(*blobs())
