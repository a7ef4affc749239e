"""Pareto-smoothed weights, and those that turn a quadratic approximation's draws into the posterior's."""

import math
import warnings
from dataclasses import replace

import numpy as np

from bcm.inference.correction import GOOD_EFFICIENCY, LEAST_EFFICIENCY, adapted, cheaply_sampled, efficiency
from bcm.inference.posterior import Fit, generator
from bcm.model.evaluation.batches import affordable_groups, largest_matrix
from bcm.model.evaluation.coordinates import Coordinates
from bcm.model.evaluation.density import log_density
from bcm.numerics.arrays import Array
from bcm.numerics.special import log_sum_exp
from bcm.numerics.weights import array_stats
from bcm.rewrites import rewrite

_LEVEL_RANGE = 1e-3
"""Log ratios that span less differ by rounding or by the error of a quadrature, and have no tail."""
_FEWEST_DRAWS = 500
"""Of a fit whose density factorises a large matrix."""


def k_threshold(draws: int) -> float:
    """The Pareto k above which so many draws are too few (Vehtari et al., 2024), as in R's loo."""
    return min(1 - 1 / math.log10(draws), 0.7)


def smoothed_weights(log_ratios: Array, r_eff: float, least_range: float = 0) -> tuple[Array, Array]:
    """Normalised Pareto-smoothed log weights for each row, and its k: NaN where there is no tail to fit.

    Rows whose ratios span no more than `least_range` are left as they are.
    """
    weights, k = log_ratios - log_sum_exp(log_ratios)[:, None], np.full(len(log_ratios), np.nan)
    for row in np.flatnonzero(~(np.ptp(log_ratios, axis=1) <= max(least_range, _LEVEL_RANGE))):
        ratios = log_ratios[row]
        if np.isposinf(ratios).any() or np.isnan(ratios).any():
            weights[row], k[row] = np.log((ratios != ratios) | np.isposinf(ratios)), np.inf
            continue
        try:
            with warnings.catch_warnings(action="ignore"):
                smoothed, shape = array_stats().psislw(-ratios, r_eff=r_eff)  # it negates them again
        except ValueError:  # its tail is constant
            continue
        if np.isfinite(shape) and not np.isnan(smoothed).any():
            weights[row], k[row] = smoothed, shape
        elif weights[row].max() > math.log(0.5):  # the rest of the tail underflows beside one draw; else it has ties
            k[row] = np.inf
    return weights, k


def toward_posterior(fit: Fit) -> tuple[Fit, Array, bool]:
    """Draws, the log weights that make them the posterior's, and False if there are none that can.

    Where the approximation's own weights are uneven, its draws are replaced: by those of a Student-t on the
    unconstrained scale that is moved to the weighted mean and covariance, or else by NUTS's if they come cheap.
    """
    even = np.zeros(fit.draw_count)
    if fit.settings.method != "laplace":
        return fit, even, True
    if fit.log_proposal is None:
        return fit, even, False
    rewritten = rewrite(fit.bound, "laplace", fit.settings.literal)
    bound, coordinates = rewritten.bound, Coordinates(rewritten.bound)
    exprs = [expr for factor in bound.model.factors for expr in factor.expressions]
    count = min(fit.draw_count, max(_FEWEST_DRAWS, affordable_groups(largest_matrix(bound, exprs))))
    draws = {parameter.name: fit.draws[parameter.name][..., :count] for parameter in coordinates.parameters}
    own = log_density(bound, draws) - fit.log_proposal[:count]
    rng = generator(fit.settings.seed, "reweighting")
    if count < fit.draw_count:
        fit = replace(fit, draws=rewritten.recover(draws, rng))
    if efficiency(own) > GOOD_EFFICIENCY:
        return fit, own * (np.ptp(own) > _LEVEL_RANGE), True
    if weighted := adapted(coordinates, coordinates.unconstrain(draws), own, rng, count):
        points, ratios = weighted
        return (
            replace(fit, draws=rewritten.recover(coordinates.constrain(points)[0], rng), log_proposal=None),
            ratios,
            True,
        )
    if sampled := cheaply_sampled(fit, coordinates):
        return sampled, np.zeros(sampled.draw_count), True
    if efficiency(own) > LEAST_EFFICIENCY and smoothed_weights(own[None], 1.0)[1][0] < k_threshold(count):
        return fit, own, True
    return fit, even[:count], False
