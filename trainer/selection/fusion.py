"""Fusion: one score from many scorers.

Each scorer's evidence is standardised by what good frames reach, and a cell's score is their soft mean: arithmetic for
small values and geometric for large ones. So several scorers that agree count for more than one that is far out, as
one often is on unusual good product. The weights are fixed, since a few defects cannot show better ones.

The discriminants vote against a defect unlike those that they were taught. So the score is also at least that of a
guard, which has only what good photos alone would give, and at least each scorer's own alarm.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from trainer.features.sources import PART_COLOUR
from trainer.features.table import Features, Mask, Table
from trainer.graph import Graph
from trainer.scorers.base import Key, Scorer, WindowGraph

KNEE, ALARM_OFFSET = 2.0, 2.5
"""A soft mean turns geometric at a z of about KNEE. A scorer's own alarm is `z / KNEE - ALARM_OFFSET`."""
LEAST_SPREAD = 0.3
"""Of a mean over good frames, however well the scorers' errors cancel in a few."""

Stack = tuple[list[Key], str]
"""Some scorers, and the name in a graph of their `z / KNEE`: (cells, scorers), or (1, scorers) for a whole window."""


@dataclass(frozen=True)
class Scale:
    """What good frames reach with one scorer: its `z` is `(evidence - centre) / spread`."""

    centre: float
    spread: float
    alarm: float = 1
    """The factor on its z in its own alarm."""


@dataclass(frozen=True)
class Style:
    """How far a fusion trusts a few scorers against the rest."""

    soft: bool
    guard_margin: float
    """By how much the guard is lowered, to stay clear of good frames."""
    discriminant_alarm: float
    """The factor on a discriminant's z in its own alarm. One alone may be far out on good product of a new kind."""


BY_AGREEMENT, BY_SUM = Style(True, 2, 0.5), Style(False, 0, 1)


def style_for(table: Table) -> Style:
    """Each of a part's scorers sees faults that the others cannot."""
    return BY_SUM if PART_COLOUR in table.features else BY_AGREEMENT


@dataclass(frozen=True)
class Mean:
    """Of some scorers' z, with `weights` that add up to 1, and scaled so that held-out good frames score 0 ± 1."""

    weights: dict[Key, float]
    soft: bool
    gain: float = KNEE
    offset: float = 0.0

    def of(self, z: Mapping[Key, Features]) -> Features:
        """Each cell's mean."""
        there, back = (np.arcsinh, np.sinh) if self.soft else (np.positive, np.positive)
        mean = reduce(np.add, (weight * there(z[key] / KNEE) for key, weight in self.weights.items()))
        return np.asarray(self.gain * back(mean) + self.offset)


@dataclass(frozen=True)
class Fusion:
    """The scorers' scales, their mean, and the guard against its blind spots.

    The guard counts only what stands out in a window: whatever its mean there exceeds `usual_guard` by is taken off.
    A new batch of good product is a little novel all over.
    """

    scales: dict[Key, Scale]
    total: Mean
    guard: Mean | None = None
    usual_guard: float = 0.0

    def standardised(self, evidence: Mapping[Key, Features]) -> dict[Key, Features]:
        """Each scorer's z. Missing evidence counts as that of a usual good frame."""
        return _standardised(self.scales, evidence)

    def score(self, table: Table, evidence: Mapping[Key, Features]) -> Features:
        """The score of each of the cells of `table`."""
        return self.combine(self.standardised(evidence), table.window_means)

    def combine(self, z: Mapping[Key, Features], window_means: Callable[[Features], Features] = np.mean) -> Features:
        """The mean, or the guard or an alarm if that is higher. By default, the cells are those of one window."""
        others = [scale.alarm * z[key] / KNEE - ALARM_OFFSET for key, scale in self.scales.items()]
        if self.guard:
            guard = self.guard.of(z)
            others.append(guard - np.maximum(window_means(guard) - self.usual_guard, 0))
        return reduce(np.maximum, others, self.total.of(z))

    def add_standardised(self, window: WindowGraph, scorers: Sequence[Scorer]) -> list[Stack]:
        """The ONNX form of `standardised`: one stack for the scorers of cells, and one for those of the window."""
        columns: dict[bool, dict[Key, str]] = {}
        for scorer in scorers:
            scale, source = self.scales[scorer.key], scorer.source
            rows = scorer.add_evidence(window, scale.centre, scale.spread * KNEE)
            columns.setdefault(source.per_window, {})[scorer.key] = window.sources[source].spread(window.graph, rows)
        return [(list(each), window.graph.op("Concat", *each.values(), axis=1)) for each in columns.values()]

    def add_combine(self, graph: Graph, stacks: Sequence[Stack]) -> str:
        """The ONNX form of `combine`, as (cells, 1)."""
        means = [self.total, *([self.guard] if self.guard else [])]
        there, back = ("Asinh", "Sinh") if self.total.soft else ("Identity", "Identity")
        terms = (
            graph.op("MatMul", graph.op(there, x), [[mean.weights.get(key, 0.0) for mean in means] for key in keys])
            for keys, x in stacks
        )
        scaled = graph.op("Mul", graph.op(back, graph.op("Sum", *terms)), [mean.gain for mean in means])
        scores = [graph.op("Add", scaled, [mean.offset for mean in means])]
        if self.guard:
            total, guard = graph.ops("Split", 2, *scores, axis=1, num_outputs=2)
            excess = graph.op("Relu", graph.op("Sub", graph.op("ReduceMean", guard), self.usual_guard))
            scores = [total, graph.op("Sub", guard, excess)]
        for keys, x in stacks:
            alarms = graph.op("Mul", x, [float(self.scales[key].alarm) for key in keys])
            scores.append(graph.op("Sub", graph.op("ReduceMax", alarms, [1]), ALARM_OFFSET))
        return graph.op("Max", *scores)


def fit_fusion(
    table: Table,
    evidence: Mapping[Key, Features],
    scorers: Sequence[Scorer],
    good: Mask,
    trusted: Mask,
    style: Style,
    least_spreads: Mapping[Key, float] | None = None,
) -> Fusion:
    """Scale the `scorers` by what their `evidence` reaches on the `good` copies, and their means by the `trusted` ones.

    So a scorer that is far out on a few good photos counts for less, and strays do not widen the score's own scale.
    """
    peaks = {scorer.key: table.per_copy(evidence[scorer.key])[good] for scorer in scorers}
    scorers = [scorer for scorer in scorers if not np.isnan(peaks[scorer.key]).all()]
    scales = {}
    for scorer in scorers:
        centre, spread = (float(moment(peaks[scorer.key])) for moment in (np.nanmean, np.nanstd))
        spread = max(spread, scorer.min_spread(centre), (least_spreads or {}).get(scorer.key, 0), 1e-3)
        alarm = style.discriminant_alarm if scorer.learns_from_defects else 1
        scales[scorer.key] = Scale(centre, spread / scorer.source.alarm_gain, alarm)
    z = _standardised(scales, evidence)

    def mean_of(chosen: Sequence[Scorer], margin: float = 0) -> Mean:
        weights = {scorer.key: scorer.weight for scorer in chosen if scorer.weight} or {s.key: 1 for s in chosen}
        weights = {key: weight / sum(weights.values()) for key, weight in weights.items()}
        reached = table.per_copy(Mean(weights, style.soft).of(z))[trusted]
        spread = max(float(reached.std()), LEAST_SPREAD)
        return Mean(weights, style.soft, KNEE / spread, -float(reached.mean()) / spread - margin)

    untaught = [scorer for scorer in scorers if not scorer.learns_from_defects]
    if not 0 < len(untaught) < len(scorers):
        return Fusion(scales, mean_of(scorers))
    guard = mean_of(untaught, style.guard_margin)
    usual = float(np.median(table.window_means(guard.of(z))[trusted[table.cell_copy]]))
    return Fusion(scales, mean_of(scorers), guard, usual)


def _standardised(scales: Mapping[Key, Scale], evidence: Mapping[Key, Features]) -> dict[Key, Features]:
    return {
        key: np.nan_to_num((evidence.get(key, np.full(1, np.nan)) - scale.centre) / scale.spread)
        for key, scale in scales.items()
    }
