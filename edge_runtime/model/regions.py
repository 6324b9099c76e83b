"""A model's defect map to boxes."""

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_runtime.model.inspection import Region

MAX_REGIONS = 50


def stitch(maps: NDArray[np.float32], cells: NDArray[np.int64]) -> NDArray[np.float32]:
    """Join the windows' maps (windows, rows, columns), whose first cells are at `cells` (windows, 2: row, column)."""
    rows, columns = maps.shape[1:]
    whole = np.full(cells.max(axis=0) + np.array([rows, columns]), -np.inf, np.float32)
    for window, (row, column) in zip(maps, cells, strict=True):
        part = whole[row : row + rows, column : column + columns]
        np.maximum(part, window, out=part)
    return whole


def find_regions(
    defect_map: NDArray[np.float32], threshold: float, cell_box: NDArray[np.float32], label: str
) -> list[Region]:
    """Boxes around the connected cells above `threshold`."""
    count, index, stats, _ = cv2.connectedComponentsWithStats((defect_map > threshold).view(np.uint8))
    x0, y0, width, height = cell_box
    regions = [
        Region(
            box=(int(x0 + x * width), int(y0 + y * height), int(w * width), int(h * height)),
            label=label,
            score=float(defect_map[index == i].max()),
        )
        for i, (x, y, w, h, _) in zip(range(1, count), stats[1:], strict=True)
    ]
    return sorted(regions, key=lambda region: -region.score)[:MAX_REGIONS]
