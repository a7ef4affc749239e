"""log P(lower <= Y <= upper) in Stan, for censored cells and the normalisers of truncations.

It is always written out, since the embedded engine can drop the normaliser of `T[, ]`.
"""

import math

import numpy as np

from bcm.codegen.cells import Cells, Operand, Show
from bcm.codegen.operands import argument_operands, argument_values, weighted
from bcm.codegen.statements import Increment, Statement
from bcm.model.checker.formula import formula
from bcm.model.graph.nodes import Expr, Literal
from bcm.numerics.arrays import Array

_SIDES = (("bounded", True, True), ("bounded below", True, False), ("bounded above", False, True))


def add_log_mass(cells: Cells, lower: Expr | None, upper: Expr | None, comment: str, subtract: bool = False) -> None:
    sign, distribution = "-" * subtract, cells.factor.distribution
    if distribution.stan_cdf:
        values = argument_values(cells.factor)
        top = formula(distribution.stan_cdf, **values, y=upper) if upper else Literal(cells.factor.span, (), 1.0)
        mass = formula("a - b", a=top, b=formula(distribution.stan_cdf, **values, y=lower)) if lower else top
        cells.add_terms(formula(f"{sign}log(mass)", mass=mass), comment)
        return
    # Given one bound outside the support, Stan's CDFs refuse it or give up on the whole vector.
    below, above = _cuts_off(cells, lower, is_lower=True), _cuts_off(cells, upper, is_lower=False)
    for role, has_lower, has_upper in _SIDES:
        alike = np.asarray((below == has_lower) & (above == has_upper))
        if alike.any():
            low = _edge(cells, lower, is_lower=True) if lower and has_lower else None
            high = _edge(cells, upper, is_lower=False) if upper and has_upper else None
            chosen = cells if alike.all() else cells.where(alike, f"{cells.role} {role}".strip())
            _add_tails(chosen, low, high, sign, comment)


def _cuts_off(cells: Cells, limit: Expr | None, is_lower: bool) -> Array:
    """Where the bound leaves out some of the support."""
    if limit is None or not limit.is_data:
        return np.asarray(limit is not None)
    factor, value = cells.factor, cells.printer.bound.value
    support, size = factor.distribution.variate.domain, factor.distribution.upper
    if is_lower:
        return np.asarray(value(limit) > support.lower)
    return np.asarray(value(limit) < (support.upper if size is None else value(factor.arguments[size])))


def _add_tails(cells: Cells, low: Operand | None, high: Operand | None, sign: str, comment: str) -> None:
    factor, distribution = cells.factor, cells.factor.distribution
    arguments = argument_operands(factor)
    varies = any(operand.varies for operand in (*arguments, low, high) if operand)
    vectorised = not (varies and low and high) and not (factor.weight and factor.weight.dims)
    vectorised &= cells.chosen is None or len(factor.dims) < 2

    def tail(show: Show, at: Operand, suffix: str) -> str:
        texts = list(map(show, (at, *arguments)))
        if suffix == "lccdf" and distribution.stan_upper_tail:
            return distribution.stan_upper_tail.format(*(t if t.isidentifier() else f"({t})" for t in texts))
        return f"{distribution.stan}_{suffix}({texts[0]} | {', '.join(texts[1:])})"

    def statement(show: Show) -> Statement:
        if low and high:
            mass = f"log_diff_exp({tail(show, high, 'lcdf')}, {tail(show, low, 'lcdf')})"
        elif low:
            mass = tail(show, low, "lccdf")
        else:
            assert high
            mass = tail(show, high, "lcdf")
        times = f"{cells.size} * " if factor.dims and vectorised and not varies else ""
        return Increment(sign + times + weighted(factor, show, mass))

    cells.add(statement, vectorised, comment)


def _edge(cells: Cells, limit: Expr, is_lower: bool) -> Operand:
    """Where the CDF is taken. Bounds are inclusive, which matters for counts."""
    support = cells.factor.distribution.variate.domain
    if support.integer:
        count = formula("ceiling(x) - 1" if is_lower else "floor(x)", x=limit)
        if isinstance(limit, Literal):
            count = Literal(limit.span, (), cells.printer.bound.value(count).item())
        return Operand(count, integer=True)
    if not limit.is_data and math.isfinite(support.lower if is_lower else support.upper):
        inside = f"pmax(x, {support.lower} + 1e-30)" if is_lower else f"pmin(x, {support.upper} - 1e-15)"
        return Operand(formula(inside, x=limit))
    return Operand(limit)
