"""Stray photos: those among the good ones that stand far out from the rest, and most likely show a defect.

Left in, one teaches the model that its defect is normal, and lifts the threshold over every defect like it.
"""

from dataclasses import replace
from itertools import compress

import numpy as np

from trainer.features.table import Features, Mask
from trainer.progress import ProgressBar
from trainer.scorers import fit_scorers
from trainer.scorers.estimators import preferred_only
from trainer.scorers.training_set import Resumption, TrainingSet
from trainer.selection.detector import fit_detector
from trainer.selection.fusion import USUAL_SHARE, scores_against_usual
from trainer.selection.model import Validated

STRAY = 5.5
"""How far above the median a stray's score lies, in robust deviations. Real good product has a long tail."""
HELD_OUT_STRAY = 8
"""The same for held-out scores, which are also high for a good photo of a rare kind."""
MIN_PHOTOS = 5
"""Fewer do not show what is usual."""
MIN_SPREAD = 0.5
"""Good frames' scores have a deviation of about 1. A few may agree more closely by chance."""


def fit_without_strays(
    training: TrainingSet, false_alarm_rate: float, progress: ProgressBar
) -> tuple[TrainingSet, Validated]:
    """Fit a detector, and return it with the set that is left once the strays are taken out.

    A photo that is odd all over, such as a black frame, shows only when it is held out. That takes a second fit.
    """
    training = _without(training, marked_strays(training))
    validated = fit_detector(training, false_alarm_rate, progress)
    odd = np.zeros(len(training.table.images), bool)
    odd[training.labels[:, 0] & ~training.table.taught] = outliers(validated.scores_against_usual, HELD_OUT_STRAY)
    if (rest := _without(training, odd)) is training:
        return training, validated
    return rest, fit_detector(rest, false_alarm_rate, progress)


def _without(training: TrainingSet, strays: Mask) -> TrainingSet:
    """`training` itself if there are no `strays`, or if too few groups of good photos would be left to hold out."""
    kept = compress(training.table.images, training.labels[:, 0] & ~training.table.taught & ~strays)
    return training.without(strays) if strays.any() and len({image.group for image in kept}) > 1 else training


def outliers(scores: Features, limit: float = STRAY) -> Mask:
    """Which of these scores of good photos are strays'. They are never more than USUAL_SHARE leaves."""
    if len(scores) < MIN_PHOTOS:
        return np.zeros(len(scores), bool)
    low, median, usual, high = np.quantile(scores, [0.25, 0.5, USUAL_SHARE, 0.75], method="lower")
    # The upper quartile is itself a stray's if there are many, so its distance is bounded by the lower one's.
    spread = max((median - low + min(high - median, 3 * max(median - low, MIN_SPREAD))) / 1.35, MIN_SPREAD)
    return np.asarray(scores > max(median + limit * spread, usual))


def marked_strays(training: TrainingSet) -> Mask:
    """Which images are strays by a mark on them. One rough fit finds them, even if several have the same mark.

    That fit learns only from a random sample of good cells, in which a mark is too rare to pass for normal.
    """
    table = training.table
    suspects = training.labels[:, 0] & ~table.taught
    strays, cells = np.zeros_like(suspects), {s: rows for s, rows in table.features.items() if not s.per_window}
    if not cells or suspects.sum() < MIN_PHOTOS:
        return strays
    table, plan = replace(table, features=cells), preferred_only(training.plan)
    scorers = fit_scorers(replace(training, table=table, plan=plan, resumption=Resumption(), learns_unusual=False))
    evidence = {scorer.key: table.for_cells(scorer.source, scorer.evidence) for scorer in scorers}
    types = training.labels[table.copy_image, 1:] & ~table.mirrored[:, None]
    strays[suspects] = outliers(scores_against_usual(table, evidence, scorers, suspects, types))
    return strays
