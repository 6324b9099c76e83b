"""Whether one camera's frames are being judged."""

from edge_runtime.cameras.capture import Fault
from edge_runtime.config.camera import CameraConfig
from edge_runtime.events.state import CameraState
from edge_runtime.line.inputs import Tick

TROUBLE_S = 0.5
"""Frames must be faulty for this long before the state says so."""
STUCK_S, STUCK_INFERENCES = 1.0, 3
"""Frames may go without any verdict for this long, plus this many times the last inference."""
STUCK = "Frames arrive, but none is judged."
NO_MODEL = Fault("no_model", "The camera has no model, so nothing is inspected. Push one, or choose a recipe.")
_STATES: dict[str, CameraState] = {
    "black": "black",
    "frozen": "frozen",
    "no_model": "no_model",
    "no_signal": "no_signal",
    "stopped": "no_signal",
}


class Health:
    """One camera's state, and whether the heartbeat may go on."""

    def __init__(self, camera: CameraConfig) -> None:
        self.state: CameraState = "starting"
        self.detail: str | None = None
        self.judging = False
        self._camera = camera
        self._faults = 0
        self._trouble: tuple[Fault, float] | None = None
        self._unjudged_s: float | None = None
        self._inference_s: float | None = None
        self._shedding = False
        self._blind: Fault | None = None

    def note_verdict(self, inference_s: float) -> None:
        """New product has been judged."""
        self._trouble = self._unjudged_s = self._blind = None
        self._inference_s, self._shedding, self._faults = inference_s, False, 0

    def note_fault(self, fault: Fault, now_s: float) -> None:
        """A frame has no verdict, which counts as trouble from `now_s` on unless the fault says otherwise."""
        if fault.reason in ("overload", "stopped"):
            self._shedding = True
        elif (fault.of_a_frame and fault.reason != "no_model") or fault.reason == "frozen":
            self._faults += 1
            self._trouble = (fault, self._trouble[1] if self._trouble else fault.since_s or now_s)

    def note_blind(self, fault: Fault) -> None:
        """Belt is going by with no frame to show it."""
        self._blind = fault

    def tick(self, tick: Tick) -> None:
        """Work out the state."""
        waiting = tick.oldest or self._shedding or (tick.backlog and tick.is_open)
        self._unjudged_s = (self._unjudged_s or tick.now_s) if waiting else None
        self.state, self.detail = self._state(tick)
        may_idle = self._camera.triggered and not self._camera.runs_by_clock
        # A PLC that stopped the line for one lost frame would wait for ever for the next trigger.
        awaits_trigger = may_idle and self._faults == 1 and not (tick.outage or waiting)
        self.judging = awaits_trigger or (self.state == "ok" and (may_idle or self._inference_s is not None))
        self.judging &= tick.has_model

    def _state(self, tick: Tick) -> tuple[CameraState, str | None]:
        if not (tick.has_model or tick.outage):
            return "no_model", NO_MODEL.detail
        if self._camera.kind == "stored":
            return "ok", None
        if tick.outage:
            return "no_signal", tick.outage.detail
        if self._trouble and tick.now_s - self._trouble[1] >= TROUBLE_S:
            return _STATES.get(self._trouble[0].reason, "failing"), self._trouble[0].detail
        patience_s = STUCK_S + STUCK_INFERENCES * (self._inference_s or 0)
        if self._unjudged_s is not None and tick.now_s - self._unjudged_s > patience_s:
            return ("starting", None) if self._inference_s is None and not self._shedding else ("failing", STUCK)
        if self._blind and (self._blind.reason != "stopped" or (tick.is_open and not tick.oldest)):
            return _STATES.get(self._blind.reason, "failing"), self._blind.detail
        return "ok" if tick.is_open else "starting", None
