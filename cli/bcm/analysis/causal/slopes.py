"""Whether a predictor has a slope, and the two values of it in each row between which that is measured."""

from collections.abc import Callable, Sequence

import numpy as np

from bcm.errors import InputError
from bcm.model.binding.new_rows import NewRows
from bcm.model.functions.elementwise import is_missing
from bcm.model.graph.expressions import ROWS, Apply, Codes, Expr, Ref, is_call
from bcm.model.graph.lags import Lag, Recursion
from bcm.model.graph.model import Model
from bcm.model.queries.dependence import mixes_rows
from bcm.model.queries.predictors import Predictors
from bcm.numerics.arrays import Array

FINE, COARSE = 1e-5, 0.02
"""Steps, in sds of the predictor. The first balances rounding against curvature. The second is for a mean by
quadrature, which is less smooth, and is off by about a sixth of its square."""
_ROUNDINGS = ("floor", "ceiling", "trunc", "sign", "round", "%/%", "as.integer")
_LEAST_STEP = 1e-10
"""Of the value itself, so that six digits of the step are left."""


def has_slope(predictors: Predictors, name: str) -> bool:
    """Whether it is read as a number somewhere, and nowhere as a label or an index."""
    model, jumps = predictors.model, jumps_of(predictors, name)
    smooth = model.reach(predictors.roots, lambda expr: expr in jumps or predictors.is_settled(expr))
    is_label = model.ref(name).kind != "number" or any(isinstance(expr, Codes) for expr in jumps)
    return not is_label and any(isinstance(expr, Ref) and expr.name == name for expr in smooth)


def jumps_of(predictors: Predictors, name: str) -> list[Expr]:
    """The data that is a step function of it."""
    model = predictors.model

    def is_step(expr: Expr) -> bool:
        return expr.kind != "number" or isinstance(expr, Codes) or is_call(expr, *_ROUNDINGS)

    by_row = (expr for expr in model.reach(predictors.roots, lambda e: not e.dims) if expr.is_data and expr.operands)
    return [expr for expr in by_row if is_step(expr) and not is_call(expr, "is.na") and _reads(model, expr, name)]


def is_read_across_rows(predictors: Predictors, name: str) -> bool:
    """Whether one row's value reaches others, as through a lag or a running total."""
    return any(
        (isinstance(expr, Lag | Recursion) or (isinstance(expr, Apply) and not expr.learns and mixes_rows(expr)))
        and expr.dims == (ROWS,)
        and _reads(predictors.model, expr, name)
        for expr in predictors.model.reach(predictors.roots, lambda each: not each.dims)
    )


def _reads(model: Model, expr: Expr, name: str) -> bool:
    return any(isinstance(each, Ref) and each.name == name for each in model.reach([expr], lambda e: not e.dims))


def neighbours(
    values: Array, fitted: Array, share: float, jumps: Sequence[Expr], rows_at: Callable[[Array], NewRows]
) -> tuple[Array, Array]:
    """Just below and just above each value, but not across a jump, nor out of the fitted range or past 0."""
    least, most, step = np.nanmin(fitted), np.nanmax(fitted), _steps(values, fitted, share)
    below, above = values - step, values + step
    if least < most:
        below = np.where(values >= least, np.maximum(below, least), below)
        above = np.where(values <= most, np.minimum(above, most), above)
    steps = [expr for expr in jumps if expr.dims == (ROWS,)]
    if not steps:
        return below, above
    low, own, high = ([rows.value(expr) for expr in steps] for rows in map(rows_at, (below, values, above)))
    beneath, beyond = (np.any([a != b for a, b in zip(own, end, strict=True)], axis=0) for end in (low, high))
    below, above = np.where(beneath, values, below), np.where(beyond, values, above)
    is_cornered = below == above  # as at x = 0 beside a term in x == 0
    return np.where(is_cornered, values + step, below), np.where(is_cornered, values + 2 * step, above)


def even_neighbours(
    values: Array, fitted: Array, share: float, jumps: Sequence[Expr], rows_at: Callable[[Array], NewRows]
) -> tuple[Array, Array]:
    """One step for all the rows, where each reads the others' values. It goes to a side on which none has a jump."""
    step = max(_steps(values, fitted, share).min(), _LEAST_STEP * np.abs(values).max())
    for ends in ((values, values + step), (values - step, values)):
        low, high = map(rows_at, ends)
        if not any(((low.value(x) != high.value(x)) & ~is_missing(low.value(x))).any() for x in jumps):
            return ends
    raise InputError("rows that read each other lie on jumps, so there is no slope", "name two values to compare.")


def _steps(values: Array, fitted: Array, share: float) -> Array:
    scale = np.nanstd(fitted) or abs(np.nanmax(fitted)) or 1.0
    is_positive = (np.nanmin(fitted) >= 0) & (values > 0)
    room = np.where(is_positive, np.minimum(values, scale), scale)  # log(x) bends fast near 0
    return np.asarray(np.maximum(share * np.maximum(room, 1e-4 * scale), _LEAST_STEP * np.abs(values)))
