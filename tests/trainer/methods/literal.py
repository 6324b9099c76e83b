"""The methods' equations, written out with loops and dense matrices. They share no code with the package."""

from itertools import combinations

import numpy as np
from scipy.linalg import eigh, null_space


def one_hot(y):
    return (y[:, None] == np.unique(y)).astype(float)


def neighbours(points, index, count):
    """The nearest others of one point, ties by lowest index."""
    others = [other for other in range(len(points)) if other != index]
    return sorted(others, key=lambda other: np.linalg.norm(points[other] - points[index]))[:count]


def robust_scatters(X, y, n_neighbors=5):
    """The class centres, Sw and Sb of 3E-LDA: equations 4 to 6 of the I3E-LDA paper."""
    groups = [X[y == label] for label in np.unique(y)]
    beta = np.median(np.concatenate([abs(group - np.median(group, axis=0)) for group in groups]), axis=0)
    centres, within, between = [], 0, 0
    for group in groups:
        weights = 1 / (abs(group - np.median(group, axis=0)) + beta)
        centres.append((weights * group).sum(axis=0) / weights.sum(axis=0))
        for index, sample in enumerate(group):
            near = group[neighbours(group, index, n_neighbors)]
            if len(near):
                gram = (near - sample) @ (near - sample).T
                mix = np.linalg.solve(gram + 1e-3 * np.trace(gram) * np.eye(len(near)), np.ones(len(near)))
                sample = mix / mix.sum() @ near
            within = within + np.outer(sample - centres[-1], sample - centres[-1])
    gaps = {(i, j): centres[i] - centres[j] for i, j in combinations(range(len(groups)), 2)}
    eps = 1e-6 * np.mean([np.linalg.norm(gap) for gap in gaps.values()])
    for (i, j), gap in gaps.items():
        between = between + len(groups[i]) * len(groups[j]) / len(X) / (np.linalg.norm(gap) + eps) * np.outer(gap, gap)
    return np.array(centres), within, between


def top_eigenpairs(numerator, denominator, count):
    values, vectors = eigh(numerator, denominator)
    return values[::-1][:count], vectors[:, ::-1][:, :count]


def i3elda(X, y, alpha, gamma, n_neighbors):
    """Eigenvalues and directions of equations 9 to 11, and S."""
    centres, within, between = robust_scatters(X, y, n_neighbors)
    diagonal = np.maximum(np.diag(within), 0.1 * np.median(np.diag(within)))
    shrunk = (1 - alpha) * within + alpha * np.diag(diagonal)
    values, vectors = top_eigenpairs(between, shrunk + gamma * between, len(centres) - 1)
    return values, vectors * np.sqrt(len(X) / np.diag(vectors.T @ shrunk @ vectors)), shrunk


def e3lda(X, y):
    centres, within, between = robust_scatters(X, y)
    null = null_space(within, rcond=1e-12)
    if null.size:
        return top_eigenpairs(null @ null.T @ between @ null @ null.T, None, len(centres) - 1)[1]
    vectors = top_eigenpairs(between, within, len(centres) - 1)[1]
    return vectors / np.linalg.norm(vectors, axis=0)


def fisher_scatters(X, y):
    """The classical Sw and Sb."""
    means = np.array([X[y == label].mean(axis=0) for label in y])
    return (X - means).T @ (X - means), (means - X.mean(axis=0)).T @ (means - X.mean(axis=0))


def fisherfaces(X, y):
    n_classes = len(np.unique(y))
    components = top_eigenpairs(np.cov(X.T), None, min(len(X) - n_classes, X.shape[1]))[1]
    within, between = fisher_scatters(X @ components, y)
    within += 1e-10 * np.trace(within) * np.eye(len(within))
    directions = components @ top_eigenpairs(between, within, n_classes - 1)[1]
    return directions / np.linalg.norm(directions, axis=0)


def centred_kernels(kernel, X, queries):
    """Kc, and the queries' centred kernel rows."""
    matrix, rows = (np.array([[kernel(a, b) for b in X] for a in points]) for points in (X, queries))
    centring = np.eye(len(X)) - 1 / len(X)
    return centring @ matrix @ centring, (rows - matrix.mean(axis=0)) @ centring


def kcca(kernel, X, labels, queries, relative_ridge):
    """Eigenvalues and query features from `Kc E E' Kc a = l (Kc^2 + rho Kc) a`, solved on the range of Kc."""
    centred, rows = centred_kernels(kernel, X, queries)
    labels = labels - labels.mean(axis=0)
    span = null_space(null_space(centred, rcond=1e-10).T)
    numerator = centred @ labels @ np.linalg.pinv(labels, rcond=1e-10) @ centred
    denominator = centred @ centred + relative_ridge * np.trace(centred) / len(X) * centred
    count = np.linalg.matrix_rank(labels, tol=1e-8)
    values, vectors = top_eigenpairs(span.T @ numerator @ span, span.T @ denominator @ span, count)
    return values, rows @ span @ vectors


def ridge_regression(X, targets, penalty):
    """`(T + penalty I)^+ R`, by the SVD of the centred samples."""
    left, values, right = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    kept = values > 1e-9 * max(values[0], 1)
    return right[kept].T * (values[kept] / (values[kept] ** 2 + penalty)) @ left[:, kept].T @ targets


def miml_knn(X, labels, queries, n_references, n_citers):
    """Scores, with each query inserted among the samples and every neighbourhood found again."""

    def counts(points, index):
        citers = [j for j in range(len(X)) if j != index and index in neighbours(points, j, n_citers)]
        return labels[neighbours(points, index, n_references) + citers].sum(axis=0)

    weights = np.linalg.pinv([counts(X, index) for index in range(len(X))]) @ (2 * labels - 1)
    return np.array([counts(np.vstack([X, query]), len(X)) for query in queries]) @ weights


def ml_knn(X, labels, queries, k, s):
    votes = np.array([labels[neighbours(X, index, k)].sum(axis=0) for index in range(len(X))])
    scores = np.empty((len(queries), labels.shape[1]))
    for row, query in enumerate(queries):
        for label, j in enumerate(labels[neighbours(np.vstack([X, query]), len(X), k)].sum(axis=0)):
            has = labels[:, label] == 1
            prior = (s + has.sum()) / (2 * s + len(X))
            present = prior * (s + (votes[has, label] == j).sum()) / (s * (k + 1) + has.sum())
            absent = (1 - prior) * (s + (votes[~has, label] == j).sum()) / (s * (k + 1) + (~has).sum())
            scores[row, label] = (present - absent) / (present + absent)
    return scores


def sample_metrics(truth, scores):
    """Hamming loss, one-error, coverage, ranking loss and average precision of one sample."""
    true, false = np.flatnonzero(truth), np.flatnonzero(truth == 0)
    decided = scores > 0 if (scores > 0).any() else np.arange(len(scores)) == scores.argmax()
    rank = [(scores >= score).sum() for score in scores]
    return (
        (decided != truth).mean(),
        scores.argmax() not in true,
        max(rank[label] for label in true) - 1,
        np.mean([scores[a] <= scores[b] for a in true for b in false] or [0]),
        np.mean([(scores[true] >= scores[label]).sum() / rank[label] for label in true]),
    )
