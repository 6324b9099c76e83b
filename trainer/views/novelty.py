"""The novelty view: distance from good product. It needs no defects to learn from, and catches those never taught."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from trainer.descriptors.descriptor import HUE
from trainer.features.table import Features
from trainer.views.condensing import condense, farthest, squared_distances

NOVELTY = "novelty"
SHRINKAGE = 0.3
PROTOTYPES = 48
RARE_PROTOTYPES = 16
"""Of the good rows that the others cover worst: a seam or a printed mark that belongs to the product."""


@dataclass(frozen=True)
class Novelty:
    """The distance from `(x - mean) @ whitening` to the nearest of `prototypes`."""

    source: str
    mean: Features
    whitening: Features
    prototypes: Features

    @property
    def name(self) -> str:
        """The prefix of its initializers."""
        return f"{self.source}_novelty"

    @property
    def key(self) -> tuple[str, str]:
        """What tells it from the model's other views."""
        return self.source, NOVELTY

    def whiten(self, rows: Features) -> Features:
        """In the precision of `rows`."""
        return (rows - self.mean) @ self.whitening

    def evidence(self, rows: Features) -> Features:
        """(rows,)."""
        return np.sqrt(squared_distances(self.whiten(rows), self.prototypes.astype(rows.dtype)).min(axis=1).clip(0))

    def covering(self, unusual: Features) -> "Novelty":
        """With further prototypes for the `unusual` good rows that lie farthest out."""
        rare = farthest(self.whiten(unusual), self.prototypes, RARE_PROTOTYPES)
        return replace(self, prototypes=np.concatenate([self.prototypes, rare]))


def fit_novelty(source: str, typical: Features) -> Novelty:
    """Learn from a random sample of good rows."""
    mean = typical.mean(axis=0)
    # Hue keeps its own unit. On a plain product, whitening would blow the least drift of a lamp up into an alarm.
    whitening = np.eye(len(mean), dtype=np.float32) if source == HUE else _whitening(typical - mean, spread_of(typical))
    return Novelty(source, mean, whitening, condense((typical - mean) @ whitening, min(PROTOTYPES, len(typical))))


def _whitening(centred: Features, deviation: Features) -> Features:
    standard = centred / deviation
    correlation = (standard.T @ standard).astype(np.float64) / len(standard)
    identity = np.eye(len(deviation))
    root = cholesky((1 - SHRINKAGE) * correlation + SHRINKAGE * identity, check_finite=False)
    return (solve_triangular(root, identity, check_finite=False) / deviation[:, None]).astype(np.float32)


def spread_of(rows: Features) -> Features:
    """Each feature's deviation, with a floor so that a stuck feature cannot outweigh the rest."""
    deviation = rows.std(axis=0)
    return np.maximum(deviation, max(0.01 * np.median(deviation), 1e-3 * np.abs(rows).mean(), 1e-12))
