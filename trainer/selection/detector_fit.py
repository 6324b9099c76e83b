"""Fitting a detector, and finding how it does on photos that it has not seen."""

from collections.abc import Callable, Sequence
from itertools import compress

import numpy as np

from trainer.features.table import Mask
from trainer.progress import ProgressBar, in_parallel, silent
from trainer.scorers import fit_scorers
from trainer.scorers.base import Scorer
from trainer.scorers.deviation import Deviation
from trainer.scorers.novelty import Distance
from trainer.scorers.suppression import fit_suppression
from trainer.scorers.training_set import TrainingSet
from trainer.scorers.type_classifier import fit_type_classifiers
from trainer.selection.calibration import Calibration
from trainer.selection.cascade import Cascade
from trainer.selection.choice import select_scorers
from trainer.selection.detector import Detector
from trainer.selection.model import Validated
from trainer.selection.threshold import fit_area_rule, outliers
from trainer.selection.unusual import clearly_unusual, in_unfamiliar_group, scores_against_usual

ODD = 8
"""A good image whose held-out score lies so many robust deviations out is a stray. Nearer, it may be of a rare kind."""

ThresholdRule = Callable[[Detector, float], float]
"""Gives the threshold to use, from a detector and the threshold that its held-out good images suggest."""


def fit_detector(
    training: TrainingSet, false_alarm_rate: float, progress: ProgressBar = silent, rule: ThresholdRule | None = None
) -> Validated:
    """Fit the scorers, set their cascade and the threshold from held-out evidence, and learn the types."""
    table, labels = training.table, training.labels
    scorers, held = select_scorers(
        training, fit_scorers, lambda scorer, rows: scorer.evidence(rows), ~labels[:, :1], progress
    )
    scorers = [scorer for scorer in scorers if scorer.key in held.evidence]
    sample, (doubtful, odd) = labels[:, 0] & ~table.taught, np.zeros((2, len(labels)), bool)
    types = labels[table.copy_image, 1:] & ~table.mirrored[:, None]
    robust = scores_against_usual(table, held.evidence, scorers, sample, types)
    far_out = outliers(robust) & clearly_unusual(table, held.evidence, scorers, sample, types)
    variant = in_unfamiliar_group(robust, [image.group for image in compress(table.images, sample)])
    doubtful[sample], odd[sample] = far_out | variant, far_out & outliers(robust, ODD)
    calibration = Calibration(
        table, labels[table.copy_image], doubtful[table.copy_image], scorers, held, false_alarm_rate
    )
    cascade, held_scores, suggested = calibration.fit(calibration.held_out)
    good_scores = held_scores[calibration.good_originals(calibration.held_out)]
    scorers = [scorer for scorer in scorers if scorer.key in cascade.last.scales]

    deviations, area = _deviations(scorers, cascade), fit_area_rule(table, good_scores, false_alarm_rate)
    scores = cascade.last.score(
        table, {scorer.key: table.for_cells(scorer.source, scorer.evidence) for scorer in scorers}
    )

    def complete(fitted: Sequence[Scorer], image_labels: Mask) -> Detector:
        cell_labels = image_labels[table.copy_image[table.cell_copy]]
        return Detector(
            [scorer for scorer in fitted if scorer.key in cascade.last.scales],
            cascade,
            area,
            fit_type_classifiers(table, cell_labels[:, 1:], scores, deviations),
            fit_suppression(table, cell_labels, scores, suggested, deviations[0]),
        )

    def without(fold: int) -> Detector:
        return complete(held.scorers[fold], labels & (held.folds != fold)[:, None])

    detector = complete(scorers, labels)
    by_fold = dict(zip(held.scorers, in_parallel(without, list(held.scorers), silent, ""), strict=True))
    threshold = rule(detector, suggested) if rule else suggested
    judged = calibration.nested_scores(held_scores, threshold) if threshold == suggested else held_scores
    names = {fold: each.types for fold, each in by_fold.items()}
    outcomes = calibration.outcomes(cascade, judged, threshold, names, training.classes.reported)
    unseen_by = {i.digest: by_fold[fold] for i, fold in zip(table.images, held.folds, strict=True) if fold in by_fold}
    return Validated(detector, outcomes, good_scores, threshold, calibration.background(cascade), unseen_by, odd)


def _deviations(scorers: Sequence[Scorer], cascade: Cascade) -> list[Deviation]:
    """One for each stage. Each novelty scorer's part is scaled by the distance that good frames reach."""
    parts: dict[bool, list[tuple[Distance, float]]] = {}
    for scorer in scorers:
        if isinstance(scorer, Distance) and scorer.source.deviation_weight:
            usual = cascade.last.scales[scorer.key]
            scale = scorer.source.deviation_weight / (usual.centre + usual.spread)
            parts.setdefault(scorer.source.second_stage, []).append((scorer, scale))
    return [Deviation(parts[stage]) for stage in sorted(parts)]
