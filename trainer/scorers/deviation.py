"""A cell's deviation from good product, as one vector. The type classifier and suppression both compare these."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from trainer.features.sources import FeatureSource
from trainer.features.table import Features, Indices, Table
from trainer.scorers.base import WindowGraph
from trainer.scorers.novelty import Distance


@dataclass(frozen=True)
class Deviation:
    """The whitened features of the distance scorers side by side, each scaled so that good cells stay within about 1.

    Its ONNX form uses the rows that those scorers have already whitened, and adds up over the sources instead of
    joining them.
    """

    parts: list[tuple[Distance, float]]

    @property
    def widths(self) -> list[int]:
        """The number of features in each part."""
        return [novelty.width for novelty, _ in self.parts]

    def of(self, rows: Mapping[FeatureSource, Features]) -> Features:
        """The deviations (cells, width), from each source's row for each cell, or its one row for them all."""
        parts = [novelty.whiten(rows[novelty.source]) * scale for novelty, scale in self.parts]
        return np.hstack([np.broadcast_to(part, (max(map(len, parts)), part.shape[1])) for part in parts])

    def of_cells(self, table: Table, cells: Indices) -> Features:
        """The deviations of some cells of a table."""
        return np.hstack([novelty.whiten_cells(table, cells) * scale for novelty, scale in self.parts])

    def add_squares(self, window: WindowGraph) -> str:
        """Add nodes for the squared length of each cell's deviation, (cells, 1)."""
        graph, squares = window.graph, []
        for novelty, scale in self.parts:
            white = window.whitened[novelty.source]
            scaled = graph.op("Mul", white.squares, (white.unit * scale) ** 2)
            squares.append(window.sources[novelty.source].spread(graph, scaled))
        return graph.op("Sum", *squares)

    def add_products(self, window: WindowGraph, references: Features, name: str) -> str:
        """Add nodes for each cell's deviation times each of `references` (n, width), which are stored as `name`."""
        graph, products = window.graph, []
        for (novelty, scale), block in zip(
            self.parts, np.split(references.T, np.cumsum(self.widths)[:-1]), strict=True
        ):
            white = window.whitened[novelty.source]
            stored = graph.constant(block * white.unit * scale, f"{novelty.name}.{name}")
            products.append(window.sources[novelty.source].spread(graph, graph.op("MatMul", white.rows, stored)))
        return graph.op("Sum", *products)
