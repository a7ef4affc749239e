"""Keeping held-out cells from reaching a fit through a lag.

A row that reads one is left out too. A recursion would carry one to the end of its series, so it starts afresh.
"""

from collections.abc import Collection
from dataclasses import replace
from functools import reduce

import numpy as np

from bcm.language.source import SpecError
from bcm.model.binding.bound import Bound
from bcm.model.binding.drawn import sources_of
from bcm.model.binding.imputation import imputed_columns, whole_line
from bcm.model.checker.formula import formula
from bcm.model.functions.elementwise import is_missing
from bcm.model.graph.editor import changed
from bcm.model.graph.expressions import ROWS, Computed, Expr, Ref, substitute
from bcm.model.graph.lags import Lag, Recursion, reading_own
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Parameter
from bcm.numerics.arrays import Array


class HeldPast:
    def __init__(self, bound: Bound, outcomes: Collection[str], held: Array) -> None:
        """A missing cell that is imputed from held-out ones counts as held out."""
        self.bound, self.model, written = bound, bound.model, (bound.before_imputing or bound).model
        own = (name for line in written.likelihoods if line.name in outcomes for name in sources_of(written, line))
        self.held = dict.fromkeys(own, held)
        self._found: dict[tuple[Expr, bool], Array] = {}
        lines = {line.name: whole_line(self.model, line) for line in self.model.likelihoods}
        columns = [each for each in imputed_columns(self.model) if each.name in lines]
        while True:
            told = {c.name: is_missing(bound.value(c.known)) & self._any(lines[c.name].inputs, False) for c in columns}
            if not any((cells & ~self.held.get(name, np.False_)).any() for name, cells in told.items()):
                break
            self.held |= {name: cells | self.held.get(name, False) for name, cells in told.items()}
            self._found.clear()

    def reading(self) -> dict[str, Array]:
        """For each outcome, the rows that read a held-out cell through a lag."""
        for prior in self.model.priors.values():
            if not self.model.is_made(prior.name, "imputed") and self._any(prior.inputs, False).any():
                hint = "use --criterion future."
                raise SpecError(
                    f"'{prior.shown}' reads the outcome's past, so it cannot do without some", prior.span, hint
                )
        return {
            line.name: self._any(
                tuple(e for f in self.model.likelihoods if f.name == line.name for e in f.expressions), False
            )
            for line in self.model.likelihoods
        }

    def restarted(self) -> Model:
        def restart(expr: Expr) -> Expr | None:
            if not isinstance(expr, Recursion) or expr.along != ROWS:
                return None
            moving = reading_own(expr.operands)
            carried = (*expr.operands, *(each.operands[0] for each in moving if isinstance(each, Lag)))
            clean = Computed(expr.span, (ROWS,), "in_training", 1.0 * ~self._any(carried, True))

            def cut(part: Expr) -> Expr | None:
                if not (isinstance(part, Lag) and part in moving):
                    return None
                lag = replace(part, operands=tuple(substitute(each, cut) for each in part.operands))
                return lag.reading(formula("a & b", a=lag.source.operands[2], b=clean))

            return replace(expr, operands=tuple(substitute(each, cut) for each in expr.operands))

        return changed(self.model, restart)

    def _any(self, exprs: tuple[Expr, ...], in_own_row: bool) -> Array:
        nowhere = np.zeros(self.bound.size(ROWS), bool)
        return reduce(np.logical_or, (self._reads(expr, in_own_row) for expr in exprs), nowhere)

    def _reads(self, expr: Expr, in_own_row: bool) -> Array:
        """The rows at which the value comes from a held-out cell: an earlier one, or if `in_own_row` any."""
        if (expr, in_own_row) not in self._found:
            self._found[expr, in_own_row] = self._step(expr, in_own_row)
        return self._found[expr, in_own_row]

    def _step(self, expr: Expr, in_own_row: bool) -> Array:
        if ROWS not in expr.dims:
            return self._any((), False)
        if isinstance(expr, Lag):
            earlier = np.append(False, self._reads(expr.operands[0], True))[
                self.bound.value(expr.source).astype(np.intp)
            ]
            return np.asarray(earlier | self._any(expr.operands[2:], in_own_row))
        if not isinstance(expr, Ref):
            return self._any(expr.operands, in_own_row)
        node = self.model.nodes[expr.name]
        behind = self._any(() if isinstance(node, Parameter) else (node.expr,), in_own_row)
        return np.asarray(behind | (in_own_row & self.held.get(expr.name, np.False_)))
