"""Distributions of counts."""

import numpy as np

from bcm.model.arguments import BINARY, COUNT, NON_NEGATIVE, POSITIVE, PROBABILITY, PROPORTION, Argument
from bcm.model.distributions.positive import beta_tail, gamma_tail
from bcm.model.distributions.record import (
    CONCAVE_IN_MEAN,
    GUMBEL_VARIANCE,
    LOGISTIC_VARIANCE,
    Concavity,
    Distribution,
    Latent,
    restated,
)
from bcm.numerics.arrays import Array
from bcm.numerics.special import (
    inv_logit,
    log1p_exp,
    log_beta,
    log_choose,
    log_gamma,
    log_normal_cdf,
    scipy_special,
    times_log,
)

ANY_COUNT = Argument("y", COUNT)
SIZE = Argument("size", COUNT, ("N", "n"))
PROB = Argument("prob", PROBABILITY, ("p", "theta"))
LAMBDA = Argument("lambda", NON_NEGATIVE, ("rate", "mu"))
_LOG_ODDS = Argument("alpha")
_LOG_WAYS = "(lgamma(size + 1) - lgamma(y + 1) - lgamma(size - y + 1))"
_UNDER_BINARY_LINKS = Concavity((None, "inv_logit", "Phi", "inv_cloglog"))


def count_tail(y: Array, upper: bool, inside: Array, most: Array | float = np.inf) -> Array:
    """A tail that is `inside` for 0 <= y < most, and holds all or nothing beyond."""
    everything, nothing = 0.0, -np.inf
    below, above = (everything, nothing) if upper else (nothing, everything)
    return np.where(y < 0, below, np.where(y >= most, above, inside))


def _binomial_tail(y: Array, upper: bool, size: Array, p: Array) -> Array:
    # P(Y > y) = I_p(y + 1, size - y)
    return count_tail(y, upper, beta_tail(p, not upper, y + 1, size - y), size)


def poisson_tail(y: Array, upper: bool, rate: Array) -> Array:
    # More than y events by time 1, exactly when event y + 1 comes before it.
    return count_tail(y, upper, gamma_tail(np.ones(()), not upper, y + 1, rate))


def _cloglog_terms(hits: Array, misses: Array, alpha: Array) -> Array:
    rate = np.exp(alpha)
    return times_log(hits, -np.expm1(-rate)) - np.where(misses == 0, 0, misses * rate)


def _gamma_poisson_log_density(y: Array, mu: Array, phi: Array) -> Array:
    ways = log_gamma(y + phi) - log_gamma(phi) - log_gamma(y + 1)
    return ways - phi * np.log1p(mu / phi) + times_log(y, mu / (mu + phi))


def draw_poisson(rng: np.random.Generator, shape: tuple[int, ...], rate: Array) -> Array:
    # NumPy refuses the huge rates that wide priors give; there the count is the rate, to 9 digits.
    return np.where(rate < 1e18, rng.poisson(np.minimum(rate, 1e18), shape), rate)


_BEHIND_BINARY_LINKS = (
    Latent("prob", LOGISTIC_VARIANCE, "inv_logit"),
    Latent("prob", "1", "Phi"),
    Latent("prob", GUMBEL_VARIANCE, "inv_cloglog"),
)

BERNOULLI_LOGIT = Distribution(
    ("bernoulli_logit",),
    "Bernoulli-logit",
    Argument("y", BINARY),
    (_LOG_ODDS,),
    "bernoulli_logit",
    lambda y, alpha: -log1p_exp((1 - 2 * y) * alpha),
    lambda rng, shape, alpha: rng.random(shape) < inv_logit(alpha),
    mean="inv_logit(alpha)",
    terms="log_inv_logit((2 * y - 1) * alpha)",
    concavity=CONCAVE_IN_MEAN,
    latent=(Latent("alpha", LOGISTIC_VARIANCE),),
)
BERNOULLI_PROBIT = BERNOULLI_LOGIT._replace(
    names=("bernoulli_probit",),
    stan=None,
    log_density=lambda y, alpha: log_normal_cdf((2 * y - 1) * alpha),
    draw=lambda rng, shape, alpha: rng.standard_normal(shape) < alpha,
    mean="Phi(alpha)",
    terms="log_Phi((2 * y - 1) * alpha)",
    latent=(),
)
BERNOULLI_CLOGLOG = BERNOULLI_PROBIT._replace(
    names=("bernoulli_cloglog",),
    log_density=lambda y, alpha: _cloglog_terms(y, 1 - y, alpha),
    draw=lambda rng, shape, alpha: rng.standard_exponential(shape) < np.exp(alpha),
    mean="inv_cloglog(alpha)",
    terms="y * log(-expm1(-exp(pmin(y * alpha, 100)))) - (1 - y) * exp((1 - y) * alpha)",
)
BERNOULLI = Distribution(
    ("dbern", "bernoulli"),
    "Bernoulli",
    Argument("y", BINARY),
    (PROB,),
    "bernoulli",
    lambda y, p: np.log(np.where(y == 1, p, 1 - p)),
    lambda rng, shape, p: rng.random(shape) < p,
    lambda y, upper, p: count_tail(y, upper, np.log(p if upper else 1 - p), 1),
    mean="prob",
    linked=(("inv_logit", BERNOULLI_LOGIT), ("Phi", BERNOULLI_PROBIT), ("inv_cloglog", BERNOULLI_CLOGLOG)),
    concavity=_UNDER_BINARY_LINKS,
    latent=_BEHIND_BINARY_LINKS,
)
BINOMIAL_LOGIT = Distribution(
    ("binomial_logit",),
    "Binomial-logit",
    ANY_COUNT,
    (SIZE, _LOG_ODDS),
    "binomial_logit",
    lambda y, n, alpha: log_choose(n, y) + y * alpha - n * log1p_exp(alpha),
    lambda rng, shape, n, alpha: rng.binomial(n.astype(int), inv_logit(alpha), shape),
    mean="size * inv_logit(alpha)",
    terms=f"y * alpha - size * log1p_exp(alpha) + {_LOG_WAYS}",
    upper=0,
    concavity=CONCAVE_IN_MEAN,
    latent=(Latent("alpha", LOGISTIC_VARIANCE),),
)
BINOMIAL_PROBIT = BINOMIAL_LOGIT._replace(
    names=("binomial_probit",),
    stan=None,
    log_density=lambda y, n, alpha: log_choose(n, y) + y * log_normal_cdf(alpha) + (n - y) * log_normal_cdf(-alpha),
    draw=lambda rng, shape, n, alpha: rng.binomial(n.astype(int), scipy_special().ndtr(alpha), shape),
    mean="size * Phi(alpha)",
    terms=f"y * log_Phi(alpha) + (size - y) * log_Phi(-alpha) + {_LOG_WAYS}",
    latent=(),
)
BINOMIAL_CLOGLOG = BINOMIAL_PROBIT._replace(
    names=("binomial_cloglog",),
    log_density=lambda y, n, alpha: log_choose(n, y) + _cloglog_terms(y, n - y, alpha),
    draw=lambda rng, shape, n, alpha: rng.binomial(n.astype(int), -np.expm1(-np.exp(alpha)), shape),
    mean="size * inv_cloglog(alpha)",
    terms=(
        "y * log(-expm1(-exp(pmin(pmin(y, 1) * alpha, 100)))) - (size - y) * exp(pmin(size - y, 1) * alpha)"
        f" + {_LOG_WAYS}"
    ),
)
BINOMIAL = Distribution(
    ("dbinom", "binomial"),
    "Binomial",
    ANY_COUNT,
    (SIZE, PROB),
    "binomial",
    lambda y, n, p: log_choose(n, y) + times_log(y, p) + times_log(n - y, 1 - p),
    lambda rng, shape, n, p: rng.binomial(n.astype(int), p, shape),
    _binomial_tail,
    mean="size * prob",
    biased_tail=lambda y, upper, n, p: _binomial_tail(y - 1, upper, n - 1, p),
    upper=0,
    linked=(("inv_logit", BINOMIAL_LOGIT), ("Phi", BINOMIAL_PROBIT), ("inv_cloglog", BINOMIAL_CLOGLOG)),
    concavity=_UNDER_BINARY_LINKS,
    latent=_BEHIND_BINARY_LINKS,
)
POISSON_LOG = Distribution(
    ("poisson_log",),
    "Poisson-log",
    ANY_COUNT,
    (Argument("alpha"),),
    "poisson_log",
    lambda y, alpha: y * alpha - np.exp(alpha) - log_gamma(y + 1),
    lambda rng, shape, alpha: draw_poisson(rng, shape, np.exp(alpha)),
    mean="exp(alpha)",
    terms="y * alpha - exp(alpha) - lgamma(y + 1)",
    concavity=CONCAVE_IN_MEAN,
    latent=(Latent("alpha", "0", counts=True),),
)
POISSON = Distribution(
    ("dpois", "poisson"),
    "Poisson",
    ANY_COUNT,
    (LAMBDA,),
    "poisson",
    lambda y, rate: times_log(y, rate) - rate - log_gamma(y + 1),
    draw_poisson,
    poisson_tail,
    mean="lambda",
    biased_tail=lambda y, upper, rate: poisson_tail(y - 1, upper, rate),
    linked=(("exp", POISSON_LOG),),
    concavity=Concavity((None, "exp")),
    latent=(Latent("lambda", "0", "exp", counts=True),),
)
BETA_BINOMIAL = Distribution(
    ("beta_binomial", "dbetabinom"),
    "Beta-binomial",
    ANY_COUNT,
    (SIZE, Argument("alpha", POSITIVE, ("shape1",)), Argument("beta", POSITIVE, ("shape2",))),
    "beta_binomial",
    lambda y, n, a, b: log_choose(n, y) + log_beta(y + a, n - y + b) - log_beta(a, b),
    lambda rng, shape, n, a, b: rng.binomial(n.astype(int), rng.beta(a, b, shape)),
    mean="size * alpha / (alpha + beta)",
    upper=0,
    note="Stan's form; as `dbetabinom`, only with the shapes named",
)
BETA_BINOMIAL2 = restated(
    BETA_BINOMIAL,
    ("dbetabinom", "betabinomial"),
    (SIZE, Argument("prob", PROPORTION, ("p",)), Argument("theta", POSITIVE)),
    lambda n, p, theta: (n, p * theta, (1 - p) * theta),
    ("size", "prob * theta", "(1 - prob) * theta"),
    "size * prob",
    "mean `size * prob`; the shapes add up to `theta`",
)
GAMMA_POISSON = Distribution(
    ("dgampois", "neg_binomial_2", "gammapoisson"),
    "Gamma-Poisson",
    ANY_COUNT,
    (Argument("mu", POSITIVE, ("lambda",)), Argument("phi", POSITIVE, ("scale",))),
    "neg_binomial_2",
    _gamma_poisson_log_density,
    lambda rng, shape, mu, phi: draw_poisson(rng, shape, rng.gamma(phi, mu / phi, shape)),
    lambda y, upper, mu, phi: count_tail(y, upper, beta_tail(mu / (mu + phi), not upper, y + 1, phi)),
    mean="mu",
    biased_tail=lambda y, upper, mu, phi: count_tail(y - 1, upper, beta_tail(mu / (mu + phi), not upper, y, phi + 1)),
    concavity=Concavity(("exp",)),
    note="variance `mu + mu^2 / phi`, as in ulam and unlike quap",
    latent=(Latent("mu", "1 / phi", "exp", counts=True),),
)
_SUCCESSES, _SUCCESS = Argument("size", POSITIVE), Argument("prob", PROPORTION)
NEGATIVE_BINOMIAL = restated(
    GAMMA_POISSON._replace(title="Negative binomial"),
    ("dnbinom",),
    (_SUCCESSES, _SUCCESS),
    lambda size, p: (size * (1 - p) / p, size),
    ("size * (1 - prob) / prob", "size"),
    "size * (1 - prob) / prob",
    "failures before `size` successes, as in R",
)
NEGATIVE_BINOMIAL_BY_MEAN = restated(
    GAMMA_POISSON._replace(title="Negative binomial"),
    ("dnbinom",),
    (_SUCCESSES, Argument("mu", POSITIVE)),
    lambda size, mu: (mu, size),
    ("mu", "size"),
    "mu",
    "only with `mu =` named; `dgampois(mu, size)`",
)
GEOMETRIC = restated(
    GAMMA_POISSON._replace(title="Geometric"),
    ("dgeom",),
    (_SUCCESS,),
    lambda p: ((1 - p) / p, np.ones(())),
    ("(1 - prob) / prob", "1"),
    "(1 - prob) / prob",
    "failures before the first success, as in R",
)

COUNTS = (
    BERNOULLI,
    BERNOULLI_LOGIT,
    BINOMIAL,
    BINOMIAL_LOGIT,
    BETA_BINOMIAL2,
    BETA_BINOMIAL,
    POISSON,
    POISSON_LOG,
    GAMMA_POISSON,
    NEGATIVE_BINOMIAL,
    NEGATIVE_BINOMIAL_BY_MEAN,
    GEOMETRIC,
)
