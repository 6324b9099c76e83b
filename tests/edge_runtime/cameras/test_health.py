import numpy as np
import pytest

from edge_runtime.cameras.capture import Capture
from edge_runtime.cameras.health import FreezeDetector, is_black
from tests.support.spot_model import spot_frame


def at(frame, now_s):
    return Capture(frame, now_s, now_s)


def test_a_repeated_frame_is_marked_and_then_frozen_since_its_first_showing():
    detector, frame = FreezeDetector(after_s=2), spot_frame()
    checked = [detector.check(at(frame.copy(), now_s)) for now_s in (10, 11, 12, 13)]
    assert [capture.repeated for capture in checked] == [False, True, True, True]
    assert [(capture.content.reason, capture.content.since_s) for capture in checked[2:]] == [
        ("frozen", 10),
        ("frozen", None),
    ]
    assert checked[1].content.shape == (64, 64)
    assert not detector.check(at(spot_frame(seed=1), 14)).repeated


def test_a_stopped_belt_with_the_faintest_noise_is_not_frozen():
    detector, rng = FreezeDetector(after_s=2), np.random.default_rng(0)
    for now_s in range(60):
        frame = spot_frame()
        frame[rng.integers(64, size=3), rng.integers(64, size=3)] += 1
        assert not detector.check(at(frame, now_s)).repeated


def test_a_lens_cap_is_black_and_a_part_on_a_black_belt_is_not():
    capped = np.random.default_rng(0).integers(0, 12, (64, 64), np.uint8)
    capped[5, 5] = 255  # a hot pixel
    assert is_black(capped, 12, bits=8)
    assert not is_black(capped, 0, bits=8)
    capped[20:26, 20:26] = 90
    assert not is_black(capped, 12, bits=8)


@pytest.mark.parametrize(("level", "black"), [(30, True), (400, False)])
def test_ten_bit_frames_are_judged_by_their_own_range(level, black):
    assert is_black(np.full((64, 64), level, np.uint16), 12, bits=10) == black
