"""Censoring simulated outcomes as the pilot's were censored."""

from collections.abc import Iterator

import numpy as np

from bcm.language.source import SpecError
from bcm.model.binding.bound import Bound
from bcm.model.graph.expressions import Expr
from bcm.model.graph.nodes import Factor
from bcm.numerics.arrays import Array
from bcm.numerics.survival import Lifetimes


def censored(
    pilot: Bound, bound: Bound, line: Factor, values: Array, rng: np.random.Generator
) -> Iterator[tuple[Expr, Array]]:
    """The line's value and its marks of censoring, each with what would be recorded."""
    if line.within and pilot.holds(line.within).any():
        raise SpecError("outcomes that are censored in intervals cannot be simulated", line.within.span)
    for mark, sign in ((line.at_least, 1), (line.at_most, -1)):
        if mark and pilot.holds(mark).any():
            limits = _limits(sign * pilot.value(line.value), pilot.holds(mark), len(values), rng)
            is_beyond = sign * values >= limits + (line.is_strict and sign > 0)
            values = np.where(is_beyond, sign * limits, values)
            yield mark, is_beyond * 1.0
    yield line.value, values


def _limits(values: Array, is_censored: Array, count: int, rng: np.random.Generator) -> Array:
    """Draws from the Kaplan-Meier estimate of the limits' distribution, in which an event hides its row's limit."""
    seen = Lifetimes(values, np.where(is_censored, np.inf, values), np.full(len(values), -np.inf), np.ones(len(values)))
    return seen.limits().quantile(rng.random(count))
