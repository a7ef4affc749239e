"""One statement over some or all cells of a factor: vectorised, or else in a loop."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bcm.codegen.expressions import SIGN, At, Printer, is_by_cell, needs_loop
from bcm.codegen.naming import safe_comment
from bcm.codegen.statements import Increment, Nested, Statement
from bcm.model.checker.formula import formula
from bcm.model.graph.nodes import Broadcast, Expr, Factor
from bcm.numerics.arrays import Array


class Operand(NamedTuple):
    expr: Expr
    integer: bool = False
    core: int = 0
    """How many trailing axes belong to one cell."""

    @property
    def varies(self) -> bool:
        return len(self.expr.dims) > self.core


Show = Callable[[Operand], str]


class Cells(NamedTuple):
    printer: Printer
    factor: Factor
    chosen: Array | None = None
    """None for all of them."""
    role: str = ""
    """Completes "where y is ..."."""

    @property
    def mask(self) -> Array:
        return np.ones(self.printer.bound.shape(self.factor.dims), bool) if self.chosen is None else self.chosen

    @property
    def size(self) -> str:
        if self.chosen is not None:
            return self._positions()[1]
        return " * ".join(map(self.printer.data.size, self.factor.dims))

    def where(self, holds: Array, role: str) -> "Cells":
        return self._replace(chosen=np.asarray(self.mask & holds), role=role)

    def add(self, statement: Callable[[Show], Statement], vectorised: bool, comment: str = "") -> None:
        dims = self.factor.dims
        if not dims or (vectorised and (self.chosen is None or len(dims) == 1)):
            made = statement(self._all_at_once)
            # The embedded engine refuses an outcome of length 0.
            made = made if self.chosen is None else Nested(f"if ({self.size} > 0)", made)
        else:
            made = self._looped(statement)
        self.printer.statements.append(made._replace(comment=safe_comment(comment)))

    def add_terms(self, terms: Expr, comment: str = "") -> None:
        """Add to the log density an expression's value at each cell, times the cell's weight."""
        if self.factor.weight:
            terms = formula("weight * terms", weight=self.factor.weight, terms=terms)
        vectorised = not _has_loop(terms) and (self.chosen is None or len(self.factor.dims) == 1)

        def statement(show: Show) -> Statement:
            if terms.dims and vectorised:
                return Increment(f"sum({show(Operand(terms))})")
            if vectorised and self.factor.dims:
                return Increment(f"{self.size} * {self.printer.whole(terms, SIGN)}")
            return Increment(show(Operand(terms)))

        self.add(statement, vectorised, comment)

    def filled(self, operand: Operand) -> Operand:
        """Repeated for each cell, if it does not vary."""
        expr = operand.expr
        return operand if operand.varies else operand._replace(expr=Broadcast.of(expr, self.factor.dims + expr.dims))

    def _positions(self) -> tuple[list[str], str]:
        name = self.factor.shown
        return self.printer.data.positions(f"{name}_{self.role}", self.mask, f"where {name} is {self.role}")

    def _whole(self, operand: Operand) -> str:
        return self.printer.integer(operand.expr) if operand.integer else self.printer.whole(operand.expr)

    def _all_at_once(self, operand: Operand) -> str:
        if not operand.varies:
            return self._whole(operand)
        if self.chosen is not None:
            return self.printer.element(operand.expr, At(self._positions()[0], many=True), operand.integer)
        if len(self.factor.dims) == 1:
            return self._whole(operand)
        # Both run along the rows.
        if operand.integer:
            return f"to_array_1d({self._whole(operand)})"
        return f"to_vector({self.printer.whole(operand.expr, SIGN)}')"

    def _looped(self, statement: Callable[[Show], Statement]) -> Statement:
        printer, dims = self.printer, self.factor.dims
        counters = printer.loop_indices(dims)

        def body(indices: list[str]) -> Statement:
            at = At(indices)
            return statement(lambda x: printer.element(x.expr, at, x.integer) if x.varies else self._whole(x))

        if self.chosen is None:
            return printer.looped(dims, body(counters))
        arrays, count = self._positions()
        if len(arrays) == 1:
            return Nested(f"for ({counters[0]} in {arrays[0]})", body(counters))
        return Nested(f"for ({counters[0]} in 1:{count})", body([f"{array}[{counters[0]}]" for array in arrays]))


def _has_loop(expr: Expr) -> bool:
    return is_by_cell(expr) and (needs_loop(expr) or any(map(_has_loop, expr.operands)))
