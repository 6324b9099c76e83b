"""Running a model's graph on one frame, with one core or several.

onnxruntime's own threads split every node, and a window's nodes are too small for that to pay in full. So each core
takes its share of the windows, if a frame has several.
"""

import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import onnxruntime as ort

from edge_runtime.frames.prepare import Pixels
from edge_runtime.model.metadata import SHARE
from edge_runtime.model.session import open_session

SHARE_AS_INPUT = b":\x15Z\x13\n\x05share\x12\n\n\x08\x08\x07\x12\x04\n\x02\x08\x02"
"""An ONNX model that only declares the input SHARE, int64 (2). Protobuf merges what is appended to a message, so this
lets us feed that initializer. Declared in the file itself, it would make onnxruntime warn every other reader."""


class Runner:
    """Holds one session at a time, since each has its own copy of the weights.

    That session has `threads` threads until the first frame that is run in shares, and one from then on.
    """

    def __init__(self, content: bytes, name: str, threads: int) -> None:
        self._content, self._name = content, name
        self._takes_shares = False
        self._lock = threading.Lock()
        self._pool = ThreadPoolExecutor(max(1, threads - 1), "share")
        self._session: ort.InferenceSession | None = (
            self._open_replaceable(content, threads) if threads > 1 else open_session(content, name)
        )

    def session(self, for_shares: bool = False) -> ort.InferenceSession:
        """The current session. Any can run a whole frame."""
        with self._lock:
            if for_shares and not self._takes_shares:
                self._session, self._takes_shares = None, True
            if self._session is None:
                self._session = self._open_replaceable(self._content + SHARE_AS_INPUT, 1)
            return self._session

    def run_in_shares(self, verdict: list[str], maps: list[str], pixels: Pixels, count: int) -> list[Any]:
        """The `verdict` outputs, score first, of the strongest of `count` shares; then the `maps` of all.

        The last of `maps` is the same for every share, and the others have a row for each window.
        """
        run = self.session(for_shares=True).run
        first, *rest = ({"frame": pixels, SHARE: np.array([part, count])} for part in range(count))
        others = [self._pool.submit(run, verdict + maps, feed) for feed in rest]
        results = [run(verdict + maps, first), *(other.result() for other in others)]
        strongest = results[int(np.argmax([result[0] for result in results]))]
        *stacked, common = zip(*(result[len(verdict) :] for result in results), strict=True)
        return [*strongest[: len(verdict)], *map(np.concatenate, stacked), common[0]]

    def _open_replaceable(self, content: bytes, threads: int) -> ort.InferenceSession:
        """On the pool's thread: malloc gives a closed session's memory only to the thread that opened it."""
        return self._pool.submit(open_session, content, self._name, threads).result()
