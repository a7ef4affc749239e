"""A value by level, such as `a <- a0 + tau * z`, at only some of its levels.

With many groups such a value is as large as the draws, and so is each step on the way to it.
"""

import math
from collections.abc import Callable, Mapping

import numpy as np

from bcm.model.binding.bound import Bound
from bcm.model.evaluation.operations import operate
from bcm.model.functions.matrices import MATRIX_PRODUCT
from bcm.model.graph.expressions import Apply, Dim, Expr, Gather, Ref, Stack, is_call
from bcm.model.queries.dependence import is_cellwise
from bcm.numerics.arrays import Array, row_blocks
from bcm.numerics.deferred import Deferred

Evaluate = Callable[[Expr], Array]

_LARGE_CELLS = 2**24
"""A chosen budget of elements times draws, 130 MB, up to which a value is computed whole and kept."""


def many_levels(bound: Bound, expr: Expr, draws: Mapping[str, Array], draw_count: int) -> Dim | None:
    """The dimension along which to compute a large value in parts, if it takes computing and can be parted."""
    if expr.is_data or math.prod(bound.shape(expr.dims)) * draw_count <= _LARGE_CELLS:
        return None
    dim = max(expr.dims, key=bound.size)
    source = bound.model.definition(expr)
    while _keeps_apart(source, dim) and (isinstance(source, Gather) or is_call(source, "t")):  # which are views
        source = bound.model.definition(source.operands[0])
    if isinstance(source, Ref) and isinstance(draws.get(source.name), Deferred):
        return dim
    return dim if isinstance(source, Apply) and _keeps_apart(source, dim) else None


def by_parts(bound: Bound, evaluate: Evaluate, expr: Expr, dim: Dim, draw_count: int) -> Array:
    """The whole value, with none of the steps to it ever whole."""
    values = np.empty((*bound.shape(expr.dims), draw_count))
    start, by_level = 0, np.moveaxis(values, axis := expr.dims.index(dim), 0)
    for part in row_blocks(by_level):
        at = np.arange(start, start := start + len(part))
        part[:] = np.moveaxis(_at_levels(bound, evaluate, expr, dim, at), axis, 0)
    return values


def at_elements(bound: Bound, evaluate: Evaluate, expr: Expr, dim: Dim, elements: Array) -> Array:
    """As (element, draw), from the levels that these elements are of alone. The last index runs fastest."""
    index, axis = list(np.unravel_index(elements, bound.shape(expr.dims))), expr.dims.index(dim)
    at, index[axis] = np.unique(index[axis], return_inverse=True)
    return _at_levels(bound, evaluate, expr, dim, at)[tuple(index)]


def gathered(bound: Bound, evaluate: Evaluate, expr: Gather, dim: Dim, codes: list[Array]) -> Array:
    """`expr` at these codes, from the levels that they name alone."""
    base = expr.operands[0]
    position = expr.axes.index(base.dims.index(dim))
    own = codes[position]
    at, places = np.unique(np.fmax(own, 1).astype(np.intp) - 1, return_inverse=True)
    renumbered = np.where(np.isnan(own), np.nan, places.reshape(own.shape) + 1)
    operands = [_at_levels(bound, evaluate, base, dim, at), *codes[:position], renumbered, *codes[position + 1 :]]
    return operate(expr, operands, bound.size)


def _at_levels(bound: Bound, evaluate: Evaluate, expr: Expr, dim: Dim, at: Array) -> Array:
    if dim not in expr.dims:
        return np.asarray(evaluate(expr))
    if not _keeps_apart(source := bound.model.definition(expr), dim):
        return evaluate(expr)[(slice(None),) * expr.dims.index(dim) + (at,)]
    operands = [_at_levels(bound, evaluate, each, dim, at) for each in source.operands]
    return operate(source, operands, lambda each: len(at) if each == dim else bound.size(each))


def _keeps_apart(expr: Expr, dim: Dim) -> bool:
    """Whether its value at a level needs its operands at that level alone."""
    if expr.is_data or expr.dims.count(dim) != 1 or any(each.dims.count(dim) > 1 for each in expr.operands):
        return False
    if isinstance(expr, Gather):
        base, *codes = expr.operands
        is_fixed = all(each.is_data and not each.dims for each in codes)
        return is_fixed and all(base.dims[axis] != dim for axis in expr.axes)
    if isinstance(expr, Stack):
        return expr.dims[-1] != dim
    if is_call(expr, "t"):
        return len(expr.operands[0].dims) == 2
    if isinstance(expr, Apply) and expr.function is MATRIX_PRODUCT:
        return sum(dim in each.dims for each in expr.operands) == 1
    return is_cellwise(expr, dim)
