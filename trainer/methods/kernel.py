"""The kernels of KCCA."""

from dataclasses import dataclass

from trainer.methods.backend import Array, namespace
from trainer.methods.linalg import squared_norms

KERNELS = ("rbf", "poly")


@dataclass(frozen=True)
class Kernel:
    """`exp(-gamma |x - y|^2)` if `name` is "rbf", and `(gamma x'y + 1)^degree` if it is "poly"."""

    name: str
    gamma: float
    degree: int = 2

    def __post_init__(self) -> None:
        if self.name not in KERNELS:
            raise ValueError(f"{self.name!r} is not a kernel. Choose {' or '.join(KERNELS)}.")

    def __call__(self, rows: Array, landmarks: Array) -> Array:
        """The kernel matrix, (n_rows, n_landmarks)."""
        products = rows @ landmarks.T
        if self.name == "poly":
            products *= self.gamma
            products += 1.0
            return products**self.degree
        products *= 2 * self.gamma
        products -= self.gamma * squared_norms(rows)[:, None]
        products -= self.gamma * squared_norms(landmarks)
        return namespace(rows).exp(products)
