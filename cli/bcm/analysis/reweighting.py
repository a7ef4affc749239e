"""Pareto-smoothed weights, and those that turn a quadratic approximation's draws into the posterior's."""

import math
import warnings
from contextlib import suppress
from dataclasses import replace

import numpy as np

from bcm.arviz_arrays import array_stats
from bcm.codegen.rewrites import rewrite
from bcm.errors import BcmError
from bcm.inference.fit import Fit, generator
from bcm.inference.methods import run_method
from bcm.inference.settings import Settings
from bcm.model.arguments import Array
from bcm.model.batches import affordable_groups, largest_matrix
from bcm.model.coordinates import Coordinates
from bcm.model.density import log_density
from bcm.model.special import log_sum_exp

BAD_K = 0.7
_GOOD_EFFICIENCY = 0.5
_LEAST_EFFICIENCY = 0.1
_DRAWS_PER_COORDINATE = 50
_ROUNDS = 4
_DEGREES_OF_FREEDOM = 12
_FEWEST_DRAWS = 500
"""Of a fit whose density factorises a large matrix."""
_MOST_SAMPLED_COORDINATES = 300
_MOST_SAMPLED_CELLS = 100_000
UNCORRECTED = "the score is that of the quadratic approximation, uncorrected. Use --method sample"


def smoothed_weights(log_ratios: Array, efficiency: float, least_range: float = 0) -> tuple[Array, Array]:
    """Normalised Pareto-smoothed log weights for each row, and its k: NaN where there is no tail to fit.

    Rows whose ratios span no more than `least_range` are left as they are.
    """
    weights, k = log_ratios - log_sum_exp(log_ratios)[:, None], np.full(len(log_ratios), np.nan)
    for row in np.flatnonzero(~(np.ptp(log_ratios, axis=1) <= least_range)):
        ratios = log_ratios[row]
        if np.isposinf(ratios).any() or np.isnan(ratios).any():
            weights[row], k[row] = np.log((ratios != ratios) | np.isposinf(ratios)), np.inf
            continue
        try:
            with warnings.catch_warnings(action="ignore"):
                weights[row], k[row] = array_stats().psislw(-ratios, r_eff=efficiency)  # it negates them again
        except ValueError:  # its tail is constant
            continue
    return weights, k


def toward_posterior(fit: Fit) -> tuple[Fit, Array, tuple[str, ...]]:
    """Draws, the log weights that make them the posterior's, and a caution if there are none that can.

    Where the approximation's own weights are uneven, its draws are replaced: by those of a Student-t on the
    unconstrained scale that is moved to the weighted mean and covariance, or else by NUTS's if they come cheap.
    """
    even = np.zeros(fit.draw_count)
    if fit.settings.method != "laplace":
        return fit, even, ()
    if fit.log_proposal is None:
        return fit, even, (UNCORRECTED,)
    rewritten = rewrite(fit.bound, "laplace", fit.settings.literal)
    bound, coordinates = rewritten.bound, Coordinates(rewritten.bound)
    exprs = [expr for factor in bound.model.factors for expr in factor.expressions]
    count = min(fit.draw_count, max(_FEWEST_DRAWS, affordable_groups(largest_matrix(bound, exprs))))
    draws = {parameter.name: fit.draws[parameter.name][..., :count] for parameter in coordinates.parameters}
    own = log_density(bound, draws) - fit.log_proposal[:count]
    rng = generator(fit.settings.seed, "reweighting")
    if count < fit.draw_count:
        fit = replace(fit, draws=rewritten.recover(draws, rng))
    if _efficiency(own) > _GOOD_EFFICIENCY:
        return fit, own * (np.ptp(own) > 1e-3), ()
    points, ratios = coordinates.unconstrain(draws), own
    for _ in range(_ROUNDS if _DRAWS_PER_COORDINATE * coordinates.size <= count else 0):
        points, ratios = _adapted(coordinates, points, ratios, rng)
        if _efficiency(ratios) > _GOOD_EFFICIENCY:
            drawn = rewritten.recover(coordinates.constrain(points)[0], rng)
            return replace(fit, draws=drawn, log_proposal=None), ratios, ()
    cells = sum(math.prod(bound.shape(expr.dims)) for expr in bound.model.reach(exprs, lambda expr: expr.is_data))
    if coordinates.size <= _MOST_SAMPLED_COORDINATES and cells <= _MOST_SAMPLED_CELLS:
        with suppress(BcmError):
            sampled = run_method(fit.problem, Settings(seed=fit.settings.seed), "embedded")
            if not sampled.doubts:
                return sampled, np.zeros(sampled.draw_count), ()
    if _efficiency(own) > _LEAST_EFFICIENCY and smoothed_weights(own[None], 1.0)[1][0] < BAD_K:
        return fit, own, ()
    return fit, even[:count], (UNCORRECTED,)


def _efficiency(log_ratios: Array) -> float:
    return math.exp(2 * log_sum_exp(log_ratios) - log_sum_exp(2 * log_ratios)) / len(log_ratios)


def _adapted(
    coordinates: Coordinates, points: Array, log_ratios: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    # Flattened weights move the proposal only as far as there are draws to say where to.
    power = next((p for p in 0.8 ** np.arange(30) if _efficiency(p * log_ratios) > _LEAST_EFFICIENCY), 1e-9)
    weights = np.exp(power * log_ratios - log_sum_exp(power * log_ratios))
    centre = points @ weights
    deviations = points - centre[:, None]
    root = np.transpose(np.linalg.qr((deviations * np.sqrt(weights)).T, mode="r"))
    size, count = points.shape
    offsets = rng.standard_normal(points.shape) / np.sqrt(
        rng.chisquare(_DEGREES_OF_FREEDOM, count) / _DEGREES_OF_FREEDOM
    )
    log_proposal = -(_DEGREES_OF_FREEDOM + size) / 2 * np.log1p(np.sum(offsets**2, axis=0) / _DEGREES_OF_FREEDOM)
    moved = centre[:, None] + root @ offsets
    return moved, coordinates.log_density(moved) - log_proposal
