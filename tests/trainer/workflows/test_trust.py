"""Mistakes in the photos, and failures in the trainer, must not give a model that is quietly wrong."""

import os
import re
import shutil
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
import pytest

from edge_runtime import Inspector
from edge_runtime.errors import BeltsightError
from edge_runtime.frames.annotate import save_png
from tests.support.cloth import alarms, beltsight, new_cloth, require_weights
from trainer.backbones.weights import DINOV2_SMALL, MOBILENET
from trainer.data.reading import read_labelled
from trainer.demo.cloth import save_cloth_photos
from trainer.export.state import state_path
from trainer.export.summary import TrainingSummary
from trainer.methods import KCCA
from trainer.workflows.calibrate import recalibrate, set_threshold
from trainer.workflows.teach import teach
from trainer.workflows.train import Settings, train

TEXTURE = Settings(descriptor="texture")
HOLES = [new_cloth(number, "hole") for number in range(100, 110)]


def put(folder, frames, stem=""):
    for number, frame in enumerate(frames):
        save_png(frame, folder / f"{stem}{number}.png")
    return folder


def good_with_strays(folder, good=27, strays=3):
    put(folder / "good", map(new_cloth, range(200, 200 + good)))
    return put(folder / "good", [new_cloth(300 + number, "hole") for number in range(strays)], "stray").parent


def noisy(frame, count):
    rng = np.random.default_rng(0)
    return [(frame + rng.normal(0, 2, frame.shape)).clip(0, 255).astype(np.uint8) for _ in range(count)]


def test_train_sets_strays_aside_and_shows_them(tmp_path):
    photos = good_with_strays(tmp_path / "photos")
    save_png(np.zeros((256, 256, 3), np.uint8), photos / "good" / "stray3.png")
    result = beltsight("train", photos, "-o", tmp_path / "m.onnx", "--descriptor", "texture")
    assert re.findall(r"Set aside +.*/(.*)\.png", result.stdout) == [f"stray{number}" for number in range(4)]
    assert alarms(Inspector(tmp_path / "m.onnx"), [*HOLES, np.zeros((256, 256, 3), np.uint8)]) == 11
    assert (tmp_path / "m.report.html").read_text().split("<h2>")[1].count("<figure>") == 4


def test_small_marks_on_half_of_a_few_wide_photos_are_set_aside(tmp_path):
    frames = [new_cloth(number, *["hole"] * (number < 4), size=(1536, 256)) for number in range(8)]
    saved = train(put(tmp_path / "photos" / "good", frames).parent, tmp_path / "m.onnx", TEXTURE)
    assert [stray.path.stem for stray in saved.strays] == list("0123")
    assert alarms(saved.inspector, HOLES) == 10


def test_a_clean_set_keeps_every_photo(cloth_model):
    summary = TrainingSummary.of(Inspector(cloth_model).info, cloth_model)
    assert (summary.images["good"], summary.calibration_images) == (24, 24)


def test_a_photo_that_is_really_good_is_learnt_without_blinding_the_model(tmp_path):
    stamped = [cv2.circle(new_cloth(n), (60 + 30 * n, 99), 9, (250, 250, 250), 2) for n in range(3)]
    photos = good_with_strays(tmp_path / "photos", strays=0)
    stamps = put(photos / "good" / "stamps", stamped)
    assert sum(stray.path.parent == stamps for stray in train(photos, tmp_path / "m.onnx", TEXTURE).strays) == 3
    saved = train(photos, tmp_path / "m.onnx", replace(TEXTURE, really_good=[stamps]))
    assert stamps not in {stray.path.parent for stray in saved.strays}
    assert (alarms(saved.inspector, stamped), alarms(saved.inspector, HOLES)) == (0, 10)
    with pytest.raises(BeltsightError, match="is not among the good photos"):
        train(photos, tmp_path / "m.onnx", replace(TEXTURE, really_good=[Path("typo.png")]))


def test_teach_sets_strays_aside(cloth_model, tmp_path):
    examples = read_labelled(good_with_strays(tmp_path / "new", 18, 2)).examples
    saved = teach(cloth_model, examples, tmp_path / "m.onnx").saved
    assert [stray.path.stem for stray in saved.strays] == ["stray0", "stray1"]
    assert alarms(saved.inspector, HOLES) == 10
    assert not teach(cloth_model, examples, tmp_path / "m.onnx", really_good=[tmp_path / "new"]).saved.strays


def test_calibrate_sets_strays_aside(cloth_model, tmp_path):
    good = good_with_strays(tmp_path / "line")
    done = recalibrate(cloth_model, good, None, tmp_path / "m.onnx")
    assert [Path(name).stem for name in done.strays] == ["stray0", "stray1", "stray2"]
    assert alarms(Inspector(tmp_path / "m.onnx"), HOLES) == 10
    assert not recalibrate(cloth_model, good, None, tmp_path / "m.onnx", really_good=[good]).strays


def test_a_threshold_set_by_hand_outlasts_teaching(cloth_model, tmp_path):
    set_threshold(cloth_model, 1.5, tmp_path / "m.onnx")
    for seed in (700, 800):
        new = save_cloth_photos(tmp_path / str(seed), {"stain": 2}, seed)
        saved = teach(tmp_path / "m.onnx", read_labelled(new).examples, tmp_path / "m.onnx").saved
        assert ("Threshold", "1.50, set by hand") in saved.lines()


def test_a_model_of_shallow_features_passes_a_batch_that_is_a_little_softer(cloth_model):
    inspector = Inspector(cloth_model)
    assert alarms(inspector, [cv2.GaussianBlur(new_cloth(number), (0, 0), 1) for number in range(40, 80)]) <= 2
    assert alarms(inspector, HOLES) == 10


def test_a_calibrated_rate_outlasts_teaching(cloth_model, tmp_path):
    """The line's camera is softer than the one that took the photos."""
    line = [cv2.GaussianBlur(new_cloth(number), (0, 0), 2) for number in range(80)]
    assert alarms(Inspector(cloth_model), line[40:]) >= 6
    recalibrate(cloth_model, put(tmp_path / "line", line[:40]), None, tmp_path / "m.onnx")
    new = save_cloth_photos(tmp_path / "new", {"broken yarn": 4}, 700)
    inspector = teach(tmp_path / "m.onnx", read_labelled(new).examples, tmp_path / "m.onnx").saved.inspector
    assert alarms(inspector, line[40:]) <= 2
    assert alarms(inspector, HOLES) == 10


def test_one_example_of_a_class_is_not_called_learnt(cloth_model, tmp_path):
    new = put(tmp_path / "new" / "yarn", [new_cloth(0, "broken yarn")]).parent
    taught = teach(cloth_model, read_labelled(new).examples, tmp_path / "m.onnx")
    assert not taught.new[0][1].is_wholly_right(taught.classes)
    assert list(taught.needs_examples) == ["yarn"]


def test_shots_of_one_piece_do_not_fail_the_next(tmp_path):
    require_weights(MOBILENET)
    require_weights(DINOV2_SMALL)
    saved = train(put(tmp_path / "photos" / "good", noisy(new_cloth(0), 20)).parent, tmp_path / "m.onnx")
    assert alarms(saved.inspector, map(new_cloth, range(1, 21))) <= 1
    assert alarms(saved.inspector, HOLES) == 10
    assert "nearly alike" in str(saved.verdict)


def test_calibrating_on_a_belt_that_stands_still_does_not_fail_the_next_piece(cloth_model, tmp_path):
    calmest = min(map(new_cloth, range(5)), key=lambda frame: Inspector(cloth_model).inspect(frame).score)
    recalibrate(cloth_model, put(tmp_path / "line", noisy(calmest, 20)), None, tmp_path / "m.onnx")
    assert alarms(Inspector(tmp_path / "m.onnx"), map(new_cloth, range(5, 45))) <= 2


def test_clean_frames_of_any_size_keep_the_false_alarm_rate(tmp_path):
    require_weights(MOBILENET)
    require_weights(DINOV2_SMALL)
    inspector = train(save_cloth_photos(tmp_path / "photos", {"good": 30}), tmp_path / "m.onnx").inspector
    sizes = [(70, 70), (100, 300), (230, 230), (250, 90), (370, 241), (1000, 500)]
    frames = (new_cloth(100 * turn + n, size=size) for turn, size in enumerate(sizes) for n in range(25))
    assert alarms(inspector, frames) <= 5


def test_the_test_piece_follows_the_threshold(cloth_model, tmp_path):
    info = Inspector(cloth_model).info
    piece = TrainingSummary.of(info, cloth_model).test_piece
    assert piece.smallest_found("hole", 100, info.threshold) <= 8
    assert not piece.glaring_miss(info.threshold)
    result = beltsight("calibrate", cloth_model, "--threshold", 1e5, "-o", tmp_path / "m.onnx")
    assert result.stdout.startswith("Not ready: it misses a glaring simulated")


def test_a_blind_model_is_not_called_ready(tmp_path):
    """Nearly every photo has a great blot, so blots pass for a part of the product."""
    rng = np.random.default_rng(0)
    frames = [
        cv2.circle(new_cloth(n), rng.integers(50, 200, 2).tolist(), int(rng.integers(10, 45)), [255 * (n % 2)] * 3, -1)
        for n in range(20)
    ]
    saved = train(put(tmp_path / "photos" / "good", frames).parent, tmp_path / "m.onnx", TEXTURE)
    assert not saved.verdict.ready
    assert "glaring" in saved.verdict.finding


def test_cross_validated_verdicts_agree_with_the_threshold(tmp_path):
    photos = save_cloth_photos(tmp_path / "photos", {"good": 30})
    saved = train(photos, tmp_path / "m.onnx", replace(TEXTURE, false_alarm_rate=0.3))
    assert {(bool(each.found), each.score > saved.inspector.info.threshold) for each in saved.outcomes} == {
        (True, True),
        (False, False),
    }


def test_a_failed_fit_is_an_error(cloth_photos, tmp_path, monkeypatch):
    def fail(*_):
        raise np.linalg.LinAlgError("It did not converge.")

    monkeypatch.setattr(KCCA, "fit", fail)
    with pytest.raises(BeltsightError, match=r"Fitting kcca .* did not converge"):
        train(cloth_photos, tmp_path / "m.onnx", TEXTURE)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("renames", range(3))
def test_a_model_keeps_its_state_wherever_saving_stops(cloth_model, tmp_path, monkeypatch, renames):
    model = shutil.copytree(cloth_model.parent, tmp_path / "copy") / cloth_model.name
    new = read_labelled(save_cloth_photos(tmp_path / "new", {"stain": 1}, 700)).examples
    allowed = iter(range(renames))

    def rename(source, target):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        os.rename(source, target)  # noqa: PTH104

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", rename)
        set_threshold(model, 5, model)
    assert teach(model, new, model).saved.summary.images["stain"] == 5
    assert sorted(model.parent.iterdir()) == [model, state_path(model)]


@pytest.mark.parametrize("shape", [(256, 200, 3), (150, 256, 3)])
def test_plain_onnxruntime_refuses_a_frame_without_the_region_of_interest(cloth_photos, tmp_path, shape):
    train(cloth_photos, tmp_path / "m.onnx", replace(TEXTURE, roi=(32, 32, 192, 192)))
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx", providers=["CPUExecutionProvider"])
    with pytest.raises(Exception, match="must be at least 224 x 224 pixels"):
        session.run(["defect"], {"frame": new_cloth(0)[: shape[0], : shape[1]]})
