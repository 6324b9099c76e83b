"""Finishing a model from its views and their held-out evidence."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from trainer.calibration.folds import NEVER_HELD_OUT, HeldOut
from trainer.calibration.fusion import Fusion, fit_fusion
from trainer.calibration.threshold import find_threshold
from trainer.features.table import Features, Mask, Table, starts_of, strongest
from trainer.labels.example import Classes
from trainer.model import Classifier, Detector, Model
from trainer.outcome import Outcome
from trainer.views.discriminant import ABSENT, Discriminant
from trainer.views.fitting import Views
from trainer.views.novelty import NOVELTY

DEFECT = "defect"
"""What a held-out alarm is called. Cross-validation does not name types."""
UNKNOWN_SHARE = 0.6
"""Of the ratio of taught evidence to novelty that most held-out defects reach."""


@dataclass(frozen=True)
class Calibrated:
    """The model, and how each image fared while it was held out."""

    model: Model
    outcomes: list[Outcome]
    good_scores: Features
    """The held-out scores that set the threshold."""


def calibrate_detector(table: Table, classes: Classes, views: Views, held: HeldOut, rate: float) -> Calibrated:
    """Weights and threshold from all folds. Each outcome is judged by those that the other folds would give."""
    keys = [view.key for view in views if view.key in held.evidence]
    is_good = table.carries([classes.good])[table.take_image, 0]
    folds = held.folds[table.take_image]
    scored = folds != NEVER_HELD_OUT
    as_saved = np.isin(np.arange(len(folds)), table.first_take)

    def calibrated(takes: Mask) -> tuple[Fusion, Features, float]:
        fusion = fit_fusion(table, held.evidence, keys, takes & is_good, takes & ~is_good)
        scores = table.per_take(fusion.score(held.evidence))
        return fusion, scores, find_threshold(scores[takes & is_good & as_saved], rate)

    fusion, scores, threshold = calibrated(scored)
    alarms = scores > threshold
    for fold in np.unique(folds[scored]):
        others = scored & (folds != fold)
        if (others & is_good & as_saved).sum() >= 2:
            _, their_scores, their_threshold = calibrated(others)
            alarms[folds == fold] = their_scores[folds == fold] > their_threshold
    outcomes = [
        Outcome(image=image.name, labels=image.labels, found=(DEFECT,) if alarms[take] else (), score=scores[take])
        for image, take in zip(table.images, table.first_take, strict=True)
        if scored[take]
    ]
    share = _unknown_share(table, fusion, held, scored & ~is_good & (scores > threshold))
    detector = Detector([view for view in views if view.key in fusion.voices], fusion, share, threshold)
    return Calibrated(detector, outcomes, scores[scored & is_good & as_saved])


def calibrate_classifier(table: Table, classes: Classes, view: Discriminant, held: HeldOut) -> Calibrated:
    """A plain classifier has no threshold, only outcomes."""
    model = Classifier(view, multi_label=any(len(image.labels) > 1 for image in table.images))
    totals = np.add.reduceat(np.nan_to_num(held.evidence[view.key], nan=ABSENT), starts_of(table.cell_take))
    margins = (totals / np.bincount(table.cell_take)[:, None])[table.first_take]
    outcomes = [
        Outcome(
            image=image.name, labels=image.labels, found=tuple(np.array(classes.taught)[found].tolist()), score=score
        )
        for image, found, score in zip(table.images, model.decide(margins), margins.max(axis=1), strict=True)
    ]
    return Calibrated(model, outcomes, np.empty(0))


def _unknown_share(table: Table, fusion: Fusion, held: HeldOut, caught: Mask) -> float:
    """Set so that defects of the taught types, when held out, would nearly all have been named."""
    cells = strongest(np.flatnonzero(caught[table.cell_take]), table.cell_take, fusion.score(held.evidence), 1)
    alarms = {key: z[cells] * fusion.voices[key].alarm for key, z in fusion.standardised(held.evidence).items()}
    taught = [alarm for key, alarm in alarms.items() if key[1] != NOVELTY]
    if not taught or not len(cells):
        return UNKNOWN_SHARE
    novelty = reduce(np.maximum, (alarm for key, alarm in alarms.items() if key[1] == NOVELTY))
    ratios = reduce(np.maximum, taught) / np.maximum(novelty, 1)
    return float(np.clip(UNKNOWN_SHARE * np.quantile(ratios, 0.25), 0.2, 1.5))
