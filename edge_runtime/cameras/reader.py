"""Keeping a live camera open, and knowing when it is silent."""

import threading
import time
from collections.abc import Callable
from contextlib import closing
from math import inf

from edge_runtime.belt.odometer import Count
from edge_runtime.cameras.capture import LATE_S, Capture, Fault, Source
from edge_runtime.cameras.counter import CounterReader
from edge_runtime.cameras.health import FreezeDetector
from edge_runtime.config.camera import CameraConfig
from edge_runtime.errors import BeltsightError

SILENCE_S, SILENT_FRAMES = 2.0, 3
REOPEN_S = 0.5
HUNG_S = 15.0
FROZEN_REOPEN_S = 10.0
MAX_THREADS = 4


def silence_s(camera: CameraConfig) -> float:
    """For how long a camera may send no frame.

    A triggered camera may pause. But a folder cannot say that its camera lives, so with a speed, files are expected.
    """
    if camera.silence_s:
        return camera.silence_s
    if camera.kind == "watch" and camera.speed_m_per_min and camera.mm_per_frame and camera.continuous:
        return max(SILENCE_S, SILENT_FRAMES * camera.mm_per_frame / camera.speed_mm_per_s)
    return inf if camera.triggered else max(SILENCE_S, SILENT_FRAMES / (camera.frame_rate_hz or inf))


class LiveReader:
    """Reads a camera on a thread of its own, so that no frames pile up in a driver, and opens it again when it fails.

    A read that hangs cannot be interrupted. `poll` leaves that thread behind and starts another.
    """

    def __init__(
        self,
        camera: CameraConfig,
        source: Source,
        deliver: Callable[[Capture], object],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._camera = camera
        self._source = source
        self._deliver = deliver
        self._clock = clock
        self._silence_s = silence_s(camera)
        self._is_folder = camera.kind == "watch"
        self._counter = CounterReader(camera.counter) if camera.counter else None
        self._freeze = FreezeDetector(camera.frozen_s)
        self._frozen_since_s: float | None = None
        self._threads: list[threading.Thread] = []
        self._retired = threading.Event()
        self._problem: str | None = None
        self._frame_s = self._alive_s = clock()
        self._captured_s = self._idle_s = -inf
        self._delivering = self.is_open = False

    def start(self) -> None:
        """Begin reading."""
        if self._counter:
            self._counter.start()
        self._retired.set()
        self._retired = threading.Event()
        self._alive_s = self._clock()
        thread = threading.Thread(target=self._keep_reading, args=[self._retired], name="camera", daemon=True)
        self._threads = [old for old in self._threads if old.is_alive()] + [thread]
        thread.start()

    def stop(self) -> None:
        """Ask the thread to close the camera."""
        self._retired.set()
        if self._counter:
            self._counter.stop()

    def take_counts(self) -> list[Count]:
        """The values of the camera's counter since the last call."""
        return self._counter.take() if self._counter else []

    def join(self, timeout_s: float) -> None:
        """Wait for the camera to close."""
        self._threads[-1].join(timeout_s)

    def poll(self) -> Fault | None:
        """Why no frames are coming, and since when; or None if all is well. Call it several times a second."""
        now_s = self._clock()
        if self._delivering:
            return None
        if now_s - self._alive_s > HUNG_S + (self._camera.silence_s or 0):
            self._problem = f"{self._camera.public_source} does not answer. Check its cable and power."
            if not self._is_folder and sum(thread.is_alive() for thread in self._threads) < MAX_THREADS:
                self.start()
        if self._problem:
            return Fault("no_signal", self._problem, self._frame_s)
        if now_s - self._frame_s > self._silence_s and (self.is_open or not self._is_folder):
            return Fault("no_signal", f"No frames come from {self._camera.public_source}.", self._frame_s)
        return None

    def delivered_s(self) -> float:
        """The time up to which no more frames are to be expected. A folder keeps its files, however late it is read."""
        idle_s = self._idle_s if self._is_folder and not self._problem else self._clock()
        return max(self._captured_s, idle_s - LATE_S - self._camera.latency_ms / 1000)

    def has_backlog(self) -> bool:
        """Whether a folder may hold files from some time ago that it has not delivered."""
        return self._is_folder and not self._problem and self._clock() - self._idle_s > LATE_S

    def _keep_reading(self, retired: threading.Event) -> None:
        while not retired.is_set():
            try:
                self._read(retired)
            except BeltsightError as error:
                self._problem = str(error)
            except Exception as error:  # a driver's own message may quote the URL, and so the password
                self._problem = f"{self._camera.public_source} failed with {type(error).__name__}."
            self._alive_s = self._clock()
            retired.wait(REOPEN_S)

    def _read(self, retired: threading.Event) -> None:
        self._frozen_since_s = None
        with closing(self._source()) as captures:
            for capture in captures:
                if retired.is_set():
                    return
                self._delivering = True
                if capture:
                    self._deliver(self._unless_frozen(capture))
                    self._captured_s = max(self._captured_s, capture.captured_s)
                self._alive_s = self._clock()
                self._idle_s = self._idle_s if capture else self._alive_s
                if capture or self._camera.triggered:
                    self._problem = None
                if capture or self._silence_s == inf:
                    self._frame_s = self._alive_s
                self.is_open, self._delivering = True, False
                if self._frozen_since_s is not None and self._alive_s - self._frozen_since_s > FROZEN_REOPEN_S:
                    return

    def _unless_frozen(self, capture: Capture) -> Capture:
        checked = self._freeze.check(capture)
        if not (checked.repeated and isinstance(checked.content, Fault)):
            self._frozen_since_s = None
        elif self._frozen_since_s is None:
            self._frozen_since_s = self._clock()
        return checked
