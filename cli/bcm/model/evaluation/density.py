"""The normalised log density in NumPy: what every fit is checked against, and every score comes from."""

import math
from collections.abc import Iterable

import numpy as np

from bcm.model.arguments import REAL, has_structure
from bcm.model.binding.bound import Bound
from bcm.model.distributions.truncation import log_mass
from bcm.model.evaluation.batches import in_batches
from bcm.model.evaluation.evaluate import Draws, Evaluator
from bcm.model.graph.nodes import Factor, Parameter
from bcm.numerics.arrays import Array


def log_density(bound: Bound, draws: Draws, factors: Iterable[Factor] | None = None) -> Array:
    """For each draw, the sum of the given factors, or of all. -inf outside the support."""
    chosen = list(bound.model.factors if factors is None else factors)
    batches = in_batches(bound, draws, [expr for factor in chosen for expr in factor.expressions])
    return np.concatenate([_summed(chosen, Evaluator(bound, batch)) for _, batch in batches])


def _summed(factors: Iterable[Factor], whole: Evaluator) -> Array:
    bound, total = whole.bound, np.zeros(whole.draw_count)
    for factor in factors:
        for block in whole.blocks(factor.dims):
            terms = log_terms(factor, block)
            with np.errstate(all="ignore"):
                total += terms.reshape(-1, terms.shape[-1]).sum(axis=0)
        node = bound.model.nodes.get(factor.name)
        if isinstance(node, Parameter) and node.is_ordered:  # each is in one of K! equally likely orders
            total += math.prod(bound.shape(node.batch)) * math.lgamma(bound.size(*node.core) + 1)
    return np.where(np.isnan(total), -np.inf, total)


def log_terms(factor: Factor, evaluate: Evaluator) -> Array:
    """The factor's term for each of its cells and each draw."""
    distribution, value = factor.distribution, evaluate(factor.value)
    arguments = [evaluate(expr) for expr in factor.arguments]
    lower, upper = (evaluate(expr) if expr else None for expr in (factor.lower, factor.upper))
    if factor.where and distribution.outcomes:  # a cell that is left out need not be a category
        value = np.where(evaluate(factor.where) != 0, value, 1)
    with np.errstate(all="ignore"):
        terms = distribution.log_density(value, *arguments)
        if factor.at_least:
            least = value + factor.is_strict
            terms = np.where(evaluate(factor.at_least) != 0, log_mass(distribution, arguments, least, upper), terms)
        if factor.within and factor.up_to:
            most = evaluate(factor.up_to) if upper is None else np.minimum(evaluate(factor.up_to), upper)
            terms = np.where(evaluate(factor.within) != 0, log_mass(distribution, arguments, least, most), terms)
        if factor.at_most:
            terms = np.where(evaluate(factor.at_most) != 0, log_mass(distribution, arguments, lower, value), terms)
        if lower is not None or upper is not None:
            terms = terms - log_mass(distribution, arguments, lower, upper)
        for allowed in _conditions(factor, evaluate):
            if not allowed.all():
                terms = np.where(allowed, terms, -np.inf)
        if factor.weight:
            terms = terms * evaluate(factor.weight)
    if factor.where:
        terms = np.where(evaluate(factor.where) != 0, terms, 0)
    return np.broadcast_to(terms, (*evaluate.shape(factor.dims), terms.shape[-1]))


def _conditions(factor: Factor, evaluate: Evaluator) -> Iterable[Array]:
    """What parameters must satisfy for the density to be defined. Data was checked when it was bound."""
    distribution, value = factor.distribution, evaluate(factor.value)

    def throughout(holds: Array, core: str) -> Array:
        return np.asarray(holds.all(axis=tuple(range(-1 - len(core), -1)))) if core else holds

    for argument, expr in zip(distribution.arguments, factor.arguments, strict=True):
        if not expr.is_data and argument.domain != REAL:
            yield throughout(argument.domain.holds(evaluate(expr)), argument.core)
            yield has_structure(argument.domain, evaluate(expr))
    has_moving_support = distribution.lower is not None or distribution.upper is not None or distribution.unshifted
    if has_moving_support or not factor.value.is_data:
        supported = distribution.supports(value, [evaluate(expr) for expr in factor.arguments])
        yield throughout(supported, distribution.variate.core)
    if factor.lower:
        yield value >= evaluate(factor.lower)
    if factor.upper:
        yield value <= evaluate(factor.upper)
