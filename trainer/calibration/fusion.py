"""One score from many views.

Each view's evidence is standardised by what good frames reach. A cell's score is their weighted sum, or any one view's
own alarm if that is higher, so that no confident view can outvote another that sees something gross.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from scipy.special import ndtri

from trainer.calibration.folds import Key
from trainer.calibration.rates import auroc
from trainer.descriptors.descriptor import FILTERS, HUE, LEVEL, POOLED
from trainer.features.table import Features, Mask, Table
from trainer.views.novelty import NOVELTY

ALARM, ALARM_OFFSET = 0.5, 2.5
"""A view's own alarm is `ALARM * z - ALARM_OFFSET`. It stays out of the range in which good frames differ."""
PRIOR_AUROC = 0.75
PRIOR_IMAGES = 4
"""A view's AUROC is drawn towards PRIOR_AUROC, as if so many more defects had shown it."""
NOVELTY_SHARE = 0.6


@dataclass(frozen=True)
class Voice:
    """One view's part: `z = (evidence - centre) / spread` enters the sum times `weight`."""

    centre: float
    spread: float
    weight: float


@dataclass(frozen=True)
class Fusion:
    """Held-out good frames score about 0, give or take 1."""

    voices: dict[Key, Voice]
    offset: float = 0.0

    def standardised(self, evidence: Mapping[Key, Features]) -> dict[Key, Features]:
        """Each view's z. Missing evidence counts as that of a usual good frame."""
        return {key: np.nan_to_num((evidence[key] - voice.centre) / voice.spread) for key, voice in self.voices.items()}

    def total(self, z: Mapping[Key, Features]) -> Features:
        """The weighted sum."""
        return reduce(np.add, (voice.weight * z[key] for key, voice in self.voices.items())) + self.offset

    def score(self, evidence: Mapping[Key, Features]) -> Features:
        """Each cell's score."""
        return self.combine(self.standardised(evidence))

    def combine(self, z: Mapping[Key, Features]) -> Features:
        """The weighted sum, or the highest alarm."""
        return reduce(np.maximum, (ALARM * each - ALARM_OFFSET for each in z.values()), self.total(z))


def fit_fusion(table: Table, evidence: Mapping[Key, Features], keys: Sequence[Key], good: Mask, bad: Mask) -> Fusion:
    """Weigh the views `keys` by how well their held-out `evidence` tells the `good` takes from the `bad`."""
    voices, defects = {}, len(set(table.take_image[bad].tolist()))
    networks = {source for source, _ in keys} - {FILTERS, HUE, LEVEL, POOLED}
    for key in keys:
        peaks = table.per_take(evidence[key])
        usual = peaks[good & ~np.isnan(peaks)]
        if not len(usual):
            continue
        prior = 0.5 if key[0] in (LEVEL, HUE) else PRIOR_AUROC
        skill = (defects * auroc(peaks[bad], usual) + PRIOR_IMAGES * prior) / (defects + PRIOR_IMAGES)
        floor = 0.02 * usual.mean() if key[1] == NOVELTY and key[0] != HUE else 0.02
        voices[key] = Voice(
            centre=float(usual.mean()),
            spread=float(max(usual.std(), floor, 1e-3)),
            weight=float(ndtri(max(skill, 0.501))) * _share(key, networks),
        )
    rough = Fusion(voices)
    totals = table.per_take(rough.total(rough.standardised(evidence)))[good]
    spread = max(totals.std(), 0.3 * sum(voice.weight for voice in voices.values()))
    return Fusion({key: replace(v, weight=v.weight / spread) for key, v in voices.items()}, -totals.mean() / spread)


def _share(key: Key, networks: set[str]) -> float:
    """Views that mostly repeat each other count for less: a source's novelty, and the layers of the networks."""
    source, kind = key
    return (NOVELTY_SHARE if kind == NOVELTY and source != LEVEL else 1) / (
        len(networks) if source in networks else 1
    ) ** 0.5
