"""Putting cells in series: `by` parts them, and `time` orders each part."""

import re
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from bcm.language.source import SpecError
from bcm.model.binding.levels import number_in
from bcm.model.functions.elementwise import is_missing
from bcm.model.graph.expressions import ROWS, Dim, Dims, Expr, Previous
from bcm.numerics.arrays import Array

_LONGEST_STEP = 1.15
"""Of a step, over the shortest. It lets in months (31 / 28) and times that were rounded, such as 1990.083."""
_PERIOD = re.compile(r"(\d{4})[-/. ]?(?:M?(0?[1-9]|1[0-2])|Q([1-4]))", re.IGNORECASE)


class Cells(Protocol):
    """What a binding tells of its data."""

    def value(self, expr: Expr) -> Array: ...
    def size(self, dim: Dim) -> int: ...
    def labels(self, dim: Dim) -> list[str]: ...
    def labels_in(self, expr: Expr) -> list[str]: ...
    def places(self, dims: Dims, chosen: Array) -> str: ...


def previous_cells(bound: Cells, series: Previous) -> Array:
    """For each cell, the position from 1 of the one before it in its series, or 0."""
    groups, times = groups_of(bound, series), times_of(bound, series)
    order = np.lexsort((times, groups))
    follows = groups[order[1:]] == groups[order[:-1]]
    earlier, later = order[:-1][follows], order[1:][follows]
    gaps = times[later] - times[earlier]
    if len(gaps) and (series.time or series.dims != (ROWS,)):
        is_wrong = gaps == 0 if gaps.min() == 0 else gaps > (np.inf if series.has_gaps else _LONGEST_STEP * gaps.min())
        if is_wrong.any():
            at = is_wrong.argmax()
            raise _irregular(bound, series, earlier[at], later[at], is_repeated=gaps[at] == 0)
    previous = np.zeros(len(order))
    previous[later] = earlier + 1
    return previous


def steps_taken(previous: Array) -> Array:
    """How many cells come before each in its series. Each pass doubles how far back it has counted."""
    back = np.concatenate([[0], previous]).astype(np.intp)
    counts = (back > 0).astype(np.intp)
    while back.any():
        counts, back = counts + counts[back], back[back]
    return counts[1:]


def waves(bound: Cells, orders: Sequence[Previous], along: Dim) -> list[Array]:
    """The positions of the cells, in sets of which each reads only earlier sets."""
    distinct = list({bound.value(each).tobytes(): bound.value(each) for each in orders}.values())
    depths = steps_taken(distinct[0]) if distinct else np.zeros(bound.size(along), np.intp)
    if distinct[1:]:
        previous, known = np.column_stack(distinct).astype(np.intp).tolist(), [-1] * (len(depths) + 1)
        for cell in np.argsort(times_of(bound, orders[0]), kind="stable").tolist():
            known[cell + 1] = 1 + max(known[each] for each in previous[cell])
        depths = np.array(known[1:])
    order = np.argsort(depths, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(depths[order])) + 1)


def groups_of(bound: Cells, series: Previous) -> Array:
    """A number for each cell, which is the same within a series."""
    if not series.by:
        return np.zeros(bound.size(*series.dims), np.intp)
    values = bound.value(series.by)
    _require_known(bound, series.by, is_missing(values), "series")
    return np.unique(values, return_inverse=True)[1]


def times_of(bound: Cells, series: Previous) -> Array:
    """Levels that are numbers or dates are their own times. Otherwise, without `time`, a cell's place is."""
    (dim,) = series.dims
    if not series.time:
        times = None if dim == ROWS else times_in(bound.labels(dim))
        return np.arange(bound.size(dim), dtype=float) if times is None else times
    values = bound.value(series.time)
    _require_known(bound, series.time, is_missing(values) if values.dtype.kind == "U" else ~np.isfinite(values), "time")
    if values.dtype.kind != "U":
        return values
    labels, inverse = np.unique(values, return_inverse=True)
    if (times := times_in(labels.tolist())) is None:
        hint = "a time is a number, a date, a month as in 2020-01, or a quarter as in 2020-Q1."
        raise SpecError(f"'{series.time.span.text}' is text that gives no time", series.time.span, hint)
    return times[inverse]


def months_in(label: str) -> int | None:
    """Since the year 0, of a month or a quarter that is written with its year."""
    match = _PERIOD.fullmatch(label.strip())
    return match and 12 * int(match[1]) + (int(match[2]) - 1 if match[2] else 3 * (int(match[3]) - 1))


def times_in(labels: Sequence[str]) -> Array | None:
    """None unless all are numbers or dates, or all are months or quarters."""
    for read in (number_in, months_in):
        if None not in (times := list(map(read, labels))):
            return np.array(times, dtype=float)
    return None


def _require_known(bound: Cells, column: Expr, gaps: Array, what: str) -> None:
    if gaps.any():
        hint = f"give each its {what}, or drop them with filter(!is.na({column.span.text}))."
        raise SpecError(f"'{column.span.text}' is missing{bound.places(column.dims, gaps)}", column.span, hint)


def _irregular(bound: Cells, series: Previous, earlier: int, later: int, is_repeated: bool) -> SpecError:
    labels = bound.labels_in(series.time) if series.time else bound.labels(*series.dims)
    name, span = (series.time.span.text, series.time.span) if series.time else (series.dims[0].name, series.span)
    where = bound.places(series.dims, np.isin(np.arange(len(labels)), [earlier, later])) if series.time else ""
    within = f" of the series '{bound.labels_in(series.by)[later]}'" if series.by else ""
    if is_repeated:
        hint = "a series has one row for each time. If the table holds several series, tell them apart with by = ."
        return SpecError(f"'{name}' repeats {labels[later]}{where}{within}", span, hint)
    hint = "add a row for each skipped time, with its outcome blank. A lag with order = for time = ignores gaps."
    return SpecError(f"'{name}' skips from {labels[earlier]} to {labels[later]}{where}{within}", span, hint)
