"""Which row's or level's category each cell of a line depends on."""

import math

import numpy as np

from bcm.language.source import SpecError
from bcm.model.binding.bound import Bound
from bcm.model.graph.expressions import Apply, Broadcast, Expr, Gather, Ref, Stack
from bcm.model.graph.nodes import Factor, Parameter
from bcm.numerics.arrays import Array


def values_of(bound: Bound, category: Parameter) -> list[int]:
    assert category.hidden
    return [category.hidden.first + at for at in range(bound.size(category.hidden.dim))]


def units_of(bound: Bound, line: Factor, category: Parameter) -> Array:
    """For each of the line's cells, in the order of `ravel`, a position from 0 among the category's elements."""
    shape = bound.shape(line.dims)
    if not category.dims:
        return np.zeros(math.prod(shape), np.intp)
    units = _Tracer(bound, category).shared(line.expressions, line)
    assert units is not None
    return np.repeat(units, math.prod(shape[1:]))


class _Tracer:
    """Gives the element behind each position along an expression's first axis, or None if it has none."""

    def __init__(self, bound: Bound, category: Parameter) -> None:
        self.bound, self.category = bound, category
        self._found: dict[Expr, Array | None] = {}

    def __call__(self, expr: Expr) -> Array | None:
        if expr not in self._found:
            self._found[expr] = None if expr.is_data else self._traced(self.bound.model.definition(expr))
        return self._found[expr]

    def shared(self, parts: tuple[Expr, ...], whole: Expr | Factor, is_by_cell: bool = True) -> Array | None:
        known = [(part, units) for part in parts if (units := self(part)) is not None]
        for part, units in known:
            if not is_by_cell or part.dims[:1] != whole.dims[:1] or not np.array_equal(units, known[0][1]):
                name, several = self.category.shown, self.category.dims[0].words(plural=True)
                hint = "the sum would have too many terms. For a category that follows the one before, use dmarkov."
                raise SpecError(f"this joins the hidden '{name}' of several {several}", whole.span, hint)
        return known[0][1] if known else None

    def _traced(self, expr: Expr) -> Array | None:
        if isinstance(expr, Ref):
            return np.arange(self.bound.size(*expr.dims)) if expr.name == self.category.name else None
        if isinstance(expr, Gather) and expr.axes[0] == 0 and (units := self(expr.operands[0])) is not None:
            codes = expr.operands[1:]
            if all(code.is_data for code in codes) and codes[0].dims:
                return np.asarray(units[np.nan_to_num(self.bound.value(codes[0]), nan=1).astype(np.intp) - 1])
            return self.shared(expr.operands, expr, is_by_cell=False)
        if isinstance(expr, Apply):
            pairs = zip(expr.function.arguments, expr.operands, strict=True)
            is_by_cell = all(len(each.dims) > len(taken.core) for taken, each in pairs if self(each) is not None)
            return self.shared(expr.operands, expr, is_by_cell)
        is_by_cell = isinstance(expr, Gather | Broadcast) or (isinstance(expr, Stack) and len(expr.dims) == 2)
        return self.shared(expr.operands, expr, is_by_cell)
