"""What kind of number a model gives each observed cell. Scores of different kinds cannot be set against each other.

A density has the units of 1 / outcome and a probability has none, so their ratio changes with the units.
"""

from functools import reduce

import numpy as np

from bcm.model.binding.bound import Bound
from bcm.model.distributions.continuous import CUSTOM
from bcm.model.graph.expressions import Apply, Column, Expr, is_call
from bcm.model.graph.nodes import Factor
from bcm.numerics.arrays import Array

UNKNOWN, SOME_PROBABILITY, PROBABILITY, AT_LEAST, AT_MOST, ABOVE, WITHIN, DENSITY, SHARES_DENSITY = range(9)
"""In a sum of terms, the latest decides. SOME_PROBABILITY is of an event that a custom term does not spell out."""
WORDS = {
    SOME_PROBABILITY: "a probability",
    PROBABILITY: "the probability of that value",
    AT_LEAST: "the probability of that or more, as it is censored",
    AT_MOST: "the probability of that or less, as it is censored",
    ABOVE: "the probability of more than that, as it is censored",
    WITHIN: "the probability of an interval, as it is censored",
    DENSITY: "a density",
    SHARES_DENSITY: "a density over shares that add up to 1",
}
CENSORED = {AT_LEAST, AT_MOST, ABOVE, WITHIN}
_BY_SUFFIX = {"lpdf": DENSITY, "lpmf": PROBABILITY, "lcdf": SOME_PROBABILITY, "lccdf": SOME_PROBABILITY}


def measures(bound: Bound, factors: list[Factor]) -> Array:
    """For each cell of one outcome's lines, before any imputing."""
    return reduce(np.maximum, (_of_line(bound, factor) for factor in factors))


def cell_settings(bound: Bound, factors: list[Factor]) -> dict[str, Array]:
    """What else two models must agree on in each cell, for their scores to be of the same thing."""
    shape = bound.shape(factors[0].dims)
    weights, ends = np.ones(shape), np.zeros(shape)
    for factor in factors:
        counted = bound.holds(factor.where)
        weights = np.where(counted, bound.value(factor.weight), weights) if factor.weight else weights
        ends = np.where(counted, bound.value(factor.up_to), ends) if factor.up_to else ends
    return {"weight": weights, "upper end": ends}


def clash(first: Array, second: Array) -> Array:
    """Where two models' measures are known to differ."""
    low, high = np.minimum(first, second), np.maximum(first, second)
    return (low != high) & (low != UNKNOWN) & ((low != SOME_PROBABILITY) | (high >= DENSITY))


def _of_line(bound: Bound, factor: Factor) -> Array:
    distribution = factor.distribution
    if distribution is CUSTOM:
        found = _of_branch(bound, factor, factor.arguments[0], factor.where, bound.holds(factor.where))
    elif distribution.discrete:
        found = np.array(PROBABILITY)
    elif distribution.zeros:
        found = np.where(
            np.isin(bound.value(factor.value), (0, 1) if distribution.zeros.at_one else 0), PROBABILITY, DENSITY
        )
    else:
        found = np.array(SHARES_DENSITY if distribution.variate.domain.structure == "simplex" else DENSITY)
    right = ABOVE if factor.is_strict else AT_LEAST
    for censored, measure in ((factor.at_least, right), (factor.at_most, AT_MOST), (factor.within, WITHIN)):
        found = np.where(bound.holds(censored), measure, found) if censored else found
    return np.broadcast_to(np.where(bound.holds(factor.where), found, UNKNOWN), bound.shape(factor.dims))


def _of_branch(bound: Bound, factor: Factor, term: Expr, condition: Expr | None, cells: Array) -> Array:
    """A term that ignores the outcome, and is chosen by the outcome's having one value, is that value's chance."""
    found, values = _of_term(bound, factor, term, cells), bound.value(factor.value)
    outcome = _columns(bound, factor.value)
    if condition and outcome & _columns(bound, condition) and not outcome & _columns(bound, term):
        chosen = values[np.broadcast_to(cells, values.shape)]
        if len(np.unique(chosen[~np.isnan(chosen)])) == 1:
            return np.maximum(found, SOME_PROBABILITY)
    return found


def _of_term(bound: Bound, factor: Factor, term: Expr, cells: Array) -> Array:
    """From the density functions that a custom term calls. `cells` are those in which it counts."""
    term = bound.model.definition(term)
    if term.is_data or not isinstance(term, Apply):
        return np.array(UNKNOWN)
    if measure := _BY_SUFFIX.get(term.function.name.rpartition("_")[2]):
        return np.array(measure)
    first, *others = term.operands
    if is_call(term, "ifelse", "if_else") and _is_switch(factor, first):
        test = bound.holds(first)
        yes = _of_branch(bound, factor, others[0], first, cells & test)
        return np.where(test, yes, _of_branch(bound, factor, others[1], first, cells & ~test))
    if is_call(term, "*"):
        for switch, rest in (term.operands, term.operands[::-1]):
            if _is_switch(factor, switch):
                on = bound.holds(switch)
                return np.where(on, _of_branch(bound, factor, rest, switch, cells & on), UNKNOWN)
    return reduce(np.maximum, (_of_term(bound, factor, operand, cells) for operand in term.operands))


def _is_switch(factor: Factor, expr: Expr) -> bool:
    return expr.is_data and expr.dims in ((), factor.dims)


def _columns(bound: Bound, expr: Expr) -> set[str]:
    return {each.name for each in bound.model.reach([expr]) if isinstance(each, Column)}
