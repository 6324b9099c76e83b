"""Stray photos: those among the good ones that stand far out from the rest, and most likely show a defect.

Left in, one teaches the model that its defect is normal, and lifts the threshold over every defect like it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from trainer.features.table import Features, Mask, Table
from trainer.progress import ProgressBar
from trainer.scorers import fit_scorers
from trainer.scorers.base import Key, Scorer
from trainer.scorers.estimators import preferred_only
from trainer.scorers.training_set import Resumption, TrainingSet
from trainer.selection.detector_fit import fit_detector
from trainer.selection.model import Validated
from trainer.selection.threshold import MIN_SCORES, outliers
from trainer.selection.unusual import clearly_unusual, scores_against_usual

MARKED = 5.5
"""How far above the median a stray lies in the rough fit, in robust deviations."""
WINDOW_TAIL = 1
"""By how much MARKED rises for e times as many windows, each of which is a chance to stand out."""
PART_OF_PRODUCT = 2 / 3
"""A mark that more than this share of the good photos have belongs to the product, as a selvedge does."""


def fit_without_strays(
    training: TrainingSet, false_alarm_rate: float, progress: ProgressBar
) -> tuple[TrainingSet, Validated]:
    """Fit a detector, and return it with the set that is left once the strays are taken out.

    A photo that is odd all over, such as a black frame, shows only when it is held out. That takes a second fit.
    """
    training = _without(training, marked_strays(training))
    validated = fit_detector(training, false_alarm_rate, progress)
    if (rest := _without(training, validated.strays)) is training:
        return training, validated
    return rest, fit_detector(rest, false_alarm_rate, progress)


def _without(training: TrainingSet, strays: Mask) -> TrainingSet:
    """`training` itself if there are no `strays`, or if too few groups of good photos would be left to hold out."""
    kept = compress(training.table.images, training.labels[:, 0] & ~training.table.taught & ~strays)
    return training.without(strays) if strays.any() and len({image.group for image in kept}) > 1 else training


def marked_strays(training: TrainingSet) -> Mask:
    """Which images are strays by a mark on them. One rough fit finds them, even if several have the same mark.

    That fit learns only from a random sample of good cells, in which a mark is too rare to pass for normal.
    """
    table = training.table
    suspects = training.labels[:, 0] & ~table.taught
    strays, cells = np.zeros_like(suspects), {s: rows for s, rows in table.features.items() if not s.per_window}
    if not cells or suspects.sum() < MIN_SCORES:
        return strays
    table, plan = replace(table, features=cells), preferred_only(training.plan)
    scorers = fit_scorers(replace(training, table=table, plan=plan, resumption=Resumption(), learns_unusual=False))
    evidence = {scorer.key: table.for_cells(scorer.source, scorer.evidence) for scorer in scorers}
    types = training.labels[table.copy_image, 1:] & ~table.mirrored[:, None]
    far_out = outliers(scores_against_usual(table, evidence, scorers, suspects, types), MARKED)
    strays[suspects] = far_out & clearly_unusual(table, evidence, scorers, suspects, types)
    marked = _with_marked_window(table, evidence, scorers, suspects)
    return strays | marked if marked.sum() <= PART_OF_PRODUCT * suspects.sum() else strays


def _with_marked_window(
    table: Table, evidence: Mapping[Key, Features], scorers: Sequence[Scorer], suspects: Mask
) -> Mask:
    """The `suspects` with a window that stands out. Half of the photos may be marked, yet few of the windows."""
    windows, cells, image = table.windows_as_images()
    good, marked = suspects[image], np.zeros_like(suspects)
    if good.sum() > suspects.sum():
        own = {key: values[cells] for key, values in evidence.items()}
        scores = scores_against_usual(windows, own, scorers, good, np.zeros((len(good), 0), bool))
        marked[image[good][outliers(scores, MARKED + WINDOW_TAIL * np.log(good.sum() / suspects.sum()))]] = True
    return marked
