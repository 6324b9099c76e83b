"""How long an exported model takes for a frame, on one core of this computer."""

import time
from dataclasses import dataclass
from statistics import median

import numpy as np

from edge_runtime.frames.prepare import Pixels
from edge_runtime.model.inspector import Inspector
from trainer.export.model_file import with_constant
from trainer.selection.cascade import GATE, most_doubtful
from trainer.selection.detector import Detector
from trainer.selection.model import Model

TIMED_RUNS = 3


@dataclass(frozen=True)
class Speed:
    """The mean time for a good frame of `size` (width and height), and the longest for any."""

    size: tuple[int, int]
    usual_ms: float
    worst_ms: float

    def lines(self, unit: str) -> list[tuple[str, str]]:
        """Title and value of the time for one `unit`, such as a frame, and of the line rate."""
        each, rate = f"{self.usual_ms:.1f} ms", f"{_per_second(self.usual_ms)} {unit}s a second"
        if self.worst_ms > self.usual_ms:
            each += f" on average and {self.worst_ms:.1f} ms at worst,"
            rate += f" on good product and {_per_second(self.worst_ms)} at worst,"
        return [
            (f"Time per {unit}", f"{each} for {self.size[0]} x {self.size[1]}, on one core of this computer"),
            ("Line rate", f"{rate} for each core"),
        ]


def measure_speed(inspector: Inspector, content: bytes, model: Model, pixels: Pixels) -> Speed:
    """Time the file `content`, which `inspector` has open. A cascade is timed with its gate shut, and wide open."""
    size = pixels.shape[1], pixels.shape[0]
    if not (isinstance(model, Detector) and model.cascade.second):
        each = _milliseconds(inspector, pixels)
        return Speed(size, each, each)
    least, worst = (
        _milliseconds(Inspector(with_constant(content, GATE, gate), finds_objects=False), pixels)
        for gate in (np.inf, -np.inf)
    )
    windows = len(inspector.outputs(pixels)["window_origins"])
    return Speed(size, least + (worst - least) * model.cascade.doubtful_share * windows / most_doubtful(windows), worst)


def _milliseconds(inspector: Inspector, pixels: Pixels) -> float:
    def once() -> float:
        start = time.perf_counter()
        inspector.inspect(pixels)
        return 1000 * (time.perf_counter() - start)

    return median(once() for _ in range(TIMED_RUNS))


def _per_second(milliseconds: float) -> str:
    return f"{1000 / milliseconds:.{0 if milliseconds < 100 else 1}f}"
