"""The commands, code and links of the README and the manual. The station's pages have tests in tests/deploy."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from edge_runtime.commands import main
from tests.support.cloth import beltsight, require_weights
from tests.support.programs import BELTSIGHT
from tests.support.servers import Process, wait_until
from trainer.backbones.weights import DINOV2_SMALL, MOBILENET
from trainer.demo.cloth import save_cloth_photos

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "models" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language="[a-z]*"):
    found = re.findall(r"^```([a-z]*)\n(.*?)^```", page.read_text().replace("\\\n", " "), re.S | re.M)
    return [text for name, text in found if re.fullmatch(language, name)]


def commands(page):
    lines = [line for block in blocks(page) for line in block.splitlines() if line.startswith("beltsight ")]
    return [shlex.split(line, comments=True)[1:] for line in lines]


def run_python(page, folder):
    return "".join(
        subprocess.check_output([sys.executable, "-c", code], cwd=folder, text=True) for code in blocks(page, "python")
    )


@pytest.fixture
def workplace(tmp_path, monkeypatch):
    require_weights(MOBILENET)
    require_weights(DINOV2_SMALL)
    save_cloth_photos(tmp_path / "photos", {"good": 8, "hole": 2}, seed=32)
    save_cloth_photos(tmp_path / "new-photos", {"good": 10, "hole": 1}, seed=5000)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_training_page_runs_from_top_to_bottom(workplace):
    page = ROOT / "docs" / "training.md"
    assert [beltsight(*command).exit_code for command in commands(page)] == [0] * 7
    assert run_python(page, workplace).startswith("defect ['hole']")


def test_the_readme_trains_runs_and_watches(workplace, broker, monkeypatch):
    monkeypatch.setenv("HOME", str(workplace))
    monkeypatch.delenv("XDG_STATE_HOME", raising=False)
    typed = {
        words[0]: [word.replace("1883", str(broker.port)) for word in words] for words in commands(ROOT / "README.md")
    }
    assert beltsight(*typed["train"]).exit_code == 0
    with Process([*BELTSIGHT, *typed["watch"]], workplace / "watch.log") as watch:
        wait_until(lambda: subprocess.run([*BELTSIGHT, *typed["run"]], check=True) and "DEFECT hole" in watch.output)


def test_the_python_examples_print_what_they_say():
    assert run_python(ROOT / "models" / "README.md", ROOT) == "True\n"
    assert run_python(ROOT / "docs" / "methods.md", ROOT) == "0.967\n"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_command_has_its_options_and_every_link_its_target(page):
    for name, *words in commands(page):
        options = {option for parameter in main.get_command(None, name).params for option in parameter.opts}
        assert {word for word in words if word.startswith("-")} <= options
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}
