"""The features of a training set, as flat arrays.

An image has one or more takes (itself, and altered copies), a take has windows, and a window has cells.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from trainer.descriptors.descriptor import LEVEL, POOLED

Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]
Features = NDArray[Any]
"""Floats: 32 bits as described and stored, 64 wherever a model is fitted or checked."""
WINDOW_SOURCES = (LEVEL, POOLED)


class Image(BaseModel, frozen=True):
    """What is remembered of a training image. It is `taught` if it was added to a finished model."""

    name: str
    labels: tuple[str, ...]
    group: str
    digest: str
    """Of its pixels, so that teaching it again replaces it."""
    cells: int
    taught: bool = False


@dataclass(frozen=True)
class Table:
    """Rows are sorted by their owner, and an image's first take is the image as it was saved."""

    images: list[Image]
    take_image: Indices
    mirrored: Mask
    """The takes that are mirror images. Only their cells are learnt from: a whole part in mirror image may be wrong."""
    window_take: Indices
    cell_window: Indices
    typical: Mask
    """The cells that were drawn at random. The others were kept because they looked suspicious."""
    candidate: Mask
    """The cells that may show their image's defect: those in its boxes, or all if it has none."""
    features: dict[str, Features]
    """(windows, features) for WINDOW_SOURCES, (cells, features) for the others."""

    @classmethod
    def join(cls, tables: Sequence["Table"]) -> "Table":
        """The images of all `tables`, in order."""

        def renumbered(owners: list[Indices]) -> Indices:
            starts = np.cumsum([0, *(owner[-1] + 1 for owner in owners[:-1])])
            return np.concatenate([owner + start for owner, start in zip(owners, starts, strict=True)])

        return cls(
            [image for table in tables for image in table.images],
            renumbered([table.take_image for table in tables]),
            np.concatenate([table.mirrored for table in tables]),
            renumbered([table.window_take for table in tables]),
            renumbered([table.cell_window for table in tables]),
            np.concatenate([table.typical for table in tables]),
            np.concatenate([table.candidate for table in tables]),
            {name: np.concatenate([table.features[name] for table in tables]) for name in tables[0].features},
        )

    def select(self, images: Mask) -> "Table":
        """Only the chosen images."""
        takes = images[self.take_image]
        windows = takes[self.window_take]
        cells = windows[self.cell_window]
        return Table(
            list(compress(self.images, images)),
            (images.cumsum() - 1)[self.take_image[takes]],
            self.mirrored[takes],
            (takes.cumsum() - 1)[self.window_take[windows]],
            (windows.cumsum() - 1)[self.cell_window[cells]],
            self.typical[cells],
            self.candidate[cells],
            {name: rows[windows if name in WINDOW_SOURCES else cells] for name, rows in self.features.items()},
        )

    @cached_property
    def cell_take(self) -> Indices:
        """Each cell's take."""
        return self.window_take[self.cell_window]

    @cached_property
    def first_take(self) -> Indices:
        """Each image's own take."""
        return starts_of(self.take_image)

    def row_take(self, source: str) -> Indices:
        """The take of each row of `features[source]`."""
        return self.window_take if source in WINDOW_SOURCES else self.cell_take

    def row_image(self, source: str) -> Indices:
        """The image of each row of `features[source]`."""
        return self.take_image[self.row_take(source)]

    def for_cells(self, source: str, judge: Callable[[Features], Features], cells: Indices | None = None) -> Features:
        """`judge` of a source's rows, as one result for each of `cells`, or for every cell."""
        chosen = slice(None) if cells is None else cells
        if source not in WINDOW_SOURCES:
            return judge(self.features[source][chosen])
        windows, place = np.unique(self.cell_window[chosen], return_inverse=True)
        return judge(self.features[source][windows])[place]

    @property
    def frame_cells(self) -> int:
        """How many cells a usual image has, kept or not."""
        return int(np.median([image.cells for image in self.images]))

    @property
    def multi_label(self) -> bool:
        """Whether any image has several labels."""
        return any(len(image.labels) > 1 for image in self.images)

    def carries(self, labels: Sequence[str | None]) -> Mask:
        """(images, labels): which image has which label."""
        return np.array([[label in image.labels for label in labels] for image in self.images], bool)

    def per_take(self, cell_values: NDArray[np.floating]) -> NDArray[np.floating]:
        """Each take's greatest value."""
        return np.maximum.reduceat(cell_values, starts_of(self.cell_take))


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
