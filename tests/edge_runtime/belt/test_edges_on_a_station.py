"""A roll of simulated cloth whose edges are followed, from frames to the roll's events. A pixel is 1 mm."""

import pytest

from edge_runtime.events.commands import RollCommand
from edge_runtime.mqtt.requests import command_roll
from edge_runtime.updates.keys import generate_keys
from edge_runtime.updates.push import push_model
from tests.edge_runtime.belt.test_web import on_a_table, with_holes
from tests.support.cloth import new_cloth
from tests.support.servers import PATIENCE_S, wait_until
from tests.support.stations import HandFedCamera, running, station_config
from trainer.workflows.train import Settings, train

BELT = {"source": "usb:0", "mm_per_pixel": 1, "mm_per_frame": 256, "direction": "up"}
PATIENT = {"silence_s": 600, "max_frame_age_s": PATIENCE_S, "frame_timeout_s": PATIENCE_S}
TABLE = 20


def web(seed, size, near, far, holes=()):
    """`holes` are measured from the near edge."""
    frame = on_a_table(new_cloth(seed, size=(size, 256)), near, far, TABLE)
    return with_holes(frame, [(near + across, 100) for across in holes])


@pytest.fixture
def run_roll(tmp_path, broker, collector):
    """Each camera sees its columns of the scenes. Returns the defects' places across, and the roll's two events."""

    def run(scenes, cameras, columns=None, **sections):
        cameras = {name: BELT | PATIENT | each for name, each in cameras.items()}
        sources = {name: HandFedCamera() for name in cameras}
        with running(station_config(tmp_path, broker.url, cameras=cameras, **sections), **sources):
            collector.wait_for_status("line", "online")
            start = command_roll(broker.config, "line", RollCommand(action="start", roll="A"), PATIENCE_S)
            for count, scene in enumerate(scenes, 1):
                for name, source in sources.items():
                    source.show(scene[:, columns[name]] if columns else scene)
                    collector.wait_for(f"{name}/status", received=count)
            end = command_roll(broker.config, "line", RollCommand(action="end"), PATIENCE_S)
            collector.wait_for("roll", action="end")
        assert collector.all("gap") == []
        return sorted(each["place"]["across_mm"] for each in collector.all("defect")), start, end

    return run


@pytest.mark.parametrize("region_of", ["model", "recipe"])
def test_a_region_is_moved_across_the_web_and_each_hole_is_one_event(
    run_roll, tmp_path, cloth_photos, cloth_model, region_of
):
    camera, region = {"model": cloth_model, "frame_size": [480, 256], "edge_margin_mm": 3}, (32, 0, 192, 256)
    recipes = {"a": {"region": region} if region_of == "recipe" else {}}
    if region_of == "model":
        camera["model"] = tmp_path / "region.onnx"
        train(cloth_photos, camera["model"], Settings(descriptor="texture", roi=region))
    holes = {12: [10], 20: [], 28: [140], 36: [390], 44: [60, 290]}  # the region's places overlap at 140 and 290
    scenes = [web(near, 480, near, near + 420, across) for near, across in holes.items()]
    places, start, end = run_roll(scenes, {"top": camera}, recipe="a", recipes=recipes)
    assert places == pytest.approx([10, 60, 140, 290, 390], abs=2)
    assert (end.width_mm, end.inspected_width_mm) == pytest.approx((420, 420), abs=1)
    assert start.inspected_width_mm == 480


@pytest.mark.parametrize(("near", "width"), [(30, 820), (190, 520)])
def test_cameras_side_by_side_measure_from_one_edge(run_roll, cloth_model, near, width):
    edges = {"left": {"edges": "near", "edge_margin_mm": 3}, "mid": {}, "right": {"edges": "far", "edge_margin_mm": 3}}
    offsets = {"left": 0, "mid": 300, "right": 600}
    cameras = {
        name: {"model": cloth_model, "frame_size": [320, 256], "across_offset_mm": offset} | edges[name]
        for name, offset in offsets.items()
    }
    holes = {0: [10], 8: [], 16: [300], 24: [width - 20]}
    scenes = [web(by, 920, near + by, near + by + width, across) for by, across in holes.items()]
    columns = {name: slice(offset, offset + 320) for name, offset in offsets.items()}
    places, _, end = run_roll(scenes, cameras, columns)
    assert places == pytest.approx([10, 300, width - 20], abs=2)
    assert (end.width_mm, end.inspected_width_mm) == pytest.approx((width, width), abs=1)


def test_a_model_in_shadow_follows_the_edges_too(tmp_path, broker, collector, cloth_model):
    camera = BELT | PATIENT | {"model": cloth_model, "frame_size": [320, 256], "edge_margin_mm": 3}
    config = station_config(tmp_path, broker.url, camera, updates={"public_keys": [generate_keys(tmp_path / "k.key")]})
    source = HandFedCamera()
    with running(config, top=source):
        collector.wait_for_status("line", "online")
        push_model(broker.config, "line", cloth_model, tmp_path / "k.key", shadow=True)
        source.show(web(0, 320, 20, 300))
        wait_until(lambda: collector.all("stats")[-1]["cameras"]["top"].get("shadow", {}).get("judged"))
    assert collector.all("stats")[-1]["cameras"]["top"]["shadow"]["neither"] == 1
