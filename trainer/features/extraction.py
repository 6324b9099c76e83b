"""The features of one training image and its augmented copies."""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from edge_runtime.model.regions import box_in_frame
from trainer.data.audit import read_pixels
from trainer.data.augmentation import Copy, augmented_copies
from trainer.data.example import Classes, Example
from trainer.data.known import pixel_digest
from trainer.features.describer import Described, Describer
from trainer.features.table import Features, Image, Mask, Table


def extract_features(
    example: Example, classes: Classes, describer: Describer, augment: bool, taught: bool
) -> Iterator[Table]:
    """A table for each copy, with all its cells. A plain classifier needs none, and gets one empty cell a window."""
    pixels, cell = read_pixels(example.path, describer.frame), describer.descriptor.cell
    digest = pixel_digest(pixels)
    original = Copy(pixels, np.zeros(pixels.shape[:2], bool))
    for x, y, width, height in example.boxes:
        original.boxed[max(0, int(y)) : math.ceil(y + height), max(0, int(x)) : math.ceil(x + width)] = True
    alignment = describer.descriptor.alignment
    with_mirrors = not alignment.fixed_shape if alignment else bool(classes.good and cell)
    augmented = augmented_copies(original, describer.frame.roi, with_mirrors, int(digest, 16))

    for copy in itertools.chain([original], augmented if augment else []):
        described = describer(copy.pixels)
        features = {
            source: np.concatenate(rows)
            for source, rows in described.sources.items()
            if classes.good or source.per_window
        }
        windows, cells = len(described.origins), max(described.sources[source].shape[1] for source in features)
        inside = np.zeros(windows * cells, bool)
        if example.boxes and described.pose is not None:
            inside = _part_cells_touching(copy.boxed, described.pose, described.grid)
        elif example.boxes and cell and cells > 1:
            inside = _cells_touching(copy.boxed, described, cell)
        image = Image(
            name=example.name,
            labels=example.labels,
            group=example.group,
            digest=digest,
            cells=windows * cells,
            taught=taught,
        )
        yield Table(
            [image],
            copy_image=np.zeros(1, np.int64),
            mirrored=np.array([copy.mirrored]),
            window_copy=np.zeros(windows, np.int64),
            cell_window=np.arange(windows).repeat(cells),
            typical=np.ones(windows * cells, bool),
            candidate=inside if inside.any() else ~inside,
            features=features,
        )


def join_copies(copies: Iterable[Table]) -> Table:
    """The table of one image, from those of its copies."""
    table = Table.join(list(copies))
    return replace(table, images=table.images[:1], copy_image=np.zeros_like(table.copy_image))


def _part_cells_touching(pixels: Mask, pose: Features, grid: tuple[int, int]) -> Mask:
    bounds = 0, 0, pixels.shape[1], pixels.shape[0]
    boxes = (box_in_frame((column, row, 1, 1), pose, bounds) for row, column in np.ndindex(grid))
    return np.array([pixels[y : y + height, x : x + width].any() for x, y, width, height in boxes])


def _cells_touching(pixels: Mask, described: Described, cell: int) -> Mask:
    offsets = cell * np.indices(described.grid).reshape(2, -1).T
    corners = (described.origins[:, None] + offsets).reshape(-1, 2)
    return np.array([pixels[y : y + cell, x : x + cell].any() for y, x in corners.tolist()])
