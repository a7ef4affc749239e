"""Normal curves that stand in for terms of a density, each in one variable.

Laplace's has the term's slope and bend at the mode, which is biased where the variable is loosely known, as with a
few binary rows for each level. So the curve is then moved until the variable's mean and variance are the same under
it as under the term itself: expectation propagation (Minka, 2001).
"""

from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

import numpy as np

from bcm.numerics.arrays import Array

AtNodes = Callable[[Iterable[Array]], Iterable[Array]]
"""The log terms at each of several values of their variables."""

_LEAST_RATIO = 0.2
"""Chosen: the most that one step shrinks a variance. The nodes cannot resolve a narrower curve."""


class Sites(NamedTuple):
    """exp(pull * x - bend * x^2 / 2), as (draw, term)."""

    pull: Array
    bend: Array

    def slope(self, x: Array) -> Array:
        return self.pull - self.bend * x

    def of(self, draws: Array | slice) -> "Sites":
        return Sites(self.pull[draws], self.bend[draws])

    def toward(self, other: "Sites", share: Array) -> "Sites":
        return Sites(*(own + share * (new - own) for own, new in zip(self, other, strict=True)))


class Tilted:
    """Each variable's normal marginal, with its term put in place of its site, by Gauss-Hermite quadrature."""

    def __init__(self, log_terms: AtNodes, sites: Sites, mean: Array, variance: Array, order: int):
        self.sites, self.mean, self.sd = sites, mean, np.sqrt(variance)
        self.nodes, weights = _rule(order)
        self.weights = np.empty((order, *mean.shape))
        slope, bend = sites.slope(mean) * self.sd, sites.bend * variance / 2
        for at, terms in enumerate(log_terms(mean + node * self.sd for node in self.nodes)):
            np.add(terms, self.nodes[at] * (self.nodes[at] * bend - slope), out=self.weights[at])
        self.weights -= (peak := self.weights.max(axis=0))
        np.exp(self.weights, out=self.weights)
        self.weights *= weights[:, None, None]
        self.weights /= (mass := self.weights.sum(axis=0))
        self.log_terms = peak + np.log(mass)
        """Their part in the marginal density."""

    def matched(self) -> Sites:
        """No site bends upward, which keeps the precision positive definite."""
        first, second = self._moments(2)
        variance = np.where(self.sd > 0, self.sd**2, np.inf)
        bend = np.maximum(self.sites.bend + (1 / np.maximum(second - first**2, _LEAST_RATIO) - 1) / variance, 0)
        slope = self.sites.slope(self.mean) + first * self.sd * (1 / variance + bend - self.sites.bend)
        return Sites(slope + bend * self.mean, bend)

    def change_in_volume(self, sites: Sites) -> Array:
        """About what taking these sites would do to the log density, by way of the variances."""
        return np.sum(((sites.bend - self.sites.bend) * self.sd**2) ** 2, axis=1) / 4

    def log_weights(self, terms: Array, x: Array) -> Array:
        """Of the terms at draws of their variables, over the sites. Each weight has a mean of 1."""
        return terms - (x - self.mean) * self.sites.slope((x + self.mean) / 2) - self.log_terms

    def third_cumulants(self) -> Array:
        """In units of the normal marginal's sd."""
        first, second, third = self._moments(3)
        return third - 3 * first * second + 2 * first**3

    def expected(self, log_terms: Callable[[Array], Array]) -> Array:
        """Of the sum of other terms, for each draw."""
        values = (log_terms(self.mean + node * self.sd) for node in self.nodes)
        pairs = zip(self.weights, values, strict=True)
        return np.sum([np.sum(weights * each, axis=1, where=weights > 0) for weights, each in pairs], axis=0)

    def _moments(self, count: int) -> Array:
        return np.tensordot(self.nodes ** np.arange(1, count + 1)[:, None], self.weights, 1)


@cache
def _rule(order: int) -> tuple[Array, Array]:
    nodes, weights = np.polynomial.hermite_e.hermegauss(order)
    return nodes, weights / weights.sum()
