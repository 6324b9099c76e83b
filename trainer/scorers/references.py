"""References: a few rows that stand for many, so that a model's size and speed do not depend on its training set."""

import numpy as np

from trainer.features.table import Features
from trainer.graph import Graph

_ROUNDS = 4


def squared_distances(rows: Features, references: Features) -> Features:
    """The squared distance of each row from each reference, as (rows, references)."""
    distances = rows @ (-2 * references.T)
    distances += (references**2).sum(axis=1)
    distances += np.einsum("ij,ij->i", rows, rows)[:, None]
    return distances


def add_closeness(graph: Graph, x: str, references: Features, name: str) -> str:
    """`|x|^2 - |x - reference|^2` for each row and reference, as one matrix product."""
    stored = graph.constant(references, name)
    return graph.op("Gemm", x, stored, -(references.astype(np.float64) ** 2).sum(axis=1), alpha=2.0, transB=1)


def condense(samples: Features, count: int) -> Features:
    """Exactly `count` k-means centres; fewer samples than that are repeated.

    The start is a sample spread along the main direction and the rounds are few, so that the centres follow the
    samples' density. Full k-means would spend them on outliers.
    """
    centred = samples - samples.mean(axis=0)
    order = np.argsort(centred @ centred[np.einsum("ij,ij->i", centred, centred).argmax()], kind="stable")
    centres = samples[order[((np.arange(count) + 0.5) * len(samples) / count).astype(int)]]
    for _ in range(_ROUNDS):
        members = (squared_distances(samples, centres).argmin(axis=1) == np.arange(count)[:, None]).astype(
            samples.dtype
        )
        sizes = members.sum(axis=1, keepdims=True)
        centres = np.where(sizes > 0, members @ samples / np.maximum(sizes, 1), centres)
    return centres


def farthest(samples: Features, references: Features, count: int) -> Features:
    """The `count` samples that `references` cover worst, each chosen with the earlier ones in place."""
    gaps, chosen = squared_distances(samples, references).min(axis=1), []
    squares = np.einsum("ij,ij->i", samples, samples)
    for _ in range(count):
        chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, squares - 2 * (samples @ samples[chosen[-1]]) + squares[chosen[-1]])
    return samples[chosen]
