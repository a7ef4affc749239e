"""Distributions of one real number."""

import math
from typing import Any

import numpy as np

from bcm.model.arguments import NON_NEGATIVE, POSITIVE, PROPORTION, REAL, Argument, Array
from bcm.model.distributions.record import Distribution
from bcm.model.special import (
    LOG_ROOT_TWO_PI,
    log1p_exp,
    log_beta,
    log_diff_exp,
    log_gamma,
    scipy_special,
    times_log,
)

ANY_REAL = Argument("y", REAL)
POSITIVE_REAL = Argument("y", POSITIVE)
MEAN = Argument("mu", REAL, ("mean", "location"))
SD = Argument("sigma", POSITIVE, ("sd", "scale"))
LOCATION = Argument("location", REAL, ("mu",))
SCALE = Argument("scale", POSITIVE, ("sigma",))
SHAPE = Argument("shape", POSITIVE, ("alpha",))
RATE = Argument("rate", POSITIVE, ("lambda", "beta"))


def _toward_tail(z: Array, upper: bool) -> Array:
    """For a symmetric law, P(Z > z) is P(Z < -z)."""
    return -z if upper else z


def normal_log_density(y: Array, mu: Array, sigma: Array) -> Array:
    z = (y - mu) / sigma
    z *= z
    z *= -0.5
    z -= np.log(sigma) + LOG_ROOT_TWO_PI
    return z


def _normal_tail(y: Array, upper: bool, mu: Array, sigma: Array) -> Array:
    return scipy_special().log_ndtr(_toward_tail((y - mu) / sigma, upper))


def _student_log_density(y: Array, nu: Array, mu: Array, sigma: Array) -> Array:
    constant = log_gamma((nu + 1) / 2) - log_gamma(nu / 2) - 0.5 * np.log(nu * math.pi) - np.log(sigma)
    return constant - (nu + 1) / 2 * np.log1p(((y - mu) / sigma) ** 2 / nu)


def gamma_tail(y: Array, upper: bool, shape: Array, rate: Array) -> Array:
    special = scipy_special()
    return np.log((special.gammaincc if upper else special.gammainc)(shape, rate * np.maximum(y, 0)))


def beta_tail(y: Array, upper: bool, a: Array, b: Array) -> Array:
    special = scipy_special()
    return np.log((special.betaincc if upper else special.betainc)(a, b, np.clip(y, 0, 1)))


def from_survival(log_survival: Array, upper: bool) -> Array:
    return log_survival if upper else np.log(-np.expm1(log_survival))


def _laplace_tail(y: Array, upper: bool, mu: Array, scale: Array) -> Array:
    z = _toward_tail((y - mu) / scale, upper)
    return np.where(z < 0, z - math.log(2), np.log1p(-np.exp(-np.abs(z)) / 2))


def _log_delayed(y: Array, mu: Array, sigma: Array, rate: Array) -> Array:
    """log P(N <= y < N + E), for normal N and exponential E."""
    z, spread = (y - mu) / sigma, rate * sigma
    return spread * (spread / 2 - z) + scipy_special().log_ndtr(z - spread)


def _ex_gaussian_tail(y: Array, upper: bool, mu: Array, sigma: Array, rate: Array) -> Array:
    combine: Any = np.logaddexp if upper else log_diff_exp
    return combine(_normal_tail(y, upper, mu, sigma), _log_delayed(y, mu, sigma, rate))


NORMAL = Distribution(
    ("dnorm", "normal"),
    "Normal",
    ANY_REAL,
    (MEAN, SD),
    "normal",
    normal_log_density,
    lambda rng, shape, mu, sigma: mu + sigma * rng.standard_normal(shape),
    _normal_tail,
    location_scale=(0, 1),
    stan_upper_tail="normal_lcdf(-{} | -{}, {})",
)
CAUCHY = Distribution(
    ("dcauchy", "cauchy"),
    "Cauchy",
    ANY_REAL,
    (LOCATION, SCALE),
    "cauchy",
    lambda y, mu, scale: -np.log(math.pi * scale) - np.log1p(((y - mu) / scale) ** 2),
    lambda rng, shape, mu, scale: mu + scale * rng.standard_cauchy(shape),
    lambda y, upper, mu, scale: np.log(np.arctan2(scale, -_toward_tail(y - mu, upper)) / math.pi),
    location_scale=(0, 1),
)
STUDENT = Distribution(
    ("dstudent", "student_t"),
    "Student-t",
    ANY_REAL,
    (Argument("nu", POSITIVE, ("df",)), MEAN, SD),
    "student_t",
    _student_log_density,
    lambda rng, shape, nu, mu, sigma: mu + sigma * rng.standard_t(nu, shape),
    lambda y, upper, nu, mu, sigma: np.log(scipy_special().stdtr(nu, _toward_tail((y - mu) / sigma, upper))),
    location_scale=(1, 2),
    note="`sigma` is the scale, not the standard deviation",
)
LOGNORMAL = Distribution(
    ("dlnorm", "lognormal"),
    "Log-normal",
    POSITIVE_REAL,
    (Argument("meanlog", REAL, ("mu",)), Argument("sdlog", POSITIVE, ("sigma",))),
    "lognormal",
    lambda y, mu, sigma: normal_log_density(np.log(y), mu, sigma) - np.log(y),
    lambda rng, shape, mu, sigma: rng.lognormal(mu, sigma, shape),
    lambda y, upper, mu, sigma: _normal_tail(np.log(np.maximum(y, 0)), upper, mu, sigma),
)
UNIFORM = Distribution(
    ("dunif", "uniform"),
    "Uniform",
    ANY_REAL,
    (Argument("min", REAL, ("alpha",)), Argument("max", REAL, ("beta",))),
    "uniform",
    lambda y, low, high: -np.log(high - low) + 0 * y,
    lambda rng, shape, low, high: low + (high - low) * rng.random(shape),
    lambda y, upper, low, high: np.log(np.clip((high - y if upper else y - low) / (high - low), 0, 1)),
    lower=0,
    upper=1,
)
EXPONENTIAL = Distribution(
    ("dexp", "exponential"),
    "Exponential",
    Argument("y", NON_NEGATIVE),
    (RATE,),
    "exponential",
    lambda y, rate: np.log(rate) - rate * y,
    lambda rng, shape, rate: rng.standard_exponential(shape) / rate,
    lambda y, upper, rate: from_survival(-rate * np.maximum(y, 0), upper),
    note="mean 1 / rate",
)
GAMMA = Distribution(
    ("dgamma", "gamma"),
    "Gamma",
    POSITIVE_REAL,
    (SHAPE, RATE),
    "gamma",
    lambda y, a, rate: a * np.log(rate) - log_gamma(a) + times_log(a - 1, y) - rate * y,
    lambda rng, shape, a, rate: rng.standard_gamma(a, shape) / rate,
    gamma_tail,
    note="mean shape / rate",
)
BETA = Distribution(
    ("dbeta", "beta"),
    "Beta",
    Argument("y", PROPORTION),
    (Argument("shape1", POSITIVE, ("alpha",)), Argument("shape2", POSITIVE, ("beta",))),
    "beta",
    lambda y, a, b: times_log(a - 1, y) + times_log(b - 1, 1 - y) - log_beta(a, b),
    lambda rng, shape, a, b: rng.beta(a, b, shape),
    beta_tail,
)
BETA2 = Distribution(
    ("dbeta2", "beta_proportion"),
    "Beta",
    BETA.variate,
    (Argument("prob", PROPORTION, ("mu",)), Argument("theta", POSITIVE, ("kappa",))),
    "beta",
    lambda y, p, theta: BETA.log_density(y, p * theta, (1 - p) * theta),
    lambda rng, shape, p, theta: rng.beta(p * theta, (1 - p) * theta, shape),
    lambda y, upper, p, theta: beta_tail(y, upper, p * theta, (1 - p) * theta),
    stan_arguments=("prob * theta", "(1 - prob) * theta"),
    note="mean `prob`; the shapes add up to `theta`",
)
GAMMA2 = Distribution(
    ("dgamma2",),
    "Gamma",
    POSITIVE_REAL,
    (Argument("mu", POSITIVE), SCALE),
    "gamma",
    lambda y, mu, scale: GAMMA.log_density(y, mu / scale, 1 / scale),
    lambda rng, shape, mu, scale: rng.gamma(mu / scale, scale, shape),
    lambda y, upper, mu, scale: gamma_tail(y, upper, mu / scale, 1 / scale),
    stan_arguments=("mu / scale", "1 / scale"),
    note="mean `mu`, variance `mu * scale`",
)
INVERSE_GAMMA = Distribution(
    ("dinvgamma", "inv_gamma"),
    "Inverse-gamma",
    POSITIVE_REAL,
    (SHAPE, Argument("scale", POSITIVE, ("beta",))),
    "inv_gamma",
    lambda y, a, scale: GAMMA.log_density(1 / y, a, scale) - 2 * np.log(y),
    lambda rng, shape, a, scale: scale / rng.standard_gamma(a, shape),
    lambda y, upper, a, scale: gamma_tail(1 / np.maximum(y, 0), not upper, a, scale),
)
WEIBULL = Distribution(
    ("dweibull", "weibull"),
    "Weibull",
    POSITIVE_REAL,
    (SHAPE, SCALE),
    "weibull",
    lambda y, a, scale: np.log(a / scale) + (a - 1) * np.log(y / scale) - (y / scale) ** a,
    lambda rng, shape, a, scale: scale * rng.weibull(a, shape),
    lambda y, upper, a, scale: from_survival(-((np.maximum(y, 0) / scale) ** a), upper),
)
PARETO = Distribution(
    ("dpareto", "pareto"),
    "Pareto",
    POSITIVE_REAL,
    (Argument("xmin", POSITIVE, ("y_min",)), Argument("alpha", POSITIVE, ("shape",))),
    "pareto",
    lambda y, least, a: np.log(a / y) + a * np.log(least / y),
    lambda rng, shape, least, a: least * (1 + rng.pareto(a, shape)),
    lambda y, upper, least, a: from_survival(a * np.log(least / np.maximum(y, least)), upper),
    lower=0,
)
LAPLACE = Distribution(
    ("dlaplace", "double_exponential"),
    "Laplace",
    ANY_REAL,
    (LOCATION, Argument("lambda", POSITIVE, ("scale", "sigma"))),
    "double_exponential",
    lambda y, mu, scale: -np.abs(y - mu) / scale - np.log(2 * scale),
    lambda rng, shape, mu, scale: rng.laplace(mu, scale, shape),
    _laplace_tail,
    location_scale=(0, 1),
    note="`lambda` is the scale",
)
LOGISTIC = Distribution(
    ("dlogis", "logistic"),
    "Logistic",
    ANY_REAL,
    (LOCATION, SCALE),
    "logistic",
    lambda y, mu, scale: -(y - mu) / scale - 2 * log1p_exp(-(y - mu) / scale) - np.log(scale),
    lambda rng, shape, mu, scale: rng.logistic(mu, scale, shape),
    lambda y, upper, mu, scale: -log1p_exp(-_toward_tail((y - mu) / scale, upper)),
    location_scale=(0, 1),
)
EX_GAUSSIAN = Distribution(
    ("dexgauss", "exp_mod_normal"),
    "Ex-Gaussian",
    ANY_REAL,
    (MEAN, SD, Argument("lambda", POSITIVE, ("rate",))),
    "exp_mod_normal",
    lambda y, mu, sigma, rate: np.log(rate) + _log_delayed(y, mu, sigma, rate),
    lambda rng, shape, mu, sigma, rate: rng.normal(mu, sigma, shape) + rng.standard_exponential(shape) / rate,
    _ex_gaussian_tail,
    note="a normal plus an exponential with rate `lambda`",
)
CUSTOM = Distribution(
    ("custom",),
    "Custom",
    ANY_REAL,
    (Argument("log_density"),),
    None,
    lambda y, log_density: log_density + np.zeros_like(y),
    None,
    note="adds its argument to the log density; it cannot be simulated",
)
FLAT = Distribution(
    ("dflat", "flat"),
    "Flat",
    ANY_REAL,
    (),
    None,
    np.zeros_like,
    None,
    note="improper: it has no prior draws and no Bayes factor",
)


def _half(whole: Distribution, *names: str) -> Distribution:
    note = f"`{whole.name}` truncated below at 0"
    return whole._replace(names=names, title=f"Half-{whole.title}", truncated_at_zero=True, note=note)


CONTINUOUS = (
    NORMAL,
    _half(NORMAL, "dhalfnorm", "half_normal"),
    LOGNORMAL,
    STUDENT,
    CAUCHY,
    _half(CAUCHY, "dhalfcauchy", "half_cauchy"),
    UNIFORM,
    EXPONENTIAL,
    GAMMA,
    GAMMA2,
    INVERSE_GAMMA,
    BETA,
    BETA2,
    WEIBULL,
    PARETO,
    LAPLACE,
    LOGISTIC,
    EX_GAUSSIAN,
    FLAT,
)
