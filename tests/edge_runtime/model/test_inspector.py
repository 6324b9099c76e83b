import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest

from edge_runtime import Inspector
from edge_runtime.errors import FrameError, ModelError
from edge_runtime.model.metadata import INFO_KEY, SHARD, VERSION_KEY
from edge_runtime.model.regions import MAX_REGIONS, DefectMap
from tests.support.cloth import new_cloth
from tests.support.spot_model import spot_frame, spot_model


def with_metadata(changes):
    model = onnx.load_from_string(spot_model())
    entries = {entry.key: entry.value for entry in model.metadata_props} | changes
    onnx.helper.set_model_props(model, {key: value for key, value in entries.items() if value})
    return model.SerializeToString()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is not an ONNX file"),
        (spot_model()[:200], "is not an ONNX file"),
        (with_metadata({VERSION_KEY: None}), "not a Beltsight model.*beltsight train"),
        (with_metadata({VERSION_KEY: "99"}), "has model format 99.*Upgrade"),
        (with_metadata({INFO_KEY: "{}"}), "metadata is damaged"),
    ],
    ids=["empty", "cut", "foreign", "newer", "damaged"],
)
def test_a_file_that_is_not_our_model_is_named(tmp_path, content, message):
    (tmp_path / "m.onnx").write_bytes(content)
    with pytest.raises(ModelError, match=rf"m\.onnx: .*{message}"):
        Inspector(tmp_path / "m.onnx")


def test_a_score_that_is_no_number_gets_no_verdict():
    model = onnx.load_from_string(spot_model())
    next(node for node in model.graph.node if node.output == ["score"]).output[0] = "peak"
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.array(np.nan, "f"), "nan"))
    model.graph.node.append(onnx.helper.make_node("Mul", ["peak", "nan"], ["score"]))
    with pytest.raises(FrameError, match="no finite score"):
        Inspector(model.SerializeToString()).inspect(spot_frame())


def test_a_failed_imread_gets_no_verdict():
    with pytest.raises(FrameError, match="read successfully"):
        Inspector(spot_model()).inspect(None)


@pytest.mark.parametrize("size", [(256, 256), (384, 256), (385, 256), (1300, 600)])
def test_threads_do_not_change_the_result(cloth_model, size):
    frame = new_cloth(0, "hole", "stain", size=size)
    one, five = (Inspector(cloth_model, threads).inspect(frame) for threads in (1, 5))
    assert five.score == pytest.approx(one.score, rel=1e-4)
    assert (five.labels, [region.box for region in five.regions]) == (
        one.labels,
        [region.box for region in one.regions],
    )


def test_small_and_large_frames_may_alternate_on_several_threads(cloth_model):
    frames = [new_cloth(number, "hole", size=(800 if number % 3 == 2 else 256, 256)) for number in range(12)]
    with ThreadPoolExecutor(4) as pool:
        found = [inspection.score for inspection in pool.map(Inspector(cloth_model, 2).inspect, frames)]
    assert found == pytest.approx([each.score for each in map(Inspector(cloth_model).inspect, frames)], rel=1e-4)


def test_a_shard_is_every_nth_window_and_may_be_left_out(cloth_model, capfd):
    session, frame = onnxruntime.InferenceSession(cloth_model), new_cloth(0, size=(1280, 256))
    onnx.checker.check_model(onnx.load(cloth_model))
    (whole,), (shard,) = (
        session.run(["defect_map"], {"frame": frame} | feed) for feed in ({}, {SHARD: np.array([1, 2])})
    )
    assert len(whole) == 5 and np.array_equal(shard, whole[1::2])
    assert capfd.readouterr().err == ""


def test_callers_do_not_queue_behind_each_others_shards(cloth_model, monkeypatch):
    callers, threads, run = 3, 2, onnxruntime.InferenceSession.run
    all_running = threading.Barrier(callers * threads, timeout=20)

    def run_together(*arguments):
        all_running.wait()
        return run(*arguments)

    inspector = Inspector(cloth_model, threads)
    monkeypatch.setattr(onnxruntime.InferenceSession, "run", run_together)
    with ThreadPoolExecutor(callers) as pool:
        found = list(pool.map(inspector.inspect, [new_cloth(0, "hole", size=(800, 256))] * callers))
    assert [inspection.verdict for inspection in found] == ["defect"] * callers


def regions_of(scores, labels=None):
    origins = np.array([[0, 128 * window] for window in range(len(scores))])
    labels = np.zeros(scores.shape, int) if labels is None else labels
    return DefectMap(scores, labels, origins, np.array([16, 16])).regions(
        3, -2, ["a", "b"], (0, 0, 128 * len(scores) - 5, 128)
    )


def test_a_defect_across_two_windows_is_one_region():
    scores = np.zeros((2, 8, 8), "f")
    scores[0, 2, 7], scores[1, 3, 0] = 10, 9
    assert [(region.box, region.score) for region in regions_of(scores)] == [((112, 32, 32, 32), 10)]


def test_a_weak_defect_beside_a_strong_one_keeps_its_region_and_label():
    scores, labels = np.zeros((1, 8, 8), "f"), np.zeros((1, 8, 8), int)
    scores[0, 0:3, 0:3], scores[0, 1, 1], scores[0, 6, 7], labels[0, 6, 7] = 8, 100, 8, 1
    assert [(r.box, r.label) for r in regions_of(scores, labels)] == [((16, 16, 16, 16), "a"), ((112, 96, 11, 16), "b")]


def test_a_lifted_window_still_points_at_its_peak():
    scores = np.full((1, 8, 8), 20, "f")
    assert regions_of(scores)[0].box == (0, 0, 123, 128)
    scores[0, 4, 4] = 50
    assert [region.box for region in regions_of(scores)] == [(64, 64, 16, 16)]


def test_a_defect_reaches_as_far_as_its_faint_rim_also_into_the_next_window():
    scores = np.full((2, 8, 8), -2, "f")
    scores[0, 2:5, 5:], scores[1, 3, :2], scores[0, 3, 6], scores[0, 7, 0] = 1, 1, 4, 1
    defect_map = DefectMap(scores, np.zeros(scores.shape, int), np.array([[0, 0], [0, 128]]), np.array([16, 16]))
    [region] = defect_map.regions(3, -2, ["a"], bounds := (0, 0, 256, 128))
    assert (region.box, defect_map.extent(region.box, bounds)) == ((96, 48, 16, 16), (80, 32, 80, 48))


def test_only_the_strongest_regions_are_given():
    scores = np.zeros((10, 8, 8), "f")
    scores[:, ::2, ::2] = 100 + np.arange(160).reshape(10, 4, 4)
    assert [region.score for region in regions_of(scores)] == list(range(259, 259 - MAX_REGIONS, -1))
