"""The features of a training set, as flat arrays.

An image has one or more copies (the original, and augmented ones), a copy has windows, and a window has cells.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from trainer.features.sources import FeatureSource

Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]
Features = NDArray[Any]
"""Floats: 32 bits as described and stored, 64 wherever a model is fitted or checked."""


class Image(BaseModel, frozen=True):
    """What is remembered of a training image.

    It is `taught` if it was added to a finished model, or if the user vouched that it is good.
    """

    name: str
    labels: tuple[str, ...]
    group: str
    digest: str
    """Of its pixels, so that teaching it again replaces it."""
    cells: int
    taught: bool = False


@dataclass(frozen=True)
class Table:
    """Rows are sorted by their owner, and an image's first copy is the image as it was saved."""

    images: list[Image]
    copy_image: Indices
    mirrored: Mask
    """The mirrored copies. Only their cells are learnt from, since a whole part in mirror image may be wrong."""
    window_copy: Indices
    cell_window: Indices
    typical: Mask
    """The cells that were drawn at random. The others were kept because they looked suspicious."""
    candidate: Mask
    """The cells that may show their image's defect: those in its boxes, or all if it has none."""
    features: dict[FeatureSource, Features]
    """By source, (windows, features) if it has one row a window, and otherwise (cells, features)."""

    @classmethod
    def join(cls, tables: Sequence["Table"]) -> "Table":
        """The images of all `tables`, in order."""

        def renumbered(owners: list[Indices]) -> Indices:
            starts = np.cumsum([0, *(owner[-1] + 1 for owner in owners[:-1])])
            return np.concatenate([owner + start for owner, start in zip(owners, starts, strict=True)])

        return cls(
            [image for table in tables for image in table.images],
            renumbered([table.copy_image for table in tables]),
            np.concatenate([table.mirrored for table in tables]),
            renumbered([table.window_copy for table in tables]),
            renumbered([table.cell_window for table in tables]),
            np.concatenate([table.typical for table in tables]),
            np.concatenate([table.candidate for table in tables]),
            {source: np.concatenate([table.features[source] for table in tables]) for source in tables[0].features},
        )

    def select(self, images: Mask) -> "Table":
        """Only the chosen images."""
        copies = images[self.copy_image]
        windows = copies[self.window_copy]
        cells = windows[self.cell_window]
        return Table(
            list(compress(self.images, images)),
            (images.cumsum() - 1)[self.copy_image[copies]],
            self.mirrored[copies],
            (copies.cumsum() - 1)[self.window_copy[windows]],
            (windows.cumsum() - 1)[self.cell_window[cells]],
            self.typical[cells],
            self.candidate[cells],
            {source: rows[windows if source.per_window else cells] for source, rows in self.features.items()},
        )

    def windows_as_images(self) -> tuple["Table", Mask, Indices]:
        """A table without features, with an image for each window of the originals; its cells; and each one's image."""
        windows = np.isin(self.window_copy, self.originals)
        cells, image = windows[self.cell_window], self.copy_image[self.window_copy[windows]]
        each, cell_window = np.arange(len(image)), (windows.cumsum() - 1)[self.cell_window[cells]]
        images, mirrored = [self.images[index] for index in image], np.zeros(len(image), bool)
        return (
            Table(images, each, mirrored, each, cell_window, self.typical[cells], self.candidate[cells], {}),
            cells,
            image,
        )

    @cached_property
    def cell_copy(self) -> Indices:
        """Each cell's copy."""
        return self.window_copy[self.cell_window]

    @cached_property
    def originals(self) -> Indices:
        """The copy of each image that is not augmented."""
        return starts_of(self.copy_image)

    def row_copy(self, source: FeatureSource) -> Indices:
        """The copy of each row of `features[source]`."""
        return self.window_copy if source.per_window else self.cell_copy

    def row_image(self, source: FeatureSource) -> Indices:
        """The image of each row of `features[source]`."""
        return self.copy_image[self.row_copy(source)]

    def for_cells(
        self, source: FeatureSource, score: Callable[[Features], Features], cells: Indices | None = None
    ) -> Features:
        """`score` of a source's rows, as one result for each of `cells`, or for every cell."""
        chosen = slice(None) if cells is None else cells
        if not source.per_window:
            return score(self.features[source][chosen])
        windows, place = np.unique(self.cell_window[chosen], return_inverse=True)
        return score(self.features[source][windows])[place]

    @property
    def frame_cells(self) -> int:
        """How many cells a usual image has, kept or not."""
        return int(np.median([image.cells for image in self.images]))

    @property
    def taught(self) -> Mask:
        """Which images were taught."""
        return np.array([image.taught for image in self.images], bool)

    @property
    def multi_label(self) -> bool:
        """Whether any image has several labels."""
        return any(len(image.labels) > 1 for image in self.images)

    def carries(self, labels: Sequence[str | None]) -> Mask:
        """(images, labels): which image has which label."""
        return np.array([[label in image.labels for label in labels] for image in self.images], bool)

    def per_copy(self, cell_values: NDArray[np.floating]) -> NDArray[np.floating]:
        """Each copy's greatest value."""
        return np.maximum.reduceat(cell_values, starts_of(self.cell_copy))

    def per_window(self, cell_values: NDArray[np.floating]) -> NDArray[np.floating]:
        """Each window's greatest value."""
        return np.maximum.reduceat(cell_values, starts_of(self.cell_window))

    def window_means(self, cell_values: Features) -> Features:
        """For each cell, the mean value in its window, as the cells that were drawn at random show it."""
        sums, counts = (np.bincount(self.cell_window, x * self.typical) for x in (cell_values, 1))
        return (sums / counts)[self.cell_window]


def starts_of(owners: Indices) -> Indices:
    """Where each run of equal values begins."""
    return np.flatnonzero(np.diff(owners, prepend=-1))


def strongest(rows: Indices, owners: Indices, values: NDArray[np.floating], count: int) -> Indices:
    """For each owner among `rows`, its `count` rows of greatest value. `owners` and `values` cover all rows."""
    rows = rows[np.lexsort((-values[rows], owners[rows]))]
    place = np.arange(len(rows)) - np.searchsorted(owners[rows], owners[rows])
    return rows[place < count]


def at_most(rows: Indices, count: int) -> Indices:
    """A repeatable random choice of `count` rows, or all if there are no more."""
    return rows if len(rows) <= count else np.sort(np.random.default_rng(0).choice(rows, count, replace=False))
