import json
import shutil
from dataclasses import replace

import cv2
import numpy as np
import onnx
import pytest

from edge_runtime import Inspector
from edge_runtime.errors import BeltsightError
from edge_runtime.frames.annotate import save_png
from tests.support.cloth import alarms, covers, new_cloth, require_weights
from trainer.backbones import weights
from trainer.demo.cloth import save_cloth_photos, simulate_cloth
from trainer.scorers.estimators import METHODS
from trainer.workflows import common
from trainer.workflows.train import Settings, train

TEXTURE = Settings(descriptor="texture")


def assert_finds_and_names(inspector, kinds):
    for number, kind in enumerate(kinds * 3):
        frame, [(x, y, width, height)] = simulate_cloth(5000 + number, [kind])
        inspection = inspector.inspect(frame)
        assert inspection.labels == [kind]
        assert covers(inspection.regions[0].box, x + width / 2, y + height / 2)
    assert alarms(inspector, map(new_cloth, range(20))) <= 1


@pytest.mark.parametrize("method", METHODS)
def test_each_method_finds_and_names_defects(cloth_photos, tmp_path, method):
    saved = train(cloth_photos, tmp_path / "m.onnx", replace(TEXTURE, method=method))
    assert saved.summary.methods == {"filters": method, "pooled": method}
    assert_finds_and_names(Inspector(tmp_path / "m.onnx"), ["hole", "stain"])


@pytest.mark.parametrize("descriptor", ["fast", "accurate"])
def test_each_network_finds_and_names_defects(tmp_path, descriptor):
    require_weights(weights.MOBILENET)
    if descriptor != "fast":
        require_weights(weights.DINOV2_SMALL)
    photos = save_cloth_photos(tmp_path / "photos", {"good": 12, "hole": 3, "stain": 3})
    assert_finds_and_names(
        train(photos, tmp_path / "m.onnx", Settings(descriptor=descriptor)).inspector, ["hole", "stain"]
    )


def test_good_images_alone_make_a_model(cloth_photos, tmp_path):
    shutil.copytree(cloth_photos / "good", tmp_path / "photos" / "OK")
    inspector = train(tmp_path / "photos", tmp_path / "m.onnx", TEXTURE).inspector
    assert [inspector.inspect(new_cloth(0, kind)).labels for kind in ("hole", "stain")] == [["unknown"]] * 2
    assert alarms(inspector, map(new_cloth, range(20))) <= 1


@pytest.mark.parametrize("method", METHODS)
def test_three_good_images_and_one_defect_are_enough(tmp_path, method):
    photos = save_cloth_photos(tmp_path / "photos", {"good": 3, "hole": 1})
    inspector = train(photos, tmp_path / "m.onnx", replace(TEXTURE, method=method)).inspector
    assert inspector.inspect(new_cloth(0, "hole")).labels == ["hole"]


def test_a_type_never_taught_is_unknown(cloth_model):
    found = [Inspector(cloth_model).inspect(new_cloth(number, "broken yarn")).labels for number in range(10)]
    assert all(found)
    assert found.count(["unknown"]) >= 7


@pytest.mark.parametrize(
    "spoil", [np.zeros_like, lambda f: f[..., ::-1], lambda f: cv2.blur(f, (9, 9))], ids=["black", "colour", "blurred"]
)
def test_a_fault_that_fills_the_frame_is_not_good(cloth_model, spoil):
    inspection = Inspector(cloth_model).inspect(spoil(new_cloth(0)))
    assert inspection.verdict == "defect"
    assert inspection.regions


def test_a_foreign_colour_is_found_among_parts_of_any_shape_and_place(tmp_path):
    def belt(seed, colour=(235, 235, 235)):
        frame, rng = new_cloth(seed) // 3, np.random.default_rng(seed)
        corners = rng.integers(30, 226, 2) + rng.integers(-60, 60, (4, 2))
        return cv2.fillConvexPoly(frame, cv2.convexHull(corners.astype(np.int32)), colour)

    for seed in range(30):
        save_png(belt(seed), tmp_path / "photos" / "good" / f"{seed}.png")
    inspector = train(tmp_path / "photos", tmp_path / "m.onnx", TEXTURE).inspector
    assert alarms(inspector, (belt(seed, (60, 140, 250)) for seed in range(50, 60))) == 10
    assert alarms(inspector, map(belt, range(50, 70))) <= 2


@pytest.mark.parametrize("gain", [0.85, 1.15])
def test_a_change_of_exposure_raises_no_flood(cloth_model, gain):
    assert alarms(Inspector(cloth_model), (cv2.convertScaleAbs(new_cloth(n), alpha=gain) for n in range(100))) <= 10


@pytest.fixture(scope="module")
def web():
    return new_cloth(0, size=(8000, 2000))


@pytest.mark.parametrize(
    ("x", "y"), [(3000, 900), (269, 253), (7994, 1000), (0, 1994)], ids=["inside", "seam", "last-columns", "corner"]
)
def test_a_small_spot_on_a_wide_web_is_found_once(cloth_model, web, x, y):
    frame = web.copy()
    frame[y : y + 6, x : x + 6] = 35
    regions = Inspector(cloth_model).inspect(frame).regions
    assert len(regions) == 1
    assert covers(regions[0].box, x + 3, y + 3)
    assert max(regions[0].box[2:]) <= 48


def test_a_frame_wider_than_the_training_photos_keeps_the_false_alarm_rate(cloth_model, web):
    assert Inspector(cloth_model).inspect(web).verdict == "good"


def test_a_region_of_interest_hides_the_roller(tmp_path):
    def with_roller(seed, *defects):
        frame = simulate_cloth(seed, defects)[0]
        return np.hstack([np.random.default_rng(seed).integers(0, 256, (256, 64, 3), np.uint8), frame])

    for seed in range(16):
        save_png(
            with_roller(seed, *["hole"] * (seed < 3)),
            tmp_path / "photos" / ("hole" if seed < 3 else "good") / f"{seed}.png",
        )
    inspector = train(tmp_path / "photos", tmp_path / "m.onnx", replace(TEXTURE, roi=(64, 0, 256, 256))).inspector
    frame = with_roller(100)
    score = inspector.inspect(frame).score
    frame[:, :64] = 0
    assert inspector.inspect(frame).score == score
    frame[100:106, 200:206] = 35
    assert covers(inspector.inspect(frame).regions[0].box, 203, 103)


def test_boxes_say_which_mark_is_the_defect(tmp_path):
    """Every photo has a hole, which belongs to the product. Only the boxes point at the fainter stain."""
    rows = ["image,labels,boxes"]
    for seed in range(24):
        frame, boxes = simulate_cloth(seed, ["hole", "stain"] if seed < 6 else ["hole"])
        save_png(frame, tmp_path / f"{seed}.png")
        rows.append(f'{seed}.png,stain,"{json.dumps(boxes[1:])}"' if seed < 6 else f"{seed}.png,good,")
    (tmp_path / "labels.csv").write_text("\n".join(rows))
    inspector = train(tmp_path / "labels.csv", tmp_path / "m.onnx", TEXTURE).inspector
    frame, [_, (x, y, width, height)] = simulate_cloth(100, ["hole", "stain"])
    assert covers(inspector.inspect(frame).regions[0].box, x + width / 2, y + height / 2)


@pytest.mark.parametrize("method", METHODS)
def test_a_plain_classifier_names_every_frame(cloth_photos, tmp_path, method):
    inspector = train(cloth_photos, tmp_path / "m.onnx", replace(TEXTURE, no_good_class=True, method=method)).inspector
    found = [inspector.inspect(new_cloth(0, *defects)) for defects in ([], ["hole"], ["stain"])]
    assert [(each.verdict, each.labels) for each in found] == [("defect", [name]) for name in ("good", "hole", "stain")]


@pytest.mark.parametrize("method", METHODS)
def test_a_plain_classifier_gives_several_labels(tmp_path, method):
    photos = save_cloth_photos(tmp_path / "photos", {"hole": 8, "stain": 8, "hole;stain": 8})
    inspector = train(photos, tmp_path / "m.onnx", replace(TEXTURE, no_good_class=True, method=method)).inspector
    for defects in (["hole"], ["stain"], ["hole", "stain"]):
        assert sum(inspector.inspect(new_cloth(number, *defects)).labels == defects for number in range(5)) >= 4
    assert inspector.inspect(new_cloth(0)).labels


def test_pixels_tell_products_apart(tmp_path):
    for seed in range(12):
        save_png(new_cloth(seed) // (1 + seed % 2), tmp_path / "photos" / ("good", "dark")[seed % 2] / f"{seed}.png")
    inspector = train(tmp_path / "photos", tmp_path / "m.onnx", Settings(descriptor="pixels")).inspector
    assert inspector.inspect(new_cloth(50) // 2).regions[0].box == (0, 0, 256, 256)
    assert inspector.inspect(new_cloth(50)).verdict == "good"


@pytest.mark.parametrize("scale", [2, 0.5])
def test_boxes_stay_in_the_frames_pixels_at_any_scale(cloth_photos, tmp_path, scale):
    frame, [(x, y, width, height)] = simulate_cloth(5000, ["stain"])
    inspector = train(cloth_photos, tmp_path / "m.onnx", replace(TEXTURE, scale=scale)).inspector
    assert covers(inspector.inspect(frame).regions[0].box, x + width / 2, y + height / 2)


def test_the_same_photos_give_the_same_model(cloth_photos, cloth_model, tmp_path):
    again = train(cloth_photos, tmp_path / "m.onnx", TEXTURE).inspector
    assert again.inspect(new_cloth(0, "hole")) == Inspector(cloth_model).inspect(new_cloth(0, "hole"))


def test_the_file_does_not_grow_with_the_training_set(cloth_model, tmp_path):
    photos = save_cloth_photos(tmp_path / "photos", {"good": 120, "hole": 12, "stain": 12})
    train(photos, tmp_path / "m.onnx", TEXTURE)
    assert (tmp_path / "m.onnx").stat().st_size < 1.1 * cloth_model.stat().st_size


def test_the_file_names_its_projections_and_references(cloth_model):
    model = onnx.load(cloth_model)
    onnx.checker.check_model(model)
    assert (model.ir_version, [(entry.domain, entry.version) for entry in model.opset_import]) == (10, [("", 18)])
    names = {tensor.name for tensor in model.graph.initializer}
    assert {"threshold", "filters.projection", "filters.references", "pooled.projection", "pooled.references"} <= names


def with_higher_scores(model):
    fusion = model.cascade.first
    higher = replace(fusion, total=replace(fusion.total, offset=fusion.total.offset + 0.5))
    return replace(model, cascade=replace(model.cascade, first=higher))


def with_swapped_types(model):
    return replace(model, types=[replace(each, references=each.references[::-1]) for each in model.types])


@pytest.mark.parametrize("spoil", [with_higher_scores, with_swapped_types])
def test_a_file_that_differs_from_the_fitted_model_is_not_saved(cloth_photos, tmp_path, monkeypatch, spoil):
    export = common.export_model

    def faulty(model, *rest):
        return export(spoil(model), *rest)

    monkeypatch.setattr(common, "export_model", faulty)
    (tmp_path / "m.onnx").write_bytes(b"the earlier model")
    with pytest.raises(BeltsightError, match="nothing was saved"):
        train(cloth_photos, tmp_path / "m.onnx", TEXTURE)
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("m.onnx", b"the earlier model")]
