"""Building the table of features, with only the cells that matter.

Keeping every cell would make memory, the training state and each fold grow with the pixels. So a pilot, fitted on the
first few images, ranks each window's cells. The most suspicious are kept, since they decide the frame's score, beside
a random sample that shows what the product is like.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from trainer.backbones.grid import WINDOW_CELLS
from trainer.data.augmentation import MIRRORS
from trainer.data.example import Classes, Example
from trainer.features.describer import Describer
from trainer.features.extraction import extract_features, join_copies
from trainer.features.table import Mask, Table, starts_of
from trainer.progress import ProgressBar, in_parallel, silent
from trainer.scorers import fit_scorers
from trainer.scorers.base import Scorer
from trainer.scorers.estimators import plan_for
from trainer.scorers.training_set import TrainingSet

AUGMENTED_WINDOWS = 100
PILOT_WINDOWS = 40
PILOT_IMAGES = 20
CELL_BUDGET = 16_000
KEPT_CELLS = (12, 128)
"""The fewest and the most that a window keeps."""


def build_table(
    examples: Sequence[Example],
    classes: Classes,
    describer: Describer,
    size: tuple[int, int],
    progress: ProgressBar,
    earlier: Table | None = None,
) -> Table:
    """The table of `examples`, whose usual width and height is `size`, after the `earlier` images if there are any."""
    cell, roi = describer.descriptor.cell, describer.frame.roi
    windows = max(1, round(np.prod(roi[2:] if roi else size) / (cell * WINDOW_CELLS) ** 2)) if cell else 1
    order = _interleaved([example.labels for example in examples], classes)
    augmented = set(order[: max(4, AUGMENTED_WINDOWS // windows)])
    before = [earlier] if earlier else []
    total = windows * (len(examples) + len(augmented) * (1 + len(MIRRORS))) + sum(len(t.window_copy) for t in before)
    keep = int(np.clip(CELL_BUDGET // total, *KEPT_CELLS))

    copies = [
        extract_features(example, classes, describer, index in augmented, bool(earlier))
        for index, example in enumerate(examples)
    ]
    if describer.descriptor.alignment:  # each place is compared with itself, so every cell matters
        return Table.join([*before, *in_parallel(join_copies, copies, progress, "Describing photos")])
    first = order[: max(2, PILOT_WINDOWS // windows)]
    pilot_copies = None if windows * len(first) <= PILOT_WINDOWS else 1  # all cells of a large photo take much memory
    described = in_parallel(lambda index: list(itertools.islice(copies[index], pilot_copies)), first, silent, "")
    pilots = dict(zip(first, described, strict=True))
    samples = [table.select(_fair_sample(table, classes)) for table in before]
    pilot_table = Table.join([*samples, *map(join_copies, described)])
    has_cells = any(not source.per_window for source in pilot_table.features)
    pilot = fit_scorers(TrainingSet(pilot_table, classes, plan_for(pilot_table, "ilda"))) if has_cells else None
    del pilot_table, described

    def describe_thinly(index: int) -> Table:
        own = itertools.chain(pilots.pop(index, []), copies[index])
        return join_copies(_thinned_copies(own, pilot, keep) if pilot else own)

    return Table.join([*before, *in_parallel(describe_thinly, range(len(examples)), progress, "Describing photos")])


def _interleaved(labels: Sequence[tuple[str, ...]], classes: Classes) -> list[int]:
    """The indices of images with these `labels`, by class in turn, good first. Any beginning is a fair sample."""
    by_labels = defaultdict(list)
    for index in np.random.default_rng(0).permutation(len(labels)).tolist():
        by_labels[labels[index]].append(index)
    queues = [by_labels[own] for own in sorted(by_labels, key=lambda own: classes.good not in own)]
    return [index for turn in itertools.zip_longest(*queues) for index in turn if index is not None]


def _fair_sample(table: Table, classes: Classes) -> Mask:
    """The earlier images that the pilot learns from."""
    order = _interleaved([image.labels for image in table.images], classes)
    return np.isin(np.arange(len(order)), order[:PILOT_IMAGES])


def _thinned_copies(copies: Iterable[Table], pilot: Sequence[Scorer], keep: int) -> Iterator[Table]:
    """One at a time, so that only one has all its cells in memory."""
    rng = None
    for copy in copies:
        rng = rng or np.random.default_rng(int(copy.images[0].digest, 16))
        yield _thinned(copy, pilot, keep, rng)


def _thinned(table: Table, pilot: Sequence[Scorer], keep: int, rng: np.random.Generator) -> Table:
    """Keep of each window `keep` cells: a third at random, and those that any scorer ranks highest."""
    starts = starts_of(table.cell_window)
    cells = len(table.cell_window) // len(starts)
    if cells <= keep:
        return table
    scores = [scorer.evidence(table.features[scorer.source]) for scorer in pilot if not scorer.source.per_window]
    if not table.candidate.all():
        scores += [np.where(table.candidate, score, -np.inf) for score in scores]
    rank = np.min([(-score.reshape(-1, cells)).argsort(axis=1).argsort(axis=1) for score in scores], axis=0)
    typical = rng.random(rank.shape).argsort(axis=1) < keep // 3
    kept = (np.sort(np.where(typical, -1, rank).argsort(axis=1)[:, :keep], axis=1) + starts[:, None]).ravel()
    return replace(
        table,
        cell_window=table.cell_window[kept],
        typical=typical.ravel()[kept],
        candidate=table.candidate[kept],
        features={source: rows if source.per_window else rows[kept] for source, rows in table.features.items()},
    )
