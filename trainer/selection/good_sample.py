"""A sample of good frames that set a threshold. It stays in the training state, so that `teach` can keep their rate."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trainer.features.describer import Described
from trainer.features.table import Features, Indices
from trainer.selection.detector import Detector
from trainer.selection.threshold import robust_threshold

SAMPLE_FRAMES = 48


@dataclass(frozen=True)
class GoodSample:
    """One of the `windows` of each frame, with the frames' `cells`, and their `scores` when `threshold` was set."""

    windows: Sequence[Described]
    cells: Indices
    scores: Features
    threshold: float

    def threshold_for(self, detector: Detector, false_alarm_rate: float) -> float:
        """The same threshold, unless `detector` raises more alarms on these frames. Then it rises with their scores."""
        scores = np.array([detector.score(*frame) for frame in zip(self.windows, self.cells.tolist(), strict=True)])
        if (scores > self.threshold).sum() <= (self.scores > self.threshold).sum():
            return self.threshold
        rise = robust_threshold(scores, false_alarm_rate) - robust_threshold(self.scores, false_alarm_rate)
        return self.threshold + max(rise, 0)
