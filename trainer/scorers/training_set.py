"""What scorers learn from: the rows of a table, with labels that say only which image shows which defect."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from trainer.data.example import Classes
from trainer.features.sources import FeatureSource
from trainer.features.table import Features, Indices, Mask, Table, at_most, strongest
from trainer.methods import ILDA
from trainer.scorers.base import Key
from trainer.scorers.normaliser import Normaliser

Plan = Sequence[Key]
"""The discriminants to fit. Where a source has several, the first is preferred and cross-validation keeps one."""

HARD_CELLS = 12
"""The most novel cells of a good copy show what is unusual, yet no defect."""
MAX_ROWS = 1200
"""The most rows of each kind that a method is given."""
MAX_WINDOWS = 320


@dataclass(frozen=True)
class Resumption:
    """ILDA discriminants by source, which have learnt from the first `images` of the table and need only the rest."""

    images: int = 0
    learnt: Mapping[FeatureSource, tuple[Normaliser, ILDA]] = field(default_factory=dict)


@dataclass(frozen=True)
class Screening:
    """A source as its novelty or place scorer first saw it: the `distances` (rows,) from typical good product."""

    whiten_cells: Callable[[Table, Indices], Features]
    distances: Features
    residuals: Callable[[Features], Features] | None = None
    """For a part: how the rows of whole windows differ from their places. Its discriminants learn from these."""


@dataclass(frozen=True)
class TrainingSet:
    """The input of one fit: the `images` of `table` to learn from (by default all), and how to learn."""

    table: Table
    classes: Classes
    plan: Plan
    device: str = "cpu"
    resumption: Resumption = field(default_factory=Resumption)
    images: Mask | None = None
    learns_unusual: bool = True
    """Whether the most novel good rows are learnt as good. The search for strays does not trust them."""
    screenings: dict[FeatureSource, Screening] = field(init=False, default_factory=dict)
    """The novelty scorers fill this in as they are fitted. It shows the later scorers where to look."""

    def subset(self, images: Mask) -> "TrainingSet":
        """The set for a fold, which starts afresh and learns only from `images`."""
        return replace(self, images=images, resumption=Resumption())

    def without(self, images: Mask) -> "TrainingSet":
        """The set with `images` taken out of its table. It starts afresh if any were learnt before."""
        forgets = images[: self.resumption.images].any()
        return replace(self, table=self.table.select(~images), resumption=Resumption() if forgets else self.resumption)

    @cached_property
    def labels(self) -> Mask:
        """(images, classes), all False for an image that is left out. The first column is always the good class's."""
        labels = self.table.carries([self.classes.good, *self.classes.taught])
        return labels if self.images is None else labels & self.images[:, None]

    def row_labels(self, source: FeatureSource) -> Mask:
        """(rows, classes), all False for a row that is not to be learnt from."""
        labels = self.labels[self.table.row_image(source)]
        return labels & ~self.table.mirrored[self.table.window_copy, None] if source.per_window else labels

    def good_rows(self, source: FeatureSource) -> Indices:
        """The rows of good images."""
        return np.flatnonzero(self.row_labels(source)[:, 0])

    def good_windows(self, source: FeatureSource) -> Features:
        """(windows, cells, features) of good images, from a table of parts, which keeps every cell."""
        table, rows = self.table, self.table.features[source]
        good = np.flatnonzero(self.labels[table.copy_image[table.window_copy], 0])
        taught = table.taught[table.copy_image[table.window_copy[good]]]
        chosen = np.concatenate([at_most(good[~taught], MAX_WINDOWS), at_most(good[taught], MAX_WINDOWS)])
        return rows.reshape(len(table.window_copy), -1, rows.shape[1])[chosen]

    def typical_rows(self, source: FeatureSource) -> Indices:
        """The good rows that are a fair sample, without those that were kept for looking suspicious."""
        rows = self.good_rows(source)
        return rows if source.per_window else rows[self.table.typical[rows]]

    def hard_rows(self, source: FeatureSource) -> Indices:
        """The most novel rows of each good copy or, without `learns_unusual`, some typical ones."""
        if not self.learns_unusual:
            return at_most(self.typical_rows(source), MAX_ROWS // 2)
        distances = self.screenings[source].distances
        rows = strongest(self.good_rows(source), self.table.row_copy(source), distances, HARD_CELLS)
        return rows[np.argsort(-distances[rows], kind="stable")[:MAX_ROWS]]

    @cached_property
    def cell_suspicion(self) -> Features:
        """How likely each cell is to show its image's defect: the sum of its novelties, in good cells' deviations.

        All sources learn from the same cells, so one that sees a defect shows the others where to look.
        """
        suspicion = np.zeros(len(self.table.cell_window))
        for source in sorted(self.screenings, key=lambda source: source.name):
            if source.locates_defects:
                distances = self.screenings[source].distances
                usual = distances[self.typical_rows(source)]
                suspicion += (distances - usual.mean()) / (usual.std() + 1e-12)
        return suspicion

    @cached_property
    def window_suspicion(self) -> Features:
        """Each window's greatest suspicion, among the cells that may show the defect."""
        return self.table.per_window(np.where(self.table.candidate, self.cell_suspicion, -np.inf))
