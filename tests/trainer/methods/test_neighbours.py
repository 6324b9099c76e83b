"""The nearest-neighbour classifiers and the multi-label metrics."""

from dataclasses import astuple

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from tests.trainer.methods import literal
from tests.trainer.methods.simulated import assert_close, blobs, tagged
from trainer.methods import ILDA, KNN, MIMLKNN, MLKNN, linalg
from trainer.methods.metrics import multilabel_metrics
from trainer.methods.multilabel import decide_labels


@pytest.fixture(params=["distinct", "ties"])
def split(request, monkeypatch):
    """Training samples, their labels, and queries that include some of them. The search runs in several blocks."""
    monkeypatch.setattr(linalg, "CPU_BLOCK_ELEMENTS", 100)
    X, y = tagged(32, 3)
    X = np.round(X / 2) if request.param == "ties" else X
    return X[:24], y[:24], X[20:]


@pytest.mark.parametrize("metric", ["l1", "l2"])
@pytest.mark.parametrize("n_neighbors", [1, 5])
def test_knn_agrees_with_scikit_learn_where_nothing_ties(metric, n_neighbors):
    X, y = blobs((100, 100), separation=0.4)
    ours, theirs = KNN(n_neighbors, metric), KNeighborsClassifier(n_neighbors, metric=metric)
    np.testing.assert_array_equal(*(model.fit(X[:80], y[:80]).predict(X[80:]) for model in (ours, theirs)))


def test_knn_breaks_ties_by_order_and_by_the_nearest_member():
    assert KNN().fit([[1], [-1]], ["b", "a"]).predict([[0]]).tolist() == ["b"]
    assert KNN(9).fit([[0], [1], [2], [3]], list("baab")).predict([[0], [1]]).tolist() == ["b", "a"]


@pytest.mark.parametrize(("n_references", "n_citers"), [(3, 6), (7, 2)])
def test_miml_knn_equals_inserting_the_query(split, n_references, n_citers):
    X, y, queries = split
    scores = MIMLKNN(n_references, n_citers).fit(X, y).label_scores(queries)
    assert_close(scores, literal.miml_knn(X, y, queries, n_references, n_citers))


@pytest.mark.parametrize(("k", "smoothing"), [(10, 1.0), (3, 0.2)])
def test_ml_knn_matches_the_equations(split, k, smoothing):
    X, y, queries = split
    scores = MLKNN(k, smoothing).fit(X, y).label_scores(queries)
    assert_close(scores, literal.ml_knn(X, y, queries, k, smoothing))
    assert np.abs(scores).max() < 1


@pytest.mark.parametrize("classifier", [MIMLKNN, MLKNN])
@pytest.mark.parametrize("n_samples", [2, 5, 60])
def test_no_prediction_is_empty(classifier, n_samples):
    X, y = tagged(n_samples)
    queries = np.random.default_rng(0).normal(scale=10, size=(200, 5))
    assert classifier().fit(X, y).predict(queries).any(axis=1).all()


def test_the_never_empty_rule():
    scores = np.array([[0.2, 0.0, 0.7], [-0.5, -0.1, -0.3], [0.0, 0.0, -1.0]])
    assert decide_labels(scores).astype(int).tolist() == [[1, 0, 1], [0, 1, 0], [1, 0, 0]]


@pytest.mark.parametrize("classifier", [MIMLKNN, MLKNN])
def test_learns_several_labels_after_ilda(classifier):
    X, y = tagged(400, 30)
    pipeline = make_pipeline(ILDA(), classifier()).fit(X[:200], y[:200])
    assert multilabel_metrics(y[200:], pipeline.decision_function(X[200:])).hamming_loss < 0.05


@pytest.mark.parametrize("seed", range(3))
def test_metrics_match_their_definitions_with_ties(seed):
    y = tagged(seed=seed)[1]
    y[0] = 1
    scores = np.random.default_rng(seed).integers(-2, 3, y.shape) / 2
    expected = np.mean([literal.sample_metrics(*sample) for sample in zip(y, scores, strict=True)], axis=0)
    assert_close(astuple(multilabel_metrics(y, scores)), expected)


def test_perfect_scores():
    y = tagged()[1]
    assert astuple(multilabel_metrics(y, y - 0.5)) == pytest.approx((0, 0, y.sum(axis=1).mean() - 1, 0, 1))


def test_metrics_refuse_an_unlabelled_sample_and_missing_scores():
    with pytest.raises(ValueError, match="Sample 1 has no label"):
        multilabel_metrics([[1, 0], [0, 0]], np.ones((2, 2)))
    with pytest.raises(ValueError, match="a score for every label"):
        multilabel_metrics(np.eye(3), np.ones((3, 2)))
