"""Fitting every view of a table, from labels that say only which image shows which defect."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from trainer.descriptors.descriptor import HUE, LEVEL, POOLED
from trainer.features.table import WINDOW_SOURCES, Features, Indices, Mask, Table, at_most, starts_of, strongest
from trainer.labels.example import Classes
from trainer.methods import ILDA
from trainer.views.discriminant import Discriminant, Sphere, add_references
from trainer.views.exemplars import find_exemplars
from trainer.views.methods import fit_method, methods_for
from trainer.views.novelty import Novelty, fit_novelty

View = Novelty | Discriminant
Views = list[View]
Plan = Sequence[tuple[str, str]]
"""The discriminants to fit, as (source, method)."""

HARD_CELLS = 12
"""The most novel cells of a good take show what is unusual, yet no defect."""
GROSS = 1.5
"""Cells this many times farther out than those are toned down, or a fit would spend itself on the gross defects."""
MAX_TYPICAL = 6000
MAX_ROWS = 1200
"""Of each kind of row that a method is given."""


@dataclass(frozen=True)
class Resumption:
    """ILDA views by source, which have learnt from the first `images` of the table and need only the rest."""

    images: int = 0
    learnt: Mapping[str, tuple[Sphere, ILDA]] = field(default_factory=dict)


def plan_for(table: Table, method: str) -> Plan:
    """The candidates under `--method` for each source that a discriminant looks at."""
    sources = [source for source in table.features if source not in (LEVEL, HUE)]
    return [(source, name) for source in sources for name in methods_for(source, method, table.multi_label)]


def fit_views(
    table: Table,
    classes: Classes,
    plan: Plan,
    images: Mask | None = None,
    device: str = "cpu",
    resumption: Resumption | None = None,
) -> Views:
    """The novelty views and the `plan`, learnt from the chosen `images`. A discriminant with no basis is left out."""
    chosen = np.ones(len(table.images), bool) if images is None else images
    fitter = _Fitter(table, classes, chosen, device, resumption or Resumption())
    discriminants = (fitter.discriminant(source, method) for source, method in plan)
    return [*fitter.novelties, *filter(None, discriminants)]


class _Fitter:
    def __init__(self, table: Table, classes: Classes, chosen: Mask, device: str, resumption: Resumption) -> None:
        self._table, self._device, self._resumption = table, device, resumption
        self._has_good = classes.good is not None
        self._labels = table.carries([classes.good, *classes.taught]) & chosen[:, None]
        """(images, classes), with the good class first."""
        self._novelty: dict[str, Features] = {}
        self.novelties = [self._fit_novelty(name) for name in table.features if self._has_good and name != POOLED]

    def discriminant(self, source: str, method: str) -> Discriminant | None:
        """None if the chosen images do not have two classes that differ."""
        if self._labels.any(axis=0).sum() < 2:
            return None
        try:
            return self._pooled_view(method) if source == POOLED else self._cell_view(source, method)
        except ValueError:  # the methods' word for classes that coincide
            return None

    def _fit_novelty(self, source: str) -> Novelty:
        rows = self._table.features[source]
        typical = rows[at_most(self._good_rows(source, typical=True), MAX_TYPICAL)]
        novelty = fit_novelty(source, typical)
        self._novelty[source] = novelty.evidence(rows)
        return novelty.covering(rows[self._hard_rows(source)])

    def _row_labels(self, source: str) -> Mask:
        """(rows, classes); all False for a row that is not to be learnt from."""
        labels = self._labels[self._table.row_image(source)]
        return labels & ~self._table.mirrored[self._table.window_take, None] if source in WINDOW_SOURCES else labels

    def _good_rows(self, source: str, typical: bool) -> Indices:
        good = self._row_labels(source)[:, 0]
        return np.flatnonzero(good & self._table.typical if typical and source not in WINDOW_SOURCES else good)

    def _hard_rows(self, source: str) -> Indices:
        novelty = self._novelty[source]
        rows = strongest(self._good_rows(source, typical=False), self._table.row_take(source), novelty, HARD_CELLS)
        return rows[np.argsort(-novelty[rows], kind="stable")[:MAX_ROWS]]

    def _cell_view(self, source: str, method: str) -> Discriminant:
        table, features = self._table, self._table.features[source]
        typical = at_most(self._good_rows(source, typical=True), MAX_ROWS)
        whiten = next(view.whiten for view in self.novelties if view.source == source)
        defects = find_exemplars(
            table, self._row_labels(source)[:, 1:], self._suspicion, lambda cells: whiten(features[cells])
        )
        by_class = [np.concatenate([typical, self._hard_rows(source)]), *defects]
        labels = np.eye(len(by_class), dtype=bool).repeat([len(rows) for rows in by_class], axis=0)
        sphere = Sphere.around(features[typical]).enclosing(features[by_class[0][len(typical) :]], GROSS)
        view = self._learn(source, method, np.concatenate(by_class), labels, sphere)
        # Good cells give a yardstick that stays the same from fold to fold, whatever defects a fold has.
        margins = view.margins(features[typical])
        present = view.contrast.any(axis=0)
        return view.rescaled(margins.mean(axis=0) * present, margins.std(axis=0) + np.where(present, 1e-12, 1))

    def _pooled_view(self, method: str) -> Discriminant:
        table = self._table
        labels = self._row_labels(POOLED)
        rows = np.flatnonzero(labels[:, 1:].any(axis=1))
        if self._has_good:
            rows = strongest(rows, table.window_take, self._window_suspicion(), 1)
        if len(rows) > MAX_ROWS:
            share = MAX_ROWS // labels[rows].any(axis=0).sum()
            rows = np.unique(np.concatenate([at_most(rows[own], share) for own in labels[rows].T]))
        rows = np.concatenate([at_most(self._good_rows(POOLED, typical=False), MAX_ROWS // 2), rows])
        view = self._learn(POOLED, method, rows, labels[rows], Sphere.around(table.features[POOLED][rows]))
        # With more features than rows each class shrinks to a point, so the yardstick is the distance between them.
        margins, own = view.margins(table.features[POOLED][rows]), labels[rows, 1:]
        if not self._has_good and (own.sum(axis=1) > 1).any():
            return view.regressed(margins, own)
        against = labels[rows, :1] if self._has_good else ~own
        low, high = ((margins * side).sum(axis=0) / np.maximum(side.sum(axis=0), 1) for side in (against, own))
        present = view.contrast.any(axis=0)
        if self._has_good:
            return view.rescaled(low * present, np.where(present, np.abs(high - low) + 1e-12, 1))
        return view.rescaled(0.0, np.abs(high - low)[present].mean() + 1e-12)

    @cached_property
    def _suspicion(self) -> Features:
        """How likely each cell is to show its image's defect: the sum of its novelties, in good cells' deviations.

        All sources learn from the same cells, so one that sees a defect shows the others where to look.
        """
        suspicion = np.zeros(len(self._table.cell_window))
        for source in sorted(self._novelty.keys() - {LEVEL, HUE}):
            usual = self._novelty[source][self._good_rows(source, typical=True)]
            suspicion += (self._novelty[source] - usual.mean()) / (usual.std() + 1e-12)
        return suspicion

    def _window_suspicion(self) -> Features:
        table = self._table
        return np.maximum.reduceat(np.where(table.candidate, self._suspicion, -np.inf), starts_of(table.cell_window))

    def _learn(self, source: str, method: str, rows: Indices, labels: Mask, sphere: Sphere) -> Discriminant:
        resumed = method == "ilda" and self._resumption.learnt.get(source)
        sphere = resumed[0] if resumed else sphere
        features = sphere.apply(self._table.features[source][rows])
        if resumed:
            new = self._table.row_image(source)[rows] >= self._resumption.images
            estimator = resumed[1].partial_fit(features[new], labels[new].astype(np.int64)) if new.any() else resumed[1]
        else:
            estimator = fit_method(method, features, labels, source == POOLED, self._device)
        own = labels[:, 1:]
        if self._has_good:
            against = np.broadcast_to(labels[:, :1], own.shape)
        else:  # single labels compete with each other, so they share a baseline; several are each judged alone
            against = ~own if (own.sum(axis=1) > 1).any() else np.ones_like(own)
        return add_references(source, method, sphere, estimator, features, np.stack([against, own], axis=2))
