"""Whether a predictor has a slope, and the two values of it in each row between which that is measured."""

from collections.abc import Callable, Sequence

import numpy as np

from bcm.model.binding.new_rows import NewRows
from bcm.model.graph.expressions import ROWS, Codes, Expr, Ref, is_call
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

    def reads_it(expr: Expr) -> bool:
        reached = model.reach([expr], lambda each: not each.dims)
        return any(isinstance(each, Ref) and each.name == name for each in reached)

    def is_step(expr: Expr) -> bool:
        return expr.kind != "number" or isinstance(expr, Codes) or is_call(expr, *_ROUNDINGS)

    by_row = (expr for expr in model.reach(predictors.roots, lambda e: not e.dims) if expr.is_data and expr.operands)
    return [expr for expr in by_row if is_step(expr) and not is_call(expr, "is.na") and reads_it(expr)]


def neighbours(
    values: Array, fitted: Array, share: float, jumps: Sequence[Expr], rows_at: Callable[[Array], NewRows]
) -> tuple[Array, Array]:
    """Just below and just above each value, but not across a jump, nor out of the fitted range or past 0."""
    least, most = np.nanmin(fitted), np.nanmax(fitted)
    scale = np.nanstd(fitted) or abs(most) or 1.0
    room = np.where((least >= 0) & (values > 0), np.minimum(values, scale), scale)  # log(x) bends fast near 0
    step = np.maximum(share * np.maximum(room, 1e-4 * scale), _LEAST_STEP * np.abs(values))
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
