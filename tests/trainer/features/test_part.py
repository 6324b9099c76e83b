"""Telling a part from a surface, and finding its pose. All photos are simulated."""

import math

import cv2
import numpy as np
import pytest

from edge_runtime.errors import BeltsightError
from edge_runtime.frames.prepare import FrameSpec
from tests.support.boards import board, save_all
from trainer.demo.cloth import simulate_cloth
from trainer.features.part import find_part
from trainer.features.pose import appearances, find_poses

SIDE = 400
Y, X = np.indices((SIDE, SIDE))


def found(folder, photos, forced=False):
    photos = [np.clip(photo, 0, 255).astype(np.uint8) for photo in photos]
    paths = sorted(save_all(folder, photos).iterdir())
    return find_part(paths, FrameSpec(channels=3), photos[0].shape[1::-1], forced)


def cloth(seed):
    return simulate_cloth(seed, (), (SIDE, SIDE))[0].astype(float)


def scattered(seed):
    photo = cloth(seed)
    for centre in np.random.default_rng(seed).integers(50, SIDE - 50, (9, 2)):
        cv2.circle(photo, centre, 14, (20, 20, 20), -1)
    return photo


SURFACES = {
    "plain": cloth,
    "under a spotlight": lambda n: (
        cloth(n) * (0.4 + 0.6 * np.exp(-((X - 200) ** 2 + (Y - 200) ** 2) / 20_000))[..., None]
    ),
    "with a selvedge": lambda n: cloth(n) * np.where(X < 50, 0.3, 1)[..., None],
    "chequered": lambda n: cloth(n) * np.where((X // 50 + Y // 50) % 2, 0.5, 1)[..., None],
    "with scattered dots": scattered,
    "standing still": lambda n: cloth(0) + np.random.default_rng(n).normal(0, 2, (SIDE, SIDE, 1)),
    "blank": lambda n: np.full((SIDE, SIDE, 3), 100 + n),
}


@pytest.mark.parametrize("kind", SURFACES)
def test_a_surface_is_no_part(tmp_path, kind):
    assert found(tmp_path, map(SURFACES[kind], range(8))) is None


@pytest.mark.parametrize(("spread", "low", "high"), [(0, 5, 6), (10, 11, 17), (40, 48, 58), (180, 180, 180)])
def test_a_part_may_be_turned_a_little_further_than_in_the_photos(tmp_path, spread, low, high):
    part = found(tmp_path, (board(n, angle) for n, angle in enumerate(np.linspace(-spread, spread, 13))))
    assert low <= round(math.degrees(part.reference.turn)) <= high


def test_a_nearly_symmetric_part_is_found_the_right_way_round(tmp_path):
    part = found(tmp_path, (board(n, 31 * n) for n in range(12)))
    angles = np.arange(0, 360, 25)
    poses = find_poses(part.reference, appearances([board(50, angle, (7, -9)).astype("f") for angle in angles]))
    errors = np.exp(1j * (np.array([pose.angle for pose in poses]) + np.radians(angles)))
    assert np.abs(np.angle(errors / errors[0], deg=True)).max() < 1
    assert min(pose.match for pose in poses) > 0.9


def test_a_part_on_a_patterned_belt_is_cropped(tmp_path):
    def on_pattern(seed):
        rng, photo = np.random.default_rng(seed), board(seed, 40 * seed, (seed % 3 * 8 - 8, 0))
        pattern = cv2.GaussianBlur(rng.normal(0, 130, photo.shape[:2]), (0, 0), 1.2)[..., None]
        return photo + pattern * (np.ptp(photo, axis=2, keepdims=True) < 20) * (np.abs(photo[..., :1] - 60.0) < 15)

    reference = found(tmp_path, map(on_pattern, range(16))).reference
    assert reference.turn == math.pi
    assert reference.appearance[..., 0].size < 0.6 * 160**2


def test_variants_of_opposite_tone_are_one_part(tmp_path):
    def variant(seed):
        return 128 + (board(seed) - 60.0) * (0.6 if seed % 2 else -0.6)

    assert found(tmp_path, map(variant, range(12))).fixed_shape


def test_photos_that_are_too_small_for_a_part_are_refused(tmp_path):
    with pytest.raises(BeltsightError, match="32 pixels a side"):
        found(tmp_path, (board(n)[:20] for n in range(3)), forced=True)
