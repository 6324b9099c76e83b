"""The demo's line: simulated frames through the real station and a broker, to a subscriber."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from edge_runtime.config.broker import BrokerConfig
from edge_runtime.config.camera import CameraConfig
from edge_runtime.config.station import StationConfig
from edge_runtime.events.reading import Feed
from edge_runtime.events.state import StationStatus
from edge_runtime.frames.annotate import save_png
from edge_runtime.mqtt.subscriber import Subscriber
from edge_runtime.station.station import run_station
from trainer.demo.cloth import DEFECTS, simulate_cloth

TRAINING_PHOTOS = {"good": 40} | dict.fromkeys(DEFECTS, 5)
DEFECT_EVERY = 7
_FIRST_SEED = 10_000
"""Beyond those of the training photos, so that the line shows cloth that the model never saw."""


def defects_of_frame(number: int) -> list[str]:
    """What is wrong with the simulated line's frame of this number."""
    turn, place = divmod(number, DEFECT_EVERY)
    return [DEFECTS[turn % len(DEFECTS)]] if place == 2 else []


def line_frame(number: int) -> np.ndarray:
    """The simulated line's frame of this number."""
    return simulate_cloth(_FIRST_SEED + number, defects_of_frame(number))[0]


def record_line(folder: Path, frames: int) -> Path:
    """Save the first `frames` of the line."""
    for number in range(frames):
        save_png(line_frame(number), folder / f"{number:06}.png")
    return folder


def news_from_line(model: Path, frames: Path, broker_url: str, state_dir: Path, camera: str) -> Iterator[object]:
    """Run a station over `frames`, and yield its messages as a subscriber receives them, until it has stopped."""
    broker, cameras = (
        BrokerConfig(url=broker_url, protocol="3.1.1"),
        {camera: CameraConfig(source=str(frames), model=model)},
    )
    config, feed = StationConfig(station="demo", state_dir=state_dir, broker=broker, cameras=cameras), Feed()
    with Subscriber(broker) as subscriber, ThreadPoolExecutor(1) as pool:
        station, finished = pool.submit(run_station, config), False
        while not finished:
            finished = station.done() and bool(station.result())
            for received in subscriber.messages(timeout_s=2 if finished else 0.1):
                for news in feed.read(received.topic, received.payload):
                    if isinstance(news, StationStatus) and news.state == "stopped":
                        return
                    yield news
