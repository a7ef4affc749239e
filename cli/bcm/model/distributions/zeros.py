"""Distributions with extra zeros, each made from another record."""

import numpy as np

from bcm.model.arguments import NON_NEGATIVE, PROBABILITY, Argument, Array
from bcm.model.distributions.continuous import GAMMA2, LOGNORMAL
from bcm.model.distributions.counts import BINOMIAL, GAMMA_POISSON, POISSON
from bcm.model.distributions.record import Distribution
from bcm.model.distributions.truncation import draw_between

_ZERO = np.zeros(())


def _with_zeros(base: Distribution, name: str, stan: str, hurdle: bool) -> Distribution:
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

    taken = {alias for argument in base.arguments for alias in (argument.name, *argument.aliases)}
    return Distribution(
        (name, stan),
        f"{'Hurdle' if hurdle else 'Zero-inflated'} {base.title}",
        base.variate if base.discrete else Argument("y", NON_NEGATIVE),
        (Argument("p_zero", PROBABILITY, tuple(a for a in ("p", "prob") if a not in taken)), *base.arguments),
        stan,
        log_density,
        draw,
        upper=None if base.upper is None else base.upper + 1,
        vectorised=False,
        note=f"0 with probability `p_zero`, otherwise `{base.name}`" + " above 0" * loses_zero,
    )


ZERO_HEAVY = (
    _with_zeros(POISSON, "dzipois", "zero_inflated_poisson", hurdle=False),
    _with_zeros(BINOMIAL, "dzibinom", "zero_inflated_binomial", hurdle=False),
    _with_zeros(GAMMA_POISSON, "dzigampois", "zero_inflated_neg_binomial_2", hurdle=False),
    _with_zeros(POISSON, "dhurdlepois", "hurdle_poisson", hurdle=True),
    _with_zeros(GAMMA_POISSON, "dhurdlegampois", "hurdle_neg_binomial_2", hurdle=True),
    _with_zeros(LOGNORMAL, "dhurdlelnorm", "hurdle_lognormal", hurdle=True),
    _with_zeros(GAMMA2, "dzagamma2", "hurdle_gamma2", hurdle=True),
)
