"""Finishing a model from its views and their held-out evidence."""

from dataclasses import dataclass

import numpy as np

from trainer.calibration.folds import NEVER_HELD_OUT, HeldOut
from trainer.calibration.fusion import Fusion, fit_fusion
from trainer.calibration.threshold import USUAL_EXCESS, find_threshold, fit_tail
from trainer.descriptors.descriptor import HUE, LEVEL
from trainer.features.table import Features, Mask, Table, at_most, starts_of, strongest
from trainer.labels.example import Classes
from trainer.model import AreaRule, Classifier, Detector, Model
from trainer.outcome import Outcome
from trainer.views.discriminant import ABSENT, Discriminant
from trainer.views.fitting import MAX_ROWS, Views
from trainer.views.novelty import Novelty
from trainer.views.recognition import Deviation, Excuse, Naming, fit_excuse, fit_naming

DEFECT = "defect"
"""What a held-out alarm is called. Cross-validation does not name types."""
LEVEL_SHARE = 0.5
"""A window's mean counts half in recognising a defect: it varies more than its few samples show."""


@dataclass(frozen=True)
class Calibrated:
    """The model, and how each image fared while it was held out."""

    model: Model
    outcomes: list[Outcome]
    good_scores: Features
    """The held-out scores that set the threshold."""
    background: float = 0
    """The usual total of a good cell."""


def calibrate_detector(table: Table, classes: Classes, views: Views, held: HeldOut, rate: float) -> Calibrated:
    """Weights and threshold from all folds. Each outcome is judged by those that the other folds would give."""
    keys = [view.key for view in views if view.key in held.evidence]
    is_good = table.carries([classes.good])[table.take_image, 0]
    folds = held.folds[table.take_image]
    scored = (folds != NEVER_HELD_OUT) & ~table.mirrored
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
    good_scores = scores[scored & is_good & as_saved]
    area = AreaRule(table.frame_cells, max(USUAL_EXCESS, fit_tail(good_scores, rate)[2]))
    used = [view for view in views if view.key in fusion.voices]
    detector = Detector(used, fusion, threshold, area, *_recognition(table, classes, used, fusion, threshold))
    totals = fusion.total(fusion.standardised(held.evidence))
    background = np.median(totals[(scored & is_good)[table.cell_take] & table.typical])
    return Calibrated(detector, outcomes, good_scores, float(background))


def calibrate_classifier(table: Table, classes: Classes, view: Discriminant, held: HeldOut) -> Calibrated:
    """A plain classifier has no threshold, only outcomes."""
    model = Classifier(view, table.multi_label)
    totals = np.add.reduceat(np.nan_to_num(held.evidence[view.key], nan=ABSENT), starts_of(table.cell_take))
    margins = (totals / np.bincount(table.cell_take)[:, None])[table.first_take]
    outcomes = [
        Outcome(
            image=image.name, labels=image.labels, found=tuple(np.array(classes.taught)[found].tolist()), score=score
        )
        for image, found, score in zip(table.images, model.decide(margins), margins.max(axis=1), strict=True)
    ]
    return Calibrated(model, outcomes, np.empty(0))


def _recognition(
    table: Table, classes: Classes, views: Views, fusion: Fusion, threshold: float
) -> tuple[Deviation, Naming, Excuse | None]:
    """What the finished views see in the training images, sorted into types and harmless marks."""
    voices = [(view, fusion.voices[view.key]) for view in views if isinstance(view, Novelty) and view.source != HUE]
    deviation = Deviation(
        [(view, (LEVEL_SHARE if view.source == LEVEL else 1) / (voice.centre + voice.spread)) for view, voice in voices]
    )
    scores = fusion.score({view.key: table.for_cells(view.source, view.evidence) for view in views})
    cell_image = table.take_image[table.cell_take]
    labels = table.carries([classes.good, *classes.taught])[cell_image]
    naming = fit_naming(table, labels[:, 1:], scores, deviation)

    taught = np.array([image.taught for image in table.images])[cell_image]
    marked = np.flatnonzero(taught & labels[:, 0])
    if scores[marked].max(initial=-np.inf) <= threshold / 2:
        return deviation, naming, None
    caught = np.flatnonzero(~labels[:, 0] & table.candidate & (scores > threshold))
    defects = at_most(strongest(caught, table.cell_take, scores, 1), MAX_ROWS)
    plain = at_most(np.flatnonzero(labels[:, 0] & table.typical), MAX_ROWS)
    return deviation, naming, fit_excuse(table, marked, defects, plain, deviation)
