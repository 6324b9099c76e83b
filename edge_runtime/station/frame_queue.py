"""One camera's frames between arrival and result: which to inspect next, and which to give up."""

from collections import deque
from dataclasses import dataclass, replace
from itertools import takewhile

from edge_runtime.cameras.capture import Capture, Fault
from edge_runtime.line.inputs import Result, Verdict

MAX_WAITING_BYTES = 256 * 2**20
AHEAD = 4
"""Frames for each worker that may be started beyond the oldest without a result. It bounds memory."""
OVERLOAD = Fault("overload", "Frames came faster than they could be inspected. Lower the rate, or use a faster model.")
STOPPED = Fault("stopped", "The station was stopping.")
TIMED_OUT = Fault("error", "Inspecting a frame took too long, so its worker was replaced.")


@dataclass(eq=False)
class Job:
    """A frame. Once it is started, it must have its outcome by `deadline_s`."""

    number: int
    capture: Capture
    deadline_s: float | None = None
    outcome: Verdict | Fault | None = None
    had_turn: bool = False


class FrameQueue:
    """Every capture given to `put` comes out of `take` exactly once, and in order. It has no lock and no clock.

    With a `max_age_s`, frames that have waited that long are given up.
    """

    def __init__(self, workers: int, max_age_s: float | None) -> None:
        self.max_age_s = max_age_s
        self._most_started = AHEAD * workers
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

    def put(self, capture: Capture, now_s: float) -> None:
        """Add a frame."""
        job = Job(self._count, capture, outcome=capture.content if isinstance(capture.content, Fault) else None)
        self._count += 1
        self._jobs.append(job)
        if job.outcome is None:
            self._waiting.append(job)
            self._waiting_bytes += capture.nbytes
            self._shed(now_s)

    def start(self, now_s: float, timeout_s: float) -> Job | None:
        """The next frame for a worker, who then sets its `outcome`, unless that is set already."""
        self._shed(now_s)
        if not self._waiting or len(self._started) >= self._most_started:
            return None
        job = self._pop_waiting()
        job.deadline_s = now_s + timeout_s
        self._started.append(job)
        return job

    def is_turn_of(self, job: Job) -> bool:
        """Whether every earlier frame has had its turn at the work that is done in order, or needs none any more."""
        return all(each.had_turn or each.outcome for each in takewhile(lambda each: each is not job, self._started))

    def expire(self, now_s: float) -> list[Job]:
        """Give up the frames that have waited or taken too long. Returns the latter."""
        self._shed(now_s)
        overdue = [job for job in self._started if job.outcome is None and now_s > (job.deadline_s or 0)]
        for job in overdue:
            job.outcome = TIMED_OUT
        return overdue

    def give_up(self, *, started_too: bool) -> None:
        """For a stop: inspect nothing more."""
        while self._waiting:
            self._give_up_oldest(STOPPED)
        for job in self._started if started_too else ():
            job.outcome = job.outcome or STOPPED

    def take(self) -> list[Result]:
        """The results that are next in order."""
        results = []
        while self._jobs and (outcome := self._jobs[0].outcome):
            job = self._jobs.popleft()
            if job.deadline_s is not None:
                self._started.popleft()
            results.append(Result(job.number, job.capture, outcome))
        return results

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
