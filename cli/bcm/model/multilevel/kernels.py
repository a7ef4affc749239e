"""Log likelihoods and their derivatives in closed form, for the families and links that most fits use.

Each leaves out what is free of the predictor. Their arguments are (draw, row), or broadcast to that.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bcm.model.distributions import counts
from bcm.model.distributions.continuous import NORMAL
from bcm.numerics.arrays import Array

Expansion = tuple[Array, Array, Array]
"""The terms, their slopes, and minus their second derivatives."""


class Kernel(NamedTuple):
    """Functions of the predictor, the outcome, the weight and the family's other arguments."""

    log_terms: Callable[..., Array]
    expansion: Callable[..., Expansion]
    takes_means: bool = True
    """It is linear in the outcome, so rows that differ only in that count as their mean."""


def _normal_terms(eta: Array, y: Array, weight: Array, sigma: Array) -> Array:
    return (y - eta) ** 2 * (weight * (-0.5 / sigma**2))


def _normal_expansion(eta: Array, y: Array, weight: Array, sigma: Array) -> Expansion:
    precision, residual = weight / sigma**2, y - eta
    slope = residual * precision
    return -0.5 * slope * residual, slope, np.broadcast_to(precision, eta.shape)


def _logit_terms(eta: Array, y: Array, weight: Array) -> Array:
    return weight * (y * eta - np.maximum(eta, 0) - np.log1p(np.exp(-np.abs(eta))))


def _logit_expansion(eta: Array, y: Array, weight: Array) -> Expansion:
    odds = np.exp(-np.abs(eta))
    likelier = 1 / (1 + odds)
    terms = weight * (y * eta - np.maximum(eta, 0) + np.log(likelier))
    return terms, weight * (y - 0.5 - np.copysign(likelier - 0.5, eta)), weight * odds * likelier**2


def _poisson_terms(eta: Array, y: Array, weight: Array) -> Array:
    return weight * (y * eta - np.exp(eta))


def _poisson_expansion(eta: Array, y: Array, weight: Array) -> Expansion:
    expected, observed = weight * np.exp(eta), weight * y
    return observed * eta - expected, observed - expected, expected


def _as_logit(of_logit: Callable[..., object]) -> Callable[..., object]:
    """A gamma-Poisson count is `y` successes in `y + phi` trials, with odds `mu / phi`."""
    return lambda eta, y, weight, phi: of_logit(eta - np.log(phi), y / (y + phi), weight * (y + phi))


def _edges(y: Array, cutpoints: Array) -> tuple[Array, Array]:
    edge = np.full((len(cutpoints), 1), np.inf)
    edges, category = np.hstack([-edge, cutpoints, edge]), y.astype(np.intp)
    return edges.take(category - 1, axis=1), edges.take(category, axis=1)


def _ordered_terms(eta: Array, y: Array, weight: Array, cutpoints: Array) -> Array:
    below, above = _edges(y, cutpoints)
    return -weight * np.log((1 + np.exp(eta - above)) * (1 + np.exp(below - eta)))


def _ordered_expansion(eta: Array, y: Array, weight: Array, cutpoints: Array) -> Expansion:
    below, above = _edges(y, cutpoints)
    not_higher, not_lower = 1 / (1 + np.exp(eta - above)), 1 / (1 + np.exp(below - eta))
    bend = not_higher * (1 - not_higher) + not_lower * (1 - not_lower)
    return weight * np.log(not_higher * not_lower), weight * (not_higher - not_lower), weight * bend


GAUSSIAN = Kernel(_normal_terms, _normal_expansion)
LOGIT = Kernel(_logit_terms, _logit_expansion)
_POISSON = Kernel(_poisson_terms, _poisson_expansion)
_GAMMA_POISSON = Kernel(_as_logit(_logit_terms), _as_logit(_logit_expansion))  # type: ignore[arg-type]

KERNELS = {
    (NORMAL.name, None): GAUSSIAN,
    (counts.BERNOULLI_LOGIT.name, None): LOGIT,
    (counts.BINOMIAL_LOGIT.name, None): LOGIT,
    (counts.POISSON_LOG.name, None): _POISSON,
    (counts.BERNOULLI.name, "inv_logit"): LOGIT,
    (counts.BINOMIAL.name, "inv_logit"): LOGIT,
    (counts.POISSON.name, "exp"): _POISSON,
    (counts.GAMMA_POISSON.name, "exp"): _GAMMA_POISSON,
    ("dordlogit", None): Kernel(_ordered_terms, _ordered_expansion, takes_means=False),
}
"""By family and inverse link. The predictor is the first argument, after any number of trials."""
