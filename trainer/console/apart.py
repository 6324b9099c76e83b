"""Heavy work in another process, so that recording never waits for it, and so that it can be ended at once.

The two sides exchange pickles over the child's standard input and output.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, TypeVar

from edge_runtime.errors import BeltsightError
from trainer.console.jobs import Job

T = TypeVar("T")

NICENESS = 5
_DIED = "Its process ended without a result. The computer may be short of memory. The console's terminal may say more."


def run_apart(job: Job, function: Callable[..., T], *arguments: Any) -> T:
    """`function(*arguments, progress)`, which must be at the top level of a module. Raises BeltsightError."""
    job.show("Starting")
    with (
        subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            process_group=0,  # Ctrl+C is for the console, which then cancels the job
            creationflags=getattr(subprocess, "BELOW_NORMAL_PRIORITY_CLASS", 0),
        ) as child,
        job.cancelled_by(child.kill),
    ):
        assert child.stdin
        assert child.stdout
        with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
            pickle.dump((function, arguments), child.stdin)
            child.stdin.flush()
            while True:
                match pickle.load(child.stdout):
                    case "step", step:
                        job.show(*step)
                    case "error", message:
                        raise BeltsightError(message)
                    case "result", result:
                        return result
        with suppress(BrokenPipeError):
            child.stdin.close()
    job.check()
    raise BeltsightError(_DIED)


def _serve() -> None:
    if hasattr(os, "nice"):
        os.nice(NICENESS)
    answers, lock = os.fdopen(os.dup(1), "wb"), threading.Lock()
    os.dup2(2, 1)  # what a library prints must not get among the answers
    function, arguments = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_the_console, daemon=True).start()

    def tell(kind: str, value: Any) -> None:
        with lock:
            pickle.dump((kind, value), answers)
            answers.flush()

    def progress(steps: Iterable[T], title: str, total: int | None) -> Iterator[T]:
        tell("step", (title, 0, total))
        for done, step in enumerate(steps, 1):
            yield step
            tell("step", (title, done, total))

    try:
        tell("result", function(*arguments, progress))
    except (BeltsightError, OSError) as error:
        tell("error", str(error))


def _end_with_the_console() -> None:
    os.read(0, 1)
    os._exit(0)


if __name__ == "__main__":
    _serve()
