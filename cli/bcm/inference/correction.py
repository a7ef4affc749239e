"""From the draws of a quadratic approximation to draws of the posterior itself."""

import math
from contextlib import suppress

import numpy as np

from bcm.errors import BcmError
from bcm.inference.posterior import Fit
from bcm.inference.settings import Settings
from bcm.model.evaluation.coordinates import Coordinates
from bcm.numerics.arrays import Array
from bcm.numerics.linear_algebra import square_root_of
from bcm.numerics.student_mixture import StudentMixture
from bcm.numerics.weights import efficiency, normalised

GOOD_EFFICIENCY = 0.5  # chosen: the Monte Carlo error grows by at most 41%
LEAST_EFFICIENCY = 0.1  # 400 of the default 4,000 draws, the ESS that is asked of chains
_DRAWS_PER_COORDINATE = 50  # chosen: at the least efficiency, five effective ones for a covariance
_ROUNDS = 4  # a chosen budget
_MOST_SAMPLED_COORDINATES = 300  # this and the next are a chosen budget, for NUTS to take seconds
_MOST_SAMPLED_CELLS = 100_000


def adapted(
    coordinates: Coordinates, points: Array, log_ratios: Array, rng: np.random.Generator, count: int
) -> tuple[Array, Array] | None:
    """`count` draws of Student's t on the unconstrained scale, and their log weights, if those can be made even.

    The proposal is moved, round by round, to the weighted mean and covariance.
    """
    for _ in range(_ROUNDS if _DRAWS_PER_COORDINATE * coordinates.size <= count else 0):
        if np.isfinite(log_ratios).sum() <= coordinates.size:  # too few to give a covariance
            break
        points, log_ratios = _matched(points, log_ratios).weighed(coordinates.log_density, count, rng)
        if efficiency(log_ratios) > GOOD_EFFICIENCY:
            return points, log_ratios
    return None


def cheaply_sampled(fit: Fit, coordinates: Coordinates, draws: int | None = None) -> Fit | None:
    """By NUTS, if that takes seconds and leaves no doubt. `draws` are those of each chain."""
    bound = coordinates.bound
    exprs = bound.model.expressions
    cells = sum(math.prod(bound.shape(expr.dims)) for expr in bound.model.reach(exprs, lambda expr: expr.is_data))
    if coordinates.size <= _MOST_SAMPLED_COORDINATES and cells <= _MOST_SAMPLED_CELLS:
        from bcm.inference.sampling.sampler import sample

        with suppress(BcmError):
            sampled = sample(Fit(fit.problem, Settings(seed=fit.settings.seed, draws=draws), {}))
            return None if sampled.doubts else sampled
    return None


def _matched(points: Array, log_ratios: Array) -> StudentMixture:
    # Flattened weights move the proposal only as far as there are draws to say where to.
    power = next((p for p in 0.8 ** np.arange(30) if efficiency(p * log_ratios) > LEAST_EFFICIENCY), 1e-9)
    weights = normalised(power * log_ratios)
    centre = points @ weights
    root = square_root_of((points - centre[:, None]) * np.sqrt(weights))
    return StudentMixture.around(centre[None], root[None], np.ones(1))
