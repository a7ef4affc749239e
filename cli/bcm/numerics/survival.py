"""Estimates of a distribution from censored values, without a model."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bcm.numerics.arrays import Array

_MOST_ROUNDS, _SETTLED = 5000, 1e-8
"""Chosen: by then Turnbull's iteration moves a curve by far less than the width of its line."""


class Steps(NamedTuple):
    """P(T > t), which is 1 before the first of the times and drops at each."""

    times: Array
    survival: Array

    def at(self, times: Array) -> Array:
        return np.r_[1.0, self.survival][np.searchsorted(self.times, times, side="right")]

    def quantile(self, shares: Array) -> Array:
        """Infinite beyond where the estimate ends."""
        return np.r_[self.times, np.inf][np.searchsorted(1 - self.survival, shares)]


class Lifetimes(NamedTuple):
    """Each lies above `low` and up to `high`, or at both if they are equal."""

    low: Array
    high: Array
    entry: Array
    """It would not be in the data had it ended before this."""
    weights: Array

    def among(self, rows: Array) -> "Lifetimes":
        return Lifetimes(*(each[rows] for each in self))

    @property
    def is_exact(self) -> Array:
        return np.asarray(self.low == self.high)

    @property
    def is_open(self) -> Array:
        """Censored on the right."""
        return np.isposinf(self.high)

    @property
    def has_brackets(self) -> bool:
        """Whether some are censored on the left, or to an interval."""
        return not (self.is_exact | self.is_open).all()

    @property
    def last_seen(self) -> Array:
        return np.where(self.is_open, self.low, self.high)

    @property
    def starts(self) -> Array:
        """In order, the numbers that the lifetimes lie strictly above."""
        return np.sort(np.where(self.is_exact, np.nextafter(self.low, -np.inf), self.low))

    def at_risk(self, times: Array) -> Array:
        return _total_from(self.last_seen, self.weights, times) - _total_from(self.entry, self.weights, times)

    def estimate(self) -> Steps:
        return self._turnbull() if self.has_brackets else self._kaplan_meier()

    def rates(self, edges: Array) -> Array:
        """Between each two edges, the events divided by the time at risk."""
        events = np.histogram(self.low[self.is_exact], np.nextafter(edges, np.inf), weights=self.weights[self.is_exact])
        spent = [self.weights @ (np.clip(self.low, *ends) - np.clip(self.entry, *ends)) for ends in pairwise(edges)]
        return events[0] / np.where(np.array(spent) > 0, spent, np.nan)

    def _kaplan_meier(self) -> Steps:
        """Kaplan and Meier (1958)."""
        times, which = np.unique(self.low[self.is_exact], return_inverse=True)
        events = np.bincount(which, self.weights[self.is_exact], len(times))
        return Steps(times, np.cumprod(1 - events / np.maximum(self.at_risk(times), events)))

    def _turnbull(self) -> Steps:
        """Turnbull (1976). The mass of each innermost interval is put at its upper end."""
        lows, highs = self.starts, np.unique(self.high)
        times = highs[np.diff(np.searchsorted(lows, highs), prepend=0) > 0]
        first = np.searchsorted(times, self.low, side="right") - self.is_exact
        stop, entered = (
            np.searchsorted(times, self.high, side="right"),
            np.searchsorted(times, self.entry, side="right"),
        )
        size, mass = len(times) + 1, np.full(len(times), 1 / len(times))
        for _ in range(_MOST_ROUNDS):
            below = np.r_[0, mass.cumsum()]
            seen, unseen = self.weights / (below[stop] - below[first]), self.weights / (1 - below[entered])
            changes = (
                np.bincount(first, seen, size) - np.bincount(stop, seen, size) - np.bincount(entered, unseen, size)
            )
            expected = mass * (changes.cumsum()[:-1] + unseen.sum())
            before, mass = mass, expected / expected.sum()
            if np.abs(mass - before).max() < _SETTLED:
                break
        return Steps(times[np.isfinite(times)], np.maximum(1 - mass.cumsum(), 0)[np.isfinite(times)])

    def limits(self) -> Steps:
        """The distribution of the times of censoring on the right. An event hides its unit's, even in a tie."""
        until = np.where(self.is_open, self.low, np.nextafter(self.low, -np.inf))
        return self._replace(low=until, high=np.where(self.is_open, until, np.inf)).estimate()

    def followed_alike(self, times: Array, rng: np.random.Generator) -> "Lifetimes":
        """Other times of the same units, censored on the right as these would have been.

        A censored unit keeps its limit. For the others one is drawn beyond their own time, from the estimated
        distribution of the limits: the conditional bootstrap of Davison and Hinkley (1997, section 3.5).
        """
        if self.has_brackets:
            return self._replace(low=times, high=times)
        limits = self.limits()
        drawn = limits.quantile(1 - limits.at(np.nextafter(self.low, -np.inf)) * rng.random(len(times)))
        limit = np.where(self.is_open, self.low, drawn)
        return self._replace(low=np.minimum(times, limit), high=np.where(times > limit, np.inf, times))


def _total_from(values: Array, weights: Array, starts: Array) -> Array:
    order = np.argsort(values)
    return np.r_[weights[order][::-1].cumsum()[::-1], 0][np.searchsorted(values[order], starts)]
