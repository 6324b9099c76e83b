"""Scorers turn features into evidence of a defect. Each file holds one's fit, NumPy form and ONNX form.

To add a scorer, write a subclass of `base.Scorer` in a new file, add its fitting function to FITTERS, and name its
kind in the declarations of the sources that it suits.
"""

from collections.abc import Callable, Iterable

from trainer.features.sources import DISCRIMINANT, ENVELOPE, NOVELTY, PLACE, FeatureSource
from trainer.scorers.base import Scorer
from trainer.scorers.discriminant import fit_discriminants
from trainer.scorers.envelope import fit_envelope
from trainer.scorers.novelty import fit_novelty
from trainer.scorers.place import fit_place
from trainer.scorers.training_set import TrainingSet

FITTERS: dict[str, Callable[[TrainingSet, FeatureSource], Iterable[Scorer]]] = {
    NOVELTY: fit_novelty,
    PLACE: fit_place,
    ENVELOPE: fit_envelope,
    DISCRIMINANT: fit_discriminants,
}
"""The function that fits each kind of scorer on one source. They run in this order, so each can use the earlier."""


def fit_scorers(training: TrainingSet) -> list[Scorer]:
    """Fit every scorer that a detector's sources ask for."""
    return [
        scorer
        for kind, fit in FITTERS.items()
        for source in training.table.features
        if kind in source.scorers
        for scorer in fit(training, source)
    ]
