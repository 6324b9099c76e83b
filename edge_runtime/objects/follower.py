"""Deciding in which frames of one camera each object is judged, and judging it there."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np

from edge_runtime.cameras.capture import Capture
from edge_runtime.config.camera import CameraConfig
from edge_runtime.errors import InferenceError
from edge_runtime.frames.prepare import Box
from edge_runtime.model.inspection import Region
from edge_runtime.objects.finder import Scene
from edge_runtime.objects.judge import Look, ObjectJudge
from edge_runtime.objects.tracker import Matched, ObjectTracker, Track

HEADINGS = {"down": (0, 1), "up": (0, -1), "right": (1, 0), "left": (-1, 0)}
WRONG_WAY_VIEWS = 2
"""The `direction` is wrong once objects have run another way for this many times the picture's length."""

Turn = Callable[[], AbstractContextManager[int]]
"""Waits until all earlier frames have had their turn, and gives the frame's number."""


@dataclass(frozen=True)
class Seen:
    """An object in one frame. Without a `look` it was not judged here. One that is not `final` may get a better."""

    id: str
    box: Box
    size_px: int
    look: Look | None = None
    final: bool = False


@dataclass(frozen=True)
class Followed:
    """One frame's objects. The sets of ids are as in `Matched`."""

    seen: list[Seen]
    in_view: frozenset[str]
    known: frozenset[str]
    absorbed: frozenset[str]
    stint: int
    travel_px: float
    """How far the belt has run in its `direction`. It is exact between frames that have the same `stint`."""


class Follower:
    """Workers call `follow` side by side. Only the tracking is done in turn, and it takes little time.

    An object is judged when it is first seen whole. One with a shape looks different near the picture's edge, so unless
    it passes clearly there, it is judged again in the middle, and that verdict holds.
    """

    def __init__(self, camera: CameraConfig) -> None:
        self._camera = camera
        self._heading = np.array(HEADINGS[camera.direction])
        self._by_clock = camera.runs_by_clock or not (
            camera.kind == "stored" or camera.triggered or camera.mm_per_frame
        )
        step_mm = camera.speed_mm_per_s if self._by_clock else camera.mm_per_frame
        step_px = step_mm / camera.mm_per_pixel if step_mm and camera.mm_per_pixel else None
        self._tracker = ObjectTracker(self._heading * step_px if step_px else None)
        self._lock = threading.Lock()

    def follow(self, judge: ObjectJudge, scene: Scene, capture: Capture, turn: Turn) -> Followed:
        """Track a frame's objects, and judge those that are due. Raises FrameError."""
        tracker = self._tracker
        with turn() as number, self._lock:
            if self._camera.separate_parts:
                tracker.forget()
            matched = tracker.update(scene, capture.belt_s if self._by_clock else number)
            stint, travel_px = tracker.stint, float(tracker.position @ self._heading)
            self._check_direction(scene)
            due = self._due(matched, scene, judge.spec.shaped)
        seen = [
            self._seen(judge, scene, index, track, due[index])
            if index in due
            else Seen(track.id, scene.box(index), scene.length(index))
            for index, track in matched.tracks.items()
        ]
        in_view = frozenset() if self._camera.separate_parts else matched.in_view
        return Followed(seen, in_view, matched.known, matched.absorbed, stint, travel_px)

    def _due(self, matched: Matched, scene: Scene, shaped: bool) -> dict[int, bool]:
        """The outlines to judge, each with whether no better view of it will come."""
        due = {}
        for index, track in matched.tracks.items():
            outline = scene.outlines[index]
            if outline.whole and not track.settled:
                is_best = not (shaped or outline.at_rail) or self._tracker.is_at_middle(outline)
                if is_best or not track.looks:
                    due[index], track.settled, track.looks = is_best, is_best, track.looks + 1
        return due

    def _seen(self, judge: ObjectJudge, scene: Scene, index: int, track: Track, is_best: bool) -> Seen:
        look, box = judge.look_at(scene, index), scene.box(index)
        found = look.inspection
        if found.verdict == "good" and set(found.labels) & set(self._camera.reject_classes):
            regions = [Region(box=box, label=found.labels[0], score=found.score)]
            look = Look(found.model_copy(update={"verdict": "defect", "regions": regions}), look.cut_out)
        final = is_best or (judge.passes_clearly(look) and not scene.outlines[index].at_rail)
        track.settled = track.settled or final  # if a second look has begun already, the line ignores it
        return Seen(track.id, box, scene.length(index), look, final)

    def _check_direction(self, scene: Scene) -> None:
        way = self._tracker.way * scene.shrink
        is_far = np.hypot(*way) > WRONG_WAY_VIEWS * max(scene.pixels.shape)
        if self._camera.follows_belt and is_far and way @ self._heading < np.hypot(*way) / 2:
            true = max(HEADINGS, key=lambda name: way @ HEADINGS[name])
            raise InferenceError(f'Objects move {true} in the picture. Set direction = "{true}" for this camera.')
