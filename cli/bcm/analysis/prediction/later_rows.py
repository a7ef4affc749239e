"""The rows that continue each series: their times, their series' own columns, and what the user gives."""

from typing import NamedTuple

import numpy as np

from bcm.analysis.prediction.newdata import column_as_fitted, offered_columns
from bcm.analysis.prediction.scenario import Scenario
from bcm.analysis.prediction.values import read_values
from bcm.errors import InputError, counted, did_you_mean
from bcm.model.binding.bound import Bound
from bcm.model.binding.cell_labels import cells_from, index_columns
from bcm.model.binding.continuing import later_times
from bcm.model.binding.series import groups_of, steps_taken, times_in, times_of
from bcm.model.checker.names import folded
from bcm.model.graph.expressions import ROWS, Column, Expr, Ref
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Data
from bcm.model.queries.series import series_of
from bcm.numerics.arrays import Array


class Timeline(NamedTuple):
    """How a model's rows lie in time. Columns go by their nodes."""

    time: str | None
    """The column that holds the times themselves, if one does."""
    by: list[str]
    """The columns that tell the series apart."""
    times: Array
    """A number for each row, which orders them."""
    is_shared: bool
    """The steps are levels, which all series take together, with any number of rows at each."""


class LaterRows(NamedTuple):
    columns: dict[str, Array]
    """By node."""
    steps: Array
    """How far each row is ahead of its series' end."""
    given: list[str]
    """The columns that came from the user."""


def source_columns(model: Model) -> dict[str, Column]:
    nodes = (node for node in model.nodes.values() if isinstance(node, Data) and node.dims[:1] == (ROWS,))
    return {node.name: node.expr for node in nodes if isinstance(node.expr, Column)}


def timeline_of(bound: Bound) -> Timeline | None:
    """Of several ways to part the rows, the coarsest. None if nothing runs along the rows or their levels."""
    model, sources = bound.model, source_columns(bound.model)

    def own(expr: Expr | None) -> str | None:
        return next(
            (name for name, column in sources.items() if expr and column is cells_from(model.nodes, expr)), None
        )

    every = series_of(model)
    if by_row := [series for series in every if series.dims == (ROWS,)]:
        series = min(by_row, key=lambda each: groups_of(bound, each).max())
        parting = [e.name for e in model.reach(filter(None, [series.by])) if isinstance(e, Ref) and e.name in sources]
        times = times_of(bound, series) if series.time else 1.0 * steps_taken(bound.value(series))
        return Timeline(own(series.time), list(dict.fromkeys(parting)), times, False)
    for series in (each for each in every if not (each.by or each.time)):
        indexes = [each.expr for each in model.extents[series.dims[0]] if each.by == "levels"]
        if time := next(filter(None, map(own, indexes)), None):
            others = [name for name, column in sources.items() if column.name in index_columns(model) and name != time]
            ranks = {label: at for at, label in zip(times_of(bound, series), bound.labels(*series.dims), strict=True)}
            return Timeline(time, others, np.array([ranks[each] for each in bound.labels_in(model.ref(time))]), True)
    return None


def series_numbers(columns: list[Array], count: int) -> Array:
    """From 0, and the same for rows that agree in all the columns."""
    ranks = [np.zeros(count), *(np.unique(column, return_inverse=True)[1] for column in columns)]
    return np.asarray(np.unique(ranks, axis=1, return_inverse=True)[1].ravel())


def later_rows(bound: Bound, timeline: Timeline, scenario: Scenario) -> LaterRows:
    """A column that never changes within a series keeps its value."""
    fitted = {name: bound.value(column) for name, column in source_columns(bound.model).items()}
    offered, count = _offered(bound, scenario), bound.size(ROWS)
    by = [] if timeline.is_shared and timeline.time in offered else timeline.by
    series = series_numbers([fitted[name] for name in by], count)
    order = np.lexsort((timeline.times, series))
    ends = order[np.flatnonzero(np.diff(series[order], append=-1))]
    size = len(next(iter(offered.values()), range(scenario.ahead)))
    if by and set(by) <= offered.keys():
        rows, own = np.arange(size), _series_given(bound, by, offered, ends)
    else:
        rows, own = np.tile(np.arange(size), len(ends)), np.repeat(np.arange(len(ends)), size)
    last = np.full(len(rows), timeline.times.argmax()) if timeline.is_shared else ends[own]
    given_times = offered[timeline.time][rows] if timeline.time in offered else None
    steps = ranks_within(own, rows if given_times is None else _after(given_times, fitted[str(timeline.time)][last]))
    if (least := min(steps[own == each].max() for each in np.unique(own))) < scenario.ahead:
        raise InputError(f"--newdata has only {counted(least, 'step')} of a series, and --ahead asks for more")
    kept = np.lexsort((steps, own))
    kept = kept[steps[kept] <= scenario.ahead]
    constant = [name for name, cells in fitted.items() if (cells == cells[ends[series]]).all()]
    columns = {name: fitted[name][ends[own[kept]]] for name in constant}
    if (time := timeline.time) and time not in offered:
        columns[time] = _times(bound, time, fitted[time], last[kept], steps[kept])
    given = {name: cells[rows[kept]] for name, cells in offered.items()}
    given |= {name: np.repeat(cell, len(kept)) for name, cell in _settings(bound, scenario).items()}
    return LaterRows(columns | given, steps[kept], list(given))


def _offered(bound: Bound, scenario: Scenario) -> dict[str, Array]:
    if scenario.newdata is None:
        return {}
    table = scenario.newdata.read_like(bound.table)
    names = {folded(name): column for name, column in offered_columns(bound, table, scenario.rename).items()}
    wanted = {name: names.get(folded(column.name)) for name, column in source_columns(bound.model).items()}
    found = {name: column_as_fitted(bound, name, table, column) for name, column in wanted.items() if column}
    if not table.row_count or not found:
        raise InputError(f"{table.source} has no rows, or no column that the model uses")
    return found


def _settings(bound: Bound, scenario: Scenario) -> dict[str, Array]:
    nodes, found = {column.name: name for name, column in source_columns(bound.model).items()}, {}
    for name, values in scenario.at.items():
        if name not in nodes:
            raise InputError(f"'{name}' is no column that the model uses", did_you_mean(name, nodes, "columns"))
        found[nodes[name]] = read_values(bound, nodes[name], values)
        if len(found[nodes[name]]) > 1:
            raise InputError(f"with --ahead, --at takes one value of '{name}'", "give one for each step in --newdata.")
    return found


def _series_given(bound: Bound, by: list[str], offered: dict[str, Array], ends: Array) -> Array:
    """Which of the fitted series each new row continues."""
    columns = [np.concatenate([bound.value(bound.model.ref(name))[ends], offered[name]]) for name in by]
    fitted, new = np.split(series_numbers(columns, len(columns[0])), [len(ends)])
    if (is_unknown := ~np.isin(new, fitted)).any():
        raise InputError(f"row {is_unknown.argmax() + 1} of --newdata continues no series that was fitted")
    return np.searchsorted(fitted, new)


def _after(times: Array, last: Array) -> Array:
    """The given times as numbers."""
    both = np.concatenate([times, last])
    numbers = times_in(both.tolist()) if both.dtype.kind == "U" else both
    if numbers is None or not (numbers[: len(times)] > numbers[len(times) :]).all():
        raise InputError("each time in --newdata must come after the last one fitted in its series")
    return numbers[: len(times)]


def ranks_within(series: Array, times: Array) -> Array:
    """The rank, from 1, of each time among those of its series."""
    pairs, at = np.unique([series, times], axis=1, return_inverse=True)
    return np.asarray(1 + np.arange(pairs.shape[1]) - np.searchsorted(pairs[0], pairs[0]))[at.ravel()]


def _times(bound: Bound, name: str, times: Array, last: Array, steps: Array) -> Array:
    later = later_times(times, times[last], steps, bool(bound.spelling(bound.model.ref(name)).is_date))
    if later is None:
        raise InputError(f"nothing says what follows the last '{bound.model.shown(name)}'", "give it in --newdata.")
    return later
