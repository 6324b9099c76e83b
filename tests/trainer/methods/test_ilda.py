"""ILDA equals the batch solution after any sequence of updates."""

import io

import numpy as np
import pytest

from tests.trainer.methods import literal
from tests.trainer.methods.simulated import assert_close, assert_same_span, blobs, tagged
from trainer.methods import ILDA


@pytest.fixture(params=[0, 0.3], ids=["exact", "ridge"])
def model(request):
    return ILDA(ridge=request.param)


@pytest.fixture(params=[5, 40, 100], ids=["tall", "square", "wide"])
def data(request):
    return blobs((20, 15, 25), request.param)


def assert_is_batch_solution(model, X, y, tolerance=1e-8):
    labels = y if y.ndim == 2 else literal.one_hot(y)
    projection = model.projection_
    solution = literal.ridge_regression(X / projection.scale, labels, model.penalty_)
    expected = solution / np.sqrt(np.maximum(labels.sum(axis=0), 1))
    np.testing.assert_allclose(projection.matrix, expected, atol=tolerance * max(np.abs(expected).max(), 1e-3))
    assert_close(projection.mean, X.mean(axis=0))
    assert model.n_samples_seen_ == len(X) and model.class_count_.tolist() == labels.sum(axis=0).tolist()


def stored(model):
    file = io.BytesIO()
    np.savez(file, **model.to_arrays())
    file.seek(0)
    return np.load(file, allow_pickle=False)


def test_fit_matches_the_equations(model, data):
    X, y = data
    assert_is_batch_solution(model.fit(X, y), X, y)
    assert model.penalty_ == pytest.approx(model.ridge * X.shape[1])
    assert_close(model.projection_.scale, X.std(axis=0) if model.ridge else np.ones(X.shape[1]))
    assert np.abs(model.projection_.matrix @ np.sqrt(model.class_count_)).max() < 1e-10


def test_the_exact_form_spans_fishers_directions():
    X, y = blobs()
    within, between = literal.fisher_scatters(X, y)
    directions = literal.top_eigenpairs(between, within + between, 2)[1]
    assert_same_span(ILDA(ridge=0).fit(X, y).projection_.matrix, directions)


def test_the_exact_form_reproduces_the_labels_of_independent_samples():
    X, y = blobs(n_features=80)
    labels = literal.one_hot(y)
    assert_close(ILDA(ridge=0).fit_transform(X, y) * np.sqrt(labels.sum(axis=0)), labels - labels.mean(axis=0))


@pytest.mark.parametrize("step", [1, 3, 50])
def test_every_update_from_one_sample_on_equals_the_batch(model, data, step):
    X, y = data
    model.partial_fit(X[:1], y[:1])
    for start in range(1, len(y), step):
        end = start + step
        assert_is_batch_solution(model.partial_fit(X[start:end], y[start:end]), X[:end], y[:end])


@pytest.mark.parametrize("seed", range(6))
def test_random_additions_removals_and_relabellings_equal_the_batch(model, seed):
    random = np.random.default_rng(seed)
    pool = blobs((20, 20), [6, 20, 60][seed % 3], seed)[0]
    pool = np.vstack([pool, (pool[:8] + pool[8:16]) / 2])  # dependent rows; drawing twice gives duplicates
    pool = np.c_[pool, pool[:, 0] - pool[:, 1], np.full(len(pool), 0.1)]  # a collinear and a dead feature
    X, y = pool[:3], np.array([0, 2, 2])
    model.fit(X, y)
    for _ in range(60):
        size, action = random.integers(1, 4), random.choice(["add", "add", "remove", "relabel", "store"])
        rows, labels = random.permutation(len(y))[:size], random.integers(5, size=size)
        if action == "add" or len(y) <= size:
            new = pool[random.integers(len(pool), size=size)]
            model.partial_fit(new, labels)
            X, y = np.vstack([X, new]), np.r_[y, labels]
        elif action == "remove":
            model.remove(X[rows], y[rows])
            X, y = np.delete(X, rows, axis=0), np.delete(y, rows)
        elif action == "relabel":
            model.relabel(X[rows], y[rows], labels)
            y[rows] = labels
        else:
            model = ILDA.from_arrays(stored(model))
        assert model.classes_.tolist() == sorted(set(y))
        assert_is_batch_solution(model, X, y, 1e-7)


def test_a_long_stream_does_not_drift(model):
    X, y = blobs((500, 400, 300), 8)
    X *= np.logspace(0, 3, 8)
    for row in range(len(y)):
        model.partial_fit(X[row : row + 1], y[row : row + 1])
    assert_is_batch_solution(model, X, y)
    assert_is_batch_solution(model.remove(X[30:], y[30:]), X[:30], y[:30], 1e-6)


def test_removal_down_to_one_sample_and_back(model, data):
    X, y = data
    model.fit(X, y)
    for row in range(len(y) - 1, 0, -1):
        assert_is_batch_solution(model.remove(X[row : row + 1], y[row : row + 1]), X[:row], y[:row], 1e-6)
    assert_is_batch_solution(model.partial_fit(X[1:], y[1:]), X, y, 1e-6)


def test_a_new_class_takes_its_sorted_place_and_leaves_with_its_last_sample(model, data):
    X, y = data
    names = np.array(["good", "hole", "stain"])[y]
    known = names != "hole"
    before = model.fit(X[known], names[known]).transform(X)
    assert_is_batch_solution(model.partial_fit(X[~known], names[~known]), X, names)
    assert model.classes_.tolist() == ["good", "hole", "stain"]
    assert_close(model.remove(X[~known], names[~known]).transform(X), before)
    assert model.classes_.tolist() == ["good", "stain"]


def test_the_ridge_is_frozen_until_retuned(data):
    X, y = data
    X[40:] *= 3
    model = ILDA().fit(X[:40], y[:40]).partial_fit(X[40:], y[40:])
    assert_close(model.projection_.scale, X[:40].std(axis=0))
    assert_close(model.retune().transform(X), ILDA().fit_transform(X, y))


def test_a_stream_tunes_its_ridge_on_its_first_samples(data):
    X, y = data
    model = ILDA()
    for row in range(20):
        model.partial_fit(X[row : row + 1], y[row : row + 1])
    assert_close(model.transform(X), ILDA().fit(X[:20], y[:20]).transform(X))


def test_a_weight_equals_copies(model, data):
    X, y = data
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    expected = ILDA(model.ridge).fit(X.repeat(weights, axis=0), y.repeat(weights)).transform(X)
    model.fit(X[:40], y[:40], weights[:40]).partial_fit(X[40:], y[40:], weights[40:])
    assert_close(model.retune().transform(X), expected)


@pytest.mark.parametrize("n_features", [5, 100])
def test_multi_hot_rows_and_a_new_label_column(model, n_features):
    X, y = tagged(n_features=n_features)
    y[:40, 3] = 0
    assert_is_batch_solution(model.fit(X[:40], 2 * y[:40, :3] - 1).partial_fit(X[40:], y[40:]), X, y)
    assert_is_batch_solution(model.remove(X[40:], y[40:]), X[:40], y[:40])


@pytest.mark.parametrize("n_features", [5, 100])
def test_replication_equals_one_copy_for_each_label(model, n_features):
    X, y = tagged(n_features=n_features)
    rows, labels = np.nonzero(y)
    expected = ILDA(model.ridge).fit(X[rows], labels).transform(X)
    model.set_params(multilabel="replicate").fit(X[:40], y[::-1][:40]).relabel(X[:40], y[::-1][:40], y[:40])
    assert_close(model.partial_fit(X[40:], y[40:]).retune().transform(X), expected)


@pytest.mark.parametrize(("n_samples", "n_features"), [(20, 2000), (1000, 100)])
def test_the_stored_state_is_compact(n_samples, n_features):
    X, y = blobs((n_samples // 2,) * 2, n_features)
    for model in ILDA().fit(X, y), ILDA().fit(X[:10], y[:10]).partial_fit(X[10:], y[10:]):
        assert sum(array.size for array in stored(model).values()) < n_features * (min(n_samples, n_features / 2) + 8)


def test_a_damaged_or_foreign_state_is_refused():
    arrays = ILDA().fit(*blobs()).to_arrays()
    with pytest.raises(ValueError, match="version 2"):
        ILDA.from_arrays(arrays | {"version": np.array(2)})
    del arrays["cross"]
    with pytest.raises(ValueError, match="lacks 'cross'"):
        ILDA.from_arrays(arrays)


@pytest.mark.parametrize(
    ("update", "message"),
    [
        (lambda model, X, y: model.remove(X, y), "leave none"),
        (lambda model, X, y: model.remove(X[:1], [7]), "not all added"),
        (lambda model, X, y: model.remove(X[:10], [1] * 10), "not all added"),
        (lambda model, X, y: model.relabel(X[:1], [7], [0]), "not all added"),
        (lambda model, X, y: model.partial_fit(X[:1], ["hole"]), "another type"),
        (lambda model, X, y: model.partial_fit(X[:1], [[1, 0]]), "has 3 labels"),
        (lambda model, X, y: model.partial_fit(X[:1], [[2, 0, 0]]), "0/1"),
        (lambda model, X, y: model.partial_fit(X[:1], [7], [-1]), "non-negative"),
        (lambda model, X, y: model.partial_fit(X[:1] * np.nan, [7]), "NaN"),
        (lambda model, X, y: model.partial_fit(X[:1, :2], [7]), "expecting 6 features"),
    ],
)
def test_a_refused_update_leaves_the_model_as_it_was(update, message):
    X, y = blobs()
    model = ILDA().fit(X, y)
    before = model.to_arrays()
    with pytest.raises(ValueError, match=message):
        update(model, X, y)
    np.testing.assert_equal(model.to_arrays(), before)
