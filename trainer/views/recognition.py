"""Recognising what raised an alarm: a taught type, a mark that was taught as harmless, or neither.

A faint hole and a gross one depart from good product in the same direction, and differ only in how far. So types are
told apart by direction, which a discriminant's margins, made for telling good from bad, do not keep.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter

from trainer.features.table import WINDOW_SOURCES, Features, Indices, Mask, Table, at_most, strongest
from trainer.views.condensing import condense, farthest, squared_distances
from trainer.views.exemplars import find_exemplars, unit
from trainer.views.novelty import Novelty

TYPE_REFERENCES = 12
LIKENESS_RANGE = (0.3, 0.8)
LIKENESS_SHARE = 0.8
"""Of the cosine that nine in ten defects reach with those of their type in other groups."""
UNCALIBRATED_LIKENESS = 0.4
MAX_MARKED = 5000
MARK_SIZE = 2
"""A cell belongs to a mark if its squared deviation is this many times a good cell's."""
MAX_HARMLESS = 128
REACH_RANGE, REACH_MARGIN, FADE = (0.25, 0.7), 1.5, 0.15
"""Marks excuse cells that differ from them by REACH_MARGIN times as much as they do among themselves."""
ECHO, ECHO_CELLS = 1.5, 3
"""A mark lifts cells this near, of which few may be recognised. One that is relieves all of ECHO times its score."""


@dataclass(frozen=True)
class Deviation:
    """The whitened features of all novelty views side by side, each scaled so that good cells stay within about 1."""

    parts: list[tuple[Novelty, float]]

    def of(self, rows: Mapping[str, Features]) -> Features:
        """(cells, width), from each source's row for each cell."""
        return np.hstack([view.whiten(rows[view.source]) * scale for view, scale in self.parts])

    def of_cells(self, table: Table, cells: Indices) -> Features:
        """For cells of a table."""
        windows = table.cell_window[cells]
        return self.of({name: x[windows if name in WINDOW_SOURCES else cells] for name, x in table.features.items()})


@dataclass(frozen=True)
class Naming:
    """A cell has the type of the nearest of `references` (types, n, width) by cosine, if that reaches `likeness`."""

    references: Features
    likeness: float


@dataclass(frozen=True)
class Excuse:
    """Marks (n, width) that raised alarms and were taught as good. `noise` is a good cell's usual squared deviation."""

    marks: Features
    noise: float
    reach: float

    def share_left(self, deviations: Features) -> Features:
        """Of each cell's score: 0 within `reach` of a mark, and 1 from FADE beyond it."""
        return ((unexplained(deviations, self.marks, self.noise).min(axis=1) - self.reach) / FADE).clip(0, 1)


def unexplained(deviations: Features, marks: Features, noise: float) -> Features:
    """(cells, marks): the share of a cell's squared deviation that a mark does not account for, noise apart."""
    signal = np.maximum((deviations**2).sum(axis=1, keepdims=True) - noise, noise)
    return (squared_distances(deviations, marks) - 2 * noise) / signal


def relieved(scores: Features, left: Features) -> Features:
    """A window's `scores` (rows, columns), less what harmless marks account for. None is pushed below 0."""
    excused = scores.clip(0) * (1 - left)
    relief = ECHO * maximum_filter(excused, 2 * ECHO_CELLS + 1, mode="constant")
    return np.minimum(scores, (scores - relief).clip(0))


def fit_naming(table: Table, labels: Mask, scores: Features, deviation: Deviation) -> Naming:
    """From the best-scoring cells of each type. `labels` is (cells, types)."""
    width = sum(len(view.mean) for view, _ in deviation.parts)
    references, reached = np.zeros((labels.shape[1], TYPE_REFERENCES, width)), []
    groups = np.unique([image.group for image in table.images], return_inverse=True)[1][table.take_image]
    for kind, cells in enumerate(find_exemplars(table, labels, scores, lambda cells: deviation.of_cells(table, cells))):
        if len(cells):
            directions, takes = unit(deviation.of_cells(table, cells)), table.cell_take[cells]
            references[kind] = unit(condense(directions, TYPE_REFERENCES))
            peaks = strongest(np.arange(len(cells)), takes, scores[cells], 1)
            apart = groups[takes[peaks], None] != groups[takes]
            reached += (directions[peaks] @ directions.T * apart).max(axis=1)[apart.any(axis=1)].tolist()
    likeness = LIKENESS_SHARE * np.quantile(reached, 0.1) if reached else UNCALIBRATED_LIKENESS
    return Naming(references, float(np.clip(likeness, *LIKENESS_RANGE)))


def fit_excuse(table: Table, marked: Indices, defects: Indices, plain: Indices, deviation: Deviation) -> Excuse | None:
    """From the `marked` cells of taught good images. A mark that would excuse one of the `defects` is left out."""
    noise = float(np.median((deviation.of_cells(table, plain) ** 2).sum(axis=1)))
    marked = at_most(marked, MAX_MARKED)
    marks, takes = deviation.of_cells(table, marked), table.cell_take[marked]
    sizes = (marks**2).sum(axis=1)
    large = np.flatnonzero(sizes > MARK_SIZE * noise)
    if not len(large):
        return None
    # A mirrored copy shows its mark in another place on the cell grid, as the next frame will.
    peaks = strongest(large[table.mirrored[takes[large]]], takes, sizes, 1)
    apart = np.where(takes[peaks, None] != takes[large], unexplained(marks[peaks], marks[large], noise), 1).min(axis=1)
    reach = float(np.clip(REACH_MARGIN * np.quantile(apart, 0.75) if len(apart) else 0, *REACH_RANGE))
    safe = (
        unexplained(deviation.of_cells(table, defects), marks[large], noise).min(axis=0, initial=np.inf) > reach + FADE
    )
    kept = marks[large[safe]]
    if len(kept) > MAX_HARMLESS:
        kept = farthest(kept, np.zeros_like(kept[:1]), MAX_HARMLESS)
    return Excuse(kept, noise, reach) if len(kept) else None
