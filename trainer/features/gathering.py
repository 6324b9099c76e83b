"""Describing the training images, and keeping the cells that matter.

Keeping every cell would make memory, the training state and each fold grow with the pixels. So a pilot, fitted on the
first few images, ranks each window's cells. The most suspicious are kept, since they decide the frame's score, beside
a random sample that shows what the product is like.
"""

import hashlib
import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from trainer.descriptors.describer import Described, Describer
from trainer.descriptors.windows import WINDOW_CELLS
from trainer.features.survey import read_pixels
from trainer.features.table import WINDOW_SOURCES, Image, Mask, Table, starts_of
from trainer.labels.example import Classes, Example
from trainer.progress import Progress, in_parallel, silent
from trainer.views.fitting import Views, fit_views, plan_for

EXPOSURES = (0.85, 1.18)
"""Gains of the copies that teach a model to ignore the lighting's drift."""
COPIED_WINDOWS = 100
PILOT_WINDOWS = 40
CELL_BUDGET = 16_000
KEPT_CELLS = (12, 128)
"""The fewest and the most that a window keeps."""


def gather(
    examples: Sequence[Example],
    classes: Classes,
    describer: Describer,
    size: tuple[int, int],
    progress: Progress,
    earlier: Table | None = None,
) -> Table:
    """The table of `examples`, whose usual width and height is `size`, after the `earlier` images if there are any."""
    cell, roi = describer.descriptor.cell, describer.frame.roi
    windows = max(1, round(np.prod(roi[2:] if roi else size) / (cell * WINDOW_CELLS) ** 2)) if cell else 1
    order = _interleaved(examples, classes)
    copied = set(order[: max(4, COPIED_WINDOWS // windows)])
    before = [earlier] if earlier else []
    total = windows * (len(examples) + len(copied) * len(EXPOSURES)) + sum(len(t.window_take) for t in before)
    keep = int(np.clip(CELL_BUDGET // total, *KEPT_CELLS))

    def describe(index: int) -> Table:
        return _describe(examples[index], classes, describer, EXPOSURES if index in copied else (), bool(earlier))

    first = order[: max(4, PILOT_WINDOWS // windows)]
    pilots = dict(zip(first, in_parallel(describe, first, silent, ""), strict=True))
    pilot_table = Table.join([*before, *pilots.values()])
    has_cells = bool(pilot_table.features.keys() - set(WINDOW_SOURCES))
    pilot = fit_views(pilot_table, classes, plan_for(pilot_table, ["ilda"])) if has_cells else None
    del pilot_table

    def describe_thinly(index: int) -> Table:
        table = pilots.pop(index, None) or describe(index)
        return _thinned(table, pilot, keep) if pilot else table

    return Table.join([*before, *in_parallel(describe_thinly, range(len(examples)), progress, "Describing photos")])


def _interleaved(examples: Sequence[Example], classes: Classes) -> list[int]:
    """The examples' indices with the classes taking turns, good first, so that any beginning is a fair sample."""
    by_labels = defaultdict(list)
    for index in np.random.default_rng(0).permutation(len(examples)).tolist():
        by_labels[examples[index].labels].append(index)
    queues = [by_labels[labels] for labels in sorted(by_labels, key=lambda labels: classes.good not in labels)]
    return [index for turn in itertools.zip_longest(*queues) for index in turn if index is not None]


def _describe(example: Example, classes: Classes, describer: Describer, gains: Sequence[float], taught: bool) -> Table:
    """The table of one image, with all its cells. A plain classifier needs none, and gets one empty cell a window."""
    pixels = read_pixels(example.path, describer.frame)
    copies = (cv2.convertScaleAbs(pixels, alpha=gain).reshape(pixels.shape) for gain in gains)
    takes = [describer(take) for take in (pixels, *copies)]  # type: ignore[arg-type]
    sources = [name for name in takes[0].sources if classes.good or name in WINDOW_SOURCES]
    windows, cells = len(takes[0].origins), max(takes[0].sources[name].shape[1] for name in sources)
    candidate = np.ones(windows * cells, bool)
    if cells > 1 and describer.descriptor.cell:
        candidate = _in_boxes(example, takes[0], describer.descriptor.cell)
    digest = hashlib.blake2b(pixels.data, digest_size=8).hexdigest()
    return Table(
        [Image(name=str(example.path), labels=example.labels, group=example.group, digest=digest, taught=taught)],
        take_image=np.zeros(len(takes), np.int64),
        window_take=np.arange(len(takes)).repeat(windows),
        cell_window=np.arange(len(takes) * windows).repeat(cells),
        typical=np.ones(len(takes) * windows * cells, bool),
        candidate=np.tile(candidate, len(takes)),
        features={name: np.concatenate([np.concatenate(take.sources[name]) for take in takes]) for name in sources},
    )


def _in_boxes(example: Example, described: Described, cell: int) -> Mask:
    """The cells that overlap a box; all of them if none does."""
    offsets = np.mgrid[: described.size[0] : cell, : described.size[1] : cell].reshape(2, -1).T
    top, left = (described.origins[:, None] + offsets).reshape(-1, 2).T
    inside = np.zeros(len(top), bool)
    for x, y, width, height in example.boxes:
        inside |= (left < x + width) & (left + cell > x) & (top < y + height) & (top + cell > y)
    return inside if inside.any() else ~inside


def _thinned(table: Table, pilot: Views, keep: int) -> Table:
    """Keep of each window `keep` cells: a third at random, and those that any view ranks highest."""
    starts = starts_of(table.cell_window)
    cells = len(table.cell_window) // len(starts)
    if cells <= keep:
        return table
    scores = [view.evidence(table.features[view.source]) for view in pilot if view.source not in WINDOW_SOURCES]
    if not table.candidate.all():
        scores += [np.where(table.candidate, score, -np.inf) for score in scores]
    rank = np.min([(-score.reshape(-1, cells)).argsort(axis=1).argsort(axis=1) for score in scores], axis=0)
    lots = np.random.default_rng(int(table.images[0].digest, 16)).random(rank.shape)
    typical = lots.argsort(axis=1) < keep // 3
    kept = (np.sort(np.where(typical, -1, rank).argsort(axis=1)[:, :keep], axis=1) + starts[:, None]).ravel()
    return replace(
        table,
        cell_window=table.cell_window[kept],
        typical=typical.ravel()[kept],
        candidate=table.candidate[kept],
        features={name: rows if name in WINDOW_SOURCES else rows[kept] for name, rows in table.features.items()},
    )
