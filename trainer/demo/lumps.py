"""A simulated belt that carries lumps of coal and gangue, and now and then a piece of wood."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from edge_runtime.frames.annotate import save_png
from edge_runtime.frames.prepare import Pixels

WIDTH, HEIGHT = 640, 384
SIDE = 96
"""Of the square that holds a lump."""
RUBBER = 42
STEP_PX = 48


@dataclass(frozen=True)
class Lump:
    """`y` is where its centre lies in the first frame. The belt carries it down, so it starts above the picture."""

    label: str
    x: float
    y: float


class SimulatedBelt:
    """One length of belt with a lump for each of `labels`. It begins and ends empty."""

    def __init__(self, labels: Sequence[str], seed: int = 0, pitch: int = 44) -> None:
        self._rng = rng = np.random.default_rng(seed)
        self.length = HEIGHT + SIDE + pitch * len(labels)
        """How far the belt runs until the last lump has left the picture."""
        self._canvas = _rubber(self.length + 2 * HEIGHT, WIDTH, rng)
        self.lumps: list[Lump] = []
        taken = np.zeros(self._canvas.shape[:2], bool)
        for number, label in enumerate(labels):
            picture, cover = _lump(label, rng)
            top = self.length + HEIGHT - SIDE - 8 - pitch * number
            free = [x for x in range(8, WIDTH - SIDE - 8) if not taken[top : top + SIDE, x : x + SIDE][cover > 0].any()]
            left = int(rng.choice(free))
            _lay(self._canvas, picture, cover, left, top)
            taken[top : top + SIDE, left : left + SIDE] |= cover > 0
            down, across = np.argwhere(cover > 0.5).mean(axis=0)
            self.lumps.append(Lump(label, left + across, top + down - self.length - HEIGHT))

    def frame(self, travel: int) -> Pixels:
        """What the camera sees once the belt has run so many pixels."""
        top = self.length + HEIGHT - travel
        return _shot(self._canvas[top : top + HEIGHT], self._rng)

    def save(self, folder: Path) -> Path:
        """The frames, STEP_PX apart, in `folder`/frames, and the lumps in `folder`/truth.json."""
        for number, travel in enumerate(range(0, self.length + STEP_PX, STEP_PX)):
            save_png(self.frame(travel), folder / "frames" / f"{number:05}.png")
        truth = {"step_px": STEP_PX, "objects": [vars(lump) for lump in self.lumps]}
        (folder / "truth.json").write_text(json.dumps(truth))
        return folder / "frames"


def run_of_mine(count: int) -> list[str]:
    """The labels of so many lumps: mostly coal, every fourth gangue, and now and then wood."""
    return ["wood" if number % 25 == 6 else "gangue" if number % 4 == 1 else "coal" for number in range(count)]


def save_training_set(folder: Path, counts: Mapping[str, int], seed: int = 0) -> tuple[Path, Path]:
    """Class folders with one lump to a photo, and frames of the empty belt."""
    rng = np.random.default_rng([seed, 1])
    for label, count in counts.items():
        for number in range(count):
            view = _rubber(SIDE + 64, SIDE + 64, rng)
            _lay(view, *_lump(label, rng), *rng.integers(16, 48, 2))
            save_png(_shot(view, rng), folder / "photos" / label / f"{number:03}.png")
    for number in range(6):
        save_png(_shot(_rubber(HEIGHT, WIDTH, rng), rng), folder / "empty" / f"{number}.png")
    return folder / "photos", folder / "empty"


def _noise(height: int, width: int, grain: float, rng: np.random.Generator) -> Any:
    """With a deviation of about 1, and patches of about `grain` pixels."""
    coarse = rng.standard_normal((int(height / grain) + 2, int(width / grain) + 2), np.float32)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def _rubber(height: int, width: int, rng: np.random.Generator) -> Any:
    worn = 1.5 * _noise(1, width, 9, rng) + 2 * _noise(height, width, 70, rng)
    return np.repeat((RUBBER + worn + 2 * _noise(height, width, 2.5, rng))[..., None], 3, axis=2)


def _lump(label: str, rng: np.random.Generator) -> tuple[Any, Any]:
    """Its colours and its cover. Coal is black, with facets that glint. Gangue is grey and dull."""
    angles = np.linspace(0, 2 * np.pi, 9, endpoint=False) + rng.uniform(-0.2, 0.2, 9) + rng.uniform(0, 1)
    radii = rng.uniform(0.72, 1, 9) * rng.uniform(36, SIDE / 2 - 2)
    outline = SIDE / 2 + np.column_stack([np.cos(angles), np.sin(angles)]) * radii[:, None]
    cover = cv2.GaussianBlur(cv2.fillPoly(np.zeros((SIDE, SIDE), "f"), [outline.astype(np.int32)], [1]), (3, 3), 0.7)
    broad, fine = _noise(SIDE, SIDE, 14, rng), _noise(SIDE, SIDE, 3, rng)
    if label == "coal":
        tone, colour = rng.uniform(22, 36) + 5 * broad + rng.uniform(45, 70) * (fine - 0.5).clip(0), (1.0, 1.0, 1.0)
    elif label == "gangue":
        tone, colour = rng.uniform(62, 95) + 7 * broad + 4 * fine, (1.0, 1.0, 1.0)
    else:
        tone, colour = 75 + 9 * _noise(1, SIDE, 3, rng) + 3 * fine, (1.0, 2.0, 2.7)
    return tone[..., None] * np.array(colour, np.float32), cover


def _lay(canvas: Any, picture: Any, cover: Any, x: int, y: int) -> None:
    patch = canvas[y : y + SIDE, x : x + SIDE]
    patch *= 1 - 0.25 * cv2.GaussianBlur(cover, (0, 0), 3)[..., None]
    patch += cover[..., None] * (picture - patch)


def _shot(view: Any, rng: np.random.Generator) -> Pixels:
    noise = 1.5 * rng.standard_normal((*view.shape[:2], 1), np.float32)
    return np.asarray((view * rng.uniform(0.95, 1.05) + noise).clip(0, 255), np.uint8)
