"""Counting what one camera has inspected, and what it has not."""

from dataclasses import dataclass, replace

from edge_runtime.cameras.capture import Capture, Fault
from edge_runtime.config.camera import CameraConfig
from edge_runtime.line.gaps import GapLog, Stretch

UNSEEN = Fault("no_signal", "Belt passed that no frame shows. The camera paused, or is too slow for the belt.")


@dataclass
class Frontier:
    """Up to this time and this place on the belt, all product is either inspected or in a gap."""

    at_s: float
    mm: float
    cause: Fault | None = None
    """The latest trouble since the last inspected frame."""
    frames: int = 0
    """Frames without a verdict that are in no gap yet."""


class Coverage:
    """Moves the frontier on. Whatever it passes that no verdict covers becomes a gap, whether or not a cause is known.

    On a continuous belt the unit is the millimetre, so a lost frame is no gap if its neighbours show the same belt.
    Otherwise it is the frame, and the time for which the camera is out.
    """

    def __init__(self, camera: CameraConfig, frontier: Frontier, gaps: GapLog, *, counts_frames: bool) -> None:
        self.inspected_mm = self.not_inspected_mm = 0.0
        self._frontier = frontier
        self._gaps = gaps
        self.in_gap = False
        """Whether a gap was the last thing that the frontier passed."""
        self.configure(camera, counts_frames=counts_frames)

    def configure(self, camera: CameraConfig, *, counts_frames: bool) -> None:
        """Take the camera's settings. `counts_frames` is its odometer's."""
        self._camera, self._counts_frames = camera, counts_frames

    def reach(self, at_s: float, mm: float, now_s: float, outage: Fault | None) -> Stretch | None:
        """Account for all up to a time and a place, with no frame to show for it. Returns the gap, if there is one."""
        frontier, camera = self._frontier, self._camera
        frontier.cause = outage or frontier.cause
        if outage and self._counts_frames and mm < frontier.mm and not self.in_gap:
            # With frames uncounted, the last one no longer vouches for the belt that the next would have shown.
            self.inspected_mm, frontier.mm = max(0, self.inspected_mm - (frontier.mm - mm)), mm
        unseen = camera.continuous and mm - frontier.mm > (camera.mm_per_pixel or 0) / 2
        if unseen or (outage and at_s > frontier.at_s and not camera.runs_by_clock):
            fault, from_s = frontier.cause or UNSEEN, frontier.at_s
            if not unseen:
                from_s = min(at_s, max(from_s, fault.since_s or from_s))
            frames, frontier.frames = frontier.frames, 0
            stretch = Stretch(fault, from_s, max(from_s, at_s), frontier.mm, max(frontier.mm, mm), frames)
            frontier.at_s, frontier.mm = stretch.to_s, stretch.to_mm
            return self._add(stretch, now_s)
        if not camera.continuous:
            frontier.mm = max(frontier.mm, mm)
        return None

    def inspected(self, at_s: float, back_mm: float) -> None:
        """After `reach`: a frame shows the belt from the frontier to `back_mm`."""
        frontier = self._frontier
        self.inspected_mm += max(0, back_mm - frontier.mm)
        frontier.at_s, frontier.mm = max(frontier.at_s, at_s), max(frontier.mm, back_mm)
        frontier.cause, frontier.frames = None, 0
        self.in_gap = False

    def missed(self, capture: Capture, fault: Fault, front_mm: float, back_mm: float, now_s: float) -> Stretch | None:
        """A frame, which would have shown the belt between two places, has no verdict. Returns its gap, if known."""
        frontier, at_s = self._frontier, capture.captured_s
        frontier.cause = fault
        image = capture.image if fault.reason in ("unreadable", "incomplete") else None
        frames = int(fault.of_a_frame)
        if not self._camera.continuous:
            frontier.at_s = max(frontier.at_s, at_s)
            return self._add(Stretch(fault, fault.since_s or at_s, at_s, front_mm, back_mm, frames, image), now_s)
        if image:  # named so that it can be found. Any belt that it alone showed gets a gap when the frontier passes.
            self._add(Stretch(fault, at_s, at_s, frontier.mm, frontier.mm, frames, image), now_s)
        else:
            frontier.frames += frames
        return None

    def _add(self, stretch: Stretch, now_s: float) -> Stretch:
        # The log gets a copy, since it extends the gap that is open.
        added_mm = self._gaps.add(replace(stretch), now_s, touches=self.in_gap or not self._camera.follows_belt)
        self.not_inspected_mm += added_mm
        self.inspected_mm -= max(0, added_mm - (stretch.to_mm - stretch.from_mm))
        self.in_gap = True
        return stretch
