from dataclasses import replace

import cv2
import numpy as np
import pytest

from edge_runtime.errors import BeltsightError, FrameError
from edge_runtime.frames.prepare import FrameSpec
from trainer.data.audit import audit, read_pixels
from trainer.data.example import Example
from trainer.demo.cloth import simulate_cloth
from trainer.progress import silent

COLOUR = [simulate_cloth(seed, size=(96, 64))[0] for seed in range(4)]
GREY = [cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) for image in COLOUR]


@pytest.fixture
def saved(tmp_path):
    def saved(images):
        for number, image in enumerate(images):
            cv2.imwrite(str(tmp_path / f"{number}.png"), image)
        return [Example(tmp_path / f"{number}.png", ("good",), str(number)) for number in range(len(images))]

    return saved


def deep(image, bits):
    return np.round(image * ((2**bits - 1) / 255)).astype(np.uint16)


def test_plain_photos_need_no_remark(saved):
    audited = audit(examples := saved(COLOUR), silent)
    assert (audited.frame.channels, audited.frame.needs_colour, audited.frame.bits) == (3, True, 8)
    assert (audited.size, audited.examples, audited.notes) == ((96, 64), examples, [])


def test_grey_saved_as_colour_makes_a_grey_model(saved):
    frame = audit(saved([np.dstack([image, image + 1, image]) for image in GREY]), silent).frame
    assert (frame.channels, frame.needs_colour) == (1, False)


def test_grey_photos_among_coloured_ones_are_usable_and_mentioned(saved):
    audited = audit(examples := saved([*COLOUR[:3], GREY[3]]), silent)
    assert read_pixels(examples[3].path, audited.frame).shape == (64, 96, 3)
    assert "3.png" in audited.notes[0]


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
def test_the_range_is_recorded(saved, bits):
    examples = saved([GREY[0], *(deep(image, bits) for image in GREY[1:])])
    frame = audit(examples, silent).frame
    assert frame.bits == bits
    for example, image in zip(examples, GREY, strict=True):
        assert np.array_equal(read_pixels(example.path, frame)[..., 0], image)


def test_a_dark_product_widened_to_sixteen_bits_stays_dark(saved):
    examples = saved([deep(image // 5, 16) for image in GREY])
    assert np.array_equal(read_pixels(examples[0].path, audit(examples, silent).frame)[..., 0], GREY[0] // 5)


@pytest.mark.parametrize("fewer", [10, 12, 14])
def test_two_ranges_in_one_set_are_refused(saved, fewer):
    with pytest.raises(BeltsightError, match=r"0\.png has levels up to .* different bit depths"):
        audit(saved([deep(GREY[0], fewer), *(deep(image, 16) for image in GREY[1:])]), silent)


def test_a_glint_on_a_dark_field_is_not_another_range(saved):
    images = [deep(image // 12, 12) for image in GREY]
    images[0][5, 5] = 4095
    assert audit(saved(images), silent).frame.bits == 12


def test_copies_are_dropped_and_other_sizes_mentioned(saved):
    audited = audit(examples := saved([*GREY[:3], GREY[3][:50], GREY[0]]), silent)
    assert audited.examples == examples[:4]
    assert "4.png" in audited.notes[0] and "not 96 x 64: 1" in audited.notes[1]


def test_a_box_outside_its_photo_is_named(saved):
    with pytest.raises(BeltsightError, match=r"0\.png: its box .* outside"):
        audit([replace(saved(GREY)[0], boxes=((96, 0, 5, 5),))], silent)


def test_complaints_name_the_file(saved):
    examples = saved(GREY)
    with pytest.raises(FrameError, match=r"0\.png: .*too small"):
        read_pixels(examples[0].path, FrameSpec(channels=1, min_side=100))
    examples[2].path.write_bytes(b"")
    with pytest.raises(FrameError, match=r"2\.png: is empty"):
        audit(examples, silent)
