"""The discriminant scorer: project, then compare the distances to each class's nearest references."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from edge_runtime.errors import BeltsightError
from trainer.export.projection import add_projection
from trainer.features.sources import FeatureSource
from trainer.features.table import Features, Indices, Mask, at_most, strongest
from trainer.methods.errors import InseparableError
from trainer.scorers.base import Scorer, WindowGraph
from trainer.scorers.estimators import Estimator, fit_method
from trainer.scorers.exemplars import find_exemplars
from trainer.scorers.normaliser import Normaliser
from trainer.scorers.references import add_closeness, condense, squared_distances
from trainer.scorers.training_set import MAX_ROWS, Resumption, TrainingSet

WINDOW_KNN, CELL_KNN = (8, 5), (4, 1)
"""References a class, and neighbours among them. More did no better on cells, where the search runs 256 times."""
ABSENT = -1e6
"""The margin of a class that had no samples."""
GROSS = 1.5
"""Cells this many times farther out than the hard good ones are toned down, or a fit would spend itself on them."""


@dataclass(frozen=True)
class Discriminant(Scorer):
    """Margins are `distances @ contrast + bias`, of the mean squared distances to each set's nearest references.

    Vote shares would be too coarse to set a threshold on, and a ratio of distances falls again far from all
    references. A difference keeps rising.
    """

    normaliser: Normaliser
    estimator: Estimator
    references: Features
    """(sets, references, components)."""
    neighbours: int
    contrast: Features
    """(sets, taught classes)."""
    bias: Features
    residuals: Callable[[Features], Features] | None = None
    """The place scorer's, if it takes those in place of the rows."""
    learns_from_defects = True

    @property
    def present(self) -> Mask:
        """Which of the taught classes had samples."""
        return np.asarray(self.contrast.any(axis=0))

    def margins(self, rows: Features) -> Features:
        """(rows, taught classes): the evidence for each."""
        rows = self.residuals(rows) if self.residuals else rows
        projected = self.estimator.projection_.apply(self.normaliser.apply(rows))
        distances = squared_distances(projected, np.concatenate(self.references)).reshape(
            len(rows), *self.references.shape[:2]
        )
        return np.sort(distances, axis=2)[:, :, : self.neighbours].mean(axis=2) @ self.contrast + self.bias

    def evidence(self, rows: Features) -> Features:
        """The margin of the likeliest class."""
        return self.margins(rows).max(axis=1)

    def add_margins(self, window: WindowGraph) -> str:
        """The ONNX form of `margins`."""
        graph, name, k = window.graph, self.source.name, self.neighbours
        x = window.sources[self.source].rows
        if self.residuals:
            x = graph.op("Mul", window.whitened[self.source].rows, window.whitened[self.source].unit)
        x = self.normaliser.add(graph, x, name)
        window.projected[self.source] = projected = add_projection(graph, x, self.estimator.projection_, name)
        closeness = add_closeness(graph, projected, np.concatenate(self.references), f"{name}.references")
        closeness = graph.op("Reshape", closeness, [-1, *self.references.shape[:2]])
        if k == 1:
            nearest = graph.op("ReduceMax", closeness, [2], keepdims=0)
        else:
            nearest = graph.op("Flatten", graph.ops("TopK", 2, closeness, [k], sorted=0)[0])
        # Each margin is a difference of two distances, so the row's own squared length cancels and is never computed.
        return graph.op("Gemm", nearest, -self.contrast.repeat(k, axis=0) / k, self.bias)

    def add_evidence(self, window: WindowGraph, centre: float, spread: float) -> str:
        margins = self.rescaled(centre, spread).add_margins(window)
        return window.graph.op("ReduceMax", margins, [1]) if len(self.bias) > 1 else margins

    def rescaled(self, centre: float | Features, spread: float | Features) -> "Discriminant":
        """With `(margins - centre) / spread` as its margins."""
        return replace(self, contrast=self.contrast / spread, bias=(self.bias - centre) / spread)

    def regressed(self, margins: Features, labels: Mask) -> "Discriminant":
        """For labels that are each decided alone: the least-squares mix of its `margins` that is positive for `labels`.

        As in MIML-kNN, this learns how common each label is, and which go together.
        """
        present = self.present
        design = np.column_stack([margins * present, np.ones(len(margins))])
        mix = np.linalg.lstsq(design, labels - 0.5, rcond=1e-6)[0]
        return replace(self, contrast=self.contrast @ mix[:-1], bias=self.bias * present @ mix[:-1] + mix[-1])


def fit_discriminants(training: TrainingSet, source: FeatureSource) -> Iterator[Discriminant]:
    """Fit a detector's planned discriminants on `source`. Each tells every type of defect from good product."""
    return _fit_planned(training, source, _fit_on_windows if source.per_window else _fit_on_cells)


def fit_class_discriminants(training: TrainingSet, source: FeatureSource) -> Iterator[Discriminant]:
    """Fit a plain classifier's planned discriminants on a `source` with one row a window."""
    return _fit_planned(training, source, _fit_between_classes)


def _fit_planned(
    training: TrainingSet, source: FeatureSource, fit: Callable[[TrainingSet, FeatureSource, str], Discriminant]
) -> Iterator[Discriminant]:
    """A discriminant is left out if the images do not have two classes that differ. Any other failure is an error."""
    if training.labels.any(axis=0).sum() < 2:
        return
    for method in (method for planned, method in training.plan if planned == source):
        try:
            yield fit(training, source, method)
        except InseparableError:
            continue
        except ValueError as error:  # LinAlgError is one
            raise BeltsightError(
                f"Fitting {method} on the {source.name} features failed, so nothing was saved: {error} "
                "Try another --method, and report this as a fault in Beltsight."
            ) from error


def _fit_on_cells(training: TrainingSet, source: FeatureSource, method: str) -> Discriminant:
    features, screening = training.table.features[source], training.screenings[source]
    whiten, residuals = screening.whiten_cells, screening.residuals
    features = residuals(features) if residuals else features
    typical, hard = at_most(training.typical_rows(source), MAX_ROWS), training.hard_rows(source)
    types = training.row_labels(source)[:, 1:]
    defects = find_exemplars(training.table, types, training.cell_suspicion, partial(whiten, training.table))
    by_class = [np.concatenate([typical, hard]), *defects]
    labels = np.eye(len(by_class), dtype=bool).repeat([len(rows) for rows in by_class], axis=0)
    normaliser = Normaliser.around(features[typical]).enclosing(features[hard], GROSS)
    if residuals:  # teaching changes them all, so there is nothing to resume
        table = replace(training.table, features={source: features})
        training = replace(training, table=table, resumption=Resumption())
    fitted = _learn(training, source, method, normaliser, np.concatenate(by_class), labels, labels[:, :1])
    # Good cells give a yardstick that stays the same from fold to fold, whatever defects a fold has.
    margins, present = fitted.margins(features[typical]), fitted.present
    fitted = replace(fitted, residuals=residuals)
    return fitted.rescaled(margins.mean(axis=0) * present, margins.std(axis=0) + np.where(present, 1e-12, 1))


def _fit_on_windows(training: TrainingSet, source: FeatureSource, method: str) -> Discriminant:
    labels = training.row_labels(source)
    defective = np.flatnonzero(labels[:, 1:].any(axis=1))
    defective = strongest(defective, training.table.window_copy, training.window_suspicion, 1)
    rows = np.concatenate([at_most(training.good_rows(source), MAX_ROWS // 2), _balanced(defective, labels)])
    features, labels = training.table.features[source][rows], labels[rows]
    fitted = _learn(training, source, method, Normaliser.around(features), rows, labels, labels[:, :1])
    low, gap = _separation(fitted.margins(features), labels[:, :1], labels[:, 1:])
    return fitted.rescaled(low * fitted.present, np.where(fitted.present, gap + 1e-12, 1))


def _fit_between_classes(training: TrainingSet, source: FeatureSource, method: str) -> Discriminant:
    labels = training.row_labels(source)
    rows = _balanced(np.flatnonzero(labels.any(axis=1)), labels)
    features, own = training.table.features[source][rows], labels[rows, 1:]
    # Single labels compete with each other, so they share a baseline. Several are each decided alone.
    multi_label = (own.sum(axis=1) > 1).any()
    against = ~own if multi_label else np.ones_like(own)
    fitted = _learn(training, source, method, Normaliser.around(features), rows, labels[rows], against)
    margins = fitted.margins(features)
    if multi_label:
        return fitted.regressed(margins, own)
    return fitted.rescaled(0.0, _separation(margins, ~own, own)[1][fitted.present].mean() + 1e-12)


def _balanced(rows: Indices, labels: Mask) -> Indices:
    """All `rows` or, if there are over MAX_ROWS, an equal number for each class."""
    if len(rows) <= MAX_ROWS:
        return rows
    each = MAX_ROWS // labels[rows].any(axis=0).sum()
    return np.unique(np.concatenate([at_most(rows[own], each) for own in labels[rows].T]))


def _separation(margins: Features, against: Mask, own: Mask) -> tuple[Features, Features]:
    """For each class, the mean margin of the rows `against` it, and how far that of its `own` rows is from it.

    With more features than rows each class shrinks to a point, so this distance is the only yardstick.
    """
    low, high = ((margins * side).sum(axis=0) / np.maximum(side.sum(axis=0), 1) for side in (against, own))
    return low, np.abs(high - low)


def _learn(
    training: TrainingSet,
    source: FeatureSource,
    method: str,
    normaliser: Normaliser,
    rows: Indices,
    labels: Mask,
    against: Mask,
) -> Discriminant:
    """Fit or resume the method on `rows`. `against` marks those that each taught class is compared with."""
    resumed = method == "ilda" and training.resumption.learnt.get(source)
    normaliser = resumed[0] if resumed else normaliser
    features = normaliser.apply(training.table.features[source][rows])
    estimator: Estimator
    if resumed:
        new = training.table.row_image(source)[rows] >= training.resumption.images
        estimator = resumed[1].partial_fit(features[new], labels[new].astype(np.int64)) if new.any() else resumed[1]
    else:
        estimator = fit_method(method, features, labels, source.per_window, training.device)
    sides = np.stack(np.broadcast_arrays(against, labels[:, 1:]), axis=2)
    count, neighbours = WINDOW_KNN if source.per_window else CELL_KNN
    references, contrast = _references(estimator.projection_.apply(features), sides, count)
    bias = np.where(contrast.any(axis=0), 0, ABSENT)
    return Discriminant(source, method, normaliser, estimator, references, neighbours, contrast, bias)


def _references(projected: Features, sides: Mask, count: int) -> tuple[Features, Features]:
    """The sets of references and their contrast. `sides` (rows, classes, 2) marks the rows against and for a class."""
    present = sides.sum(axis=0).min(axis=1) > 0
    sets: dict[bytes, int] = {}
    contrast = np.zeros((2 * len(present), len(present)))
    for taught in np.flatnonzero(present):
        for side, sign in enumerate((1, -1)):
            contrast[sets.setdefault(sides[:, taught, side].tobytes(), len(sets)), taught] = sign
    references = np.array([condense(projected[np.frombuffer(members, bool)], count) for members in sets])
    return references, contrast[: len(sets)]
