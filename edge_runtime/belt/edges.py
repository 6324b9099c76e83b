"""Where a web's edges lie in a frame, and the defects between them."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_runtime.config.camera import CameraConfig
from edge_runtime.errors import FrameError
from edge_runtime.frames.prepare import Box, Pixels
from edge_runtime.model.inspection import Region

BANDS, LINES_IN_A_BAND = 6, 24
BORDER = 3
"""This many pixels at the picture's side must show what lies beside the web."""
MIN_CONTRAST = 4
"""Between the web and what lies beside it, in spreads of the web's own."""
MIN_SPREAD = 1.5
SHARPNESS = 4
"""Half of that contrast must lie within this many pixels of the edge. Light that falls off is no edge."""


class Edges(NamedTuple):
    """In pixels across the picture. A side that is not followed has the picture's own border."""

    near: float
    far: float
    """Both at the middle of the picture."""
    first: int
    end: int
    """What is to be inspected: all that keeps the margin along the whole picture."""


def find_edges(pixels: Pixels, camera: CameraConfig) -> Edges:
    """Raises FrameError if an edge that is to be followed is not seen.

    The web must cover the middle of the picture or, where only one edge is followed, the quarter on the other side.
    """
    upright = camera.direction in ("up", "down")
    looks = _looks(pixels if upright else pixels.swapaxes(0, 1))
    width, margin = looks.shape[1], (camera.edge_margin_mm or 0) / (camera.mm_per_pixel or 1)
    insets = []
    for side, name, from_border in zip(
        ("near", "far"), ("left", "right") if upright else ("top", "bottom"), (looks, looks[:, ::-1]), strict=True
    ):
        inset = _inset(from_border[:, : width // 2]) if camera.edges in ("both", side) else (0, -margin)
        if inset is None and camera.edges == side:
            inset = _inset(from_border)
        if inset is None:
            raise FrameError(f"The web's {name} edge is not seen. It must be in the picture, on a plain background.")
        insets.append((inset[0], round(inset[1] + margin)))
    (near, first), (far, last) = insets
    return Edges(near, width - far, first, width - last)


def joined_regions(views: Iterable[list[Region]]) -> list[Region]:
    """The regions of views that lie side by side, strongest first. Those that meet across two views are one defect."""
    found: list[Region] = []
    for regions in views:
        earlier = found.copy()
        for region in regions:
            same = [each for each in earlier if _meet(each.box, region.box)]
            boxes = np.array([each.box for each in (region, *same)])
            start, end = boxes[:, :2].min(axis=0), (boxes[:, :2] + boxes[:, 2:]).max(axis=0)
            strongest = max([region, *same], key=lambda each: each.score)
            whole = strongest.model_copy(update={"box": (*start.tolist(), *(end - start).tolist())})
            found = [each for each in found if each not in same] + [whole]
            earlier = [each for each in earlier if each not in same] + [whole] * bool(same)
    return sorted(found, key=lambda region: -region.score)


def _meet(one: Box, other: Box) -> bool:
    return all(one[at] <= other[at] + other[at + 2] and other[at] <= one[at] + one[at + 2] for at in (0, 1))


def _looks(pixels: Pixels) -> NDArray[np.float32]:
    """The colour and the roughness of each place across, in each band along: (BANDS, width, channels + 1)."""
    rows = np.linspace(0, len(pixels) - 1, BANDS * LINES_IN_A_BAND).round().astype(int)
    bands = pixels[rows].astype(np.float32).reshape(BANDS, LINES_IN_A_BAND, *pixels.shape[1:])
    roughness = np.abs(np.diff(bands.mean(axis=3, keepdims=True), axis=1)).mean(axis=1)
    return np.concatenate([bands.mean(axis=1), roughness], axis=2)


def _inset(looks: NDArray[np.float32]) -> tuple[float, float] | None:
    """From the border to the edge, at the picture's middle and at its furthest. The edge is taken to be straight.

    So a notch, or a hole beside the edge, does not move it.
    """
    middle = looks[:, looks.shape[1] * 3 // 4 :].reshape(-1, looks.shape[2])
    web, beside = np.median(middle, axis=0), np.median(looks[:, :BORDER], axis=(0, 1))
    spread = np.maximum(1.48 * np.median(np.abs(middle - web), axis=0), MIN_SPREAD)
    way = (beside - web) / spread
    if np.abs(way).max() < MIN_CONTRAST:
        return None
    likeness = ((looks - web) / spread * way).sum(axis=2) / (way @ way)
    insets = np.cumsum(np.where(likeness > 0.5, 1, -1), axis=1).argmax(axis=1) + 1
    around = np.clip(insets[:, None] + [-SHARPNESS, SHARPNESS], 0, looks.shape[1] - 1)
    outside, inside = np.take_along_axis(likeness, around, axis=1).T
    if np.median(outside - inside) < 0.5:
        return None
    early, late = np.median(insets.reshape(2, -1), axis=1).tolist()
    inset = (early + late) / 2
    return inset, inset + abs(late - early)
