"""The threads that inspect one camera's frames."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from edge_runtime.cameras.capture import Capture, Fault
from edge_runtime.errors import BeltsightError, InferenceError
from edge_runtime.line.inputs import Result, Verdict
from edge_runtime.objects.follower import Turn
from edge_runtime.station.frame_queue import FrameQueue, Job

SPARE_WORKERS = 3
"""This many more than the pool's own number may be hung at once."""


class Hand(NamedTuple):
    """What a worker may do about the frame in its hand."""

    allow: Callable[[float], None]
    """Let it take this many seconds from now, if that is more than it had."""
    turn: Turn


class HungError(BeltsightError):
    """Workers hang, and so do their replacements."""


class Taken(NamedTuple):
    """The results that are next in order, and what is still in the pool after them."""

    results: list[Result]
    remaining: int
    oldest: Capture | None


class WorkerPool:
    """Runs `infer` on the frames of a FrameQueue, and calls `on_result` when there may be something to `take`.

    Without a `max_age_s`, `offer` waits for room. A thread cannot be killed, so a hung one is left behind.
    """

    def __init__(
        self,
        infer: Callable[[Capture, Hand], Verdict | Fault],
        on_result: Callable[[], object],
        workers: int,
        max_age_s: float | None,
        timeout_s: float,
    ) -> None:
        self._infer = infer
        self._on_result = on_result
        self._workers = workers
        self._timeout_s = timeout_s
        self._queue = FrameQueue(workers, max_age_s)
        lock = threading.Lock()
        self._work = threading.Condition(lock)
        self._room = threading.Condition(lock)
        self._turn = threading.Condition(lock)
        self._hung = 0
        self._closed = False

    @property
    def finished(self) -> bool:
        """Whether it is closed, and every result is taken."""
        return self._closed and not self._queue

    def start(self) -> None:
        """Start the threads."""
        for _ in range(self._workers):
            self._add_worker()

    def offer(self, capture: Capture) -> bool:
        """Add a frame. False if the pool is closed."""
        with self._room:
            if self._queue.max_age_s is None:
                self._room.wait_for(lambda: self._closed or self._has_room())
            if self._closed:
                return False
            self._queue.put(capture, time.monotonic())
            self._work.notify()
        if isinstance(capture.content, Fault):
            self._on_result()
        return True

    def take(self) -> Taken:
        """Collect results."""
        with self._work:
            results = self._queue.take()
            if results:
                self._work.notify(self._workers if self._closed else self._queue.waiting)
                if self._has_room():
                    self._room.notify()
            return Taken(results, len(self._queue), self._queue.oldest)

    def supervise(self) -> None:
        """Give up frames that are overdue, and replace their workers. Raises HungError if that does not help."""
        with self._work:
            overdue = self._queue.expire(time.monotonic())
            self._hung += len(overdue)
            self._turn.notify_all()
            if self._hung >= self._workers + SPARE_WORKERS:
                raise HungError(f"Inspection hangs on {self._hung} frames at once. The station must be started again.")
        for _ in overdue:
            self._add_worker()

    def close(self) -> None:
        """Take no more frames."""
        with self._work:
            self._closed = True
            self._work.notify_all()
            self._room.notify_all()

    def give_up(self, *, started_too: bool) -> None:
        """After `close`: the frames that wait, and perhaps those in hand, get no verdict."""
        with self._work:
            self._queue.give_up(started_too=started_too)
            self._work.notify_all()
            self._turn.notify_all()

    def _has_room(self) -> bool:
        return self._queue.waiting < 2 * self._workers and len(self._queue) < 1000

    def _add_worker(self) -> None:
        threading.Thread(target=self._run, name="worker", daemon=True).start()

    def _run(self) -> None:
        while job := self._next_job():
            outcome = self._infer(job.capture, Hand(partial(_allow, job), partial(self._in_turn, job)))
            with self._work:
                if job.outcome is not None:  # given up, and another worker has taken this one's place
                    self._hung -= 1
                    return
                job.outcome = outcome
                self._turn.notify_all()
            self._on_result()

    @contextmanager
    def _in_turn(self, job: Job) -> Iterator[int]:
        with self._turn:
            self._turn.wait_for(lambda: job.outcome or self._queue.is_turn_of(job))
            if job.outcome:
                raise InferenceError("The frame was given up before its turn.")
        yield job.number
        with self._turn:
            job.had_turn = True
            self._turn.notify_all()

    def _next_job(self) -> Job | None:
        with self._work:
            while not (job := self._queue.start(time.monotonic(), self._timeout_s)):
                if self._closed and not self._queue.waiting:
                    return None
                self._work.wait()
            if self._queue.waiting <= self._workers:
                self._room.notify()
            return job


def _allow(job: Job, seconds: float) -> None:
    job.deadline_s = max(job.deadline_s or 0, time.monotonic() + seconds)
