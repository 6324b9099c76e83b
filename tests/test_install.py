"""Beltsight as users install it: outside the checkout, in new environments. This needs a package index."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.support.aarch64 import emulated_python
from tests.support.cloth import beltsight, require_weights
from tests.support.programs import require_program
from tests.support.servers import Process, wait_until
from trainer.backbones.weights import DINOV2_SMALL, MOBILENET
from trainer.demo.cloth import save_cloth_photos
from trainer.workflows.train import Settings, train

ROOT = Path(__file__).parents[1]
SAMPLE = ROOT / "models" / "format-1"
OLDEST_EXTRAS = ("train", "modbus", "prometheus")
TEST_TOOLS = ("pytest", "pytest-timeout", "hypothesis", "httpx", "playwright")
TESTS_OF_LIBRARIES = (
    "edge_runtime/cameras/test_stream.py",
    "edge_runtime/model/test_session.py",
    "edge_runtime/reject/test_modbus.py",
    "edge_runtime/station/test_station.py::test_drift_is_warned_of_and_prometheus_has_the_figures",
    "edge_runtime/updates/test_push.py",
    "trainer/backbones",
    "trainer/console/test_guard.py",
)
SCORE_TOLERANCE = 0.01
pytestmark = pytest.mark.timeout(1200)


class Installation:
    def __init__(self, folder, python, command):
        self.folder, self._python, self._command = folder, python, command
        self._options = {"cwd": folder, "env": os.environ | {"PYTHONPATH": ""}}

    def python(self, *arguments):
        return subprocess.run([*self._python, *arguments], capture_output=True, text=True, **self._options)

    def beltsight(self, *arguments):
        return subprocess.run([*self._command, *arguments], capture_output=True, text=True, **self._options)

    def output(self, *arguments):
        result = self.beltsight(*arguments)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def assert_inspects(self, model, photos, broker):
        """`classify`, and `run` as `watch` hears it, must agree with the development install's `classify`."""
        expected = json_lines(beltsight("classify", model, photos, "--json").stdout)
        defects = [each for each in expected if each["verdict"] == "defect"]
        assert 0 < len(defects) < len(expected)
        assert_same(json_lines(self.output("classify", model, photos, "--json")), expected)

        log, login = self.folder / f"{model.stem}.log", ["--broker", broker.url, "--station", model.stem]
        with Process([*self._command, "watch", "--json", *login], log, **self._options) as watch:
            wait_until(lambda: "Connected" in watch.output)
            self.output("run", "--model", model, "--source", photos, "--state-dir", f"{model.stem}-state", *login)
            wait_until(lambda: len(json_lines(watch.output)) >= len(defects))
        assert_same(json_lines(watch.output), defects)


class Environment(Installation):
    def __init__(self, folder, *requirements):
        super().__init__(folder, [folder / "env/bin/python"], [folder / "env/bin/beltsight"])
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "env"], check=True)
        self.install(*requirements)

    def install(self, *requirements):
        pip = [sys.executable, "-m", "pip", "--python", *self._python]
        subprocess.run([*pip, "install", "--quiet", "--no-compile", *requirements], check=True, cwd=self.folder)


def json_lines(text):
    return [json.loads(line) for line in text.splitlines(keepends=True) if line[0] + line[-1] == "{\n"]


def assert_same(found, expected):
    assert [(each["verdict"], each["labels"]) for each in found] == [(e["verdict"], e["labels"]) for e in expected]
    scores = [each["score"] for each in expected]
    assert [each["score"] for each in found] == pytest.approx(scores, abs=SCORE_TOLERANCE)


def oldest_pins():
    """What pyproject.toml requires, with each lower bound made exact."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [entry for extra in OLDEST_EXTRAS for entry in project["optional-dependencies"][extra]]
    return [entry.replace(">=", "==") for entry in project["dependencies"] + extras]


@pytest.fixture(scope="module")
def new_photos(tmp_path_factory):
    return save_cloth_photos(tmp_path_factory.mktemp("new"), {"good": 3, "hole": 2, "stain": 1}, seed=5000)


@pytest.fixture(scope="module")
def current_models(cloth_photos, cloth_model, tmp_path_factory):
    """A `texture` model and a default one, both trained by the development install."""
    require_weights(MOBILENET)
    require_weights(DINOV2_SMALL)
    default = tmp_path_factory.mktemp("model") / "default.onnx"
    train(cloth_photos, default, Settings())
    return [cloth_model, default]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """The files that a build needs, as they are in the working tree."""
    folder = tmp_path_factory.mktemp("source")
    for name in ("edge_runtime", "trainer"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, folder)
    return folder


def test_from_a_wheel_the_base_install_inspects_and_the_extra_trains(source, new_photos, tmp_path, broker):
    subprocess.run([sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", tmp_path, source], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    base = Environment(tmp_path, wheel)
    base.assert_inspects(SAMPLE / "cloth.onnx", SAMPLE, broker)
    assert all(
        "ModuleNotFoundError" in base.python("-c", f"import {name}").stderr for name in ("scipy", "onnx", "sklearn")
    )
    assert "train" in base.beltsight("--help").stdout
    refusal = base.beltsight("train", "photos", "-o", "model.onnx")
    assert (refusal.returncode, refusal.stderr.count("\n"), "[train]" in refusal.stderr) == (1, 1, True)

    base.install(f"{wheel}[train]")
    assert "DEFECT hole" in base.beltsight("demo", "--frames", "5").stdout
    assert base.beltsight("evaluate", "beltsight-demo/cloth.onnx", new_photos).returncode == 0


@pytest.fixture(scope="module")
def oldest(source, tmp_path_factory):
    """Installed from git, with the oldest release that we admit of every library."""
    if sys.version_info >= (3, 13):
        pytest.skip("the oldest libraries have no wheels for this Python")
    git = [
        require_program("git", "apt-get install git"),
        "-C",
        source,
        "-c",
        "user.name=t",
        "-c",
        "user.email=t@example.org",
    ]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]):
        subprocess.run([*git, *step], check=True, capture_output=True)
    product = f"beltsight[{','.join(OLDEST_EXTRAS)}] @ git+file://localhost{source}"
    return Environment(tmp_path_factory.mktemp("oldest"), product, *oldest_pins(), *TEST_TOOLS)


def test_the_oldest_libraries_train_and_inspect(oldest, cloth_photos, new_photos, broker):
    require_weights(MOBILENET)
    require_weights(DINOV2_SMALL)
    for name, options in {"old-texture.onnx": ["--descriptor", "texture"], "old-default.onnx": []}.items():
        oldest.output("train", cloth_photos, "-o", name, *options)
        oldest.assert_inspects(oldest.folder / name, new_photos, broker)
    assert "DEFECT hole" in oldest.output("demo", "--frames", "5")


def test_the_oldest_libraries_run_models_that_the_newest_trained(oldest, current_models, new_photos, broker):
    for model in current_models:
        oldest.assert_inspects(model, new_photos, broker)


def test_the_oldest_libraries_pass_the_tests_that_lean_on_them(oldest):
    result = oldest.python("-m", "pytest", "-q", *(ROOT / "tests" / name for name in TESTS_OF_LIBRARIES))
    assert result.returncode == 0, result.stdout + result.stderr


def test_an_aarch64_station_agrees_with_the_machine_that_trained(current_models, new_photos, tmp_path, broker):
    python = emulated_python(tmp_path)
    station = Installation(tmp_path, python, [*python, "-m", "edge_runtime"])
    assert station.python("-c", "import platform; print(platform.machine())").stdout == "aarch64\n"
    for model in current_models:
        station.assert_inspects(model, new_photos, broker)


def test_the_line_side_never_loads_the_trainer():
    script = (
        "import sys; from edge_runtime.commands import main; main(sys.argv[1:], standalone_mode=False); "
        "sys.exit(' '.join({'trainer', 'scipy', 'onnx', 'sklearn'} & set(sys.modules)) or 0)"
    )
    subprocess.run([sys.executable, "-c", script, "classify", SAMPLE / "cloth.onnx", SAMPLE], check=True)
