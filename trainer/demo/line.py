"""The demo's line: simulated frames through the real station and a broker, to a subscriber."""

import math
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from edge_runtime.config.broker import BrokerConfig
from edge_runtime.config.camera import CameraConfig
from edge_runtime.config.station import StationConfig
from edge_runtime.events.reading import Feed
from edge_runtime.events.state import StationStatus
from edge_runtime.frames.annotate import save_png
from edge_runtime.model.inspector import Inspector
from edge_runtime.mqtt.subscriber import Subscriber
from edge_runtime.station.station import run_station
from trainer.demo.cloth import DEFECTS, simulate_cloth
from trainer.progress import ProgressBar
from trainer.workflows.calibrate import set_threshold
from trainer.workflows.line_rate import LineRun, Pace, PlantRate, RateThreshold, run_needed, threshold_for

TRAINING_PHOTOS = {"good": 40} | dict.fromkeys(DEFECTS, 5)
DEFECT_EVERY = 7
FRAME_MM = 512
BELT = {"mm_per_pixel": FRAME_MM / 256, "mm_per_frame": FRAME_MM}
RATE = PlantRate(1, "100m")
_FIRST_SEED, _FIRST_GOOD_SEED = 10_000, 2_000_000
"""Beyond those of the training photos, so that the line and the good run each show cloth that the model never saw."""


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


def calibrate_on_good_cloth(model: Path, progress: ProgressBar) -> RateThreshold:
    """Give the model the threshold for RATE, from as long a run of good cloth as that needs."""
    inspector, pace = Inspector(model), Pace(FRAME_MM)
    seeds = range(_FIRST_GOOD_SEED, _FIRST_GOOD_SEED + math.ceil(run_needed(RATE) / pace.per_frame(RATE.unit)))
    frames = (simulate_cloth(seed)[0] for seed in progress(seeds, "Inspecting good cloth", len(seeds)))
    found = threshold_for(LineRun(np.array([inspector.inspect(frame).score for frame in frames]), pace), RATE)
    set_threshold(model, found.threshold, model)
    return found


def news_from_line(
    model: Path, frames: Path, broker_url: str, state_dir: Path, camera: str, belt: Mapping[str, float]
) -> Iterator[object]:
    """Run a station over `frames`, and yield its messages as a subscriber receives them, until it has stopped.

    `belt` has the camera's settings that place its frames on the belt, if any.
    """
    broker = BrokerConfig(url=broker_url, protocol="3.1.1")
    cameras = {camera: CameraConfig.checked({"source": str(frames), "model": model, **belt})}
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
