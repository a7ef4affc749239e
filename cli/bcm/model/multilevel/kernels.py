"""Log likelihoods and their derivatives in closed form, for the families and links that most fits use.

Each leaves out what is free of the predictor `eta`, which is (draw, row). They are the inner loop of a fit, and so
work in place.
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from bcm.model.distributions import counts
from bcm.model.distributions.continuous import NORMAL
from bcm.numerics.arrays import Array
from bcm.numerics.special import log1p_exp

Expansion = tuple[Array, Array, Array]
"""The terms, their slopes, and minus their second derivatives."""

_LARGEST_EXPONENT = 700  # exp overflows at 709


class Kernel(Protocol):
    """Made from the outcome, the weight and the family's other arguments."""

    def log_terms(self, eta: Array) -> Array: ...

    def expansion(self, eta: Array) -> Expansion: ...


class Gaussian:
    def __init__(self, y: Array, weight: Array, sigma: Array) -> None:
        self.y, self.precision = y, weight / sigma**2

    def log_terms(self, eta: Array) -> Array:
        return -0.5 * self.precision * (self.y - eta) ** 2

    def expansion(self, eta: Array) -> Expansion:
        slope = (residual := self.y - eta) * self.precision
        return -0.5 * slope * residual, slope, np.broadcast_to(self.precision, slope.shape)


class Logit:
    def __init__(self, y: Array, weight: Array) -> None:
        self.successes, self.trials = y * weight, weight

    def log_terms(self, eta: Array) -> Array:
        return self._terms(eta, _softplus(eta))

    def expansion(self, eta: Array) -> Expansion:
        softplus = _softplus(eta)
        chance = np.exp(eta - softplus)
        expected = self.trials * chance
        return self._terms(eta, softplus), self.successes - expected, expected * (1 - chance)

    def _terms(self, eta: Array, softplus: Array) -> Array:
        softplus *= self.trials
        return np.subtract(self.successes * eta, softplus, out=softplus)


class _GammaPoisson(Logit):
    """A count is `y` successes in `y + phi` trials, with odds `mu / phi`."""

    def __init__(self, y: Array, weight: Array, phi: Array) -> None:
        self.successes, self.trials, self.log_phi = y * weight, weight * (y + phi), np.log(phi)

    def log_terms(self, eta: Array) -> Array:
        return super().log_terms(eta - self.log_phi)

    def expansion(self, eta: Array) -> Expansion:
        return super().expansion(eta - self.log_phi)


class _Poisson:
    def __init__(self, y: Array, weight: Array) -> None:
        self.observed, self.weight = y * weight, weight

    def log_terms(self, eta: Array) -> Array:
        expected = np.exp(eta)
        expected *= self.weight
        return np.subtract(self.observed * eta, expected, out=expected)

    def expansion(self, eta: Array) -> Expansion:
        expected = self.weight * np.exp(eta)
        return self.observed * eta - expected, self.observed - expected, expected


class OrderedLogit:
    """F(above - eta) - F(below - eta) is F(above - eta) F(eta - below) times what is free of eta."""

    def __init__(self, y: Array, weight: Array, cutpoints: Array) -> None:
        edge = np.full((len(cutpoints), 1), np.inf)
        self.lower, self.upper = np.hstack([-edge, cutpoints]), np.hstack([cutpoints, edge])
        self.category, self.weight = y.astype(np.intp) - 1, weight
        self.lower_odds, self.upper_odds = (np.exp(each).take(self.category, 1) for each in (self.lower, -self.upper))

    def log_terms(self, eta: Array) -> Array:
        return self._terms(*self._inverse_chances(eta))

    def expansion(self, eta: Array) -> Expansion:
        up, down = self._inverse_chances(eta)
        not_higher, not_lower = 1 / up, 1 / down
        bend = not_higher * (1 - not_higher) + not_lower * (1 - not_lower)
        return self._terms(up, down), self.weight * (not_higher - not_lower), self.weight * bend

    def _inverse_chances(self, eta: Array) -> tuple[Array, Array]:
        """Of being no higher and no lower, from one exponential where that cannot overflow."""
        if max(eta.max(), -eta.min(), np.abs(self.lower[:, 1:]).max(initial=0)) < _LARGEST_EXPONENT / 2:
            odds = np.exp(eta)
            up, down = odds * self.upper_odds, self.lower_odds / odds
        else:
            up, down = np.exp(eta - self.upper.take(self.category, 1)), np.exp(self.lower.take(self.category, 1) - eta)
        up += 1
        down += 1
        return up, down

    def _terms(self, up: Array, down: Array) -> Array:
        up *= down
        return np.multiply(np.log(up, out=up), -self.weight, out=up)


def _softplus(x: Array) -> Array:
    if x.max(initial=0) > _LARGEST_EXPONENT:
        return log1p_exp(x)
    powers = np.exp(x)
    return np.log1p(powers, out=powers)


KERNELS: dict[tuple[str, str | None], Callable[..., Kernel]] = {
    (NORMAL.name, None): Gaussian,
    (counts.BERNOULLI_LOGIT.name, None): Logit,
    (counts.BINOMIAL_LOGIT.name, None): Logit,
    (counts.POISSON_LOG.name, None): _Poisson,
    (counts.BERNOULLI.name, "inv_logit"): Logit,
    (counts.BINOMIAL.name, "inv_logit"): Logit,
    (counts.POISSON.name, "exp"): _Poisson,
    (counts.GAMMA_POISSON.name, "exp"): _GammaPoisson,
    ("dordlogit", None): OrderedLogit,
}
"""By family and inverse link. The predictor is the first argument, after any number of trials.

All but the ordered one are linear in the outcome, so rows that differ only in that count as their mean.
"""
