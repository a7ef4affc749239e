"""Small expressions that edits are put together from."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from bcm.model.checker.formula import formula
from bcm.model.graph.expressions import Broadcast, Computed, Dims, Expr, Gather
from bcm.model.graph.nodes import Factor
from bcm.numerics.arrays import Array


def computed(factor: Factor, name: str, dims: Dims, value: Array | float, comment: str = "") -> Computed:
    return Computed(factor.span, dims, name, np.asarray(value), comment)


def total(parts: Sequence[Expr]) -> Expr:
    return reduce(lambda a, b: formula("a + b", a=a, b=b), parts)


def times(first: Expr | None, second: Expr | None) -> Expr | None:
    """None stands for 1."""
    return formula("a * b", a=first, b=second) if first and second else first or second


def picked(expr: Expr, codes: Expr, axis: int = 0) -> Expr:
    """The expression with one axis indexed."""
    dims = (*codes.dims, *expr.dims[:axis], *expr.dims[axis + 1 :])
    return Gather(expr.span, dims, (axis,), operands=(expr, codes), kind=expr.kind) if expr.dims else expr


def spread(value: Expr, dims: Dims) -> Expr:
    return value if value.dims == dims else Broadcast.of(value, dims)
