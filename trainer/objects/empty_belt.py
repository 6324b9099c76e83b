"""Learning what the belt looks like with nothing on it, and where in the picture it is."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from edge_runtime.errors import BeltsightError, FrameError
from edge_runtime.frames.prepare import Box, FrameSpec, Pixels, bits_used
from edge_runtime.objects.finder import Finder
from edge_runtime.objects.spec import EmptyBelt, Shrink, Sizes
from edge_runtime.objects.surface import (
    GRAIN,
    LEAST_DEVIATIONS,
    LEAST_EDGE,
    LOG,
    LOOSE,
    Mask,
    Surface,
    measure,
    steepness,
)
from trainer.data.videos import evenly_spaced_frames

MAX_FRAMES = 40
LEAST_SIDE = 64
LIMITS = (4.0, 5.0, 6.0, 8.0)
"""The lowest at which the empty belt shows no objects is taken."""
TAIL, TAIL_DEVIATIONS = 0.99, 2.58
"""A deviation is judged by this quantile, since it is the belt's rare marks that pass for objects."""
SPECK = 9
"""In shrunk pixels. Nothing smaller is ever an object."""
STRIP = 0.15
"""A smooth part of the picture is belt too if it is like the main one, and has this share of its size."""


@dataclass(frozen=True)
class EmptyFrames:
    """Frames of the empty belt, from `path`."""

    path: Path
    spec: FrameSpec
    frames: list[Pixels]
    roi: Box | None

    @classmethod
    def read(cls, path: Path, roi: Box | None) -> "EmptyFrames":
        """A photo, a folder or a video. All its frames must have the camera's size."""
        stored = evenly_spaced_frames(path, MAX_FRAMES)
        frames = [each.read() for each in stored]
        for each, frame in zip(stored, frames, strict=True):
            if frame.shape[:2] != frames[0].shape[:2]:
                raise BeltsightError(
                    f"{each.name}: has another size than {stored[0].name}. Give whole frames of the line's camera."
                )
        bits = max(bits_used(frame) if frame.dtype == np.uint16 else 8 for frame in frames)
        spec = FrameSpec.model_validate(
            {
                "channels": 3 if any(frame.ndim == 3 for frame in frames) else 1,
                "bits": bits,
                "dimmest_peak": min(255, min(int(frame.max()) for frame in frames) * 255 / (2**bits - 1)),
                "min_side": LEAST_SIDE,
                "roi": roi,
            }
        )
        try:
            return cls(path, spec.model_copy(update={"roi": None}), [spec.prepare(frame) for frame in frames], roi)
        except FrameError as error:
            raise FrameError(f"{path}: {error}") from error

    def learn(self, shrink: Shrink) -> EmptyBelt:
        """The belt as it looks `shrink` times smaller, at the lowest of LIMITS."""
        smalls, measured = zip(*(measure(frame, shrink) for frame in self.frames), strict=True)
        still = np.median(smalls, axis=0).round().astype(np.uint8).reshape(*smalls[0].shape[:2], -1)
        planes = np.median(measured, axis=0)
        area = _belt_area(planes, self.roi and tuple(round(each / shrink) for each in self.roi))
        if not area.any():
            raise BeltsightError(f"{self.path}: shows no plain belt. Give frames of the belt with nothing on it.")
        grain = cv2.blur(planes[GRAIN], (9, 9))
        picture = np.dstack(
            [
                np.broadcast_to(still, (*area.shape, 3)),
                area * np.interp(grain, LOG, range(256)).clip(1).round().astype(np.uint8),
            ]
        )
        belt = EmptyBelt(
            frame=self.spec,
            frame_size=self.frames[0].shape[1::-1],
            shrink=shrink,
            levels=np.median(planes[:, area > 0], axis=1).tolist(),
            deviations=LEAST_DEVIATIONS[: len(planes)].tolist(),
            limit=LIMITS[0],
            still_png=cv2.imencode(".png", picture)[1].tobytes(),
        )
        for _ in range(2):  # what is taken for belt depends on the deviations
            surface = Surface(belt)
            changes = np.hstack(
                [np.array(surface.compare(each, area, is_frame=True).changes)[:, area > 0] for each in measured]
            )
            deviations = np.maximum(
                np.quantile(np.abs(changes), TAIL, axis=1) / TAIL_DEVIATIONS, LEAST_DEVIATIONS[: len(planes)]
            )
            belt = belt.model_copy(update={"deviations": deviations.tolist()})
        return belt

    def without_phantoms(self, belt: EmptyBelt, sizes: Sizes) -> EmptyBelt:
        """With a limit that takes none of the belt's own marks for an object, nor would if they were twice the size."""
        strict = sizes.model_copy(update={"least": max(SPECK * belt.shrink**2, sizes.least / 2)})
        for limit in LIMITS:
            finder = Finder(belt := belt.model_copy(update={"limit": limit}), sizes if limit == LIMITS[-1] else strict)
            if not (marked := [scene for frame in self.frames if (scene := finder.find(frame)).outlines]):
                return belt
        x, y, width, height = marked[0].box(0)
        raise BeltsightError(
            f"{self.path}: is not empty. {len(marked)} of {len(self.frames)} frames show something like an object, "
            f"such as {width} x {height} pixels at x={x} y={y}. Remove those frames, or leave that out with --roi."
        )


def _belt_area(planes: np.ndarray, roi: tuple[int, ...] | None) -> Mask:
    """The smooth part that most fills the middle of the picture, with those like it and all that lies between."""
    brightness = planes[0]
    rows, columns = brightness.shape
    x, y, width, height = roi or (0, 0, columns, rows)
    allowed = np.zeros((rows, columns), np.uint8)
    allowed[y : y + height, x : x + width] = 1
    steps = steepness(cv2.medianBlur(brightness, 3))
    smooth = allowed & (steps < max(LEAST_EDGE, LIMITS[0] * np.median(steps[allowed > 0])))
    count, parts = cv2.connectedComponents(cv2.morphologyEx(smooth, cv2.MORPH_OPEN, np.ones((5, 5), np.uint8)), None, 4)
    if count < 2:
        return np.zeros_like(allowed)
    central = np.zeros((rows, columns))
    central[y : y + height, x : x + width] = np.outer(*map(np.hanning, central[y : y + height, x : x + width].shape))
    main = 1 + np.bincount(parts.ravel(), central.ravel())[1:].argmax()
    areas = np.bincount(parts.ravel())
    levels = np.bincount(parts.ravel(), brightness.ravel()) / np.maximum(areas, 1)
    is_belt = (areas >= STRIP * areas[main]) & (np.abs(levels - levels[main]) < LOOSE[0])
    is_belt[0] = False
    area = cv2.fillConvexPoly(np.zeros_like(allowed), cv2.convexHull(cv2.findNonZero(is_belt[parts].view("u1"))), [1])
    # A margin along the rails allows for a camera that shakes.
    return (
        cv2.erode(cv2.morphologyEx(area, cv2.MORPH_CLOSE, np.ones((9, 9), np.uint8)), np.ones((3, 3), np.uint8))
        & allowed
    )
