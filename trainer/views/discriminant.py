"""The discriminant view: project, then compare the distances to each class's nearest references."""

from dataclasses import dataclass, replace

import numpy as np

from trainer.descriptors.descriptor import POOLED
from trainer.features.table import Features, Mask
from trainer.views.condensing import condense, squared_distances
from trainer.views.methods import Estimator
from trainer.views.novelty import spread_of

POOLED_KNN, CELL_KNN = (8, 5), (4, 1)
"""References a class, and neighbours among them. More did no better on cells, where the search runs 256 times."""
ABSENT = -1e6
"""The margin of a class that had no samples."""


@dataclass(frozen=True)
class Sphere:
    """Standardises rows and draws long ones in to length 1, so that how a row differs counts for more than how much."""

    mean: Features
    scale: Features

    @classmethod
    def around(cls, rows: Features) -> "Sphere":
        """Centred on `rows`."""
        return cls(rows.mean(axis=0), spread_of(rows))

    def enclosing(self, rows: Features, room: float) -> "Sphere":
        """Widened, so that only rows `room` times as long as the usual one of `rows` are drawn in much."""
        length = np.median(np.linalg.norm((rows - self.mean) / self.scale, axis=1))
        return replace(self, scale=self.scale * max(room * length, 1))

    def apply(self, rows: Features) -> Features:
        """(rows, features)."""
        standard = (rows - self.mean) / self.scale
        return standard / np.sqrt(np.einsum("ij,ij->i", standard, standard) + 1)[:, None]


@dataclass(frozen=True)
class Discriminant:
    """Margins are `distances @ contrast + bias`, of the mean squared distances to each set's nearest references.

    Vote shares would be too coarse to set a threshold on, and a ratio of distances falls again far from all
    references. A difference keeps rising.
    """

    source: str
    method: str
    sphere: Sphere
    estimator: Estimator
    references: Features
    """(sets, references, components)."""
    neighbours: int
    contrast: Features
    """(sets, taught classes)."""
    bias: Features

    @property
    def name(self) -> str:
        """The prefix of its initializers."""
        return self.source

    @property
    def key(self) -> tuple[str, str]:
        """What tells it from the model's other views."""
        return self.source, self.method

    def margins(self, rows: Features) -> Features:
        """(rows, taught classes): the evidence for each."""
        projected = self.estimator.projection_.apply(self.sphere.apply(rows))
        distances = squared_distances(projected, np.concatenate(self.references)).reshape(
            len(rows), *self.references.shape[:2]
        )
        return np.sort(distances, axis=2)[:, :, : self.neighbours].mean(axis=2) @ self.contrast + self.bias

    def evidence(self, rows: Features) -> Features:
        """(rows,): the evidence for the likeliest class."""
        return self.margins(rows).max(axis=1)

    def rescaled(self, centre: float | Features, spread: float | Features) -> "Discriminant":
        """With `(margins - centre) / spread` as its margins."""
        return replace(self, contrast=self.contrast / spread, bias=(self.bias - centre) / spread)

    def regressed(self, margins: Features, labels: Mask) -> "Discriminant":
        """For labels that are each decided alone: the least-squares mix of its `margins` that is positive for `labels`.

        As in MIML-kNN, this learns how common each label is, and which go together.
        """
        present = self.contrast.any(axis=0)
        design = np.column_stack([margins * present, np.ones(len(margins))])
        mix = np.linalg.lstsq(design, labels - 0.5, rcond=1e-6)[0]
        return replace(self, contrast=self.contrast @ mix[:-1], bias=self.bias * present @ mix[:-1] + mix[-1])


def add_references(
    source: str, method: str, sphere: Sphere, estimator: Estimator, rows: Features, sides: Mask
) -> Discriminant:
    """The view of a fitted estimator. `sides` (rows, classes, 2) marks the rows against and for each class."""
    projected = estimator.projection_.apply(rows)
    present = sides.sum(axis=0).min(axis=1) > 0
    count, neighbours = POOLED_KNN if source == POOLED else CELL_KNN
    sets: dict[bytes, int] = {}
    contrast = np.zeros((2 * len(present), len(present)))
    for taught in np.flatnonzero(present):
        for side, sign in enumerate((1, -1)):
            contrast[sets.setdefault(sides[:, taught, side].tobytes(), len(sets)), taught] = sign
    references = np.array([condense(projected[np.frombuffer(members, bool)], count) for members in sets])
    bias = np.where(present, 0, ABSENT)
    return Discriminant(source, method, sphere, estimator, references, neighbours, contrast[: len(sets)], bias)
