"""Bounds as Stan's CDFs can take them. Given one outside the support, they refuse it or give up on a whole vector."""

import math

import numpy as np

from bcm.model.binding.bound import Bound
from bcm.model.checker.formula import formula
from bcm.model.graph.expressions import Expr, Literal
from bcm.model.graph.nodes import Factor
from bcm.numerics.arrays import Array


def cuts_off(bound: Bound, line: Factor, limit: Expr | None, is_lower: bool) -> Array:
    """Where the bound leaves out some of the support."""
    if limit is None or not limit.is_data:
        return np.asarray(limit is not None)
    support, size = line.distribution.variate.domain, line.own_limits[1]
    if is_lower:
        return np.asarray(bound.value(limit) > support.lower)
    return np.asarray(bound.value(limit) < (bound.value(size) if size else support.upper))


def edge(bound: Bound, line: Factor, limit: Expr, is_lower: bool) -> Expr:
    """Where the CDF is taken. Bounds are inclusive, which matters for counts."""
    support = line.distribution.variate.domain
    if support.integer:
        count = formula("ceiling(x) - 1" if is_lower else "floor(x)", x=limit)
        return Literal(limit.span, (), bound.value(count).item()) if isinstance(limit, Literal) else count
    if not limit.is_data and math.isfinite(support.lower if is_lower else support.upper):
        # Chosen: too near to change the mass, and for the upper end, which is 1, still apart from it in a double.
        return formula(
            f"pmax(x, {support.lower} + 1e-30)" if is_lower else f"pmin(x, {support.upper} - 1e-15)", x=limit
        )
    return limit
