"""What each kind of expression does to the values of its operands."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bcm.model.graph.expressions import Apply, Broadcast, Dim, Expr, Gather, Stack
from bcm.model.graph.lags import Lag
from bcm.model.graph.systems import Solution
from bcm.numerics.arrays import Array


def operate(expr: Expr, operands: Sequence[Array], size: Callable[[Dim], int]) -> Array:
    match expr:
        case Solution():
            from bcm.model.evaluation.solving import solve

            return solve(expr, operands).states
        case Apply():
            compute = (expr.is_data and expr.function.on_data) or expr.function.compute
            assert compute
            with np.errstate(all="ignore"):
                result = np.asarray(compute(*operands))
            return result.astype(float) if result.dtype.kind in "bi" else result
        case Lag():
            return lagged(operands[0], operands[1][:, 0], operands[2] if expr.first else None, expr.axis)
        case Gather() if not all(code.is_data for code in expr.operands[1:]):
            return _gathered_by_draw(operands[0], expr.axes, operands[1:])
        case Gather():
            return _gather(operands[0], expr.axes, operands[1:])
        case Broadcast():
            (value,), own = operands, expr.operands[0].dims
            # Along a square matrix a vector goes down the rows, as in R.
            first = len(own) if own == expr.dims[: len(own)] else 0
            added = list(range(first, first + len(expr.dims) - len(own)))
            shape = [size(dim) for dim in expr.dims]
            return np.broadcast_to(np.expand_dims(value, added), (*shape, value.shape[-1]))
        case Stack():
            draws = max(value.shape[-1] for value in operands)
            parts = [value if value.ndim > len(expr.dims) else value[..., None, :] for value in operands]
            return np.concatenate([np.broadcast_to(part, (*part.shape[:-1], draws)) for part in parts], axis=-2)
    raise TypeError(expr)


def lagged(values: Array, source: Array, first: Array | None, axis: int) -> Array:
    """The values at the positions, from 1, in `source`. Where that is 0 they are `first`, or else missing."""
    has_past = (source > 0).reshape(-1, *(1,) * (values.ndim - axis - 1))
    earlier = values[(slice(None),) * axis + (source.astype(np.intp) - 1,)]
    return np.where(has_past, earlier, ("" if values.dtype.kind == "U" else np.nan) if first is None else first)


def _gathered_by_draw(base: Array, axes: tuple[int, ...], codes: Sequence[Array]) -> Array:
    """Indexing by an imputed category, which differs from draw to draw."""
    base = base.swapaxes(0, 1) if axes == (1,) else base
    index: list[Any] = [*(np.fmax(code, 1).astype(np.intp) - 1 for code in codes), ..., np.arange(base.shape[-1])]
    picked = base[tuple(index)]
    return picked if base.ndim == len(codes) + 1 else picked.swapaxes(-1, -2)


def _gather(base: Array, axes: tuple[int, ...], codes: Sequence[Array]) -> Array:
    if axes == (1,):
        base = base.swapaxes(0, 1)
    gathered = base[tuple(np.fmax(code[..., 0], 1).astype(np.intp) - 1 for code in codes)]
    for code in codes:
        if (missing := np.isnan(code[..., 0])).any():
            gathered = gathered.copy()
            gathered[missing] = "" if base.dtype.kind == "U" else np.nan
    return gathered
