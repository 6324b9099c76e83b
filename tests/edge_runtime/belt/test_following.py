"""A simulated web passes a camera, frame by frame, through the real station."""

import cv2
import numpy as np
import pytest

from edge_runtime.belt.geometry import Patch
from edge_runtime.belt.tracker import Sighting, Tracker
from edge_runtime.errors import BeltsightError
from edge_runtime.station.station import run_station
from tests.support.stations import station_config, write_frames

VIEW, STEP = 192, 30
GEOMETRY = {"mm_per_pixel": 0.5, "frame_rate_hz": 10, "speed_m_per_min": STEP * 0.5 * 10 * 60 / 1000}
TURNS = {"up": 0, "left": 1, "down": 2, "right": 3}


def web(texture, marks):
    """(along, across) pixels. Marks are (along, across, length)."""
    rng = np.random.default_rng(0)
    along = np.arange(3000)[:, None]
    cloth = {
        "irregular": 40 * cv2.GaussianBlur(rng.normal(size=(3000, 128)), (0, 0), 1.5),
        "periodic": 20 * np.sin(along * 2 * np.pi / 10) * np.ones(128),
        "plain": np.zeros((3000, 128)),
    }[texture] + 100
    for top, left, length in marks:
        cloth[top : top + length, left : left + 6] = 250
    return cloth


@pytest.fixture
def inspect(tmp_path, broker, collector):
    def run(cloth, steps, direction="up", rails=False, **settings):
        rng = np.random.default_rng(1)
        (tmp_path / "frames").mkdir()
        light = np.linspace(0, 15, VIEW)[:, None]
        for index, top in enumerate(np.cumsum([0, *steps])):
            frame = (cloth[top : top + VIEW] + light + rng.normal(0, 2, (VIEW, 128))).clip(0, 255).astype(np.uint8)
            if rails:
                frame[:, 50:] = np.random.default_rng(2).integers(0, 180, (VIEW, 1)) + rng.integers(0, 4, (VIEW, 78))
            cv2.imwrite(str(tmp_path / "frames" / f"{index:04}.bmp"), np.rot90(frame, TURNS[direction]))
        camera = {"source": tmp_path / "frames", "direction": direction} | GEOMETRY | settings
        run_station(station_config(tmp_path, broker.url, camera))
        collector.wait_for_status("line", "stopped")
        return collector.all("defect")

    return run


@pytest.mark.parametrize("direction", TURNS)
def test_each_defect_gives_one_event_at_its_place(inspect, collector, direction):
    marks = [(300, 20, 6), (300, 100, 6), (380, 20, 6), (900, 60, 6)]
    events = inspect(web("irregular", marks), [STEP] * 40, direction)
    assert sorted(event["place"]["along_mm"] for event in events) == pytest.approx([150, 150, 190, 450], abs=8)
    assert all(len(event["regions"]) == 1 for event in events)
    assert not collector.all("extent")


@pytest.mark.parametrize("texture", ["irregular", "periodic", "plain"])
def test_a_defect_stays_one_while_the_belt_is_stopped(inspect, texture):
    events = inspect(web(texture, [(300, 20, 6), (700, 20, 6)]), [STEP] * 7 + [0] * 40 + [STEP] * 25)
    assert [event["place"]["along_mm"] for event in events] == pytest.approx([150, 350], abs=20)


@pytest.mark.parametrize("texture", ["irregular", "plain"])
def test_the_machines_frame_in_the_picture_is_not_taken_for_a_stop(inspect, texture):
    marks = [(100 + 150 * turn, 20, 6) for turn in range(5)]
    events = inspect(web(texture, marks), [STEP] * 7 + [0] * 20 + [STEP] * 15, rails=True)
    assert [event["place"]["along_mm"] for event in events] == pytest.approx([50, 125, 200, 275, 350], abs=10)


def test_a_belt_that_slows_down_is_followed(inspect):
    steps = [STEP] * 5 + list(range(STEP, 0, -3)) + [0] * 5 + [7] * 30 + [STEP] * 20
    events = inspect(web("irregular", [(400, 20, 6), (1000, 20, 6)]), steps)
    assert [event["place"]["along_mm"] for event in events] == pytest.approx([200, 500], abs=10)


@pytest.mark.parametrize("texture", ["irregular", "plain"])
def test_a_long_defect_is_reported_at_once_and_its_whole_length_later(inspect, collector, texture):
    [event] = inspect(web(texture, [(300, 20, 1000)]), [STEP] * 50)
    [extent] = collector.all("extent")
    assert event["frame"] in (4, 5) and extent["defect"] == event["id"]
    assert extent["place"]["along_mm"] == pytest.approx(150, abs=8)
    assert extent["place"]["length_mm"] == pytest.approx(500, abs=16)


def test_a_repeating_defect_is_not_taken_for_a_stop(inspect):
    marks = [(80 + 250 * turn, 20, 6) for turn in range(8)]
    assert len(inspect(web("irregular", marks), [250] * 7, speed_m_per_min=250 * 0.5 * 10 * 60 / 1000)) == 8


def test_without_a_speed_every_defective_frame_is_an_event(inspect):
    events = inspect(web("irregular", [(100, 20, 6)]), [STEP] * 5, speed_m_per_min=None)
    assert [event["frame"] for event in events] == [0, 1, 2, 3]
    assert events[0]["place"] == {"across_mm": 10, "length_mm": 3, "width_mm": 3}


def test_a_video_gives_its_own_frame_rate(tmp_path, broker, collector):
    cloth, size = web("irregular", [(300, 20, 6)]).clip(0, 255).astype(np.uint8), (128, VIEW)
    video = cv2.VideoWriter(str(tmp_path / "web.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 10, size, isColor=False)
    for index in range(20):
        video.write(cloth[index * STEP : index * STEP + VIEW])
    video.release()
    settings = {"source": tmp_path / "web.avi", "direction": "up", "frame_rate_hz": None, "measure_motion": False}
    assert run_station(station_config(tmp_path, broker.url, GEOMETRY | settings)).defects == 1
    assert collector.wait_for("defect")[0]["place"]["along_mm"] == pytest.approx(150, abs=8)


def test_a_folder_needs_a_frame_rate_to_follow_the_belt(tmp_path):
    camera = {"source": write_frames(tmp_path / "frames", "x"), "mm_per_pixel": 1, "speed_m_per_min": 9}
    with pytest.raises(BeltsightError, match="Set frame_rate_hz"):
        run_station(station_config(tmp_path, "mqtt://127.0.0.1:1", camera))


def test_frames_without_regions_give_one_event_for_each_pictures_length_and_label():
    tracker, new = Tracker(1, []), []
    for front, label in [(0, "rock"), (50, "rock"), (100, "coal"), (150, "coal"), (190, "coal"), (230, "coal")]:
        view = Patch(front, front + 100, 0, 100)
        new += tracker.update(view, [Sighting(view, (label,), 1, located=False)], measured=False)
        assert not tracker.take_revised(view)
    assert [is_new for _, is_new in new] == [True, False, True, False, False, True]


def test_a_label_and_a_score_are_revised_as_more_comes_into_view():
    tracker, revisions = Tracker(1, []), []
    views = [
        (0, 100, "stain", 4),
        (20, 120, "hole", 9),
        (40, 120, "hole", 12),
        (60, 120, "stain", 7),
        (110, 120, "tear", 20),
    ]
    for front, back, label, score in views:
        view = Patch(front, front + 100, 0, 100)
        tracker.update(view, [Sighting(Patch(max(front, 95), back, 0, 10), (label,), score)], measured=True)
        revisions += [track.best for track in tracker.take_revised(view)]
    revisions += [track.best for track in tracker.take_revised(None)]
    assert [(each.labels, each.score, each.patch.length) for each in revisions] == [
        (("hole",), 9, 25),
        (("hole",), 12, 25),
    ]


def test_two_defects_one_frames_travel_apart_are_two(inspect):
    events = inspect(
        web("plain", [(304, 20, 6), (304 + 64, 20, 6)]), [64] * 8, measure_motion=False, frame_rate_hz=STEP * 10 / 64
    )
    assert [event["place"]["along_mm"] for event in events] == [152, 184]


def test_each_event_has_the_score_of_its_own_defect(inspect):
    cloth = web("plain", [(100, 20, 6)])
    cloth[100:106, 100:106] = 215
    events = inspect(cloth, [STEP] * 2)
    assert [event["score"] for event in events] == [event["regions"][0]["score"] for event in events]
    assert events[0]["score"] > 245 > events[1]["score"]


@pytest.mark.parametrize("step", [1, 5, 9, 26, 33])
def test_the_length_of_a_belt_that_runs_at_another_speed_is_measured(inspect, step):
    frames = min(300, 900 // step)
    end = 100 + step * frames
    events = inspect(web("irregular", [(end, 20, 6)]), [step] * frames, frame_rate_hz=10)
    assert [event["place"]["along_mm"] for event in events] == pytest.approx([end / 2], abs=8 + end / 200)


def test_belt_that_no_frame_shows_is_a_gap_of_its_own_length(inspect, collector):
    inspect(web("irregular", []), [250] * 3, speed_m_per_min=250 * 0.5 * 10 * 60 / 1000)
    gaps = [(gap["from_mm"], gap["to_mm"], gap["frames"]) for gap in collector.all("gap")]
    assert gaps == [(96, 125, 0), (221, 250, 0), (346, 375, 0)]
    last = collector.all("top/status")[-1]
    assert (last["inspected_mm"], last["not_inspected_mm"]) == (4 * 96, 3 * 29)
