"""A second model that judges a camera's frames beside the running one, and has no say."""

import os
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from math import inf
from typing import NamedTuple

from edge_runtime.cameras.capture import pixels_of, utc_at
from edge_runtime.cameras.health import is_black
from edge_runtime.config.camera import CameraConfig
from edge_runtime.errors import FrameError
from edge_runtime.events.messages import Sample, new_id
from edge_runtime.events.picture import picture_of
from edge_runtime.events.state import ShadowStats
from edge_runtime.frames.decode import Frame
from edge_runtime.line.health import NO_MODEL
from edge_runtime.line.inputs import Result, Verdict
from edge_runtime.model.inspection import Inspection
from edge_runtime.model.inspector import Inspector
from edge_runtime.mqtt.topics import topic
from edge_runtime.objects.pictures import CutOut
from edge_runtime.outbox.pixels import PixelStore
from edge_runtime.recipes.book import Outfit
from edge_runtime.recipes.mount import Mount
from edge_runtime.station.judging import judge_frame

SAMPLE_INTERVAL_S = 2.0
NICENESS = 10
_TALLIES = {(True, True): "both", (True, False): "only_running", (False, True): "only_shadow"}


class Outlet(NamedTuple):
    """Where a shadow's samples go."""

    station: str
    pixels: PixelStore
    publish: Callable[[str, str], object]
    running_roll: Callable[[], str | None]


class _Alarm(NamedTuple):
    inspection: Inspection
    cut_out: CutOut | None = None


class ShadowJudge:
    """Works on a thread of its own, at a low priority, on frames that have their result already.

    It takes a frame only while it is idle, so nothing ever queues behind it.
    """

    def __init__(self, camera: str, mount: Mount, outlet: Outlet) -> None:
        self._camera = camera
        self._mount = mount
        self._outlet = outlet
        self._wake = threading.Condition()
        self._job: tuple[Result, Outfit, Counter[str]] | None = None
        self._tally: tuple[Outfit | None, Counter[str]] = (None, Counter())
        self._sampled_s = -inf
        self._stopped = False

    def offer(self, result: Result, *, is_behind: bool) -> None:
        """Take a frame, or count it as skipped. None is taken while the running model `is_behind`."""
        outcome, shadow = result.outcome, self._mount.shadow
        if shadow is None or not (isinstance(outcome, Verdict) or outcome is NO_MODEL):
            return
        with self._wake:
            if self._tally[0] is not shadow:
                self._tally = (shadow, Counter())
            if self._job or is_behind:
                self._tally[1]["skipped"] += 1
            else:
                self._job = (result, shadow, self._tally[1])
                self._wake.notify()

    def stats(self) -> ShadowStats | None:
        """The counts of the present shadow, in this run."""
        shadow = self._mount.shadow
        with self._wake:
            counts = self._tally[1] if self._tally[0] is shadow else {}
            return ShadowStats(model=shadow.model_id, **counts) if shadow and shadow.model_id else None

    def stop(self) -> None:
        """Make `run` return."""
        with self._wake:
            self._stopped = True
            self._wake.notify()

    def run(self) -> None:
        """Judge frames until stopped."""
        if sys.platform == "linux":  # where each thread has its own priority
            with suppress(OSError):
                os.nice(NICENESS)
        while job := self._next_job():
            result, shadow, counts = job
            try:
                names = self._judge(result, shadow)
            except Exception:  # whatever a model on trial does, the station goes on
                names = ["failed"]
            with self._wake:
                counts.update(names)
                self._job = None

    def _next_job(self) -> tuple[Result, Outfit, Counter[str]] | None:
        with self._wake:
            self._wake.wait_for(lambda: self._job or self._stopped)
            return None if self._stopped else self._job

    def _judge(self, result: Result, shadow: Outfit) -> list[str]:
        """The counts that the frame adds to."""
        assert shadow.slot
        outcome, inspector, camera = result.outcome, shadow.slot.inspector, shadow.camera
        frame = outcome.frame if isinstance(outcome, Verdict) else pixels_of(result.capture)
        camera.check_frame_size((frame.shape[1], frame.shape[0]), inspector.info.camera_size)
        if camera.kind != "stored" and is_black(frame, camera.black_level, inspector.info.camera_frame.bits):
            raise FrameError("The picture is black.")
        running = isinstance(outcome, Verdict) and outcome.inspection.verdict == "defect"
        if isinstance(outcome, Verdict) and outcome.objects:  # it judged only the objects that were new in this frame
            slot = self._mount.spell_of(result.capture).outfit.slot
            running = bool(slot and _alarm(slot.inspector, frame, slot.camera))
        alarm = _alarm(inspector, frame, camera)
        if alarm and not running and time.monotonic() >= self._sampled_s + SAMPLE_INTERVAL_S:
            self._sampled_s = time.monotonic()
            self._send(result, inspector, frame, alarm)
        return ["judged", _TALLIES.get((running, bool(alarm)), "neither")]

    def _send(self, result: Result, inspector: Inspector, frame: Frame, alarm: _Alarm) -> None:
        outlet, (inspection, cut_out), event_id = self._outlet, alarm, new_id()
        pixels = inspector.info.frame.prepare(cut_out.pixels if cut_out else frame)
        outlet.pixels.keep(event_id, pixels)
        picture, picture_box = picture_of(pixels, [] if cut_out else inspection.regions)
        sample = Sample(
            station=outlet.station,
            camera=self._camera,
            roll=outlet.running_roll(),
            id=event_id,
            time=utc_at(result.capture.captured_s),
            frame=result.number,
            image=result.capture.image,
            model=inspector.model_id,
            threshold=inspector.info.threshold,
            picture=picture,
            picture_box=cut_out.box if cut_out else picture_box,
            of_an_object=bool(cut_out) or None,
            shadow=True,
            **dict(inspection),
        )
        outlet.publish(topic(outlet.station, self._camera, "sample"), sample.to_json())


def _alarm(inspector: Inspector, frame: Frame, camera: CameraConfig) -> _Alarm | None:
    """The frame's defect or, of loose objects, the worst one's."""
    if judge := inspector.objects:
        scene = judge.find(frame)
        looks = [judge.look_at(scene, index) for index, outline in enumerate(scene.outlines) if outline.whole]
        found = [_Alarm(look.inspection, look.cut_out) for look in looks]
    else:
        found = [_Alarm(judge_frame(inspector, frame, camera).inspection)]
    alarms = [each for each in found if each.inspection.verdict == "defect"]
    return max(alarms, key=lambda each: each.inspection.score, default=None)
