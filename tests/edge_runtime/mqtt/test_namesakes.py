import shutil
from contextlib import closing
from pathlib import Path

import pytest

from edge_runtime.config.broker import BrokerConfig
from edge_runtime.mqtt.namesakes import FORGET_S, Namesakes
from edge_runtime.outbox.store import Outbox
from edge_runtime.updates.keys import generate_keys
from edge_runtime.updates.push import UpdateError, push_model
from tests.support.mosquitto import Collector, Mosquitto
from tests.support.servers import wait_until
from tests.support.stations import HandFedCamera, running, station_config, write_model

ACL = (Path(__file__).parents[3] / "deploy/mosquitto/acl").read_text()


def two_configs(folder, broker, protocol="5"):
    login = BrokerConfig(url=broker.url, username="line", protocol=protocol)
    keys = {"public_keys": [generate_keys(folder / "k.key")]}
    return [station_config(folder, None, broker=login, state_dir=folder / name, updates=keys) for name in "ab"]


def alarmed(collector):
    return [stats for stats in collector.all("stats") if "same name" in " ".join(stats["warnings"])]


def pushed(folder):
    return [path.parts[-3] for path in folder.glob("?/models/*.onnx")]


@pytest.mark.parametrize(("protocol", "cloned"), [("5", False), ("3.1.1", False), ("5", True)])
def test_both_raise_the_alarm_and_take_no_model_until_one_has_gone(tmp_path, caplog, protocol, cloned):
    model = write_model(tmp_path, "new.onnx", label="new")
    with Mosquitto(tmp_path, acl=ACL) as broker:
        (first, second), console = (
            two_configs(tmp_path, broker, protocol),
            BrokerConfig(url=broker.url, username="console"),
        )
        if cloned:
            with closing(Outbox(first.state_path, 2**20)):
                pass
            shutil.copytree(first.state_path, second.state_path)
        with Collector(console) as collector, running(first, top=HandFedCamera()):
            with running(second, top=HandFedCamera()):
                wait_until(lambda: caplog.text.count("Another station has the same name") >= 2)
                wait_until(lambda: len({stats["instance"] for stats in alarmed(collector)}) == 2 - cloned)
                with pytest.raises(UpdateError, match="same name"):
                    push_model(console, "line", model, tmp_path / "k.key")
                assert pushed(tmp_path) == []
            wait_until(lambda: collector.all("line/status")[-2:] == ["stopped", "online"])
            wait_until(lambda: collector.all("stats")[-1] not in alarmed(collector))
            assert push_model(console, "line", model, tmp_path / "k.key").accepted
    assert pushed(tmp_path) == ["a"]


def test_where_they_cannot_hear_each_other_a_push_reaches_only_one(tmp_path):
    with Mosquitto(tmp_path, acl=ACL.replace("pattern read beltsight/%u/pixels/get", "")) as broker:
        (first, second), console = two_configs(tmp_path, broker), BrokerConfig(url=broker.url, username="console")
        with Collector(console) as collector, running(first, top=HandFedCamera()), running(second, top=HandFedCamera()):
            collector.wait_for("model/state", 2)
            assert push_model(
                console, "line", write_model(tmp_path, "new.onnx", label="b"), tmp_path / "k.key"
            ).accepted
            wait_until(lambda: sum("outcome" in state for state in collector.all("model/state")) >= 2)
    assert len(pushed(tmp_path)) == 1


def test_a_namesake_that_falls_silent_is_forgotten():
    now_s = 0
    ours, theirs = Namesakes(lambda: now_s), Namesakes()
    ours.hear(ours.greeting)
    assert (ours.take_change(), ours.take_turn(), ours.warning) == (False, False, None)
    ours.hear(theirs.greeting.model_copy(update={"host": "loom-8"}))
    assert (ours.take_change(), ours.take_change(), ours.take_turn(), ours.take_turn()) == (True, False, True, False)
    assert "loom-8" in ours.warning
    now_s = FORGET_S
    assert (ours.take_change(), ours.take_turn(), ours.warning) == (True, False, None)
