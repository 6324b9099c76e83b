"""A station's line logic as a whole."""

from collections.abc import Mapping

from edge_runtime.line.camera import CameraLogic
from edge_runtime.line.due import Plan
from edge_runtime.line.findings import Finding
from edge_runtime.line.inputs import Setup
from edge_runtime.line.rolls import Rolls
from edge_runtime.line.state import LineState


class Line:
    """Give `cameras` their results and ticks, and `rolls` its commands. `state` is changed in place."""

    def __init__(self, setups: Mapping[str, Setup], state: LineState, now_s: float) -> None:
        self.state = state
        self.stops_taken = 0
        """How many of the plan's `stops` the PLC has. The caller keeps it up to date."""
        self._earlier_stops = int(state.owes_stop)
        self._findings: list[Finding] = []
        self.rolls = Rolls(state, {name: setup.picture for name, setup in setups.items()}, self._findings)
        self.cameras = {
            name: CameraLogic(name, setup, state, self.rolls, self._findings, now_s) for name, setup in setups.items()
        }
        state.cameras = {name: camera.progress for name, camera in self.cameras.items()}

    def take_findings(self, now_s: float) -> list[Finding]:
        """What was found since the last call, in order. `state` is then as it must be stored with them."""
        self.state.at_s, findings = now_s, self._findings.copy()
        self.state.owes_stop = self._stops > self.stops_taken
        self._findings.clear()
        return findings

    def plan(self, now_s: float) -> Plan:
        """What the gate is to do from now on."""
        gated = [camera for camera in self.cameras.values() if camera.due.schedules]
        return Plan(
            now_s,
            [schedule for camera in gated for schedule in camera.due.schedules],
            judging=all(camera.health.judging for camera in gated or self.cameras.values()),
            stops=self._stops,
            late=sum(camera.due.late for camera in gated),
        )

    @property
    def _stops(self) -> int:
        return self._earlier_stops + sum(camera.stops for camera in self.cameras.values())
