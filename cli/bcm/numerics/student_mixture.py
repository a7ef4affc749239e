"""A mixture of Student-t distributions around some modes, from which points are proposed."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bcm.numerics.arrays import Array
from bcm.numerics.special import log_sum_exp
from bcm.numerics.tails import slow_tails
from bcm.numerics.weights import effective_size

_DEGREES = np.array([3.0, 15.0, 500.0])
"""Chosen: the heaviest tail with a variance, a middling one, and nearly a normal."""
_EVEN = np.ones(len(_DEGREES))
_LEAST_SHARES = np.array([0.08, 0.02, 0.02])
"""The heavy-tailed part always stays, since it is what bounds the weights."""
_TAIL_MASS = 0.1  # chosen, and adapted afterwards


class StudentMixture(NamedTuple):
    centres: Array
    roots: Array
    shares: Array
    """As (mode, degrees of freedom)."""

    @classmethod
    def around(cls, centres: Array, roots: Array, masses: Array, by_tail: Array = _EVEN) -> "StudentMixture":
        shares = masses[:, None] * by_tail
        return cls(centres, roots, shares / shares.sum())

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        modes, tails = np.divmod(rng.choice(self.shares.size, count, p=self.shares.ravel()), len(_DEGREES))
        stretch = np.sqrt(_DEGREES[tails] / rng.chisquare(_DEGREES[tails]))
        points = rng.standard_normal((self.centres.shape[1], count)) * stretch
        for mode, (centre, root) in enumerate(zip(self.centres, self.roots, strict=True)):
            points[:, modes == mode] = centre[:, None] + root @ points[:, modes == mode]
        return points

    def weighed(
        self, log_density: Callable[[Array], Array], count: int, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Draws, as columns, and their log importance weights for that density."""
        points = self.draw(count, rng)
        return points, log_density(points) - self.log_density(points)

    def with_slow_tails(self, log_density: Callable[[Array], Array]) -> "StudentMixture":
        """With a component along each slow tail of the first mode, twice as wide in the other coordinates."""
        mode, sds = self.centres[0], np.linalg.norm(self.roots[0], axis=1)
        _, steps, rates = slow_tails(lambda points: log_density(points.T), mode, sds)
        if not len(steps):
            return self
        reaches = np.sign(steps) / rates[:, None]
        return self.around(
            np.vstack([self.centres, mode + steps + reaches]),
            np.concatenate([self.roots, [np.diag(2 * sds + np.abs(reach)) for reach in reaches]]),
            np.append(self.shares.sum(axis=1), np.full(len(steps), _TAIL_MASS)),
        )

    def of_modes(self, chosen: Array | slice) -> "StudentMixture":
        return StudentMixture(*(part[chosen] for part in self))

    def log_parts(self, points: Array) -> Array:
        """Each component's share times its density, as (mode, degrees of freedom, point)."""
        size, nu = len(points), _DEGREES[:, None]
        pairs = zip(self.centres, np.linalg.inv(self.roots), strict=True)
        squares = np.array([((inverse @ (points - centre[:, None])) ** 2).sum(0) for centre, inverse in pairs])
        ratios = [[math.lgamma((each + size) / 2) - math.lgamma(each / 2)] for each in _DEGREES]
        normaliser = np.array(ratios) - size / 2 * np.log(nu * math.pi)
        weights = np.log(self.shares) - np.linalg.slogdet(self.roots)[1][:, None]
        return weights[..., None] + normaliser - (nu + size) / 2 * np.log1p(squares[:, None] / nu)

    def log_density(self, points: Array) -> Array:
        return log_sum_exp(self.log_parts(points).reshape(self.shares.size, -1), axis=0)

    def log_claims(self, points: Array) -> Array:
        """The share of each point that belongs to each mode, as (mode, point)."""
        by_mode = log_sum_exp(self.log_parts(points), axis=1)
        return by_mode - log_sum_exp(by_mode, axis=0)

    def adapted(self, points: Array, log_weights: Array, move: bool) -> "StudentMixture":
        """A step of EM toward the weighted points (Cappé et al. 2008): for the shares, and for the shapes if `move`."""
        owed = np.exp(self.log_parts(points) - self.log_density(points) + log_weights - log_sum_exp(log_weights))
        centres, roots = self.centres.copy(), self.roots.copy()
        for mode, weights in enumerate(owed.sum(axis=1)):
            if not move or weights.sum() < 1e-3:  # chosen: too little weight to shape it
                continue
            weights, effective = weights / weights.sum(), effective_size(np.log(weights[weights > 0]))
            trust, identity = effective / (effective + 3 * len(points)), np.eye(len(points))
            whitened = np.linalg.solve(roots[mode], points - centres[mode][:, None])
            shift = whitened @ weights
            spread = (whitened * weights) @ whitened.T - np.outer(shift, shift)
            centres[mode] += trust * roots[mode] @ shift
            roots[mode] = roots[mode] @ np.linalg.cholesky(trust * spread + (1 - trust) * identity)
        masses = owed.sum(axis=(1, 2)) + 0.02 / len(centres)  # a chosen floor, so that no mode is dropped
        # EM moves shares slowly, so its step is taken several times over.
        gains = (owed.sum(axis=2) / self.shares + 1e-12) ** 6 * self.shares
        return self.around(centres, roots, masses, gains / gains.sum(axis=1, keepdims=True) + _LEAST_SHARES)
