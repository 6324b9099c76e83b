"""A model's defect map to boxes."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_runtime.frames.prepare import Box
from edge_runtime.model.inspection import Region

MAX_REGIONS = 50
CORE = 0.4
"""A region is the cells that rise by this share of its peak's rise. The rest is the halo of the receptive field."""
REACH = 0.3
"""A defect reaches as far as cells rise by this share of its peak's rise, even if they raise no alarm."""
HALO, HALO_CELLS = 0.2, 3
"""A peak this much weaker than a region this near is its echo."""
RIPPLE = 0.05
"""A gross defect disturbs its whole window, by up to this share of its rise."""


@dataclass(frozen=True)
class DefectMap:
    """A model's outputs of the same names: `scores` and `labels` are (windows, rows, columns); pairs are y and x."""

    scores: NDArray[np.float32]
    labels: NDArray[np.int64]
    window_origins: NDArray[np.int64]
    cell_size: NDArray[np.int64]
    pose: NDArray[np.float32] | None = None
    """A part's map lies on its aligned picture. This (2, 3) leads from x, y and 1 there to x and y in the frame."""

    def regions(self, threshold: float, background: float, names: list[str], bounds: Box) -> list[Region]:
        """The strongest groups of touching cells above `threshold`, across windows, cut to `bounds`.

        `background` is the usual score of a good cell.
        """
        alarmed = np.flatnonzero(self.scores.max(axis=(1, 2)) > threshold)
        if not len(alarmed):
            return []
        scores = self.scores[alarmed]
        # A scorer of the whole window lifts all its cells, so what locates a defect is a cell's rise over the rest.
        rise = scores - _window_median(scores)
        # Beside the strongest, a cell counts if its rise would have raised an alarm in an otherwise good window.
        strongest = rise.max(axis=(1, 2), keepdims=True)
        enough = np.clip(threshold - background, RIPPLE * strongest, CORE * strongest)
        flagged = window, row, column = np.nonzero((scores > threshold) & (rise >= enough))
        corners = self.window_origins[alarmed[window]] + np.column_stack([row, column]) * self.cell_size
        scores, rise, labels = scores[flagged], rise[flagged], self.labels[alarmed][flagged]

        group = self._touching(corners)
        order = np.argsort(-scores, kind="stable")
        regions, halo = [], np.zeros(len(scores), bool)
        for peak in order[np.sort(np.unique(group[order], return_index=True)[1])]:
            if halo[peak]:
                continue
            core = corners[(group == group[peak]) & (rise >= CORE * rise[peak])]
            box = self._box_around(core, bounds)
            regions.append(Region(box=box, label=names[labels[peak]], score=float(scores[peak])))
            if len(regions) == MAX_REGIONS:
                break
            reach = HALO_CELLS * self.cell_size
            near = ((corners >= core.min(axis=0) - reach) & (corners <= core.max(axis=0) + reach)).all(axis=1)
            halo |= near & (rise < HALO * rise[peak])
        return regions

    def extent(self, region: Box, bounds: Box) -> Box:
        """The box around `region` and the fainter cells that continue it, such as the rim of a stain."""
        if self.pose is not None:
            return region
        places = np.moveaxis(np.indices(self.scores.shape[1:]), 0, -1) * self.cell_size
        corners = (self.window_origins[:, None, None] + places).reshape(-1, 2)
        rise, start = (self.scores - _window_median(self.scores)).ravel(), np.array(region[1::-1])
        inside = ((corners + self.cell_size > start) & (corners < start + region[:1:-1])).all(axis=1)
        raised = inside | (rise > REACH * max(rise[inside].max(), 0))
        group = self._touching(corners[raised])
        return self._box_around(corners[raised][np.isin(group, group[inside[raised]])], bounds)

    def _box_around(self, corners: NDArray[np.int64], bounds: Box) -> Box:
        top, left = corners.min(axis=0).tolist()
        bottom, right = (corners.max(axis=0) + self.cell_size).tolist()
        return box_in_frame((left, top, right - left, bottom - top), self.pose, bounds)

    def _touching(self, corners: NDArray[np.int64]) -> NDArray[np.int32]:
        """A number for each of the cells at `corners` (n, 2), shared by those that touch, also at a corner."""
        cells = np.round((corners - corners.min(axis=0)) / self.cell_size).astype(int)
        grid = np.zeros(cells.max(axis=0) + 1, np.uint8)
        grid[*cells.T] = 1
        return np.asarray(cv2.connectedComponents(grid)[1], np.int32)[*cells.T]


def box_in_frame(box: Box, pose: NDArray[np.floating] | None, bounds: Box) -> Box:
    """The upright box around `box` once `pose` has moved it, cut to `bounds`. It keeps at least one pixel."""
    x, y, width, height = box
    corners = np.array([[x, x + width] * 2, [y, y, y + height, y + height], [1] * 4])
    corners = corners[:2] if pose is None else (pose @ corners).round().astype(int)
    end = np.add(bounds[:2], bounds[2:])
    low = corners.min(axis=1).clip(bounds[:2], end - 1)
    (left, top), (right, bottom) = low.tolist(), corners.max(axis=1).clip(low + 1, end).tolist()
    return left, top, right - left, bottom - top


def _window_median(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """The lower median of each window, as (windows, 1, 1)."""
    flat = np.sort(values.reshape(len(values), -1), axis=1)
    return flat[:, (flat.shape[1] - 1) // 2, None, None]
