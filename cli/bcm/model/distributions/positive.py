"""Distributions of a positive number or a proportion."""

import numpy as np

from bcm.model.arguments import NON_NEGATIVE, POSITIVE, PROPORTION, REAL, Argument
from bcm.model.distributions.continuous import SCALE, normal_log_density, normal_tail
from bcm.model.distributions.record import (
    CONCAVE_IN_MEAN,
    Concavity,
    Distribution,
    Latent,
    restated,
)
from bcm.numerics.arrays import Array
from bcm.numerics.special import log_beta, log_gamma, scipy_special, times_log

POSITIVE_REAL = Argument("y", POSITIVE)
SHAPE = Argument("shape", POSITIVE, ("alpha",))
RATE = Argument("rate", POSITIVE, ("lambda", "beta"))


def gamma_tail(y: Array, upper: bool, shape: Array, rate: Array) -> Array:
    special = scipy_special()
    return np.log((special.gammaincc if upper else special.gammainc)(shape, rate * np.maximum(y, 0)))


def beta_tail(y: Array, upper: bool, a: Array, b: Array) -> Array:
    y = np.clip(y, 0, 1)
    # By symmetry, since SciPy's betaincc can be a hundred times slower.
    return np.log(scipy_special().betainc(b, a, 1 - y) if upper else scipy_special().betainc(a, b, y))


def _from_survival(log_survival: Array, upper: bool) -> Array:
    return log_survival if upper else np.log(-np.expm1(log_survival))


LOGNORMAL = Distribution(
    ("dlnorm", "lognormal", "log_normal"),
    "Log-normal",
    POSITIVE_REAL,
    (Argument("meanlog", REAL, ("mu",)), Argument("sdlog", POSITIVE, ("sigma",))),
    "lognormal",
    lambda y, mu, sigma: normal_log_density(np.log(y), mu, sigma) - np.log(y),
    lambda rng, shape, mu, sigma: rng.lognormal(mu, sigma, shape),
    lambda y, upper, mu, sigma: normal_tail(np.log(np.maximum(y, 0)), upper, mu, sigma),
    mean="exp(meanlog + sdlog^2 / 2)",
    biased_tail=lambda y, upper, mu, sigma: normal_tail(np.log(np.maximum(y, 0)), upper, mu + sigma**2, sigma),
    stan_of_log="normal",
    concavity=CONCAVE_IN_MEAN,
    latent=(Latent("meanlog", "sdlog^2"),),
)
EXPONENTIAL = Distribution(
    ("dexp", "exponential"),
    "Exponential",
    Argument("y", NON_NEGATIVE),
    (RATE,),
    "exponential",
    lambda y, rate: np.log(rate) - rate * y,
    lambda rng, shape, rate: rng.standard_exponential(shape) / rate,
    lambda y, upper, rate: _from_survival(-rate * np.maximum(y, 0), upper),
    mean="1 / rate",
    biased_tail=lambda y, upper, rate: gamma_tail(y, upper, np.array(2.0), rate),
    concavity=Concavity((None, "exp"), in_value=True),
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
    mean="shape / rate",
    biased_tail=lambda y, upper, a, rate: gamma_tail(y, upper, a + 1, rate),
    concavity=Concavity(shapes=1),
    note="mean shape / rate",
    latent=(Latent("log(shape / rate)", "log1p(1 / shape)"),),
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
    mean="shape1 / (shape1 + shape2)",
    biased_tail=lambda y, upper, a, b: beta_tail(y, upper, a + 1, b),
    concavity=Concavity(shapes=2),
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
    mean="scale / pmax(shape - 1, 0)",
)
WEIBULL = Distribution(
    ("dweibull", "weibull"),
    "Weibull",
    POSITIVE_REAL,
    (SHAPE, SCALE),
    "weibull",
    lambda y, a, scale: np.log(a / scale) + (a - 1) * np.log(y / scale) - (y / scale) ** a,
    lambda rng, shape, a, scale: scale * rng.weibull(a, shape),
    lambda y, upper, a, scale: _from_survival(-((np.maximum(y, 0) / scale) ** a), upper),
    mean="scale * exp(lgamma(1 + 1 / shape))",
    biased_tail=lambda y, upper, a, scale: gamma_tail(np.maximum(y, 0) ** a, upper, 1 + 1 / a, scale**-a),
    concavity=Concavity(shapes=1),
    latent=(Latent("log(scale)", "(pi / shape)^2 / 6"),),
)
PARETO = Distribution(
    ("dpareto", "pareto"),
    "Pareto",
    POSITIVE_REAL,
    (Argument("xmin", POSITIVE, ("y_min",)), Argument("alpha", POSITIVE, ("shape",))),
    "pareto",
    lambda y, least, a: np.log(a / y) + a * np.log(least / y),
    lambda rng, shape, least, a: least * (1 + rng.pareto(a, shape)),
    lambda y, upper, least, a: _from_survival(a * np.log(least / np.maximum(y, least)), upper),
    mean="xmin * alpha / pmax(alpha - 1, 0)",
    lower=0,
    stan_cdf="1 - (xmin / pmax(y, xmin))^alpha",
)
GAMMA_BY_SCALE = restated(
    GAMMA,
    ("dgamma",),
    (SHAPE, Argument("scale", POSITIVE)),
    lambda shape, scale: (shape, 1 / scale),
    ("shape", "1 / scale"),
    "shape * scale",
    "only with `scale =` named; mean shape * scale",
)
GAMMA2 = restated(
    GAMMA,
    ("dgamma2",),
    (Argument("mu", POSITIVE), SCALE),
    lambda mu, scale: (mu / scale, 1 / scale),
    ("mu / scale", "1 / scale"),
    "mu",
    "mean `mu`, variance `mu * scale`",
)
CHI_SQUARED = restated(
    GAMMA._replace(title="Chi-squared"),
    ("dchisq", "chi_square"),
    (Argument("df", POSITIVE, ("nu",)),),
    lambda df: (df / 2, 0.5),
    ("df / 2", "0.5"),
    "df",
    "mean `df`",
)
BETA2 = restated(
    BETA,
    ("dbeta2", "beta_proportion"),
    (Argument("prob", PROPORTION, ("mu",)), Argument("theta", POSITIVE, ("kappa",))),
    lambda p, theta: (p * theta, (1 - p) * theta),
    ("prob * theta", "(1 - prob) * theta"),
    "prob",
    "mean `prob`; the shapes add up to `theta`",
)

ABOVE_ZERO = (
    LOGNORMAL,
    EXPONENTIAL,
    GAMMA,
    GAMMA_BY_SCALE,
    GAMMA2,
    CHI_SQUARED,
    INVERSE_GAMMA,
    WEIBULL,
    PARETO,
    BETA,
    BETA2,
)
