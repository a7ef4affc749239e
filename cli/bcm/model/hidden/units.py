"""Which row's or level's category each cell of a line depends on."""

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
        return np.zeros(shape, np.intp).ravel()
    found: dict[Expr, Array | None] = {}

    def agreed(parts: tuple[Expr, ...], whole: Expr | Factor, is_by_cell: bool) -> Array | None:
        known = [(part, units) for part in parts if (units := along_first_axis(part)) is not None]
        for part, units in known:
            if not is_by_cell or part.dims[:1] != whole.dims[:1] or not np.array_equal(units, known[0][1]):
                message = (
                    f"this joins the values of '{category.shown}' in several {category.dims[0].words(plural=True)}"
                )
                hint = "each must be summed over by itself, or the sum has too many terms."
                if category.dims[0].kind != "loose":
                    hint += " For a category that depends on the one before it, use dmarkov."
                raise SpecError(message, whole.span, hint)
        return known[0][1] if known else None

    def along_first_axis(expr: Expr) -> Array | None:
        if expr not in found:
            found[expr] = None if expr.is_data else traced(expr)
        return found[expr]

    def traced(expr: Expr) -> Array | None:
        if isinstance(expr, Ref) and isinstance(node := bound.model.nodes[expr.name], Parameter):
            return np.arange(bound.size(*node.dims)) if node.name == category.name else None
        if isinstance(expr, Ref):
            return along_first_axis(bound.model.definition(expr))
        if isinstance(expr, Gather) and expr.axes[0] == 0 and (units := along_first_axis(expr.operands[0])) is not None:
            if all(code.is_data for code in expr.operands[1:]) and expr.operands[1].dims:
                return np.asarray(units[np.nan_to_num(bound.value(expr.operands[1]), nan=1).astype(np.intp) - 1])
            return agreed(expr.operands, expr, is_by_cell=False)
        return agreed(expr.operands, expr, _keeps_first_axis(expr, [along_first_axis(e) for e in expr.operands]))

    units = agreed(line.expressions, line, is_by_cell=True)
    assert units is not None
    return np.repeat(units, np.prod(shape[1:], dtype=int))


def _keeps_first_axis(expr: Expr, units: list[Array | None]) -> bool:
    if isinstance(expr, Apply):
        operands = zip(expr.function.arguments, expr.operands, units, strict=True)
        return all(len(operand.dims) > len(argument.core) for argument, operand, own in operands if own is not None)
    return isinstance(expr, Gather | Broadcast) or (isinstance(expr, Stack) and len(expr.dims) == 2)
