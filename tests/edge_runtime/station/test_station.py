import sys
import urllib.request

import cv2
import numpy as np
import pytest

from edge_runtime.config.station import StationConfig, load_station_file
from edge_runtime.events.commands import RollCommand
from edge_runtime.model.runner import Runner
from edge_runtime.mqtt.requests import command_roll, fetch_pixels
from edge_runtime.mqtt.topics import MAX_MESSAGE_BYTES
from edge_runtime.station.station import run_station
from tests.support.mosquitto import Collector
from tests.support.servers import Process, free_port, wait_until
from tests.support.spot_model import spot_frame
from tests.support.stations import SPOT, HandFedCamera, running, station_config, write_frames, write_model

ENCODER = {"mm_per_pixel": 2, "mm_per_frame": 128, "silence_s": 600}


def test_a_roll_places_defects_and_gaps_along_the_web(tmp_path, broker, collector):
    camera = HandFedCamera()
    with running(station_config(tmp_path, broker.url, ENCODER), top=camera):
        camera.show(spot_frame(SPOT))
        assert "roll" not in collector.wait_for("defect")[0]
        start = command_roll(broker.config, "line", RollCommand(action="start", roll="R/1 <b>"))
        for frame in (spot_frame(seed=1), spot_frame(SPOT, seed=2), np.zeros((64, 64), np.uint8), spot_frame(seed=3)):
            camera.show(frame)
        collector.wait_for("top/status", received=5)
        end = command_roll(broker.config, "line", RollCommand(action="end"))
        [defect], [gap] = collector.wait_for("defect", roll="R/1 <b>"), collector.wait_for("gap")
    assert (start.sequence, start.roll, start.width_mm) == (1, "R/1 <b>", 128)
    assert (end.sequence, end.length_mm, end.width_mm, end.defects, end.gaps) == (2, 512, 128, 1, 1)
    assert defect["place"] == {"along_mm": 128 + 40, "across_mm": 40, "length_mm": 16, "width_mm": 16}
    assert (gap["roll"], gap["reason"], gap["from_mm"], gap["to_mm"]) == ("R/1 <b>", "black", 256, 384)


def test_a_roll_outlasts_a_restart_and_the_downtime_is_a_gap(tmp_path, broker, collector):
    config, camera = station_config(tmp_path, broker.url, ENCODER), HandFedCamera()
    with running(config, top=camera):
        collector.wait_for_status("line", "online")
        command_roll(broker.config, "line", RollCommand(action="start", roll="A", width_mm=1500))
        camera.show(spot_frame(SPOT))
        collector.wait_for("defect")
    with running(config, top=camera):
        camera.show(spot_frame(SPOT, seed=1))
        assert [(each["roll"], each["place"]["along_mm"]) for each in collector.wait_for("defect", 2)] == [
            ("A", 40),
            ("A", 128 + 40),
        ]
        command_roll(broker.config, "line", RollCommand(action="start", roll="B"))
        [end], [gap] = collector.wait_for("roll", action="end"), collector.wait_for("gap")
    assert (end["roll"], end["length_mm"], end["width_mm"], end["defects"], end["gaps"]) == ("A", 256, 1500, 2, 1)
    assert (gap["roll"], gap["reason"], gap["frames"]) == ("A", "stopped", 0)


def test_bad_repeated_and_retained_commands_change_nothing(tmp_path, broker, collector, caplog):
    start = '{"action": "start", "roll": 17}'
    publisher = collector.subscriber._connection.session
    assert publisher.deliver("beltsight/line/roll/set", '{"action": "start", "roll": "old"}', 60, retain=True)
    config = station_config(tmp_path, broker.url, broker={"url": broker.url, "protocol": "3.1.1"})
    with running(config, top=HandFedCamera()):
        collector.wait_for_status("line", "online")
        assert publisher.deliver("beltsight/line/roll/set", start.ljust(MAX_MESSAGE_BYTES + 1).replace("17", "18"), 60)
        for payload in ("\xff", '{"action": "start"}', start, start, '{"action": "end", "roll": "16"}'):
            collector.subscriber.send("beltsight/line/roll/set", payload)
        collector.subscriber.send("beltsight/line/pixels/get", '{"id": "../outbox"}')
        collector.subscriber.send("beltsight/line/roll/set", '{"action": "end", "roll": "17"}')
        collector.wait_for("roll", action="end")
    assert [(each["action"], each["roll"]) for each in collector.all("roll")] == [("start", "17"), ("end", "17")]
    assert "over the limit of 1048576 bytes" in caplog.text
    assert "Ignored a command on beltsight/line/pixels/get" in caplog.text


def test_the_exact_pixels_of_a_defect_and_of_a_near_miss_can_be_fetched(tmp_path, broker, collector):
    camera, large = HandFedCamera(), spot_frame(SPOT, size=(1600, 1200))
    near_misses = [np.maximum(spot_frame(seed=seed), spot_frame(SPOT) // 255 * 190) for seed in range(20)]
    with running(station_config(tmp_path, broker.url, {"samples_per_minute": 0.1, "frame_size": "any"}), top=camera):
        collector.wait_for_status("line", "online")
        for frame in (spot_frame(), near_misses[0]):
            camera.show(frame)
        [sample] = collector.wait_for("top/sample")
        for frame in (*near_misses[1:], large):
            camera.show(frame)
        [defect] = collector.wait_for("defect")
        for event, frame in ((defect, large), (sample, near_misses[0])):
            png = fetch_pixels(broker.config, "line", event["id"], timeout_s=60)
            assert np.array_equal(cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_UNCHANGED), frame)
        assert fetch_pixels(broker.config, "line", "0" * 32, timeout_s=60) is None
    assert (sample["verdict"], sample["score"], sample["threshold"], sample["frame"]) == ("good", 190, 200, 1)
    assert len(collector.all("sample")) == 1
    assert len(defect["picture"]) < 20_000


def test_state_is_published_again_to_a_broker_that_has_forgotten_it(tmp_path, broker):
    with running(station_config(tmp_path, broker.url, monitoring={"interval_s": 600}), top=HandFedCamera()):
        for _ in range(2):
            with Collector(broker.config) as collector:
                collector.wait_for_status("line", "online")
                for kind in ("top/status", "model/state", "stats"):
                    assert collector.wait_for(kind)[0]["station"] == "line"
            broker.kill()
            broker.start()


def test_drift_is_warned_of_and_prometheus_has_the_figures(tmp_path, broker, collector):
    camera, port = HandFedCamera(), free_port()
    with running(
        station_config(tmp_path, broker.url, monitoring={"interval_s": 0.1, "prometheus_port": port}), top=camera
    ):
        for seed in range(60):
            camera.show(spot_frame(seed=seed))
        wait_until(lambda: any(stats["cameras"]["top"].get("drift") == 0 for stats in collector.all("stats")))
        assert collector.all("stats")[-1]["warnings"] == []
        for seed in range(200):
            camera.show(spot_frame(seed=seed) + 30)
        stats = wait_until(
            lambda: [each for each in collector.all("stats") if each["cameras"]["top"].get("drift") == 6]
        )
        assert "drifted" in stats[0]["warnings"][0]
        wanted = 'beltsight_frames_inspected_total{camera="top",station="line"} 260.0'
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        wait_until(lambda: wanted in direct.open(f"http://127.0.0.1:{port}/metrics").read().decode())
    assert any("latency_p99_ms" in stats["cameras"]["top"] for stats in collector.all("stats"))


def test_each_camera_has_its_own_model_and_numbering(tmp_path, broker, collector):
    frames = write_frames(tmp_path / "frames", "x.x")
    cameras = {
        "links": {"source": frames, "model": write_model(tmp_path, "a.onnx", label="a/#+")},
        "右 2": {"source": frames, "model": write_model(tmp_path, "b.onnx", threshold=0)},
    }
    config = StationConfig(station="Öl 1", state_dir=tmp_path / "state", broker=broker.config, cameras=cameras)
    assert run_station(config).defects == 5
    assert [each["sequence"] for each in collector.wait_for("Öl 1/右 2/defect", 3)] == [1, 2, 3]
    assert [each["labels"] for each in collector.wait_for("Öl 1/links/defect", 2)] == [["a/#+"]] * 2


def test_a_live_frame_of_another_size_is_a_fault_that_names_the_cure(tmp_path, broker, collector):
    camera = HandFedCamera()
    with running(station_config(tmp_path, broker.url, {"silence_s": 600}), top=camera) as summary:
        camera.show(spot_frame(SPOT, size=(96, 64)))
        [gap] = collector.wait_for("gap")
        collector.wait_for("top/status", state="failing")
    assert "is 96 x 64, and should be 64 x 64" in gap["detail"]
    assert "frame_size = [96, 64]" in gap["detail"]
    assert (summary.result().inspected, summary.result().not_inspected) == (0, 1)


def test_a_models_failure_is_an_error_and_not_an_unreadable_frame(tmp_path, broker, collector, monkeypatch):
    camera = HandFedCamera()
    with running(station_config(tmp_path, broker.url, {"silence_s": 600}), top=camera):
        collector.wait_for_status("line", "online")
        monkeypatch.setattr(Runner, "session", lambda _self: None)
        camera.show(spot_frame())
        assert collector.wait_for("gap")[0]["reason"] == "error"


def test_a_station_whose_workers_all_hang_exits_for_its_supervisor(tmp_path, broker, collector):
    write_model(tmp_path)
    (tmp_path / "station.toml").write_text(
        f'station = "line"\nstate_dir = "state"\nbroker.url = "{broker.url}"\n'
        '[cameras.top]\nsource = "watch:drop"\nmodel = "model.onnx"\nworkers = 1\nframe_timeout_s = 0.1\n'
    )
    write_frames(tmp_path / "drop", "." * 9)
    hanging = (
        "import time; from edge_runtime.commands import main; from edge_runtime.frames.decode import ImageFile\n"
        "ImageFile.decode = lambda _: time.sleep(999); main()"
    )
    with Process([sys.executable, "-c", hanging, "run", tmp_path / "station.toml"], tmp_path / "log") as station:
        assert station.process.wait(60) == 1
    assert "Inspection hangs" in station.output
    with running(load_station_file(tmp_path / "station.toml")):
        wait_until(
            lambda: (
                sum(gap["frames"] for gap in collector.all("gap")) + collector.wait_for("top/status")[-1]["inspected"]
                == 9
            )
        )
    assert {gap["reason"] for gap in collector.all("gap")} == {"error"}


def test_a_part_that_dies_ends_the_station(tmp_path, broker):
    def broken_source():
        raise RuntimeError("a bug")

    config = station_config(tmp_path, broker.url, {"source": write_frames(tmp_path / "frames", "x")})
    with pytest.raises(RuntimeError, match="a bug"):
        run_station(config, sources={"top": broken_source})
