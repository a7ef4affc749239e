"""A model's normalised density on the unconstrained scale, and the estimate of its integral."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bcm.inference.cost import CostedDensity
from bcm.inference.posterior import Fit
from bcm.model.evaluation.coordinates import Coordinates
from bcm.model.evaluation.evaluate import Draws
from bcm.numerics.arrays import Array
from bcm.rewrites import Rewritten

Inside = Callable[[Draws], Array]
"""Which draws of the parameters lie in the region that is integrated over."""

FINE_ERROR = 0.002
"""Of a log evidence: what is aimed at while draws are cheap."""
FAIR_ERROR = 0.007
"""What is aimed at when they are not."""
FEWEST_INSIDE = 30  # chosen: such a count has an error of 18%
_PROBE_SDS, _LIGHT_TAIL_DROP = 30, 22
"""So far from the mode, the log density of a normal has dropped by 450, and that of a Cauchy by 6."""
_FURTHEST = 100  # chosen: sinh is then 1e43, whose square does not overflow


class Evidence(NamedTuple):
    log: float
    error: float
    """The Monte Carlo standard error of `log`."""
    method: str
    doubts: tuple[str, ...] = ()
    posterior: Callable[[], tuple[Draws, Array]] | None = None
    """Gives draws from the posterior, and their weights."""


class Integrand(CostedDensity):
    def __init__(self, rewritten: Rewritten, inside: Inside | None) -> None:
        self.rewritten, self.inside = rewritten, inside
        super().__init__(Coordinates(rewritten.bound))

    def points(self, draws: Draws) -> Array:
        return self.coordinates.unconstrain(draws)

    def draws(self, points: Array, rng: np.random.Generator) -> Draws:
        """The parameters as they were before the rewrites."""
        with np.errstate(all="ignore"):
            return self.rewritten.recover(self.coordinates.constrain(points)[0], rng)


class Tamed(Integrand):
    """The same integral over u, where x = centre + sd * sinh((u - centre) / sd) along each heavy-tailed coordinate.

    That changes little near the mode, and turns a tail like Cauchy's into an exponential one.
    """

    def __init__(self, plain: Integrand, centre: Array, root: Array) -> None:
        super().__init__(plain.rewritten, plain.inside)
        sds = np.linalg.norm(root, axis=1)
        # Each coordinate is moved alone, and with the others following it.
        reaches = [sign * _PROBE_SDS * steps for steps in (np.diag(sds), root @ root.T / sds) for sign in (1, -1)]
        far = np.max([plain.log_density(centre[:, None] + reach) for reach in reaches], axis=0)
        self.is_heavy = far > plain.log_density(centre[:, None]) - _LIGHT_TAIL_DROP
        self.centre, self.sds = centre[self.is_heavy, None], sds[self.is_heavy, None]

    def _through(self, function: Callable[[Array], Array], points: Array) -> Array:
        points = points.copy()
        points[self.is_heavy] = self.centre + self.sds * function((points[self.is_heavy] - self.centre) / self.sds)
        return points

    def log_density(self, points: Array) -> Array:
        offsets = np.abs(points[self.is_heavy] - self.centre) / self.sds
        log_slopes = np.logaddexp(offsets, -offsets) - math.log(2)
        with np.errstate(all="ignore"):
            inner = super().log_density(self._through(np.sinh, points))
        return np.where((offsets < _FURTHEST).all(axis=0), inner + log_slopes.sum(axis=0), -np.inf)

    def draws(self, points: Array, rng: np.random.Generator) -> Draws:
        return super().draws(self._through(lambda u: np.sinh(u.clip(-_FURTHEST, _FURTHEST)), points), rng)

    def points(self, draws: Draws) -> Array:
        return self._through(np.arcsinh, super().points(draws))


def evenly_weighted(fit: Fit) -> tuple[Draws, Array]:
    return fit.draws, np.ones(fit.draw_count)


def rarely_inside(count: int) -> tuple[str, ...]:
    if count >= FEWEST_INSIDE:
        return ()
    found = f"only {count} draws meet" if count else "its probability is only an upper limit, as no draw meets"
    return (f"{found} the restriction. One that is linear in parameters needs no such counting",)
