"""Stan's density and mixture functions, for `custom(...)`."""

from collections.abc import Iterator

import numpy as np

from bcm.model.arguments import PROBABILITY, REAL, Argument
from bcm.model.distributions import ALL_DISTRIBUTIONS
from bcm.model.distributions.record import Distribution
from bcm.model.functions.record import Function
from bcm.numerics.arrays import Array
from bcm.numerics.special import log_diff_exp

_A, _B = Argument("a"), Argument("b")

MIXTURES = (
    Function("log_sum_exp", (_A, _B), "log(exp(a) + exp(b))", np.logaddexp, "log_sum_exp"),
    Function("log_diff_exp", (_A, _B), "log(exp(a) - exp(b))", log_diff_exp, "log_diff_exp"),
    Function(
        "log_mix",
        (Argument("p", PROBABILITY), _A, _B),
        "log(p exp(a) + (1 - p) exp(b))",
        lambda p, a, b: np.logaddexp(np.log(p) + a, np.log1p(-p) + b),
        "log_mix",
        vectorised=False,
    ),
)


def _variate(distribution: Distribution) -> Argument:
    """Only a count keeps its domain: being the variate here must not bound a parameter."""
    return distribution.variate if distribution.discrete else distribution.variate._replace(domain=REAL)


def density_of_cells(distribution: Distribution, stan_count: int) -> Function:
    """Of the distribution's own arguments, for NumPy; then the variate; then so many arguments of its Stan form."""
    own, name = distribution.arguments, f"{distribution.stan}_{'lpmf' if distribution.discrete else 'lpdf'}"
    arguments = (*own, _variate(distribution), *(*own, *[_A] * stan_count)[:stan_count])

    def density(*values: Array) -> Array:
        return distribution.log_density(values[len(own)], *values[: len(own)])

    return Function(name, arguments, "", density, name, numpy_only=len(own), vectorised=False)


def _functions_of(distribution: Distribution) -> Iterator[Function]:
    arguments = (_variate(distribution), *distribution.arguments)

    def density(y: Array, *values: Array) -> Array:
        return np.where(distribution.supports(y, values), distribution.log_density(y, *values), -np.inf)

    forms = {"lpmf" if distribution.discrete else "lpdf": density}
    if tail := distribution.tail:
        forms["lcdf"] = lambda y, *values: tail(y, False, *values)
        forms["lccdf"] = lambda y, *values: tail(y, True, *values)
    for suffix, compute in forms.items():
        name = f"{distribution.stan}_{suffix}"
        yield Function(name, arguments, "as in Stan", compute, name, vectorised=False)


DENSITIES = tuple(
    function
    for each in ALL_DISTRIBUTIONS
    if each.stan in each.names and not each.stan_arguments and not any(a.core for a in (each.variate, *each.arguments))
    for function in _functions_of(each)
)
