"""Distributions with extra zeros, each made from another record."""

import numpy as np

from bcm.model.arguments import NON_NEGATIVE, PROBABILITY, Argument
from bcm.model.distributions.counts import BINOMIAL, GAMMA_POISSON, POISSON
from bcm.model.distributions.positive import GAMMA2, LOGNORMAL
from bcm.model.distributions.record import Distribution, ExtraZeros
from bcm.model.distributions.truncation import draw_between
from bcm.numerics.arrays import Array

_ZERO = np.zeros(())
_LOG_CHANCE_OF_ZERO = {"dpois": "-lambda", "dbinom": "size * log1m(prob)", "dgampois": "-phi * log1p(mu / phi)"}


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
        base.variate if base.discrete else Argument("y", NON_NEGATIVE),
        (Argument("p_zero", PROBABILITY, tuple(a for a in ("p", "prob") if a not in base.keywords)), *base.arguments),
        None,
        log_density,
        draw,
        upper=None if base.upper is None else base.upper + 1,
        zeros=ExtraZeros(base, at_zero, above_zero),
        note=f"0 with probability `p_zero`, otherwise `{base.name}`" + " above 0" * loses_zero,
    )


ZERO_HEAVY = (
    _with_zeros(POISSON, "dzipois", "zero_inflated_poisson", "zipoisson", hurdle=False),
    _with_zeros(BINOMIAL, "dzibinom", "zero_inflated_binomial", hurdle=False),
    _with_zeros(GAMMA_POISSON, "dzigampois", "zero_inflated_neg_binomial_2", hurdle=False),
    _with_zeros(POISSON, "dhurdlepois", "hurdle_poisson", hurdle=True),
    _with_zeros(GAMMA_POISSON, "dhurdlegampois", "hurdle_neg_binomial_2", hurdle=True),
    _with_zeros(LOGNORMAL, "dhurdlelnorm", "hurdle_lognormal", hurdle=True),
    _with_zeros(GAMMA2, "dzagamma2", "hurdle_gamma2", hurdle=True),
)
