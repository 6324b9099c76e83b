"""One camera of a station, from its source to its recorder."""

import os
import time
from collections.abc import Callable
from contextlib import closing
from datetime import UTC, datetime
from functools import partial

from edge_runtime.cameras.capture import Fault
from edge_runtime.cameras.reader import LiveReader
from edge_runtime.cameras.sources import Source, source_for
from edge_runtime.config.camera import CameraConfig
from edge_runtime.events.state import CameraState, CameraStats, CameraStatus
from edge_runtime.reject.gate import Gate
from edge_runtime.reject.timing import Rejecter
from edge_runtime.station.journal import Journal, Outlets
from edge_runtime.station.judge import judge
from edge_runtime.station.lane import Lane
from edge_runtime.station.recorder import Recorder
from edge_runtime.updates.models import ModelSlot

MAX_FRAME_AGE_S = 0.5
MAX_FILE_AGE_S = 60.0
MAX_DEFAULT_WORKERS = 8
TROUBLE_S = 0.5
"""Frames must be faulty for this long before the camera's state says so."""
_TROUBLE_STATES: dict[str, CameraState] = {"black": "black", "frozen": "frozen"}


def default_workers(camera: CameraConfig, cameras: int) -> int:
    """An even share of the cores that this process may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min(MAX_DEFAULT_WORKERS, cores // (cameras * camera.threads)))


class Camera:
    """`source` replaces the one that the settings name, as a simulation does."""

    def __init__(
        self,
        name: str,
        config: CameraConfig,
        slot: ModelSlot,
        outlets: Outlets,
        *,
        gate: Gate | None,
        roll: str | None,
        workers: int,
        source: Source | None = None,
    ) -> None:
        self.name = name
        self.config = config
        self._station = outlets.station
        journal = Journal(outlets, name, config.follows_belt, roll)
        rejecter = Rejecter(gate, config) if gate and config.gate_distance_mm else None
        self.recorder = Recorder(config, journal, rejecter, slot.inspector.info.frame_size)
        self._source = source or source_for(config, journal.progress.bookmark)
        live = config.kind != "stored"
        max_age_s = config.max_frame_age_s or (MAX_FILE_AGE_S if config.kind == "watch" else MAX_FRAME_AGE_S)
        self.lane = Lane(
            partial(judge, camera=config, slot=slot), self.recorder.record, workers, max_age_s if live else None
        )
        self._reader = LiveReader(config, self._source, self.lane.offer) if live else None
        self._outage: Fault | None = None
        self._stopped = False

    def start(self, spawn: Callable[[Callable[[], object]], object]) -> None:
        """Start the threads."""
        for _ in range(self.lane.workers):
            spawn(self.lane.work)
        if self._reader:
            self._reader.start()
        else:
            spawn(self._read_to_the_end)

    def tick(self) -> None:
        """Look at the camera's health, and publish what is due."""
        self._outage = self._reader.poll() if self._reader else None
        self.recorder.tick(self._outage)

    def stop(self) -> None:
        """Take no more frames."""
        self._stopped = not self.lane.finished
        if self._reader:
            self._reader.stop()
        self.lane.close(finish=False)

    def finish(self, deadline_s: float) -> None:
        """After `stop`: wait for the frames in hand, and store what is open."""
        while not self.lane.finished and time.monotonic() < deadline_s:
            time.sleep(0.005)
        self.recorder.finish()
        if self._reader:
            self._reader.join(max(0, deadline_s - time.monotonic()))

    def status(self) -> CameraStatus:
        """For the camera's status topic."""
        with self.recorder.lock:
            meter = self.recorder.meter
            state, detail = self._state()
            return CameraStatus(
                station=self._station,
                time=datetime.now(UTC),
                camera=self.name,
                state=state,
                detail=detail,
                received=meter.inspected + meter.not_inspected,
                inspected=meter.inspected,
                not_inspected=meter.not_inspected,
                defects=meter.defects,
            )

    def take_stats(self) -> CameraStats:
        """The rates and times since the last call."""
        with self.recorder.lock:
            return self.recorder.meter.take_stats(time.monotonic())

    def _state(self) -> tuple[CameraState, str | None]:
        if self._stopped:
            return "stopped", None
        if self._reader is None:
            return "finished" if self.lane.finished else "ok", None
        if self._outage:
            return "no_signal", self._outage.detail
        if self.recorder.trouble and time.monotonic() - self.recorder.trouble[1] >= TROUBLE_S:
            fault = self.recorder.trouble[0]
            return _TROUBLE_STATES.get(fault.reason, "failing"), fault.detail
        return "ok" if self._reader.is_open else "starting", None

    def _read_to_the_end(self) -> None:
        with closing(self._source()) as captures:
            for capture in captures:
                if capture and not self.lane.offer(capture):
                    return
        self.lane.close(finish=True)
