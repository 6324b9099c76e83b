"""Fusion: one score from many scorers.

Each scorer's evidence is standardised by what good frames reach, and a cell's score is their weighted sum. The weights
suit the taught defects as a whole, and would drown a scorer that alone sees another kind. So the score is also at least
that of each guard: the sum that good photos alone would give, the sum that each type alone would give, and each
scorer's own alarm.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy.special import ndtri

from trainer.features.table import Features, Mask, Table
from trainer.graph import Graph
from trainer.scorers.base import Key, Scorer, WindowGraph
from trainer.selection.metrics import auroc

ALARM, ALARM_OFFSET = 0.5, 2.5
"""A scorer's own alarm is `ALARM * z - ALARM_OFFSET`. It stays out of the range in which good frames differ."""
PRIOR_IMAGES = 4
"""A scorer's AUROC is drawn towards its source's prior, as if so many more defects had shown that."""
GUARD_KNEE, GUARD_SLOPE = 4.0, 3.0
"""A guard's sum counts in full from about the default threshold up. Below, it falls away, and adds no noise."""


@dataclass(frozen=True)
class Scale:
    """What good frames reach with one scorer: its `z` is `(evidence - centre) / spread`."""

    centre: float
    spread: float


@dataclass(frozen=True)
class WeightedSum:
    """Fusion weights for some scorers' z, such that held-out good frames score about 0, give or take 1."""

    weights: dict[Key, float]
    offset: float = 0.0

    def of(self, z: Mapping[Key, Features]) -> Features:
        """Each cell's sum."""
        return reduce(np.add, (weight * z[key] for key, weight in self.weights.items())) + self.offset

    def add(self, graph: Graph, scaled: Mapping[Key, str]) -> str:
        """The ONNX form of `of`, for the results of `Fusion.add_standardised`."""
        terms = [graph.op("Mul", scaled[key], weight / ALARM) for key, weight in self.weights.items()]
        return graph.op("Sum", self.offset, *terms)


@dataclass(frozen=True)
class Fusion:
    """The scorers' scales, their weighted sum, and the sums that guard against its blind spots."""

    scales: dict[Key, Scale]
    total: WeightedSum
    guards: Sequence[WeightedSum] = ()

    def standardised(self, evidence: Mapping[Key, Features]) -> dict[Key, Features]:
        """Each scorer's z. Missing evidence counts as that of a usual good frame."""
        return _standardised(self.scales, evidence)

    def score(self, evidence: Mapping[Key, Features]) -> Features:
        """Each cell's score."""
        return self.combine(self.standardised(evidence))

    def combine(self, z: Mapping[Key, Features]) -> Features:
        """The weighted sum, or the highest guard or alarm."""
        others = [ALARM * each - ALARM_OFFSET for each in z.values()]
        for guard in (guard.of(z) for guard in self.guards):
            others.append(np.minimum(guard, GUARD_SLOPE * guard - (GUARD_SLOPE - 1) * GUARD_KNEE))
        return reduce(np.maximum, others, self.total.of(z))

    def add_standardised(self, window: WindowGraph, scorers: Sequence[Scorer]) -> dict[Key, str]:
        """The ONNX form of `standardised`, as (cells, 1) and times ALARM, which a scorer folds into its constants."""
        scaled = {}
        for scorer in scorers:
            scale = self.scales[scorer.key]
            rows = scorer.add_evidence(window, scale.centre, scale.spread / ALARM)
            scaled[scorer.key] = window.sources[scorer.source].spread(window.graph, rows)
        return scaled

    def add_combine(self, graph: Graph, scaled: Mapping[Key, str]) -> str:
        """The ONNX form of `combine`, for the results of `add_standardised`."""
        others = [graph.op("Sub", graph.op("Max", *scaled.values()), ALARM_OFFSET)]
        if self.guards:
            guard = graph.op("Max", *(guard.add(graph, scaled) for guard in self.guards))
            steep = graph.op("Sub", graph.op("Mul", guard, GUARD_SLOPE), (GUARD_SLOPE - 1) * GUARD_KNEE)
            others.append(graph.op("Min", guard, steep))
        return graph.op("Max", self.total.add(graph, scaled), *others)


def fit_fusion(
    table: Table,
    evidence: Mapping[Key, Features],
    scorers: Sequence[Scorer],
    good: Mask,
    types: Mask,
    least_spreads: Mapping[Key, float] | None = None,
) -> Fusion:
    """Weigh the `scorers` by how well their `evidence` tells `good` copies from those of `types` (copies, types)."""
    peaks = {scorer.key: table.per_copy(evidence[scorer.key]) for scorer in scorers}
    scorers = [scorer for scorer in scorers if not np.isnan(peaks[scorer.key][good]).all()]
    scales = {}
    for scorer in scorers:
        centre, spread = (float(moment(peaks[scorer.key][good])) for moment in (np.nanmean, np.nanstd))
        spread = max(spread, scorer.min_spread(centre), (least_spreads or {}).get(scorer.key, 0), 1e-3)
        scales[scorer.key] = Scale(centre, spread / scorer.source.alarm_gain)
    z = _standardised(scales, evidence)
    layers = len({scorer.source for scorer in scorers if scorer.source.is_network_layer})

    def weighted_sum(chosen: Sequence[Scorer], bad: Mask) -> WeightedSum:
        weights, defects = {}, len(set(table.copy_image[bad].tolist()))
        for scorer in chosen:
            source, own = scorer.source, peaks[scorer.key]
            skill = defects * auroc(own[bad], own[good]) + PRIOR_IMAGES * source.prior_auroc
            discount = scorer.prior_weight / (layers if source.is_network_layer else 1) ** 0.5
            weights[scorer.key] = float(ndtri(max(skill / (defects + PRIOR_IMAGES), 0.501))) * discount
        totals = table.per_copy(WeightedSum(weights).of(z))[good]
        spread = max(totals.std(), 0.3 * sum(weights.values()))
        return WeightedSum({key: weight / spread for key, weight in weights.items()}, -totals.mean() / spread)

    taught = [own for own in types.T if own.any()]
    guards = [weighted_sum(scorers, own) for own in taught] if len(taught) > 1 else []
    untaught = [scorer for scorer in scorers if not scorer.learns_from_defects]
    if taught or len(untaught) < len(scorers):
        guards.append(weighted_sum(untaught, np.zeros_like(good)))
    return Fusion(scales, weighted_sum(scorers, np.asarray(types.any(axis=1))), guards)


def _standardised(scales: Mapping[Key, Scale], evidence: Mapping[Key, Features]) -> dict[Key, Features]:
    return {
        key: np.nan_to_num((evidence.get(key, np.full(1, np.nan)) - scale.centre) / scale.spread)
        for key, scale in scales.items()
    }
