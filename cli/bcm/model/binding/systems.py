"""Which rows belong to one system, and whether the data can be a system's."""

import numpy as np

from bcm.language.source import SpecError
from bcm.model.binding.bound import Bound
from bcm.model.binding.levels import number_text
from bcm.model.graph.expressions import ROWS, Codes, Expr, Ref
from bcm.model.graph.nodes import Parameter
from bcm.model.graph.notation import written
from bcm.model.graph.systems import Solution
from bcm.model.queries.dependence import mixes_rows
from bcm.numerics.arrays import Array
from bcm.numerics.timetable import alike_rows

_FAR_IN_SPANS = 3  # chosen


def systems_of_rows(bound: Bound, solution: Solution) -> Array:
    """Rows have one number if their constants are equal whatever the parameters are."""
    count, leaves = bound.size(ROWS), _by_row(bound, *solution.operands[1:])
    if all(leaf.is_data for leaf in leaves):
        return alike_rows(list(map(bound.value, leaves)), count)
    return np.arange(count)


def require_times_in_order(bound: Bound, solution: Solution) -> None:
    time, start, _, constants = solution.parts(solution.operands)
    for moment in (time, start, *(constants[at] for at in solution.switches)):
        if not moment.is_data:
            raise SpecError("the times of a system must all be known", moment.span, "drop the rows that lack one.")
    times, starts = np.broadcast_arrays(bound.value(time), bound.value(start))
    if (early := times < starts).any():
        own, first = (number_text(each[early][0]) for each in (times, starts))
        message = f"{written(time)} is {own}{bound.places((ROWS,), early & (times == times[early][0]))}"
        hint = "a system is solved forwards. Start it earlier with initial(..., at = ), or leave those times out."
        raise SpecError(f"{message}, which is before the initial time, {first}", start.span, hint)


def require_likely_start(bound: Bound, solution: Solution) -> None:
    """Years or dates, from an initial time that was left at 0, are a slip."""
    time, start, _, _ = solution.parts(solution.operands)
    if not solution.states_start and (times := bound.value(time)).min() > _FAR_IN_SPANS * np.ptp(times) > 0:
        first = number_text(times.min())
        hint = f"say which is meant: initial({solution.states[0]}, at = {first}), or at = 0."
        raise SpecError(f"the initial time is 0, and {written(time)} only begins at {first}", start.span, hint)


def require_constant_columns(bound: Bound, solution: Solution) -> None:
    """A column is held at a row's value from the initial time on, which is wrong for one that changes with time.

    One that varies within the levels must therefore part them into series that run side by side.
    """
    time, start, initial, _ = solution.parts(solution.operands)
    times, leaves = bound.value(time), [each for each in _by_row(bound, *solution.operands[1:]) if each.is_data]
    indexes = [solution.series] if solution.series else [each for each in leaves if isinstance(each, Codes)]
    level = alike_rows(list(map(bound.value, indexes)), len(times))
    for column in leaves:
        series = alike_rows([level, bound.value(column)], len(times))
        if series.max() == level.max():
            continue
        if solution.series:
            message = f"'{column.span.text}' varies within a level of {written(solution.series)}"
            raise SpecError(message, column.span, _forcing_hint(time))
        has_ties = alike_rows([series, times], len(times)).max() > alike_rows([level, times], len(times)).max()
        if column not in _by_row(bound, start) and not (
            _overlap(level, series, times) and (has_ties or column in _by_row(bound, *initial))
        ):
            hint = f"if it is constant for each subject, say so: initial({solution.states[0]}, by = subject). If not, "
            raise SpecError(f"'{column.span.text}' seems to change with time", column.span, hint + _forcing_hint(time))


def _forcing_hint(time: Expr) -> str:
    return f"write what changes as a function of {written(time)}, such as ifelse({written(time)} < 30, a, b)."


def _overlap(level: Array, series: Array, times: Array) -> bool:
    """Whether the series of each level are all under way at some one time."""
    begins, ends = np.full(series.max() + 1, np.inf), np.full(series.max() + 1, -np.inf)
    np.minimum.at(begins, series, times)
    np.maximum.at(ends, series, times)
    latest = np.full(level.max() + 1, -np.inf)
    np.maximum.at(latest, level, begins[series])
    return bool((latest[level] <= ends[series]).all())


def _by_row(bound: Bound, *roots: Expr) -> list[Expr]:
    """What makes the expressions differ from row to row."""

    def is_leaf(expr: Expr) -> bool:
        is_parameter = isinstance(expr, Ref) and isinstance(bound.model.nodes[expr.name], Parameter)
        return ROWS not in expr.dims or expr.is_data or is_parameter or mixes_rows(expr)

    return [expr for expr in bound.model.reach(roots, is_leaf) if ROWS in expr.dims and is_leaf(expr)]
