"""What users stored must open in every later release. A sample is added for each format, and never replaced."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from edge_runtime import Inspector
from edge_runtime.frames.decode import read_image
from edge_runtime.model.metadata import FORMAT_VERSION
from trainer.data.example import Example
from trainer.export.model_file import with_info
from trainer.workflows.teach import teach

MODELS = Path(__file__).parents[1] / "models"


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def sample(request):
    return MODELS / f"format-{request.param}"


def model_in(sample):
    (model,) = sample.glob("*.onnx")
    return model


def defect_in(sample):
    """Its name is its class."""
    (photo,) = set(sample.glob("*.png")) - {sample / "good.png"}
    return photo


def assert_judges(inspector, sample):
    good, bad = (inspector.inspect(read_image(photo)) for photo in (sample / "good.png", defect_in(sample)))
    assert (good.verdict, bad.verdict, bad.labels, len(bad.regions)) == ("good", "defect", [defect_in(sample).stem], 1)


def test_the_model_opens_and_judges(sample):
    assert_judges(Inspector(model_in(sample)), sample)


@pytest.mark.parametrize("sample", [1], indirect=True)
def test_several_threads_give_the_same_verdict_on_a_wide_frame(sample):
    frame = np.hstack([read_image(sample / f"{name}.png") for name in ("good", "hole", "good", "good")])
    one, three = (Inspector(model_in(sample), threads).inspect(frame) for threads in (1, 3))
    assert (three.verdict, three.score) == ("defect", pytest.approx(one.score, rel=1e-4))


@pytest.mark.parametrize("sample", [1], indirect=True)
def test_an_older_models_threshold_is_kept_if_training_did_not_set_it(sample, tmp_path):
    copy = shutil.copytree(sample, tmp_path / "sample")
    model, new = model_in(copy), [Example(copy / "hole.png", ("hole",), "new")]
    assert teach(model, new, tmp_path / "new.onnx").saved.summary.threshold_origin == "training"
    model.write_bytes(with_info(model.read_bytes(), Inspector(model).info.model_copy(update={"threshold": 7.0})))
    assert teach(model, new, tmp_path / "new.onnx").saved.inspector.info.threshold == 7


def test_the_state_opens_and_is_taught(sample, tmp_path):
    copy = shutil.copytree(sample, tmp_path / "sample")
    photo = defect_in(copy)
    saved = teach(model_in(copy), [Example(photo, (photo.stem,), "new")], tmp_path / "new.onnx").saved
    assert saved.summary.images[photo.stem] == 4
    assert_judges(Inspector(tmp_path / "new.onnx"), sample)
