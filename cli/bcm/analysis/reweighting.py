"""Pareto-smoothed weights, and those that turn a quadratic approximation's draws into the posterior's."""

import math
import warnings
from dataclasses import replace

import numpy as np

from bcm.arviz_arrays import array_stats
from bcm.codegen.rewrites import rewrite
from bcm.inference.fit import Fit, generator
from bcm.model.arguments import Array
from bcm.model.coordinates import Coordinates
from bcm.model.density import log_density
from bcm.model.special import log_sum_exp

BAD_K = 0.7
_GOOD_EFFICIENCY = 0.5
_LEAST_EFFICIENCY = 0.1
_DRAWS_PER_COORDINATE = 80
_ROUNDS = 4
_DEGREES_OF_FREEDOM = 12
_UNCORRECTED = "the score is that of the quadratic approximation, uncorrected. Use --method sample"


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


def toward_posterior(fit: Fit, redraw: bool = True) -> tuple[Fit, Array, tuple[str, ...]]:
    """Draws, the log weights that make them the posterior's, and a caution if there are none that can.

    Where the approximation's own weights are uneven, its draws are replaced by those of a Student-t on the
    unconstrained scale, moved to the weighted mean and covariance a few times over.
    """
    even = np.zeros(fit.draw_count)
    if fit.settings.method != "laplace":
        return fit, even, ()
    if fit.log_proposal is None:
        return fit, even, (_UNCORRECTED,)
    rewritten = rewrite(fit.bound, "laplace", fit.settings.literal)
    coordinates = Coordinates(rewritten.bound)
    draws = {parameter.name: fit.draws[parameter.name] for parameter in coordinates.parameters}
    log_ratio = log_density(rewritten.bound, draws) - fit.log_proposal
    best = fit
    if (
        redraw
        and _efficiency(log_ratio) < _GOOD_EFFICIENCY
        and _DRAWS_PER_COORDINATE * coordinates.size <= fit.draw_count
    ):
        rng = generator(fit.settings.seed, "reweighting")
        points, ratios = coordinates.unconstrain(draws), log_ratio
        for _ in range(_ROUNDS):
            points, ratios = _adapted(coordinates, points, ratios, rng)
            if _efficiency(ratios) > _GOOD_EFFICIENCY:
                break
        if _efficiency(ratios) > _efficiency(log_ratio):
            best, log_ratio = replace(fit, draws=rewritten.recover(coordinates.constrain(points)[0], rng)), ratios
    if np.ptp(log_ratio) < 1e-3:
        return fit, even, ()
    if _efficiency(log_ratio) > _GOOD_EFFICIENCY or smoothed_weights(log_ratio[None], 1.0)[1][0] < BAD_K:
        return best, log_ratio, ()
    return fit, even, (_UNCORRECTED,)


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
    root = np.linalg.qr((deviations * np.sqrt(weights)).T, mode="r").T
    size, count = points.shape
    offsets = rng.standard_normal(points.shape) / np.sqrt(
        rng.chisquare(_DEGREES_OF_FREEDOM, count) / _DEGREES_OF_FREEDOM
    )
    log_proposal = -(_DEGREES_OF_FREEDOM + size) / 2 * np.log1p(np.sum(offsets**2, axis=0) / _DEGREES_OF_FREEDOM)
    moved = centre[:, None] + root @ offsets
    return moved, coordinates.log_density(moved) - log_proposal
