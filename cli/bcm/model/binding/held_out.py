"""A problem without some of its outcomes, and the binding in which its fit then predicts them.

Levels stay those of all the rows. One that only held-out rows have keeps its prior, which is how a new level is
predicted. Rows are dropped only if nothing ties them together; otherwise just their outcomes are left out, so that a
process is conditioned on the others, and what else a row says of its own unknowns still counts.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bcm.errors import InputError, listing
from bcm.language.source import SpecError
from bcm.model.binding.bound import Bound, Learnt
from bcm.model.binding.feedback import lagged_outcomes
from bcm.model.binding.held_past import HeldPast
from bcm.model.binding.imputation import imputed_columns
from bcm.model.checker.formula import formula
from bcm.model.distributions.markov import CHAIN
from bcm.model.graph.expressions import ROWS, Apply, Codes, Computed, Expr
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Factor
from bcm.model.problem import Problem
from bcm.model.queries.dependence import mixes_rows
from bcm.model.queries.series import conditioning
from bcm.numerics.arrays import Array


class Split(NamedTuple):
    training: Problem
    testing: Problem
    """With the summaries and knots of the training rows."""
    held: Array
    """Which of its outcome's cells are to be predicted."""


def require_separable(model: Model, lines: Sequence[Factor]) -> None:
    """`lines` are those of the outcome, here and below."""
    line = lines[0]
    hint = "use --criterion psis, without --refit."
    if len(line.dims) != 1:
        raise SpecError(f"this line does not take '{line.shown}' row by row, so none can be held out", line.span, hint)
    if line.name in (summed := summed_together(model)):
        message = f"the missing cells of {listing(summed)} are summed out together, so '{line.name}' cannot be held out"
        raise SpecError(message, line.span, hint)


def summed_together(model: Model) -> list[str]:
    """Discrete predictors with missing cells, if there are several. Each one's sum reads the others as observed."""
    used = model.parameters_of(*model.inputs)
    discrete = {name for name in used if model.priors[name].distribution.discrete}
    names = [column.name for column in imputed_columns(model) if column.parameter in discrete]
    return names if names[1:] else []


def split(problem: Problem, lines: Sequence[Factor], held: Array, relearn: bool, of_all: bool = False) -> Split:
    """`held` marks cells of the outcome, or rows `of_all` outcomes. What sets its own scale is never learnt again."""
    whole, model = problem.bound, problem.model
    rows, is_by_row = np.flatnonzero(~held), lines[0].dims == (ROWS,)
    if is_by_row:
        whole = _Relearning(whole, _of_the_outcome(whole, lines) if relearn else _of_the_spec(whole), rows)
    names = {line.name for line in lines}
    lost = {f.name: held for f in model.likelihoods if f.name in names or (of_all and f.dims == (ROWS,))}
    if is_by_row and lagged_outcomes(problem.bound) and not of_all:
        past = HeldPast(whole, names, held)
        lost |= {name: cells | lost.get(name, False) for name, cells in past.reading().items() if cells.any()}
        rows, model = np.flatnonzero(~lost[lines[0].name]), past.restarted()
    elif lagged_outcomes(problem.bound) and not is_by_row:
        raise SpecError("a lag along levels reads this outcome, so none of it can be held out", lines[0].span)
    if is_by_row and _rows_are_independent(whole):
        training, testing = (problem._replace(bound=some_rows(whole, each)) for each in (rows, np.flatnonzero(held)))
        return Split(training, testing, held[held])
    masked = (_without(whole, f, lost[f.name]) if f.observed and f.name in lost else f for f in model.factors)
    bound = whole.with_model(replace(model, factors=tuple(masked)))
    return Split(problem._replace(bound=bound), problem._replace(bound=whole), held)


def unseen_levels(bound: Bound, lines: Sequence[Factor], held: Array) -> list[str]:
    """The indexes of parameters of which the held-out rows have a level that no other row has."""
    model, found = bound.model, []
    # A chain's level is predicted from the levels before it.
    chains = {each.name for each in model.hidden if model.priors[each.name].distribution is CHAIN}
    with_effects = {dim for each in model.parameters if each.name not in chains for dim in each.dims}
    for expr in model.reach((expr for line in lines for expr in line.inputs), stop=lambda expr: expr.is_data):
        if isinstance(expr, Codes) and expr.is_data and expr.dims == lines[0].dims and expr.among in with_effects:
            codes = bound.value(expr)
            if unseen := np.setdiff1d(codes[held], codes[~held]).tolist():
                found.append(expr.among.name)
                for name, prior in model.priors.items():
                    if expr.among in prior.value.dims and not prior.distribution.proper:
                        label = bound.labels(expr.among)[int(unseen[0]) - 1]
                        message = f"all rows of '{label}' are held out, and the prior of '{model.shown(name)}' is flat"
                        raise InputError(message, "give it a proper prior.")
    return found


class _SomeRows(Bound):
    """Values that it `borrows` are cut from those of all the rows, so that a row's number and its lags are kept."""

    def __init__(self, whole: Bound, rows: Array, borrows: Callable[[Expr], bool]) -> None:
        super().__init__(whole.model, whole.table, whole.learnt, whole.source_rows[rows] - 1)
        self.whole, self.rows, self.borrows = whole, rows, borrows

    def _compute(self, expr: Expr) -> Array:
        if not self.borrows(expr):
            return super()._compute(expr)
        values = self.whole.value(expr)
        for axis, dim in enumerate(expr.dims):
            values = values.take(self.rows, axis) if dim == ROWS else values
        return values


class _Relearning(Bound):
    """All the rows, learning from some."""

    def __init__(self, fitted: Bound, learnt: Learnt, rows: Array) -> None:
        super().__init__(fitted.model, fitted.table, learnt, fitted.kept)
        self.learner = _SomeRows(self, rows, lambda expr: ROWS in expr.dims and not self._is_unlearnt(expr))

    def _is_unlearnt(self, expr: Expr) -> bool:
        return isinstance(expr, Apply) and expr.learns and expr.key not in self.learnt

    def _compute(self, expr: Expr) -> Array:
        if self._is_unlearnt(expr):
            self.learner.value(expr)
        return super()._compute(expr)


def some_rows(whole: Bound, rows: Array) -> Bound:
    bound = _SomeRows(whole, rows, _expressions(whole.model).__contains__)
    bound._measured = {dim: whole._measure(dim) for dim in whole.model.extents if dim != ROWS}
    return bound


def _of_the_outcome(bound: Bound, lines: Sequence[Factor]) -> Learnt:
    """What was learnt for the outcome's values, for its limits and its categories, and for lengths."""
    roots = [expr for line in lines for expr in line.expressions if expr not in line.arguments]
    roots += [
        each.expr for extents in bound.model.extents.values() for each in extents if each.by in ("least", "length")
    ]
    keys = {e.key for e in bound.model.reach(roots) if isinstance(e, Apply) and e.learns}
    return {key: state for key, state in bound.learnt.items() if key in keys}


def _of_the_spec(bound: Bound) -> Learnt:
    """All but the edges of the data that bound a parameter, as `max(y)` does in `y ~ dunif(0, top)`."""
    keys = {expr.key for expr in _expressions(bound.model) if isinstance(expr, Apply)}
    return {key: state for key, state in bound.learnt.items() if key in keys}


def _expressions(model: Model) -> set[Expr]:
    return set(model.reach([*map(model.ref, model.nodes), *model.expressions]))


def _rows_are_independent(bound: Bound) -> bool:
    """And have no unknowns of their own, whether by row or by an index with a level for each."""
    model = bound.model
    if any(prior.distribution is CHAIN for prior in model.priors.values()):
        return False
    if len({line.name for line in model.likelihoods}) > 1 or any(
        dim == ROWS or (dim.kind == "levels" and bound.size(dim) == bound.size(ROWS))
        for each in model.parameters
        for dim in each.dims
    ):
        return False
    return not any(mixes_rows(expr) for expr in _expressions(model) if not expr.is_data)


def _without(bound: Bound, line: Factor, held: Array) -> Factor:
    counts = ~held & bound.holds(line.where)
    where = Computed(line.span, line.dims, "in_training", counts * 1.0, "0 if held out")
    has_past = conditioning(line)
    return line._replace(where=formula("a & b", a=has_past, b=where) if has_past else where)
