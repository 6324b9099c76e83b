"""One camera's frames between arrival and result: which to inspect next, and which to give up."""

from collections import deque
from dataclasses import dataclass, replace
from itertools import takewhile
from math import inf

from edge_runtime.belt.overlap import Chooser, Preview
from edge_runtime.cameras.capture import Capture, Fault
from edge_runtime.line.inputs import Outcome, Result

MAX_WAITING_BYTES = 256 * 2**20
AHEAD = 4
"""Frames for each worker that may be started beyond the oldest without a result. It bounds memory."""
AHEAD_WITH_PREVIEWS = 8
OVERLOAD = Fault("overload", "Frames came faster than they could be inspected. Lower the rate, or use a faster model.")
STOPPED = Fault("stopped", "The station was stopping.")
TIMED_OUT = Fault("error", "Inspecting a frame took too long, so its worker was replaced.")


@dataclass(eq=False)
class Job:
    """A frame. Once it is started, it must have its outcome by `deadline_s`."""

    number: int
    capture: Capture
    deadline_s: float | None = None
    outcome: Outcome | None = None
    had_turn: bool = False
    preview: Preview | None = None
    """A job that is started with one has been chosen, and needs its verdict."""


class FrameQueue:
    """Every capture given to `put` comes out of `take` exactly once, and in order. It has no lock and no clock.

    With a `max_age_s`, frames that have waited that long are given up. With a `chooser`, a worker may finish a frame
    with a preview, and the frame is started a second time only if it is chosen.
    """

    def __init__(self, workers: int, max_age_s: float | None, chooser: Chooser | None = None) -> None:
        self.max_age_s = max_age_s
        self.chooser = chooser
        self.closed = False
        """Set it once no more frames will come."""
        self._workers, self._ahead = workers, AHEAD
        self._unsorted: deque[Job] = deque()
        self._chosen: deque[Job] = deque()
        self._held: Job | None = None
        self._held_s = 0.0
        self._jobs: deque[Job] = deque()
        self._waiting: deque[Job] = deque()
        self._started: deque[Job] = deque()
        self._waiting_bytes = self._count = 0

    def __len__(self) -> int:
        return len(self._jobs)

    @property
    def oldest(self) -> Capture | None:
        """The next frame to come out."""
        return self._jobs[0].capture if self._jobs else None

    @property
    def waiting(self) -> int:
        """How many frames have not been started."""
        return len(self._waiting)

    @property
    def chosen(self) -> int:
        """How many frames wait to be started a second time."""
        return len(self._chosen)

    def put(self, capture: Capture, now_s: float) -> None:
        """Add a frame."""
        job = Job(self._count, capture, outcome=capture.content if isinstance(capture.content, Fault) else None)
        self._count += 1
        self._jobs.append(job)
        if self.chooser:
            self._unsorted.append(job)
        if job.outcome is None:
            self._waiting.append(job)
            self._waiting_bytes += capture.nbytes
            self._shed(now_s)

    def start(self, now_s: float, timeout_s: float) -> Job | None:
        """The next frame for a worker, who then calls `finish`, unless it has an outcome already."""
        self._shed(now_s)
        self._sort(now_s)
        if self._chosen:
            job = self._chosen.popleft()
            job.deadline_s = now_s + timeout_s
            return job
        if not self._waiting or len(self._started) >= self._ahead * self._workers:
            return None
        job = self._pop_waiting()
        job.deadline_s = now_s + timeout_s
        self._started.append(job)
        return job

    def finish(self, job: Job, outcome: Outcome, now_s: float) -> None:
        """Take a worker's answer."""
        if isinstance(outcome, Preview):
            job.preview, job.deadline_s, job.had_turn = outcome, inf, True
            self._ahead = AHEAD_WITH_PREVIEWS
        else:
            job.outcome = outcome
            if self.chooser and job.preview and isinstance(outcome, Fault):
                self.chooser.forget()
        self._sort(now_s)

    def is_turn_of(self, job: Job) -> bool:
        """Whether every earlier frame has had its turn at the work that is done in order, or needs none any more."""
        return all(each.had_turn or each.outcome for each in takewhile(lambda each: each is not job, self._started))

    def expire(self, now_s: float) -> list[Job]:
        """Give up the frames that have waited or taken too long. Returns the latter."""
        self._shed(now_s)
        overdue = [job for job in self._started if job.outcome is None and now_s > (job.deadline_s or 0)]
        for job in overdue:
            self.finish(job, TIMED_OUT, now_s)
        self._sort(now_s)
        return overdue

    def give_up(self, *, started_too: bool) -> None:
        """For a stop: inspect nothing more."""
        while self._waiting:
            self._give_up_oldest(STOPPED)
        if started_too:
            for job in self._started:
                job.outcome = job.outcome or STOPPED
            self._chosen.clear()
            self._held = None

    def take(self) -> list[Result]:
        """The results that are next in order."""
        results = []
        while self._jobs and (outcome := self._jobs[0].outcome):
            job = self._jobs.popleft()
            if job.deadline_s is not None:
                self._started.popleft()
            results.append(Result(job.number, job.capture, outcome))
        return results

    def _sort(self, now_s: float) -> None:
        """Give the chooser the frames that are next in order."""
        if (chooser := self.chooser) is None:
            return
        while self._unsorted and (self._unsorted[0].outcome or self._unsorted[0].preview):
            job = self._unsorted.popleft()
            if job.outcome or not job.preview:
                chooser.pass_by(job.capture, job.outcome)
                continue
            choice = chooser.choose(job.capture, job.preview)
            self._release(is_chosen=choice.held)
            self._held, self._held_s = job, now_s
            if choice.new:
                self._release(is_chosen=True)
        if self._held and not self._unsorted and (self.closed or now_s - self._held_s > chooser.hold_s):
            self._release(is_chosen=True)
            chooser.forget()

    def _release(self, *, is_chosen: bool) -> None:
        if self._held and is_chosen:
            self._chosen.append(self._held)
        elif self._held:
            self._held.outcome = self._held.preview
        self._held = None

    def _shed(self, now_s: float) -> None:
        while self.max_age_s is not None and self._waiting:
            too_many = len(self._waiting) > 1 and self._waiting_bytes > MAX_WAITING_BYTES
            if not too_many and now_s - self._waiting[0].capture.arrived_s <= self.max_age_s:
                return
            self._give_up_oldest(OVERLOAD)

    def _give_up_oldest(self, fault: Fault) -> None:
        job = self._pop_waiting()
        job.capture, job.outcome = replace(job.capture, content=fault), fault

    def _pop_waiting(self) -> Job:
        job = self._waiting.popleft()
        self._waiting_bytes -= job.capture.nbytes
        return job
