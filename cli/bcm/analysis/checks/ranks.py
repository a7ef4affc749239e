"""Whether the ranks of true values among posterior draws are uniform, as they are when inference is right.

The test is that of Säilynoja, Bürkner and Vehtari (2022): the ranks' ECDF must stay within a simultaneous band.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bcm.numerics.arrays import Array
from bcm.numerics.special import log_gamma, scipy_special

RANKED_DRAWS = 99
"""So that ranks run from 0 to 99."""
FALSE_ALARMS = 0.01
"""The chance that right inference fails for any quantity at all."""
SHARES = np.arange(1, RANKED_DRAWS + 1) / (RANKED_DRAWS + 1)
"""The chance of a rank of at most 0, 1, ..., 98."""


def ranks_of(truth: Array, draws: Array, rng: np.random.Generator) -> Array:
    """For each row of `draws`. Ties are broken at random, and a constant has no rank."""
    ranks = (draws < truth).sum(axis=1) + rng.integers((draws == truth).sum(axis=1) + 1)
    return np.where(np.isclose(draws, truth, rtol=1e-13, atol=0).all(axis=1), np.nan, ranks)


def cumulative_counts(ranks: Array) -> Array:
    return np.cumsum(np.bincount(ranks.astype(int), minlength=RANKED_DRAWS + 1))[:-1]


@dataclass(frozen=True)
class Uniformity:
    """What uniform ranks from this many runs look like."""

    runs: int

    def p_value(self, ranks: Array) -> float:
        """The chance of an ECDF that is somewhere as far into a tail as this one is."""
        return self._chance_of_reaching(self._tails[np.arange(RANKED_DRAWS), cumulative_counts(ranks)].min())

    def band(self, level: float) -> tuple[Array, Array]:
        """The least and the greatest cumulative counts that leave the p-value at `level` or above."""
        candidates = np.unique(self._tails[self._tails >= level / (2 * RANKED_DRAWS)])
        low, high = 0, len(candidates) - 1
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if self._chance_of_reaching(candidates[middle]) < level else (low, middle)
        inside = self._tails >= candidates[low]
        return inside.argmax(axis=1), self.runs - inside[:, ::-1].argmax(axis=1)

    @cached_property
    def _tails(self) -> Array:
        """The smaller binomial tail of each cumulative count at each rank."""
        below = scipy_special().bdtr(np.arange(self.runs + 1), self.runs, SHARES[:, None])
        return np.minimum(below, below[::-1, ::-1])

    def _chance_of_reaching(self, tail: float) -> float:
        """Counts of the ranks are independent Poissons, given their sum, so the ECDF is a random walk."""
        if tail < 1e-10:  # below what the subtraction resolves, the union bound serves
            return 2 * RANKED_DRAWS * tail
        rate = self.runs / (RANKED_DRAWS + 1)
        counts = np.arange(min(self.runs, int(2 * rate) + 60) + 1)
        step = np.exp(counts * math.log(rate) - rate - log_gamma(counts + 1))
        walk = np.ones(1)
        for inside in self._tails > tail:
            walk = np.convolve(walk, step)[: self.runs + 1]
            walk *= inside[: len(walk)]
        total = math.exp(self.runs * math.log(self.runs) - self.runs - math.lgamma(self.runs + 1))
        return min(1.0, max(tail, 1 - float(np.convolve(walk, step)[self.runs]) / total))
