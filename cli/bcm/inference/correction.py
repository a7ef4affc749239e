"""From the draws of a quadratic approximation to draws of the posterior itself."""

import math
from contextlib import suppress

import numpy as np

from bcm.errors import BcmError
from bcm.inference.posterior import Fit
from bcm.inference.sample import sample
from bcm.inference.settings import Settings
from bcm.model.evaluation.coordinates import Coordinates
from bcm.numerics.arrays import Array
from bcm.numerics.special import log_sum_exp

GOOD_EFFICIENCY = 0.5
LEAST_EFFICIENCY = 0.1
_DRAWS_PER_COORDINATE = 50
_ROUNDS = 4
_DEGREES_OF_FREEDOM = 12
_MOST_SAMPLED_COORDINATES = 300
_MOST_SAMPLED_CELLS = 100_000


def efficiency(log_ratios: Array) -> float:
    """The share of weighted draws that are effective."""
    if not np.isfinite(log_ratios).any():
        return 0.0
    return math.exp(2 * log_sum_exp(log_ratios) - log_sum_exp(2 * log_ratios)) / len(log_ratios)


def normalised(log_ratios: Array) -> Array:
    return np.exp(log_ratios - log_sum_exp(log_ratios))


def adapted(
    coordinates: Coordinates, points: Array, log_ratios: Array, rng: np.random.Generator, count: int
) -> tuple[Array, Array] | None:
    """`count` draws of a Student t on the unconstrained scale, and their log weights, if those can be made even.

    The t is moved, round by round, to the weighted mean and covariance.
    """
    for _ in range(_ROUNDS if _DRAWS_PER_COORDINATE * coordinates.size <= count else 0):
        if not np.isfinite(log_ratios).any():
            break
        points, log_ratios = _moved(coordinates, points, log_ratios, rng, count)
        if efficiency(log_ratios) > GOOD_EFFICIENCY:
            return points, log_ratios
    return None


def cheaply_sampled(fit: Fit, coordinates: Coordinates, draws: int | None = None) -> Fit | None:
    """By NUTS, if that takes seconds and leaves no doubt. `draws` are those of each chain."""
    bound = coordinates.bound
    exprs = [expr for factor in bound.model.factors for expr in factor.expressions]
    cells = sum(math.prod(bound.shape(expr.dims)) for expr in bound.model.reach(exprs, lambda expr: expr.is_data))
    if coordinates.size <= _MOST_SAMPLED_COORDINATES and cells <= _MOST_SAMPLED_CELLS:
        with suppress(BcmError):
            sampled = sample(Fit(fit.problem, Settings(seed=fit.settings.seed, draws=draws), {}), "embedded")
            return None if sampled.doubts else sampled
    return None


def _moved(
    coordinates: Coordinates, points: Array, log_ratios: Array, rng: np.random.Generator, count: int
) -> tuple[Array, Array]:
    # Flattened weights move the proposal only as far as there are draws to say where to.
    power = next((p for p in 0.8 ** np.arange(30) if efficiency(p * log_ratios) > LEAST_EFFICIENCY), 1e-9)
    weights = normalised(power * log_ratios)
    centre = points @ weights
    deviations = points - centre[:, None]
    root = np.transpose(np.linalg.qr((deviations * np.sqrt(weights)).T, mode="r"))
    size = root.shape[1]
    offsets = rng.standard_normal((size, count)) / np.sqrt(
        rng.chisquare(_DEGREES_OF_FREEDOM, count) / _DEGREES_OF_FREEDOM
    )
    log_proposal = -(_DEGREES_OF_FREEDOM + size) / 2 * np.log1p(np.sum(offsets**2, axis=0) / _DEGREES_OF_FREEDOM)
    moved = centre[:, None] + root @ offsets
    return moved, coordinates.log_density(moved) - log_proposal
