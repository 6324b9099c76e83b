"""Delivery, against Mosquitto."""

import csv
import json
import sqlite3
import threading

import pytest

from edge_runtime.mqtt.session import DeniedError
from tests.support.mosquitto import Mosquitto
from tests.support.servers import free_port, wait_until
from tests.support.stations import command
from tests.trainer.console.rig import JPEG, PICTURE, Client, open_console
from trainer.console.records import listener


def ids_of(messages):
    return sorted(json.loads(payload)["id"] for _, payload in messages)


def test_the_command_keeps_each_event_once_through_a_kill(broker, publish, script, tmp_path):
    port, messages = free_port(), [script.defect(**PICTURE) for _ in range(900)]
    arguments = ["console", "--broker", broker.url, "--port", port, "--state-dir", tmp_path / "records"]
    with command(tmp_path, *arguments, port=port, cwd=tmp_path) as process, Client(f"http://127.0.0.1:{port}") as api:
        publish(messages[:300])
        process.kill()
        publish([*messages[250:-1], ("beltsight/line/top/defect", b"{"), messages[-1]])
        process.start()
        newest = api.wait_for_events(900)[0]
        rows = csv.DictReader(api.get("events.csv").text.splitlines())
        assert sorted(row["id"] for row in rows) == ids_of(messages)
        assert api.get(f"events/{newest['row']}/preview.jpg").content == JPEG
        assert (api.read("live")["malformed"]["count"], api.read("losses")) == (1, [])
        assert process.stop() == 0
        assert "Traceback" not in process.output
        assert "Connected to" not in process.output  # the set-up page connects for each picture


def test_what_could_not_be_stored_is_not_acknowledged(broker, publish, script, tmp_path, monkeypatch):
    messages, tried = [script.defect() for _ in range(3)], threading.Event()

    def full_disk(*_arguments):
        tried.set()
        raise sqlite3.OperationalError("database or disk is full")

    with monkeypatch.context() as patch, open_console(broker.config, tmp_path) as console:
        patch.setattr(listener, "store", full_disk)
        publish(messages)
        assert "Free some disk space" in wait_until(lambda: tried.is_set() and console.read("live")["problem"])
    with open_console(broker.config, tmp_path) as console:
        assert sorted(event["id"] for event in console.wait_for_events(3)) == ids_of(messages)


def test_a_broker_that_is_away_is_shown_and_waited_for(broker, publish, script, tmp_path):
    broker.stop()
    with open_console(broker.config, tmp_path) as console:
        for count, cause in enumerate(["cannot be reached", "connection dropped"], 1):
            assert cause in wait_until(lambda: console.read("live")["problem"])
            broker.start()
            wait_until(lambda: not console.read("live")["problem"])
            publish([script.defect()])
            console.wait_for_events(count)
            broker.stop()


def test_a_refused_login_stops_the_console(tmp_path):
    port = free_port()
    with (
        Mosquitto(tmp_path, settings=f"listener {port} 127.0.0.1\nallow_anonymous false\n", port=port) as broker,
        pytest.raises(DeniedError, match="refused the login"),
        open_console(broker.config, tmp_path),
    ):
        pass
