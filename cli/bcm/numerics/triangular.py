"""Products, triangular systems and Cholesky factors, of matrices whose last axis is the draws."""

from collections.abc import Callable

import numpy as np

from bcm.numerics.arrays import Array
from bcm.numerics.special import cholesky, diagonal

_JITTERS = (1e-12, 1e-10, 1e-8)
"""Chosen: from a few thousand roundings of a double, up to the square root of one."""


def _each_draw(operation: Callable[[Array, Array], Array]) -> Callable[[Array, Array], Array]:
    """Of a matrix and a vector or a matrix. One matrix that serves all draws of a vector is used once."""

    def compute(matrix: Array, other: Array) -> Array:
        if other.ndim == 2 and matrix.shape[-1] == 1:
            return operation(matrix[..., 0], other)
        columns = other if other.ndim == 3 else other[:, None]
        result = np.moveaxis(
            operation(*(np.ascontiguousarray(np.moveaxis(x, -1, 0)) for x in (matrix, columns))), 0, -1
        )
        return result if other.ndim == 3 else result[:, 0]

    return compute


def _substituted(lower: Array, right: Array) -> Array:
    """Solves a lower triangular system by halves. NumPy has no solver for one, and SciPy is slow to import."""
    if (half := lower.shape[-1] // 2) < 16:
        return np.linalg.solve(np.where(np.isfinite(lower), lower, np.eye(lower.shape[-1])), right)
    top = _substituted(lower[..., :half, :half], right[..., :half, :])
    rest = _substituted(lower[..., half:, half:], right[..., half:, :] - lower[..., half:, :half] @ top)
    return np.concatenate([top, rest], axis=-2)


solve_lower = _each_draw(_substituted)
multiply = _each_draw(np.matmul)


def solve_transposed(lower: Array, right: Array) -> Array:
    return solve_lower(lower.swapaxes(0, 1)[::-1, ::-1].copy(), right[::-1].copy())[::-1]


def forgiving_cholesky(matrix: Array, size: Array | None = None) -> Array:
    """Of a covariance that rounding may have left just short of positive definite. `size` is its scale."""
    root = cholesky(matrix)
    for jitter in _JITTERS:
        if np.isfinite(diagonal(root)).all():
            break
        root = cholesky(
            matrix + np.eye(len(matrix))[..., None] * jitter * (diagonal(matrix).max(axis=0) if size is None else size)
        )
    return root
