"""The linear algebra that the methods share, written against the array API standard."""

from collections.abc import Iterator

import numpy as np

from trainer.methods.backend import Array, Floats, beside, namespace, to_numpy

CPU_BLOCK_ELEMENTS = 2**17  # 1 MiB of float64, which stays in cache
GPU_BLOCK_ELEMENTS = 2**26


def row_blocks(array: Array, elements_per_row: int, min_rows: int = 1) -> Iterator[slice]:
    """Slices that cover the array's rows, sized for work that needs `elements_per_row` of memory for each."""
    budget = CPU_BLOCK_ELEMENTS if isinstance(array, np.ndarray) else GPU_BLOCK_ELEMENTS
    step, n_rows = max(budget // max(elements_per_row, 1), min_rows), array.shape[0]
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


def take_rows(array: Array, indices: Array) -> Array:
    """The rows at `indices`, a 1-D numpy array."""
    return namespace(array).take(array, beside(array, indices), axis=0)


def squared_norms(array: Array, axis: int = -1) -> Array:
    """Sums of squares of a matrix's rows (axis -1) or columns (axis 0)."""
    if isinstance(array, np.ndarray):
        return np.einsum("ij,ij->j" if axis == 0 else "ij,ij->i", array, array)  # no temporary
    return namespace(array).sum(array * array, axis=axis)


def median(array: Array) -> Array:
    """The median of each column."""
    xp, n_rows = namespace(array), array.shape[0]
    ordered = xp.sort(array.T, axis=1, stable=False)
    return (ordered[:, (n_rows - 1) // 2] + ordered[:, n_rows // 2]) / 2


def leading_eigenpairs(symmetric: Array, relative_cut: float = 0.0, floor: float = 0.0) -> tuple[Array, Array]:
    """Eigenvalues above both `relative_cut` times the largest and `floor`, descending; their vectors as columns."""
    xp = namespace(symmetric)
    values, vectors = xp.linalg.eigh(symmetric)
    found = to_numpy(values)
    kept = np.flatnonzero(found > max(relative_cut * found.max(initial=0.0), floor))[::-1].copy()
    return take_rows(values, kept), xp.take(vectors, beside(vectors, kept), axis=1)


def thin_svd(matrix: Array, relative_cut: float = 0.0, floor: float = 0.0) -> tuple[Array, Array, Array]:
    """(U, s, V) with `matrix = U diag(s) V'`, less the singular values under either limit."""
    xp = namespace(matrix)
    wide = matrix.shape[0] < matrix.shape[1]  # LAPACK is faster on the tall form
    left, values, right = xp.linalg.svd(matrix.T if wide else matrix, full_matrices=False)
    rank = int(xp.count_nonzero(values > max(relative_cut * float(values[0]), floor)))
    left, right = left[:, :rank], right.T[:, :rank]
    return (right, values[:rank], left) if wide else (left, values[:rank], right)


def unit_columns(matrix: Array) -> Array:
    """The matrix with each column scaled to length 1."""
    return matrix / namespace(matrix).sqrt(squared_norms(matrix, axis=0))


def column_signs(matrix: Floats) -> Floats:
    """The +1 or -1 that makes each column's largest entry positive, so that eigenvectors are reproducible."""
    largest = matrix[np.abs(matrix).argmax(axis=0), np.arange(matrix.shape[1])]
    return np.where(largest < 0, -1.0, 1.0)


def smallest(values: Array, count: int) -> Array:
    """Indices (rows, count) of each row's smallest values, ascending, ties by lowest index. Overwrites `values`."""
    if not isinstance(values, np.ndarray):
        return namespace(values).argsort(values, axis=1, stable=True)[:, :count]
    # A few vectorised passes beat a stable sort many times over, and a partition would break ties arbitrarily.
    rows, found = np.arange(len(values)), np.empty((len(values), count), np.intp)
    for rank in range(count):
        found[:, rank] = best = values.argmin(axis=1)
        values[rows, best] = np.inf
    return found
