"""Seeded simulated data for the tests of the methods and of their export."""

import numpy as np
from scipy.spatial.distance import pdist


def blobs(sizes=(12, 9, 15), n_features=6, seed=0, separation=2.0):
    """Shuffled Gaussian classes of these sizes, with features of unequal spread."""
    random = np.random.default_rng(seed)
    y = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    X = separation * random.normal(size=(len(sizes), n_features))[y] + random.normal(size=(len(y), n_features))
    return X * random.uniform(0.5, 2, n_features), y


def tagged(n_samples=60, n_features=5, n_labels=4, seed=0):
    """Samples with one or more labels, each of which shifts the features."""
    random = np.random.default_rng(seed)
    labels = random.random((n_samples, n_labels)) < 0.25
    labels[np.arange(n_samples), random.integers(n_labels, size=n_samples)] = True
    X = labels @ random.normal(scale=2, size=(n_labels, n_features)) + random.normal(size=(n_samples, n_features))
    return X, labels.astype(int)


def awkward_sets():
    """Training sets by name, each with queries that include its own samples. All values are exact in float32."""
    random = np.random.default_rng(1)
    X, y = blobs((16, 10, 14), 8)
    grid = random.integers(0, 3, (40, 8)).astype(float)
    sets = {
        "plain": (X, y),
        "wide": blobs((7, 5, 6), 300),
        "ties": (grid + (y[:, None] == np.arange(8)), y),
        "duplicates": (np.concatenate([X, X[:12], X[:12]]), np.concatenate([y, y[:12], y[:12]])),
        "contradictions": (np.concatenate([X, X[:3]]), np.concatenate([y, (y[:3] + 1) % 3])),
        "one sample in a class": (X, np.r_[3, y[1:]]),
        "constant features": (np.c_[X, np.full(40, 0.1), np.zeros(40)], y),
        "offset 1e4": (X + 1e4, y),
    }
    return {
        name: (_exact(X), y, _exact(np.concatenate([X, X + random.integers(-1, 2, X.shape)])))
        for name, (X, y) in sets.items()
    }


def assert_close(actual, expected, tolerance=1e-8):
    """Equal to within a share of the largest expected value."""
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * np.abs(expected).max())


def assert_same_geometry(actual, expected, tolerance=1e-8):
    """The same points, up to a rotation, a reflection and a shift."""
    assert_close(pdist(actual), pdist(expected), tolerance)


def assert_same_axes(actual, expected, tolerance=1e-8):
    """The same columns, up to their signs."""
    assert_close(actual * np.sign((actual * expected).sum(axis=0)), expected, tolerance)


def assert_same_span(actual, expected, tolerance=1e-7):
    """Columns that span the same space."""
    assert_close(*(columns @ np.linalg.pinv(columns, rcond=1e-9) for columns in (actual, expected)), tolerance)


def _exact(X):
    return X.astype(np.float32).astype(np.float64)
