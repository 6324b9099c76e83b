"""Switching coils on time."""

import heapq
import threading
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol

from edge_runtime.config.station import RejectConfig
from edge_runtime.events.state import RejectStats

PROBE_S = 0.5
PROBE_CLEARANCE_S = 0.05


class Coils(Protocol):
    """The device. `ModbusCoils` is the real one."""

    def probe(self, coil: int) -> bool: ...
    def write(self, coil: int, on: bool) -> bool: ...
    def close(self) -> None: ...


class Signal(NamedTuple):
    """A coil is to be on from `start_s` to `end_s`."""

    start_s: float
    end_s: float
    coil: int
    stretch: bool
    """For a length of belt, whose rest is still worth rejecting when its start has passed the gate."""


class Gate:
    """Holds each coil on for the union of its signals. A signal that is late, or fails, is counted and dropped."""

    def __init__(
        self, config: RejectConfig, device: Coils, coils: Iterable[int], clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.config = config
        self._device = device
        self._coils = sorted(set(coils))
        self._clock = clock
        self._changed = threading.Condition()
        self._signals: list[Signal] = []
        self._on_until_s: dict[int, float] = {}
        self._maybe_on = set(self._coils)  # an earlier run may have died in the middle of a pulse
        self._probe_s = float("-inf")
        self._connected = True
        self._stopped = self._beat = False
        self._sent = self._late = self._failed = 0

    def signal(self, coil: int, start_s: float, end_s: float, *, stretch: bool = False) -> None:
        """Ask for a coil to be on between two times, and for at least the pulse's length."""
        with self._changed:
            heapq.heappush(
                self._signals, Signal(start_s, max(end_s, start_s + self.config.pulse_ms / 1000), coil, stretch)
            )
            self._changed.notify()

    def stats(self) -> RejectStats:
        """The counts so far."""
        return RejectStats(connected=self._connected, sent=self._sent, late=self._late, failed=self._failed)

    def stop(self) -> None:
        """Make `run` switch the coils off, and return."""
        with self._changed:
            self._stopped = True
            self._changed.notify()

    def run(self) -> None:
        """Work the coils until stopped."""
        while not self._stopped:
            self.step()
            with self._changed:
                if not self._stopped:
                    self._changed.wait(self._next_due_s() - self._clock())
        self._failed += len(self._signals)
        for coil in self._maybe_on | set(self._on_until_s):
            self._device.write(coil, False)
        self._device.close()

    def step(self) -> None:
        """Do what is due now."""
        if self._clock() >= self._probe_s:
            self._check_device()
        while signal := self._take_due():
            self._switch_on(signal)
        for coil, until_s in list(self._on_until_s.items()):
            if self._clock() >= until_s:
                del self._on_until_s[coil]
                if not self._write(coil, False):
                    self._maybe_on.add(coil)

    def _next_due_s(self) -> float:
        return min([self._probe_s, *self._on_until_s.values(), *(signal.start_s for signal in self._signals[:1])])

    def _take_due(self) -> Signal | None:
        with self._changed:
            return heapq.heappop(self._signals) if self._signals and self._signals[0].start_s <= self._clock() else None

    def _switch_on(self, signal: Signal) -> None:
        now_s = self._clock()
        late = now_s > (signal.end_s if signal.stretch else signal.start_s + self.config.tolerance_ms / 1000)
        if signal.coil in self._on_until_s and not late:
            self._on_until_s[signal.coil] = max(self._on_until_s[signal.coil], signal.end_s)
        elif late:
            self._late += 1
        elif not self._connected:  # connecting now would make it late
            self._failed += 1
        elif self._write(signal.coil, True):
            self._sent += 1
            self._maybe_on.discard(signal.coil)
            self._on_until_s[signal.coil] = max(signal.end_s, now_s + self.config.pulse_ms / 1000)
        else:
            self._failed += 1
            self._maybe_on.add(signal.coil)  # the request may have arrived, and only its answer been lost

    def _check_device(self) -> None:
        """Show the PLC that the station lives. Find a dead link, and mend it, between signals."""
        self._probe_s = self._clock() + PROBE_S
        if self._connected and self.config.heartbeat_coil is not None:
            self._beat = not self._beat
            self._connected = self._device.write(self.config.heartbeat_coil, self._beat)
        if self._connected and not self._maybe_on and self._next_due_s() < self._clock() + PROBE_CLEARANCE_S:
            return
        self._connected = all(self._device.probe(coil) for coil in self._coils)
        self._maybe_on = {coil for coil in self._maybe_on if not (self._connected and self._write(coil, False))}
        self._probe_s = self._clock() + PROBE_S

    def _write(self, coil: int, on: bool) -> bool:
        self._connected = self._device.write(coil, on)
        if not self._connected:
            self._probe_s = self._clock()
        return self._connected
