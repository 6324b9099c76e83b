"""A square matrix that takes low-rank updates cheaply."""

from trainer.methods.backend import Array, identity, namespace, zeros

MAX_PENDING_RANK = 32


class DeferredMatrix:
    """`base + left' right`. Updates wait as rows of the two factors, and are folded in many at a time.

    Writing a rank-one update into the matrix costs several times more than multiplying a vector by it.
    """

    def __init__(self, base: Array) -> None:
        self._base = base
        self._left = self._right = zeros(base, 0, base.shape[0])

    def add(self, left: Array, right: Array) -> None:
        """Add `left' right`, for factors (rank, size)."""
        xp = namespace(left)
        if left.shape[0] >= MAX_PENDING_RANK:
            self._base = self._base + left.T @ right
            return
        self._left, self._right = xp.concat([self._left, left]), xp.concat([self._right, right])
        if self._left.shape[0] >= MAX_PENDING_RANK:
            self.dense()

    def premultiply(self, rows: Array) -> Array:
        """`rows @ matrix`."""
        return rows @ self._base + (rows @ self._left.T) @ self._right

    def dense(self) -> Array:
        """The matrix, with every update folded in."""
        if self._left.shape[0]:
            self._base = self._base + self._left.T @ self._right
            self._left = self._right = zeros(self._base, 0, self._base.shape[0])
        return self._base

    def grow(self, count: int, diagonal: float = 0.0) -> None:
        """Append `count` rows and columns, which are zero but for their `diagonal`."""
        old = self.dense()
        size = old.shape[0]
        self._base = zeros(old, size + count, size + count)
        self._base[:size, :size] = old
        self._base[size:, size:] = diagonal * identity(old, count)
        self._left = self._right = zeros(old, 0, size + count)
