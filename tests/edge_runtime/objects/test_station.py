"""Loose objects through a real station, a real broker and a mock PLC, on a simulated belt."""

import json
import time
from collections import Counter

import numpy as np
import pytest

from edge_runtime.cameras.capture import Capture
from edge_runtime.errors import BeltsightError
from edge_runtime.events.lines import Narrator
from edge_runtime.events.state import CameraStatus, Stats
from edge_runtime.frames.annotate import save_png
from edge_runtime.monitoring.prometheus import _figures
from edge_runtime.station.preflight import preflight
from edge_runtime.station.station import run_station
from tests.support.belts import events_by_object, is_blown
from tests.support.plc import WRITE_COILS, WRITE_SINGLE_COIL, Plc
from tests.support.servers import wait_until
from tests.support.stations import running, station_config
from trainer.demo.lumps import HEIGHT, WIDTH, SimulatedBelt
from trainer.workflows.train import Settings, train

LABELS = ["coal", "gangue", "coal", "coal", "wood", "gangue", "coal", "gangue", "coal", "coal", "gangue", "coal"]
TURNS = {"down": 0, "right": 1, "up": 2, "left": 3}


@pytest.fixture(scope="module")
def belt():
    return SimulatedBelt(LABELS, seed=5)


def run_over(belt, travels, model, folder, broker, collector, turns=0, **camera):
    """Each lump's events or, unless the belt is known to run down, all events."""
    for number, travel in enumerate(travels):
        save_png(np.rot90(belt.frame(travel), turns), folder / "frames" / f"{number:04}.png")
    run_station(
        station_config(folder, broker.url, {"source": folder / "frames", "model": model, "workers": 3} | camera)
    )
    collector.wait_for_status("line", "stopped")
    events = collector.all("object")
    if turns or "direction" in camera:
        return events
    events, phantoms = events_by_object(events, list(map(vars, belt.lumps)), travels.__getitem__)
    assert [(each["verdict"], each["frame"], each["box"]) for each in phantoms] == []
    return events


def test_each_lump_has_one_event_and_each_bad_one_a_defect_with_its_picture(
    belt, lump_model, tmp_path, broker, collector
):
    travels = [*range(0, 300, 40), *[300] * 5, 285, 270, *range(270, 500, 15), *range(620, belt.length + 60, 60)]
    events = run_over(belt, travels, lump_model, tmp_path, broker, collector)
    names = {"coal": [], "gangue": ["gangue"], "wood": ["unknown"]}
    assert [[(e["verdict"], e["labels"]) for e in each] for each in events] == [
        [("good" if label == "coal" else "defect", names[label])] for label in LABELS
    ]
    defects = {each["id"]: each for each in collector.all("defect")}
    bad = [event for (event,) in events if event["verdict"] == "defect"]
    assert [defects.pop(event["defect"])["object"] for event in bad] == [event["id"] for event in bad]
    assert not defects and all(each["picture"] for each in collector.all("defect"))

    stats = Stats.model_validate(collector.all("stats")[-1])
    objects = stats.cameras["top"].objects
    assert (objects.good, objects.defect, objects.not_inspected, objects.good_share) == (7, 5, 0, 0.5833)
    assert {name: each.count for name, each in objects.classes.items()} == {"good": 7, "gangue": 4, "unknown": 1}
    assert 60 < objects.classes["good"].mean_size_px < 96 and objects.per_minute > 0
    narrator = Narrator()
    assert "yield 58.3%  7 good of" in narrator.counts(stats)[0] and narrator.counts(stats) == []
    status = CameraStatus.model_validate(collector.all("top/status")[-1])
    assert ("objects_total", {"camera": "top", "verdict": "defect"}, 5) in list(_figures(stats, [status], True))


@pytest.mark.parametrize("direction", ["right", "up"])
def test_the_belt_may_run_any_way(belt, lump_model, tmp_path, broker, collector, direction):
    events = run_over(belt, range(0, belt.length, 50), lump_model, tmp_path, broker, collector, TURNS[direction])
    assert Counter(event["verdict"] for event in events) == {"good": 7, "defect": 5}


def test_a_lump_that_no_frame_shows_whole_is_not_inspected(lump_model, tmp_path, broker, collector):
    belt = SimulatedBelt(["coal"], seed=1)
    entering = round(-belt.lumps[0].y)
    ((event,),) = run_over(belt, [0, entering - 10, entering + 5], lump_model, tmp_path, broker, collector)
    assert (event["verdict"], event["labels"], "score" in event) == ("not_inspected", [], False)


def test_a_wrong_direction_is_named_and_nothing_more_passes(lump_model, tmp_path, broker, collector):
    belt, geometry = SimulatedBelt(["coal"] * 30), {"mm_per_pixel": 1, "mm_per_frame": 60, "direction": "up"}
    run_over(belt, range(0, belt.length, 60), lump_model, tmp_path, broker, collector, **geometry)
    assert any('Set direction = "down"' in gap["detail"] for gap in collector.all("gap"))


def test_with_no_good_class_only_the_named_classes_and_foreign_objects_are_defects(
    belt, lump_photos, tmp_path, broker, collector
):
    model = tmp_path / "sorter.onnx"
    train(lump_photos[0], model, Settings(descriptor="texture", no_good_class=True, belt=lump_photos[1]))
    events = run_over(belt, range(0, belt.length, 50), model, tmp_path, broker, collector, reject_classes=["coal"])
    expected = {"coal": ("defect", ["coal"]), "gangue": ("good", ["gangue"]), "wood": ("defect", ["unknown"])}
    assert [(event["verdict"], event["labels"]) for (event,) in events] == [expected[label] for label in LABELS]
    with pytest.raises(BeltsightError, match=r"reject_classes names 'cola'\. The model's classes are: coal, gangue"):
        preflight(station_config(tmp_path, broker.url, {"model": model, "reject_classes": ["cola"]}))


def test_valves_blow_out_the_bad_lumps_alone_in_one_request(belt, lump_model, tmp_path, broker, collector):
    """A pixel is a millimetre. The belt is slow, so that a busy machine is still in time."""
    speed, step, gate_mm, start = 160, 32, 500, []
    frames = [belt.frame(min(travel, belt.length + HEIGHT)) for travel in range(0, belt.length + 400, step)]

    def camera():
        start.append(time.monotonic())
        for number, frame in enumerate(frames):
            time.sleep(max(0, (at_s := start[0] + number * step / speed) - time.monotonic()))
            yield Capture(frame, time.monotonic(), at_s)
        start.append(None)
        while not time.sleep(0.02):
            yield None

    geometry = {"model": lump_model, "mm_per_pixel": 1, "speed_m_per_min": speed * 0.06, "gate_distance_mm": gate_mm}
    with Plc() as plc:
        config = station_config(tmp_path, broker.url, geometry, reject=plc.settings | {"valves": 16, "coil": 4})
        with running(config, top=camera):
            wait_until(lambda: len(start) > 1)
        passing = [
            (4 + int(lump.x * 16 / WIDTH), start[0] + (gate_mm + HEIGHT / 2 - lump.y) / speed) for lump in belt.lumps
        ]
        assert [is_blown(plc, *each) for each in passing] == [label != "coal" for label in LABELS]
        assert plc.functions[WRITE_COILS] and not plc.functions[WRITE_SINGLE_COIL]
        assert [plc.coils.get(coil, False) for coil in range(3, 21)] == [False, *[True] * 16, False]
    sizes = [event["size_mm"] for event in collector.all("object")]
    assert len(sizes) == len(LABELS) and 55 < min(sizes) <= max(sizes) < 100
    assert json.dumps(collector.all("gap")).count("overload") == 0
