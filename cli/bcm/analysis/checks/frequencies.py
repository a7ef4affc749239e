"""How often values and ranks occur, against how often they should."""

from typing import NamedTuple

import numpy as np

from bcm.analysis.panels.smoothing import finite
from bcm.numerics.arrays import Array

_MOST_BARS, _RANK_STEPS, _BAND_RUNS = 30, 50, 2000
"""The first two are chosen by eye. So many runs give a band's coverage to 0.7 points."""
_SINGLY = 0.85
"""Chosen: where this share of the rows can have a bar for each value, they do, and the rest share the last."""


class Frequencies(NamedTuple):
    centres: Array
    widths: Array
    observed: Array
    simulated: Array
    """As (bar, draw)."""
    is_cut: bool
    """The outer bars hold all values beyond them."""


def frequencies(observed: Array, simulated: Array, categories: int = 0) -> Frequencies:
    """Of whole numbers, or of so many categories from 1. `simulated` is as (observation, draw)."""
    low, high = np.quantile(finite(simulated[:, :100]), [0.002, 0.97])
    low, high = np.floor(min(low, observed.min())), np.ceil(max(high, np.quantile(observed, 0.95)))
    if np.quantile(observed, _SINGLY) < low + _MOST_BARS:
        high = min(max(high, observed.max()), low + _MOST_BARS - 1)
    low, high = (1, categories) if categories else (low, high)
    width = 1 if categories else int(np.ceil((high - low + 1) / _MOST_BARS))
    if width > 1 and low == 0:  # the first bar ends at 0, since too many zeros are a common fault
        low = 1 - width
    starts = np.arange(low, high + 1, width)
    seen, *others = (
        np.bincount(np.clip((finite(values) - low) // width, 0, len(starts) - 1).astype(int), minlength=len(starts))
        for values in (observed, *simulated.T)
    )
    is_cut = max(observed.max(), simulated.max()) >= starts[-1] + width or simulated.min() < low
    firsts = np.maximum(starts, 0) if observed.min() >= 0 else starts
    return Frequencies(
        (firsts + starts + width - 1) / 2, starts + width - firsts, seen, np.array(others, dtype=float).T, bool(is_cut)
    )


def rank_shares(low: Array, high: Array) -> tuple[Array, Array]:
    """Even steps from 0 to 1, and the share of ranks up to each. A rank is uniform between its `low` and `high`."""
    steps = np.linspace(0, 1, _RANK_STEPS + 1)
    return steps, np.clip((steps[:, None] - low) / (high - low), 0, 1).mean(axis=1)


def uniform_band(count: int, prob: float) -> Array:
    """As (2, step): where `rank_shares` of uniform ranks stay throughout, with this probability.

    The pointwise level that gives it is found by simulation (Säilynoja, Bürkner and Vehtari 2022).
    """
    from scipy.stats import binom

    steps = np.linspace(0, 1, _RANK_STEPS + 1)
    runs = np.random.default_rng(0).multinomial(count, np.diff(steps), _BAND_RUNS).cumsum(axis=1)[:, :-1]
    tails = np.minimum(binom.cdf(runs, count, steps[1:-1]), binom.sf(runs - 1, count, steps[1:-1]))
    level = np.quantile(tails.min(axis=1), 1 - prob)
    return np.asarray(binom.ppf([[level], [1 - level]], count, steps) / count)
