"""A fitted model in float64: what the exported graph must compute."""

from dataclasses import dataclass

import numpy as np

from trainer.calibration.fusion import Fusion
from trainer.descriptors.describer import Described
from trainer.features.table import WINDOW_SOURCES, Features, Mask
from trainer.methods.multilabel import decide_labels
from trainer.views.discriminant import Discriminant
from trainer.views.fitting import Views
from trainer.views.recognition import Deviation, Excuse, Naming, relieved


@dataclass(frozen=True)
class AreaRule:
    """A frame of twice the area has twice the chances of a false alarm, so its scores are lowered to match."""

    cells: int
    """In a usual training image. Smaller frames are left as they are."""
    slope: float
    """The score by which the chance of a false alarm falls e-fold."""

    def deduction(self, cells: int) -> float:
        """For a frame of so many cells."""
        return self.slope * float(np.log(max(cells / self.cells, 1)))


@dataclass(frozen=True)
class Detector:
    """Tells good from defective, and says where and of which type."""

    views: Views
    fusion: Fusion
    threshold: float
    area: AreaRule
    deviation: Deviation
    naming: Naming
    excuse: Excuse | None

    def score(self, frame: Described) -> float:
        """A frame's score."""
        sources, cells = frame.sources, frame.grid[0] * frame.grid[1]
        peaks = []
        for window in zip(*sources.values(), strict=True):
            rows = {name: features.astype(np.float64) for name, features in zip(sources, window, strict=True)}
            z = self.fusion.standardised({view.key: view.evidence(rows[view.source]) for view in self.views})
            left = np.ones(cells)
            if self.excuse:
                each = {name: np.broadcast_to(features, (cells, features.shape[1])) for name, features in rows.items()}
                deviations = self.deviation.of(each)
                left = self.excuse.share_left(deviations)
                # What the whole window shows is put down to the cell that stands out most.
                of_window = left[(deviations**2).sum(axis=1).argmax()]
                z |= {key: np.minimum(z[key], z[key] * of_window) for key in z if key[0] in WINDOW_SOURCES}
            peaks.append(relieved(self.fusion.combine(z).reshape(frame.grid), left.reshape(frame.grid)).max())
        return float(max(peaks)) - self.area.deduction(cells * len(peaks))


@dataclass(frozen=True)
class Classifier:
    """Names every frame, from the mean margins of its windows."""

    view: Discriminant
    multi_label: bool

    @property
    def views(self) -> Views:
        """The one view, as a detector lists its own."""
        return [self.view]

    def score(self, frame: Described) -> float:
        """A frame's greatest margin."""
        return float(
            self.view.margins(np.concatenate(frame.sources[self.view.source], dtype=np.float64)).mean(axis=0).max()
        )

    def decide(self, margins: Features) -> Mask:
        """(frames, classes). Never empty: with no positive margin, the greatest wins."""
        return decide_labels(margins if self.multi_label else margins - margins.max(axis=1, keepdims=True)).astype(bool)


Model = Detector | Classifier
