"""The novelty scorer: distance from good product. It needs no defects to learn from, and catches untaught ones."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from trainer.features.sources import NOVELTY, FeatureSource
from trainer.features.table import Features, Indices, Table, at_most
from trainer.scorers.base import MIN_SPREAD, Scorer, Whitened, WindowGraph
from trainer.scorers.normaliser import spread_of
from trainer.scorers.references import add_closeness, condense, farthest, squared_distances
from trainer.scorers.training_set import Screening, TrainingSet

MAX_TYPICAL = 6000
SHRINKAGE = 0.3
RARE_SHARE = 0.25
"""Of the prototypes: the good rows that the others cover worst, such as a seam or a mark that belongs there."""


@dataclass(frozen=True)
class Distance(Scorer):
    """A scorer that measures how far a whitened row lies from good product. Its ONNX form leaves those rows behind."""

    @property
    def name(self) -> str:
        """The prefix of its initializers."""
        return f"{self.source.name}_{self.method}"

    @property
    def weight(self) -> float:
        return self.source.weight * self.source.novelty_weight

    def min_spread(self, usual_evidence: float) -> float:
        """A distance over many features has no unit, so its least spread is a share of its size."""
        return MIN_SPREAD * max(usual_evidence, 1)

    @property
    @abstractmethod
    def width(self) -> int:
        """The length of a whitened row."""

    @abstractmethod
    def whiten(self, rows: Features) -> Features:
        """Whiten the (rows, features) of whole windows, in their own precision."""

    @abstractmethod
    def whiten_cells(self, table: Table, cells: Indices) -> Features:
        """The whitened rows of any cells of a table."""


@dataclass(frozen=True)
class Novelty(Distance):
    """The distance from `(x - mean) @ whitening` to the nearest of `prototypes`."""

    mean: Features
    whitening: Features | None
    """None where the features keep their own unit."""
    prototypes: Features

    @property
    def width(self) -> int:
        return len(self.mean)

    def whiten(self, rows: Features) -> Features:
        return rows - self.mean if self.whitening is None else (rows - self.mean) @ self.whitening

    def whiten_cells(self, table: Table, cells: Indices) -> Features:
        return self.whiten(table.features[self.source][table.cell_window[cells] if self.source.per_window else cells])

    def evidence(self, rows: Features) -> Features:
        return np.sqrt(squared_distances(self.whiten(rows), self.prototypes.astype(rows.dtype)).min(axis=1).clip(0))

    def add_evidence(self, window: WindowGraph, centre: float, spread: float) -> str:
        graph = window.graph
        centred = graph.op("Sub", window.sources[self.source].rows, graph.constant(self.mean, f"{self.name}.mean"))
        if self.whitening is None:
            white = graph.op("Mul", centred, 1 / spread)
        else:
            white = graph.op("MatMul", centred, graph.constant(self.whitening / spread, f"{self.name}.whitening"))
        closeness = add_closeness(graph, white, self.prototypes / spread, f"{self.name}.prototypes")
        squares = graph.op("ReduceSumSquare", white, [1])
        window.whitened[self.source] = Whitened(white, squares, spread)
        distance = graph.op("Sqrt", graph.op("Relu", graph.op("Sub", squares, graph.op("ReduceMax", closeness, [1]))))
        return graph.op("Sub", distance, centre / spread)


def fit_novelty(training: TrainingSet, source: FeatureSource) -> Iterator[Novelty]:
    """Learn from a random sample of good rows, and then add prototypes for the good rows that lie farthest out."""
    rows = training.table.features[source]
    typical = rows[at_most(training.typical_rows(source), MAX_TYPICAL)]
    mean = typical.mean(axis=0)
    whitening = _whitening(typical - mean, spread_of(typical)) if source.whitened else None
    novelty, count = Novelty(source, NOVELTY, mean, whitening, typical[:0]), round(RARE_SHARE * source.prototypes)
    prototypes = condense(novelty.whiten(typical), min(source.prototypes - count, len(typical)))
    novelty = replace(novelty, prototypes=prototypes)
    training.screenings[source] = Screening(novelty.whiten_cells, novelty.evidence(rows))
    rare = farthest(novelty.whiten(rows[training.hard_rows(source)]), prototypes, count * training.learns_unusual)
    yield replace(novelty, prototypes=np.concatenate([prototypes, rare]))


def _whitening(centred: Features, deviation: Features) -> Features:
    standard = centred / deviation
    correlation = (standard.T @ standard).astype(np.float64) / len(standard)
    identity = np.eye(len(deviation))
    root = cholesky((1 - SHRINKAGE) * correlation + SHRINKAGE * identity, check_finite=False)
    return (solve_triangular(root, identity, check_finite=False) / deviation[:, None]).astype(np.float32)
