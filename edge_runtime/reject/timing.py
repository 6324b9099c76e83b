"""When product that a camera saw is at the gate."""

from edge_runtime.belt.geometry import Patch
from edge_runtime.config.camera import CameraConfig
from edge_runtime.reject.gate import Gate


class Rejecter:
    """One camera's use of the gate, which is `gate_distance_mm` beyond the middle of its picture."""

    def __init__(self, gate: Gate, camera: CameraConfig) -> None:
        self._gate = gate
        self._camera = camera
        self._coil = gate.config.coil_for(camera)

    def defect(self, captured_s: float, patch: Patch, view: Patch) -> None:
        """Reject a patch of a frame's view."""
        middle_mm = (view.front + view.back) / 2
        start_s, end_s = (self._at_gate_s(captured_s, edge - middle_mm) for edge in (patch.front, patch.back))
        self._gate.signal(self._coil, start_s, end_s)

    def not_inspected(self, from_s: float, to_s: float, view: Patch) -> None:
        """Reject all that was in the picture between two times, if the settings say so."""
        if self._gate.config.not_inspected:
            start_s, end_s = self._at_gate_s(from_s, -view.length / 2), self._at_gate_s(to_s, view.length / 2)
            self._gate.signal(self._coil, start_s, end_s, stretch=to_s > from_s or view.length > 0)

    def _at_gate_s(self, captured_s: float, behind_middle_mm: float) -> float:
        return captured_s + ((self._camera.gate_distance_mm or 0) + behind_middle_mm) / self._camera.speed_mm_per_s
