"""`--device cuda` gives the model that the CPU gives. These tests are skipped where CuPy finds no GPU."""

import numpy as np
import pytest

from edge_runtime import Inspector
from tests.support.boards import board, save_all
from tests.support.cloth import new_cloth
from tests.support.gpu import require_gpu
from trainer.data.reading import read_labelled
from trainer.demo.cloth import save_cloth_photos
from trainer.workflows.teach import teach
from trainer.workflows.train import Settings, train

DEVICES = ("cpu", "cuda")
CLOTH = [
    new_cloth(number, *defects) for number, defects in enumerate([(), (), ("hole",), ("stain",), ("broken yarn",)])
]


@pytest.fixture(autouse=True, scope="module")
def gpu():
    require_gpu()


def assert_same_model(paths, frames):
    on_cpu, on_gpu = ([Inspector(path).inspect(frame) for frame in frames] for path in paths)
    assert [(each.verdict, each.labels) for each in on_gpu] == [(each.verdict, each.labels) for each in on_cpu]
    np.testing.assert_allclose([each.score for each in on_gpu], [each.score for each in on_cpu], rtol=0.01, atol=0.01)


def train_on_both(photos, folder, **settings):
    paths = [folder / f"{device}.onnx" for device in DEVICES]
    for device, path in zip(DEVICES, paths, strict=True):
        saved = train(photos, path, Settings(descriptor="texture", device=device, **settings))
        assert saved.summary.fitting_device == device
    return paths


@pytest.mark.parametrize("method", ["auto", "ilda", "i3e-lda", "kcca"])
@pytest.mark.parametrize("no_good_class", [False, True])
def test_cuda_trains_and_teaches_like_the_cpu(cloth_photos, tmp_path, method, no_good_class):
    paths = train_on_both(cloth_photos, tmp_path, method=method, no_good_class=no_good_class)
    assert_same_model(paths, CLOTH)
    examples = read_labelled(save_cloth_photos(tmp_path / "more", {"broken yarn": 4}, seed=900)).examples
    taught = [path.with_stem(f"taught-{path.stem}") for path in paths]
    for device, model, output in zip(DEVICES, reversed(paths), taught, strict=True):  # each goes on from the other's
        teach(model, examples, output, device)
    assert_same_model(taught, CLOTH)


def test_cuda_trains_a_part_like_the_cpu(tmp_path):
    save_all(tmp_path / "photos/good", (board(number) for number in range(20)))
    save_all(tmp_path / "photos/missing", (board(number, fault="missing") for number in range(20, 24)))
    paths = train_on_both(tmp_path / "photos", tmp_path)
    assert_same_model(paths, [board(100), board(101, fault="missing"), board(102, fault="extra")])
