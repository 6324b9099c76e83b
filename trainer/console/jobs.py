"""Work that takes longer than a request. The server holds its state, so every page sees it, also after a reload."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from typing import Any, TypeVar

from edge_runtime.errors import BeltsightError
from trainer.console.records.database import now_ms

T = TypeVar("T")

log = logging.getLogger(__name__)


class Job:
    """`kind` is a verb, such as "teach". `subject` is what it works on, by which the page finds its place."""

    def __init__(self, kind: str, subject: str) -> None:
        self.kind = kind
        self.subject = subject
        self.outcome: Future[Any] = Future()
        self._started_ms = now_ms()
        self._step: dict[str, Any] | None = None

    def progress(self, steps: Iterable[T], title: str, total: int | None) -> Iterator[T]:
        """A ProgressBar, which the page shows."""
        self._step = {"title": title, "done": 0, "total": total}
        for done, step in enumerate(steps, 1):
            yield step
            self._step = {"title": title, "done": done, "total": total}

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
                raise BeltsightError(f"The console is busy with a job ({self.latest.kind}). Try again when it is done.")
            self.latest = job = Job(kind, subject)
        threading.Thread(target=_run, args=(job, work), name=kind, daemon=True).start()
        return job


def _run(job: Job, work: Callable[[Job], Any]) -> None:
    try:
        job.outcome.set_result(work(job))
    except BeltsightError as error:
        job.outcome.set_exception(error)
    except Exception as error:  # whatever it is, the page must not show the job as running for ever
        log.exception("A job (%s) failed.", job.kind)
        job.outcome.set_exception(BeltsightError(f"It failed ({error}). The console's terminal has the details."))
