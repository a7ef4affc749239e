"""An effect `a[id]`, where each row has its own `id`, as the effect with one value per row that it is.

The index is moved inward through whatever is computed level by level, until it meets the parameter:
`(m + tau * z)[id]` is `m + tau * z[id]`. A matrix with a column or a row for each row, as non-centred correlated
effects have, is taken apart in the same way, with the row's number for its index.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bcm.model.binding.bound import Bound
from bcm.model.checker.formula import formula
from bcm.model.evaluation.evaluate import Draws
from bcm.model.functions.matrices import MATRIX_PRODUCT
from bcm.model.graph.editor import Editor
from bcm.model.graph.expressions import ROWS, Apply, Codes, Dim, Expr, Gather, Ref, RowNumber, Stack, is_call
from bcm.model.graph.model import Model, reference
from bcm.model.graph.nodes import Factor, Parameter
from bcm.model.queries.dependence import is_cellwise
from bcm.model.queries.series import read_back
from bcm.numerics.arrays import Array
from bcm.numerics.deferred import picked

Chosen = Mapping[int, Expr]
"""The codes that index some axes."""


class ByRow(NamedTuple):
    bound: Bound
    draws: Draws
    lone: dict[str, Array]
    """For each parameter that is now by row, the rows that share it with no other."""
    rows_of: dict[Dim, Array]
    """For each dimension whose lines may now be by row, a row of each level."""


def with_rows_for_lone_levels(bound: Bound, draws: Draws, beside_others: bool = False) -> ByRow:
    """With `beside_others` it is enough that some rows have a level of their own."""
    if not any(ROWS in node.dims for node in bound.model.nodes.values()):
        return ByRow(bound, draws, {}, {})
    reached = bound.model.reach(bound.model.expressions)
    by_level = {e.among: e for e in reached if isinstance(e, Codes) and e.is_data and e.dims == (ROWS,)}
    lone, rows_of = {}, {ROWS: np.arange(bound.size(ROWS))}
    shared = read_back(bound.model, bound.model.inputs)  # with later levels
    for old in (each for each in reversed(bound.model.parameters) if each.name not in shared):
        indexes = by_level | ({ROWS: RowNumber(old.span, (ROWS,))} if old.dims[1:] else {})
        for dim in filter(indexes.__contains__, bound.model.priors[old.name].dims):
            if not ((codes := bound.value(indexes[dim])) >= 1).all():  # some are missing
                continue
            order = codes.astype(np.intp) - 1
            is_lone = np.bincount(order)[order] == 1
            is_enough = is_lone.any() if beside_others else is_lone.all()
            if is_enough and (model := _Inward(bound, old, dim, indexes[dim]).model()):
                lone[old.name], rows_of[dim] = is_lone, np.zeros(bound.size(dim), np.intp)
                rows_of[dim][order] = np.arange(len(order))
                values = picked(np.moveaxis(draws[old.name], old.dims.index(dim), 0), order)
                bound, draws = bound.with_model(model), {**draws, old.name: values}
                break
    return ByRow(bound, draws, lone, rows_of)


def _gathered(expr: Expr, chosen: Chosen) -> Expr:
    if isinstance(chosen.get(1), RowNumber) and 0 not in chosen:
        return formula("t(x)", x=expr)
    if not (axes := sorted(axis for axis, codes in chosen.items() if not isinstance(codes, RowNumber))):
        return expr
    kept = [dim for axis, dim in enumerate(expr.dims) if axis not in chosen]
    dims = (*max((codes.dims for codes in chosen.values()), key=len), *kept)
    return Gather(expr.span, dims, tuple(axes), operands=(expr, *(chosen[axis] for axis in axes)), kind=expr.kind)


class _Inward:
    """Turns one parameter."""

    def __init__(self, bound: Bound, old: Parameter, dim: Dim, codes: Expr) -> None:
        self.bound, self.old, self.dim, self.codes = bound, old, dim, codes
        self.new = old._replace(
            dims=(ROWS, *(each for each in old.dims if each != dim)),
            lower=old.lower and self._by_row(old.lower),
            upper=old.upper and self._by_row(old.upper),
        )

    def model(self) -> Model | None:
        """None if some row depends on another's level, as it does on `cumsum(z)[id]` or `z[partner]`."""
        editor = Editor(self.bound.model)
        editor.substitute(self._indexed)
        editor.put(self.new)
        model = editor.finished()
        factors = tuple(map(self._line, self.bound.model.factors, model.factors))
        reached = model.reach(expr for factor in factors for expr in factor.expressions)
        is_shared = any(isinstance(e, Ref) and e.name == self.old.name and e.dims != self.new.dims for e in reached)
        return None if is_shared else replace(model, factors=factors)

    def _line(self, old: Factor, indexed: Factor) -> Factor:
        is_by_level = self.dim in old.dims and any(map(self._holds_parameter, old.expressions))
        return old.mapped(self._by_row) if is_by_level else indexed

    def _by_row(self, expr: Expr) -> Expr:
        return self._moved(expr, {expr.dims.index(self.dim): self.codes}) if self.dim in expr.dims else expr

    def _holds_parameter(self, expr: Expr) -> bool:
        return self.old.name in self.bound.model.parameters_of(expr)

    def _indexed(self, expr: Expr) -> Expr | None:
        if not isinstance(expr, Gather) or self.dim not in expr.operands[0].dims or ROWS not in expr.dims:
            return None
        base, *codes = expr.operands
        chosen = dict(zip(expr.axes, codes, strict=True))
        own = chosen.get(base.dims.index(self.dim))
        is_own = own and own.is_data and np.array_equal(self.bound.value(own), self.bound.value(self.codes))
        return self._moved(base, chosen) if is_own and sum(bool(each.dims) for each in codes) == 1 else None

    def _moved(self, expr: Expr, chosen: Chosen) -> Expr:
        """The expression at these codes, of which one is by row and any other is a single number."""
        source = self.bound.model.definition(expr)
        if not any(codes.dims for codes in chosen.values()) or not self._holds_parameter(source):
            return _gathered(expr, chosen)
        if isinstance(source, Ref):
            fixed = [codes for codes in chosen.values() if not codes.dims]
            return _gathered(reference(self.new, expr.span), dict(enumerate(fixed, start=1)))
        if is_call(source, "t"):
            return self._moved(source.operands[0], {1 - axis: codes for axis, codes in chosen.items()})
        if isinstance(source, Apply) and source.function is MATRIX_PRODUCT and len(chosen) == 2:
            parts = [self._moved(operand, {axis: chosen[axis]}) for axis, operand in enumerate(source.operands)]
            vector, by_row = sorted(parts, key=lambda part: len(part.dims))
            return formula("by_row %*% vector", by_row=by_row, vector=vector)
        if isinstance(source, Gather) and not any(codes.dims for codes in source.operands[1:]):
            base, *fixed = source.operands
            kept = [axis for axis in range(len(base.dims)) if axis not in source.axes]
            return self._moved(
                base, dict(zip(source.axes, fixed, strict=True)) | {kept[a]: c for a, c in chosen.items()}
            )
        if is_cellwise(source, self.dim) or (isinstance(source, Stack) and len(source.dims) - 1 not in chosen):
            by_dim = {source.dims[axis]: codes for axis, codes in chosen.items()}
            operands = [
                self._moved(operand, {axis: by_dim[dim] for axis, dim in enumerate(operand.dims) if dim in by_dim})
                for operand in source.operands
            ]
            return replace(source, dims=_gathered(source, chosen).dims, operands=tuple(operands))
        return _gathered(expr, chosen)
