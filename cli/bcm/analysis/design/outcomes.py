"""Drawing every line that has data on its left, causes first, into the columns that a user's file would hold."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

import numpy as np

from bcm.analysis.design.censoring import censored
from bcm.analysis.design.layouts import columns_behind, with_cells
from bcm.language.source import SpecError
from bcm.model.binding.bound import Bound
from bcm.model.binding.drawn import sources_of
from bcm.model.binding.feedback import fed_back_outcomes
from bcm.model.binding.inverses import undone
from bcm.model.binding.synthetic import drawn_outcome
from bcm.model.evaluation.evaluate import Draws, Evaluator
from bcm.model.graph.cycles import is_lag
from bcm.model.graph.expressions import ROWS, Column, Computed, Expr, PerLevel, Ref, Stack, is_call
from bcm.model.graph.lags import Lag
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Factor
from bcm.numerics.arrays import Array

_MOST_RESULTS = 100
"""Chosen: a step with more is no choice among categories."""


class Outcomes:
    def __init__(self, pilot: Bound) -> None:
        """Summaries stay as they were learnt from the pilot, so that parameters keep their meaning."""
        self.pilot, self.model = pilot, pilot.model
        self._own = {line: self._own_columns(line) for line in self.model.likelihoods}
        self.columns = {name for own in self._own.values() for name in own}
        reads = {line: columns_behind(self.model, [*line.inputs, line.where], is_lag) for line in self._own}
        before = {line: [x for x in reads if x.name != line.name and self._own[x] & reads[line]] for line in reads}
        try:
            self._lines = list(TopologicalSorter(before).static_order())
        except CycleError as cycle:
            raise SpecError(
                "these lines depend on each other, so neither can be drawn first", cycle.args[1][0].span
            ) from None
        for line in self._lines:
            _require_simulable(self.model, line, self._own[line])

    def drawn(self, bound: Bound, truth: Draws, rng: np.random.Generator) -> Bound:
        fed = fed_back_outcomes(bound, truth, rng)
        for line in self._lines:
            values = fed[line.name] if line.name in fed else drawn_outcome(line, Evaluator(bound, truth), rng)
            cells: dict[str, Array] = {}
            for expr, wanted in censored(self.pilot, bound, line, values, rng):
                own = self._own[line] if expr is line.value else columns_behind(self.model, [expr]) - self._own[line]
                cells |= dict(self._sources(bound, own, expr, wanted, rng)) if own else {}
            if line.where and line.where.dims == (ROWS,):
                counted = bound.holds(line.where)
                cells = {name: np.where(counted, new, bound.table[name]) for name, new in cells.items()}
            bound = bound.with_cells(with_cells(bound.table, cells))
        return bound

    def _own_columns(self, line: Factor) -> set[str]:
        nodes = (self.model.nodes[name] for name in sources_of(self.model, line))
        return {node.expr.name for node in nodes if isinstance(getattr(node, "expr", None), Column)}  # type: ignore[union-attr]

    def _sources(
        self, bound: Bound, own: set[str], expr: Expr, values: Array, rng: np.random.Generator
    ) -> Iterator[tuple[str, Array]]:
        """The cells of the `own` columns at which the expression has these values."""
        wanted = Computed(expr.span, expr.dims, "simulated", values, kind=expr.kind)
        step = undone(bound, expr, wanted, lambda each: bool(own & columns_behind(self.model, [each])))
        if isinstance(expr, Column):
            yield expr.name, values
        elif isinstance(expr, Ref):
            yield from self._sources(bound, own, self.model.nodes[expr.name].expr, values, rng)  # type: ignore[union-attr]
        elif isinstance(expr, PerLevel):
            by_row = values[bound.value(expr.operands[1]).astype(np.intp) - 1]
            yield from self._sources(bound, own, expr.operands[0], by_row, rng)
        elif isinstance(expr, Stack) and all(each.dims == (ROWS,) for each in expr.operands):
            for each, column in zip(expr.operands, values.T, strict=True):
                yield from self._sources(bound, own & columns_behind(self.model, [each]), each, column, rng)
        elif step:
            yield from self._sources(bound, own, step[0], bound.value(step[1]), rng)
        else:
            yield from self._as_in_pilot(own, expr, values, rng)

    def _as_in_pilot(
        self, own: set[str], expr: Expr, values: Array, rng: np.random.Generator
    ) -> Iterator[tuple[str, Array]]:
        """For a step such as `answer == "yes"`: the cells of a row of the pilot that has the same result."""
        known, rows = self.pilot.value(expr), np.full(len(values), -1)
        if expr.dims == (ROWS,) and columns_behind(self.model, [expr]) <= own:
            for value in np.unique(known[known == known])[:_MOST_RESULTS]:
                wanted = values == value
                rows[wanted] = rng.choice(np.flatnonzero(known == value), wanted.sum())
        if (rows < 0).any():
            message = "bcm cannot work out the columns that would give the simulated values of this"
            raise SpecError(message, expr.span, "give the outcome a column of its own in the data.")
        return ((name, self.pilot.table[name][self.pilot.source_rows[rows] - 1]) for name in own)


def _require_simulable(model: Model, line: Factor, own: set[str]) -> None:
    if line.weight:
        raise SpecError(f"'{line.shown}' has weights, so it cannot be simulated", line.weight.span, "leave them out.")
    if line.where and own & columns_behind(
        model, [line.where], lambda expr: is_call(expr, "is.na") or isinstance(expr, Lag)
    ):
        raise SpecError(f"'{line.shown}' cannot be simulated, since its own value chooses the line", line.where.span)
