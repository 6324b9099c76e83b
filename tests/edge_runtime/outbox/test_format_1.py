"""A state folder that the first release wrote opens whole."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import pytest

from edge_runtime.config.station import load_station_file
from edge_runtime.mqtt.requests import fetch_pixels
from edge_runtime.outbox.store import Outbox
from tests.support.spot_model import spot_frame
from tests.support.stations import SPOT, HandFedCamera, running

SAMPLE = Path(__file__).parents[3] / "models/format-1/station"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(SAMPLE, tmp_path / "station")


def stored(folder, query):
    with closing(sqlite3.connect(folder / "state/outbox.sqlite")) as database:
        return database.execute(query).fetchall()


def test_the_outbox_keeps_its_events_notes_and_identity(folder):
    events, notes = stored(folder, "SELECT * FROM events"), stored(folder, "SELECT * FROM notes")
    with closing(Outbox(folder / "state", 2**20)) as outbox:
        assert outbox.waiting(0, 9) == events
        assert (outbox.depth, outbox.stats().events_lost, outbox.damage, outbox.identity) == (3, 0, None, "1c4ef6c3")
        assert outbox.note("roll") == {"roll": "R-1", "width_mm": 128}
        assert outbox.note("camera top")["accounted_mm"] == 1024
    assert stored(folder, "SELECT * FROM notes") == notes


def test_the_station_sends_its_backlog_and_goes_on_with_the_pushed_model(folder, broker, collector):
    config, camera = load_station_file(folder / "station.toml"), HandFedCamera()
    serial = json.loads((folder / "state/models/models.json").read_text())["serial"]
    with running(config.model_copy(update={"broker": broker.config}), top=camera):
        old = collector.wait_for("defect", sequence=2)[0]
        assert collector.wait_for("gap", sequence=1)[0]["reason"] == "black"
        png = fetch_pixels(broker.config, "line", old["id"], timeout_s=60)
        assert np.array_equal(
            cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_UNCHANGED), spot_frame(SPOT, seed=2)
        )
        camera.show(spot_frame(SPOT))
        new = collector.wait_for("defect", sequence=4)[0]
        assert (new["model"], new["labels"], new["roll"]) == (old["model"], ["pushed"], "R-1")
        assert new["place"]["along_mm"] == 1024 + 40
        assert collector.wait_for("model/state")[0]["serial"] == serial
        assert collector.wait_for("stats")[0]["warnings"] == []
