"""Keeping a live camera open, and knowing when it is silent."""

import threading
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

import numpy as np

from edge_runtime.cameras.capture import Capture, Fault
from edge_runtime.cameras.health import FreezeDetector
from edge_runtime.cameras.sources import Source
from edge_runtime.config.camera import CameraConfig
from edge_runtime.errors import BeltsightError

SILENCE_S = 2.0
REOPEN_S = 0.5
HUNG_S = 15.0
FROZEN_REOPEN_S = 10.0
MAX_THREADS = 4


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
        self._silence_s = camera.silence_s or (float("inf") if camera.triggered else SILENCE_S)
        self._freeze = FreezeDetector(camera.frozen_s)
        self._frozen_since_s: float | None = None
        self._threads: list[threading.Thread] = []
        self._retired = threading.Event()
        self._problem: str | None = None
        self._frame_s = self._alive_s = clock()
        self.is_open = False

    def start(self) -> None:
        """Begin reading."""
        self._retired.set()
        self._retired = threading.Event()
        self._alive_s = self._clock()
        thread = threading.Thread(target=self._keep_reading, args=[self._retired], name="camera", daemon=True)
        self._threads = [old for old in self._threads if old.is_alive()] + [thread]
        thread.start()

    def stop(self) -> None:
        """Ask the thread to close the camera."""
        self._retired.set()

    def join(self, timeout_s: float) -> None:
        """Wait for the camera to close."""
        self._threads[-1].join(timeout_s)

    def poll(self) -> Fault | None:
        """Why no frames are coming, and since when; or None if all is well. Call it several times a second."""
        now_s = self._clock()
        hung = now_s - self._alive_s > HUNG_S + (self._camera.silence_s or 0)
        if hung:
            self._problem = f"{self._camera.public_source} does not answer. Check its cable and power."
            if sum(thread.is_alive() for thread in self._threads) < MAX_THREADS:
                self.start()
        if self._problem:
            return Fault("no_signal", self._problem, self._frame_s)
        if now_s - self._frame_s > self._silence_s:
            return Fault("no_signal", f"No frames come from {self._camera.public_source}.", self._frame_s)
        return None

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
                self.is_open, self._alive_s = True, self._clock()
                if capture or self._camera.triggered:
                    self._problem = None
                if capture or self._silence_s == float("inf"):
                    self._frame_s = self._alive_s
                if capture:
                    self._deliver(self._unless_frozen(capture))
                if self._frozen_since_s is not None and self._alive_s - self._frozen_since_s > FROZEN_REOPEN_S:
                    return

    def _unless_frozen(self, capture: Capture) -> Capture:
        frame = capture.content
        fault = self._freeze.check(frame, capture.captured_s) if isinstance(frame, np.ndarray) else None
        if fault is None:
            self._frozen_since_s = None
            return capture
        if self._frozen_since_s is None:
            self._frozen_since_s = self._alive_s
        return replace(capture, content=fault)
