"""Distributions of a number that lean to one side, and that of an angle."""

import math

import numpy as np

from bcm.model.arguments import POSITIVE, PROPORTION, Argument, Domain
from bcm.model.distributions.continuous import ANY_REAL, MEAN, SCALE, SD, normal_log_density
from bcm.model.distributions.positive import LOGNORMAL, POSITIVE_REAL, SHAPE
from bcm.model.distributions.record import CONCAVE_IN_BOTH, Distribution, restated
from bcm.model.distributions.shifting import shifted
from bcm.numerics.arrays import Array
from bcm.numerics.special import LOG_ROOT_TWO_PI, log_bessel_i, log_diff_exp, log_normal_cdf, scipy_special

_LIGHT_TAIL = -3
"""Of alpha z. Above it Owen's form loses under three digits, and below it 24 nodes give all but those."""
_SHIFT_OF_MEAN = "alpha / sqrt(pi / 2 + (pi / 2 - 1) * square(alpha))"


def _skew_normal_log_cdf(z: Array, alpha: Array) -> Array:
    z, alpha = np.broadcast_arrays(z, alpha)
    special = scipy_special()
    found = np.array(np.log(special.ndtr(z) - 2 * special.owens_t(z, alpha)))
    is_light = (alpha > 0) & (alpha * z < _LIGHT_TAIL)
    # There F is the integral from alpha up of exp(-z^2 (1 + x^2) / 2) / (pi (1 + x^2)), here by Gauss-Laguerre.
    nodes, weights = np.polynomial.laguerre.laggauss(24)
    square, slant = z[is_light] ** 2, alpha[is_light] ** 2
    x = np.sqrt(slant + 2 * nodes[:, None] / square)
    found[is_light] = np.log(weights @ (1 / (x * (1 + x * x))) / (math.pi * square)) - square * (1 + slant) / 2
    return found


def _skew_normal_tail(y: Array, upper: bool, xi: Array, omega: Array, alpha: Array) -> Array:
    sign = -1 if upper else 1
    return _skew_normal_log_cdf(sign * (y - xi) / omega, sign * alpha)


def _draw_skew_normal(rng: np.random.Generator, shape: tuple[int, ...], xi: Array, omega: Array, alpha: Array) -> Array:
    folded, plain = rng.standard_normal((2, *shape))
    return xi + omega * (alpha * np.abs(folded) + plain) / np.hypot(1, alpha)


def _from_moments(mu: Array, sigma: Array, alpha: Array) -> tuple[Array, Array, Array]:
    shift = alpha / np.sqrt(math.pi / 2 + (math.pi / 2 - 1) * alpha**2)
    return mu - sigma * shift, sigma * np.hypot(1, shift), alpha


def _pinball(z: Array, quantile: Array) -> Array:
    return z * (quantile - (z < 0))


def _asymmetric_laplace_tail(y: Array, upper: bool, mu: Array, sigma: Array, quantile: Array) -> Array:
    z = 2 * (y - mu) / sigma
    outer = np.log(np.where(z < 0, quantile, 1 - quantile)) - _pinball(z, quantile)
    return np.where((z < 0) == upper, np.log(-np.expm1(outer)), outer)


def _draw_asymmetric_laplace(
    rng: np.random.Generator, shape: tuple[int, ...], mu: Array, sigma: Array, quantile: Array
) -> Array:
    up, down = rng.standard_exponential((2, *shape))
    return mu + sigma / 2 * (up / quantile - down / (1 - quantile))


def _inverse_gaussian_tail(y: Array, upper: bool, mu: Array, shape: Array) -> Array:
    root = np.sqrt(np.maximum(y, 0) / shape)
    near, far = root * shape / mu - 1 / root, 2 * shape / mu + log_normal_cdf(-root * shape / mu - 1 / root)
    if upper:
        return np.where(np.isinf(root), -np.inf, log_diff_exp(log_normal_cdf(-near), far))
    return np.logaddexp(log_normal_cdf(near), far)


def _frechet_tail(y: Array, upper: bool, shape: Array, scale: Array) -> Array:
    below = -((scale / np.maximum(y, 0)) ** shape)
    return np.log(-np.expm1(below)) if upper else below


SKEW_NORMAL = Distribution(
    ("skew_normal",),
    "Skew-normal",
    ANY_REAL,
    (Argument("xi"), Argument("omega", POSITIVE), Argument("alpha")),
    "skew_normal",
    lambda y, xi, omega, a: normal_log_density(y, xi, omega) + log_normal_cdf(a * (y - xi) / omega) + math.log(2),
    _draw_skew_normal,
    _skew_normal_tail,
    mean="xi + omega * alpha * sqrt(2 / pi / (1 + alpha^2))",
    location_scale=(0, 1),
    stan_mirrors_tail=(0, 2),
    concavity=CONCAVE_IN_BOTH,
    note="Stan's form, with a location and a scale",
)
ASYMMETRIC_LAPLACE = Distribution(
    ("skew_double_exponential",),
    "Asymmetric Laplace",
    ANY_REAL,
    (Argument("mu"), Argument("sigma", POSITIVE), Argument("quantile", PROPORTION, ("tau",))),
    "skew_double_exponential",
    lambda y, mu, sigma, q: np.log(2 * q * (1 - q) / sigma) - 2 * _pinball((y - mu) / sigma, q),
    _draw_asymmetric_laplace,
    _asymmetric_laplace_tail,
    mean="mu + sigma * (0.5 - quantile) / (quantile * (1 - quantile))",
    location_scale=(0, 1),
    concavity=CONCAVE_IN_BOTH,
    note="Stan's form, whose `sigma` is twice as large",
)
SKEWED = (
    restated(
        SKEW_NORMAL,
        ("dskewnorm",),
        (MEAN, SD, Argument("alpha")),
        _from_moments,
        (f"mu - sigma * ({_SHIFT_OF_MEAN})", f"sigma * sqrt(1 + square({_SHIFT_OF_MEAN}))", "alpha"),
        "mu",
        "mean `mu` and standard deviation `sigma`, as in brms; it leans to the side of `alpha`",
    ),
    SKEW_NORMAL,
    restated(
        ASYMMETRIC_LAPLACE,
        ("dasymlaplace", "asym_laplace"),
        ASYMMETRIC_LAPLACE.arguments,
        lambda mu, sigma, quantile: (mu, 2 * sigma, quantile),
        ("mu", "2 * sigma", "quantile"),
        "mu + sigma * (1 - 2 * quantile) / (quantile * (1 - quantile))",
        "for quantile regression, as in brms: `mu` is that quantile",
    ),
    ASYMMETRIC_LAPLACE,
    shifted(LOGNORMAL)._replace(
        names=("dshiftlnorm", "shifted_lognormal"), note="`y - shift` is `dlnorm(meanlog, sdlog)`"
    ),
    Distribution(
        ("dinvgauss", "inv_gaussian"),
        "Inverse Gaussian",
        POSITIVE_REAL,
        (Argument("mu", POSITIVE, ("mean",)), Argument("shape", POSITIVE, ("lambda",))),
        None,
        lambda y, mu, shape: (np.log(shape) - 3 * np.log(y) - shape * (y / mu - 1) ** 2 / y) / 2 - LOG_ROOT_TWO_PI,
        lambda rng, size, mu, shape: rng.wald(mu, shape, size),
        _inverse_gaussian_tail,
        mean="mu",
        # The log of mu is there to reject one below 0.
        terms="(log(shape / (2 * pi * y^3)) - shape * square(y - mu) / y / exp(2 * log(mu))) / 2",
        stan_cdf=(
            "Phi(sqrt(shape / pmax(y, 1e-30)) * (y / mu - 1))"
            " + exp(2 * shape / mu) * Phi(-sqrt(shape / pmax(y, 1e-30)) * (pmax(y, 0) / mu + 1))"
        ),
        note="variance `mu^3 / shape`",
    ),
    Distribution(
        ("dfrechet", "frechet"),
        "Frechet",
        POSITIVE_REAL,
        (SHAPE, SCALE),
        "frechet",
        lambda y, a, scale: np.log(a / y) + a * np.log(scale / y) - (scale / y) ** a,
        lambda rng, size, a, scale: scale / rng.weibull(a, size),
        _frechet_tail,
        mean="scale * exp(lgamma(pmax(1 - 1 / shape, 0)))",
    ),
    Distribution(
        ("dvonmises", "von_mises"),
        "Von Mises",
        Argument("y", Domain("from -pi to pi, as 2 * atan(tan(x / 2)) makes any angle x", -math.pi, math.pi)),
        (MEAN, Argument("kappa", POSITIVE)),
        None,  # Stan's own overflows once kappa passes 700
        lambda y, mu, kappa: kappa * np.cos(y - mu) - log_bessel_i(np.zeros(()), kappa) - 2 * LOG_ROOT_TWO_PI,
        lambda rng, shape, mu, kappa: rng.vonmises(mu, kappa, shape),
        mean="2 * atan(tan(mu / 2))",
        terms="kappa * cos(y - mu) - log_bessel_i(0, kappa) - log(2 * pi)",
        note="its mean is the direction `mu`",
    ),
)
