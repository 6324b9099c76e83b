"""How far the belt has travelled."""

from edge_runtime.belt.motion import Profile, find_shift
from edge_runtime.config.camera import CameraConfig

MIN_TRAVEL_ROWS = 6
"""Frames are compared once the belt should have moved this far; any less could not be told from a stop."""


class Odometer:
    """Reckons travel from the configured speed, except where the frames plainly show another speed, or a stop.

    With `mm_per_frame`, an encoder triggers the camera and frames are simply counted.
    """

    def __init__(self, camera: CameraConfig, start_s: float) -> None:
        self.measured = False
        """Whether the frames themselves showed the latest movement."""
        self._camera = camera
        self._fix_s, self._fix_mm = start_s, 0.0
        self._share_of_speed = 1.0
        self._profile: Profile | None = None

    def reading_mm(self, belt_s: float, frame_number: int) -> float:
        """The travel at a time or, with an encoder, at a frame."""
        if self._camera.mm_per_frame:
            return frame_number * self._camera.mm_per_frame
        return self._fix_mm + (belt_s - self._fix_s) * self._camera.speed_mm_per_s * self._share_of_speed

    def observe(self, belt_s: float, profile: Profile, view_mm: float) -> None:
        """Correct the reckoning by a frame that shows `view_mm` of belt."""
        row_mm = view_mm / len(profile)
        expected_rows = (belt_s - self._fix_s) * self._camera.speed_mm_per_s / row_mm
        if self._profile is not None:
            if expected_rows < MIN_TRAVEL_ROWS:
                return
            shift = find_shift(self._profile, profile, max_rows=2 * expected_rows + 4)
            self.measured = shift is not None
            self._share_of_speed = 1 if shift is None or abs(shift - expected_rows) <= 1 else shift / expected_rows
        self._fix_mm, self._fix_s, self._profile = self.reading_mm(belt_s, 0), belt_s, profile

    def lose_sight(self) -> None:
        """With no usable frames, the belt must be assumed to run."""
        self._profile, self._share_of_speed, self.measured = None, 1.0, False
