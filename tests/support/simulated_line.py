"""A simulated belt, camera, workers and PLC around the real frame queue, line logic and gate, on a fake clock.

The belt's truth is known, and what the station stores and switches is recorded. Places are the belt's own
millimetres, and `belt_mm` is the place at the edge where product leaves the picture.
"""

import json
import random
from collections import deque
from dataclasses import dataclass, field
from math import inf

import numpy as np

from edge_runtime.belt.geometry import Picture
from edge_runtime.belt.odometer import Count
from edge_runtime.belt.overlap import Preview
from edge_runtime.cameras.capture import LATE_S, Capture, Fault
from edge_runtime.cameras.gige import INCOMPLETE
from edge_runtime.cameras.reader import silence_s
from edge_runtime.config.camera import CameraConfig
from edge_runtime.config.station import RejectConfig
from edge_runtime.events.commands import RollCommand
from edge_runtime.frames.prepare import FrameSpec
from edge_runtime.line.inputs import Setup, Tick, Verdict
from edge_runtime.line.line import Line
from edge_runtime.line.state import as_notes, from_notes
from edge_runtime.model.inspection import Inspection, Region
from edge_runtime.model.metadata import ModelInfo
from edge_runtime.reject.gate import Gate
from edge_runtime.station.frame_queue import FrameQueue
from edge_runtime.station.timing import FRAME_TIMEOUT_S, chooser_for, max_frame_age_s

STEP_S = 0.05
SPEED, VIEW, WORKERS = 200, 100, 2
"""In millimetres a second; and in millimetres, which are also pixels."""
DEFECT_MM, ENCODER_MM = 4, 40
GATE, HEART = 1, 2
STRIDE_MM, MM_PER_COUNT = 88, 0.01
"""The counter wraps around every three seconds."""
KINDS = {
    "measured": {"source": "usb:0"},
    "steady": {"source": "usb:0", "measure_motion": False},
    "encoder": {"source": "gige://127.0.0.1", "mm_per_frame": ENCODER_MM, "features": {"TriggerMode": "On"}},
    "folder": {"source": "watch:drop"},
    "counter": {"source": "usb:0", "counter": {"host": "plc", "address": 0, "mm_per_count": MM_PER_COUNT}},
}
TROUBLES = ("stall", "delay", "outage", "black", "frozen", "hang", "overload", "stop", "slow", "kill", "restart", "plc")
FRAME = np.zeros((VIEW, 8), np.uint8)
GOOD = Inspection(verdict="good", labels=[], score=0, regions=[])
INFO = ModelInfo(
    labels=["hole"],
    good_class="good",
    frame=FrameSpec(channels=1),
    frame_size=(8, VIEW),
    threshold=1,
    good_scores=None,
    descriptor="none",
    method="none",
)


class Scene(float):
    """Stands in for a frame's pixels, and for its profile: it is where the belt was."""

    def __len__(self):
        return VIEW


def true_shift(before, after, max_rows):
    """In place of `find_shift`."""
    return after - before if after - before <= min(max_rows, 0.75 * VIEW) else None


@dataclass
class Record:
    """What happened in one run."""

    kind: str
    gate_mm: float
    defects: list[float]
    seen: list[tuple[float, float]] = field(default_factory=list)
    """The time and the place of each frame that had a verdict."""
    stored: list[tuple[float, float]] = field(default_factory=list)
    """Those of them whose verdict no kill undid."""
    findings: list = field(default_factory=list)
    rolls: list[tuple[float, float]] = field(default_factory=list)
    """The time and the place of each change of roll. Rolls are named 0, 1, and so on."""
    steps: list[tuple[float, float, bool, bool]] = field(default_factory=list)
    """Time, place, whether the gate was shut, and whether the station could work it."""
    judged_s: list[float] = field(default_factory=list)
    beats_s: list[float] = field(default_factory=list)
    exact: bool = True
    """False if the belt did something that the station had no way to measure."""


class Simulation:
    def __init__(self, seed, troubles=TROUBLES, seconds=9.0):
        self.random = rng = random.Random(seed)
        self.kind = kind = list(KINDS)[seed % len(KINDS)]
        gate_mm = rng.uniform(250, 600)
        geometry = {"mm_per_pixel": 1, "speed_m_per_min": SPEED * 0.06, "direction": "up", "gate_distance_mm": gate_mm}
        camera = CameraConfig(model="m.onnx", inspect_every_frame=bool(seed % 2), **geometry, **KINDS[kind])
        reject = RejectConfig(host="plc", coil=GATE, heartbeat_coil=HEART)
        self.setup = Setup(camera, Picture(camera, INFO.frame_size, None), reject)
        self.frame_steps, self.seconds = rng.choice([2, 3, 4] if seed % 2 else [1, 2, 3]), seconds
        defects = sorted(rng.uniform(0, seconds * SPEED) for _ in range(rng.randint(1, 5)))
        self.record = Record(kind, gate_mm, defects)
        possible = [each for each in troubles if kind not in ("steady", "folder") or each not in ("stop", "slow")]
        possible = [each for each in possible if kind != "encoder" or each not in ("stall", "delay")]
        starts = [rng.uniform(1, seconds - 4) for _ in range(rng.randint(1, 4) if possible else 0)]
        self.troubles = [(rng.choice(possible), start, start + rng.uniform(0.1, 3.5)) for start in starts]
        self.commands_s = deque(sorted([0.5, *(rng.uniform(1, seconds - 1) for _ in range(rng.randint(1, 2)))]))
        self.now_s = self.belt_mm = self.frame_s = self.trigger_mm = 0.0
        self.on_the_way, self.files, self.coils, self.notes, self.line = deque(), [], {}, {}, None
        self.excused_until_s = 0.0

    def run(self):
        for step in range(round((self.seconds + LATE_S + 1) / STEP_S)):
            self.now_s = step * STEP_S
            self.now = now = {name for name, start, end in self.troubles if start <= self.now_s < end}
            self._move_belt(step, now)
            self._photograph(step, now)
            self._run_station(now)
            able = self.now_s >= self.excused_until_s
            self.record.steps.append((self.now_s, self.belt_mm, self.coils.get(GATE, False), able))
        self._stop()
        return self.record

    def read(self, coil, _count):
        return [self.coils.get(coil, False)] if self.plc_up else None

    def write(self, coil, values):
        (on,) = values
        if self.plc_up:
            if coil == HEART and on != self.coils.get(HEART, False):
                self.record.beats_s.append(self.now_s)
            self.coils[coil] = on
        return self.plc_up

    def _move_belt(self, step, now):
        self.speed = 0 if "stop" in now or not step else 0.4 * SPEED if "slow" in now else SPEED
        self.belt_mm += self.speed * STEP_S
        blinding = {"stall", "delay", "outage", "black", "frozen", "hang", "overload", "kill", "restart"}
        names = {name for name, _, _ in self.troubles}
        if self.kind == "measured" and names & {"stop", "slow"} and names & blinding:
            self.record.exact = False
        if self.kind == "encoder" and now & {"outage", "kill", "restart"}:
            self.record.exact = False
        if self.kind == "counter" and names & {"stop", "slow"} and names & {"plc", "kill", "restart"}:
            self.record.exact = False
        self.plc_up = "plc" not in now
        if not self.plc_up:
            self.coils.clear()
        forgotten = "restart" in now and self.now_s < self.excused_until_s
        if not self.plc_up or "kill" in now or forgotten:  # then it is for the PLC to miss the heartbeat
            self.excused_until_s = self.now_s + 0.25

    def _photograph(self, step, now):
        if self.kind == "encoder":
            if self.belt_mm < self.trigger_mm:
                return
            at_mm, self.trigger_mm = self.trigger_mm, self.trigger_mm + ENCODER_MM
            at_s = self.now_s - (self.belt_mm - at_mm) / (self.speed or inf)
        elif step % self.frame_steps:
            return
        else:
            at_s, at_mm = self.now_s, self.belt_mm
        at_s -= 1e-6  # so that it never ties with a command
        if now & {"stall", "outage"}:
            return
        if "frozen" not in now:
            self.scene = Scene(at_mm)
        fault = Fault("black", "") if self.kind != "encoder" else INCOMPLETE
        capture = Capture(fault if "black" in now else self.scene, at_s, at_s, repeated="frozen" in now)
        (self.files if self.kind == "folder" else self.on_the_way).append(capture)

    def _run_station(self, now):
        if now & {"kill", "restart"}:
            if self.line and "kill" not in now:
                self._stop()
            self.line = None
            self.on_the_way.clear()
            return
        if self.line is None:
            self._start()
        self._count()
        self._deliver(now)
        self._work(now)
        if self.commands_s and self.commands_s[0] <= self.now_s:
            self.commands_s.popleft()
            command = RollCommand(action="start", roll=str(len(self.record.rolls)))
            assert self.line.rolls.command(command, self.now_s)
            self.record.rolls.append((self.now_s, self.belt_mm))
            self.save_s = 0
        self._turn(now)
        self.gate.plan = self.line.plan(self.now_s)
        while self.gate.step() == 0:
            pass

    def _start(self):
        state = from_notes(self.notes.get, {"top": self.setup.camera}, self.now_s, self.now_s)
        self.line = Line({"top": self.setup}, state, self.now_s)
        self.logic = self.line.cameras["top"]
        self.gate = Gate(self.setup.reject, self, [GATE], lambda: self.now_s)
        self.queue = FrameQueue(WORKERS, max_frame_age_s(self.setup), chooser_for(self.setup))
        self.jobs, self.unsaved, self.save_s = {}, [], 0
        self.frame_s, self.captured_s, self.next_file = self.now_s, -inf, self.logic.progress.bookmark

    def _count(self):
        counts = [Count(self.now_s, round(self.belt_mm / MM_PER_COUNT) % 2**16)] * self.plc_up
        self.logic.note_counts(counts)
        self.queue.chooser.odometer.note_counts(counts)

    def _deliver(self, now):
        while self.next_file < len(self.files):
            self.next_file += 1
            self.on_the_way.append(Capture(**vars(self.files[self.next_file - 1]) | {"bookmark": self.next_file}))
        while self.on_the_way and ("delay" not in now or self.now_s - self.on_the_way[0].captured_s > 0.9 * LATE_S):
            capture = self.on_the_way.popleft()
            self.queue.put(Capture(**vars(capture) | {"arrived_s": self.now_s}), self.now_s)
            self.frame_s, self.captured_s = self.now_s, capture.captured_s

    def _work(self, now):
        for job in self.queue.expire(self.now_s):
            del self.jobs[job]
        for job in [job for job, done_s in self.jobs.items() if done_s <= self.now_s]:
            self.queue.finish(job, self._verdict(job.capture.content), self.now_s)
            del self.jobs[job]
        while len(self.jobs) < WORKERS and (job := self.queue.start(self.now_s, FRAME_TIMEOUT_S)):
            if not (self.setup.camera.inspect_every_frame or job.preview or job.capture.repeated):
                profile = job.capture.content if self.setup.camera.measures_motion else None
                self.queue.finish(job, Preview(FRAME, profile, VIEW, STRIDE_MM, "model", self.setup.camera), self.now_s)
                continue
            hangs = "hang" in now and self.random.random() < 0.5
            self.jobs[job] = self.now_s + (inf if hangs else self.random.uniform(0.5, 1.4) if "overload" in now else 0)

    def _verdict(self, scene):
        regions = [
            Region(box=(0, round(top), 8, max(1, round(bottom - top))), label="hole", score=5)
            for at_mm in self.record.defects
            if (top := max(0, at_mm - scene)) < (bottom := min(VIEW, at_mm + DEFECT_MM - scene))
        ]
        inspection = Inspection(verdict="defect", labels=["hole"], score=5, regions=regions) if regions else GOOD
        return Verdict(FRAME, INFO, "model", inspection, STEP_S, scene if self.setup.camera.measures_motion else None)

    def _turn(self, now, *, last=False):
        for result in self.queue.take():
            if last and self.kind == "folder" and isinstance(result.outcome, Fault):
                break
            self.logic.record(result, self.now_s)
            if isinstance(result.outcome, Verdict) and not result.capture.repeated:
                self.unsaved.append((result.capture.captured_s, result.capture.content))
                self.record.seen.append(self.unsaved[-1])
                self.record.judged_s.append(self.now_s)
        silent = self.now_s - self.frame_s > silence_s(self.setup.camera)
        outage = Fault("no_signal", "", self.frame_s) if silent or ("outage" in now and self.kind != "folder") else None
        delivered_s = -inf if last and self.kind == "folder" else max(self.captured_s, self.now_s - LATE_S)
        self.logic.tick(Tick(self.now_s, delivered_s, outage, True, len(self.queue), self.queue.oldest))
        if last:
            self.logic.finish(self.now_s)
        findings = self.line.take_findings(self.now_s)
        if findings or last or self.now_s >= self.save_s:
            self.notes, self.save_s = self._stored_notes(), self.now_s + 1
            self.record.findings += findings
            self.record.stored += self.unsaved
            self.unsaved = []

    def _stored_notes(self):
        return json.loads(json.dumps(as_notes(self.line.state, self.now_s), allow_nan=False))

    def _stop(self):
        self.queue.closed = True
        self.queue.give_up(started_too=False)
        for _ in range(2):  # the frames in hand get a moment to finish
            self._work(self.now)
        self.queue.give_up(started_too=True)
        self._turn(set(), last=True)
        self.write(GATE, [True])
