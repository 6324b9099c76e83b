"""Weighted means and spreads of labelled samples, and how a block of samples changes them."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from trainer.methods.backend import Array, Floats, beside, namespace
from trainer.methods.linalg import squared_norms
from trainer.methods.scaling import ROUNDING


@dataclass(frozen=True)
class Moments:
    """Totals over a set of samples.

    Attributes
    ----------
    n_samples, weight : their number and total weight
    mean, spread : (n_features,), the mean and the sum of squared deviations from it
    class_count, class_weight : (n_classes,), each class's samples and the sum of their weighted targets
    """

    n_samples: int
    weight: float
    mean: Array
    spread: Array
    class_count: NDArray[np.int64]
    class_weight: Floats

    def with_classes(self, mapping: NDArray[np.bool_]) -> "Moments":
        """The same totals under a `mapping` (n_classes, n_new_classes) that adds, drops or reorders classes."""
        counts, weights = self.class_count @ mapping, self.class_weight @ mapping
        return Moments(self.n_samples, self.weight, self.mean, self.spread, counts, weights)


@dataclass(frozen=True)
class Block:
    """Samples as centred, weighted `rows` D and `targets` F, so that T = D'D and R = D'F; and their `moments`."""

    rows: Array
    targets: Array
    moments: Moments

    @classmethod
    def of(cls, X: Array, targets: Floats, weights: Floats) -> Self:
        """From X (n_samples, n_features), targets (n_samples, n_classes) and positive weights (n_samples,)."""
        weight, class_weight, root = float(weights.sum()), weights @ targets, np.sqrt(weights)[:, None]
        rows = X - X[0, :]  # which leaves a constant feature exactly 0
        shift = beside(X, weights / weight) @ rows
        rows -= shift
        if (weights != 1).any():
            rows *= beside(X, root)
        counts = np.count_nonzero(targets, axis=0)
        moments = Moments(len(weights), weight, X[0, :] + shift, squared_norms(rows, axis=0), counts, class_weight)
        return cls(rows, beside(X, root * (targets - class_weight / weight)), moments)

    def merged_into(self, old: Moments, sign: int) -> "Block":
        """The rows by which T and R grow (sign 1) or shrink (sign -1), with the moments after that change."""
        xp, own = namespace(self.rows), self.moments
        weight = old.weight + sign * own.weight
        gap = own.mean - old.mean
        root = math.sqrt(old.weight * own.weight / weight)
        rows = root * gap[None, :]
        targets = beside(rows, root * (own.class_weight / own.weight - old.class_weight / old.weight)[None, :])
        spread = old.spread + sign * (own.spread + rows[0, :] ** 2)
        if own.n_samples > 1:  # one centred sample is all zeros
            rows, targets = xp.concat([self.rows, rows]), xp.concat([self.targets, targets])
        counts = old.class_count + sign * own.class_count
        moments = Moments(
            old.n_samples + sign * own.n_samples,
            weight,
            old.mean + (sign * own.weight / weight) * gap,
            xp.where(spread > ROUNDING * old.spread, spread, 0.0),
            counts,
            np.where(counts > 0, old.class_weight + sign * own.class_weight, 0.0),
        )
        return Block(rows, targets, moments)
