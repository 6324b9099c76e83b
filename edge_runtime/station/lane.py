"""One camera's frames: inspected in parallel, recorded in order, and shed when they grow old."""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from edge_runtime.cameras.capture import Capture, Fault
from edge_runtime.station.judge import Verdict

MAX_WAITING_BYTES = 256 * 2**20
OVERLOAD = Fault("overload", "Frames came faster than they could be inspected. Lower the rate, or use a faster model.")
STOPPED = Fault("stopped", "The station was stopping.")


class Result(NamedTuple):
    """What became of the frame that was `number` to arrive."""

    number: int
    capture: Capture
    outcome: Verdict | Fault


class Lane:
    """Every capture given to `offer` reaches `record` exactly once, and in order.

    With a `max_age_s`, `offer` never blocks, and frames that have waited that long are given up. Without, as for a
    folder, it waits for room. Whichever worker finds the next result ready records it, so no hand-over adds delay.
    """

    def __init__(
        self,
        judge: Callable[[Capture], Verdict | Fault],
        record: Callable[[Result], object],
        workers: int,
        max_age_s: float | None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.workers = workers
        self._judge = judge
        self._record = record
        self._max_age_s = max_age_s
        self._clock = clock
        lock = threading.Lock()
        self._work = threading.Condition(lock)
        self._room = threading.Condition(lock)
        self._waiting: deque[tuple[int, Capture]] = deque()
        self._in_hand: set[int] = set()
        self._done: dict[int, Result] = {}
        self._offered = self._recorded = 0
        self._recording = self._closed = False
        self._progress_s = clock()

    def offer(self, capture: Capture) -> bool:
        """Add a frame. False if the lane is closed."""
        with self._room:
            if self._max_age_s is None:
                self._room.wait_for(lambda: self._closed or len(self._waiting) < 2 * self.workers)
            if self._closed:
                return False
            if self._recorded == self._offered:
                self._progress_s = self._clock()
            self._waiting.append((self._offered, capture))
            self._offered += 1
            self._shed()
            self._work.notify()
        return True

    def close(self, *, finish: bool) -> None:
        """Take no more frames. Those that wait are inspected if `finish`, and otherwise recorded as not inspected."""
        with self._work:
            self._closed = True
            while self._waiting and not finish:
                self._give_up_oldest(STOPPED)
            self._work.notify_all()
            self._room.notify_all()

    @property
    def finished(self) -> bool:
        """Whether it is closed, and every frame is recorded."""
        return self._closed and self._recorded == self._offered

    def stalled_s(self) -> float:
        """For how long frames have been waiting with none recorded."""
        return 0 if self._recorded == self._offered else self._clock() - self._progress_s

    def work(self) -> None:
        """The body of each worker thread. Returns when the lane has finished."""
        while job := self._next_job():
            if isinstance(job, Result):
                self._record(job)
                with self._work:
                    self._in_hand.discard(job.number)
                    self._recorded += 1
                    self._recording, self._progress_s = False, self._clock()
                    if self._waiting or self._closed:
                        self._work.notify_all()
            else:
                number, capture = job
                result = Result(number, capture, self._judge(capture))
                with self._work:
                    self._done[number] = result

    def _next_job(self) -> Result | tuple[int, Capture] | None:
        with self._work:
            while not self.finished:
                self._shed()
                if not self._recording and self._recorded in self._done:
                    self._recording = True
                    return self._done.pop(self._recorded)
                if self._waiting and len(self._in_hand) < 4 * self.workers:  # one slow frame must not pile up the rest
                    self._in_hand.add(self._waiting[0][0])
                    if len(self._waiting) <= self.workers + 1:
                        self._room.notify()
                    return self._waiting.popleft()
                self._work.wait()
            return None

    def _shed(self) -> None:
        while self._max_age_s is not None and self._waiting:
            oldest = self._waiting[0][1]
            too_many = (
                len(self._waiting) > 1 and len(self._waiting) * getattr(oldest.content, "nbytes", 0) > MAX_WAITING_BYTES
            )
            if not too_many and self._clock() - oldest.arrived_s <= self._max_age_s:
                return
            self._give_up_oldest(OVERLOAD)

    def _give_up_oldest(self, fault: Fault) -> None:
        number, capture = self._waiting.popleft()
        fault = capture.content if isinstance(capture.content, Fault) else fault
        self._done[number] = Result(number, replace(capture, content=fault), fault)
