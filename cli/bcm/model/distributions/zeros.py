"""Distributions with extra zeros, each made from another record."""

import math

import numpy as np

from bcm.model.arguments import NON_NEGATIVE, PROBABILITY, Argument, Domain
from bcm.model.distributions.counts import BETA_BINOMIAL2, BINOMIAL, GAMMA_POISSON, POISSON
from bcm.model.distributions.positive import BETA2, GAMMA2, LOGNORMAL
from bcm.model.distributions.record import Distribution, ExtraZeros
from bcm.model.distributions.truncation import draw_between
from bcm.numerics.arrays import Array

_ZERO = np.zeros(())
_LOG_CHANCE_OF_ZERO = {
    "dpois": "-lambda",
    "dbinom": "size * log1m(prob)",
    "dgampois": "-phi * log1p(mu / phi)",
    "dbetabinom": (
        "lgamma(theta) - lgamma(size + theta) + lgamma(size + (1 - prob) * theta) - lgamma((1 - prob) * theta)"
    ),
}
_BELOW_ONE = Domain("0 or more, and below 1", 0, math.nextafter(1, 0))


def _with_zeros(base: Distribution, *names: str, hurdle: bool) -> Distribution:
    """Zero with probability p, and otherwise `base`: all of it, or past a hurdle only its positive part."""
    loses_zero = hurdle and base.discrete

    def log_density(y: Array, p: Array, *arguments: Array) -> Array:
        ordinary = np.log1p(-p) + base.log_density(y, *arguments)
        if loses_zero:
            ordinary = ordinary - np.log(-np.expm1(base.log_density(_ZERO, *arguments)))
        return np.where(y == 0, np.log(p) if hurdle else np.logaddexp(np.log(p), ordinary), ordinary)

    def draw(rng: np.random.Generator, shape: tuple[int, ...], p: Array, *arguments: Array) -> Array:
        ordinary = draw_between(base, rng, shape, arguments, np.ones(()) if loses_zero else None, None)
        return np.where(rng.random(shape) < p, 0, ordinary)

    own_zero = _LOG_CHANCE_OF_ZERO.get(base.name)
    at_zero = "log(p_zero)" if hurdle else f"log(p_zero + (1 - p_zero) * exp({own_zero}))"
    above_zero = f"log1m(p_zero) - log(-expm1({own_zero}))" if loses_zero else "log1m(p_zero)"
    return Distribution(
        names,
        f"{'Hurdle' if hurdle else 'Zero-inflated'} {base.title}",
        base.variate if base.discrete else Argument("y", _BELOW_ONE if base is BETA2 else NON_NEGATIVE),
        (Argument("p_zero", PROBABILITY, tuple(a for a in ("p", "prob") if a not in base.keywords)), *base.arguments),
        None,
        log_density,
        draw,
        mean=f"(1 - p_zero) * ({base.mean})" + f" / -expm1({own_zero})" * loses_zero,
        upper=None if base.upper is None else base.upper + 1,
        zeros=ExtraZeros(base, at_zero, above_zero),
        note=f"0 with probability `p_zero`, otherwise `{base.name}`" + " above 0" * loses_zero,
    )


def _zero_one_log_density(y: Array, extreme: Array, one: Array, *arguments: Array) -> Array:
    ends = np.log(extreme) + np.log(np.where(y == 1, one, 1 - one))
    return np.where((y == 0) | (y == 1), ends, np.log1p(-extreme) + BETA2.log_density(y, *arguments))


def _draw_zero_one(
    rng: np.random.Generator, shape: tuple[int, ...], extreme: Array, one: Array, *arguments: Array
) -> Array:
    return np.where(
        rng.random(shape) < extreme, rng.random(shape) < one, draw_between(BETA2, rng, shape, arguments, None, None)
    )


ZERO_HEAVY = (
    _with_zeros(POISSON, "dzipois", "zero_inflated_poisson", "zipoisson", hurdle=False),
    _with_zeros(BINOMIAL, "dzibinom", "zero_inflated_binomial", hurdle=False),
    _with_zeros(GAMMA_POISSON, "dzigampois", "zero_inflated_neg_binomial_2", hurdle=False),
    _with_zeros(BETA_BINOMIAL2, "dzibetabinom", "zero_inflated_beta_binomial", hurdle=False),
    _with_zeros(POISSON, "dhurdlepois", "hurdle_poisson", hurdle=True),
    _with_zeros(GAMMA_POISSON, "dhurdlegampois", "hurdle_neg_binomial_2", hurdle=True),
    _with_zeros(LOGNORMAL, "dhurdlelnorm", "hurdle_lognormal", hurdle=True),
    _with_zeros(GAMMA2, "dzagamma2", "hurdle_gamma2", hurdle=True),
    _with_zeros(BETA2, "dzibeta", "zero_inflated_beta", hurdle=True)._replace(title="Zero-inflated Beta"),
    Distribution(
        ("dzoibeta", "zero_one_inflated_beta"),
        "Zero-one-inflated Beta",
        Argument("y", PROBABILITY),
        (Argument("zoi", PROBABILITY), Argument("coi", PROBABILITY), *BETA2.arguments),
        None,
        _zero_one_log_density,
        _draw_zero_one,
        mean="zoi * coi + (1 - zoi) * prob",
        zeros=ExtraZeros(BETA2, "log(zoi) + log1m(coi)", "log1m(zoi)", at_one="log(zoi) + log(coi)"),
        note="0 or 1 with probability `zoi`, and then 1 with probability `coi`; otherwise `dbeta2`",
    ),
)
