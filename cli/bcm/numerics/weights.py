"""Importance weights. They are given as logarithms, up to a constant, with the draws along the last axis."""

import math
import warnings
from typing import Any

import numpy as np

from bcm.numerics.arrays import Array
from bcm.numerics.special import log_sum_exp

LEVEL_RANGE = 1e-3
"""Chosen: log ratios that span less differ by rounding or by the error of a quadrature, and have no tail."""


def array_stats() -> Any:
    """ArviZ's functions on plain arrays. They take a second to import."""
    from arviz_stats.base import array_stats

    return array_stats


def normalised(log_weights: Array) -> Array:
    """The weights themselves, summing to 1."""
    return np.exp(log_weights - log_sum_exp(log_weights)[..., None])


@np.errstate(invalid="ignore")
def effective_size(log_weights: Array) -> Array:
    """Kish's (sum w)^2 / sum w^2. It is 0 where the weights are all 0, or are not all numbers."""
    return np.nan_to_num(1 / np.sum(normalised(log_weights) ** 2, axis=-1))


def efficiency(log_weights: Array) -> float:
    """The share of the draws that are effective."""
    return float(effective_size(log_weights)) / len(log_weights)


def log_mean(log_terms: Array) -> tuple[float, float]:
    """The log of the mean of independent terms, and its standard error."""
    if not np.isfinite(peak := log_terms.max()):
        return float(peak), math.inf
    terms = np.exp(log_terms - peak)
    return float(peak + np.log(terms.mean())), float(terms.std() / terms.mean() / math.sqrt(len(terms)))


def resampled(weights: Array, count: int, offsets: Array | float) -> Array:
    """A position from each of `count` equal shares of the plain `weights`, at `offsets` of the way through it.

    One offset for all is systematic resampling, which repeats no draw more often than its weight demands.
    """
    chosen = np.searchsorted(np.cumsum(weights) / weights.sum(), (np.arange(count) + offsets) / count)
    return np.minimum(chosen, len(weights) - 1)


def tail_index(log_weights: Array) -> float:
    """Hill's (1975) estimate. It is taken at two depths, since a heavy tail may begin only far out."""
    largest = np.sort(log_weights)[::-1]
    depth = min(int(3 * math.sqrt(len(largest))), len(largest) // 5)  # the tail of Vehtari et al. (2024)
    if not np.isfinite(largest[depth]):
        return math.inf
    # The shallower depth is chosen.
    return max(float(largest[:at].mean() - largest[at]) * (1 - 1 / math.sqrt(at)) for at in (depth, min(depth, 40)))


def k_threshold(draws: int) -> float:
    """The Pareto k above which so many draws are too few (Vehtari et al., 2024), as in R's loo."""
    return min(1 - 1 / math.log10(draws), 0.7)


def smoothed_weights(log_ratios: Array, r_eff: float) -> tuple[Array, Array]:
    """Normalised Pareto-smoothed log weights for each row, and its k: NaN where there is no tail to fit."""
    weights, k = log_ratios - log_sum_exp(log_ratios)[:, None], np.full(len(log_ratios), np.nan)
    for row in np.flatnonzero(~(np.ptp(log_ratios, axis=1) <= LEVEL_RANGE)):
        ratios = log_ratios[row]
        if np.isposinf(ratios).any() or np.isnan(ratios).any():
            weights[row], k[row] = np.log((ratios != ratios) | np.isposinf(ratios)), np.inf
            continue
        try:
            with warnings.catch_warnings(action="ignore"):
                smoothed, shape = array_stats().psislw(-ratios, r_eff=r_eff)  # it negates them again
        except ValueError:  # its tail is constant
            continue
        if np.isfinite(shape) and not np.isnan(smoothed).any():
            weights[row], k[row] = smoothed, shape
        elif weights[row].max() > math.log(0.5):  # the rest of the tail underflows beside one draw; else it has ties
            k[row] = np.inf
    return weights, k
