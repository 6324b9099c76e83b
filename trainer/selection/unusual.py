"""How unusual each good image is, on a scale that strays among them cannot widen."""

from collections.abc import Mapping, Sequence

import numpy as np

from trainer.features.table import Features, Mask, Table
from trainer.scorers.base import Key, Scorer
from trainer.selection.fusion import BY_SUM, fit_fusion
from trainer.selection.threshold import MIN_SCORES, outlier_limit

USUAL_SHARE = 2 / 3
"""At least this share of the good photos is taken to be good."""
_TRIMMING_ROUNDS = 2
_WAY_TO_DEFECTS = 0.08
"""A discriminant's least spread, as a share of the way to its defects. Nearer to good than that, it shows no stray."""
_PART_OF_THE_WAY, _LEAST_DISTANCE = 0.4, 0.1
_LEAST_GROUP, _UNFAMILIAR = 2, 3
"""A group is unfamiliar if three quarters of it lie so many robust deviations above the other groups."""


def scores_against_usual(
    table: Table, evidence: Mapping[Key, Features], scorers: Sequence[Scorer], good: Mask, types: Mask
) -> Features:
    """The scores of the `good` images, under a fusion that only the lower USUAL_SHARE of them set.

    A stray among them would otherwise widen the very scale on which it should stand out.
    """
    defects, least_spreads, oddness = types.any(axis=1), {}, np.zeros(len(good))
    for scorer in scorers:
        peaks = table.per_copy(evidence[scorer.key])
        own = np.nan_to_num(peaks[table.originals])
        low, median, high = np.quantile(own[good], [0.25, 0.5, 0.75])
        oddness = np.maximum(oddness, (own - median) / max(high - low, scorer.min_spread(median), 1e-3))
        if scorer.learns_from_defects and not np.isnan(peaks[defects]).all():
            least_spreads[scorer.key] = _WAY_TO_DEFECTS * float(np.nanmedian(peaks[defects]) - median)
    scores: Features = oddness
    for _ in range(_TRIMMING_ROUNDS):
        usual = good & (scores <= np.quantile(scores[good], USUAL_SHARE, method="lower"))
        copies = usual[table.copy_image] & ~table.mirrored
        fusion = fit_fusion(table, evidence, scorers, copies, copies, BY_SUM, least_spreads)
        scores = table.per_copy(fusion.score(table, evidence))[table.originals]
    return scores[good]


def clearly_unusual(
    table: Table, evidence: Mapping[Key, Features], scorers: Sequence[Scorer], good: Mask, types: Mask
) -> Mask:
    """The `good` images that lie twice as far from good product as usual, or a good part of the way to the defects.

    On a very even product, the least quirk is many deviations out. It takes more to make a photo a stray.
    """
    unusual, defects = np.zeros(good.sum(), bool), types.any(axis=1)
    for scorer in scorers:
        peaks = table.per_copy(evidence[scorer.key])
        own = np.nan_to_num(peaks[table.originals][good])
        median = np.median(own)
        if not scorer.learns_from_defects:
            unusual |= own - median > max(median, _LEAST_DISTANCE)
        elif not np.isnan(peaks[defects]).all():
            unusual |= own - median > _PART_OF_THE_WAY * abs(np.nanmedian(peaks[defects]) - median)
    return unusual


def in_unfamiliar_group(scores: Features, groups: Sequence[str]) -> Mask:
    """The good images, by their held-out `scores`, of any group that lies far out as a whole.

    Such a group is the only one of a variant of the product. Its fold knew nothing like it, but the final model does,
    so its scores say nothing of how good frames will score.
    """
    unfamiliar = np.zeros(len(scores), bool)
    for own in np.unique(groups)[:, None] == np.array(groups):
        if own.sum() >= _LEAST_GROUP and (~own).sum() >= max(own.sum(), MIN_SCORES):
            unfamiliar[own] = np.quantile(scores[own], 0.25) > outlier_limit(scores[~own], _UNFAMILIAR)
    return unfamiliar if unfamiliar.mean() <= 0.5 else np.zeros_like(unfamiliar)
