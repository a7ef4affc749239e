"""Distributions of a number that may lie anywhere on the line, and the two that are none: flat and custom."""

import math

import numpy as np

from bcm.model.arguments import POSITIVE, REAL, Argument
from bcm.model.distributions.record import (
    CONCAVE_IN_BOTH,
    Concavity,
    Distribution,
    Latent,
)
from bcm.numerics.arrays import Array
from bcm.numerics.special import LOG_ROOT_TWO_PI, log1p_exp, log_diff_exp, log_gamma, log_normal_cdf, scipy_special

ANY_REAL = Argument("y", REAL)
MEAN = Argument("mu", REAL, ("mean", "location"))
SD = Argument("sigma", POSITIVE, ("sd", "scale"))
LOCATION = Argument("location", REAL, ("mu",))
SCALE = Argument("scale", POSITIVE, ("sigma",))


def _toward_tail(z: Array, upper: bool) -> Array:
    """For a symmetric law, P(Z > z) is P(Z < -z)."""
    return -z if upper else z


def normal_log_density(y: Array, mu: Array, sigma: Array) -> Array:
    z = (y - mu) / sigma
    z *= z
    z *= -0.5
    z -= np.log(sigma) + LOG_ROOT_TWO_PI
    return z


def normal_tail(y: Array, upper: bool, mu: Array, sigma: Array) -> Array:
    return log_normal_cdf(_toward_tail((y - mu) / sigma, upper))


def _student_log_density(y: Array, nu: Array, mu: Array, sigma: Array) -> Array:
    constant = log_gamma((nu + 1) / 2) - log_gamma(nu / 2) - 0.5 * np.log(nu * math.pi) - np.log(sigma)
    return constant - (nu + 1) / 2 * np.log1p(((y - mu) / sigma) ** 2 / nu)


def _laplace_tail(y: Array, upper: bool, mu: Array, scale: Array) -> Array:
    z = _toward_tail((y - mu) / scale, upper)
    return np.where(z < 0, z - math.log(2), np.log1p(-np.exp(-np.abs(z)) / 2))


def _log_delayed(y: Array, mu: Array, sigma: Array, rate: Array) -> Array:
    """log P(N <= y < N + E), for normal N and exponential E."""
    z, spread = (y - mu) / sigma, rate * sigma
    return spread * (spread / 2 - z) + log_normal_cdf(z - spread)


def _ex_gaussian_tail(y: Array, upper: bool, mu: Array, sigma: Array, rate: Array) -> Array:
    normal, delayed = normal_tail(y, upper, mu, sigma), _log_delayed(y, mu, sigma, rate)
    return np.logaddexp(normal, delayed) if upper else log_diff_exp(normal, delayed)


NORMAL = Distribution(
    ("dnorm", "normal"),
    "Normal",
    ANY_REAL,
    (MEAN, SD),
    "normal",
    normal_log_density,
    lambda rng, shape, mu, sigma: mu + sigma * rng.standard_normal(shape),
    normal_tail,
    lever=lambda y, mu, sigma: sigma**2,
    gaussian=True,
    location_scale=(0, 1),
    stan_mirrors_tail=(0,),
    terms="-square((y - mu) / sigma) / 2 - log(sigma * sqrt(2 * pi))",
    concavity=CONCAVE_IN_BOTH,
    latent=(Latent("mu", "sigma^2"),),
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
    ("dstudent", "student_t", "dt"),
    "Student-t",
    ANY_REAL,
    (Argument("nu", POSITIVE, ("df",)), MEAN, SD),
    "student_t",
    _student_log_density,
    lambda rng, shape, nu, mu, sigma: mu + sigma * rng.standard_t(nu, shape),
    lambda y, upper, nu, mu, sigma: np.log(scipy_special().stdtr(nu, _toward_tail((y - mu) / sigma, upper))),
    location_scale=(1, 2),
    lever=lambda y, nu, mu, sigma: (nu * sigma**2 + (y - mu) ** 2) / np.where(nu > 1, nu - 1, np.nan),
    note="`sigma` is the scale, not the standard deviation",
    latent=(Latent("mu", "sigma^2 * nu / pmax(nu - 2, 0)"),),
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
    mean="(min + max) / 2",
    lower=0,
    upper=1,
    stan_cdf="pmin(pmax((y - min) / (max - min), 0), 1)",
    concavity=Concavity(in_value=True),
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
    concavity=CONCAVE_IN_BOTH,
    note="`lambda` is the scale",
    latent=(Latent("location", "2 * lambda^2"),),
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
    concavity=CONCAVE_IN_BOTH,
    latent=(Latent("location", "(pi * scale)^2 / 3"),),
)
EX_GAUSSIAN = Distribution(
    ("dexgauss", "exp_mod_normal", "dexpnorm"),
    "Ex-Gaussian",
    ANY_REAL,
    (MEAN, SD, Argument("lambda", POSITIVE, ("rate",))),
    "exp_mod_normal",
    lambda y, mu, sigma, rate: np.log(rate) + _log_delayed(y, mu, sigma, rate),
    lambda rng, shape, mu, sigma, rate: rng.normal(mu, sigma, shape) + rng.standard_exponential(shape) / rate,
    _ex_gaussian_tail,
    mean="mu + 1 / lambda",
    concavity=CONCAVE_IN_BOTH,
    note="a normal plus an exponential with rate `lambda`",
)
CUSTOM = Distribution(
    ("custom", "dcustom"),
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
    concavity=Concavity(in_value=True),
    note="improper: it has no prior draws and no Bayes factor",
)


def _half(whole: Distribution, *names: str) -> Distribution:
    note = f"`{whole.name}` truncated below at 0"
    return whole._replace(names=names, title=f"Half-{whole.title}", truncated_at_zero=True, latent=(), note=note)


ON_THE_LINE = (
    NORMAL,
    _half(NORMAL, "dhalfnorm", "half_normal"),
    STUDENT,
    CAUCHY,
    _half(CAUCHY, "dhalfcauchy", "half_cauchy"),
    UNIFORM,
    LAPLACE,
    LOGISTIC,
    EX_GAUSSIAN,
)
