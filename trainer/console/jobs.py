"""Work that takes longer than a request. The server holds its state, so every page sees it, also after a reload."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from typing import Any, TypeVar

from edge_runtime.errors import BeltsightError
from trainer.console.records.database import now_ms

T = TypeVar("T")

LAST_STEP_S = 5

log = logging.getLogger(__name__)


class CancelledError(BeltsightError):
    """Someone has cancelled the job."""


class Job:
    """`kind` is a verb, such as "teach". `subject` is what it works on, by which the page finds its place."""

    def __init__(self, kind: str, subject: str) -> None:
        self.kind = kind
        self.subject = subject
        self.outcome: Future[Any] = Future()
        self.cancelled = threading.Event()
        self._started_ms = now_ms()
        self._step: dict[str, Any] | None = None
        self._interrupt: Callable[[], None] | None = None

    def show(self, title: str, done: int = 0, total: int | None = None) -> None:
        """Tell the page what the job is doing."""
        self._step = {"title": title, "done": done, "total": total}

    def progress(self, steps: Iterable[T], title: str, total: int | None) -> Iterator[T]:
        """A ProgressBar, which the page shows."""
        self.show(title, 0, total)
        for done, step in enumerate(steps, 1):
            yield step
            self.show(title, done, total)

    def cancel(self) -> None:
        """Ask it to end. A job that never looks, such as a push, runs to its end."""
        self.cancelled.set()
        if interrupt := self._interrupt:
            interrupt()

    def check(self) -> None:
        """Raises CancelledError if it is time to end."""
        if self.cancelled.is_set():
            raise CancelledError("It was cancelled.")

    @contextmanager
    def cancelled_by(self, interrupt: Callable[[], None]) -> Iterator[None]:
        """For the length of the block, `cancel` calls `interrupt`."""
        self._interrupt = interrupt
        try:
            if self.cancelled.is_set():
                interrupt()
            yield
        finally:
            self._interrupt = None

    def view(self) -> dict[str, Any]:
        """For the page. What a job made is read from the records, and not from here."""
        running = not self.outcome.done()
        error = None if running else self.outcome.exception()
        return {
            "kind": self.kind,
            "subject": self.subject,
            "started_ms": self._started_ms,
            "running": running,
            "step": self._step if running else None,
            "error": error and str(error),
            "cancelled": isinstance(error, CancelledError),
        }


class Jobs:
    """Runs one job at a time, and remembers the latest."""

    def __init__(self) -> None:
        self.latest: Job | None = None
        self._lock = threading.Lock()

    def start(self, kind: str, subject: str, work: Callable[[Job], Any]) -> Job:
        """Run `work` on a thread. Raises BeltsightError while another job runs."""
        with self._lock:
            if self.latest and not self.latest.outcome.done():
                raise BeltsightError(
                    f"The console is busy with a job ({self.latest.kind}). Try again when it is done, or cancel it."
                )
            self.latest = job = Job(kind, subject)
        threading.Thread(target=_run, args=(job, work), name=kind, daemon=True).start()
        return job

    def cancel(self) -> None:
        """Cancel the job that runs, if any does, and give it a moment to end."""
        if job := self.latest:
            job.cancel()
            wait([job.outcome], LAST_STEP_S)


def _run(job: Job, work: Callable[[Job], Any]) -> None:
    try:
        job.outcome.set_result(work(job))
    except BeltsightError as error:
        job.outcome.set_exception(error)
    except Exception as error:  # whatever it is, the page must not show the job as running for ever
        log.exception("A job (%s) failed.", job.kind)
        job.outcome.set_exception(BeltsightError(f"It failed ({error}). The console's terminal has the details."))
