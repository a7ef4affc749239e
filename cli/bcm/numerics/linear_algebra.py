"""Matrices. Unless said otherwise there is one for each draw, as (row, column, draw)."""

from collections.abc import Callable

import numpy as np

from bcm.numerics.arrays import Array

_ASYMMETRY = 1e-8
"""Stan's own tolerance for a symmetric matrix."""
_JITTERS = (1e-12, 1e-10, 1e-8)
"""Relative to the variances: chosen to span rounding error, up to its square root."""
_MOST_BY_COLUMNS = 8
"""Of rows. Chosen: up to about this, a step for each column beats a call for each draw."""
_FEWEST_SUBSTITUTED = 32
"""Of rows. Chosen: below about this, one general solve of all the draws beats a triangular one for each."""


def symmetrised(matrix: Array) -> Array:
    """Of one matrix that rounding has left asymmetric. A vector comes back as it is."""
    return (matrix + matrix.T) / 2


def square_root_of(columns: Array) -> Array:
    """A lower triangular L with L L' = C C', for each C of (..., row, column), without forming the product."""
    return np.linalg.qr(columns.mT).R.mT


def diagonal(matrix: Array) -> Array:
    return np.einsum("kks->ks", matrix)


def times_own_transpose(matrix: Array) -> Array:
    return np.einsum("iks,jks->ijs", matrix, matrix)


def factor_in_place(columns: Array) -> Array:
    """The first columns of Cholesky factors, from those of the matrices, as (row, column, ...)."""
    for k in range(columns.shape[1]):
        column = columns[k:, k]
        if k:
            column -= np.einsum("rk...,k...->r...", columns[k:, :k], columns[k, :k])
            columns[:k, k] = 0
        column /= np.sqrt(column[0])
    return columns


def cholesky(matrix: Array) -> Array:
    """NaN for the draws that are not symmetric and positive definite."""
    with np.errstate(all="ignore"):
        root = factor_in_place(matrix.astype(float)) if len(matrix) <= _MOST_BY_COLUMNS else _by_lapack(matrix)
        is_skew = (np.abs(matrix - matrix.swapaxes(0, 1)) > _ASYMMETRY).any(axis=(0, 1))
    root[..., is_skew | np.isnan(diagonal(root)).any(axis=0)] = np.nan
    return root


def _by_lapack(matrix: Array) -> Array:
    try:
        return np.moveaxis(np.linalg.cholesky(np.moveaxis(matrix, -1, 0)), 0, -1)
    except np.linalg.LinAlgError:  # which does not say for which draws
        if matrix.shape[-1] == 1:
            return np.full(matrix.shape, np.nan)
        return np.concatenate([_by_lapack(half) for half in np.array_split(matrix, 2, axis=-1)], axis=-1)


def forgiving_cholesky(matrix: Array, size: Array | None = None) -> Array:
    """Of a covariance that rounding may have left just short of positive definite. `size` is its scale."""
    root = cholesky(matrix)
    for jitter in _JITTERS:
        if np.isfinite(diagonal(root)).all():
            break
        scale = diagonal(matrix).max(axis=0) if size is None else size
        root = cholesky(matrix + np.eye(len(matrix))[..., None] * jitter * scale)
    return root


def _each_draw(operation: Callable[[Array, Array], Array]) -> Callable[[Array, Array], Array]:
    """Of a matrix and a vector or a matrix. One matrix that serves all draws of a vector is used once."""

    def compute(matrix: Array, other: Array) -> Array:
        if other.ndim == 2 and matrix.shape[-1] == 1:
            return operation(matrix[None, ..., 0], other[None])[0]
        columns = other if other.ndim == 3 else other[:, None]
        by_draw = (np.ascontiguousarray(np.moveaxis(x, -1, 0)) for x in (matrix, columns))
        result = np.moveaxis(operation(*by_draw), 0, -1)
        return result if other.ndim == 3 else result[:, 0]

    return compute


def solve_stacked_lower(lowers: Array, rights: Array) -> Array:
    """Both are (draw, row, column). Reversed they need no pivots, which could underflow to a singular matrix."""
    return np.linalg.solve(lowers[:, ::-1, ::-1], rights[:, ::-1])[:, ::-1].copy()


def _substituted(lowers: Array, rights: Array) -> Array:
    """Both are (draw, row, column)."""
    if (size := lowers.shape[-1]) < _FEWEST_SUBSTITUTED:
        return solve_stacked_lower(np.where(np.isfinite(lowers), lowers, np.eye(size)), rights)
    from scipy.linalg import solve_triangular

    pairs = np.broadcast(range(len(lowers)), range(len(rights)))
    return np.array([solve_triangular(lowers[i], rights[j], lower=True, check_finite=False) for i, j in pairs])


solve_lower = _each_draw(_substituted)
multiply = _each_draw(np.matmul)


def solve_transposed(lower: Array, right: Array) -> Array:
    return solve_lower(lower.swapaxes(0, 1)[::-1, ::-1].copy(), right[::-1].copy())[::-1]
