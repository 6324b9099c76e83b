"""Learning from good photos whether they show a part, what it looks like, and how it may lie."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_runtime.errors import BeltsightError
from edge_runtime.frames.prepare import FrameSpec
from trainer.backbones.grid import CELL, WINDOW_CELLS
from trainer.data.audit import read_pixels
from trainer.features.outline import is_enclosed, is_single, layout, outline, repetition
from trainer.features.pose import COARSE, Picture, Pose, Reference, appearances, find_poses
from trainer.features.table import at_most
from trainer.progress import in_parallel, silent

MAX_PHOTOS, REPEAT_PHOTOS = 40, 10
LEAST_SIDE = 32
THUMBNAIL, LARGEST_THUMBNAIL, REFERENCE = 128, 288, 100
"""The usual and the greatest length of a thumbnail, and the length that a part should have in it."""
MARGIN = 0.07
"""The background that is kept around a part, as a share of its length."""
CORE = 0.7
"""Without a plain background, the middle share of each side is taken for the part."""
SLIGHT_TURN, LEAST_TURN = math.radians(15), math.radians(5)
TURN_ROOM = 1.3
"""A good part may be turned this many times as far as any in the photos."""
TURNED_SHARE, TURNING_GAIN = 0.15, 0.65
"""Parts come turned if, for this share of the photos, turning leaves at most TURNING_GAIN of the mismatch."""
ROUNDS = 2
ISOLATED_SHARE, LEAST_AREA = 0.8, 0.02
"""A part is on a plain background if this share of the photos show an outline whose box has LEAST_AREA of them."""
LAYOUT_CONTRAST, LAYOUT_SHARE, REPEATS = 6, 0.4, 0.85
"""A part that fills the frame has a layout of this many levels, which is this share of each photo's, and unique."""
FIXED_SHAPE, FIXED_VARIANTS = 0.72, 0.9
"""Parts have a fixed shape if all share so much of their layout, or if each is so like another."""
RARE = 0.15
"""What lies beside a part of fixed shape in no more than this share of the photos does not belong to it."""
ONE_WINDOW = 1.5 * WINDOW_CELLS * CELL
"""A surface's model sees a frame this small whole, so a product of no fixed shape gains nothing as a part."""
LOST = 0.5
"""No part is found where the match is under this share of a poor good photo's."""


@dataclass(frozen=True)
class Part:
    """A reference, for thumbnails that are `step` times smaller than the frame."""

    reference: Reference
    step: int
    least_match: float
    fixed_shape: bool
    core: tuple[float, float]
    """The height and width of the reference without the part's surroundings."""

    @property
    def min_side(self) -> int:
        """The shortest side of a frame that can be searched."""
        return 2 * COARSE * self.step


@dataclass(frozen=True)
class _Aligned:
    """The appearances of some photos, and where a reference of `size` (width, height) lies in each."""

    pictures: list[Picture]
    poses: list[Pose]
    size: tuple[int, int]

    @property
    def cuts(self) -> list[Picture]:
        return [pose.cut(picture, self.size) for pose, picture in zip(self.poses, self.pictures, strict=True)]

    @property
    def mean(self) -> Picture:
        return np.asarray(np.mean(self.cuts, axis=0), np.float32)

    @property
    def matches(self) -> NDArray[np.floating]:
        return np.array([pose.match for pose in self.poses])

    @property
    def angles(self) -> NDArray[np.floating]:
        """From -pi to pi."""
        return np.angle(np.exp(1j * np.array([pose.angle for pose in self.poses])))

    def moved(self, shift: NDArray[np.floating], angle: float, size: tuple[int, int]) -> "_Aligned":
        return _Aligned(self.pictures, [pose.moved(shift, angle) for pose in self.poses], size)

    def upright(self) -> "_Aligned":
        """With the reference turned as the usual part is."""
        return self.moved(np.zeros(2), -float(np.median(self.angles)), self.size)

    def realigned(self, turn: float) -> "_Aligned":
        return replace(self, poses=find_poses(Reference(self.mean, turn), self.pictures))


def find_part(photos: Sequence[Path], frame: FrameSpec, size: tuple[int, int], forced: bool) -> Part | None:
    """The part in good `photos` of this width and height. None if they show a surface, unless it is `forced`."""
    size = frame.roi[2:] if frame.roi else size
    if min(size) < LEAST_SIDE:
        if forced:
            raise BeltsightError(f"--product part needs photos, or a --roi, of {LEAST_SIDE} pixels a side or more.")
        return None
    photos = [photos[index] for index in at_most(np.arange(len(photos)), MAX_PHOTOS)]
    step = max(1, min(round(max(size) / THUMBNAIL), min(size) // 16))
    pictures = _appearances(photos, frame, step)
    masks = [mask for mask in map(_enclosed_outline, pictures) if mask is not None]
    boxes = np.array([cv2.boundingRect(mask.view("u1"))[2:] for mask in masks]).reshape(-1, 2) * step
    large = boxes.prod(axis=1) >= (0 if forced else LEAST_AREA * math.prod(size))
    isolated = bool(large.sum() >= ISOLATED_SHARE * len(pictures))
    if not (isolated or forced or np.median([layout(picture).std() for picture in pictures]) > LAYOUT_CONTRAST):
        return None
    if isolated:
        closer = max(1, round(np.median(boxes.max(axis=1)) / REFERENCE), math.ceil(max(size) / LARGEST_THUMBNAIL))
        if closer < step:
            step, pictures = closer, _appearances(photos, frame, closer)

    aligned, turn = _aligned_as_they_come(pictures, isolated)
    if not isolated:
        if not (forced or _has_layout(aligned)):
            return None
        if (mask := _enclosed_outline(aligned.mean)) is not None:  # a belt's pattern is evened out in the mean
            aligned = _cropped(aligned, mask, turn)
    shared, twinned = _likeness(aligned)
    fixed_shape = shared > FIXED_SHAPE or twinned > FIXED_VARIANTS
    scattered = isolated and np.mean(list(map(is_single, masks))) < 0.5
    if not (fixed_shape or forced) and (scattered or max(size) <= ONE_WINDOW):
        return None

    if isolated:
        turn = turn if fixed_shape else math.pi
        aligned = _cropped(aligned, _common_outline(aligned, RARE if fixed_shape else 0), turn)
    aligned = aligned.realigned(turn)
    margins = 2 * MARGIN / (1 + 2 * MARGIN) * max(aligned.size)
    width, height = (side - margins if isolated or mask is not None else CORE * side for side in aligned.size)
    least_match = LOST * float(np.quantile(aligned.matches, 0.15))
    return Part(Reference(aligned.mean, turn), step, least_match, fixed_shape, (height, width))


def _enclosed_outline(picture: Picture) -> NDArray[np.bool_] | None:
    mask = outline(picture)
    return mask if mask is not None and is_enclosed(mask) else None


def _appearances(photos: Sequence[Path], frame: FrameSpec, step: int) -> list[Picture]:
    """Of what is inspected in each photo, shrunk `step` times as the model will shrink it."""

    def thumbnail(photo: Path) -> Picture:
        pixels = read_pixels(photo, frame)
        x, y, width, height = frame.roi or (0, 0, pixels.shape[1], pixels.shape[0])
        columns, rows = (max(2 * COARSE, side // step) for side in (width, height))
        inspected = pixels[y : y + rows * step, x : x + columns * step]
        small = cv2.resize(inspected, (columns, rows), interpolation=cv2.INTER_AREA)
        return small.reshape(rows, columns, -1).astype(np.float32)

    return appearances(in_parallel(thumbnail, photos, silent, ""))


def _aligned_as_they_come(pictures: list[Picture], isolated: bool) -> tuple[_Aligned, float]:
    """The photos aligned, and how far either way a good part may be turned: pi for any angle."""
    seed = _seed(pictures, isolated)
    free, still = (_congealed(seed, pictures, turn) for turn in (math.pi, SLIGHT_TURN))
    turned = 1 - free.matches < TURNING_GAIN * (1 - still.matches) - 0.005
    turned |= np.abs(still.angles) > 0.99 * SLIGHT_TURN
    if turned.mean() < TURNED_SHARE:
        aligned = still.upright()
        angles = np.sort(np.abs(aligned.angles))[-2:][0]  # one photo may be a stray
    else:
        usual = float(np.angle(np.exp(1j * free.angles).sum()))
        aligned = free.moved(np.zeros(2), -usual, free.size)
        angles = np.abs(aligned.angles).max()
    turn = max(LEAST_TURN, TURN_ROOM * float(angles))
    return aligned, turn if turn < math.pi / 2 else math.pi


def _seed(pictures: list[Picture], isolated: bool) -> Picture:
    """The first reference: the part in the photo whose levels are the most usual."""
    levels = np.array([[*each.mean(axis=(0, 1)), *each.std(axis=(0, 1))] for each in pictures])
    for index in np.argsort(np.abs(levels - np.median(levels, axis=0)).sum(axis=1)):
        picture = pictures[index]
        if not isolated:
            return picture
        if (mask := outline(picture)) is not None:
            centre, _, size = _box_around(mask, turning=False)
            return Pose(centre, 0).cut(picture, size)
    return pictures[0]


def _congealed(seed: Picture, pictures: list[Picture], turn: float) -> _Aligned:
    """Aligned with the seed, and then with their own mean, which has no one photo's quirks."""
    aligned = _Aligned(pictures, find_poses(Reference(seed, turn), pictures), (seed.shape[1], seed.shape[0]))
    for _ in range(ROUNDS - 1):
        aligned = (aligned if turn == math.pi else aligned.upright()).realigned(turn)
    return aligned


def _has_layout(aligned: _Aligned) -> bool:
    """Whether the photos are more like each other than like their own shifted copies, which a surface's are not."""
    # A poor alignment blurs a pattern out of the mean, but not out of each photo.
    own = float(np.median([repetition(layout(picture)) for picture in aligned.pictures[:REPEAT_PHOTOS]]))
    repeats = max(repetition(layout(aligned.mean)), own)
    return repeats < REPEATS and _likeness(aligned)[0] > max(repeats, LAYOUT_SHARE)


def _likeness(aligned: _Aligned) -> tuple[float, float]:
    """The share of a photo's layout that all have, and a usual photo's correlation with the one most like it."""
    layouts = np.array([layout(cut).ravel() for cut in aligned.cuts])
    shared = (len(layouts) * layouts.mean(axis=0).var() / (layouts.var() + 1e-9) - 1) / max(len(layouts) - 1, 1)
    layouts /= np.linalg.norm(layouts, axis=1, keepdims=True) + 1e-9
    return float(shared), float(np.median((layouts @ layouts.T - np.eye(len(layouts))).max(axis=1)))


def _common_outline(aligned: _Aligned, rare: float) -> NDArray[np.bool_]:
    """Around the reference's centre, what belongs to the part in more than one photo, and than the share `rare`."""
    side = 2 * max(aligned.size)
    masks = []
    for pose, picture in zip(aligned.poses, aligned.pictures, strict=True):
        if (mask := outline(picture)) is not None:
            # The frame's edge is cleared, or an outline that touches it would run on to the end of the cut.
            masks.append(pose.cut(np.pad(mask[1:-1, 1:-1], 1).astype("f"), (side, side))[..., 0])
    if not masks:
        return np.zeros((side, side), bool)
    return np.asarray(np.mean(masks, axis=0) > max(rare, min(0.5, 1.5 / len(masks))))


def _cropped(aligned: _Aligned, mask: NDArray[np.bool_], turn: float) -> _Aligned:
    """With the reference drawn around `mask`, which has the same centre."""
    if not mask.any():
        return aligned
    centre, angle, size = _box_around(mask, turning=turn == math.pi)
    return aligned.moved(centre - np.array(mask.shape[::-1]) / 2, angle, size)


def _box_around(mask: NDArray[np.bool_], turning: bool) -> tuple[NDArray[np.floating], float, tuple[int, int]]:
    """The centre, angle and size of a box with a margin: the smallest if it may be `turning`, and else upright."""
    points = np.argwhere(mask)[:, ::-1].astype("f") + 0.5
    centre, size, degrees = (points.min(axis=0) + points.max(axis=0)) / 2, np.ptp(points, axis=0), 0.0
    if turning:
        middle, sides, degrees = cv2.minAreaRect(points)
        centre, size = np.array(middle), np.array(sides)
    width, height = np.maximum(size + 2 * MARGIN * size.max(), 16).round().astype(int).tolist()
    return centre, math.radians(degrees), (width, height)
