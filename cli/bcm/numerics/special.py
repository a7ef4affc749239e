"""Special functions. Those that NumPy lacks are SciPy's, which is imported when the first is called."""

import math
from typing import Any

import numpy as np

from bcm.numerics.arrays import Array

LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


def scipy_special() -> Any:
    import scipy.special

    return scipy.special


def log_gamma(x: Array) -> Array:
    """Of positive values; NaN elsewhere."""
    return scipy_special().gammaln(np.where(x > 0, np.minimum(x, 1e300), np.nan))


def log_normal_cdf(z: Array) -> Array:
    return scipy_special().log_ndtr(z)


def log_bessel_i(order: Array, x: Array) -> Array:
    return np.log(scipy_special().ive(order, x)) + x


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
