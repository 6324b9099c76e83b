"""What every method learns, as plain arrays."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from trainer.methods.backend import Array, Floats, beside, is_foreign, namespace, to_numpy
from trainer.methods.kernel import Kernel
from trainer.methods.linalg import row_blocks

_ARRAYS = ("mean", "scale", "matrix", "bias")


@dataclass(frozen=True, eq=False)
class Projection:
    """`z @ matrix + bias` with `z = (x - mean) / scale`; with a kernel, `kernel(z, landmarks) @ matrix + bias`.

    Attributes
    ----------
    mean, scale : (n_features,) float64
    matrix : (n_features, n_components) float64, or (n_landmarks, n_components) with a kernel
    bias : (n_components,) float64
    kernel : Kernel or None
    landmarks : (n_landmarks, n_features) float64, already standardised; None without a kernel
    """

    mean: Floats
    scale: Floats
    matrix: Floats
    bias: Floats
    kernel: Kernel | None = None
    landmarks: Floats | None = None

    def __post_init__(self) -> None:
        for name in self._array_names():
            object.__setattr__(self, name, np.array(to_numpy(getattr(self, name)), np.float64, order="C"))
        if (self.kernel is None) != (self.landmarks is None):
            raise ValueError("A projection takes a kernel together with its landmarks, or neither.")
        n_inputs = self.n_features if self.landmarks is None else len(self.landmarks)
        shapes = {name: getattr(self, name).shape for name in self._array_names()}
        row = (self.n_features,)
        expected = [row, row, (n_inputs, self.n_components), (self.n_components,), (n_inputs, *row)]
        if list(shapes.values()) != expected[: len(shapes)]:
            raise ValueError(f"The arrays of this projection do not fit together: {shapes}. Fit the method again.")

    @property
    def n_features(self) -> int:
        """The width of the input."""
        return self.mean.size

    @property
    def n_components(self) -> int:
        """The width of the output."""
        return self.bias.size

    def apply(self, X: Array) -> Array:
        """Project (n_samples, n_features) to float64 (n_samples, n_components), in X's library and on its device."""
        X = X if is_foreign(X) else np.asarray(X)
        if X.ndim != 2 or X.shape[1] != self.n_features:
            raise ValueError(f"X has shape {X.shape}, but the projection takes (n_samples, {self.n_features}).")
        xp = namespace(X)
        mean, scale, matrix, bias = (beside(X, getattr(self, name)) for name in _ARRAYS)
        landmarks = None if self.landmarks is None else beside(X, self.landmarks)
        linear = matrix / scale[:, None] if self.kernel is None else None
        parts = [matrix[:0, :]]
        for block in row_blocks(X, max(self.n_features, matrix.shape[0]), min_rows=256):
            rows = xp.astype(X[block, :], xp.float64)
            rows -= mean
            parts.append(rows @ linear if self.kernel is None else self.kernel(rows / scale, landmarks) @ matrix)
        return xp.concat(parts) + bias

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """A flat dict of numeric and string arrays, which `np.savez` stores without pickle."""
        arrays = {name: getattr(self, name) for name in self._array_names()}
        if self.kernel is not None:
            arrays |= {"kernel": self.kernel.name, "gamma": self.kernel.gamma, "degree": self.kernel.degree}
        return {name: np.asarray(value) for name, value in arrays.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """The inverse of `to_arrays`. Raises ValueError if an array is missing or misshapen."""
        try:
            mean, scale, matrix, bias = (arrays[name] for name in _ARRAYS)
            if "kernel" not in arrays:
                return cls(mean, scale, matrix, bias)
            kernel = Kernel(str(arrays["kernel"]), float(arrays["gamma"]), int(arrays["degree"]))
            return cls(mean, scale, matrix, bias, kernel, arrays["landmarks"])
        except KeyError as error:
            raise ValueError(f"The stored projection lacks {error}. Fit the method again.") from error

    def _array_names(self) -> tuple[str, ...]:
        return _ARRAYS if self.landmarks is None else (*_ARRAYS, "landmarks")
