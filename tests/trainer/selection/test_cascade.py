import cv2
import numpy as np
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_runtime import Inspector
from edge_runtime.frames.annotate import save_png
from edge_runtime.model.metadata import SHARD
from edge_runtime.model.session import open_session
from tests.support.cloth import alarms, covers, new_cloth, require_weights
from trainer.backbones import weights
from trainer.data.reading import read_labelled
from trainer.demo.cloth import save_cloth_photos
from trainer.export.model_file import with_constant
from trainer.graph import Graph
from trainer.selection.cascade import GATE, Cascade, most_doubtful
from trainer.workflows.teach import teach
from trainer.workflows.train import train

CASCADE = Cascade(first=None, gate=0.5)


@pytest.fixture(scope="module")
def shares_in_onnx():
    graph = Graph()
    shares = CASCADE.add_second_shares(graph, "peaks", "numbers")
    session = open_session(
        graph.to_model({"peaks": ("f", ["n"]), "numbers": (np.int64, ["n"])}, {shares: ("f", None)}), ""
    )
    return lambda peaks: session.run(None, {"peaks": peaks, "numbers": np.arange(len(peaks))})[0]


@given(st.lists(st.sampled_from([-1, 0.55, 1, 2, 3, 50]), min_size=1, max_size=40))
def test_the_work_on_a_frame_is_bounded_and_its_most_doubtful_window_is_never_left_out(shares_in_onnx, peaks):
    peaks = np.array(peaks, "f")
    shares = CASCADE.second_shares(peaks)
    assert shares == pytest.approx(shares_in_onnx(peaks), abs=1e-5)
    assert np.count_nonzero(shares) <= most_doubtful(len(peaks)) <= len(peaks) / 2 + 2
    assert (shares[peaks.argmax()] > 0) == (peaks.max() > CASCADE.gate)
    assert not shares[peaks < CASCADE.gate].any()
    twice = CASCADE.second_shares(np.tile(peaks, 2), np.arange(2).repeat(len(peaks)))
    assert np.array_equal(twice, np.tile(shares, 2))


@pytest.fixture(scope="module")
def default(tmp_path_factory):
    """The path of a default model, and what `train` returned."""
    require_weights(weights.MOBILENET)
    require_weights(weights.DINOV2_SMALL)
    folder = tmp_path_factory.mktemp("cascade")
    photos = save_cloth_photos(folder / "photos", {"good": 16, "hole": 3, "stain": 3})
    return folder / "m.onnx", train(photos, folder / "m.onnx")


def second_looks(model, frame):
    """Which windows' scores differ from those of the first stage alone."""
    first_only = Inspector(with_constant(model.read_bytes(), GATE, np.inf))
    return (Inspector(model).outputs(frame)["defect_map"] != first_only.outputs(frame)["defect_map"]).any(axis=(1, 2))


def test_the_default_finds_and_names_defects(default):
    inspector = default[1].inspector
    assert [inspector.inspect(new_cloth(n, kind)).labels for kind in ("hole", "stain") for n in range(3)] == (
        [["hole"]] * 3 + [["stain"]] * 3
    )
    assert [inspector.inspect(new_cloth(n, "broken yarn")).labels for n in range(10)].count(["unknown"]) >= 7
    assert alarms(inspector, map(new_cloth, range(20))) <= 1


def test_a_gross_defect_has_no_echo_and_hides_no_other(default):
    inspector = default[1].inspector
    assert [len(inspector.inspect(new_cloth(number, "hole")).regions) for number in range(20)] == [1] * 20
    assert (
        sum({"hole", "stain"} <= set(inspector.inspect(new_cloth(n, "hole", "stain")).labels) for n in range(10)) >= 8
    )


def test_plain_product_is_mostly_cleared_by_the_first_stage_and_a_defect_is_not(default):
    frame = new_cloth(0, size=(2048, 1024))
    frame[100:106, 1400:1406] = 35
    looked_at = second_looks(default[0], frame)
    assert looked_at[5]
    assert looked_at.mean() < 0.4
    assert covers(default[1].inspector.inspect(frame).regions[0].box, 1403, 103)


def test_a_bad_stretch_gets_bounded_work_and_no_window_of_it_passes(default):
    frame = np.hstack([new_cloth(number, "hole") for number in range(16)])
    assert second_looks(default[0], frame).sum() == most_doubtful(16) == 8
    assert len(default[1].inspector.inspect(frame).regions) >= 16


@pytest.mark.parametrize("shards", [2, 3, 8])
def test_shards_give_the_scores_of_the_whole_frame(default, shards):
    frame = np.hstack([new_cloth(number, *["stain"] * (number != 3)) for number in range(9)])
    session = onnxruntime.InferenceSession(default[0])
    (whole,) = session.run(["defect_map"], {"frame": frame})
    for first in range(shards):
        (part,) = session.run(["defect_map"], {"frame": frame, SHARD: np.array([first, shards])})
        assert np.array_equal(part, whole[first::shards])


def test_clean_wide_frames_pass_as_jpeg_too(default):
    frames = (cv2.imencode(".jpg", new_cloth(number, size=(8000, 256)))[1] for number in range(4))
    assert alarms(default[1].inspector, (cv2.imdecode(frame, cv2.IMREAD_COLOR) for frame in frames)) == 0


def test_train_gives_the_usual_and_the_worst_time_and_the_line_rate(default):
    lines = dict(default[1].lines())
    assert "on average and" in lines["Time per frame"]
    assert "frames a second on good product and" in lines["Line rate"]


def test_a_false_alarm_is_taught_without_the_weights(default, tmp_path, monkeypatch):
    stamped = [cv2.circle(new_cloth(n), (40 + 17 * n, 200 - 13 * n), 9, (250, 250, 250), 2) for n in range(10)]
    for number, frame in enumerate(stamped[:4]):
        save_png(frame, tmp_path / "new" / "good" / f"{number}.png")
    assert alarms(default[1].inspector, stamped[4:]) == 6
    monkeypatch.delattr(weights.Checkpoint, "load")
    inspector = teach(default[0], read_labelled(tmp_path / "new").examples, tmp_path / "m.onnx").saved.inspector
    assert alarms(inspector, stamped[4:]) <= 1
    assert alarms(inspector, [new_cloth(n, kind) for n in range(3) for kind in ("hole", "stain")]) == 6
