"""The sum over a change point, in time proportional to the rows and not to their square.

Under `ifelse(t < k, a, b)` a row has one density up to some value of k, and another from there on. So the total for
each k is a running sum of the densities that have begun, and one backwards of those that have yet to end.
"""

from typing import NamedTuple

import numpy as np

from bcm.language.source import SpecError
from bcm.model.checker.formula import formula
from bcm.model.evaluation.evaluate import Evaluator
from bcm.model.graph.building import computed, picked, spread, total
from bcm.model.graph.expressions import Expr
from bcm.model.graph.nodes import Factor, Parameter
from bcm.model.hidden.adding import by_unit, ruled_out
from bcm.model.hidden.cell_densities import Piece, pieces_of
from bcm.model.hidden.fixing import Fixing, Workings
from bcm.model.hidden.units import values_of
from bcm.numerics.arrays import Array

_FEWEST_VALUES, _MOST_FORMS = 5, 4  # chosen: otherwise a copy of the line for each value is as short
_MOST_CELLS = 30_000_000  # a chosen budget of rows times values


class _Form(NamedTuple):
    """One that a line takes."""

    line: Factor
    switches: dict[Expr, float]
    holds: Array
    """As (cell, value of the category)."""


def totals_by_value(draft: Workings, category: Parameter, lines: list[Factor]) -> Expr | None:
    """The log density of these lines at each value, or None if the category is not a change point in them."""
    assert category.hidden
    values, dims = np.array(values_of(draft.bound, category), dtype=float), (category.hidden.dim,)
    prior, count = draft.original.priors[category.name], len(values)
    if category.dims or count < _FEWEST_VALUES:
        return None
    forms = [_forms(draft, line, category, values) for line in lines if line is not prior]
    if not all(forms):
        return None
    begun, unended = list[Piece](), list[Piece]()
    for line, switches, holds in (form for own in forms for form in own):
        fixed = line.mapped(Fixing(draft, {}, switches))
        counted = holds.any(axis=1) & draft.bound.holds(line.where)
        for pieces, chosen, first in ((begun, holds[:, -1], holds), (unended, ~holds[:, -1], holds[:, ::-1])):
            own = pieces_of(draft, fixed._replace(where=computed(line, "chosen", line.dims, counted & chosen)))
            pieces += [piece._replace(cells=first.argmax(axis=1)[piece.cells]) for piece in own]
    out_onward, out_before = (np.cumsum(ruled_out(draft, count, pieces)) for pieces in (begun, unended))
    if (out_onward + out_before[::-1]).all():
        raise SpecError(f"what is observed is impossible whatever '{category.shown}' is", prior.span)
    each = prior._replace(value=computed(prior, category.shown, dims, values))
    forward, backward = (spread(by_unit(draft, each, pieces), dims) for pieces in (begun, unended))
    reverse = computed(prior, "backwards", dims, np.arange(count, 0.0, -1))
    running = [formula("cumulative_sum(x)", x=forward), picked(formula("cumulative_sum(x)", x=backward), reverse)]
    return draft.named(f"lp_{category.shown}", total([*running, by_unit(draft, each, pieces_of(draft, each))]))


def _forms(draft: Workings, line: Factor, category: Parameter, values: Array) -> list[_Form]:
    """None at all unless they are few, and each holds in a cell from the first value on or up to the last."""
    model, bound = draft.original, draft.bound

    def is_settled(expr: Expr) -> bool:
        return model.parameters_of(expr) <= {category.name}

    switches = [expr for expr in model.reach(line.expressions, is_settled) if not expr.is_data and is_settled(expr)]
    is_by_cell = len(line.dims) == 1 and all(each.dims == line.dims and each.kind != "text" for each in switches)
    if (
        not (line.observed and is_by_cell)
        or line.distribution.cases
        or bound.size(*line.dims) * len(values) > _MOST_CELLS
    ):
        return []
    tables = list(map(Evaluator(bound, {category.name: values}), switches))
    forms, left = list[_Form](), np.ones(tables[0].shape, bool)
    while left.any():
        found = [float(table.flat[left.argmax()]) for table in tables]
        holds = np.all([table == value for table, value in zip(tables, found, strict=True)], axis=0)
        if len(forms) == _MOST_FORMS or (np.diff(holds, axis=1).sum(axis=1) > 1).any():
            return []
        forms.append(_Form(line, dict(zip(switches, found, strict=True)), holds))
        left &= ~holds
    return forms
