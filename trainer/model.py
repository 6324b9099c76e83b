"""A fitted model in float64: what the exported graph must compute."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np

from trainer.calibration.fusion import Fusion
from trainer.features.table import Features, Mask
from trainer.methods.multilabel import decide_labels
from trainer.views.discriminant import Discriminant
from trainer.views.fitting import Views

MIN_UNKNOWN = 0.25
"""A taught type is named only if its own evidence passes this, on the scale of the score."""


@dataclass(frozen=True)
class Judgement:
    """A frame's score, and the evidence for each label that the model can give."""

    score: float
    class_scores: Features


@dataclass(frozen=True)
class Detector:
    """Tells good from defective. A defect is `unknown` if no taught type reaches `unknown_share` of its novelty."""

    views: Views
    fusion: Fusion
    unknown_share: float
    threshold: float

    def judge(self, sources: Mapping[str, Features]) -> Judgement:
        """A frame, from its features (windows, rows, features). The class scores are those of its strongest cell."""
        evidence = {}
        taught: list[Features] = []
        novel: list[Features] = []
        for view in self.views:
            windows, voice = len(sources[view.source]), self.fusion.voices[view.key]
            rows = np.concatenate(sources[view.source], dtype=np.float64)
            values = view.margins(rows) if isinstance(view, Discriminant) else view.evidence(rows)[:, None]
            values = values.reshape(windows, -1, values.shape[1])
            evidence[view.key] = values.max(axis=2)
            z = (values - voice.centre) / voice.spread
            (taught if isinstance(view, Discriminant) else novel).append(z * voice.alarm)
        scores = self.fusion.score(evidence)
        cell = np.unravel_index(scores.argmax(), scores.shape)

        def there(parts: list[Features]) -> Features:
            return reduce(np.maximum, (part[cell[0], cell[1] % part.shape[1]] for part in parts))

        unknown = np.maximum(self.unknown_share * there(novel), MIN_UNKNOWN)
        return Judgement(float(scores[cell]), np.concatenate([there(taught), unknown]) if taught else unknown)


@dataclass(frozen=True)
class Classifier:
    """Names every frame, from the mean margins of its windows."""

    view: Discriminant
    multi_label: bool

    @property
    def views(self) -> Views:
        """The one view, as a detector lists its own."""
        return [self.view]

    def judge(self, sources: Mapping[str, Features]) -> Judgement:
        """A frame, from its features (windows, 1, features)."""
        margins = self.view.margins(np.concatenate(sources[self.view.source], dtype=np.float64)).mean(axis=0)
        return Judgement(float(margins.max()), margins)

    def decide(self, margins: Features) -> Mask:
        """(frames, classes). Never empty: with no positive margin, the greatest wins."""
        return decide_labels(margins if self.multi_label else margins - margins.max(axis=1, keepdims=True)).astype(bool)


Model = Detector | Classifier
