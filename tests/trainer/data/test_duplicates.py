from dataclasses import replace

import cv2
import numpy as np
import pytest

from edge_runtime.errors import BeltsightError
from trainer.data import likeness
from trainer.data.duplicates import without_duplicates
from trainer.data.example import Example
from trainer.demo.cloth import simulate_cloth

CLOTH = [simulate_cloth(seed, size=(192, 192))[0] for seed in range(9)]


@pytest.fixture
def saved(tmp_path):
    def saved(image, name, label="good"):
        cv2.imwrite(str(tmp_path / name), image)
        return Example(tmp_path / name, (label,), name)

    return saved


@pytest.fixture
def cloth(saved):
    return [saved(image, f"{number}.png") for number, image in enumerate(CLOTH)]


def noisy(image, seed):
    return (image + np.random.default_rng(seed).normal(0, 2, image.shape)).clip(0, 255).astype(np.uint8)


def groups(distinct):
    return len({example.group for example in distinct.examples})


def test_pieces_of_one_cloth_stay_apart(cloth):
    distinct = without_duplicates(cloth)
    assert (distinct.examples, distinct.notes) == (cloth, [])


@pytest.mark.parametrize("count", [0, 1, 2, 3])
def test_the_smallest_sets(cloth, count):
    assert without_duplicates(cloth[:count]).examples == cloth[:count]


def test_exact_copies_are_dropped_in_any_lossless_format(cloth, saved):
    copies = [saved(CLOTH[0], "copy.bmp"), saved(CLOTH[0].astype(np.uint16) * 257, "copy.tif")]
    distinct = without_duplicates(cloth + copies)
    assert distinct.examples == cloth
    assert "copy.bmp" in distinct.notes[0]


def test_a_dropped_copy_leaves_its_boxes_and_ties_its_group(cloth, saved):
    copy = replace(saved(CLOTH[0], "copy.png"), group=cloth[1].group, boxes=((1, 2, 3, 4),))
    first, second, *_ = without_duplicates([*cloth, copy]).examples
    assert (first.group, first.boxes) == (second.group, copy.boxes)


TWINS = {
    "saved as jpeg.jpg": CLOTH[0],
    "enlarged.png": cv2.resize(CLOTH[0], None, fx=1.5, fy=1.5),
    "mirrored.png": CLOTH[0][:, ::-1],
    "turned.png": np.rot90(CLOTH[0]),
    "shot again.png": noisy(1.1 * np.roll(CLOTH[0], (3, -5), axis=(0, 1)), 0),
}


@pytest.mark.parametrize("name", TWINS)
def test_a_near_identical_photo_joins_its_twins_group(cloth, saved, name):
    examples = [*cloth, saved(TWINS[name], name)]
    distinct = without_duplicates(examples)
    assert distinct.examples[0].group == distinct.examples[-1].group
    assert groups(distinct) == len(cloth)
    assert without_duplicates(examples, one_each=True).examples == cloth


@pytest.mark.parametrize("name", ["copy.png", "copy.jpg"])
def test_one_photo_under_two_labels_names_both(cloth, saved, name):
    with pytest.raises(BeltsightError, match=rf"0\.png \(good\) and .*{name} \(hole\) are the same photo"):
        without_duplicates([*cloth, saved(CLOTH[0], name, "hole")])


@pytest.mark.parametrize(("side", "darker", "name"), [(1, 60, "a.png"), (3, 40, "a.jpg"), (30, 2, "a.png")])
def test_the_same_piece_with_a_small_defect_is_no_contradiction(cloth, saved, side, darker, name):
    flawed = CLOTH[0].copy()
    flawed[50 : 50 + side, 50 : 50 + side] -= darker
    distinct = without_duplicates([*cloth, saved(flawed, name, "hole")], one_each=True)
    assert distinct.examples[-1].labels == ("hole",)
    assert distinct.examples[-1].group == distinct.examples[0].group


def checks(seed):
    y, x = np.mgrid[:192, :192] + np.random.default_rng(seed).integers(0, 2, (2, 1, 1)) * 4
    return 90.0 + 80 * ((x // 8 + y // 8) % 2)


def part(kind):
    return cv2.circle(np.full((192, 192), 40, np.uint8), (96, 96), 40 + 12 * kind, 200, -1)


@pytest.mark.parametrize(
    "scene",
    [checks, lambda _: part(0), lambda seed: part(seed % 4), lambda _: CLOTH[0]],
    ids=["periodic cloth", "one pose", "four kinds of part", "one printed pattern"],
)
def test_a_product_that_always_looks_the_same_is_not_joined(saved, scene):
    examples = [saved(noisy(scene(seed), seed), f"{seed}.png") for seed in range(20)]
    assert groups(without_duplicates(examples)) == 20


def test_a_slow_belt_is_cut_into_lengths_that_can_be_held_out(saved):
    web = cv2.GaussianBlur(np.random.default_rng(0).integers(0, 256, (96, 400), np.uint8), (0, 0), 1)
    examples = [saved(web[:, 4 * step : 4 * step + 96], f"{step}.png") for step in range(60)]
    assert 5 <= groups(without_duplicates(examples)) <= 10


def test_the_close_comparisons_grow_with_the_images_and_not_with_the_pairs(monkeypatch):
    rng, compared, match = np.random.default_rng(0), [], likeness._match
    small = [likeness.thumbnail(rng.integers(0, 256, (96, 96), np.uint8)) for _ in range(300)]
    monkeypatch.setattr(likeness, "_match", lambda *pair: compared.append(1) or match(*pair))
    assert list(likeness.twins(small + small)) == [(index, index + 300) for index in range(300)]
    assert len(compared) <= 3 * 300
