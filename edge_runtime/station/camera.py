"""One camera of a station, from its source to the results that the line logic takes."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from itertools import count, takewhile

from edge_runtime.cameras.capture import CHANGING, Capture, Fault, Source
from edge_runtime.cameras.reader import LiveReader
from edge_runtime.config.camera import CameraConfig
from edge_runtime.events.state import CameraState, CameraStats, CameraStatus
from edge_runtime.line.camera import CameraLogic
from edge_runtime.line.health import NO_MODEL
from edge_runtime.line.inputs import Outcome, Result, Setup, Tick, Verdict
from edge_runtime.monitoring.meter import Meter
from edge_runtime.recipes.mount import Mount
from edge_runtime.station.frame_queue import STOPPED
from edge_runtime.station.infer import infer
from edge_runtime.station.shadow import Outlet, ShadowJudge
from edge_runtime.station.timing import chooser_for, frame_timeout_s, max_frame_age_s
from edge_runtime.station.workers import Hand, WorkerPool

MAX_DEFAULT_WORKERS = 8


def default_workers(camera: CameraConfig, cameras: int) -> int:
    """An even share of the cores that this process may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min(MAX_DEFAULT_WORKERS, cores // (cameras * camera.threads)))


class Camera:
    """The line's thread calls `take` and `note`. Any other may ask for `status` and `take_stats`."""

    def __init__(
        self,
        station: str,
        name: str,
        setup: Setup,
        mount: Mount,
        source: Source,
        workers: int,
        on_result: Callable[[], object],
        outlet: Outlet,
    ) -> None:
        self.name = name
        self.config = config = setup.camera
        self.meter = Meter(time.monotonic())
        self.pool = WorkerPool(
            self._judge,
            on_result,
            workers,
            max_frame_age_s(setup),
            frame_timeout_s(config),
            chooser_for(setup),
        )
        self._station = station
        self._source = source
        self._mount = mount
        self._shadow = ShadowJudge(name, mount, outlet)
        self._workers = workers
        self._numbers = count()
        self._is_behind = False
        self._reader = None if config.kind == "stored" else LiveReader(config, source, self._offer)
        self._lock = threading.Lock()
        self._health: tuple[CameraState, str | None] = ("starting" if self._reader else "ok", None)
        self._coverage_mm: tuple[float | None, float | None] = (None, None)
        self._stopped = self._cut_short = False

    def start(self, spawn: Callable[[Callable[[], object]], object]) -> None:
        """Start the threads."""
        self.pool.start()
        spawn(self._shadow.run)
        if self._reader:
            self._reader.start()
        else:
            spawn(self._read_to_the_end)

    def take(self) -> tuple[list[Result], Tick]:
        """The next results, and how things stand after them."""
        now_s, reader = time.monotonic(), self._reader
        # The reader is asked first, so that whatever it has delivered is in the pool's answer.
        outage, delivered_s = (reader.poll(), reader.delivered_s()) if reader else (None, now_s)
        counts = reader.take_counts() if reader else []
        results, waiting, oldest = self.pool.take(counts)
        if self.config.kind == "watch" and self._stopped:  # files stay where they are, for the next run
            kept = [] if self._cut_short else list(takewhile(lambda result: result.outcome is not STOPPED, results))
            self._cut_short = self._cut_short or len(kept) < len(results)
            return kept, Tick(now_s, float("-inf"), backlog=True)
        backlog = reader.has_backlog() if reader else self.pool.finished
        self._is_behind = bool(reader) and waiting > self._workers
        tick = Tick(now_s, delivered_s, outage, not reader or reader.is_open, waiting, oldest, backlog, counts)
        return results, tick._replace(has_model=self._mount.outfit.slot is not None)

    def note(self, results: Sequence[Result], logic: CameraLogic) -> None:
        """Count results that the line logic has taken, and copy its figures."""
        with self._lock:
            for result in results:
                self.meter.count(result, time.monotonic())
                self._shadow.offer(result, is_behind=self._is_behind)
            self.meter.defects, self.meter.ignored = logic.defects.count, logic.defects.ignored
            if logic.objects.census != self.meter.census:
                self.meter.census = logic.objects.census.copy()
            self._health = ("finished", None) if self.pool.finished else (logic.health.state, logic.health.detail)
            if self._mount.outfit.camera.continuous:
                self._coverage_mm = round(logic.coverage.inspected_mm, 2), round(logic.coverage.not_inspected_mm, 2)

    def stop(self) -> None:
        """Take no more frames, and start on none."""
        self._stopped = not self.pool.finished
        if self._reader:
            self._reader.stop()
        self._shadow.stop()
        self.pool.close()
        self.pool.give_up(started_too=False)

    def finish(self, deadline_s: float) -> None:
        """After `stop`: wait for the frames in hand, and for the camera to close."""
        while not self.pool.finished and time.monotonic() < deadline_s:
            time.sleep(0.005)
        self.pool.give_up(started_too=True)
        if self._reader:
            self._reader.join(max(0, deadline_s - time.monotonic()))

    def status(self) -> CameraStatus:
        """For the camera's status topic."""
        with self._lock:
            meter = self.meter
            state, detail = ("stopped", None) if self._stopped else self._health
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
                ignored=meter.ignored or None,
                passed_over=meter.passed_over or None,
                inspected_mm=self._coverage_mm[0],
                not_inspected_mm=self._coverage_mm[1],
            )

    def take_stats(self) -> CameraStats:
        """The rates and times since the last call."""
        with self._lock:
            stats = self.meter.take_stats(time.monotonic(), self._mount.outfit.camera.mm_per_pixel)
        return stats.model_copy(update={"shadow": self._shadow.stats()})

    def _offer(self, capture: Capture) -> bool:
        number = next(self._numbers)
        if not isinstance(capture.content, Fault):
            self._mount.latest = (number, capture)
        return self.pool.offer(capture)

    def _judge(self, capture: Capture, hand: Hand) -> Outcome:
        """Model, settings and recipe are read once, so that a frame never gets some of each."""
        spell = self._mount.spell_of(capture)
        if (outfit := spell.outfit).slot is None:
            return NO_MODEL
        if capture.features not in (None, outfit.camera.features):
            return CHANGING
        outcome = infer(capture, hand, camera=outfit.camera, slot=outfit.slot, follower=spell.follower)
        if not isinstance(outcome, Verdict):
            return outcome
        objects = outcome.objects and replace(outcome.objects, stint=outcome.objects.stint + spell.first_stint)
        return replace(outcome, objects=objects, recipe=outfit.recipe or None, camera=outfit.camera)

    def _read_to_the_end(self) -> None:
        with closing(self._source()) as captures:
            for capture in captures:
                if capture and not self._offer(capture):
                    return
        self.pool.close()
