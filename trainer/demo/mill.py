"""The console's demo: two simulated looms that run until they are stopped, with real stations and a real broker."""

import itertools
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from edge_runtime.cameras.capture import Captures, just_arrived
from edge_runtime.config.broker import BrokerConfig
from edge_runtime.config.station import StationConfig
from edge_runtime.events.commands import RollCommand
from edge_runtime.frames.prepare import Pixels
from edge_runtime.mqtt.requests import NoAnswerError, command_roll
from edge_runtime.station.station import run_station
from edge_runtime.updates.keys import generate_keys
from trainer.console.config import ConsoleConfig
from trainer.console.server import serve
from trainer.demo.cloth import simulate_cloth
from trainer.demo.line import line_frame

LOOMS = ("loom-1", "loom-2")
FRAME_S = 0.4
FRAME_PIXELS = 256
WIDTH_MM = 1143
CHALK_EVERY = 17
DARK_FRAMES = range(30, 35)
"""When the second loom's lamp is out."""
FIRST_ROLL_S = 25
_CHALK_SEED = 1_000_000
_CHALK = np.array([150, 110, 235], np.float32)


def chalked_cloth(seed: int, at: tuple[int, int] | None = None) -> Pixels:
    """Good cloth with a weaver's pink chalk cross. No training photo has one, so it raises a false alarm."""
    pixels = simulate_cloth(_CHALK_SEED + seed)[0]
    x, y = at or np.random.default_rng(seed).integers(50, FRAME_PIXELS - 50, 2).tolist()
    cover = np.zeros(pixels.shape[:2], np.float32)
    cv2.drawMarker(cover, (x, y), 0.7, cv2.MARKER_TILTED_CROSS, 22, 3)
    softened = cv2.GaussianBlur(cover, (0, 0), 1)[..., None]
    return np.asarray(pixels + softened * (_CHALK - pixels), np.uint8)


@contextmanager
def simulated_mill(model: Path, broker_url: str, folder: Path, port: int) -> Iterator[str]:
    """Run the looms and a console, whose records go in `folder`. Yields the console's URL."""
    broker, key = BrokerConfig(url=broker_url, protocol="3.1.1"), folder / "demo.key"
    public_key = generate_keys(key)
    console = ConsoleConfig(broker, folder / "console", port=port, models=[model], key=key)
    stop = threading.Event()
    with serve(console) as url, ThreadPoolExecutor(2 * len(LOOMS)) as pool, ExitStack() as ending:
        for index, name in enumerate(LOOMS):
            camera = {"source": "usb:0", "model": model, "workers": 1, "max_frame_age_s": 5, "silence_s": 10}
            belt = {"mm_per_pixel": WIDTH_MM / FRAME_PIXELS, "mm_per_frame": WIDTH_MM, "samples_per_minute": 6}
            table = {"station": name, "state_dir": folder / name, "broker": broker, "cameras": {"top": camera | belt}}
            sections = {"updates": {"public_keys": [public_key]}, "monitoring": {"interval_s": 2}}
            sources = {"top": partial(_weave, index)}
            ending.callback(pool.submit(run_station, StationConfig.checked(table | sections), stop, sources).result)
            pool.submit(_change_rolls, broker, name, 100 * (index + 1), stop)
        ending.callback(stop.set)
        yield url


def _weave(loom: int) -> Captures:
    for number in itertools.count():
        time.sleep(FRAME_S)
        own_number = 100_000 * loom + number
        frame = chalked_cloth(own_number) if own_number % CHALK_EVERY == 12 else line_frame(own_number)
        yield just_arrived(frame // 40 if loom == 1 and number in DARK_FRAMES else frame, latency_ms=0)


def _change_rolls(broker: BrokerConfig, station: str, number: int, stop: threading.Event) -> None:
    """One short roll, so that there is soon a grade to look at; then one that is the user's to end."""
    for roll, delay_s in ((number + 1, 1), (number + 2, FIRST_ROLL_S)):
        if stop.wait(delay_s):
            return
        for _attempt in range(5):  # the station may still be connecting
            with suppress(NoAnswerError):
                command_roll(broker, station, RollCommand(action="start", roll=f"R-{roll}"), timeout_s=2)
                break
