"""Independent steps on several cores. onnxruntime, OpenCV and BLAS release the interpreter while they work."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

WORKERS = min(8, os.cpu_count() or 1)
"""Bounded, since each worker holds a frame in memory."""


def ordered_map(step: Callable[[T], R], items: Iterable[T], workers: int = WORKERS) -> Iterator[R]:
    """`step` of each item, in order. Unlike `Executor.map` it reads only a little ahead, so a video fits in memory."""
    with ThreadPoolExecutor(workers) as pool:
        running: deque[Future[R]] = deque()
        for item in items:
            running.append(pool.submit(step, item))
            if len(running) > 2 * workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
