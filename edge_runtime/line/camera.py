"""Placing one camera's results, taken in order, on the belt and in their rolls, and accounting for the rest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf

from edge_runtime.belt.edges import Edges
from edge_runtime.belt.geometry import Picture
from edge_runtime.belt.odometer import Carried, Clues, Count, Fix, Step
from edge_runtime.belt.odometers import odometer_for
from edge_runtime.belt.overlap import Preview
from edge_runtime.cameras.capture import LATE_S, Fault
from edge_runtime.config.camera import CameraConfig
from edge_runtime.config.station import RejectConfig
from edge_runtime.line.coverage import UNSEEN, Coverage, Frontier
from edge_runtime.line.defects import Defects
from edge_runtime.line.due import Due
from edge_runtime.line.findings import Finding, GapFound
from edge_runtime.line.gaps import GapLog, Stretch
from edge_runtime.line.health import Health
from edge_runtime.line.inputs import Result, Tick, Verdict
from edge_runtime.line.objects import Objects
from edge_runtime.line.product import Product
from edge_runtime.line.rolls import Rolls
from edge_runtime.line.state import LineState, Progress, RollChange, Tally, Web

BLIND_S = 1.0
"""After this long without a verdict, the belt is taken to have run. Until then, the next frame may show otherwise."""
DOWNTIME = Fault("stopped", "The station was not running.")
CUT_SHORT = Fault("stopped", "The recording was broken off, and then played again from its start.")
REPEATED = Fault("frozen", "The camera repeated a picture.", of_a_frame=False)


@dataclass(frozen=True)
class Setup:
    """A camera's settings, what its frames are expected to show, and the gate that it works, if any."""

    camera: CameraConfig
    picture: Picture
    reject: RejectConfig | None = None
    has_objects: bool = False


class CameraLogic:
    """Appends to `findings`, and changes `progress` in place."""

    def __init__(
        self,
        name: str,
        setup: Setup,
        state: LineState,
        rolls: Rolls,
        findings: list[Finding],
        now_s: float,
    ) -> None:
        self.name = name
        self._state, stored, stopped_s = state, state.cameras.get(name), state.at_s
        self.config = camera = setup.camera
        self.picture = setup.picture
        self.health = Health(camera)
        self._rolls = rolls
        self._findings = findings
        self._belt_s = 0.0 if camera.kind == "stored" and not setup.reject else now_s
        resumed = stored is not None and camera.kind != "stored"
        self.progress = progress = stored if stored and resumed else self._start(stored, now_s)
        self._odometer = odometer_for(camera, progress.fix)
        if not resumed or progress.recorded:  # a recording's odometer went by its own time
            at_s = progress.frontier.at_s if resumed else self._belt_s
            self._odometer.begin_at(at_s, progress.frontier.mm - self.picture.inspected.front)
        progress.recorded = camera.kind == "stored"
        self._gaps = GapLog(progress.open_gap)
        self.coverage = Coverage(camera, progress.frontier, self._gaps, counts_frames=self._odometer.counts_frames)
        self.due = Due(camera, setup.reject, self.picture, progress.due, progress.due_at_valves)
        self.defects = Defects(name, camera, progress, self.due, findings)
        self._outage: Fault | None = None
        if resumed and camera.kind != "watch":  # a triggered camera may have been idle long before the stop
            self._outage = replace(DOWNTIME, since_s=stopped_s - LATE_S if camera.triggered else None)
        self._seen_s = progress.frontier.at_s
        self._place = (progress.fix.at_s if resumed else now_s, self._odometer.guess_mm(progress.fix.at_s))
        """The latest time of capture that has a reading, and that reading."""
        self._begun = resumed or not camera.continuous
        if progress.tally.roll is None and not rolls.due(name, inf):
            progress.tally.origin_mm = self._odometer.guess_mm(self._belt_s)
        if not resumed:
            self.due.reject_all_before(progress.frontier.mm)
        self.objects = Objects(name, camera, progress, self.due, self.defects, findings)
        self._product = Product()
        self._may_stop = camera.kind != "stored" or bool(setup.reject)
        if stored and stored.in_mid_recording and progress.tally.roll and not resumed:
            at_mm = progress.frontier.mm
            self._gaps.add(Stretch(CUT_SHORT, min(stopped_s, now_s), now_s, at_mm, at_mm, 0), now_s, touches=False)

    @property
    def stops(self) -> int:
        """How often a rule has asked to stop the line. A recording may do so only if it works the gate."""
        return self.defects.stops * self._may_stop

    def note_counts(self, counts: Sequence[Count]) -> None:
        """Take the counter's new values."""
        self._odometer.note_counts(counts)
        if counts:
            self.health.note_counter(counts[-1].at_s)

    def record(self, result: Result, now_s: float) -> Result:
        """Take the next frame's result. Returns it as it was counted."""
        capture, outcome = result.capture, result.outcome
        self._belt_s = capture.belt_s
        if isinstance(outcome, Fault):
            self.health.note_fault(outcome, now_s)
            self._miss(result, outcome, now_s)
        elif capture.repeated and self.config.continuous:
            self.health.note_fault(REPEATED, now_s + self.config.frozen_s)
            self._miss(result, REPEATED, now_s)
        elif isinstance(outcome, Preview):
            self.health.note_preview()
            reading_mm = self._pass(result, outcome.clues(capture), now_s)
            result = self._refuse(result, reading_mm, now_s)
        else:
            result = self._judge(result, outcome, now_s)
        self.progress.in_mid_recording = capture.more_follow
        if self._outage_at(capture.captured_s):
            self._outage = None
        if capture.bookmark is not None:
            self.progress.bookmark = capture.bookmark
        self._report_gaps(now_s)
        return result

    def tick(self, tick: Tick) -> None:
        """Account for the time in which no frame was captured, and report what is due."""
        now_s, camera = tick.now_s, self.config
        ended = self._outage and not tick.outage and tick.is_open
        if tick.outage:  # one that follows another goes back as far as that did
            self._outage = replace(tick.outage, since_s=(self._outage or tick.outage).since_s)
        at_once = self._outage and not camera.runs_by_clock
        until_s = min(now_s if at_once else tick.delivered_s, tick.oldest.captured_s if tick.oldest else inf)
        if not camera.runs_by_clock:
            self._assume(until_s, now_s)
        elif self._must_assume(until_s):
            self._assume(until_s, now_s)
            if self.coverage.in_gap:
                self.health.note_blind(self.progress.frontier.cause or UNSEEN)
        if self._outage and self._odometer.counts_frames:
            self.due.may_be_anywhere_before(self.progress.frontier.mm)
        if ended and not camera.runs_by_clock and self._outage_at(until_s):
            self._outage = None
        self.health.tick(tick)
        self.objects.tick(now_s)
        self.defects.tick(now_s)
        self._report_gaps(now_s)
        self.plan(tick)

    def plan(self, tick: Tick) -> None:
        """Bring the gate's schedule up to date."""
        frontier_mm = self.progress.frontier.mm
        if not self.config.continuous and not tick.backlog:  # the belt is empty, but for the frames in hand
            waiting_s = tick.oldest.captured_s if tick.oldest else tick.now_s
            frontier_mm = self._odometer.guess_mm(waiting_s) + self.picture.inspected.front
        frontier_mm = min(frontier_mm, self.objects.front_mm)
        self.due.plan(self._odometer.travel(inf if tick.backlog else tick.waiting), frontier_mm, tick.now_s)

    def finish(self, now_s: float) -> None:
        """Report all that is open. A watched folder goes on filling, so its account stays open."""
        self.objects.close()
        if self.config.kind == "stored" and self.progress.frontier.cause:
            back_mm = self._odometer.guess_mm(self._belt_s) - self._odometer.next_frame_mm
            self._reach(now_s, back_mm + self.picture.inspected.back, now_s)
        if self.config.kind != "watch" and (self.progress.frontier.cause or self._rolls.due(self.name, now_s)):
            self._assume(now_s, now_s)
        self._close_books()

    def _start(self, stored: Progress | None, now_s: float) -> Progress:
        """A first run, or a recording, which carries on from where the last run ended."""
        frontier = Frontier(now_s, stored.frontier.mm if stored else self.picture.inspected.front)
        return Progress(
            stored.tally if stored else Tally(self._rolls.earliest, 0),
            Fix(now_s, 0),
            frontier,
            stored.open_gap if stored else None,
            bookmark=stored.bookmark if stored else 0,
            objects=stored.objects if stored else {},
        )

    def _judge(self, result: Result, verdict: Verdict, now_s: float) -> Result:
        self.health.note_verdict(verdict.inference_s)
        if verdict.recipe != self.progress.recipe and self.progress.recipe:  # its events so far are the old recipe's
            self._close_books()
        if verdict.camera and verdict.camera is not self.config:
            self._configure(verdict.camera, verdict)
        reading_mm = self._see(result, verdict, now_s)
        self.progress.recipe, picture = verdict.recipe, self.picture
        self._product.consider(verdict, reading_mm, picture.inspected.length * self.config.continuous)
        if self.health.wrong_product != self._product.fault:
            self.health.wrong_product = self._product.fault
            self._close_books()
        if self._product.fault:
            return self._refuse(result, reading_mm, now_s)
        self.coverage.inspected(result.capture.captured_s, picture.inspected.back + reading_mm)
        edge_mm = self._follow_edges(verdict.edges)
        self.objects.judge(result, verdict, picture, reading_mm, now_s)
        if verdict.objects is None:
            self.defects.judge(result, verdict, picture, reading_mm, edge_mm, measured=self._odometer.measured)
        return result

    def _follow_edges(self, edges: Edges | None) -> float:
        """Measure the web's width. Returns the place from which this frame's positions across are measured."""
        progress, sides = self.progress, self.config.edges
        if edges is None:
            progress.edge_mm = None
            return self._state.edge_mm
        near_mm, far_mm = self.picture.across_mm(edges.near), self.picture.across_mm(edges.far)
        progress.tally.web = web = progress.tally.web or Web(sides)
        web.add(near_mm, far_mm)
        progress.edge_mm = near_mm if sides == "near" else None
        return self._state.edge_mm if sides == "far" else near_mm

    def _configure(self, camera: CameraConfig, verdict: Verdict) -> None:
        """Another recipe's settings hold from this frame on. The middle of the picture keeps its place on the belt."""
        old, picture = self.picture, Picture(camera, verdict.frame.shape[1::-1], verdict.info.frame.roi)
        if camera.geometry != self.config.geometry:
            self.objects.close()
            self._close_books()
            step = self._odometer.skip(self._belt_s)
            self.due.may_be_later(step.doubt_mm)
            self._odometer = odometer_for(camera, self.progress.fix)
            self._odometer.begin_at(self._belt_s, step.mm + (old.whole.length - picture.whole.length) / 2)
            self.coverage.configure(camera, counts_frames=self._odometer.counts_frames)
            self.due.configure(camera, picture)
        self.picture = picture
        self.config = self.health.camera = self.objects.camera = camera
        self.defects.configure(camera)

    def _refuse(self, result: Result, reading_mm: float, now_s: float) -> Result:
        """While the product is the wrong one, all that a frame shows is a gap, and is rejected."""
        if (fault := self._product.fault) is None:
            return result
        shown = self.picture.inspected.moved(reading_mm)
        self.coverage.missed(result.capture, fault, shown.front, shown.back, now_s)
        if self.config.continuous:
            self.coverage.reach(result.capture.captured_s, shown.back, now_s, None)
        self.due.reject_stretch(shown.front, shown.back)
        return result._replace(outcome=fault)

    def _see(self, result: Result, verdict: Verdict, now_s: float) -> float:
        """Place a frame that the model has seen on the belt. Returns the odometer's reading."""
        at_s, frontier = result.capture.captured_s, self.progress.frontier
        self.picture = self.picture.of(verdict.frame.shape[1::-1], verdict.info.frame.roi)
        followed, scale = verdict.objects, self.config.mm_per_pixel or 0
        carried = Carried(followed.stint, followed.travel_px * scale) if followed else None
        clues = Clues(verdict.profile, self.picture.whole.length, carried, result.capture.short_mm)
        step = self._odometer.observe(self._belt_s, clues)
        inspected = self.picture.inspected.moved(step.mm)
        if not (self._begun or frontier.cause or self._outage or self._rolls.due(self.name, at_s)):
            self.due.reject_all_before(inspected.front)  # the account opens with the first frame
            frontier.at_s, frontier.mm = at_s, inspected.front
        self._move_to(at_s, step, now_s)
        self.due.note_verdict(self._odometer.travel(inf), max(frontier.mm, inspected.front), now_s)
        self._seen_s, self._begun = max(self._seen_s, at_s), True
        return step.mm

    def _pass(self, result: Result, clues: Clues, now_s: float) -> float:
        """A frame shows where the belt is, and vouches for none of it. Returns the odometer's reading."""
        step = self._odometer.observe(self._belt_s, clues)
        self._move_to(result.capture.captured_s, step, now_s)
        self._seen_s = max(self._seen_s, result.capture.captured_s)
        return step.mm

    def _miss(self, result: Result, fault: Fault, now_s: float) -> None:
        """A frame shows nothing. Where the belt runs by the clock, the next good one tells what was lost."""
        if self.config.runs_by_clock:
            reading_mm = self._odometer.guess_mm(self._belt_s)
        else:
            counted = self._odometer.observe if fault.of_a_frame or fault is REPEATED else self._odometer.skip
            step = counted(self._belt_s)
            reading_mm = step.mm
            self._move_to(result.capture.captured_s, step, now_s)
        lost = self.picture.inspected.moved(reading_mm)
        self._reject_gap(self.coverage.missed(result.capture, fault, lost.front, lost.back, now_s))

    def _must_assume(self, until_s: float) -> bool:
        """Whether to stop waiting for a frame that shows how far the belt has run."""
        frontier, camera = self.progress.frontier, self.config
        if camera.kind == "stored":  # a recording has its own time, and only a roll's change cannot wait
            return bool(self._rolls.due(self.name, until_s))
        may_stand = camera.measures_motion and frontier.cause is REPEATED
        if until_s - self._seen_s < (camera.frozen_s if may_stand else BLIND_S):
            return False
        unseen = self._odometer.guess_mm(until_s) + self.picture.inspected.front > frontier.mm
        return unseen or bool(self._rolls.due(self.name, until_s))

    def _assume(self, until_s: float, now_s: float) -> None:
        if until_s >= self._place[0]:
            self._move_to(
                until_s, self._odometer.skip(self._belt_s if self.config.kind == "stored" else until_s), now_s
            )

    def _move_to(self, at_s: float, step: Step, now_s: float) -> None:
        """Account for all that passed before a moment, each part under the roll that was running then."""
        self.due.may_be_later(step.doubt_mm)
        for change in self._rolls.due(self.name, at_s):
            reading_mm = self._odometer.between(self._place, (at_s, step.mm), change.at_s)
            self._reach(change.at_s, reading_mm, now_s)
            self._change_roll(change, reading_mm)
        self._reach(at_s, step.mm + self.picture.inspected.front, now_s)
        self._place = max(self._place, (at_s, step.mm))

    def _reach(self, at_s: float, mm: float, now_s: float) -> None:
        outage = self._outage_at(at_s)
        if outage and self._odometer.counts_frames:
            self.due.may_be_anywhere_before(self.progress.frontier.mm)
            self.defects.close(at_s)
        if gap := self.coverage.reach(at_s, mm, now_s, outage):
            self._begun = True
            self._reject_gap(gap)

    def _outage_at(self, at_s: float) -> Fault | None:
        """An outage is known at once, and frames from before it may still be on their way through the workers."""
        return self._outage if self._outage and at_s > (self._outage.since_s or -inf) else None

    def _reject_gap(self, gap: Stretch | None) -> None:
        if gap:  # between separate parts, a part may reach a picture's length past the place of its trigger
            is_instant = not self.config.continuous and not gap.frames
            self.due.reject_gap(gap.from_mm, gap.to_mm + self.picture.inspected.length * is_instant)

    def _change_roll(self, change: RollChange, reading_mm: float) -> None:
        self._close_books()
        tally = self.progress.tally
        tally.length_mm = max(0, reading_mm - tally.origin_mm) if self.config.follows_belt else None
        seen, tally.recipe = self.picture.inspected, self.progress.recipe
        tally.across_mm = tally.web.across_mm if tally.web else (seen.near, seen.far)
        self.progress.tally = Tally(change.started.roll if change.started else None, reading_mm)
        self._rolls.passed(change, self.name, tally)
        self._begun = True

    def _close_books(self) -> None:
        self._report_gaps(inf)
        self.defects.close(self._seen_s)

    def _report_gaps(self, now_s: float) -> None:
        tally = self.progress.tally
        for stretch in self._gaps.take_due(now_s):
            origin_mm = tally.origin_mm if self.config.follows_belt else None
            self._findings.append(GapFound(self.name, tally.roll, stretch, origin_mm, self.progress.recipe))
            tally.gaps += 1
        self.progress.open_gap = self._gaps.open
