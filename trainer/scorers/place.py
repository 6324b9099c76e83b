"""The place scorer: how far each cell of an aligned part lies from the same place on good parts.

Features are whitened by their scatter about each place's own mean, which is LDA's within-class scatter with places as
classes. Two kinds of variation are then discounted. The modes of the whole part tie its places together, so that a
variant is good, and a component from another variant is not. The modes of each place allow for what is loose or shiny.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from trainer.features.sources import PLACE, FeatureSource
from trainer.features.table import Features, Indices, Table, at_most
from trainer.scorers.base import Whitened, WindowGraph
from trainer.scorers.normaliser import spread_of
from trainer.scorers.novelty import Distance
from trainer.scorers.training_set import Screening, TrainingSet

COMPONENTS = 64
SHRINKAGE = 0.5
PART_MODES, PLACE_MODES = 8, 16
WINDOWS_A_MODE = 4
"""With fewer good windows there are fewer modes of the whole part. The rest are zeros, so the file keeps its size."""
RIDGE = 1.5
"""A place's mode counts half where its variance is this many times a usual component's."""
MAX_SCATTER_ROWS = 12_000


@dataclass(frozen=True)
class Place(Distance):
    """The length of what is left of `x @ whitening - means` without the modes.

    It scores whole windows. A row's last feature is no part of `x`: it is the weight of a cell, 0 beyond the frame.
    """

    whitening: Features
    """(features, components)."""
    means: Features
    """(cells, components)."""
    part_modes: Features
    """(modes, cells * components), orthonormal."""
    place_modes: Features
    """(cells, modes, components), orthogonal. A mode's squared length is the share of it that is taken away."""

    @property
    def width(self) -> int:
        return self.means.shape[1]

    def whiten(self, rows: Features) -> Features:
        seen = rows[:, -1:].reshape(-1, len(self.means), 1)
        windows = ((rows[:, :-1] @ self.whitening).reshape(-1, *self.means.shape) - self.means) * seen
        windows = windows.reshape(-1, self.means.size)
        places = _by_place(_without(windows, self.part_modes), len(self.means))
        return _without(places, self.place_modes).swapaxes(0, 1).reshape(len(rows), self.width) * rows[:, -1:]

    def whiten_cells(self, table: Table, cells: Indices) -> Features:
        windows, places = np.divmod(cells, len(self.means))
        windows, number = np.unique(windows, return_inverse=True)
        rows = table.features[self.source]
        whole = rows.reshape(-1, len(self.means), rows.shape[1])[windows].reshape(-1, rows.shape[1])
        return self.whiten(whole)[number * len(self.means) + places]

    def evidence(self, rows: Features) -> Features:
        return np.asarray(np.linalg.norm(self.whiten(rows), axis=1))

    def add_evidence(self, window: WindowGraph, centre: float, spread: float) -> str:
        graph, (cells, width) = window.graph, self.means.shape
        whitening, means, part_modes, place_modes = (
            graph.constant(value, f"{self.name}.{name}")
            for name, value in {
                "whitening": self.whitening / spread,
                "means": self.means / spread,
                "part_modes": self.part_modes[None],
                "place_modes": self.place_modes,
            }.items()
        )
        rows, seen = graph.ops("Split", 2, window.sources[self.source].rows, [len(self.whitening), 1], axis=1)
        white = graph.op("Mul", graph.op("Sub", graph.op("MatMul", rows, whitening), means), seen)
        white = graph.op("Reshape", white, [1, -1])
        modes = graph.op("Squeeze", part_modes, [0])
        white = graph.op("Sub", white, graph.op("MatMul", graph.op("Gemm", white, modes, transB=1), modes))
        amounts = graph.op("MatMul", place_modes, graph.op("Reshape", white, [cells, width, 1]))
        allowed = graph.op("MatMul", graph.op("Reshape", amounts, [cells, 1, -1]), place_modes)
        white = graph.op("Sub", white, graph.op("Reshape", allowed, [1, -1]))
        white = graph.op("Mul", graph.op("Reshape", white, [cells, width]), seen)
        squares = graph.op("ReduceSumSquare", white, [1])
        window.whitened[self.source] = Whitened(white, squares, spread)
        return graph.op("Sub", graph.op("Sqrt", squares), centre / spread)


def fit_place(training: TrainingSet, source: FeatureSource) -> Iterator[Place]:
    """Learn from the good windows. The search for strays gets no modes, since a stray would become one."""
    good, seen = np.split(training.good_windows(source), [-1], axis=2)
    count, cells, _ = good.shape
    means = (good * (seen + 0.01)).sum(axis=0) / (seen + 0.01).sum(axis=0)
    scatter, floor = (good - means) * seen, 0.01 * spread_of(means)
    whitening = _whitening(scatter, floor)
    part_modes = np.zeros((PART_MODES, cells * whitening.shape[1]), np.float32)
    place_modes = np.zeros((cells, PLACE_MODES, whitening.shape[1]), np.float32)
    if training.learns_unusual:
        # Whitened again without the part's modes, or what tells variants apart would count least of all.
        learnt, first = min(PART_MODES, count // WINDOWS_A_MODE), _whitened(scatter, whitening)
        amounts, _ = _modes(first.T, learnt)
        whitening = _whitening(_without(scatter.reshape(count, -1).T, amounts).T.reshape(good.shape), floor)
        # The first unit stays, since the second depends on the number of windows, which differs in a fold.
        whitening *= (first.std() + 1e-6) / (_whitened(scatter, whitening).std() + 1e-6)
        windows = _whitened(scatter, whitening)
        part_modes[:learnt], _ = _modes(windows, learnt)
        rest = _without(windows, part_modes)
        modes, variances = _modes(_by_place(rest, cells), PLACE_MODES)
        ridge = RIDGE * max(rest.var(), 0.01 * windows.var(), 1e-12)
        place_modes[:, : modes.shape[1]] = modes * np.sqrt(1 - np.sqrt(ridge / (ridge + variances)))[..., None]
    place = Place(source, PLACE, whitening, means @ whitening, part_modes, place_modes)
    distances = place.evidence(training.table.features[source])
    training.screenings[source] = Screening(place.whiten_cells, distances, place.whiten)
    yield place


def _whitening(scatter: Features, floor: Features) -> Features:
    """Onto the main components of `scatter` (windows, cells, features). No deviation counts as less than `floor`."""
    rows = scatter.reshape(-1, len(floor))
    rows = rows[at_most(np.arange(len(rows)), MAX_SCATTER_ROWS)]
    deviation = np.maximum(spread_of(rows), floor)
    standard = rows / deviation
    variances, axes = np.linalg.eigh((standard.T @ standard).astype(np.float64) / len(standard))
    whitening = axes / np.sqrt((1 - SHRINKAGE) * variances.clip(0) + SHRINKAGE) / deviation[:, None]
    return np.asarray(whitening[:, -COMPONENTS:], np.float32)


def _whitened(scatter: Features, whitening: Features) -> Features:
    """(windows, cells * components)."""
    return (scatter.reshape(-1, len(whitening)) @ whitening).reshape(len(scatter), -1)


def _modes(rows: Features, count: int) -> tuple[Features, Features]:
    """The main directions (..., count, width) of `rows` (..., n, width), and the variance along each."""
    wide = rows.shape[-2] < rows.shape[-1]
    turned = rows.swapaxes(-1, -2)
    squares, axes = np.linalg.eigh(rows @ turned if wide else turned @ rows)
    squares, modes = squares[..., ::-1][..., :count].clip(0), axes.swapaxes(-1, -2)[..., ::-1, :][..., :count, :]
    if wide:
        modes = np.ascontiguousarray(modes) @ rows / np.sqrt(squares + 1e-4 * squares[..., :1] + 1e-12)[..., None]
    return modes, squares / rows.shape[-2]


def _by_place(windows: Features, cells: int) -> Features:
    """From (windows, cells * components) to (cells, windows, components)."""
    return np.ascontiguousarray(windows.reshape(len(windows), cells, windows.shape[1] // cells).swapaxes(0, 1))


def _without(rows: Features, modes: Features) -> Features:
    return rows - rows @ modes.swapaxes(-1, -2) @ modes
