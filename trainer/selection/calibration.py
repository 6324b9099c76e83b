"""From held-out evidence to a detector's cascade and threshold, and to what it makes of each photo."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from trainer.features.table import Features, Indices, Mask, Table, strongest
from trainer.scorers.base import Scorer
from trainer.scorers.type_classifier import TypeClassifier
from trainer.selection.cascade import Cascade, fit_cascade
from trainer.selection.folds import NEVER_HELD_OUT, HeldOut
from trainer.selection.metrics import Outcome
from trainer.selection.threshold import training_threshold


@dataclass(frozen=True)
class Calibration:
    """Sets a cascade and its threshold from held-out evidence. Masks and scores have an entry for each copy."""

    table: Table
    labels: Mask
    doubtful: Mask
    """Of good images that score too high to be trusted. They are judged, but set no score's scale or threshold."""
    scorers: Sequence[Scorer]
    held: HeldOut
    false_alarm_rate: float

    @property
    def good(self) -> Mask:
        return self.labels[:, 0] & ~self.doubtful

    @property
    def folds(self) -> Indices:
        return self.held.folds[self.table.copy_image]

    @property
    def held_out(self) -> Mask:
        """The copies whose held-out evidence counts.

        A taught good image does not. It was picked for having raised an alarm, so it says nothing of how often good
        product does, and it would lift the threshold over every real defect as faint as it.
        """
        corrections = self.labels[:, 0] & self.table.taught[self.table.copy_image]
        return (self.folds != NEVER_HELD_OUT) & ~self.table.mirrored & ~corrections

    def good_originals(self, copies: Mask) -> Mask:
        """Those of `copies` that count towards a threshold."""
        return copies & self.good & np.isin(np.arange(len(copies)), self.table.originals)

    def fit(self, copies: Mask) -> tuple[Cascade, Features, float]:
        """The cascade that `copies` give, every copy's score under it, and the threshold."""
        table, evidence, rate = self.table, self.held.evidence, self.false_alarm_rate
        good, defective = copies & self.labels[:, 0], copies & ~self.labels[:, 0]
        cascade = fit_cascade(table, evidence, self.scorers, good, copies & self.good, defective, rate)
        scores = table.per_copy(cascade.score(table, evidence))
        good_scores, shallow = scores[self.good_originals(copies)], all(source.shallow for source in table.features)
        return cascade, scores, training_threshold(good_scores, scores[defective], rate, shallow)

    def nested_scores(self, scores: Features, threshold: float) -> Features:
        """`scores`, but judged where possible by the cascade and the threshold of the other folds.

        Each is shifted by the difference of the two thresholds, so that it lies on the same side of `threshold`.
        """
        folds, held_out, nested = self.folds, self.held_out, scores.copy()
        for fold in np.unique(folds[held_out]):
            others = held_out & (folds != fold)
            if self.good_originals(others).sum() >= 2:
                _, their_scores, their_threshold = self.fit(others)
                nested[folds == fold] = their_scores[folds == fold] + threshold - their_threshold
        return nested

    def outcomes(
        self,
        cascade: Cascade,
        scores: Features,
        threshold: float,
        types: Mapping[int, Sequence[TypeClassifier]],
        names: Sequence[str],
    ) -> list[Outcome]:
        """Each held-out image's outcome. An alarm is named by its strongest cell, with the `types` of its fold."""
        table, folds, held_out, outcomes = self.table, self.folds, self.held_out, []
        peaks = strongest(np.arange(len(table.cell_copy)), table.cell_copy, cascade.score(table, self.held.evidence), 1)
        for image, copy in zip(table.images, table.originals, strict=True):
            if held_out[copy]:
                found, cell = [], peaks[[copy]]
                if scores[copy] > threshold:
                    class_scores = [
                        each.class_scores(each.deviation.of_cells(table, cell)) for each in types[folds[copy]]
                    ]
                    found.append(names[int(np.mean(class_scores, axis=0).argmax())])
                outcomes.append(Outcome(image=image.name, labels=image.labels, found=tuple(found), score=scores[copy]))
        return outcomes

    def background(self, cascade: Cascade) -> float:
        """The usual total of a good cell."""
        totals = cascade.last.total.of(cascade.last.standardised(self.held.evidence))
        return float(np.median(totals[(self.held_out & self.good)[self.table.cell_copy] & self.table.typical]))
