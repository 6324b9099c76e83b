"""Rolls from real stations, with the faults that only they can show."""

import json
import os
import sys
from contextlib import ExitStack

import cv2
import pytest

from edge_runtime.updates.keys import generate_keys
from tests.deploy.test_broker import Site
from tests.edge_runtime.cameras.test_gige import fake_camera
from tests.edge_runtime.cameras.test_stream import PASSWORD, rtsp_camera
from tests.support.mosquitto import Collector, Mosquitto
from tests.support.namespace import in_namespace
from tests.support.servers import Process, free_port, wait_until
from tests.support.spot_model import spot_frame
from tests.support.stations import SPOT, HandFedCamera, running, station_config, write_frames, write_model
from tests.trainer.console.rig import PATIENT_CAMERA, open_console
from trainer.console.records import listener
from trainer.demo.mill import chalked_cloth

BELT = PATIENT_CAMERA | {"mm_per_pixel": 10, "mm_per_frame": 640}
WITH_SIMULATED_USB = """
import itertools, time, cv2
from edge_runtime.commands import main
from tests.support.spot_model import spot_frame

class Video:
    seeds = itertools.count()
    isOpened = set = release = lambda *_: True
    get = lambda self, _: 0
    grab = lambda self: time.sleep(0.05) or True
    retrieve = lambda self: (True, spot_frame(seed=next(self.seeds)))

real = cv2.VideoCapture
cv2.VideoCapture = lambda source, *more: Video() if source == 0 else real(source, *more)
main()
"""


def station_process(folder, broker, camera):
    """The real command, with a model that passes every frame. Only OpenCV's USB device is simulated."""
    write_model(folder, threshold=300)
    (folder / "station.toml").write_text(
        f'station = "line"\nstate_dir = "state"\nbroker.url = "{broker.url}"\nmonitoring.interval_s = 0.1\n'
        f'[cameras.top]\nmodel = "model.onnx"\nworkers = 1\nmm_per_pixel = 1\n{camera}\n'
    )
    arguments = [sys.executable, "-c", WITH_SIMULATED_USB, "run", folder / "station.toml"]
    return Process(arguments, folder / "station.log", env=os.environ | {"CAMERA_PASSWORD": PASSWORD})


def inspected(console):
    return console.wait_for_station()["cameras"][0]["inspected"]


def wait_for_frames(console, count=3):
    before = inspected(console)
    wait_until(lambda: not count or inspected(console) >= before + count)


def roll_with_a_kill(console, station, frames_after=3):
    with station:
        wait_for_frames(console)
        console.roll("start", "A")
        wait_for_frames(console)
    console.wait_for_station("lost")
    with station:
        wait_for_frames(console, frames_after)
        console.roll("end")
        return console.wait_for_report()


def check_downtime(report):
    assert report["grade"]["verdict"] == "incomplete"
    assert report["doubts"] == ["Part of it was not inspected."]
    assert "stopped" in {gap["reason"] for gap in report["gaps"]}


@pytest.mark.parametrize("travel", ["mm_per_frame = 64", "speed_m_per_min = 6\nmeasure_motion = false"])
def test_a_usb_station_killed_in_mid_roll_gives_no_pass(broker, console, tmp_path, travel):
    check_downtime(roll_with_a_kill(console, station_process(tmp_path, broker, f'source = "usb:0"\n{travel}')))


def test_an_rtsp_station_killed_in_mid_roll_gives_no_pass(broker, console, tmp_path):
    port = free_port()
    camera = f'source = "rtsp://127.0.0.1:{port}/cam"\nframe_size = [160, 120]\nmm_per_frame = 120\n'
    camera += 'username = "line"\npassword_env = "CAMERA_PASSWORD"'
    with rtsp_camera(tmp_path, port):
        check_downtime(roll_with_a_kill(console, station_process(tmp_path, broker, camera)))


@in_namespace
def test_a_gige_station_killed_in_mid_roll_gives_no_pass(tmp_path):
    camera = 'source = "gige://127.0.0.1"\nfeatures = {Width = 160, Height = 120}\nmm_per_frame = 120'
    with Mosquitto(tmp_path) as broker, open_console(broker.config, tmp_path) as console, fake_camera(tmp_path):
        # The camera may still belong to the killed process, so the roll does not wait for more frames.
        check_downtime(roll_with_a_kill(console, station_process(tmp_path, broker, camera), frames_after=0))


@pytest.mark.parametrize(("speed", "verdict"), [("mm_per_frame = 64", "pass"), ("speed_m_per_min = 60", "incomplete")])
def test_a_killed_watcher_passes_only_if_pictures_show_all_the_belt(broker, console, tmp_path, speed, verdict):
    frames = write_frames(tmp_path / "frames", "")
    station = station_process(tmp_path, broker, f'source = "watch:frames"\n{speed}')

    def take(*seeds):
        for seed in seeds:
            cv2.imwrite(frames / f"{seed}.png", spot_frame(seed=seed))

    with station:
        console.wait_for_station()
        console.roll("start", "A")
        take(0, 1)
        wait_until(lambda: inspected(console) == 2)
    console.wait_for_station("lost")
    take(2, 3, 4)
    with station:
        wait_until(lambda: inspected(console) >= 3)
        console.roll("end")
        report = console.wait_for_report()
    assert report["grade"]["verdict"] == verdict
    assert verdict != "pass" or report["length_mm"] == 5 * 64


def test_a_replay_killed_in_mid_roll_loses_no_event_and_gives_no_pass(broker, console, tmp_path):
    frames = write_frames(tmp_path / "frames", ".")
    for number in range(1, 20_000):
        os.link(frames / "00000.png", frames / f"{number:05}.png")
    report = roll_with_a_kill(console, station_process(tmp_path, broker, 'source = "frames"\nmm_per_frame = 64'))
    check_downtime(report)
    assert (report["length_mm"] % 64, report["length_mm"] > 0) == (0, True)


def show_a_roll(console, camera, publish, name, dark=False):
    """Its last frames hold a defect that runs on out of the first of them, and so gets an extent."""
    publish([("beltsight/line/roll/set", json.dumps({"action": "start", "roll": name}))])
    wait_until(lambda: (console.wait_for_station()["roll"] or {}).get("name") == name)
    frames = [spot_frame(seed=seed) for seed in range(4)]
    frames[-2][:20, 20:28] = frames[-1][20:, 20:28] = 255
    before = inspected(console)
    for frame in [frames[0] * 0] * dark + frames:
        camera.show(frame)
    wait_until(lambda: inspected(console) == before + len(frames))


def test_each_kind_of_event_lost_at_a_rolls_end_costs_that_roll_alone_its_pass(console, belt, publish, monkeypatch):
    store, kinds = listener.store, {"defect": b"defect", "extent": b"extent", "gap": b"gap", "roll": b'"end"'}

    def is_lost(received):
        kind = received.topic.rpartition("/")[2]
        return f'"lose {kind}"'.encode() in received.payload and kinds.get(kind, b"\0") in received.payload

    monkeypatch.setattr(
        listener, "store", lambda db, batch, size: store(db, [r for r in batch if not is_lost(r)], size)
    )
    console.tell("rules", limit=1000)
    for kind in kinds:
        show_a_roll(console, belt, publish, f"lose {kind}", dark=kind == "gap")
        show_a_roll(console, belt, publish, "whole")
    assert console.roll("end")["extents"] == 1
    console.wait_for_report(8)
    reports = [console.read(f"rolls/{row}") for row in range(1, 9)]
    assert [report["grade"]["verdict"] for report in reports] == ["incomplete", "pass"] * 4
    assert all("never reached the console" in report["doubts"][-1] for report in reports[::2])


def test_a_roll_that_ended_while_the_console_was_down_and_the_broker_forgot(broker, tmp_path, monkeypatch):
    monkeypatch.setattr("trainer.console.rolls.ledger.END_DUE_MS", 1000)
    with running(station_config(tmp_path, broker.url, BELT), top=HandFedCamera()):
        with open_console(broker.config, tmp_path) as console:
            console.wait_for_station()
            console.roll("start", "A")
            wait_until(lambda: console.read("rolls"))
        with Collector(broker.config) as plc:
            plc.subscriber.send("beltsight/line/roll/set", '{"action": "end"}')
            plc.wait_for("roll", action="end")
            plc.received.clear()
            wait_until(lambda: any(not stats["outbox"]["depth"] for stats in plc.all("stats")[1:]))
        broker.kill()
        broker.start()
        with open_console(broker.config, tmp_path) as console:
            assert console.wait_for_report()["doubts"] == ["Its end never reached the console."]
            assert console.wait_for_station()["roll"] is None
            assert "no roll to end" in console.refusal("rolls", station="line", command={"action": "end"})


def test_a_roll_that_is_wider_than_the_camera_sees_gives_no_pass(console, belt):
    assert console.roll("start", "A", width_mm=1500)["inspected_width_mm"] == 640
    belt.show(spot_frame(SPOT))
    belt.show(spot_frame(seed=1))
    wait_until(lambda: inspected(console) == 2)
    console.tell("rolls/1/rules", limit=200)
    console.roll("end")
    report = console.wait_for_report()
    assert report["grade"]["verdict"] == "incomplete"
    assert report["doubts"][0] == "It is 1,500 mm wide, and the cameras inspect 640 mm."


def test_the_console_does_all_its_work_through_the_deployed_tls_and_acl(tmp_path, cloth_model):
    site, camera, key = Site(tmp_path), HandFedCamera(), tmp_path / "k.key"
    top = PATIENT_CAMERA | {"model": cloth_model, "mm_per_pixel": 4, "mm_per_frame": 1024}
    config = station_config(
        tmp_path,
        None,
        top,
        broker=site.login("line"),
        updates={"public_keys": [generate_keys(key)]},
        recipes={"twill": {}},
    )
    with ExitStack() as stack:
        stack.enter_context(site.broker)
        console = stack.enter_context(open_console(site.login("console"), tmp_path, models=[cloth_model], key=key))
        stack.enter_context(running(config, top=camera))
        model = console.wait_for_station()["cameras"][0]["model"]
        console.roll("start", "A")
        camera.show(chalked_cloth(0))
        for event in console.wait_for_events(1):
            console.tell(f"events/{event['row']}/review", action="dismiss")
        console.roll("end")
        assert console.wait_for_report()["grade"]["verdict"] == "pass"
        taught = console.tell("teach", model=model)["model"]
        assert console.tell("push", parent=model, model=taught)[0]["accepted"]
        wait_until(lambda: console.read("models")[0]["model"] == taught)
        assert model in console.tell("rollback", model=taught)[0]["message"]
        assert console.tell("recipe", station="line", recipe="twill") == {"recipe": "twill"}
        console.tell("products", name="satin", station="line", camera="top")
        assert '"width": 256' in console.get("products/1/picture.jpg").headers["X-Meters"]
        assert console.read("live")["problem"] is None
