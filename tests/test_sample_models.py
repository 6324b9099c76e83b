"""What users stored must open in every later release. A sample is added for each format, and never replaced."""

import shutil
from pathlib import Path

import pytest

from edge_runtime import Inspector
from edge_runtime.frames.decode import read_image
from edge_runtime.model.metadata import FORMAT_VERSION
from trainer.labels.example import Example
from trainer.teaching import teach

MODELS = Path(__file__).parents[1] / "models"


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def sample(request):
    return MODELS / f"format-{request.param}"


def assert_judges(inspector, sample):
    good, hole = (inspector.inspect(read_image(sample / f"{name}.png")) for name in ("good", "hole"))
    assert (good.verdict, hole.verdict, hole.labels, len(hole.regions)) == ("good", "defect", ["hole"], 1)


def test_the_model_opens_and_judges(sample):
    assert_judges(Inspector(sample / "cloth.onnx"), sample)


def test_the_state_opens_and_is_taught(sample, tmp_path):
    copy = shutil.copytree(sample, tmp_path / "sample")
    saved = teach(copy / "cloth.onnx", [Example(copy / "hole.png", ("hole",), "new")], tmp_path / "new.onnx").saved
    assert saved.summary.images["hole"] == 4
    assert_judges(saved.inspector, sample)
