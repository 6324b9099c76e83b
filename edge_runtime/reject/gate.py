"""Keeping the coils as the line's plan wants them."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import zip_longest
from math import inf
from typing import Protocol

from edge_runtime.config.station import RejectConfig
from edge_runtime.events.state import RejectStats
from edge_runtime.line.due import Plan, Schedule

POLL_S = 0.01
REFRESH_S, REFRESH_ANSWERS = 0.2, 6
"""A coil is written again after this long, in case the device has restarted; or after this many slow answers."""
BEAT_S = 0.5
STOP_S = 1.0
"""The stop coil is on for this long, counted from when the device took it. The PLC latches it."""
RETRY_S = 0.05
STALE_S = 1.0
"""A plan this old means that the line logic has stopped."""
MAY_DELAY_OPENING_S, MAY_DELAY_SHUTTING_S = 0.25, 1.0
"""A routine request waits for a quiet moment, until it is this much overdue."""


class Coils(Protocol):
    """The device. `ModbusDevice` is the real one. A failure gives None or False."""

    def read(self, first: int, count: int) -> list[bool] | None: ...
    def write(self, first: int, values: list[bool]) -> bool: ...
    def close(self) -> None: ...


@dataclass(eq=False)
class _Output:
    """A coil, and what is known of it."""

    coil: int
    wanted: bool = False
    written: bool | None = None
    written_s: float = -inf
    read_back: bool = True
    working: bool = True
    change_s: float = inf
    """When `wanted` is expected to change."""
    hold_until_s: float = -inf
    owed_since_s: float | None = None
    """When the gate should have shut, until it has."""


class Gate:
    """Works out what each coil should be, keeps writing that, and reads it back. Assign a new `plan` at any time.

    The device takes one request at a time. Switching a gate comes first, and routine requests give way to it.
    Each of `coils` is a gate, or the first of a bank of valves, which is written and read as a whole.
    """

    def __init__(
        self, config: RejectConfig, device: Coils, coils: Iterable[int], clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.plan: Plan | None = None
        self.stops_taken = 0
        """How many of the plan's `stops` the device has confirmed."""
        self._config = config
        self._device = device
        self._clock = clock
        self._banks = [[_Output(first + lane) for lane in range(config.valves)] for first in sorted(set(coils))]
        self._gates = [gate for bank in self._banks for gate in bank]
        self._heart = None if config.heartbeat_coil is None else _Output(config.heartbeat_coil, wanted=True)
        self._stop = None if config.stop_coil is None else _Output(config.stop_coil)
        self._switched = [*self._gates, self._stop] if self._stop else self._gates
        self._outputs = [*self._switched, self._heart] if self._heart else self._switched
        self._bank_of = {output: [output] for output in self._outputs} | {gate: b for b in self._banks for gate in b}
        self._answers_s: deque[float] = deque(maxlen=8)
        self._stepped_s = inf
        self._stopped = threading.Event()
        self._leave_on = False
        self._sent = self._late = self._failed = 0

    def stats(self) -> RejectStats:
        """The counts so far."""
        faulty = [output.coil for output in self._outputs if not output.working]
        late = self._late + (self.plan.late if self.plan else 0)
        return RejectStats(
            connected=not faulty, faulty_coils=faulty or None, sent=self._sent, late=late, failed=self._failed
        )

    def stop(self, *, leave_on: bool) -> None:
        """Make `run` write the gates' coils a last time, and return."""
        self._leave_on = leave_on
        self._stopped.set()

    def run(self) -> None:
        """Work the coils until stopped."""
        while not self._stopped.wait(self.step()):
            pass
        for bank in self._banks:
            self._device.write(bank[0].coil, [self._leave_on] * len(bank))
        if self._stop:  # one that is still owed is left on
            self._device.write(self._stop.coil, [bool(self.plan and self.plan.stops > self.stops_taken)])
        self._device.close()

    def step(self) -> float:
        """Make the most urgent request, if there is one. Returns how long to wait before the next step."""
        now_s, plan = self._clock(), self.plan
        if plan is None:
            return POLL_S
        stale = now_s - plan.at_s > STALE_S
        leads_s = min(self._answers_s, default=0) / 2, 1.5 * self._slowest_s
        for gate in self._gates:
            # A request takes half an answer to arrive. A gate that could not open and shut again in time stays shut.
            self._look_ahead(gate, plan.by_coil.get(gate.coil, ()), leads_s[gate.wanted], stale, now_s)
        self._stepped_s = now_s
        if stop := self._stop:
            stop.wanted = plan.stops > self.stops_taken or now_s < stop.hold_until_s
            if plan.stops > self.stops_taken and stop.written and stop.read_back:
                self.stops_taken, stop.hold_until_s = plan.stops, now_s + STOP_S
        wrong = [gate for gate in self._switched if gate.written != gate.wanted]
        if urgent := [gate for gate in wrong if gate.written is not None or now_s >= gate.written_s + RETRY_S]:
            self._write(min(urgent, key=lambda gate: (not gate.working, not gate.wanted, gate.written_s)))
            return 0
        routine = min(self._outputs, key=self._due_s)
        if not self._may_ask(now_s - self._due_s(routine), now_s):
            return max(0.001, min([POLL_S, *(gate.change_s - now_s for gate in self._gates)]))
        if not routine.read_back:
            self._read(routine)
        elif routine is not self._heart:
            self._write(routine)
        elif plan.judging and not stale and all(gate.working for gate in self._switched):
            routine.wanted ^= routine.written is not None  # a value that was not kept is tried again
            self._write(routine)
        else:  # no beat, but it must still be known whether the coil answers
            routine.written_s, routine.working = now_s, self._device.read(routine.coil, 1) is not None
        return 0

    def _look_ahead(
        self, gate: _Output, schedules: Iterable[Schedule], lead_s: float, stale: bool, now_s: float
    ) -> None:
        start_s, end_s = (now_s if stale and self._config.not_inspected else inf), gate.hold_until_s
        for schedule in schedules:
            for from_s, to_s in schedule.windows():
                if to_s >= now_s:
                    start_s = min(start_s, from_s)
                    end_s = max(end_s, to_s) if from_s - lead_s <= now_s else end_s
                    break
        wanted = start_s - lead_s <= now_s or now_s < gate.hold_until_s
        if wanted and not gate.wanted:
            gate.owed_since_s = min(now_s, max(start_s, self._stepped_s))
        elif not wanted and gate.owed_since_s is not None:
            self._failed, gate.owed_since_s = self._failed + 1, None
        gate.wanted = wanted
        gate.change_s = (end_s if end_s >= now_s else inf) if wanted else start_s - lead_s

    @property
    def _slowest_s(self) -> float:
        return max(self._answers_s, default=0)

    def _due_s(self, output: _Output) -> float:
        if not output.read_back:
            return output.written_s
        interval_s = BEAT_S if output is self._heart else max(REFRESH_S, REFRESH_ANSWERS * self._slowest_s)
        return output.written_s + interval_s

    def _may_ask(self, overdue_s: float, now_s: float) -> bool:
        busy_until_s = now_s + 1.5 * self._slowest_s
        waits_s = [
            MAY_DELAY_OPENING_S if gate.wanted else MAY_DELAY_SHUTTING_S
            for gate in self._gates
            if gate.change_s < busy_until_s
        ]
        return overdue_s >= max(waits_s, default=0)

    def _write(self, one: _Output) -> None:
        bank, asked_s = self._bank_of[one], self._clock()
        if not self._device.write(bank[0].coil, [output.wanted for output in bank]):
            for output in bank:
                output.written, output.written_s, output.read_back, output.working = None, self._clock(), True, False
            return
        self._answers_s.append(self._clock() - asked_s)
        for output in bank:
            output.written, output.written_s, output.read_back = output.wanted, asked_s, False
            if output.owed_since_s is not None:
                self._sent += 1
                self._late += asked_s > output.owed_since_s + self._config.tolerance_ms / 1000
                output.owed_since_s, output.hold_until_s = None, asked_s + self._config.pulse_s

    def _read(self, one: _Output) -> None:
        bank = self._bank_of[one]
        for output, value in zip_longest(bank, self._device.read(bank[0].coil, len(bank)) or ()):
            output.read_back, output.working = True, value == output.written
            if not output.working:
                output.written = None
