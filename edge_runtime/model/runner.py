"""Running a model's graph on one frame, with one core or several.

onnxruntime's own threads split every node, and a window's nodes are too small for that to pay in full. So each core
takes a shard of the windows, if a frame has several and the model has the input SHARD.
"""

import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import onnxruntime as ort

from edge_runtime.frames.prepare import Pixels
from edge_runtime.model.metadata import SHARD
from edge_runtime.model.session import open_session


class Runner:
    """Holds one session at a time, since each has its own copy of the weights.

    That session has `threads` threads until the first frame that is run in shards, and one from then on.
    """

    def __init__(self, content: bytes, name: str, threads: int) -> None:
        self._content, self._name, self._threads = content, name, threads
        self._sharding = False
        self._lock = threading.Lock()
        self._opener = ThreadPoolExecutor(1, "model")
        self._caller = threading.local()
        session = self._open_replaceable(threads) if threads > 1 else open_session(content, name)
        self._session: ort.InferenceSession | None = session
        self.takes_shards = threads > 1 and any(entry.name == SHARD for entry in session.get_inputs())
        """Whether `run_in_shards` can be used."""

    def session(self, for_shards: bool = False) -> ort.InferenceSession:
        """The current session. Any can run a whole frame."""
        with self._lock:
            if for_shards and not self._sharding:
                self._session, self._sharding = None, True
            if self._session is None:
                self._session = self._open_replaceable(1)
            return self._session

    def run_in_shards(self, verdict: list[str], maps: list[str], pixels: Pixels, count: int) -> list[Any]:
        """The `verdict` outputs, score first, of the strongest of `count` shards; then the `maps` of all.

        The last of `maps` is the same for every shard, and the others have a row for each window.
        """
        run = self.session(for_shards=True).run
        first, *rest = ({"frame": pixels, SHARD: np.array([part, count])} for part in range(count))
        others = [self._helpers().submit(run, verdict + maps, feed) for feed in rest]
        results = [run(verdict + maps, first), *(other.result() for other in others)]
        strongest = results[int(np.argmax([result[0] for result in results]))]
        *stacked, common = zip(*(result[len(verdict) :] for result in results), strict=True)
        return [*strongest[: len(verdict)], *map(np.concatenate, stacked), common[0]]

    def _helpers(self) -> ThreadPoolExecutor:
        """The calling thread's own further threads, so that callers never queue behind each other's shards."""
        if not hasattr(self._caller, "helpers"):
            self._caller.helpers = ThreadPoolExecutor(self._threads - 1, "shard")
        return self._caller.helpers

    def _open_replaceable(self, threads: int) -> ort.InferenceSession:
        """Always on the same thread: malloc gives a closed session's memory only to the thread that opened it."""
        return self._opener.submit(open_session, self._content, self._name, threads).result()
