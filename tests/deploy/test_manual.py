"""The examples in the station's pages of the manual."""

import json
import re
import shlex
import subprocess
import tomllib
from pathlib import Path

import pytest

from edge_runtime.config.broker import BrokerConfig
from edge_runtime.config.camera import CameraConfig
from edge_runtime.config.counter import CounterConfig
from edge_runtime.config.recipes import RecipeConfig, RecipeRegisterConfig, Settings
from edge_runtime.config.rules import Rule
from edge_runtime.config.station import (
    MonitoringConfig,
    RejectConfig,
    StorageConfig,
    UpdatesConfig,
    load_station_file,
)
from edge_runtime.events.reading import parse
from tests.support.mosquitto import INSTALL, Collector, Mosquitto
from tests.support.programs import require_program
from tests.support.servers import Process, wait_until
from tests.support.spot_model import spot_frame
from tests.support.stations import SPOT, HandFedCamera, running, station_config

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.S | re.M)


def test_the_station_file_is_valid_and_every_key_is_named(tmp_path):
    (tmp_path / "station.toml").write_text(blocks("station.md", "toml")[0])
    assert load_station_file(tmp_path / "station.toml").cameras["top"].follows_belt
    page = (DOCS / "station.md").read_text()
    sections = (BrokerConfig, CameraConfig, RejectConfig, UpdatesConfig, StorageConfig, MonitoringConfig)
    keys = {key for section in sections for key, field in section.model_fields.items() if not field.exclude}
    assert {key for key in keys if f"`{key}`" not in page} == set()


def test_the_other_pages_cameras_are_valid_and_their_keys_are_explained():
    for page in ("belt.md", "rules.md", "web.md"):
        for block in blocks(page, "toml"):
            for camera in tomllib.loads(block)["cameras"].values():
                CameraConfig.checked({"source": "usb:0", "mm_per_pixel": 1} | camera)
    for page, section in {"belt.md": CounterConfig, "rules.md": Rule}.items():
        assert [key for key in section.model_fields if f"`{key}`" not in (DOCS / page).read_text()] == []


def test_the_recipes_are_valid_and_every_key_is_explained(tmp_path):
    rest = '[broker]\nurl = "mqtt://127.0.0.1:1"\n[cameras.top]\nsource = "usb:0"\n'
    (tmp_path / "station.toml").write_text(blocks("recipes.md", "toml")[0] + rest)
    assert load_station_file(tmp_path / "station.toml").recipes["satin"].settings_for("top")["threshold"] == 5.5
    page = (DOCS / "recipes.md").read_text()
    assert [
        key for key in RecipeConfig.model_fields | RecipeRegisterConfig.model_fields if f"`{key}`" not in page
    ] == []


def test_the_file_of_settings_to_push_is_valid():
    settings = Settings.checked(tomllib.loads(blocks("recipes.md", "toml")[1]))
    assert settings.applied_to(CameraConfig(source="usb:0", mm_per_pixel=1)).rules[0].max_size_mm == 3


@pytest.mark.parametrize(
    ("page", "heading", "section"),
    [
        ("station.md", "### `[broker]`", BrokerConfig),
        ("station.md", "### `[cameras.NAME]`", CameraConfig),
        ("station.md", "### `[reject]`", RejectConfig),
        ("station.md", "### `[storage]`", StorageConfig),
        ("station.md", "### `[monitoring]`", MonitoringConfig),
        ("belt.md", "## A PLC's counter", CounterConfig),
        ("recipes.md", "### From a PLC", RecipeRegisterConfig),
    ],
)
def test_each_setting_has_its_own_row_with_its_default(page, heading, section):
    text = (DOCS / page).read_text().split(f"\n{heading}\n")[1].split("\n#")[0]
    defaults = dict(re.findall(r"^\| `(\w+)` \| `?(.+?)`? \|", text, re.M))
    assert defaults.keys() == set(section.known_keys())
    for key, written in defaults.items():
        field = section.model_fields[key]
        assert field.is_required() == (written == "Required")
        if isinstance(field.default, int | float | str):
            assert json.loads(written) == field.default


def test_the_sample_event_and_flow_are_well_formed():
    event, flow = blocks("mqtt.md", "json")
    assert parse("beltsight/loom-7/top/defect", event.encode()).place.length_mm == 12
    nodes = json.loads(flow)
    assert {to for node in nodes for wire in node.get("wires", []) for to in wire} < {node["id"] for node in nodes}


def test_the_certificate_commands_make_a_chain(tmp_path):
    openssl = require_program("openssl", "apt-get install openssl")
    subprocess.run(["sh", "-ec", blocks("deployment.md", "sh")[0]], cwd=tmp_path, check=True, capture_output=True)
    verify = "verify -x509_strict -CAfile ca.pem -verify_hostname broker.example broker.pem"
    assert subprocess.run([openssl, *verify.split()], cwd=tmp_path).returncode == 0


def test_the_mosquitto_commands_work(tmp_path):
    require_program("mosquitto_sub", INSTALL)
    camera = HandFedCamera()
    with Mosquitto(tmp_path) as broker, Collector(broker.config) as collector:
        lines = "".join(blocks("mqtt.md", "sh")).replace("1883", str(broker.port)).splitlines()
        subscribe, choose, start, end = (shlex.split(line) for line in lines if line.startswith("mosquitto"))
        config = station_config(tmp_path, broker.url, station="loom-7", recipes={"twill": {}})
        with running(config, top=camera), Process(subscribe, tmp_path / "sub.log") as subscriber:
            collector.wait_for_status("loom-7", "online")
            subprocess.run(choose, check=True)
            wait_until(lambda: "order-88" in str(collector.all("model/state")))
            subprocess.run(start, check=True)
            wait_until(lambda: camera.show(spot_frame(SPOT, seed=None)) or '"roll":"R-1042"' in subscriber.output)
            subprocess.run(end, check=True)
            assert collector.wait_for("roll", action="end")[0]["width_mm"] == 1500
