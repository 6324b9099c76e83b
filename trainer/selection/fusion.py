"""Fusion: one score from many scorers.

Each scorer's evidence is standardised by what good frames reach. A cell's score is their weighted sum, or any one
scorer's own alarm if that is higher, so that no confident scorer can outvote another that sees something gross.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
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


@dataclass(frozen=True)
class FusionWeight:
    """One scorer's part: `z = (evidence - centre) / spread` enters the sum times `weight`."""

    centre: float
    spread: float
    weight: float


@dataclass(frozen=True)
class Fusion:
    """Held-out good frames score about 0, give or take 1."""

    weights: dict[Key, FusionWeight]
    offset: float = 0.0

    def standardised(self, evidence: Mapping[Key, Features]) -> dict[Key, Features]:
        """Each scorer's z. Missing evidence counts as that of a usual good frame."""
        return {key: np.nan_to_num((evidence[key] - part.centre) / part.spread) for key, part in self.weights.items()}

    def total(self, z: Mapping[Key, Features]) -> Features:
        """The weighted sum."""
        return reduce(np.add, (part.weight * z[key] for key, part in self.weights.items())) + self.offset

    def score(self, evidence: Mapping[Key, Features]) -> Features:
        """Each cell's score."""
        return self.combine(self.standardised(evidence))

    def combine(self, z: Mapping[Key, Features]) -> Features:
        """The weighted sum, or the highest alarm."""
        return reduce(np.maximum, (ALARM * each - ALARM_OFFSET for each in z.values()), self.total(z))

    def add_standardised(self, window: WindowGraph, scorers: Sequence[Scorer]) -> dict[Key, str]:
        """The ONNX form of `standardised`, as (cells, 1) and times ALARM, which a scorer folds into its constants."""
        scaled = {}
        for scorer in scorers:
            part = self.weights[scorer.key]
            rows = scorer.add_evidence(window, part.centre, part.spread / ALARM)
            scaled[scorer.key] = window.sources[scorer.source].spread(window.graph, rows)
        return scaled

    def add_combine(self, graph: Graph, scaled: Mapping[Key, str]) -> str:
        """The ONNX form of `combine`, for the results of `add_standardised`."""
        terms = [graph.op("Mul", each, self.weights[key].weight / ALARM) for key, each in scaled.items()]
        highest = graph.op("Sub", graph.op("Max", *scaled.values()), ALARM_OFFSET)
        return graph.op("Max", graph.op("Sum", self.offset, *terms), highest)


def fit_fusion(
    table: Table, evidence: Mapping[Key, Features], scorers: Sequence[Scorer], good: Mask, bad: Mask
) -> Fusion:
    """Weigh the `scorers` by how well their held-out `evidence` tells the `good` copies from the `bad`."""
    weights, defects = {}, len(set(table.copy_image[bad].tolist()))
    layers = len({scorer.source for scorer in scorers if scorer.source.is_network_layer})
    for scorer in scorers:
        source, peaks = scorer.source, table.per_copy(evidence[scorer.key])
        usual = peaks[good & ~np.isnan(peaks)]
        if not len(usual):
            continue
        skill = (defects * auroc(peaks[bad], usual) + PRIOR_IMAGES * source.prior_auroc) / (defects + PRIOR_IMAGES)
        discount = scorer.prior_weight / (layers if source.is_network_layer else 1) ** 0.5
        weights[scorer.key] = FusionWeight(
            centre=float(usual.mean()),
            spread=float(max(usual.std(), scorer.min_spread(usual.mean()), 1e-3)),
            weight=float(ndtri(max(skill, 0.501))) * discount,
        )
    rough = Fusion(weights)
    totals = table.per_copy(rough.total(rough.standardised(evidence)))[good]
    spread = max(totals.std(), 0.3 * sum(part.weight for part in weights.values()))
    scaled = {key: replace(part, weight=part.weight / spread) for key, part in weights.items()}
    return Fusion(scaled, -totals.mean() / spread)
