import cv2
import numpy as np
import pytest

from edge_runtime import Inspector
from edge_runtime.errors import FrameError
from edge_runtime.frames.prepare import FrameSpec
from tests.support.spot_model import spot_frame, spot_model

SCENE = spot_frame((8, 8))


def deep(frame, bits):
    """As a sensor of that many bits gives it, with noise in the lowest ones."""
    noise = np.random.default_rng(0).uniform(-0.4, 0, frame.shape)
    return np.round((frame + noise).clip(0) * (2**bits - 1) / 255).astype(np.uint16)


def test_a_plain_frame_is_not_copied():
    assert np.shares_memory(FrameSpec(channels=1).prepare(SCENE), SCENE)


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
def test_a_model_reads_its_own_range_and_eight_bits_alike(bits):
    spec = FrameSpec(channels=1, bits=bits)
    assert np.abs(spec.prepare(deep(SCENE, bits)).astype(int) - spec.prepare(SCENE)).max() <= 1


@pytest.mark.parametrize(("model", "frame"), [(8, 10), (8, 12), (8, 14), (16, 12), (12, 10), (12, 8)])
def test_fewer_bits_are_named_instead_of_turning_black(model, frame):
    with pytest.raises(FrameError, match=f"look black .* {model}-bit photos"):
        FrameSpec(channels=1, bits=model, dimmest_peak=110).prepare(deep(SCENE, frame))


@pytest.mark.parametrize(("model", "frame"), [(10, 12), (12, 14), (12, 16)])
def test_more_bits_are_named_instead_of_turning_white(model, frame):
    with pytest.raises(FrameError, match=f"beyond the {model}-bit range"):
        FrameSpec(channels=1, bits=model).prepare(deep(SCENE, frame))


def test_a_dark_product_is_not_taken_for_missing_bits():
    dark = spot_frame() // 4
    assert np.array_equal(FrameSpec(channels=1, dimmest_peak=30).prepare(deep(dark, 16))[..., 0], dark)
    assert np.array_equal(FrameSpec(channels=1).prepare(dark.astype(np.uint16) * 257)[..., 0], dark)


def test_alpha_is_no_part_of_the_range():
    frame = cv2.cvtColor(deep(SCENE, 12), cv2.COLOR_GRAY2BGRA)
    assert np.array_equal(FrameSpec(channels=1, bits=12).prepare(frame)[..., 0], SCENE)


@pytest.mark.parametrize("spot", [None, (8, 8)])
def test_a_grey_model_gives_every_kind_of_frame_the_same_verdict(spot):
    inspector, frame = Inspector(spot_model()), spot_frame(spot)
    colour = cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR)
    for other in (colour, colour[..., ::-1], cv2.cvtColor(frame, cv2.COLOR_GRAY2BGRA), deep(frame, 16)):
        assert inspector.inspect(other) == inspector.inspect(frame)


def test_a_grey_frame_is_refused_only_where_the_product_has_colour():
    assert FrameSpec(channels=3).prepare(SCENE).shape == (64, 64, 3)
    with pytest.raises(FrameError, match="grey frame"):
        FrameSpec(channels=3, needs_colour=True).prepare(SCENE)


def test_another_size_keeps_its_pixels():
    assert FrameSpec(channels=1).prepare(spot_frame(size=(300, 17))).shape == (17, 300, 1)


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (None, "not NoneType"),
        (SCENE.astype(np.float32), "float32"),
        (np.zeros((64, 64, 2), np.uint8), "shape"),
        (SCENE[:15], "too small"),
        (SCENE[:30], "region of interest"),
    ],
)
def test_what_cannot_be_judged_is_named(frame, cause):
    with pytest.raises(FrameError, match=cause):
        FrameSpec(channels=1, roi=(0, 0, 40, 40)).prepare(frame)
