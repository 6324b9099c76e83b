"""One training image and its altered copies, described."""

import hashlib
import itertools
import math
from collections import defaultdict
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_runtime.frames.prepare import Box, Pixels
from trainer.descriptors.describer import Described, Describer
from trainer.features.survey import read_pixels
from trainer.features.table import WINDOW_SOURCES, Image, Mask, Table
from trainer.labels.example import Classes, Example

EXPOSURES = (0.85, 1.18)
"""The gains of an image's copies, which teach a model to ignore the lighting's drift."""
TINT = 0.02
"""How far each colour of a copy strays from its gain, as lamps and white balance do."""
MIRRORS = (0, 1)
"""The axes along which further copies are mirrored, to show defects and edges the other way round too."""


def describe_takes(example: Example, classes: Classes, describer: Describer, copied: bool, taught: bool) -> Table:
    """The table of one image, with all its cells. A plain classifier needs none, and gets one empty cell a window."""
    pixels, cell = read_pixels(example.path, describer.frame), describer.descriptor.cell
    digest = hashlib.blake2b(pixels.data, digest_size=8).hexdigest()
    rng = np.random.default_rng(int(digest, 16))
    takes: list[tuple[float, int | None]] = [(1, None)]
    if copied:
        gains = itertools.cycle(rng.permutation(EXPOSURES).tolist())
        takes += zip(gains, [None, *MIRRORS] if classes.good and cell else [None], strict=False)
    boxed = np.zeros(pixels.shape[:2], bool)
    for x, y, width, height in example.boxes:
        boxed[max(0, int(y)) : math.ceil(y + height), max(0, int(x)) : math.ceil(x + width)] = True

    features, candidates = defaultdict(list), []
    for gain, axis in takes:
        exposed = pixels if gain == 1 else _relit(pixels, gain, rng)
        described = describer(_mirrored(exposed, axis, describer.frame.roi))
        for name, rows in described.sources.items():
            if classes.good or name in WINDOW_SOURCES:
                features[name].append(np.concatenate(rows))
        cells = max(described.sources[name].shape[1] for name in features)
        inside = np.zeros(len(described.origins) * cells, bool)
        if example.boxes and cell and cells > 1:
            inside = _cells_touching(_mirrored(boxed, axis, describer.frame.roi), described, cell)
        candidates.append(inside if inside.any() else ~inside)
    windows = len(described.origins)
    return Table(
        [
            Image(
                name=example.name,
                labels=example.labels,
                group=example.group,
                digest=digest,
                cells=windows * cells,
                taught=taught,
            )
        ],
        take_image=np.zeros(len(takes), np.int64),
        mirrored=np.array([axis is not None for _, axis in takes]),
        window_take=np.arange(len(takes)).repeat(windows),
        cell_window=np.arange(len(takes) * windows).repeat(cells),
        typical=np.ones(len(takes) * windows * cells, bool),
        candidate=np.concatenate(candidates),
        features={name: np.concatenate(rows) for name, rows in features.items()},
    )


def _relit(pixels: Pixels, gain: float, rng: np.random.Generator) -> Pixels:
    gains = gain * (1 + rng.uniform(-TINT, TINT, pixels.shape[2]))
    return cv2.transform(pixels, np.diag(gains)).reshape(pixels.shape)  # type: ignore[return-value]


def _mirrored(image: NDArray[Any], axis: int | None, roi: Box | None) -> NDArray[Any]:
    """With the inspected part mirrored along `axis`."""
    if axis is None:
        return image
    x, y, width, height = roi or (0, 0, image.shape[1], image.shape[0])
    copy = image.copy()
    copy[y : y + height, x : x + width] = np.flip(image[y : y + height, x : x + width], axis)
    return copy


def _cells_touching(pixels: Mask, described: Described, cell: int) -> Mask:
    offsets = cell * np.indices(described.grid).reshape(2, -1).T
    corners = (described.origins[:, None] + offsets).reshape(-1, 2)
    return np.array([pixels[y : y + cell, x : x + cell].any() for y, x in corners.tolist()])
