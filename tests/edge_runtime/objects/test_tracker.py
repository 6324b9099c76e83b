"""Each object is known again, and no other is taken for it. The scenes are drawn, so that many can be tried."""

import random
from collections import defaultdict

import cv2
import numpy as np
import pytest

from edge_runtime.objects.finder import Scene
from edge_runtime.objects.outlines import EDGE, Outline
from edge_runtime.objects.tracker import ObjectTracker

SIDE = 120
SMALL = np.zeros((SIDE, SIDE), np.uint8)
HEADINGS = [(0, 1), (0, -1), (1, 0), (-1, 0)]


def scene_of(discs):
    """The scene of discs (x, y, radius, tone), and which of them each outline is."""
    outlines, traits, shown = [], [], []
    for number, (x, y, radius, tone) in enumerate(discs):
        if not (-radius < x < SIDE + radius and -radius < y < SIDE + radius):
            continue
        whole = cv2.circle(SMALL.copy(), (round(x), round(y)), radius, 1, -1)
        if (area := int(whole.sum())) >= 12:
            left, top, width, height = cv2.boundingRect(whole)
            cut = left < EDGE, top < EDGE, left + width > SIDE - EDGE, top + height > SIDE - EDGE
            centre = tuple(np.argwhere(whole).mean(axis=0)[::-1] + 0.5)
            mask = whole[top : top + height, left : left + width]
            outlines.append(
                Outline((left, top, left + width, top + height), mask, None, area, centre, cut, False, False)
            )
            traits.append([np.log(max(width, height)), 0, tone, 0])
            shown.append(number)
    return Scene(SMALL, SMALL, 1, (0,), outlines, np.reshape(traits, (-1, 4))), shown


def ids_by_object(objects, travels, heading=(0, 1), times=None, stuck=(), velocity=None):
    """`objects` are (along, across, radius, tone), and enter the picture once the belt has run `along`."""
    tracker, ids, (dx, dy) = ObjectTracker(velocity), defaultdict(set), heading
    for at, travel in zip(times or range(len(travels)), travels, strict=True):
        ways = [(travel - along - radius - SIDE / 2, across, radius, tone) for along, across, radius, tone in objects]
        discs = [
            (SIDE / 2 + way * dx if dx else across, SIDE / 2 + way * dy if dy else across, *rest)
            for way, across, *rest in ways
        ]
        scene, shown = scene_of([*discs, *stuck])
        for index, track in tracker.update(scene, at).tracks.items():
            track.looks += scene.outlines[index].whole
            ids[shown[index]].add(track.id)
    return [ids[number] for number in range(len(objects) + len(stuck))]


def assert_one_each(ids):
    assert [len(each) for each in ids] == [1] * len(ids)
    assert len(set().union(*ids)) == len(ids)


def lumps(rng, count, pitch):
    found = []
    while len(found) < count:
        new = (
            10 + pitch * (len(found) + rng.random()),
            rng.uniform(14, SIDE - 14),
            rng.randint(6, 10),
            rng.uniform(3, 5),
        )
        if all(np.hypot(new[0] + new[2] - old[0] - old[2], new[1] - old[1]) > new[2] + old[2] + 2 for old in found):
            found.append(new)
    return found


def on_a_troubled_belt(seed):
    rng, travels, speed = random.Random(seed), [0.0], 10
    objects = lumps(rng, 12, rng.choice([10, 30, 70]))
    while travels[-1] < objects[-1][0] + 2 * SIDE:
        speed = rng.choice([0, 0, -4, 3, 10, 10, 22]) if rng.random() < 0.15 else speed
        travels.append(travels[-1] + speed)
        speed = 10 if speed < 0 and travels[-1] < max(travels) - 25 else speed
    kept = [number for number in range(len(travels)) if number % 5 != 3 or rng.random() < 0.5]
    times = kept if seed % 2 else None  # a folder does not tell that a frame is missing
    return ids_by_object(objects, [travels[number] for number in kept], HEADINGS[seed // 2 % 4], times)


def test_each_lump_has_its_own_track_when_the_belt_stops_runs_back_and_changes_speed_and_frames_are_lost():
    """A belt that jerks while only a sliver of an object shows cannot be followed. That object is then seen twice."""
    ids = [each for seed in range(60) for each in on_a_troubled_belt(seed)]
    assert len(set().union(*ids)) == sum(map(len, ids))
    assert np.mean([len(each) == 1 for each in ids]) > 0.99


@pytest.mark.parametrize("pitch", [24, 60, 150, 400])
def test_equal_parts_in_a_row_are_each_new(pitch):
    parts = [(10 + pitch * number, 60, 8, 4) for number in range(6)]
    assert_one_each(ids_by_object(parts, range(0, 6 * pitch + SIDE, 9)))


def test_equal_parts_that_come_after_a_long_gap_are_not_taken_for_those_before_it():
    parts, frames = [(30 * number, 60, 8, 4) for number in range(20)], [*range(15), *range(44, 60)]
    seen = [each for each in ids_by_object(parts, [10 * frame for frame in frames], times=frames) if each]
    assert_one_each(seen)


def test_a_known_speed_tells_equal_parts_apart_that_move_by_more_than_half_their_pitch():
    parts = [(30 * number - SIDE, 60, 8, 4) for number in range(12)]
    assert_one_each(ids_by_object(parts, range(0, 400, 22), velocity=np.array([0, 22.0])))


def test_something_stuck_in_the_picture_is_one_object_and_does_not_stop_the_others():
    objects = [(10 + 70 * number, 30, 8, 3 + number / 4) for number in range(6)]
    assert_one_each(ids_by_object(objects, range(0, 560, 14), stuck=[(90, 60, 7, 3)]))


def test_frames_that_have_nothing_in_common_share_no_object():
    rng, tracker, ids = random.Random(1), ObjectTracker(), []
    for number in range(20):
        scene, _ = scene_of(
            [(along + radius, across, radius, tone) for along, across, radius, tone in lumps(rng, 5, 16)]
        )
        ids += [track.id for track in tracker.update(scene, number).tracks.values()]
    assert len(set(ids)) == len(ids) == 100
