"""Simulated parts: a green board on a belt, with four screws, a chip, and a connector of the board's variant."""

import cv2
import numpy as np

from edge_runtime.frames.annotate import save_png

SIDE = 160
SCREWS = [(46, 58), (114, 58), (46, 102), (114, 102)]
CHIP, CONNECTOR, BARE = (62, 80), (92, 80), (80, 58)
VARIANTS = [((70, 140, 60), (40, 40, 200)), ((150, 90, 40), (40, 210, 220))]
"""The colours of the board and of its connector."""


def belt(rng, zoom=1):
    grain = cv2.GaussianBlur(rng.normal(0, 10, (SIDE * zoom, SIDE * zoom)), (0, 0), 1.2)
    return np.repeat(60 + grain[..., None], 3, axis=2)


def pose(angle=0.0, shift=(0, 0), zoom=1):
    """From a point of the board to the frame, as (2, 3)."""
    matrix = cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), angle, 1)
    matrix[:, 2] += shift
    return matrix * zoom


def board(seed, angle=0.0, shift=(0, 0), fault=None, variant=0, zoom=1):
    """A fault is `missing` (the first screw), `extra` or `speck` (at BARE), `moved` (the chip) or `mixed`."""
    rng, side = np.random.default_rng(seed), SIDE * zoom
    face = np.full((side, side, 3), VARIANTS[variant][0], np.uint8)

    def near(point):
        return np.round((point + rng.normal(0, 0.3, 2)) * zoom).astype(int)

    for screw in [*SCREWS[fault == "missing" :], *[BARE] * (fault == "extra")]:
        cv2.circle(face, near(screw), 6 * zoom, (200, 200, 200), -1, cv2.LINE_AA)
    chip, connector = near(np.add(CHIP, (0, 16 * (fault == "moved")))), near(CONNECTOR)
    cv2.rectangle(face, chip - 6 * zoom, chip + 6 * zoom, (25, 25, 25), -1)
    cv2.rectangle(face, connector - 7 * zoom, connector + 7 * zoom, VARIANTS[variant ^ (fault == "mixed")][1], -1)
    if fault == "speck":
        face[BARE[1] * zoom :, BARE[0] * zoom :][:3, :3] = 230
    cover = cv2.rectangle(np.zeros((side, side), "f"), (32 * zoom, 44 * zoom), (128 * zoom, 116 * zoom), 1, -1)
    matrix = pose(angle + rng.normal(0, 1), shift + rng.normal(0, 1.5, 2), zoom) / [zoom, zoom, 1]
    face, cover = (cv2.warpAffine(x, matrix, (side, side), borderMode=cv2.BORDER_REPLICATE) for x in (face, cover))
    photo = (face * cover[..., None] + belt(rng, zoom) * (1 - cover[..., None])) * rng.normal(1, 0.015)
    return np.clip(photo + 2.5 * rng.standard_normal(face.shape, "f"), 0, 255).astype(np.uint8)


def save_all(folder, photos):
    for number, photo in enumerate(photos):
        save_png(photo, folder / f"{number}.png")
    return folder
