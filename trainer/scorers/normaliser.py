"""The normaliser, which scales rows before a discriminant projects them."""

from dataclasses import dataclass, replace

import numpy as np

from trainer.features.table import Features
from trainer.graph import Graph


@dataclass(frozen=True)
class Normaliser:
    """Standardises rows and draws long ones in to length 1, so that how a row differs counts for more than how much."""

    mean: Features
    scale: Features

    @classmethod
    def around(cls, rows: Features) -> "Normaliser":
        """Centred on `rows`."""
        return cls(rows.mean(axis=0), spread_of(rows))

    def enclosing(self, rows: Features, room: float) -> "Normaliser":
        """Widened, so that only rows `room` times as long as the usual one of `rows` are drawn in much."""
        length = np.median(np.linalg.norm((rows - self.mean) / self.scale, axis=1))
        return replace(self, scale=self.scale * max(room * length, 1))

    def apply(self, rows: Features) -> Features:
        """Normalise (rows, features)."""
        standard = (rows - self.mean) / self.scale
        return standard / np.sqrt(np.einsum("ij,ij->i", standard, standard) + 1)[:, None]

    def add(self, graph: Graph, x: str, name: str) -> str:
        """The ONNX form of `apply`. The model format fixes the names of its initializers, after the prefix `name`."""
        x = graph.op("Sub", x, graph.constant(self.mean, f"{name}.sphere_mean"))
        x = graph.op("Mul", x, graph.constant(1 / self.scale, f"{name}.sphere_gain"))
        return graph.op("Div", x, graph.op("Sqrt", graph.op("Add", graph.op("ReduceSumSquare", x, [1]), 1.0)))


def spread_of(rows: Features) -> Features:
    """Each feature's deviation, with a floor so that a stuck feature cannot outweigh the rest."""
    deviation = rows.std(axis=0)
    return np.maximum(deviation, max(0.01 * np.median(deviation), 1e-3 * np.abs(rows).mean(), 1e-12))
