"""Simulated woven cloth, with holes, stains and broken yarns."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_runtime.frames.annotate import save_png
from edge_runtime.frames.prepare import Box, Pixels

DEFECTS = ("hole", "stain", "broken yarn")
YARN_PITCH = 6.3
_DYE = np.array([185, 160, 135], np.float32)
_STAIN = np.array([0.55, 0.35, 0.18], np.float32)
"""The share of blue, green and red that oil absorbs."""
_BELT = 35

Light = NDArray[np.float32]


def simulate_cloth(
    seed: int, defects: Sequence[str] = (), size: tuple[int, int] = (256, 256)
) -> tuple[Pixels, list[Box]]:
    """A BGR frame of `size` (width, height), and a box for each of `defects`, which lie side by side."""
    rng = np.random.default_rng(seed)
    width, height = size
    light = _weave(rng, width, height)[..., None] * _DYE
    boxes = []
    for place, defect in enumerate(defects):
        x, y = int(width * (place + rng.uniform(0.25, 0.75)) / len(defects)), int(height * rng.uniform(0.15, 0.85))
        cover = _outline(rng, defect, x, y, size)
        boxes.append(cv2.boundingRect((cover > 0.25).astype(np.uint8)))
        cover = cover[..., None]
        if defect == "stain":
            light *= 1 - cover * _STAIN * rng.uniform(0.7, 1)
        else:  # a hole shows the belt, and a loose yarn lies on top and catches the light
            light += cover * ((_BELT if defect == "hole" else 1.2 * _DYE) - light)
    light = light * rng.uniform(0.93, 1.07) + 2.5 * rng.standard_normal((height, width, 1), np.float32)
    return light.clip(0, 255).astype(np.uint8), [(x, y, w, h) for x, y, w, h in boxes]


def save_cloth_photos(folder: Path, counts: Mapping[str, int], seed: int = 0) -> Path:
    """Class folders as `train` reads them. `counts` is by "good", one of DEFECTS, or several joined by ";"."""
    for label, count in counts.items():
        for _ in range(count):
            pixels, _boxes = simulate_cloth(seed, [] if label == "good" else label.split(";"))
            save_png(pixels, folder / label / f"{seed:05}.png")
            seed += 1
    return folder


def _weave(rng: np.random.Generator, width: int, height: int) -> Light:
    """A plain weave, about 1 at its brightest, whose yarns wander and differ in tone."""

    def yarns(length: int) -> tuple[NDArray[np.int64], Light]:
        position = np.cumsum(1 + 0.03 * rng.standard_normal(length)) / YARN_PITCH + rng.uniform(0, 2)
        number = position.astype(int)
        tone = 1 + 0.025 * rng.standard_normal(number[-1] + 1)
        return number, (np.sin(np.pi * (position % 1)) ** 0.7 * tone[number]).astype(np.float32)

    (warp_number, warp), (weft_number, weft) = yarns(width), yarns(height)
    warp_on_top = (warp_number % 2 == 0) == (weft_number[:, None] % 2 == 0)
    relief = np.where(warp_on_top, warp * (0.75 + 0.25 * weft[:, None]), weft[:, None] * (0.7 + 0.25 * warp))
    cloud = cv2.resize(rng.standard_normal((height // 48 + 2, width // 48 + 2), np.float32), (width, height))
    return np.asarray((0.6 + 0.4 * cv2.GaussianBlur(relief, (0, 0), 0.6)) * (1 + 0.012 * cloud), np.float32)


def _outline(rng: np.random.Generator, defect: str, x: int, y: int, size: tuple[int, int]) -> Light:
    """How much of each pixel the defect covers, from 0 to 1."""
    cover = np.zeros(size[::-1], np.float32)
    if defect == "broken yarn":
        heading = rng.integers(4) * np.pi / 2 + np.cumsum(rng.normal(0, 0.12, 9))
        path = np.cumsum(np.column_stack([np.cos(heading), np.sin(heading)]) * rng.uniform(5, 8), axis=0)
        cv2.polylines(cover, [(path - path.mean(axis=0) + (x, y)).astype(np.int32)], False, 1.0, 2)
        softness = 0.6
    else:
        radius, softness = {"hole": (rng.uniform(4, 8), 0.8), "stain": (rng.uniform(11, 19), 3.5)}[defect]
        angle = np.linspace(0, 2 * np.pi, 11)[:-1]
        corners = np.column_stack([np.cos(angle), np.sin(angle)]) * radius * rng.uniform(0.7, 1.3, (10, 1))
        cv2.fillPoly(cover, [(corners + np.array([x, y])).astype(np.int32)], 1.0)
    return np.asarray(cv2.GaussianBlur(cover, (0, 0), softness), np.float32)
