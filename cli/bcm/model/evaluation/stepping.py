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


class _Past:
    """What a lag will read. The steps take turns at its places, since only the last few are needed."""

    def __init__(self, bound: Bound, lag: Lag, steps: list[Array], count: int) -> None:
        source, order = bound.value(lag.source).astype(np.intp), np.concatenate(steps)
        taken = np.empty_like(order)
        taken[order] = np.arange(len(order))
        room = (taken - taken[source - 1])[source > 0].max(initial=0) + max(map(len, steps))
        self.places, self.axis = taken % room, lag.axis
        self.source = np.where(source > 0, self.places[source - 1] + 1, 0)
        shape = [room if dim == lag.along else bound.size(dim) for dim in lag.dims]
        self.values: Array = np.zeros((*shape, count), str if lag.kind == "text" else float)

    def keep(self, cells: Array, values: Array) -> None:
        if values.itemsize > self.values.itemsize:  # longer text
            self.values = self.values.astype(values.dtype)
        self.values.swapaxes(0, self.axis)[self.places[cells]] = values.swapaxes(0, self.axis)

    def read(self, cells: Array, first: Array | None) -> Array:
        return lagged(self.values, self.source[cells], first, self.axis)


class Stepper:
    """Evaluates expressions at the cells of one step. Only the `moving` ones need be taken so."""

    def __init__(self, whole: Whole, along: Dim, moving: Collection[Expr], count: int, largest: float = 0) -> None:
        """With `largest`, no value of the past is further from 0 than that."""
        self.whole, self.bound, self.along, self.moving, self.count = whole, whole.bound, along, set(moving), count
        self.lags, self.largest = [expr for expr in moving if isinstance(expr, Lag)], largest
        self.cells: Array = np.empty(0, np.intp)
        self.named: dict[str, Array] = {}
        """What this step has drawn, or has worked out of a recursion."""
        self._values: dict[Expr, Array] = {}
        self._waves = waves(self.bound, [lag.series for lag in self.lags], along)
        self._past = {lag: _Past(self.bound, lag, self._waves, count) for lag in self.lags}
        self._is_large = along == ROWS and self.bound.size(ROWS) * count > _MOST_WHOLE_CELLS

    def steps(self) -> Iterator[Array]:
        """The cells of each step in turn."""
        for cells in self._waves:
            self.cells, self.named, self._values = cells, {}, {}
            self._here = self.whole.at(cells) if self._is_large else self.whole
            yield cells
            for lag, values in [(lag, self(lag.operands[0])) for lag in self.lags]:
                is_held = self.largest and lag.kind != "text"
                self._past[lag].keep(cells, np.clip(values, -self.largest, self.largest) if is_held else values)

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
        if isinstance(expr, Own):  # a lag may ask for it before its recursion is needed
            return self.named[expr.name] if expr.name in self.named else self(self.bound.model.ref(expr.name))
        if isinstance(expr, Lag):
            return self._past[expr].read(self.cells, self(expr.first) if expr.first else None)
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
    values, axis = np.empty((*whole.bound.shape(recursion.dims), stepper.count)), recursion.dims.index(recursion.along)
    for cells in stepper.steps():
        values.swapaxes(0, axis)[cells] = stepper.members(recursion)[recursion.position].swapaxes(0, axis)
    return values
