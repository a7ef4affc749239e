"""Working along a series one step at a time, for all series and all draws at once."""

from collections.abc import Collection, Iterator, Sequence
from typing import Protocol

import numpy as np

from bcm.model.binding.bound import Bound
from bcm.model.binding.series import waves
from bcm.model.evaluation.operations import lagged, operate
from bcm.model.graph.expressions import ROWS, Codes, Dim, Dims, Expr, Ref
from bcm.model.graph.lags import Lag, Own, Recursion, reading_own
from bcm.model.graph.nodes import Parameter
from bcm.numerics.arrays import Array

_MOST_WHOLE_CELLS = 2**22
"""Chosen: past 32 MB, what a step reads is computed for that step's rows alone."""


class Whole(Protocol):
    """An evaluator over all cells."""

    bound: Bound

    @property
    def draw_count(self) -> int: ...
    def __call__(self, expr: Expr) -> Array: ...
    def at(self, rows: Array) -> "Whole": ...


class Stepper:
    """Evaluates expressions at the cells of one step. Only the `moving` ones need be taken so."""

    def __init__(self, whole: Whole, along: Dim, moving: Collection[Expr], count: int) -> None:
        self.whole, self.bound, self.along, self.moving, self.count = whole, whole.bound, along, moving, count
        self.lags = [expr for expr in moving if isinstance(expr, Lag)]
        self.cells: Array = np.empty(0, np.intp)
        self.named: dict[str, Array] = {}
        """What this step has drawn, or has worked out of a recursion."""
        self._values: dict[Expr, Array] = {}
        self._past: dict[Lag, Array] = {}
        self._is_large = along == ROWS and self.bound.size(ROWS) * count > _MOST_WHOLE_CELLS

    def steps(self, chosen: Array | None = None) -> Iterator[Array]:
        """The cells of each step in turn, or those of them that are `chosen`. The others' past must be `recalled`."""
        for cells in waves(self.bound, [lag.series for lag in self.lags], self.along, chosen):
            self.cells, self.named, self._values = cells, {}, {}
            self._here = self.whole.at(cells) if self._is_large else self.whole
            yield cells
            for lag in self.lags:
                values = self(lag.operands[0])
                self._past[lag] = self.kept(self._past.get(lag), values, lag.dims)

    def kept(self, whole: Array | None, values: Array, dims: Dims) -> Array:
        """The array over all cells, with this step's values put in."""
        if whole is None:
            whole = np.zeros((*self.bound.shape(dims), self.count), values.dtype)
        axis = dims.index(self.along)
        whole.swapaxes(0, axis)[self.cells] = values.swapaxes(0, axis)
        return whole

    def shape(self, dims: Dims) -> tuple[int, ...]:
        return tuple(map(self.size, dims))

    def size(self, dim: Dim) -> int:
        return len(self.cells) if dim == self.along else self.bound.size(dim)

    def __call__(self, expr: Expr) -> Array:
        if (value := self._values.get(expr)) is None:
            value = self._values[expr] = self._compute(expr) if expr in self.moving else self._fixed(expr)
        return value

    def _fixed(self, expr: Expr) -> Array:
        values = self._here(expr)
        if self.along not in expr.dims or (self._is_large and expr.dims[0] == ROWS):
            return values
        return values.take(self.cells, expr.dims.index(self.along))

    def _compute(self, expr: Expr) -> Array:
        if isinstance(expr, Own):
            return self.named[expr.name]
        if isinstance(expr, Lag):
            first = self(expr.first) if expr.first else None
            past = self._past.get(expr)
            if past is None:
                blank = np.full((1,) * (len(expr.dims) + 1), "" if expr.kind == "text" else 0.0)
                past = np.broadcast_to(blank, (*self.bound.shape(expr.dims), 1))
            return lagged(past, self.bound.value(expr.source)[self.cells], first, expr.axis)
        if isinstance(expr, Ref):
            node = self.bound.model.nodes[expr.name]
            return self.named[expr.name] if isinstance(node, Parameter) else self(node.expr)
        if isinstance(expr, Recursion):
            return self.members(expr)[expr.position]
        if isinstance(expr, Codes):
            return self.bound.encode(expr, self(expr.operands[0]))[0]
        return operate(expr, [self(operand) for operand in expr.operands], self.size)

    def members(self, recursion: Recursion) -> Sequence[Array]:
        for own, definition in zip(recursion.members, recursion.operands, strict=True):
            self.named[own.name] = self(definition)
        return [self.named[own.name] for own in recursion.members]


def solved(whole: Whole, recursion: Recursion) -> Array:
    stepper = Stepper(whole, recursion.along, reading_own(recursion.operands), whole.draw_count)
    values = None
    for _ in stepper.steps():
        values = stepper.kept(values, stepper.members(recursion)[recursion.position], recursion.dims)
    assert values is not None
    return values
