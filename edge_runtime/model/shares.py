"""One large frame on several cores, each with its share of the windows.

onnxruntime's own threads split every node, and a window's nodes are too small for that to pay in full.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from edge_runtime.frames.prepare import Pixels
from edge_runtime.model.metadata import SHARE
from edge_runtime.model.session import open_session

SHARE_AS_INPUT = b":\x15Z\x13\n\x05share\x12\n\n\x08\x08\x07\x12\x04\n\x02\x08\x02"
"""An ONNX model that only declares the input SHARE, int64 (2). Protobuf merges what is appended to a message, so this
lets us feed that initializer. Declared in the file itself, it would make onnxruntime warn every other reader."""


class Shares:
    """Runs a detector's graph once for each of `threads` shares, and joins the results as if it had run once."""

    def __init__(self, content: bytes, name: str, threads: int) -> None:
        self._run: Callable[..., list[Any]] = open_session(content + SHARE_AS_INPUT, name).run
        self._pool = ThreadPoolExecutor(threads - 1, "share")

    def run(self, verdict: list[str], maps: list[str], pixels: Pixels, count: int) -> list[Any]:
        """The `verdict` outputs, score first, of the strongest of `count` shares; then the `maps` of all.

        The last of `maps` is the same for every share, and the others have a row for each window.
        """
        first, *rest = ({"frame": pixels, SHARE: np.array([part, count])} for part in range(count))
        others = [self._pool.submit(self._run, verdict + maps, feed) for feed in rest]
        results = [self._run(verdict + maps, first), *(other.result() for other in others)]
        strongest = results[int(np.argmax([result[0] for result in results]))]
        *stacked, common = zip(*(result[len(verdict) :] for result in results), strict=True)
        return [*strongest[: len(verdict)], *map(np.concatenate, stacked), common[0]]
