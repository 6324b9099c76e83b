import shutil

import cv2
import numpy as np
import pytest

from edge_runtime import Inspector
from edge_runtime.errors import BeltsightError
from edge_runtime.frames.annotate import save_png
from tests.support.cloth import alarms, beltsight, new_cloth
from trainer.data.reading import read_labelled
from trainer.demo.cloth import save_cloth_photos
from trainer.export.state import state_path
from trainer.methods import ILDA
from trainer.scorers.estimators import METHODS
from trainer.workflows.teach import teach
from trainer.workflows.train import Settings, train


def examples(folder, label, frames):
    for number, frame in enumerate(frames):
        save_png(frame, folder / label / f"{number}.png")
    return read_labelled(folder).examples


def with_mark(number, strength):
    """A greenish patch of the cloth's own brightness."""
    frame, rng = new_cloth(number), np.random.default_rng(number)
    cover = cv2.circle(np.zeros((256, 256), "f"), rng.integers(40, 216, 2).tolist(), 14, 1, -1)
    return (frame + cover[..., None] * strength * np.array([-1, 1, -1])).clip(0, 255).astype(np.uint8)


def with_stamp(number):
    frame = new_cloth(number)
    return cv2.circle(frame, np.random.default_rng(number).integers(40, 216, 2).tolist(), 9, (250, 250, 250), 2)


@pytest.mark.parametrize("method", METHODS)
def test_a_new_class_is_learnt_without_the_original_photos(tmp_path, method):
    photos = save_cloth_photos(tmp_path / "photos", {"good": 16, "hole": 3})
    train(photos, tmp_path / "old.onnx", Settings(descriptor="texture", method=method))
    shutil.rmtree(photos)
    new = examples(tmp_path / "new", "yarn", [new_cloth(number, "broken yarn") for number in range(4)])
    taught = teach(tmp_path / "old.onnx", new, tmp_path / "new.onnx")
    inspector = taught.saved.inspector
    assert inspector.info.labels == ["hole", "yarn", "unknown"]
    assert sum(inspector.inspect(new_cloth(n, "broken yarn")).labels == ["yarn"] for n in range(50, 56)) >= 5
    assert inspector.inspect(new_cloth(50, "hole")).labels == ["hole"]
    assert len(taught.earlier) == 19


def test_a_second_image_of_a_missed_fault_is_caught(cloth_model, tmp_path):
    later = [with_mark(number, 1.0) for number in range(50, 60)]
    assert alarms(Inspector(cloth_model), later) <= 3
    taught = teach(cloth_model, examples(tmp_path, "dye", [with_mark(n, 1.0) for n in range(3)]), tmp_path / "new.onnx")
    assert alarms(taught.saved.inspector, later) >= 8
    assert alarms(taught.saved.inspector, map(new_cloth, range(60, 80))) <= 1


def test_a_taught_false_alarm_passes_and_defects_still_do_not(cloth_model, tmp_path):
    later = [with_stamp(number) for number in range(50, 60)]
    assert alarms(Inspector(cloth_model), later) == 10
    taught = teach(cloth_model, examples(tmp_path, "OK", map(with_stamp, range(4))), tmp_path / "new.onnx")
    assert [bool(after.found) for _, after in taught.new] == [False] * 4
    assert alarms(taught.saved.inspector, later) <= 2
    assert alarms(taught.saved.inspector, [new_cloth(n, kind) for n in range(3) for kind in ("hole", "stain")]) == 6


def test_ilda_is_updated_and_not_refitted(cloth_photos, tmp_path, monkeypatch):
    train(cloth_photos, tmp_path / "old.onnx", Settings(descriptor="texture", method="ilda"))
    updates, update = [], ILDA.partial_fit
    monkeypatch.setattr(
        ILDA, "partial_fit", lambda self, x, y: updates.append((self.n_samples_seen_, len(x))) or update(self, x, y)
    )
    teach(tmp_path / "old.onnx", examples(tmp_path / "new", "Hole", [new_cloth(0, "hole")]), tmp_path / "new.onnx")
    assert len(updates) == 2
    assert all(added < seen / 10 for seen, added in updates)
    assert Inspector(tmp_path / "new.onnx").info.labels == ["hole", "stain", "unknown"]


def test_an_image_taught_again_takes_its_new_label(cloth_model, tmp_path):
    frame = [new_cloth(0, "broken yarn")]
    teach(cloth_model, examples(tmp_path / "first", "hole", frame), tmp_path / "m.onnx")
    saved = teach(tmp_path / "m.onnx", examples(tmp_path / "second", "yarn", frame), tmp_path / "m.onnx").saved
    assert saved.summary.images == {"good": 24, "hole": 4, "stain": 4, "yarn": 1}


def test_the_original_folder_with_one_more_photo_can_be_taught(cloth_model, cloth_photos, tmp_path):
    photos = shutil.copytree(cloth_photos, tmp_path / "photos")
    summary = teach(cloth_model, examples(photos, "hole", [new_cloth(0, "hole")]), tmp_path / "m.onnx").saved.summary
    assert (summary.images, summary.calibration_images) == ({"good": 24, "hole": 5, "stain": 4}, 24)


def test_calling_every_good_photo_defective_is_refused(cloth_model, cloth_photos, tmp_path):
    shutil.copytree(cloth_photos / "good", tmp_path / "photos" / "hole")
    with pytest.raises(BeltsightError, match="too few good photos"):
        teach(cloth_model, read_labelled(tmp_path / "photos").examples, tmp_path / "m.onnx")


def test_a_model_of_good_images_learns_its_first_defect(cloth_photos, tmp_path):
    shutil.copytree(cloth_photos / "good", tmp_path / "photos" / "good")
    train(tmp_path / "photos", tmp_path / "m.onnx", Settings(descriptor="texture"))
    shutil.copytree(cloth_photos / "hole", tmp_path / "new" / "hole")
    result = beltsight("teach", tmp_path / "m.onnx", tmp_path / "new", "-o", tmp_path / "new.onnx")
    assert "Earlier photos: false alarms" in result.stdout
    assert Inspector(tmp_path / "new.onnx").inspect(new_cloth(0, "hole")).labels == ["hole"]


def test_a_plain_classifier_learns_a_class(cloth_photos, tmp_path):
    train(cloth_photos, tmp_path / "m.onnx", Settings(descriptor="texture", no_good_class=True, method="ilda"))
    new = examples(tmp_path / "new", "yarn", [new_cloth(number, "broken yarn") for number in range(5)])
    inspector = teach(tmp_path / "m.onnx", new, tmp_path / "new.onnx").saved.inspector
    for kind, label in (("broken yarn", "yarn"), ("hole", "hole")):
        assert sum(inspector.inspect(new_cloth(number, kind)).labels == [label] for number in range(50, 60)) >= 8


def other_version(path):
    with np.load(path) as arrays:
        changed = dict(arrays) | {"version": 4}
    np.savez(path, **changed)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.unlink(), "does not exist"),
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "is damaged"),
        (lambda path: path.write_bytes(b""), "is damaged"),
        (other_version, "has state format 4.*Upgrade"),
    ],
)
def test_a_bad_state_is_named(cloth_model, cloth_photos, tmp_path, spoil, message):
    model = shutil.copytree(cloth_model.parent, tmp_path / "copy") / cloth_model.name
    spoil(state_path(model))
    with pytest.raises(BeltsightError, match=rf"cloth\.state\.npz: {message}"):
        teach(model, read_labelled(cloth_photos).examples, tmp_path / "new.onnx")
    assert not list(tmp_path.glob("*.*"))


def test_another_models_state_is_refused(cloth_model, cloth_photos, tmp_path):
    train(cloth_photos, tmp_path / "m.onnx", Settings(descriptor="pixels"))
    shutil.copy(state_path(cloth_model), state_path(tmp_path / "m.onnx"))
    with pytest.raises(BeltsightError, match="belongs to another model"):
        teach(tmp_path / "m.onnx", read_labelled(cloth_photos).examples, tmp_path / "new.onnx")
