"""`V = (T + ridge I)^+ R`, kept current while rows are added to and taken from `T = D'D` and `R = D'F`."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from trainer.methods.backend import Array, identity, namespace, to_numpy, zeros
from trainer.methods.deferred import DeferredMatrix
from trainer.methods.linalg import leading_eigenpairs, squared_norms, thin_svd

RANK_CUT = 1e-12
"""Without a ridge, a direction counts if it holds this share of the scatter."""
RIDGE_RANK_CUT = 1e-26
"""With a ridge every direction is safe to keep, so only rounding is left out."""
REMOVAL_NOISE = 1e-14
MIN_REMOVAL_PIVOT = 1e-6
REFRESH_INTERVAL = 1000
MAX_BASIS_SHARE = 0.5


class RunningLeastSquares:
    """Recursive least squares, in an orthonormal basis of the rows seen so far.

    With r basis vectors a row costs O(n_features r) and the state holds as much. So one set of formulas is
    O(n_samples n_features) while features outnumber samples, and O(n_features^2) afterwards.

    Attributes
    ----------
    basis : (n_features, r), or None for the features' own axes
    scatter, inverse : DeferredMatrix (r, r), T and `(T + ridge I)^+` in that basis
    cross, solution : (r, n_targets), R and V in that basis
    peak_trace : the largest tr(T) so far, which sets the size of the rounding errors in T
    """

    def __init__(self, basis: Array | None, scatter: Array, cross: Array, ridge: float, peak_trace: float = 0) -> None:
        self.basis, self.scatter, self.cross, self.ridge = basis, DeferredMatrix(scatter), cross, ridge
        self.peak_trace = peak_trace
        self.refresh()

    @classmethod
    def from_rows(cls, rows: Array, targets: Array, ridge: float) -> Self:
        """Start from D (n_rows, n_features) and F (n_rows, n_targets)."""
        basis = None
        if rows.shape[0] < (MAX_BASIS_SHARE if ridge else 1) * rows.shape[1]:
            basis, triangle = namespace(rows).linalg.qr(rows.T)
            rows = triangle.T
        return cls(basis, rows.T @ rows, rows.T @ targets, ridge)

    def coefficients(self) -> Array:
        """V, (n_features, n_targets)."""
        return self.solution if self.basis is None else self.basis @ self.solution

    def refresh(self) -> None:
        """Solve afresh from T and R, which discards the rounding that updates have gathered."""
        xp, scatter = namespace(self.cross), self.scatter.dense()
        self.trace = float(xp.linalg.trace(scatter))
        self.peak_trace = max(self.peak_trace, self.trace)
        if self.basis is not None and self._has_outgrown_basis():
            scatter, self.cross = self.basis @ scatter @ self.basis.T, self.basis @ self.cross
            self.basis, self.scatter = None, DeferredMatrix(scatter)
        if self.ridge:
            inverse = xp.linalg.inv(scatter + self.ridge * identity(scatter, scatter.shape[0]))
        else:
            values, vectors = leading_eigenpairs(scatter, RANK_CUT, REMOVAL_NOISE * self.peak_trace)
            self.basis = vectors if self.basis is None else self.basis @ vectors
            self.cross = vectors.T @ self.cross
            unit = identity(values, values.shape[0])
            self.scatter, inverse = DeferredMatrix(unit * values), unit / values
        self.inverse, self.solution = DeferredMatrix(inverse), inverse @ self.cross
        self._updates = 0

    def add(self, rows: Array, targets: Array) -> None:
        """`T += D'D` and `R += D'F`."""
        self.trace += float(namespace(rows).sum(squared_norms(rows)))
        self.peak_trace = max(self.peak_trace, self.trace)
        n_new = self._extend_basis(rows)
        rows = self._accumulate(rows, targets, 1.0)
        if n_new and not self.ridge and rows.shape[0] == 1:
            self._solve_novel(rows, targets)
        elif n_new and (not self.ridge or self._has_outgrown_basis()):
            self.refresh()
        else:
            self._solve_dependent(rows, targets, 1.0)

    def remove(self, rows: Array, targets: Array) -> None:
        """`T -= D'D` and `R -= D'F`."""
        self.trace -= float(namespace(rows).sum(squared_norms(rows)))
        self._solve_dependent(self._accumulate(rows, targets, -1.0), targets, -1.0)

    def shift_targets(self, rows: Array, change: Array) -> None:
        """`R += D' change`."""
        rows = self._in_basis(rows)
        self.cross = self.cross + rows.T @ change
        self.solution = self.solution + self.inverse.premultiply(rows).T @ change

    def map_targets(self, mapping: Array) -> None:
        """Replace F by `F @ mapping`, which adds, drops or reorders targets."""
        self.cross, self.solution = self.cross @ mapping, self.solution @ mapping

    def rescale(self, factor: Array, ridge: float) -> None:
        """Replace D by `D * factor`, for a factor (n_features,), and change the ridge."""
        scatter = self.scatter.dense()
        if self.basis is None:
            scatter, self.cross = factor[:, None] * scatter * factor, factor[:, None] * self.cross
        else:
            self.basis, triangle = namespace(factor).linalg.qr(factor[:, None] * self.basis)
            scatter, self.cross = triangle @ scatter @ triangle.T, triangle @ self.cross
        self.scatter, self.ridge, self.peak_trace = DeferredMatrix(scatter), ridge, 0.0
        self.refresh()

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """The state without what `refresh` rebuilds, and with one triangle of T."""
        scatter = to_numpy(self.scatter.dense())
        arrays = {"scatter": scatter[np.triu_indices(len(scatter))], "cross": self.cross, "penalty": self.ridge}
        arrays |= {"peak_trace": self.peak_trace} | ({} if self.basis is None else {"basis": self.basis})
        return {name: to_numpy(value) for name, value in arrays.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """The inverse of `to_arrays`."""
        cross = arrays["cross"]
        scatter, upper = np.zeros((len(cross), len(cross))), np.triu_indices(len(cross))
        scatter[upper] = scatter.T[upper] = arrays["scatter"]
        return cls(arrays.get("basis"), scatter, cross, float(arrays["penalty"]), float(arrays["peak_trace"]))

    def _has_outgrown_basis(self) -> bool:
        """Whether the features' own axes would be smaller. Without a ridge the basis must stay: it holds the rank."""
        return self.ridge > 0 and self.basis is not None and self.basis.shape[1] > MAX_BASIS_SHARE * self.basis.shape[0]

    def _in_basis(self, rows: Array) -> Array:
        return rows if self.basis is None else rows @ self.basis

    def _accumulate(self, rows: Array, targets: Array, sign: float) -> Array:
        rows = self._in_basis(rows)
        self.scatter.add(rows, rows if sign > 0 else -rows)
        self.cross = self.cross + rows.T @ (sign * targets)
        return rows

    def _extend_basis(self, rows: Array) -> int:
        """Add the directions of `rows` that the basis lacks, and return how many."""
        basis, xp = self.basis, namespace(rows)
        if basis is None or basis.shape[1] == basis.shape[0]:
            return 0
        cut = RIDGE_RANK_CUT if self.ridge else RANK_CUT
        outside = rows - (rows @ basis) @ basis.T
        outside -= (outside @ basis) @ basis.T  # the first pass leaves rounding errors inside the span
        new = thin_svd(outside, floor=(cut * self.peak_trace) ** 0.5)[2]
        count = new.shape[1]
        if count:
            self.basis = xp.concat([basis, xp.linalg.qr(new - basis @ (basis.T @ new))[0]], axis=1)
            self.scatter.grow(count)
            self.inverse.grow(count, 1 / self.ridge if self.ridge else 0.0)
            padding = zeros(rows, count, self.cross.shape[1])
            self.cross, self.solution = xp.concat([self.cross, padding]), xp.concat([self.solution, padding])
        return count

    def _solve_dependent(self, rows: Array, targets: Array, sign: float) -> None:
        """Woodbury's identity, for rows inside the span. Falls back on `refresh` where that is cheaper or safer."""
        xp = namespace(rows)
        self._updates += 1
        if rows.shape[0] > rows.shape[1] or self._updates >= REFRESH_INTERVAL:
            self.refresh()
            return
        solved = self.inverse.premultiply(rows)
        pivots, vectors = xp.linalg.eigh(identity(rows, rows.shape[0]) + sign * (solved @ rows.T))
        if float(pivots[0]) < MIN_REMOVAL_PIVOT:  # the removal empties a direction, or nearly
            self.refresh()
            return
        root = (vectors / xp.sqrt(pivots)).T
        half_gain = root @ solved  # used on both sides, it keeps the inverse symmetric
        self.solution = self.solution + half_gain.T @ (sign * root @ (targets - rows @ self.solution))
        self.inverse.add(half_gain, -sign * half_gain)

    def _solve_novel(self, row: Array, target: Array) -> None:
        """The pseudo-inverse's update for one row that has just brought the last basis vector."""
        xp = namespace(row)
        gain = xp.zeros_like(row)
        gain[0, -1] = 1 / row[0, -1]
        solved = self.inverse.premultiply(row)
        self.solution = self.solution + gain.T @ (target - row @ self.solution)
        self.inverse.add(xp.concat([(1 + solved @ row.T) * gain - solved, -gain]), xp.concat([gain, solved]))
