"""No event is lost: against a real Mosquitto, a real kill -9 and a real full disk."""

import os
import random
import signal
import subprocess
from contextlib import closing, suppress

import pytest

from edge_runtime.mqtt.session import BrokerError
from edge_runtime.outbox import holdup, sender, store
from edge_runtime.outbox.store import Outbox
from edge_runtime.station import station
from edge_runtime.station.station import run_station
from tests.support.mosquitto import Collector, Mosquitto
from tests.support.namespace import in_namespace
from tests.support.servers import free_port, wait_until
from tests.support.spot_model import spot_frame
from tests.support.stations import (
    SPOT,
    HandFedCamera,
    command,
    defect,
    running,
    station_config,
    write_frames,
    write_model,
)

NO_DEFECTS_ACL = "topic read beltsight/#\ntopic write beltsight/+/status\n"


def without_duplicates(events):
    return list({event["id"]: event for event in events}.values())


@pytest.mark.timeout(900)
def test_10000_events_survive_broker_restarts_and_20_kills(tmp_path, broker, collector):
    png = (write_frames(tmp_path / "one", "x") / "00000.png").read_bytes()
    drop = tmp_path / "drop"
    drop.mkdir()
    write_model(tmp_path)
    (tmp_path / "station.toml").write_text(
        f'station = "line"\nstate_dir = "state"\nbroker.url = "{broker.url}"\nstorage.pixels_mb = 0\n'
        '[cameras.top]\nsource = "watch:drop"\nmodel = "model.onnx"\nfrozen_s = 0\n'
    )
    line, chance = command(tmp_path, "run", tmp_path / "station.toml"), random.Random(0)
    for kill in range(20):
        for index in range(kill * 500, kill * 500 + 500):
            (drop / f"{index:05}.png").write_bytes(png)
        with line:
            if kill % 4 == 1:  # with the broker away, the events pile up; the broken file marks the end of them
                broker.stop()
                (drop / f"{index:05}z.png").write_bytes(b"")
                wait_until(lambda index=index: f"{index:05}z.png" in line.output)
                line.kill()
                broker.start()
                continue
            last = f"{kill * 500 + chance.randrange(250):05}.png"
            wait_until(lambda last=last: any(each["image"][-9:] >= last for each in collector.all("defect")[-1:]))
            if kill % 4 == 3:
                broker.stop()
                broker.start()
    with line:
        collector.wait_for("defect", sequence=10_000)

    events = without_duplicates(collector.all("defect"))
    assert [event["sequence"] for event in events] == list(range(1, 10_001))
    assert [event["image"] for event in events] == [str(drop / f"{index:05}.png") for index in range(10_000)]


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_an_acl_denial_is_not_taken_for_delivery(tmp_path, monkeypatch, protocol):
    monkeypatch.setattr(sender, "ECHO_TIMEOUT_S", 0.3)
    with Mosquitto(tmp_path, acl=NO_DEFECTS_ACL) as broker, Collector(broker.config) as collector:
        camera = {"source": write_frames(tmp_path / "frames", "xxx")}
        config = station_config(tmp_path, broker.url, camera, broker={"url": broker.url, "protocol": protocol})
        with pytest.raises(BrokerError, match=r"refuses an event on beltsight/line/top/defect.*3 events wait"):
            run_station(config)
        assert not collector.all("defect")

        monkeypatch.undo()
        broker.acl_file.write_text("topic readwrite beltsight/#\n")
        broker.signal(signal.SIGHUP)
        wait_until(lambda: "Reloading config" in broker.output)
        assert run_station(config).unsent == 0
        assert [event["sequence"] for event in collector.wait_for("defect", 6)] == [1, 2, 3, 4, 5, 6]


def test_a_live_station_resumes_in_order_when_the_acl_is_mended(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(holdup, "RETRY_S", 0.05)
    camera = HandFedCamera()
    with (
        Mosquitto(tmp_path, acl=NO_DEFECTS_ACL) as broker,
        Collector(broker.config) as collector,
        running(station_config(tmp_path, broker.url), top=camera),
    ):
        for seed in range(50):
            camera.show(spot_frame(SPOT, seed=seed))
        wait_until(lambda: "refuses an event" in caplog.text)
        broker.acl_file.write_text("topic readwrite beltsight/#\n")
        broker.signal(signal.SIGHUP)
        collector.wait_for("defect", sequence=50)
        assert [event["sequence"] for event in without_duplicates(collector.all("defect"))] == list(range(1, 51))


def test_a_finite_run_gives_up_on_an_absent_broker_and_keeps_its_events(tmp_path, monkeypatch):
    monkeypatch.setattr(station, "BROKER_PATIENCE_S", 0.2)
    url = f"mqtt://127.0.0.1:{free_port()}"
    with pytest.raises(BrokerError, match=f"{url}: .* 2 events wait in"):
        run_station(station_config(tmp_path, url, {"source": write_frames(tmp_path / "frames", "x.x")}))


def test_a_loss_at_the_limit_is_announced(tmp_path, broker, collector):
    config = station_config(tmp_path, broker.url, storage={"outbox_mb": 0.25})
    with closing(Outbox(config.state_path, 2**18)) as outbox:
        outbox.add([("beltsight/line/top/defect", defect()) for _ in range(2000)])
    with running(config, top=HandFedCamera()):
        collector.wait_for("defect", sequence=2000)
        stats = collector.wait_for("stats")[-1]
    lost = 2000 - len(collector.all("defect"))
    assert stats["outbox"]["events_lost"] == lost > 0
    assert f"{lost} events have been lost" in stats["warnings"][0]

    collector.wait_for_status("line", "stopped")
    with running(config, top=HandFedCamera()):  # once announced, it does not stay an alarm for ever
        assert collector.wait_for("stats", warnings=[])[0]["outbox"]["events_lost"] == lost


def mount_small_disk(folder):
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=72m", "small", folder], check=True)


def fill(folder):
    with suppress(OSError), (folder / "filler").open("ab", buffering=0) as filler:
        while filler.write(os.urandom(2**16)):
            pass


@in_namespace
def test_on_a_full_disk_inspection_and_delivery_go_on(tmp_path):
    disk, camera = tmp_path / "state", HandFedCamera()
    mount_small_disk(disk)

    def show(first, last):
        for seed in range(first, last):
            camera.show(spot_frame(SPOT, seed=seed))

    with (
        Mosquitto(tmp_path) as broker,
        Collector(broker.config) as collector,
        running(station_config(tmp_path, broker.url), top=camera) as summary,
    ):
        show(0, 1)
        wait_until(lambda: list(disk.glob("pixels/*")))
        fill(disk)
        show(1, 200)
        collector.wait_for("defect", sequence=200)
        stats = wait_until(lambda: [each for each in collector.all("stats") if each["outbox"]["disk_full"]])[0]
        assert any("disk is full" in warning for warning in stats["warnings"])
        wait_until(lambda: not list(disk.glob("pixels/*")))

        (disk / "filler").unlink()
        wait_until(lambda: not collector.all("stats")[-1]["outbox"]["disk_full"])
        show(200, 201)
        assert "picture" in collector.wait_for("defect", sequence=201)[0]
    assert [event["sequence"] for event in collector.all("defect")] == list(range(1, 202))
    assert summary.result().inspected == 201

    # With no broker either, what memory cannot hold is counted.
    fill(disk)
    with closing(Outbox(disk, 2**30)) as outbox, pytest.MonkeyPatch.context() as patch:
        patch.setattr(store, "MAX_HELD_EVENTS", 100)
        for _ in range(300):
            outbox.add([("a", defect(picture="A" * 3000))])
        stats = outbox.stats()
        assert stats.events_lost == 300 - len(outbox.waiting(0, 999)) > 0
        (disk / "filler").unlink()
    with closing(Outbox(disk, 2**30)) as outbox:
        assert (outbox.depth, outbox.stats().events_lost) == (stats.depth, stats.events_lost)
