"""Inspecting frames from files, several at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from edge_runtime.errors import FrameError
from edge_runtime.frames.decode import Frame
from edge_runtime.frames.files import StoredFrame
from edge_runtime.model.inspection import Inspection
from edge_runtime.model.inspector import Inspector
from edge_runtime.parallel import WORKERS, ordered_map


@dataclass(frozen=True)
class Inspected:
    """A stored frame, its pixels and its verdict."""

    stored: StoredFrame
    frame: Frame
    inspection: Inspection


def inspect_stored(
    inspector: Inspector, frames: Iterable[StoredFrame], workers: int = WORKERS
) -> Iterator[Inspected | FrameError]:
    """Each frame's result, in order. One that cannot be inspected gives an error that names it, and the rest go on."""

    def inspect(stored: StoredFrame) -> Inspected | FrameError:
        try:
            frame = stored.read()
            return Inspected(stored, frame, inspector.inspect(frame))
        except FrameError as error:
            return FrameError(f"{stored.name}: {str(error).removeprefix(f'{stored.path}: ')}")

    return ordered_map(inspect, frames, workers)
