"""Numerical building blocks. SciPy takes longer to import than a small fit takes, so it waits."""

import math
from typing import Any

import numpy as np

from bcm.numerics.arrays import Array

LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
_WORTH_IMPORTING_SCIPY = 20_000


def scipy_special() -> Any:
    import scipy.special

    return scipy.special


def log_gamma(x: Array) -> Array:
    """Of positive values; NaN elsewhere."""
    positive = np.where(x > 0, np.minimum(x, 1e300), np.nan)
    if positive.size > _WORTH_IMPORTING_SCIPY:
        return scipy_special().gammaln(positive)
    return np.vectorize(math.lgamma, otypes=[float])(positive)


def log_normal_cdf(z: Array) -> Array:
    if np.size(z) > _WORTH_IMPORTING_SCIPY or (np.abs(z) > 5).any():
        return scipy_special().log_ndtr(z)
    return np.log(np.vectorize(math.erfc, otypes=[float])(-z / math.sqrt(2)) / 2)


def log_beta(a: Array, b: Array) -> Array:
    return log_gamma(a) + log_gamma(b) - log_gamma(a + b)


def log_choose(n: Array, k: Array) -> Array:
    return log_gamma(n + 1) - log_gamma(k + 1) - log_gamma(n - k + 1)


def times_log(x: Array, y: Array) -> Array:
    """x log y, with 0 log 0 = 0."""
    return np.where(x == 0, 0.0, x * np.log(y))


def log1p_exp(x: Array) -> Array:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def log_diff_exp(larger: Array, smaller: Array) -> Array:
    return larger + np.log(-np.expm1(smaller - larger))


def log_sum_exp(x: Array, axis: int = -1) -> Array:
    peak = np.max(x, axis=axis, keepdims=True)
    peak[~np.isfinite(peak)] = 0
    with np.errstate(divide="ignore"):
        return np.log(np.exp(x - peak).sum(axis=axis)) + peak.squeeze(axis)


def inv_logit(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


def logit(p: Array) -> Array:
    return np.log(p) - np.log1p(-p)


def log_softmax(scores: Array) -> Array:
    return scores - np.expand_dims(log_sum_exp(scores, axis=-2), -2)


def diagonal(matrix: Array) -> Array:
    return np.einsum("kks->ks", matrix)


def times_own_transpose(matrix: Array) -> Array:
    return np.einsum("iks,jks->ijs", matrix, matrix)


def cholesky(matrix: Array) -> Array:
    """Of each draw of a (row, column, draw) array; NaN for those that are not symmetric and positive definite."""
    try:
        root = np.moveaxis(np.linalg.cholesky(np.moveaxis(matrix, -1, 0)), 0, -1)
    except np.linalg.LinAlgError:
        if matrix.shape[-1] == 1:
            return np.full(matrix.shape, np.nan)
        return np.concatenate([cholesky(half) for half in np.array_split(matrix, 2, axis=-1)], axis=-1)
    root[..., (np.abs(matrix - matrix.swapaxes(0, 1)) > 1e-8).any(axis=(0, 1))] = np.nan
    return root
