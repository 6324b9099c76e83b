"""Stations for tests: on a thread of this process, or as the real command."""

import queue
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime
from unittest import mock

import cv2

from edge_runtime.cameras.capture import Capture
from edge_runtime.config.station import StationConfig
from edge_runtime.events.messages import Defect, new_id
from edge_runtime.station.station import run_station
from tests.support.programs import BELTSIGHT
from tests.support.servers import PATIENCE_S, Process
from tests.support.spot_model import spot_frame, spot_model

SPOT = (20, 36)


def defect(**fields):
    """A made-up event."""
    usual = {"station": "line", "camera": "top", "frame": 7, "model": "0" * 16, "time": datetime.now(UTC)}
    verdict = {"verdict": "defect", "labels": ["spot"], "score": 255, "regions": []}
    return Defect(id=new_id(), **usual | verdict | fields)


def write_model(folder, name="model.onnx", **options):
    (folder / name).write_bytes(spot_model(**options))
    return folder / name


def write_frames(folder, pattern):
    """One PNG for each character: x has a spot, . has none, and ? is cut short."""
    folder.mkdir(exist_ok=True)
    for index, kind in enumerate(pattern):
        png = cv2.imencode(".png", spot_frame(SPOT if kind == "x" else None, seed=index))[1].tobytes()
        (folder / f"{index:05}.png").write_bytes(png[:60] if kind == "?" else png)
    return folder


def station_config(folder, url, camera=None, **sections):
    """A station called `line`, whose camera `top` has the spot model and is live unless `camera` gives a source."""
    top = {"source": "usb:0", "model": write_model(folder), "max_frame_age_s": PATIENCE_S} | (camera or {})
    table = {"station": "line", "state_dir": folder / "state", "broker": {"url": url}, "cameras": {"top": top}}
    return StationConfig.checked(table | {"monitoring": {"interval_s": 0.1}} | sections)


@contextmanager
def running(config, **sources):
    """Run a station on a thread. Yields a future of its summary, which is ready after the block."""
    stop = threading.Event()
    unhurried = dict.fromkeys(
        ["LAST_FRAMES_S", "LAST_WRITES_S", "LAST_EVENTS_S", "GOODBYE_S"], PATIENCE_S / 4
    )  # for a busy machine
    with mock.patch.multiple("edge_runtime.station.station", **unhurried), ThreadPoolExecutor(1) as pool:
        summary = pool.submit(run_station, config, stop, sources)
        try:
            yield summary
        finally:
            stop.set()
            summary.result(PATIENCE_S)


def command(folder, *arguments, name="station", **options):
    """`beltsight ARGUMENTS` as a Process."""
    return Process([*BELTSIGHT, *arguments], folder / f"{name}.log", **options)


class HandFedCamera:
    """A simulated live source that delivers what `show` is given."""

    def __init__(self):
        self._frames = queue.SimpleQueue()

    def show(self, frame):
        self._frames.put(frame)

    def __call__(self):
        while True:
            try:
                frame = self._frames.get(timeout=0.02)
            except queue.Empty:
                yield None
            else:
                yield Capture(frame, time.monotonic(), time.monotonic())
