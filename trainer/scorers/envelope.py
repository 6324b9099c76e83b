"""The envelope scorer: by how much a speck on an aligned part exceeds all that good parts have near its place."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from trainer.features.sources import ENVELOPE, FeatureSource
from trainer.features.table import Features
from trainer.scorers.base import Scorer, WindowGraph
from trainer.scorers.training_set import TrainingSet

QUANTILE = 0.95
"""The limit is not the greatest of all, or a grain of dust in one good photo would blind its place."""
MIN_SPREAD = 0.15


@dataclass(frozen=True)
class Envelope(Scorer):
    """`limits` is (cells, features). It scores whole windows, whose rows are laid out as `add_specks` gives them."""

    limits: Features

    @property
    def prior_weight(self) -> float:
        return self.source.novelty_weight

    def min_spread(self, usual_evidence: float) -> float:
        return MIN_SPREAD

    def evidence(self, rows: Features) -> Features:
        own = rows[:, : self.limits.shape[1]].reshape(-1, *self.limits.shape)
        return (own - self.limits).max(axis=2).ravel()

    def add_evidence(self, window: WindowGraph, centre: float, spread: float) -> str:
        graph = window.graph
        own = graph.cut(window.sources[self.source].rows, 0, self.limits.shape[1], axis=1)
        excess = graph.op("Sub", own, graph.constant(self.limits, f"{self.source.name}_envelope.limits"))
        return graph.op("Div", graph.op("Sub", graph.op("ReduceMax", excess, [1]), centre), spread)


def fit_envelope(training: TrainingSet, source: FeatureSource) -> Iterator[Envelope]:
    """Learn each place's limits from the specks around it in good windows."""
    _, around = np.split(training.good_windows(source), 2, axis=2)
    yield Envelope(source, ENVELOPE, np.quantile(around, QUANTILE, axis=0).astype(np.float32))
