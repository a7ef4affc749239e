"""Directions in which a density falls so slowly that proposals from around its mode would miss mass."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bcm.numerics.arrays import Array

_FAR, _SLOW_FALL = 8, 0.5
"""Chosen: scales 3,000 times apart, and half the rate at which the density of a scale's log usually falls toward 0."""


class Tails(NamedTuple):
    axes: Array
    steps: Array
    """From the mode to where each begins, as rows."""
    rates: Array
    """At which the log density falls from there on."""


def slow_tails(log_density: Callable[[Array], Array], mode: Array, sds: Array) -> Tails:
    """Along the axes, as for a scale under dgamma(0.01, 0.01). The density takes points as rows."""
    lengths = _FAR * np.maximum(sds, 1)
    steps = np.vstack([-np.diag(lengths), np.diag(lengths)])
    rates = (log_density(mode + steps) - log_density(mode + 2 * steps)) / np.tile(lengths, 2)
    slow = np.flatnonzero((rates > 0) & (rates < _SLOW_FALL))
    return Tails(slow % len(sds), steps[slow], rates[slow])
