"""Finding objects, on simulated belts."""

import cv2
import numpy as np
import pytest

from edge_runtime import Inspector
from edge_runtime.errors import InferenceError
from edge_runtime.objects.pictures import cut_out, is_cut_out
from trainer.demo.lumps import HEIGHT, WIDTH, SimulatedBelt

Y, X = np.indices((HEIGHT, WIDTH))[..., None]
LIGHTS = {
    "as in training": 1,
    "half the exposure": 0.55,
    "twice the exposure": 1.8,
    "a lamp at one side": 0.6 + 0.8 * X / WIDTH,
    "a soft shadow": 1 - 0.45 * np.exp(-((X - 300) ** 2 + (Y - 200) ** 2) / 60**2),
    "a tint": np.array([1.12, 1, 0.9]),
}


@pytest.fixture(scope="module")
def judge(lump_model):
    return Inspector(lump_model).objects


def lit(frame, light):
    return (frame * light).clip(0, 255).astype(np.uint8)


def with_discs(*discs):
    """An empty belt with grey discs on it: x, y and radius."""
    frame = SimulatedBelt([]).frame(0)
    for x, y, radius in discs:
        cv2.circle(frame, (x, y), radius, (85, 85, 85), -1, cv2.LINE_AA)
    return frame


def centres(scene):
    return np.array([outline.centre for outline in scene.outlines if outline.whole]) * scene.shrink


@pytest.mark.parametrize("light", LIGHTS)
def test_an_empty_belt_has_no_objects_and_a_full_one_has_its_own(judge, light):
    belt, travel = SimulatedBelt(["coal", "gangue"] * 6, seed=3), 520
    assert judge.find(lit(belt.frame(0), LIGHTS[light])).outlines == []
    found = centres(judge.find(lit(belt.frame(travel), LIGHTS[light])))
    true = np.array([(lump.x, lump.y + travel) for lump in belt.lumps])
    distances = np.linalg.norm(found[:, None] - true, axis=2)
    well_inside = (true[:, 1] > 60) & (true[:, 1] < HEIGHT - 60)
    assert well_inside.sum() >= 5
    assert (distances.min(axis=1) < 10).all() and ((distances < 10).sum(axis=0)[well_inside] == 1).all()


def test_objects_that_touch_are_split_and_the_belt_between_them_is_none(judge):
    ring = [(300 + round(70 * np.cos(turn)), 190 + round(70 * np.sin(turn)), 37) for turn in np.arange(6) * np.pi / 3]
    found = centres(judge.find(with_discs(*ring)))
    assert len(found) == 6
    assert np.linalg.norm(found[:, None] - np.array(ring)[:, :2], axis=2).min(axis=0).max() < 6


def test_what_is_cut_by_the_edge_or_cannot_be_split_is_not_inspected_and_nor_is_its_frame(judge):
    heap = with_discs((10, 200, 36))
    cv2.polylines(heap, [np.array([(200, 100), (200, 260), (380, 260)])], False, (85, 85, 85), 60)
    found = judge.inspect(heap)
    assert [(each.verdict, each.score) for each in found.objects] == [("not_inspected", None)] * 2
    assert found.verdict == "not_inspected"


def test_dirt_is_no_object(judge):
    found = judge.inspect(with_discs((100, 100, 2), (300, 200, 3)))
    assert (found.verdict, found.objects) == ("good", [])


def test_a_frame_that_shows_no_belt_gets_no_verdict(judge):
    with pytest.raises(InferenceError, match="No belt"):
        judge.inspect(np.full((HEIGHT, WIDTH, 3), (40, 120, 220), np.uint8))


def test_an_object_s_picture_shows_nothing_of_its_neighbour(judge):
    frame = with_discs((300, 200, 36))
    cv2.circle(frame, (352, 252), 36, (200, 200, 200), -1)
    scene = judge.find(frame)
    picture = cut_out(scene, int(centres(scene)[:, 0].argmin()), judge.spec).pixels
    assert is_cut_out(picture) and not is_cut_out(frame[:96, :96])
    assert (picture > 150).mean() < 0.003 and (picture == 85).mean() > 0.35


def test_too_many_objects_are_refused(judge):
    frame = np.tile(SimulatedBelt([]).frame(0), (4, 3, 1))
    for y, x in np.ndindex(25, 25):
        cv2.circle(frame, (40 + 74 * x, 40 + 60 * y), 10, (110, 110, 110), -1)
    with pytest.raises(InferenceError, match="over 500 objects"):
        judge.find(frame)
