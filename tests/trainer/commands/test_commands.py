import importlib.util
import json
import os
import re
import shutil
import subprocess

import onnxruntime
import pytest

from edge_runtime import Inspector
from edge_runtime.frames.annotate import save_png
from tests.support.cloth import beltsight, new_cloth
from tests.support.programs import BELTSIGHT
from trainer.demo.cloth import save_cloth_photos


def train(data, model, *options):
    return beltsight("train", data, "-o", model, "--descriptor", "texture", *options)


def test_train_ends_with_what_an_engineer_needs(cloth_photos, tmp_path):
    result = train(cloth_photos, tmp_path / "m.onnx")
    for line in (
        r"Defects caught, cross-validated +8 of 8",
        r"False alarms.* of 24",
        r"Threshold +\d",
        r"Time per frame +\d",
    ):
        assert re.search(line, result.stdout)
    assert "To confirm a false-alarm rate of 1%, you need 299 good photos" in result.stdout
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.onnx", "m.report.html", "m.state.npz"]


def unreadable(folder):
    save_cloth_photos(folder, {"good": 4})
    (folder / "good" / "bad.jpg").write_bytes(b"\xff\xd8\xff\xe0")


@pytest.mark.parametrize(
    ("fill", "message"),
    [
        (lambda folder: folder.mkdir(), r"photos: has no images\. Put"),
        (lambda folder: save_cloth_photos(folder, {"good": 1}), r"photos: has too few 'good' photos: 1\..*Add"),
        (lambda folder: save_cloth_photos(folder, {"hole": 2, "stain": 2}), r"no good class.*hole, stain.*--good"),
        (unreadable, r"bad\.jpg: .*again"),
    ],
)
def test_bad_data_gets_one_message_and_leaves_nothing(tmp_path, fill, message):
    fill(tmp_path / "photos")
    result = train(tmp_path / "photos", tmp_path / "m.onnx")
    assert result.exit_code == 1
    assert re.search(message, result.stderr.splitlines()[-1])
    assert [path.name for path in tmp_path.iterdir()] == ["photos"]


def test_train_does_not_overwrite_what_is_no_model(cloth_photos, tmp_path):
    assert "ends in .onnx" in train(cloth_photos, tmp_path / "labels.csv").stderr


@pytest.mark.skipif(bool(importlib.util.find_spec("cupy")), reason="CuPy is installed")
def test_an_absent_gpu_is_a_clear_error(cloth_photos, tmp_path):
    result = train(cloth_photos, tmp_path / "m.onnx", "--device", "cuda")
    assert (result.exit_code, "CuPy" in result.stderr) == (1, True)


def test_any_name_serves_for_a_class_or_a_file(cloth_photos, tmp_path):
    shutil.copytree(cloth_photos / "good", tmp_path / "布匹 Öl" / "Kohle")
    holes = shutil.copytree(cloth_photos / "hole", tmp_path / "布匹 Öl" / "破洞")
    next(holes.iterdir()).rename(holes / os.fsdecode(b"caf\xe9.PNG"))
    assert train(tmp_path / "布匹 Öl", tmp_path / "m.onnx", "--good", "kohle").exit_code == 0
    assert Inspector(tmp_path / "m.onnx").inspect(new_cloth(0, "hole")).labels == ["破洞"]


def test_evaluate_counts_an_untaught_type_as_a_defect(cloth_model, tmp_path):
    photos = save_cloth_photos(tmp_path / "photos", {"good": 6, "hole": 2, "broken yarn": 2}, seed=5000)
    result = beltsight("evaluate", cloth_model, photos, "--report", tmp_path / "r.html")
    assert re.search(r"Defects caught +4 of 4.*\nFalse alarms +0 of 6", result.stdout)
    assert "never taught broken yarn" in result.stdout


def test_calibrate_meets_the_rate_on_good_product(cloth_model, tmp_path):
    good = save_cloth_photos(tmp_path / "photos", {"good": 100}, seed=5000)
    beltsight("calibrate", cloth_model, good, "--false-alarm-rate", 0.2, "-o", tmp_path / "m.onnx")
    inspector = Inspector(tmp_path / "m.onnx")
    assert 8 <= sum(inspector.inspect(new_cloth(n)).verdict == "defect" for n in range(100, 200)) <= 32
    assert beltsight("teach", tmp_path / "m.onnx", good, "-o", tmp_path / "new.onnx").exit_code == 0


def test_a_threshold_set_by_hand_is_in_the_graph(cloth_model, tmp_path):
    beltsight("calibrate", cloth_model, "--threshold", -50, "-o", tmp_path / "m.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx", providers=["CPUExecutionProvider"])
    assert session.run(["defect"], {"frame": new_cloth(0)})[0]
    assert Inspector(tmp_path / "m.onnx").info.threshold == -50


def test_the_main_job_from_a_csv_to_a_subscriber(tmp_path, broker, collector):
    """With two labels on one image, which must come out as two."""
    photos = save_cloth_photos(tmp_path / "photos", {"good": 16, "hole": 3, "hole;stain": 4})
    rows = [f"{path.relative_to(photos)},{path.parent.name}" for path in photos.glob("*/*.png")]
    (photos / "labels.csv").write_text("\n".join(["image,labels", *rows]))
    model, line = tmp_path / "m.onnx", tmp_path / "line"
    assert train(photos / "labels.csv", model).exit_code == 0
    for number, defects in enumerate([[], ["hole"], [], ["hole", "stain"], ["stain"], []]):
        save_png(new_cloth(number, *defects), line / f"{number}.png")

    lines = [json.loads(text) for text in beltsight("classify", model, line, "--json").stdout.splitlines()]
    defects = [each for each in lines if each["verdict"] == "defect"]
    assert [sorted(each["labels"]) for each in lines] == [[], ["hole"], [], ["hole", "stain"], ["stain"], []]
    options = ["--source", line, "--broker", broker.url, "--station", "s", "--state-dir", tmp_path / "state"]
    subprocess.run([*BELTSIGHT, "run", "--model", model, *options], check=True)
    collector.wait_for_status("s", "stopped")
    assert [{key: event[key] for key in lines[0]} for event in collector.wait_for("defect", 3)] == defects


def test_the_demo_runs_the_whole_job(tmp_path):
    result = subprocess.run(
        [*BELTSIGHT, "demo", "--frames", "20"], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert re.findall(r"demo/loom  DEFECT ([a-z ]+?)  ", result.stdout) == ["hole", "stain", "broken yarn"]
    assert "simulated" in result.stdout
    assert "beltsight train PHOTOS" in result.stdout
    assert "Traceback" not in result.stderr
    assert len(list((tmp_path / "beltsight-demo" / "alerts").iterdir())) == 3


def test_the_demo_sorts_loose_objects(tmp_path):
    command = [*BELTSIGHT, "demo", "--objects", "--frames", "8"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert re.findall(r"demo/belt  DEFECT (\w+)", result.stdout) == ["gangue", "gangue", "unknown"]
    assert "yield 62.5%" in result.stdout and "gave 8 verdicts" in result.stdout
