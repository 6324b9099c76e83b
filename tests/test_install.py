"""Beltsight as users install it: outside the checkout, in new environments. This needs a package index."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.support.programs import require_program

ROOT = Path(__file__).parents[1]
SAMPLE = ROOT / "models" / "format-1"
OLDEST = ("numpy", "onnxruntime", "opencv-python-headless")
pytestmark = pytest.mark.timeout(1200)


class Environment:
    def __init__(self, folder, *requirements):
        self.folder = folder
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "env"], check=True)
        self.install(*requirements)

    def install(self, *requirements):
        pip = [sys.executable, "-m", "pip", "--python", self.folder / "env" / "bin" / "python"]
        subprocess.run([*pip, "install", "--quiet", "--no-compile", *requirements], check=True, cwd=self.folder)

    def run(self, program, *arguments):
        command = [self.folder / "env" / "bin" / program, *arguments]
        return subprocess.run(
            command, cwd=self.folder, env=os.environ | {"PYTHONPATH": ""}, capture_output=True, text=True
        )

    def assert_inspects(self, broker, collector):
        lines = self.run("beltsight", "classify", SAMPLE / "cloth.onnx", SAMPLE, "--json").stdout.splitlines()
        assert [json.loads(line)["labels"] for line in lines] == [[], ["hole"]]
        options = ["--model", SAMPLE / "cloth.onnx", "--source", SAMPLE, "--broker", broker.url, "--state-dir", "state"]
        assert self.run("beltsight", "run", *options).returncode == 0
        assert [event["labels"] for event in collector.wait_for("defect")] == [["hole"]]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """The files that a build needs, as they are in the working tree."""
    folder = tmp_path_factory.mktemp("source")
    for name in ("edge_runtime", "trainer"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, folder)
    return folder


def test_from_a_wheel_the_base_install_inspects_and_the_extra_trains(source, tmp_path, broker, collector):
    subprocess.run([sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", tmp_path, source], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    base = Environment(tmp_path, wheel)
    base.assert_inspects(broker, collector)
    assert all(
        "ModuleNotFoundError" in base.run("python", "-c", f"import {name}").stderr
        for name in ("scipy", "onnx", "sklearn")
    )
    assert "train" in base.run("beltsight", "--help").stdout
    refusal = base.run("beltsight", "train", "photos", "-o", "model.onnx")
    assert (refusal.returncode, refusal.stderr.count("\n"), "[train]" in refusal.stderr) == (1, 1, True)

    base.install(f"{wheel}[train]")
    assert "DEFECT hole" in base.run("beltsight", "demo", "--frames", "5").stdout
    assert base.run("beltsight", "evaluate", "beltsight-demo/cloth.onnx", "beltsight-demo/photos").returncode == 0


def test_from_git_the_oldest_libraries_that_we_admit_inspect_and_train(source, tmp_path, broker, collector):
    if sys.version_info >= (3, 14):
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
    admitted = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    pins = [entry.replace(">=", "==") for entry in admitted if entry.split(">=")[0] in OLDEST]
    assert len(pins) == len(OLDEST)
    url = f"git+file://localhost{source}"
    oldest = Environment(tmp_path, url, *pins)
    oldest.assert_inspects(broker, collector)
    oldest.install(f"beltsight[train] @ {url}", *pins)
    assert "DEFECT hole" in oldest.run("beltsight", "demo", "--frames", "5").stdout


def test_the_line_side_never_loads_the_trainer():
    script = (
        "import sys; from edge_runtime.commands import main; main(sys.argv[1:], standalone_mode=False); "
        "sys.exit(' '.join({'trainer', 'scipy', 'onnx', 'sklearn'} & set(sys.modules)) or 0)"
    )
    subprocess.run([sys.executable, "-c", script, "classify", SAMPLE / "cloth.onnx", SAMPLE], check=True)
