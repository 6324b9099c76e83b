"""The cascade: a cheap first stage clears plain product, and a second stage judges the windows that it leaves in doubt.

A frame's windows are dealt into LANES, as cards are. In each lane, only the most doubtful half can get the second
stage, which bounds the work on a frame. A shard need only screen its own lanes to know which of its windows those are.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from trainer.features.table import Features, Indices, Mask, Table
from trainer.graph import Graph
from trainer.scorers.base import Key, Scorer
from trainer.selection.fusion import Fusion, fit_fusion, style_for
from trainer.selection.threshold import usual_threshold

LANES = 4
GATE = "cascade.gate"
"""The name of the initializer that holds the gate."""
FADE = 0.1
"""The second stage takes over within this much above the gate, so that no rounding makes a score jump."""
ECHO = 0.2
"""DINOv2's attention carries a gross defect to far cells of its window, by up to this share of its score."""
WORK_COST = 0.06
"""The share of defects that the second stage would have to add to be worth running on every window."""


@dataclass(frozen=True)
class Cascade:
    """The fusion of the first stage's scorers and, if there is a second stage, that of all scorers.

    A window is doubtful if its first score exceeds the `gate`, as `doubtful_share` of held-out good windows do.
    """

    first: Fusion
    second: Fusion | None = None
    gate: float = 0.0
    doubtful_share: float = 0.0

    @property
    def last(self) -> Fusion:
        """The fusion of all scorers."""
        return self.second or self.first

    def second_shares(self, peaks: Features, frames: Indices | None = None) -> Features:
        """How much of each window's score comes from the second stage. `peaks` are the first stage's scores.

        `frames` says which frame each window is of, if they are of several.
        """
        frames = np.zeros(len(peaks), np.int64) if frames is None else frames
        lanes = frames * LANES + (np.arange(len(peaks)) - np.searchsorted(frames, frames)) % LANES
        order, ranks = np.lexsort((-peaks, lanes)), np.empty_like(lanes)
        ranks[order] = np.arange(len(peaks)) - np.searchsorted(lanes[order], lanes[order])
        return np.asarray(((peaks - self.gate) / FADE).clip(0, 1) * (2 * ranks < np.bincount(lanes)[lanes]))

    def add_second_shares(self, graph: Graph, peaks: str, numbers: str) -> str:
        """The ONNX form of `second_shares`, for the windows `numbers`, which must fill their lanes."""
        lanes = graph.op("Mod", numbers, LANES)
        own_peak, own_number, own_lane = (graph.op("Unsqueeze", x, [1]) for x in (peaks, numbers, lanes))
        earlier_tie = graph.op("And", graph.op("Equal", peaks, own_peak), graph.op("Less", numbers, own_number))
        ahead = graph.op("Or", graph.op("Greater", peaks, own_peak), earlier_tie)
        votes = graph.op(
            "Mul", graph.cast(graph.op("Equal", lanes, own_lane), "f"), graph.op("Where", ahead, -1.0, 1.0)
        )
        in_time = graph.cast(graph.op("Greater", graph.op("ReduceSum", votes, [1], keepdims=0), 0.0), "f")
        doubt = graph.op("Div", graph.op("Sub", peaks, graph.constant(self.gate, GATE)), FADE)
        return graph.op("Mul", graph.op("Clip", doubt, 0.0, 1.0), in_time)

    def score(self, table: Table, evidence: Mapping[Key, Features]) -> Features:
        """The score of each of the cells of `table`."""
        first = self.first.score(table, evidence)
        if not self.second:
            return first
        shares = self.second_shares(table.per_window(first), table.window_copy)[table.cell_window]
        return first + shares * (self.second.score(table, evidence) - first)


def without_echoes(first: Features, second: Features) -> Features:
    """One window's `second` scores, less what may be echoes of their peak, unless the `first` show that too."""
    return np.asarray(np.minimum(second, np.maximum(first, second - ECHO * (second.max() - second))))


def add_without_echoes(graph: Graph, first: str, second: str) -> str:
    """The ONNX form of `without_echoes`."""
    echo = graph.op("Mul", graph.op("Sub", graph.op("ReduceMax", second), second), ECHO)
    return graph.op("Min", second, graph.op("Max", first, graph.op("Sub", second, echo)))


def most_doubtful(windows: int) -> int:
    """How many of a frame's `windows` can get the second stage."""
    return sum((len(range(lane, windows, LANES)) + 1) // 2 for lane in range(LANES))


def add_lane_step(graph: Graph, step: str) -> str:
    """The greatest common divisor of LANES and a shard's `step`. The windows of its lanes lie so far apart."""
    divisors = [math.gcd(LANES, rest) for rest in range(LANES)]
    return graph.op("Gather", divisors, graph.op("Mod", step, LANES))


def fit_cascade(
    table: Table,
    evidence: Mapping[Key, Features],
    scorers: Sequence[Scorer],
    good: Mask,
    trusted: Mask,
    defective: Mask,
    false_alarm_rate: float,
) -> Cascade:
    """Fit the fusions to the held-out `evidence` on `good` copies, and set the gate by the `trusted` ones.

    The gate opens wider for a product whose `defective` copies the second stage catches, and the first hardly sees.
    """
    style, screening = style_for(table), [scorer for scorer in scorers if not scorer.source.second_stage]
    cascade = Cascade(fit_fusion(table, evidence, screening, good, trusted, style))
    if len(screening) == len(scorers):
        return cascade
    second = fit_fusion(table, evidence, scorers, good, trusted, style)
    least, most = max(scorer.source.doubtful_shares for scorer in scorers if scorer.source.doubtful_shares)
    shares = np.linspace(least, most, 11)
    first_scores, choice = cascade.first.score(table, evidence), len(shares) // 2
    gates = np.quantile(table.per_window(first_scores)[trusted[table.window_copy]], 1 - shares)
    if defective.any():
        # Each defect stands for others that score like it, give or take 1.
        caught = ndtr(table.per_copy(second.score(table, evidence))[defective] - usual_threshold(false_alarm_rate))
        doubted = ndtr(table.per_copy(first_scores)[defective, None] - gates)
        choice = int(np.argmax(caught @ doubted / len(caught) - WORK_COST * shares))
    return replace(cascade, second=second, gate=float(gates[choice]), doubtful_share=float(shares[choice]))
