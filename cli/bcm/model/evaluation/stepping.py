"""Working along a series one step at a time, for all series and all draws at once."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import Any, Protocol

import numpy as np

from bcm.model.binding.bound import Bound
from bcm.model.binding.series import waves
from bcm.model.evaluation.operations import lagged, operate
from bcm.model.graph.expressions import ROWS, Codes, Dim, Dims, Expr, Ref, is_call, signature
from bcm.model.graph.lags import Lag, Own, Recursion, reading_own
from bcm.model.graph.nodes import Parameter
from bcm.model.queries.linear_form import linear_groups
from bcm.numerics.arrays import Array

_MOST_WHOLE_CELLS = 2**22
"""Chosen: past 32 MB, what a step reads is computed for that step's rows alone."""
_NARROW_STEP = 200
"""Series times draws. Measured: the overhead of a step is then more than the extra passes of doubling."""


class Whole(Protocol):
    """An evaluator over all cells."""

    bound: Bound

    @property
    def draw_count(self) -> int: ...
    def __call__(self, expr: Expr) -> Array: ...
    def at(self, rows: Array) -> "Whole": ...


def _along(axis: int, cells: Array) -> tuple[Any, ...]:
    return (slice(None), cells) if axis else (cells,)


class _Past:
    """What a lag will read. The steps take turns at its places, since only the last few are needed."""

    def __init__(self, bound: Bound, lag: Lag, steps: list[Array], count: int) -> None:
        source, order = bound.value(lag.source).astype(np.intp), np.concatenate(steps)
        taken = np.empty_like(order)
        taken[order] = np.arange(len(order))
        room = (taken - taken[source - 1])[source > 0].max(initial=0) + max(map(len, steps))
        self.places, self.axis = taken % room, lag.axis
        self.has_past, self.earlier = source > 0, self.places[source - 1]
        self.last_start = taken[source == 0].max()
        """How many cells are taken before the last one that has no past."""
        shape = [room if dim == lag.along else bound.size(dim) for dim in lag.dims]
        self.values: Array = np.zeros((*shape, count), str if lag.kind == "text" else float)

    def keep(self, cells: Array, values: Array) -> None:
        if values.itemsize > self.values.itemsize:  # longer text
            self.values = self.values.astype(values.dtype)
        self.values[_along(self.axis, self.places[cells])] = values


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
        self._ways: dict[Expr, Callable[[], Array]] = {}
        self._waves, self._done = waves(self.bound, [lag.series for lag in self.lags], along), 0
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
            self._done += len(cells)

    def shape(self, dims: Dims) -> tuple[int, ...]:
        return tuple(map(self.size, dims))

    def size(self, dim: Dim) -> int:
        return len(self.cells) if dim == self.along else self.bound.size(dim)

    def __call__(self, expr: Expr) -> Array:
        if (value := self._values.get(expr)) is None:
            if (way := self._ways.get(expr)) is None:
                way = self._ways[expr] = self._way(expr) if expr in self.moving else self._fixed(expr)
            value = self._values[expr] = way()
        return value

    def members(self, recursion: Recursion) -> Sequence[Array]:
        for own, definition in zip(recursion.members, recursion.operands, strict=True):
            self.named[own.name] = self(definition)
        return [self.named[own.name] for own in recursion.members]

    def _fixed(self, expr: Expr) -> Callable[[], Array]:
        if self._is_large and expr.dims[:1] == (ROWS,):
            return lambda: self._here(expr)
        values = self.whole(expr)
        if self.along not in expr.dims:
            return lambda: values
        axis = expr.dims.index(self.along)
        return lambda: values[_along(axis, self.cells)]

    def _way(self, expr: Expr) -> Callable[[], Array]:
        """How to compute it at any step. A series has many, so this is decided once."""
        model = self.bound.model
        if isinstance(expr, Own):  # a lag may ask for it before its recursion is needed
            return lambda: (
                self.named[expr.name] if expr.name in self.named else self(model.definition(model.ref(expr.name)))
            )
        if isinstance(expr, Ref):
            node = model.nodes[expr.name]
            return (lambda: self.named[expr.name]) if isinstance(node, Parameter) else partial(self, node.expr)
        if isinstance(expr, Lag):
            return partial(self._earlier, expr, self._past[expr])
        if isinstance(expr, Recursion):
            return lambda: self.members(expr)[expr.position]
        if isinstance(expr, Codes):
            return lambda: self.bound.encode(expr, self(expr.operands[0]))[0]
        if is_call(expr, "+", "-", "*") and (compute := expr.function.compute):
            return lambda: compute(*map(self, expr.operands))
        return lambda: operate(expr, list(map(self, expr.operands)), self.size)

    def _earlier(self, lag: Lag, past: _Past) -> Array:
        if self._done > past.last_start:
            return past.values[_along(past.axis, past.earlier[self.cells])]
        source = (past.earlier[self.cells] + 1) * past.has_past[self.cells]
        return lagged(past.values, source, self(lag.first) if lag.first else None, past.axis)


@np.errstate(all="ignore")
def solved(whole: Whole, recursion: Recursion) -> Array:
    moving = reading_own(recursion.operands)
    if (source := _one_step_back(recursion, moving)) and _is_narrow(whole, whole.bound.value(source)):
        return _by_doubling(whole, recursion, moving, whole.bound.value(source))
    stepper = Stepper(whole, recursion.along, moving, whole.draw_count)
    values = np.empty((*whole.bound.shape(recursion.dims), stepper.count))
    axis = recursion.dims.index(recursion.along)
    for cells in stepper.steps():
        values[_along(axis, cells)] = stepper.members(recursion)[recursion.position]
    return values


def _one_step_back(recursion: Recursion, moving: Collection[Expr]) -> Expr | None:
    """The cells that it reads, if it is one value that is linear in one earlier cell of itself, as most are."""
    lags = [expr for expr in moving if isinstance(expr, Lag)]
    if recursion.members[1:] or recursion.dims[1:] or len({signature(lag.source) for lag in lags}) > 1:
        return None
    if any(lag.first in moving or set(lags) & reading_own(lag.operands) for lag in lags):
        return None
    steps = (expr for expr in moving if not isinstance(expr, Lag | Own))
    is_linear = all(any({*group} >= {*e.operands} & {*moving} for group in linear_groups(e)) for e in steps)
    return lags[0].source if is_linear else None


def _is_narrow(whole: Whole, source: Array) -> bool:
    return bool(np.count_nonzero(source == 0) * whole.draw_count < _NARROW_STEP)


def _by_doubling(whole: Whole, recursion: Recursion, moving: Collection[Expr], source: Array) -> Array:
    """With x = offset + slope * x[source], each pass puts in the same for x[source], and so reaches twice as far."""

    def given(own: Array, expr: Expr) -> Array:
        if isinstance(expr, Own):
            return np.broadcast_to(own, (len(source), whole.draw_count))
        return (
            operate(expr, [given(own, e) for e in expr.operands], whole.bound.size) if expr in moving else whole(expr)
        )

    offset = given(np.zeros(1), recursion.operands[0])
    unit = 1 + np.fmax.reduce(np.abs(offset))  # as large as the offset, so that the difference keeps its digits
    slope = (given(unit, recursion.operands[0]) - offset) / unit
    offset, slope = (np.vstack([np.zeros(whole.draw_count), each]) for each in (offset, slope))
    back = np.append(0, source).astype(np.intp)
    while back.any():
        offset, slope, back = offset + slope * offset[back], slope * slope[back], back[back]
    return np.asarray(offset[1:])
