"""One statement over some or all cells of a factor: vectorised, or else in a loop."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from bcm.codegen.expressions import CellIndex, Lowering, is_by_cell, needs_loop
from bcm.codegen.naming import safe_comment
from bcm.codegen.tree import Branch, Identifier, Increment, Loop, StanExpr, Statement, Subscript, call
from bcm.model.checker.formula import formula, stan_arguments
from bcm.model.graph.expressions import Broadcast, Expr
from bcm.model.graph.nodes import Factor
from bcm.numerics.arrays import Array


class Operand(NamedTuple):
    expr: Expr
    integer: bool = False
    core: int = 0
    """How many trailing axes belong to one cell."""

    @property
    def varies(self) -> bool:
        return len(self.expr.dims) > self.core


Show = Callable[[Operand], StanExpr]


class FactorCells(NamedTuple):
    lowering: Lowering
    factor: Factor
    chosen: Array | None = None
    """None for all of them."""
    role: str = ""
    """Completes "where y is ..."."""

    @property
    def mask(self) -> Array:
        return np.ones(self.lowering.bound.shape(self.factor.dims), bool) if self.chosen is None else self.chosen

    @property
    def size(self) -> StanExpr:
        if self.chosen is not None:
            return self._positions()[1]
        return product([self.lowering.data.size(dim) for dim in self.factor.dims])

    @property
    def arguments(self) -> list[Operand]:
        """As the distribution's Stan form takes them."""
        distribution, exprs = self.factor.distribution, stan_arguments(self.factor)
        if distribution.is_joint_normal:
            return [Operand(exprs[0], core=1), Operand(exprs[1], core=2)]  # the mean and the covariance's root
        passed_on = dict(zip(self.factor.arguments, distribution.arguments, strict=True))
        own = [passed_on.get(expr) for expr in exprs] if distribution.stan_arguments else distribution.arguments
        return [Operand(e, a.domain.integer, len(a.core)) if a else Operand(e) for e, a in zip(exprs, own, strict=True)]

    def where(self, holds: Array, role: str) -> "FactorCells":
        return self._replace(chosen=np.asarray(self.mask & holds), role=role)

    def add(self, statement: Callable[[Show], Statement], vectorised: bool, comment: str = "") -> None:
        dims = self.factor.dims
        if not dims or (vectorised and (self.chosen is None or len(dims) == 1)):
            made = statement(self._all_at_once)
            # The embedded engine refuses an outcome of length 0.
            made = made if self.chosen is None else Branch(call(">", self.size, 0), [made])
        else:
            made = self._looped(statement)
        self.lowering.statements.append(made._replace(comment=safe_comment(comment)))

    def add_terms(self, terms: Expr, comment: str = "") -> None:
        """Add to the log density an expression's value at each cell, times the cell's weight."""
        if self.factor.weight:
            terms = formula("weight * terms", weight=self.factor.weight, terms=terms)
        vectorised = not _has_loop(terms) and (self.chosen is None or len(self.factor.dims) == 1)

        def statement(show: Show) -> Statement:
            if terms.dims and vectorised:
                return Increment(call("sum", show(Operand(terms))))
            if vectorised and self.factor.dims:
                return Increment(call("*", self.size, self.lowering.whole(terms)))
            return Increment(show(Operand(terms)))

        self.add(statement, vectorised, comment)

    def filled(self, operand: Operand) -> Operand:
        """Repeated for each cell, if it does not vary."""
        expr = operand.expr
        if operand.varies or not self.factor.dims:
            return operand
        return operand._replace(expr=Broadcast.of(expr, self.factor.dims + expr.dims))

    def _positions(self) -> tuple[list[Identifier], Identifier]:
        name = self.factor.shown
        return self.lowering.data.positions(f"{name}_{self.role}", self.mask, f"where {name} is {self.role}")

    def _shown(self, at: CellIndex | None, operand: Operand) -> StanExpr:
        shown = self.lowering.element(operand.expr, at if operand.varies else None, operand.integer)
        if at or not operand.varies or len(self.factor.dims) == 1:
            return shown
        # Both run along the rows.
        return call("to_array_1d", shown) if operand.integer else call("to_vector", call("'", shown))

    def _all_at_once(self, operand: Operand) -> StanExpr:
        is_part = operand.varies and self.chosen is not None
        return self._shown(CellIndex(self._positions()[0], many=True) if is_part else None, operand)

    def _looped(self, statement: Callable[[Show], Statement]) -> Statement:
        counters = self.lowering.loop_indices(self.factor.dims)
        if self.chosen is None:
            return self.lowering.looped(self.factor.dims, statement(partial(self._shown, CellIndex(counters))))
        arrays, count = self._positions()
        over = call("range", 1, count) if arrays[1:] else arrays[0]
        at = CellIndex([Subscript(array, counters[:1]) for array in arrays] if arrays[1:] else counters)
        return Loop(counters[0], over, [statement(partial(self._shown, at))])


def product(factors: Sequence[StanExpr]) -> StanExpr:
    return reduce(partial(call, "*"), factors)


def _has_loop(expr: Expr) -> bool:
    return is_by_cell(expr) and (needs_loop(expr) or any(map(_has_loop, expr.operands)))
