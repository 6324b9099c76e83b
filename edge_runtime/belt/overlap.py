"""Choosing, of frames that overlap, as few as will show all of the belt."""

from dataclasses import dataclass, field
from typing import NamedTuple

from edge_runtime.belt.motion import Profile
from edge_runtime.belt.odometer import Clues, Fix
from edge_runtime.belt.odometers import odometer_for
from edge_runtime.cameras.capture import Capture, Fault
from edge_runtime.config.camera import CameraConfig
from edge_runtime.frames.decode import Frame

SEAM = 1 / 8
"""Inspected frames overlap by this share of the model's window, or two cells, so a small mark is whole in one."""
MAX_WAIT_S = 0.5
"""A live camera has a frame inspected at least this often, however slow the belt, so that it never seems stuck."""


@dataclass(frozen=True)
class Preview:
    """A sound frame that the model has not seen. As a result, it says that the frames around it show its belt."""

    frame: Frame
    profile: Profile | None
    view_mm: float
    stride_mm: float
    """How far the belt may move between two inspected frames."""
    model_id: str
    camera: CameraConfig
    shifts: dict[float, float | None] = field(default_factory=dict)

    def clues(self, capture: Capture) -> Clues:
        """For an odometer."""
        return Clues(self.profile, self.view_mm, short_mm=capture.short_mm, shifts=self.shifts)


class Choice(NamedTuple):
    """Whether to inspect the frame that was held back, and the new one. If not the new one, that is held back."""

    held: bool
    new: bool


class Chooser:
    """Gets every frame of a camera, in order. A frame is passed over only once the next is known to stand in for it.

    It only saves work. The line logic does not rely on it, and counts no belt as inspected without a verdict.
    `most_mm` of belt may wait for their verdict, and a frame may wait `hold_s` for the next.
    """

    def __init__(self, camera: CameraConfig, most_mm: float, hold_s: float) -> None:
        self.hold_s = hold_s
        self.odometer = odometer_for(camera, Fix(0, 0))
        self._camera = camera
        self._most_mm = most_mm
        self._model_id: str | None = None
        self._belt_s = self._captured_s = self._reading_mm = self._chosen_s = 0.0
        self._travel_mm = 0.0
        """From the last chosen frame to the one that is held back; 0 if none is."""

    def choose(self, capture: Capture, preview: Preview) -> Choice:
        """Take the next frame."""
        if preview.camera is not self._camera:  # another recipe
            if preview.camera.geometry != self._camera.geometry:
                self.odometer = odometer_for(preview.camera, Fix(capture.belt_s, 0))
            self._camera, self._model_id = preview.camera, None
        clues = preview.clues(capture)
        reading_mm, is_live = self.odometer.observe(capture.belt_s, clues).mm, self._camera.kind != "stored"
        # A belt that seems slow, or stopped, may be a blank one under a dirty lens.
        by_clock_mm = (capture.belt_s - self._belt_s) * self._camera.speed_mm_per_s
        step_mm, stride_mm = max(abs(reading_mm - self._reading_mm), by_clock_mm), min(preview.stride_mm, self._most_mm)
        has_paused = is_live and capture.captured_s - self._captured_s > self.hold_s
        is_known = self.odometer.is_sure and preview.model_id == self._model_id and not has_paused
        if needs_held := not is_known or self._travel_mm + step_mm > stride_mm:
            self._travel_mm, self._chosen_s = 0, self._captured_s
        self._travel_mm += step_mm
        is_overdue = is_live and capture.captured_s - self._chosen_s >= MAX_WAIT_S
        if needs_new := not is_known or is_overdue or self._travel_mm + step_mm > stride_mm:
            self._travel_mm, self._chosen_s = 0, capture.captured_s
        self._belt_s, self._captured_s, self._reading_mm = capture.belt_s, capture.captured_s, reading_mm
        self._model_id = preview.model_id
        return Choice(needs_held, needs_new)

    def pass_by(self, capture: Capture, outcome: object) -> None:
        """Take a frame that has no preview. After any trouble but overload, which that would feed, begin anew."""
        if self.odometer.counts_frames:
            self.odometer.observe(capture.belt_s)
        if not (isinstance(outcome, Fault) and outcome.reason == "overload"):
            self.forget()

    def forget(self) -> None:
        """Choose the frame that is held back, and the next."""
        self._model_id = None
