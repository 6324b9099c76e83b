"""The benchmarks of the methods run, and their splits do not leak."""

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from edge_runtime.errors import BeltsightError
from tests.benchmarks import gpu, methods_speed, papers
from tests.benchmarks.papers_data import DataSet, draw, load
from tests.trainer.methods.simulated import blobs, tagged
from trainer.methods import ILDA


def table(*arguments):
    result = CliRunner().invoke(papers.main, list(map(str, arguments)), catch_exceptions=False)
    return [line.strip("| ").split(" | ") for line in result.output.splitlines()[2:]]


def test_splits_have_the_counts_asked_for_and_share_no_group():
    X, y = blobs((60, 60))
    data = DataSet("simulated", X, y, groups=np.arange(120) // 4)
    train, test = draw(data, [5, 4], [7, 8], np.random.default_rng(0))
    assert np.bincount(y[train]).tolist() == [5, 4] and np.bincount(y[test]).tolist() == [7, 8]
    assert not set(data.groups[train]) & set(data.groups[test])
    with pytest.raises(BeltsightError, match="too few samples"):
        draw(data, [60, 60], [None, None], np.random.default_rng(0))


def test_a_folder_and_a_csv_load_alike(tmp_path):
    for name, level in ("good", 40), ("hole", 200):
        (tmp_path / name).mkdir()
        cv2.imwrite(str(tmp_path / name / "a.png"), np.full((50, 60, 3), level, np.uint8))
    (tmp_path / "index.csv").write_text("image,labels\ngood/a.png,good\nhole/a.png,hole;stain\n")
    folder, listed = load(tmp_path), load(tmp_path / "index.csv")
    np.testing.assert_allclose([folder.X, listed.X], [[[40] * 600, [200] * 600]] * 2, rtol=1e-6)
    assert folder.y.tolist() == [0, 1] and listed.y.tolist() == [[1, 0, 0], [0, 1, 1]]


@pytest.mark.parametrize("arguments", [("i3elda", "--per-class", 20), ("kcca", "--per-class", 4)])
def test_separable_classes_score_highly(tmp_path, arguments):
    X, y = blobs((20, 20), 60)
    np.savez(tmp_path / "simulated.npz", X=X, y=y)
    rows = table(*arguments, "--repeats", 2, tmp_path / "simulated.npz")
    assert min(float(cell) for row in rows for cell in row[2:-1]) > 95


def test_the_multi_label_experiment_has_a_low_loss_on_easy_data(tmp_path):
    X, y = tagged(300, 20)
    np.savez(tmp_path / "simulated.npz", X=X, y=y)
    assert max(float(row[2]) for row in table("ilda", tmp_path / "simulated.npz")) < 0.1


def test_the_gpu_benchmark_predicts_held_out_rows(monkeypatch):
    monkeypatch.setattr(methods_speed, "SECONDS_PER_TIMING", 1e-9)
    X, y = blobs((1050, 1050), 20)
    np.testing.assert_array_equal(gpu.timed_predictions(ILDA(), "cpu", X, y)[1], y[-gpu.N_QUERIES :])
