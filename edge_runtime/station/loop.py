"""The thread that runs the line logic: it hands it results, ticks and commands, and passes on what comes out."""

import logging
import queue
import time
from collections.abc import Sequence

from edge_runtime.line.inputs import RollOrder
from edge_runtime.line.line import Line
from edge_runtime.line.state import as_notes
from edge_runtime.reject.gate import Gate
from edge_runtime.station.camera import Camera
from edge_runtime.station.writer import Writer

TICK_S = 0.02
SAVE_S = 1.0

Inbox = queue.SimpleQueue[RollOrder | None]
"""Commands, and None whenever a worker has a result."""

log = logging.getLogger(__name__)


class LineLoop:
    """`turned_s` says when it last came round. It stands still while the writer is full, and the gate fails safe."""

    def __init__(self, line: Line, cameras: Sequence[Camera], inbox: Inbox, writer: Writer, gate: Gate | None) -> None:
        self.turned_s = time.monotonic()
        self._line = line
        self._cameras = {camera.name: camera for camera in cameras}
        self._inbox = inbox
        self._writer = writer
        self._gate = gate
        self._tick_s = self._save_s = 0.0
        self._stopped = False

    def stop(self) -> None:
        """Make `run` take the last results, close the books, and return."""
        self._stopped = True
        self._inbox.put(None)

    def run(self) -> None:
        """Work until stopped."""
        while not self._stopped:
            if self._writer.is_full:
                time.sleep(0.002)
            else:
                self._take_commands()
                self._turn()
        self._tick_s = 0
        self._turn()
        for name, logic in self._line.cameras.items():
            logic.finish(time.monotonic())
            self._cameras[name].note([], logic)
        self._save_s = 0
        self._pass_on(time.monotonic())
        self._writer.stop()

    def _take_commands(self) -> None:
        try:
            order = self._inbox.get(timeout=TICK_S)
            while True:
                if order:
                    self._change_roll(order)
                order = self._inbox.get_nowait()
        except queue.Empty:
            pass

    def _change_roll(self, order: RollOrder) -> None:
        command, rolls = order.command, self._line.rolls
        if rolls.command(command, time.monotonic(), order.replaced_recipe):
            self._save_s = 0
        else:
            running = rolls.running or "none"
            log.warning("Did not %s roll %s: the running roll is %s.", command.action, command.roll or "", running)

    def _turn(self) -> None:
        ticking = time.monotonic() >= self._tick_s
        for name, camera in self._cameras.items():
            logic = self._line.cameras[name]
            results, tick = camera.take()
            logic.note_counts(tick.counts)
            results = [logic.record(result, tick.now_s) for result in results]
            if ticking:
                logic.tick(tick)
            else:
                logic.plan(tick)
            camera.note(results, logic)
        self.turned_s = now_s = time.monotonic()
        self._tick_s = now_s + TICK_S if ticking else self._tick_s
        if self._gate:
            self._gate.plan = self._line.plan(now_s)
            if (taken := self._gate.stops_taken) != self._line.stops_taken:
                self._line.stops_taken, self._save_s = taken, 0
        self._pass_on(now_s)

    def _pass_on(self, now_s: float) -> None:
        findings = self._line.take_findings(now_s)
        if findings or now_s >= self._save_s:
            self._save_s = now_s + SAVE_S
            self._writer.write(findings, as_notes(self._line.state, time.time() - (time.monotonic() - now_s)))
