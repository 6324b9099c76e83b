import base64
import json
import os
import signal
import socket
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import cv2
import numpy as np
import pytest

from edge_runtime import Inspector
from edge_runtime.frames.decode import read_image
from tests.support.mosquitto import Collector, Mosquitto
from tests.support.programs import BELTSIGHT
from tests.support.servers import Process, free_port, wait_until
from tests.support.spot_model import spot_frame
from tests.support.stations import SPOT, command, write_frames, write_model


def flags(folder, source, url):
    model = write_model(folder)
    return [
        "run",
        "--model",
        model,
        "--source",
        source,
        "--broker",
        url,
        "--station",
        "line",
        "--state-dir",
        folder / "s",
    ]


def run(*arguments):
    return subprocess.run([*BELTSIGHT, *map(str, arguments)], capture_output=True, text=True, timeout=120)


def test_a_folder_gives_one_event_for_each_defective_frame(tmp_path, broker, collector):
    frames = write_frames(tmp_path / "布匹 Öl", "..xx.x" * 10)
    result = run(*flags(tmp_path, frames, broker.url))
    assert result.returncode == 0, result.stderr
    assert result.stdout == "60 frames inspected, 0 not inspected, 30 defects.\n"

    collector.wait_for_status("line", "stopped")
    events = collector.all("line/camera/defect")
    inspector = Inspector(tmp_path / "model.onnx")
    lines = [
        {"image": str(path), **inspector.inspect(read_image(path)).model_dump(mode="json")}
        for path in sorted(frames.iterdir())
    ]
    assert [{key: event[key] for key in lines[0]} for event in events] == [x for x in lines if x["verdict"] == "defect"]
    assert [event["sequence"] for event in events] == list(range(1, 31))
    first = events[0]
    design = {"schema", "id", "sequence", "station", "camera", "frame", "time", "model"}
    assert set(first) == set(lines[0]) | design | {"action", "picture", "picture_box"}
    assert (first["schema"], first["frame"], first["model"]) == (1, 2, inspector.model_id)
    assert abs(datetime.fromisoformat(first["time"]) - datetime.now(UTC)) < timedelta(minutes=5)
    assert cv2.imdecode(np.frombuffer(base64.b64decode(first["picture"]), np.uint8), 0).max() > 240
    assert collector.all("line/status") == ["online", "stopped"]
    last = collector.all("camera/status")[-1]
    assert (last["state"], last["received"], last["inspected"], last["not_inspected"]) == ("finished", 60, 60, 0)


def test_every_frame_of_a_video_is_inspected(tmp_path, broker, collector):
    video = cv2.VideoWriter(str(tmp_path / "belt.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 25, (64, 64), isColor=False)
    for index in range(40):
        video.write(spot_frame(SPOT if index in (3, 4, 39) else None, seed=index))
    video.release()
    assert run(*flags(tmp_path, tmp_path / "belt.avi", broker.url)).returncode == 0
    assert [event["frame"] for event in collector.wait_for("defect", 3)] == [3, 4, 39]


def test_an_unreadable_file_is_reported_and_the_rest_go_on(tmp_path, broker, collector):
    frames = write_frames(tmp_path / os.fsdecode(b"\xd6l"), "x?x")
    (frames / "00002.png").rename(os.fsdecode(os.fsencode(frames) + b"/caf\xe9.png"))
    result = run(*flags(tmp_path, frames, broker.url))
    assert result.returncode == 1
    assert "00001.png: " in result.stderr
    assert [event["sequence"] for event in collector.wait_for("defect", 2)] == [1, 2]
    [gap] = collector.wait_for("gap")
    assert (gap["reason"], gap["frames"], gap["image"]) == ("unreadable", 1, f"{tmp_path}/\\xd6l/00001.png")
    collector.wait_for("camera/status", state="finished", received=3, inspected=2, not_inspected=1)


def test_a_broker_that_speaks_only_mqtt_3_needs_no_setting(tmp_path):
    port = free_port()
    plugins = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}
    settings = {"listeners": {"default": {"type": "tcp", "bind": f"127.0.0.1:{port}"}}, "plugins": plugins}
    (tmp_path / "amqtt.yaml").write_text(json.dumps(settings))
    url = f"mqtt://127.0.0.1:{port}"
    with (
        Process(
            [BELTSIGHT[0].removesuffix("beltsight") + "amqtt", "-c", tmp_path / "amqtt.yaml"], tmp_path / "log", port
        ),
        command(tmp_path, "watch", "--broker", url, name="watch") as watch,
    ):
        wait_until(lambda: "MQTT 3.1.1" in watch.output)
        result = run(*flags(tmp_path, write_frames(tmp_path / "frames", "x." * 50), url))
        assert result.returncode == 0, result.stderr
        wait_until(lambda: "station stopped" in watch.output and watch.output.count("DEFECT spot") == 50)
        assert "LOST" not in watch.output


def test_a_run_waits_for_a_broker_that_starts_late(tmp_path):
    broker = Mosquitto(tmp_path)
    with broker, Collector(broker.config, session_name="collector") as collector:
        broker.stop()
        with command(tmp_path, *flags(tmp_path, write_frames(tmp_path / "frames", "xxx"), broker.url)) as station:
            wait_until(lambda: "cannot be reached" in station.output and "finished" in station.output)
            broker.start()
            assert station.process.wait(60) == 0
        assert len(collector.wait_for("defect", 3)) == 3


def test_sigterm_stops_a_station_whose_broker_is_frozen(tmp_path, broker, collector):
    (tmp_path / "drop").mkdir()
    with command(tmp_path, *flags(tmp_path, f"watch:{tmp_path / 'drop'}", broker.url)) as station:
        collector.wait_for_status("line", "online")
        broker.signal(signal.SIGSTOP)
        write_frames(tmp_path / "drop", "xxx?")
        wait_until(lambda: "00003.png" in station.output)
        assert station.stop() == 0
        assert "4 events wait in the outbox" in station.output


def test_a_killed_station_is_reported_lost(tmp_path, broker, collector):
    with command(tmp_path, *flags(tmp_path, f"watch:{tmp_path}", broker.url)):
        collector.wait_for_status("line", "online")
    collector.wait_for_status("line", "lost")
    assert collector.all("line/status") == ["online", "lost"]


def test_systemd_hears_ready_watchdog_and_stopping(tmp_path, broker):
    name = f"beltsight-test-{os.getpid()}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{name}" if sys.platform == "linux" else str(tmp_path / "n"))
        systemd.settimeout(60)
        env = os.environ | {"NOTIFY_SOCKET": f"@{name}" if sys.platform == "linux" else str(tmp_path / "n")}
        with command(tmp_path, *flags(tmp_path, f"watch:{tmp_path}", broker.url), env=env) as station:
            assert [systemd.recv(99) for _ in range(2)] == [b"READY=1", b"WATCHDOG=1"]
            station.signal(signal.SIGTERM)
            assert b"STOPPING=1" in iter(lambda: systemd.recv(99), None)


def test_check_validates_without_starting(tmp_path):
    write_model(tmp_path)
    (tmp_path / "station.toml").write_text(
        'station = "line"\nstate_dir = "state"\nbroker.url = "mqtt://127.0.0.1:1"\n'
        '[cameras.top]\nsource = "usb:0"\nmodel = "model.onnx"\n'
    )
    assert run("run", tmp_path / "station.toml", "--check").stdout.startswith("Station line is ready")
    assert not (tmp_path / "state").exists()
    (tmp_path / "model.onnx").write_text("no model")
    result = run("run", tmp_path / "station.toml", "--check")
    assert result.returncode == 1
    assert "model.onnx: is not an ONNX file" in result.stderr


@pytest.mark.parametrize(
    ("source", "url", "message"),
    [
        ("nowhere", "mqtt://127.0.0.1:1", "nowhere: does not exist"),
        ("usb:0", "127.0.0.1:1883", "mqtt://HOST:PORT"),
    ],
)
def test_bad_flags_get_one_message_and_leave_nothing(tmp_path, source, url, message):
    result = run(*flags(tmp_path, source, url))
    assert result.returncode == 1
    assert message in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert not (tmp_path / "s").exists()
