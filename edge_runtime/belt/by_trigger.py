"""The belt's travel from counting the frames of a camera that an encoder triggers."""

from edge_runtime.belt.odometer import MAX_SHARE, NO_CLUES, Clues, Fix, Odometer, Step, Travel
from edge_runtime.config.camera import CameraConfig


class ByTrigger(Odometer):
    """Each frame lies `mm_per_frame` beyond the last. Time tells nothing, except to the gate."""

    counts_frames = True

    def __init__(self, camera: CameraConfig, fix: Fix) -> None:
        super().__init__(camera, fix)
        self.measured, self.next_frame_mm = True, camera.mm_per_frame or 0

    def observe(self, at_s: float, clues: Clues = NO_CLUES) -> Step:
        """Call it once for every frame, also for one that was lost."""
        fix, step_mm = self._fix, self.next_frame_mm - clues.short_mm
        if at_s > fix.at_s and self._speed:
            fix.share_of_speed = min(MAX_SHARE, step_mm / (at_s - fix.at_s) / self._speed)
        fix.at_s, fix.mm = at_s, fix.mm + step_mm
        return Step(fix.mm)

    def guess_mm(self, at_s: float) -> float:
        """Where the next frame will be."""
        return self._fix.mm + self.next_frame_mm

    def skip(self, at_s: float) -> Step:
        """With no frame, nothing is counted."""
        return Step(self.guess_mm(at_s))

    def between(self, earlier: tuple[float, float], later: tuple[float, float], at_s: float) -> float:
        """The belt has a place only at a frame."""
        return later[1]

    def travel(self, unjudged_frames: float) -> Travel:
        """It cannot be further on than the next frame, or that would have come."""
        camera = self._camera
        limit_mm = self._fix.mm + (unjudged_frames + 1) * self.next_frame_mm + self._fastest * camera.latency_ms / 1000
        slowest = 0 if camera.measure_motion else self._speed
        return super().travel(unjudged_frames)._replace(slowest=slowest, limit_mm=limit_mm)
