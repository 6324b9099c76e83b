import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import yaml

from edge_runtime.config.station import load_station_file
from tests.support.programs import BELTSIGHT, require_program

DEPLOY = Path(__file__).parents[2] / "deploy"


def test_systemd_accepts_the_unit_and_rates_it_safe(tmp_path):
    analyze = require_program("systemd-analyze", "apt-get install systemd")
    unit, text = tmp_path / "beltsight.service", (DEPLOY / "beltsight.service").read_text()
    text = text.replace("/opt/beltsight/bin/beltsight", BELTSIGHT[0])
    verify = [analyze, "verify", "--recursive-errors=no", unit]  # without the option, a misspelt key passes
    unit.write_text(text.replace("WatchdogSec", "WatchdogSecs"))
    assert subprocess.run(verify, capture_output=True).returncode != 0
    unit.write_text(text)
    for arguments in (verify, [analyze, "security", "--offline=true", "--threshold=20", unit]):
        result = subprocess.run(arguments, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr


def test_the_station_files_are_valid(tmp_path):
    assert load_station_file(DEPLOY / "station.toml").station == "loom-7"
    filled_in = re.sub(r"^# (\w+ = |\[)", r"\1", (DEPLOY / "station.toml").read_text(), flags=re.M)
    (tmp_path / "station.toml").write_text(filled_in)
    camera = load_station_file(tmp_path / "station.toml").cameras["top"]
    assert (camera.follows_belt, camera.live_frame_size((256, 256))) == (True, (1280, 720))
    settings, _ = yaml.safe_load_all((DEPLOY / "k3s.yaml").read_text())
    (tmp_path / "station.toml").write_text(settings["data"]["station.toml"])
    assert load_station_file(tmp_path / "station.toml").cameras["top"].kind == "rtsp"


def test_the_compose_file_names_files_that_exist():
    services = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
    build = services["station"]["build"]
    assert (DEPLOY / build["context"] / build["dockerfile"]).is_file()
    shipped = [volume.split(":")[0] for volume in services["broker"]["volumes"] if volume.startswith("./mosquitto")]
    assert [(DEPLOY / path).is_file() for path in shipped] == [True, True]


def write_stand_in_wheel(folder, requires=""):
    """A tiny package under the product's name, so that the script can be run without 300 MB of dependencies."""
    with zipfile.ZipFile(folder / "beltsight-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("stand_in.py", "def main(): print('stand-in')")
        for name, text in {
            "METADATA": f"Metadata-Version: 2.1\nName: beltsight\nVersion: 1\n{requires}",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "entry_points.txt": "[console_scripts]\nbeltsight = stand_in:main\n",
            "RECORD": "",
        }.items():
            wheel.writestr(f"beltsight-1.dist-info/{name}", text)


def test_install_works_from_wheels_and_a_failed_upgrade_changes_nothing(tmp_path):
    root = tmp_path / "root"

    def install():
        environment = os.environ | {"DESTDIR": str(root), "PYTHON": sys.executable}
        return subprocess.run([DEPLOY / "install.sh", tmp_path], env=environment, capture_output=True, text=True)

    assert "must hold one Beltsight wheel" in install().stderr
    (root / "etc/beltsight").mkdir(parents=True)
    (root / "etc/beltsight/station.toml").write_text("mine")
    write_stand_in_wheel(tmp_path)
    assert install().returncode == 0
    write_stand_in_wheel(tmp_path, "Requires-Dist: numpy==0.0.0\n")
    assert install().returncode != 0

    assert subprocess.check_output([root / "opt/beltsight/bin/beltsight"], text=True) == "stand-in\n"
    assert len(list(root.glob("opt/beltsight/release-*"))) == 1
    assert (root / "etc/beltsight/station.toml").read_text() == "mine"
    assert (root / "etc/systemd/system/beltsight.service").is_file()
