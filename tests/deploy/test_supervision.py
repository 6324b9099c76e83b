"""What systemd and the container files make of a real station that freezes or gives up."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.servers import PATIENCE_S, Process, wait_until
from tests.support.stations import command, write_frames, write_model

DEPLOY = Path(__file__).parents[2] / "deploy"
HANGING_STATION = """
import threading
from edge_runtime.commands import main
from edge_runtime.frames.decode import ImageFile
ImageFile.decode = lambda *_: threading.Event().wait()
main()
"""
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="stations are deployed on Linux")


def station_file(folder, broker):
    write_model(folder)
    (folder / "drop").mkdir()
    (folder / "station.toml").write_text(
        f'station = "line"\nbroker.url = "{broker.url}"\n'
        '[cameras.top]\nsource = "watch:drop"\nmodel = "model.onnx"\nworkers = 1\nframe_timeout_s = 0.2\n'
    )
    return folder / "station.toml"


def test_every_container_file_calls_the_probe_that_the_image_holds():
    image = (DEPLOY / "Containerfile").read_text()
    (name,) = re.findall(r"^COPY deploy/alive.sh /opt/beltsight/bin/(\S+)$", image, re.M)
    service = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]["station"]
    _, workload = yaml.safe_load_all((DEPLOY / "k3s.yaml").read_text())
    (container,) = workload["spec"]["template"]["spec"]["containers"]
    assert json.loads(re.search(r"^HEALTHCHECK .* CMD (.*)$", image, re.M)[1]) == [name]
    assert service["healthcheck"]["test"] == ["CMD", name]
    assert container["startupProbe"]["exec"] == container["livenessProbe"]["exec"] == {"command": [name]}
    assert service["restart"] == "unless-stopped"


def test_the_probe_fails_before_the_start_and_while_the_station_is_frozen(tmp_path, broker):
    environment = os.environ | {"STATE_DIRECTORY": str(tmp_path / "volume")}

    def probe():
        return subprocess.run([DEPLOY / "alive.sh"], env=environment, capture_output=True).returncode

    assert probe() == 1
    broker.stop()  # no broker and no picture: neither is cause for a restart
    with command(tmp_path, "run", station_file(tmp_path, broker), env=environment) as station:
        wait_until(lambda: probe() == 0)
        station.signal(signal.SIGSTOP)
        wait_until(lambda: probe() == 1)
        station.signal(signal.SIGCONT)
        wait_until(lambda: probe() == 0)


def test_a_station_that_hangs_for_good_ends_in_a_way_that_the_unit_restarts(tmp_path, broker, collector):
    arguments = ["run", station_file(tmp_path, broker), "--state-dir", tmp_path / "state"]
    with Process([sys.executable, "-c", HANGING_STATION, *arguments], tmp_path / "station.log") as station:
        collector.wait_for_status("line", "online")
        write_frames(tmp_path / "drop", "." * 8)
        assert station.process.wait(PATIENCE_S) == 1
    assert "Inspection hangs" in station.output
    unit = dict(re.findall(r"^(\w+)=(.*)$", (DEPLOY / "beltsight.service").read_text(), re.M))
    assert (unit["Restart"], unit["StartLimitIntervalSec"]) == ("on-failure", "0")
    assert not {"SuccessExitStatus", "RestartPreventExitStatus"} & set(unit)
