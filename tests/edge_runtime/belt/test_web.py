"""Simulated cloth and a trained model: overlap, size, edges, strips and the wrong product."""

import cv2
import numpy as np
import pytest

from edge_runtime import Inspector
from edge_runtime.belt.edges import joined_regions
from edge_runtime.belt.marks import measure
from edge_runtime.cameras.capture import Capture, Fault
from edge_runtime.cameras.gige import INCOMPLETE
from edge_runtime.cameras.strips import joined
from edge_runtime.config.camera import CameraConfig
from edge_runtime.errors import FrameError
from edge_runtime.model.inspection import Region
from edge_runtime.station.judging import judge_frame
from edge_runtime.station.station import run_station
from tests.support.cloth import covers, new_cloth
from tests.support.stations import station_config
from trainer.demo.cloth import DEFECTS, simulate_cloth


@pytest.fixture
def run(tmp_path, broker, collector, cloth_model):
    def run(frames, **settings):
        (tmp_path / "frames").mkdir()
        for index, frame in enumerate(frames):
            path = tmp_path / "frames" / f"{index:04}.bmp"
            path.write_bytes(b"BM") if frame is None else cv2.imwrite(path, frame)
        camera = {"source": tmp_path / "frames", "model": cloth_model, "mm_per_pixel": 1, "direction": "up"}
        run_station(station_config(tmp_path, broker.url, camera | settings))
        collector.wait_for_status("line", "stopped")
        places = {each["id"]: each["place"] for each in collector.all("defect")}
        places |= {each["defect"]: each["place"] for each in collector.all("extent")}
        return list(places.values()), collector.all("top/status")[-1]

    return run


def with_holes(cloth, places):
    for x, y in places:
        cloth[y : y + 10, x : x + 10] = 35
    return cloth


@pytest.mark.parametrize("travel", [{"mm_per_frame": 51}, {"speed_m_per_min": 30.6, "frame_rate_hz": 10}])
def test_of_overlapping_frames_few_are_inspected_and_nothing_is_lost(run, travel):
    tops = [251, 455, 660, 1400, 2270]
    web = with_holes(new_cloth(0, size=(256, 2296)), [(100, top) for top in tops])
    frames = [None if index == 20 else web[51 * index :][:256] for index in range(41)]
    places, status = run(frames, **travel)
    assert [each["along_mm"] for each in places] == pytest.approx(tops, abs=4)
    assert [each["length_mm"] for each in places] == pytest.approx([10] * 5, abs=3)
    assert (status["inspected_mm"], status["not_inspected_mm"]) == pytest.approx((2296, 0), abs=4)
    assert status["passed_over"] >= 26


@pytest.mark.parametrize("defect", DEFECTS)
def test_a_defect_is_measured_to_three_pixels_or_a_fifth(defect):
    for seed in range(10):
        pixels, [(x, y, width, height)] = simulate_cloth(seed, [defect])
        left, top = x // 16 * 16, y // 16 * 16
        region = (left, top, min(256 - left, width + 24), min(256 - top, height + 24))
        size = max(measure(pixels, region, (0, 0, 256, 256))[2:])
        assert size == pytest.approx(max(width, height), abs=3, rel=0.2)


@pytest.mark.parametrize("size", range(2, 9))
def test_a_speck_is_not_as_large_as_its_cells(size):
    pixels = new_cloth(size)
    pixels[70 : 70 + size, 80 : 80 + size] = 40
    assert measure(pixels, (64, 64, 32, 32), (0, 0, 256, 256)) == pytest.approx((80, 70, size, size), abs=2)


def test_a_yarn_is_measured_to_its_end_far_beyond_its_region():
    pixels = new_cloth(0, size=(256, 600))
    pixels[50:400, 100:103] = 255
    assert measure(pixels, (96, 48, 16, 32), (0, 0, 256, 600)) == pytest.approx((100, 50, 3, 350), abs=2)


def test_a_speck_within_a_large_fault_does_not_stand_for_it():
    pixels = new_cloth(0)
    pixels[70:74, 80:84] = 40
    assert measure(pixels, region := (64, 32, 32, 160), (0, 0, 256, 256)) == region


def test_a_broad_streak_is_a_defect_and_cloth_full_of_faults_is_another_product(cloth_model):
    inspector, camera = Inspector(cloth_model), CameraConfig(source="usb:0")
    for seed, width in enumerate((3, 8, 20, 40)):
        streaked = new_cloth(seed)
        streaked[:, 100 : 100 + width] = 0
        found = judge_frame(inspector, streaked, camera)
        assert (found.inspection.verdict, found.is_foreign) == ("defect", False)
        dotted = with_holes(new_cloth(seed), [(x, y) for x in range(3, 256, 21) for y in range(3, 256, 21)])
        assert judge_frame(inspector, dotted, camera).is_foreign


def on_a_table(cloth, near, far, level):
    cloth[:, :near] = cloth[:, far:] = level
    return cloth


@pytest.mark.parametrize("level", [20, 250])
def test_edges_that_wander_raise_no_alarm_and_a_hole_beside_one_is_found(cloth_model, level):
    inspector = Inspector(cloth_model)
    camera = CameraConfig(source="usb:0", mm_per_pixel=0.5, edge_margin_mm=3)
    for near in range(8, 40, 5):
        frame = on_a_table(new_cloth(near, size=(560, 256)), near, near + 500, level)
        found = judge_frame(inspector, frame, camera)
        assert (found.inspection.verdict, found.edges[:2]) == ("good", pytest.approx((near, near + 500), abs=1))
        found = judge_frame(inspector, with_holes(frame, [(near + 20, 100)]), camera)
        assert covers(found.inspection.regions[0].box, near + 25, 105)
    for seed in range(20):
        dimmed = new_cloth(seed) * np.minimum(1, np.linspace(0.3, 3, 256))[:, None] ** (seed % 2)
        with pytest.raises(FrameError, match="left edge is not seen"):
            judge_frame(inspector, on_a_table(dimmed.astype(np.uint8), 0, 240, level), camera)


def test_regions_are_joined_across_views_but_not_within_one():
    def view(*spans):
        return [Region(box=(left, 0, width, 8), label=str(score), score=score) for left, width, score in spans]

    views = [view((0, 20, 1), (10, 20, 2), (90, 10, 3)), view((200, 9, 4)), view((100, 100, 5))]
    assert joined_regions(views) == view((90, 119, 5), (10, 20, 2), (0, 20, 1))


def test_places_across_are_from_the_edge(run):
    frames = [on_a_table(new_cloth(near, size=(320, 256)), near, near + 280, 20) for near in (10, 18, 26)]
    frames = [with_holes(frame, [(near + 10, 100)]) for frame, near in zip(frames, (10, 18, 26), strict=True)]
    places, _ = run(frames, edge_margin_mm=3, mm_per_frame=256)
    assert [each["across_mm"] for each in places] == pytest.approx([10] * 3, abs=1.5)


def test_cloth_of_another_colour_is_a_gap(run, collector):
    frames = [new_cloth(0), *(new_cloth(seed)[..., ::-1] for seed in range(1, 13)), new_cloth(13, "hole")]
    places, status = run([*frames[:-1], new_cloth(14), frames[-1]], mm_per_frame=256)
    assert {gap["reason"] for gap in collector.all("gap")} == {"wrong_product"}
    assert (len(places), status["not_inspected"], status["not_inspected_mm"]) == (2, 10, 2560)


def test_strips_are_joined_up_to_the_last_line(run):
    web = with_holes(new_cloth(0, size=(256, 1000)), [(100, 251), (30, 970)])
    places, status = run(np.split(web, 50), line_scan=True, mm_per_frame=224)
    assert [each["along_mm"] for each in places] == pytest.approx([251, 970], abs=2)
    assert (status["inspected_mm"], status["not_inspected_mm"]) == (1000, 0)


@pytest.mark.parametrize("height", [1, 3, 25])
def test_a_lost_strip_loses_only_the_frames_that_hold_it(height):
    camera, lines = (
        CameraConfig(source="usb:0", line_scan=True, mm_per_pixel=1, mm_per_frame=8),
        np.arange(150)[:, None],
    )
    strips = (Capture(INCOMPLETE if top == 75 else lines[top:][:height], top, top) for top in range(0, 150, height))
    for top, frame in zip([*range(0, 140, 8), 140], joined(strips, camera, 10), strict=True):
        assert isinstance(frame.content, Fault) == (65 < top < 75 + height)
        assert isinstance(frame.content, Fault) or frame.content[:, 0].tolist() == list(range(top, top + 10))
