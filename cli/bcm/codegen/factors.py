"""A factor as Stan statements: its density, its censored cells, and its truncation's normaliser."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bcm.codegen.expressions import SIGN, Printer
from bcm.codegen.naming import safe_comment
from bcm.codegen.statements import Increment, Nested, Sample, Statement
from bcm.model.arguments import Array
from bcm.model.checker.formula import formula, stan_arguments
from bcm.model.distributions.continuous import CUSTOM
from bcm.model.graph import Broadcast, Expr, Factor
from bcm.model.notation import shown_name

Show = Callable[[Expr, bool], str]
"""The text of an operand, as an integer if so asked."""


class _Cells(NamedTuple):
    """Some of a factor's cells: the names of their index array and of its length."""

    positions: str
    size: str


def lower_factor(printer: Printer, factor: Factor) -> None:
    _FactorLowering(printer, factor).emit()


class _FactorLowering:
    def __init__(self, printer: Printer, factor: Factor) -> None:
        self.printer = printer
        self.factor = factor
        self.distribution = distribution = factor.distribution
        self.arguments = list(stan_arguments(factor))
        self.integers = [a.domain.integer for a in distribution.arguments][: len(self.arguments)]
        cores = [len(a.core) for a in distribution.arguments]
        if distribution.stan_by_row:
            cores, self.integers = [1, 2], [False, False]
        self.cores = dict(zip(self.arguments, cores, strict=True)) | {factor.value: len(distribution.variate.core)}

    def emit(self) -> None:
        factor, bound = self.factor, self.printer.bound
        counted, at_least, at_most = (
            np.broadcast_to(bound.value(mask) != 0 if mask else default, bound.shape(factor.dims))
            for mask, default in ((factor.where, True), (factor.at_least, False), (factor.at_most, False))
        )
        is_partial = factor.where or factor.at_least or factor.at_most
        self._density(self._cells("observed", counted & ~at_least & ~at_most) if is_partial else None)
        if factor.at_least:
            self._mass(factor.value, factor.upper, "", self._cells("right_censored", counted & at_least), "censored")
        if factor.at_most:
            self._mass(factor.lower, factor.value, "", self._cells("left_censored", counted & at_most), "censored")
        # A normaliser that no parameter enters is a constant, which Stan can do without.
        if (factor.lower or factor.upper) and self.distribution.tail and not all(e.is_data for e in factor.inputs):
            cells = self._cells("counted", counted) if factor.where else None
            self._mass(factor.lower, factor.upper, "-", cells, "the truncation's normaliser")
        if factor.observed:
            self._enforce_moving_bounds()

    def _cells(self, role: str, chosen: Array) -> _Cells:
        name = shown_name(self.factor.name)
        return _Cells(
            *self.printer.data.positions(f"{name}_{role}", chosen, f"where {name} is {role.replace('_', '-')}")
        )

    def _is_batched(self, expr: Expr) -> bool:
        return len(expr.dims) > self.cores.get(expr, 0)

    def _density(self, cells: _Cells | None) -> None:
        factor, distribution = self.factor, self.distribution
        comment = safe_comment(factor.comment)
        if distribution is CUSTOM:
            self._custom(cells)
            return
        if distribution.stan is None:
            return
        name = distribution.stan
        has_core = any(self.cores.values())
        if factor.dims and distribution.stan_by_row and not factor.weight:
            name, vectorised = distribution.stan_by_row, True
            self.arguments[0] = self._filled(self.arguments[0], factor.value)
        elif has_core and any(core and self._is_batched(expr) for expr, core in self.cores.items()):
            vectorised = False
        else:
            vectorised = distribution.vectorised and not factor.weight
            if has_core and vectorised and not distribution.variate.core:
                self.arguments = [e if self.cores[e] else self._filled(e, factor.value) for e in self.arguments]

        def statement(show: Show) -> Statement:
            variate, arguments = show(factor.value, distribution.discrete), self._shown_arguments(show)
            if not factor.weight:
                return Sample(variate, name, arguments)
            suffix = "lupmf" if distribution.discrete else "lupdf"
            return Increment(f"{show(factor.weight, False)} * {name}_{suffix}({variate} | {', '.join(arguments)})")

        self._add(statement, vectorised, cells, comment)

    def _custom(self, cells: _Cells | None) -> None:
        terms = self._filled(self.arguments[0], self.factor.value)
        self._add(lambda show: Increment(show(terms, False)), False, cells, "custom")

    def _filled(self, expr: Expr, like: Expr) -> Expr:
        if expr.dims == like.dims:
            return expr
        filled = Broadcast(expr.span, like.dims, operands=(expr,))
        self.cores[filled] = self.cores.get(expr, 0)
        return filled

    def _shown_arguments(self, show: Show) -> list[str]:
        return [show(expr, integer) for expr, integer in zip(self.arguments, self.integers, strict=True)]

    def _mass(self, lower: Expr | None, upper: Expr | None, sign: str, cells: _Cells | None, comment: str) -> None:
        """Add or subtract log P(lower <= Y <= upper), once for each cell."""
        distribution, discrete = self.distribution, self.distribution.discrete
        if discrete:
            lower, upper = (
                lower and formula("ceiling(x) - 1", x=lower),
                upper and formula("floor(x)", x=upper),
            )
        varies = any(self._is_batched(expr) for expr in (*self.arguments, lower, upper) if expr)

        def tail(show: Show, at: Expr, suffix: str) -> str:
            texts = [show(at, discrete), *self._shown_arguments(show)]
            if suffix == "lccdf" and distribution.stan_upper_tail:
                return distribution.stan_upper_tail.format(*(t if t.isidentifier() else f"({t})" for t in texts))
            return f"{distribution.stan}_{suffix}({texts[0]} | {', '.join(texts[1:])})"

        def statement(show: Show) -> Statement:
            if lower and upper:
                mass = f"log_diff_exp({tail(show, upper, 'lcdf')}, {tail(show, lower, 'lcdf')})"
            else:
                mass = tail(show, lower, "lccdf") if lower else tail(show, upper or self.factor.value, "lcdf")
            counts = [cells.size] if cells else list(map(self.printer.data.size, self.factor.dims))
            return Increment(sign + " * ".join([*([] if varies else counts), mass]))

        self._add(statement, not (varies and lower and upper), cells, comment)

    def _enforce_moving_bounds(self) -> None:
        """A parameter's declaration keeps it within its bounds, but nothing else keeps a bound beyond the data."""
        factor = self.factor
        for limit, text in ((factor.lower, "y - limit"), (factor.upper, "limit - y")):
            if limit and not (limit.is_data and factor.value.is_data):
                room = self.printer.whole(formula(f"min({text})" if factor.dims else text, y=factor.value, limit=limit))
                self.printer.statements.append(Nested(f"if ({room} < 0)", Increment("negative_infinity()")))

    def _add(
        self, statement: Callable[[Show], Statement], vectorised: bool, cells: _Cells | None, comment: str
    ) -> None:
        printer, dims = self.printer, self.factor.dims
        at = printer.loop_indices(dims)

        def whole(expr: Expr, integer: bool) -> str:
            selects = cells and self._is_batched(expr)
            text = printer.integer(expr) if integer else printer.whole(expr, SIGN if selects else 0)
            if len(dims) == 2 and expr.dims:
                text = f"to_array_1d({text})" if integer else f"to_vector({text}')"
            return f"{text}[{cells.positions}]" if cells and selects else text

        def element(expr: Expr, integer: bool) -> str:
            return printer.element(expr, at, integer) if self._is_batched(expr) else whole(expr, integer)

        if vectorised or not dims:
            made = statement(whole)
            made = Nested(f"if ({cells.size} > 0)", made) if cells else made
        elif cells:
            made = Nested(f"for ({at[0]} in {cells.positions})", statement(element))
        else:
            made = printer.looped(dims, statement(element))
        printer.statements.append(made._replace(comment=comment))
