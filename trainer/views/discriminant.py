"""The discriminant view: project, then compare the distances to each class's nearest references."""

from dataclasses import dataclass, replace

import numpy as np

from trainer.features.table import Features, Mask
from trainer.views.condensing import condense, squared_distances
from trainer.views.methods import Estimator
from trainer.views.novelty import spread_of

REFERENCES = 8
NEIGHBOURS = 5
ABSENT = -1e6
"""The margin of a class that had no samples."""


@dataclass(frozen=True)
class Sphere:
    """Standardises rows and gives them length 1, so that how a window differs counts for more than how much."""

    mean: Features
    scale: Features

    @classmethod
    def around(cls, rows: Features) -> "Sphere":
        """Centred on `rows`."""
        return cls(rows.mean(axis=0), spread_of(rows))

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
    sphere: Sphere | None
    estimator: Estimator
    references: Features
    """(sets, REFERENCES, components)."""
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
        projected = self.estimator.projection_.apply(self.sphere.apply(rows) if self.sphere else rows)
        distances = squared_distances(projected, np.concatenate(self.references)).reshape(len(rows), -1, REFERENCES)
        return np.sort(distances, axis=2)[:, :, :NEIGHBOURS].mean(axis=2) @ self.contrast + self.bias

    def evidence(self, rows: Features) -> Features:
        """(rows,): the evidence for the likeliest class."""
        return self.margins(rows).max(axis=1)

    def rescaled(self, centre: float | Features, spread: float | Features) -> "Discriminant":
        """With `(margins - centre) / spread` as its margins."""
        return replace(self, contrast=self.contrast / spread, bias=(self.bias - centre) / spread)


def add_references(
    source: str, method: str, sphere: Sphere | None, estimator: Estimator, rows: Features, sides: Mask
) -> Discriminant:
    """The view of a fitted estimator. `sides` (rows, classes, 2) marks the rows against and for each class."""
    projected = estimator.projection_.apply(rows)
    present = sides.sum(axis=0).min(axis=1) > 0
    sets: dict[bytes, int] = {}
    contrast = np.zeros((2 * len(present), len(present)))
    for taught in np.flatnonzero(present):
        for side, sign in enumerate((1, -1)):
            contrast[sets.setdefault(sides[:, taught, side].tobytes(), len(sets)), taught] = sign
    references = np.array([condense(projected[np.frombuffer(members, bool)], REFERENCES) for members in sets])
    bias = np.where(present, 0, ABSENT)
    return Discriminant(source, method, sphere, estimator, references, contrast[: len(sets)], bias)
