import cv2
import huggingface_hub
import numpy as np
import pytest

from edge_runtime.errors import BeltsightError
from edge_runtime.frames.prepare import FrameSpec
from tests.support.cloth import alarms, new_cloth, require_weights
from trainer.backbones import weights
from trainer.features.describer import Describer
from trainer.features.descriptor import NAMES, build_descriptor
from trainer.graph import Graph
from trainer.workflows.train import Settings, train

NEEDS = {
    "balanced": [weights.MOBILENET, weights.DINOV2_SMALL],
    "fast": [weights.MOBILENET],
    "accurate": [weights.MOBILENET, weights.DINOV2_SMALL],
}


def describe(name, pixels):
    for checkpoint in NEEDS.get(name, []):
        require_weights(checkpoint)
    channels = pixels.shape[2]
    described = Describer(build_descriptor(name, channels), FrameSpec(channels=channels))(pixels)
    return {source.name: features for source, features in described.sources.items()}


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("size", [(64, 64), (201, 77), (530, 272)])
def test_any_size_gives_finite_features_on_one_grid(name, size):
    sources = describe(name, new_cloth(0, size=size))
    assert all(np.isfinite(features).all() for features in sources.values())
    assert len({features.shape[:2] for features in sources.values() if features.shape[1] > 1}) <= 1


@pytest.mark.parametrize("name", ["balanced", "fast"])
def test_the_grey_network_equals_the_colour_one_on_a_grey_frame(name):
    grey = new_cloth(0, "hole")[..., :1].copy()
    assert np.allclose(describe(name, grey)["mobilenet"], describe(name, grey.repeat(3, 2))["mobilenet"], atol=0.02)


@pytest.mark.parametrize("source", ["mobilenet_deep", "dinov2_halved_9"])
@pytest.mark.parametrize(("rows", "columns"), [(8, 12), (9, 13)])
def test_deep_features_are_shared_by_two_by_two_cells_and_lie_on_the_defect(source, rows, columns):
    frame = new_cloth(0, size=(16 * columns, 16 * rows))
    marked = cv2.circle(frame.copy(), (16 * 8 + 12, 16 * 2 + 12), 10, (0, 0, 0), -1)
    usual, changed = (describe("accurate", x)[source].reshape(rows, columns, -1) for x in (frame, marked))
    assert np.array_equal(usual[:8, :12], usual[:8:2, :12:2].repeat(2, axis=0).repeat(2, axis=1))
    change = np.linalg.norm(changed - usual, axis=2)
    assert change[2, 8] == change.max()


def test_a_wider_window_shows_mobilenet_the_same_scale():
    frame = new_cloth(0, size=(272, 256))
    frames = frame[:, :256].copy(), frame
    usual, wider = (describe("balanced", x)["mobilenet_deep"].reshape(16, x.shape[1] // 16, -1) for x in frames)
    assert np.linalg.norm(wider[:, :8] - usual[:, :8]) < 0.2 * np.linalg.norm(usual[:, :8])


def test_the_border_is_not_the_most_unusual_part_of_a_frame():
    sizes = np.linalg.norm(describe("balanced", new_cloth(0))["mobilenet"][0], axis=1).reshape(16, 16)
    assert np.r_[sizes[0], sizes[-1], sizes[:, 0], sizes[:, -1]].mean() < 1.5 * sizes[2:-2, 2:-2].mean()


def test_the_filter_bank_hardly_sees_exposure():
    frame = new_cloth(0, "hole")
    usual, dark = (describe("texture", cv2.convertScaleAbs(frame, alpha=gain))["filters"] for gain in (1, 0.7))
    assert np.linalg.norm(dark - usual) < 0.1 * np.linalg.norm(usual)


def backbone(path, size, flat=False):
    graph, rng = Graph(), np.random.default_rng(0)
    features = graph.op("Relu", graph.op("Conv", "x", rng.normal(size=(12, 3, 4, 4)), strides=[4, 4]))
    if flat:
        features = graph.op("Flatten", graph.op("GlobalMaxPool", features))
    path.write_bytes(graph.to_model({"x": ("f", [1, 3, *size])}, {features: ("f", None)}))
    return str(path)


@pytest.mark.parametrize(("size", "flat"), [(("h", "w"), False), ((224, 224), False), (("h", "w"), True)])
def test_a_users_backbone_goes_into_the_file(cloth_photos, tmp_path, size, flat):
    own = backbone(tmp_path / "own.onnx", size, flat)
    inspector = train(cloth_photos, tmp_path / "m.onnx", Settings(descriptor=own)).inspector
    assert inspector.info.descriptor == "own.onnx"
    assert alarms(inspector, [new_cloth(n, "hole") for n in range(4)]) == 4
    assert alarms(inspector, [new_cloth(n) for n in range(10)]) <= 1


def test_a_model_is_no_backbone(cloth_model):
    with pytest.raises(BeltsightError, match=r"cloth\.onnx.*A backbone takes"):
        build_descriptor(str(cloth_model), 3)


def test_an_unknown_descriptor_lists_the_known_ones():
    with pytest.raises(BeltsightError, match="balanced, accurate, fast, texture, pixels"):
        build_descriptor("quick", 3)


def test_without_weights_both_ways_out_are_named(monkeypatch):
    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", offline)
    with pytest.raises(BeltsightError, match=r"--weights FILE.*--descriptor texture"):
        build_descriptor("balanced", 3)


def test_other_weights_are_refused(tmp_path):
    (tmp_path / "w.safetensors").write_bytes(b"other")
    with pytest.raises(BeltsightError, match=r"w\.safetensors.*SHA-256"):
        build_descriptor("balanced", 3, weight_files=[tmp_path / "w.safetensors"])
