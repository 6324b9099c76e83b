"""Placing one camera's frames on the belt and in their rolls, and accounting for all that they do not show."""

from dataclasses import replace
from math import inf

from edge_runtime.belt.geometry import Picture
from edge_runtime.belt.odometer import Carried, Clues, Fix, Step
from edge_runtime.belt.odometers import odometer_for
from edge_runtime.cameras.capture import LATE_S, Capture, Fault
from edge_runtime.config.camera import CameraConfig
from edge_runtime.line.coverage import UNSEEN, Coverage, Frontier
from edge_runtime.line.defects import Defects
from edge_runtime.line.due import Due
from edge_runtime.line.findings import Finding, GapFound
from edge_runtime.line.gaps import GapLog, Stretch
from edge_runtime.line.inputs import Result, Setup, Tick, Verdict
from edge_runtime.line.rolls import Rolls
from edge_runtime.line.state import LineState, Progress, RollChange, Tally

BLIND_S = 1.0
"""After this long without a verdict, the belt is taken to have run. Until then, the next frame may show otherwise."""
DOWNTIME = Fault("stopped", "The station was not running.")
CUT_SHORT = Fault("stopped", "The recording was broken off, and then played again from its start.")
REPEATED = Fault("frozen", "The camera repeated a picture.", of_a_frame=False)


def opening_progress(setup: Setup, stored: Progress | None, rolls: Rolls, now_s: float) -> Progress:
    """A live camera resumes `stored` itself. A recording starts anew, from where the last run ended."""
    if stored and setup.camera.kind != "stored":
        return stored
    frontier = Frontier(now_s, stored.frontier.mm if stored else setup.picture.inspected.front)
    return Progress(
        stored.tally if stored else Tally(rolls.earliest, 0),
        Fix(now_s, 0),
        frontier,
        stored.open_gap if stored else None,
        bookmark=stored.bookmark if stored else 0,
        objects=stored.objects if stored else {},
    )


class Account:
    """Moves the odometer and the frontier on, reports and rejects the gaps, and passes the changes of roll.

    For each frame, call `begin`, then one of `see`, `pass_over` and `miss`, and then `end`. `state` is as the last run
    left it, and `progress` is from `opening_progress`.
    """

    def __init__(
        self,
        name: str,
        setup: Setup,
        state: LineState,
        progress: Progress,
        rolls: Rolls,
        due: Due,
        defects: Defects,
        findings: list[Finding],
        now_s: float,
    ) -> None:
        self.camera = camera = setup.camera
        self.picture = setup.picture
        self._name = name
        self._progress = progress
        self._rolls = rolls
        self._due = due
        self._defects = defects
        self._findings = findings
        self._belt_s = 0.0 if camera.kind == "stored" and not setup.reject else now_s
        stored, stopped_s = state.cameras.get(name), state.at_s
        resumed = progress is stored
        self.odometer = odometer_for(camera, progress.fix)
        if not resumed or progress.recorded:  # a recording's odometer went by its own time
            at_s = progress.frontier.at_s if resumed else self._belt_s
            self.odometer.begin_at(at_s, progress.frontier.mm - self.picture.inspected.front)
        progress.recorded = camera.kind == "stored"
        self._gaps = GapLog(progress.open_gap)
        self.coverage = Coverage(camera, progress.frontier, self._gaps, counts_frames=self.odometer.counts_frames)
        self._outage: Fault | None = None
        if resumed and camera.kind != "watch":  # a triggered camera may have been idle long before the stop
            self._outage = replace(DOWNTIME, since_s=stopped_s - LATE_S if camera.triggered else None)
        self._seen_s = progress.frontier.at_s
        self._place = (progress.fix.at_s if resumed else now_s, self.odometer.guess_mm(progress.fix.at_s))
        """The latest time of capture that has a reading, and that reading."""
        self._begun = resumed or not camera.continuous
        if progress.tally.roll is None and not rolls.due(name, inf):
            progress.tally.origin_mm = self.odometer.guess_mm(self._belt_s)
        if not resumed:
            self._due.reject_all_before(progress.frontier.mm)
        if stored and stored.in_mid_recording and progress.tally.roll and not resumed:
            at_mm = progress.frontier.mm
            self._gaps.add(Stretch(CUT_SHORT, min(stopped_s, now_s), now_s, at_mm, at_mm, 0), now_s, touches=False)

    def begin(self, capture: Capture) -> None:
        """Turn to the next frame."""
        self._belt_s = capture.belt_s

    def see(self, result: Result, verdict: Verdict, now_s: float) -> float:
        """Place a frame that the model has seen on the belt. Returns the odometer's reading."""
        at_s, frontier = result.capture.captured_s, self._progress.frontier
        self.picture = self.picture.of(verdict.frame.shape[1::-1], verdict.info.frame.roi)
        followed, scale = verdict.objects, self.camera.mm_per_pixel or 0
        carried = Carried(followed.stint, followed.travel_px * scale) if followed else None
        clues = Clues(verdict.profile, self.picture.whole.length, carried, result.capture.short_mm, verdict.shifts)
        step = self.odometer.observe(self._belt_s, clues)
        inspected = self.picture.inspected.moved(step.mm)
        if not (self._begun or frontier.cause or self._outage or self._rolls.due(self._name, at_s)):
            self._due.reject_all_before(inspected.front)  # the account opens with the first frame
            frontier.at_s, frontier.mm = at_s, inspected.front
        self._move_to(at_s, step, now_s)
        self._due.note_verdict(self.odometer.travel(inf), max(frontier.mm, inspected.front), now_s)
        self._seen_s, self._begun = max(self._seen_s, at_s), True
        return step.mm

    def pass_over(self, result: Result, clues: Clues, now_s: float) -> float:
        """A frame shows where the belt is, and vouches for none of it. Returns the odometer's reading."""
        step = self.odometer.observe(self._belt_s, clues)
        self._move_to(result.capture.captured_s, step, now_s)
        self._seen_s = max(self._seen_s, result.capture.captured_s)
        return step.mm

    def miss(self, result: Result, fault: Fault, now_s: float) -> None:
        """A frame shows nothing. Where the belt runs by the clock, the next good one tells what was lost."""
        if self.camera.runs_by_clock:
            reading_mm = self.odometer.guess_mm(self._belt_s)
        else:
            counted = self.odometer.observe if fault.of_a_frame or fault is REPEATED else self.odometer.skip
            step = counted(self._belt_s)
            reading_mm = step.mm
            self._move_to(result.capture.captured_s, step, now_s)
        lost = self.picture.inspected.moved(reading_mm)
        self._reject_gap(self.coverage.missed(result.capture, fault, lost.front, lost.back, now_s))

    def refuse(self, capture: Capture, fault: Fault, reading_mm: float, now_s: float) -> None:
        """After `see` or `pass_over`: all that the frame shows is a gap, and is rejected."""
        shown = self.picture.inspected.moved(reading_mm)
        self.coverage.missed(capture, fault, shown.front, shown.back, now_s)
        if self.camera.continuous:
            self.coverage.reach(capture.captured_s, shown.back, now_s, None)
        self._due.reject_stretch(shown.front, shown.back)

    def end(self, capture: Capture, now_s: float) -> None:
        """The frame is accounted for."""
        self._progress.in_mid_recording = capture.more_follow
        if self._outage_at(capture.captured_s):
            self._outage = None
        if capture.bookmark is not None:
            self._progress.bookmark = capture.bookmark
        self.report_gaps(now_s)

    def tick(self, tick: Tick) -> Fault | None:
        """Account for the time in which no frame was captured. Returns the cause, if belt is going by unseen."""
        now_s, camera, blind = tick.now_s, self.camera, None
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
                blind = self._progress.frontier.cause or UNSEEN
        if self._outage and self.odometer.counts_frames:
            self._due.may_be_anywhere_before(self._progress.frontier.mm)
        if ended and not camera.runs_by_clock and self._outage_at(until_s):
            self._outage = None
        return blind

    def finish(self, now_s: float) -> None:
        """Report all that is open. A watched folder goes on filling, so its account stays open."""
        if self.camera.kind == "stored" and self._progress.frontier.cause:
            back_mm = self.odometer.guess_mm(self._belt_s) - self.odometer.next_frame_mm
            self._reach(now_s, back_mm + self.picture.inspected.back, now_s)
        if self.camera.kind != "watch" and (self._progress.frontier.cause or self._rolls.due(self._name, now_s)):
            self._assume(now_s, now_s)
        self.close_books()

    def configure(self, camera: CameraConfig, picture: Picture) -> None:
        """Take another recipe's settings. The middle of the picture keeps its place on the belt."""
        if camera.geometry != self.camera.geometry:
            self.close_books()
            step = self.odometer.skip(self._belt_s)
            self._due.may_be_later(step.doubt_mm)
            self.odometer = odometer_for(camera, self._progress.fix)
            self.odometer.begin_at(self._belt_s, step.mm + (self.picture.whole.length - picture.whole.length) / 2)
            self.coverage.configure(camera, counts_frames=self.odometer.counts_frames)
            self._due.configure(camera, picture)
        self.camera, self.picture = camera, picture

    def close_books(self) -> None:
        """Report the open gap, and the defects in view as they are."""
        self.report_gaps(inf)
        self._defects.close(self._seen_s)

    def report_gaps(self, now_s: float) -> None:
        """Make findings of the gaps that are due."""
        tally = self._progress.tally
        for stretch in self._gaps.take_due(now_s):
            origin_mm = tally.origin_mm if self.camera.follows_belt else None
            self._findings.append(GapFound(self._name, tally.roll, stretch, origin_mm, self._progress.recipe))
            tally.gaps += 1
        self._progress.open_gap = self._gaps.open

    def _must_assume(self, until_s: float) -> bool:
        """Whether to stop waiting for a frame that shows how far the belt has run."""
        frontier, camera = self._progress.frontier, self.camera
        if camera.kind == "stored":  # a recording has its own time, and only a roll's change cannot wait
            return bool(self._rolls.due(self._name, until_s))
        may_stand = camera.measures_motion and frontier.cause is REPEATED
        if until_s - self._seen_s < (camera.frozen_s if may_stand else BLIND_S):
            return False
        unseen = self.odometer.guess_mm(until_s) + self.picture.inspected.front > frontier.mm
        return unseen or bool(self._rolls.due(self._name, until_s))

    def _assume(self, until_s: float, now_s: float) -> None:
        if until_s >= self._place[0]:
            self._move_to(until_s, self.odometer.skip(self._belt_s if self.camera.kind == "stored" else until_s), now_s)

    def _move_to(self, at_s: float, step: Step, now_s: float) -> None:
        """Account for all that passed before a moment, each part under the roll that was running then."""
        self._due.may_be_later(step.doubt_mm)
        for change in self._rolls.due(self._name, at_s):
            reading_mm = self.odometer.between(self._place, (at_s, step.mm), change.at_s)
            self._reach(change.at_s, reading_mm, now_s)
            self._change_roll(change, reading_mm)
        self._reach(at_s, step.mm + self.picture.inspected.front, now_s)
        self._place = max(self._place, (at_s, step.mm))

    def _reach(self, at_s: float, mm: float, now_s: float) -> None:
        outage = self._outage_at(at_s)
        if outage and self.odometer.counts_frames:
            self._due.may_be_anywhere_before(self._progress.frontier.mm)
            self._defects.close(at_s)
        if gap := self.coverage.reach(at_s, mm, now_s, outage):
            self._begun = True
            self._reject_gap(gap)

    def _outage_at(self, at_s: float) -> Fault | None:
        """An outage is known at once, and frames from before it may still be on their way through the workers."""
        return self._outage if self._outage and at_s > (self._outage.since_s or -inf) else None

    def _reject_gap(self, gap: Stretch | None) -> None:
        if gap:  # between separate parts, a part may reach a picture's length past the place of its trigger
            is_instant = not self.camera.continuous and not gap.frames
            self._due.reject_gap(gap.from_mm, gap.to_mm + self.picture.inspected.length * is_instant)

    def _change_roll(self, change: RollChange, reading_mm: float) -> None:
        self.close_books()
        tally = self._progress.tally
        tally.length_mm = max(0, reading_mm - tally.origin_mm) if self.camera.follows_belt else None
        seen, tally.recipe = self.picture.inspected, self._progress.recipe
        tally.across_mm = tally.web.across_mm if tally.web else (seen.near, seen.far)
        self._progress.tally = Tally(change.started.roll if change.started else None, reading_mm)
        self._rolls.passed(change, self._name, tally)
        self._begun = True
