"""log P(lower <= Y <= upper) in Stan, for censored cells and the normalisers of truncations.

It is always written out, since the embedded engine can drop the normaliser of `T[, ]`.
"""

import numpy as np

from bcm.codegen.factor_cells import FactorCells, Operand, Show, product
from bcm.codegen.tree import Increment, StanExpr, Statement, call
from bcm.model.binding.limits import cuts_off, edge
from bcm.model.checker.formula import formula
from bcm.model.graph.expressions import Expr, Literal

_SIDES = (("bounded", True, True), ("bounded below", True, False), ("bounded above", False, True))


def add_log_mass(
    cells: FactorCells, lower: Expr | None, upper: Expr | None, comment: str, subtract: bool = False
) -> None:
    distribution = cells.factor.distribution
    if distribution.stan_cdf:
        values = cells.factor.named_arguments
        top = formula(distribution.stan_cdf, **values, y=upper) if upper else Literal(cells.factor.span, (), 1.0)
        mass = formula("a - b", a=top, b=formula(distribution.stan_cdf, **values, y=lower)) if lower else top
        cells.add_terms(formula("-log(mass)" if subtract else "log(mass)", mass=mass), comment)
        return
    bound, line, is_count = cells.lowering.bound, cells.factor, distribution.discrete
    below, above = cuts_off(bound, line, lower, is_lower=True), cuts_off(bound, line, upper, is_lower=False)
    for role, has_lower, has_upper in _SIDES:
        alike = np.asarray((below == has_lower) & (above == has_upper))
        if alike.any():
            low = Operand(edge(bound, line, lower, is_lower=True), is_count) if lower and has_lower else None
            high = Operand(edge(bound, line, upper, is_lower=False), is_count) if upper and has_upper else None
            chosen = cells if alike.all() else cells.where(alike, f"{cells.role} {role}".strip())
            _add_tails(chosen, low, high, subtract, comment)


def _add_tails(cells: FactorCells, low: Operand | None, high: Operand | None, subtract: bool, comment: str) -> None:
    factor, distribution, arguments = cells.factor, cells.factor.distribution, cells.arguments
    varies = any(operand.varies for operand in (*arguments, low, high) if operand)
    vectorised = not (varies and low and high) and not (factor.weight and factor.weight.dims)
    vectorised &= cells.chosen is None or len(factor.dims) < 2

    def tail(show: Show, at: Operand, suffix: str) -> StanExpr:
        shown = list(map(show, (at, *arguments)))
        if suffix == "lcdf" and distribution.stan_of_log and not at.expr.is_data:
            return call(f"{distribution.stan_of_log}_lcdf", call("log", shown[0]), *shown[1:])
        if suffix == "lccdf" and distribution.stan_mirrors_tail:
            suffix, negated = "lcdf", (-1, *distribution.stan_mirrors_tail)
            shown = [call("minus", each) if place in negated else each for place, each in enumerate(shown, start=-1)]
        return call(f"{distribution.stan}_{suffix}", *shown)

    def statement(show: Show) -> Statement:
        tails = [tail(show, at, suffix) for at, suffix in ((high, "lcdf"), (low, "lcdf" if high else "lccdf")) if at]
        terms = [cells.size] if factor.dims and vectorised and not varies else []
        terms += [show(Operand(factor.weight))] if factor.weight else []
        terms.append(call("log_diff_exp", *tails) if low and high else tails[0])
        return Increment(product([call("minus", terms[0]), *terms[1:]] if subtract else terms))

    cells.add(statement, vectorised, comment)
