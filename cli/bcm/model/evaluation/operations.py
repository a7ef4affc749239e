"""What each kind of expression does to the values of its operands."""

from collections.abc import Callable, Sequence

import numpy as np

from bcm.model.graph.expressions import Apply, Broadcast, Dim, Expr, Gather, Stack
from bcm.numerics.arrays import Array


def operate(expr: Expr, operands: Sequence[Array], size: Callable[[Dim], int]) -> Array:
    match expr:
        case Apply():
            compute = (expr.is_data and expr.function.on_data) or expr.function.compute
            assert compute
            with np.errstate(all="ignore"):
                result = np.asarray(compute(*operands))
            return result.astype(float) if result.dtype.kind in "bi" else result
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


def _gather(base: Array, axes: tuple[int, ...], codes: Sequence[Array]) -> Array:
    if axes == (1,):
        base = base.swapaxes(0, 1)
    gathered = base[tuple(np.fmax(code[..., 0], 1).astype(np.intp) - 1 for code in codes)]
    for code in codes:
        if (missing := np.isnan(code[..., 0])).any():
            gathered = gathered.copy()
            gathered[missing] = "" if base.dtype.kind == "U" else np.nan
    return gathered
