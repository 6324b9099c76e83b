"""One camera's line logic: it takes the results in order, and hands each to the parts that it concerns."""

from collections.abc import Sequence
from math import inf

from edge_runtime.belt.edges import Edges
from edge_runtime.belt.geometry import Picture
from edge_runtime.belt.odometer import Count
from edge_runtime.belt.overlap import Preview
from edge_runtime.cameras.capture import Fault
from edge_runtime.config.camera import CameraConfig
from edge_runtime.line.account import REPEATED, Account, opening_progress
from edge_runtime.line.defects import Defects
from edge_runtime.line.due import Due
from edge_runtime.line.findings import Finding
from edge_runtime.line.health import Health
from edge_runtime.line.inputs import Result, Setup, Tick, Verdict
from edge_runtime.line.objects import Objects
from edge_runtime.line.product import Product
from edge_runtime.line.rolls import Rolls
from edge_runtime.line.state import LineState, Web


class CameraLogic:
    """Appends to `findings`, and changes `progress` in place."""

    def __init__(
        self, name: str, setup: Setup, state: LineState, rolls: Rolls, findings: list[Finding], now_s: float
    ) -> None:
        self.config = camera = setup.camera
        self.health = Health(camera)
        self.progress = progress = opening_progress(setup, state.cameras.get(name), rolls, now_s)
        self.due = Due(camera, setup.reject, setup.picture, progress.due, progress.due_at_valves)
        self.defects = Defects(name, camera, progress, self.due, findings)
        self._account = Account(name, setup, state, progress, rolls, self.due, self.defects, findings, now_s)
        self.coverage = self._account.coverage
        self.objects = Objects(name, camera, progress, self.due, self.defects, findings)
        self._state = state
        self._product = Product()
        self._may_stop = camera.kind != "stored" or bool(setup.reject)

    @property
    def stops(self) -> int:
        """How often a rule has asked to stop the line. A recording may do so only if it works the gate."""
        return self.defects.stops * self._may_stop

    def note_counts(self, counts: Sequence[Count]) -> None:
        """Take the counter's new values."""
        self._account.odometer.note_counts(counts)
        if counts:
            self.health.note_counter(counts[-1].at_s)

    def record(self, result: Result, now_s: float) -> Result:
        """Take the next frame's result. Returns it as it was counted."""
        capture, outcome = result.capture, result.outcome
        self._account.begin(capture)
        if isinstance(outcome, Fault):
            self.health.note_fault(outcome, now_s)
            self._account.miss(result, outcome, now_s)
        elif capture.repeated and self.config.continuous:
            self.health.note_fault(REPEATED, now_s + self.config.frozen_s)
            self._account.miss(result, REPEATED, now_s)
        elif isinstance(outcome, Preview):
            self.health.note_preview()
            reading_mm = self._account.pass_over(result, outcome.clues(capture), now_s)
            result = self._refuse(result, reading_mm, now_s)
        else:
            result = self._judge(result, outcome, now_s)
        self._account.end(capture, now_s)
        return result

    def tick(self, tick: Tick) -> None:
        """Account for the time in which no frame was captured, and report what is due."""
        if blind := self._account.tick(tick):
            self.health.note_blind(blind)
        self.health.tick(tick)
        self.objects.tick(tick.now_s)
        self.defects.tick(tick.now_s)
        self._account.report_gaps(tick.now_s)
        self.plan(tick)

    def plan(self, tick: Tick) -> None:
        """Bring the gate's schedule up to date."""
        frontier_mm = self.progress.frontier.mm
        if not self.config.continuous and not tick.backlog:  # the belt is empty, but for the frames in hand
            waiting_s = tick.oldest.captured_s if tick.oldest else tick.now_s
            frontier_mm = self._account.odometer.guess_mm(waiting_s) + self._account.picture.inspected.front
        frontier_mm = min(frontier_mm, self.objects.front_mm)
        self.due.plan(self._account.odometer.travel(inf if tick.backlog else tick.waiting), frontier_mm, tick.now_s)

    def finish(self, now_s: float) -> None:
        """Report all that is open."""
        self.objects.close()
        self._account.finish(now_s)

    def _judge(self, result: Result, verdict: Verdict, now_s: float) -> Result:
        self.health.note_verdict(verdict.inference_s)
        if verdict.recipe != self.progress.recipe and self.progress.recipe:  # its events so far are the old recipe's
            self._account.close_books()
        if verdict.camera and verdict.camera is not self.config:
            self._configure(verdict.camera, verdict)
        reading_mm = self._account.see(result, verdict, now_s)
        self.progress.recipe, picture = verdict.recipe, self._account.picture
        self._product.consider(verdict, reading_mm, picture.inspected.length * self.config.continuous)
        if self.health.wrong_product != self._product.fault:
            self.health.wrong_product = self._product.fault
            self._account.close_books()
        if self._product.fault:
            return self._refuse(result, reading_mm, now_s)
        self.coverage.inspected(result.capture.captured_s, picture.inspected.back + reading_mm)
        edge_mm = self._follow_edges(verdict.edges)
        self.objects.judge(result, verdict, picture, reading_mm, now_s)
        if verdict.objects is None:
            self.defects.judge(result, verdict, picture, reading_mm, edge_mm, measured=self._account.odometer.measured)
        return result

    def _follow_edges(self, edges: Edges | None) -> float:
        """Measure the web's width. Returns the place from which this frame's positions across are measured."""
        progress, sides = self.progress, self.config.edges
        if edges is None:
            progress.edge_mm = None
            return self._state.edge_mm
        near_mm, far_mm = self._account.picture.across_mm(edges.near), self._account.picture.across_mm(edges.far)
        progress.tally.web = web = progress.tally.web or Web(sides)
        web.add(near_mm, far_mm)
        progress.edge_mm = near_mm if sides == "near" else None
        return self._state.edge_mm if sides == "far" else near_mm

    def _configure(self, camera: CameraConfig, verdict: Verdict) -> None:
        """Another recipe's settings hold from this frame on."""
        if camera.geometry != self.config.geometry:
            self.objects.close()
        self._account.configure(camera, Picture(camera, verdict.frame.shape[1::-1], verdict.info.frame.roi))
        self.config = self.health.camera = self.objects.camera = camera
        self.defects.configure(camera)

    def _refuse(self, result: Result, reading_mm: float, now_s: float) -> Result:
        """While the product is the wrong one, no frame counts as inspected."""
        if (fault := self._product.fault) is None:
            return result
        self._account.refuse(result.capture, fault, reading_mm, now_s)
        return result._replace(outcome=fault)
