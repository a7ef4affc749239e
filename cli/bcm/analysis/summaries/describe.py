"""What a table holds, column by column, and where its cells are missing."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bcm.analysis.result import Result
from bcm.analysis.summaries.intervals import Interval
from bcm.errors import InputError, counted, listing
from bcm.model.binding.levels import labels_of, near_identical
from bcm.model.functions.elementwise import is_missing
from bcm.numerics.arrays import Array
from bcm.tables import dates, numerals
from bcm.tables.table import Table, Traits, unit_advice, why_text

_BARS = "▁▂▃▄▅▆▇█"
_EMPTY_BIN = "_"
_BINS = 12  # this and the next two are chosen, to fit a line of a terminal
_MOST_LEVELS = 5
_LONGEST_LEVEL = 16
_NAMES_A_DATE = re.compile("date|day|datum|fecha|time|born|birth", re.IGNORECASE)
_SERIALS = 25_569, 54_789
"""The years 1970 and 2050, as a spreadsheet counts days."""
_MOST_SPELLINGS = 10_000
"""A column with more distinct numbers is taken for measurements, whose spelling is slow to find and says nothing."""


class Readable(NamedTuple):
    """A table's columns, and why any others could not be read."""

    source: str
    values: dict[str, Array]
    problems: dict[str, str]

    @property
    def cautions(self) -> tuple[str, ...]:
        return tuple(f"'{name}' cannot be read: {problem}" for name, problem in self.problems.items())


def readable(table: Table) -> Readable:
    values, problems = {}, {}
    for name in table.names:
        try:
            values[name] = table[name]
        except InputError as error:
            problems[name] = "; ".join(filter(None, [error.message, error.hint])).rstrip(".")
    return Readable(table.source, values, problems)


def by_rows(table: Table) -> Readable:
    """The columns that have one cell for each row."""
    if table.row_count is None:
        raise InputError(f"the values of {table.source} differ in length", "choose those of one length with --columns.")
    found = readable(table)
    columns = {name: values for name, values in found.values.items() if values.ndim == 1}
    if not (columns and table.row_count):
        raise InputError(f"{table.source} has no rows to look at", next(iter(found.cautions), ""))
    return found._replace(values=columns)


_FIGURES = Interval(median=True).columns


class _Summary(NamedTuple):
    estimates: Array = np.full(len(_FIGURES), np.nan)
    missing: float = math.nan
    distinct: float = math.nan
    histogram: str = ""
    note: str = ""

    def noting(self, note: str, **changes: Any) -> "_Summary":
        return self._replace(note="; ".join(filter(None, [self.note, note])), **changes)


def describe(table: Table, interval: Interval) -> Result:
    if not table.names:
        raise InputError("there are no columns to describe")
    found = readable(table)
    rows = [
        _summary(table, name, interval) if name in found.values else _Summary(note="cannot be read")
        for name in table.names
    ]
    estimates, *others = map(np.array, zip(*rows, strict=True))
    columns = {
        "column": np.array(table.names),
        **dict(zip(interval.columns, estimates.T, strict=False)),
        **dict(zip(_Summary._fields[1:], others, strict=True)),
    }
    size = "" if table.row_count is None else f"{counted(table.row_count, 'row')}. "
    caption = f"{size}{interval.caption} Histograms show a factor in its order, and text commonest first."
    key = {"interval": str(interval)}
    doubtful = tuple(filter(None, (_caution(table, name) for name in found.values)))
    return Result(
        table.source,
        columns,
        caption,
        key,
        found.cautions + doubtful,
        inputs=("missing", "distinct"),
        may_be_blank=interval.columns,
    )


def _caution(table: Table, name: str) -> str | None:
    """Where a column is likely not what its author meant."""
    values, traits = table[name], table.traits(name)
    if traits.levels or traits.time or not values.size:
        return None
    if values.dtype.kind == "U":
        if advice := unit_advice(values):
            return f"'{name}' is text, since {advice.rstrip('.')}"
        stray, cells = why_text(values), np.unique(values[values != ""]).tolist()
        if cells and not stray and all(map(numerals.is_number, cells)):
            return f"'{name}' holds numerals that were saved as text. To compute with them, use as.numeric({name})"
        is_slip = stray and not numerals.is_number(stray[1])
        return f"'{name}' is text, since row {stray[0] + 1} holds '{_short(stray[1])}'" if stray and is_slip else None
    least, most = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
    if _NAMES_A_DATE.search(name) and _SERIALS[0] < least and most < _SERIALS[1]:
        return f"'{name}' holds numbers, not dates. If they are a spreadsheet's day numbers, format the cells as dates"
    return None


def _summary(table: Table, name: str, interval: Interval) -> _Summary:
    values, traits = table[name], table.traits(name)
    present = values[~is_missing(values)]
    distinct, counts = np.unique(present, return_counts=True)
    summary = _Summary(missing=float(values.size - present.size), distinct=float(distinct.size))
    if values.ndim == 2:
        summary = summary._replace(note=f"{values.shape[0]} by {values.shape[1]} matrix")
    if values.dtype.kind == "U":
        if traits.levels:
            return _of_factor(summary, present, traits)
        commonest = np.argsort(-counts, kind="stable")[:_BINS]
        return summary.noting(_text_note(values, distinct, counts, commonest), histogram=sparkline(counts[commonest]))
    finite = np.isfinite(distinct)
    if not finite.all():
        summary = summary.noting(f"{counted(counts[~finite].sum(), 'infinite cell')} left out")
    if not finite.any():
        return summary
    estimates = replace(interval, median=True).figures(present[None, np.isfinite(present)])[0]
    summary = summary._replace(estimates=estimates, histogram=sparkline(_bins(distinct[finite], counts[finite])))
    if traits.time:
        return _of_dates(summary, distinct[finite], traits)
    spelt = table.spelt(name) if distinct.size <= _MOST_SPELLINGS else None
    if traits.levels and len(traits.levels) <= _MOST_SPELLINGS:
        labelled = _of_factor(summary, np.array(labels_of(present)) if spelt is None else spelt, traits)
        return labelled if len(traits.levels) <= _BINS else labelled._replace(histogram=summary.histogram)
    return summary if spelt is None else _with_spellings(summary, present, spelt[spelt != ""])


def _of_factor(summary: _Summary, labels: Array, traits: Traits) -> _Summary:
    levels, seen = traits.levels or (), Counter(labels.ravel().tolist())
    shown = [f"{_short(level)} {seen[level]}" for level in levels[:_MOST_LEVELS]] + ["…"] * (len(levels) > _MOST_LEVELS)
    note = _look_alike(levels) or (" < " if traits.ordered else ", ").join(shown)
    return summary.noting(note, histogram=sparkline(np.array([seen[level] for level in levels[:_BINS]])))


def _of_dates(summary: _Summary, days: Array, traits: Traits) -> _Summary:
    """A column of estimates holds numbers, so the dates go in the note."""
    is_sd, mean = np.array(_FIGURES) == "sd", summary.estimates[_FIGURES.index("mean")]
    first, last, middle = (dates.written(day, traits.time == "datetime") for day in (days[0], days[-1], mean))
    note = f"{first} to {last}{' UTC' * (traits.time == 'datetime')}, mean {middle}, sd in days"
    return summary.noting(note, estimates=np.where(is_sd, summary.estimates, np.nan))


def _with_spellings(summary: _Summary, numbers: Array, spelt: Array) -> _Summary:
    labels, first = np.unique(spelt, return_index=True)
    if len(labels) == summary.distinct:
        return summary
    shared = Counter(numbers[first].tolist()).most_common(1)[0][0]
    return summary.noting(f"{len(labels):,} as labels, since {listing(labels[numbers[first] == shared], 3)} differ")


def _bins(distinct: Array, counts: Array) -> Array:
    """Whole numbers get bins of a whole width, since others would show a comb that is not in the data."""
    offsets = distinct / 2 - distinct[0] / 2  # halved, so that no range overflows
    if offsets[-1] < 2**40 and (distinct == np.floor(distinct)).all():
        places = 2 * offsets // math.ceil((2 * offsets[-1] + 1) / _BINS)
    else:
        places = np.minimum(offsets / (offsets[-1] or 1) * _BINS, _BINS - 1)
    return np.bincount(places.astype(int), counts)


def sparkline(counts: Array) -> str:
    heights = np.ceil(counts / counts.max(initial=1) * len(_BARS)).astype(int)
    return "".join((_EMPTY_BIN + _BARS)[height] for height in heights)


def _text_note(values: Array, distinct: Array, counts: Array, commonest: Array) -> str:
    """What would surprise a model, or else the commonest values."""
    if culprit := why_text(values):
        return f"text, since row {culprit[0] + 1} holds '{_short(culprit[1])}'"
    if unit_advice(values):
        return f"text, since its numbers are written like '{_short(distinct[commonest[0]])}'"
    if counts.size > _BINS and counts.max() == 1:
        return "all different"
    if alike := _look_alike(distinct.tolist()):
        return alike
    shown = ", ".join(f"{_short(distinct[at])} {counts[at]}" for at in commonest[:3])
    return shown + ", …" * (counts.size > 3)


def _look_alike(levels: Sequence[str]) -> str:
    alike = near_identical(levels)
    return f"look alike: {listing([repr(_short(level)) for level in alike], most=3)}" if alike else ""


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST_LEVEL else text[: _LONGEST_LEVEL - 1] + "…"


def distinct_patterns(gaps: Array) -> tuple[Array, Array, Array]:
    """The distinct rows of a mask, which of them each row is, and how many there are of each."""
    packed = np.ascontiguousarray(np.packbits(gaps, axis=1))
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    _, first, inverse, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    return gaps[first], inverse, counts


class Missingness(NamedTuple):
    """The patterns of missing cells, commonest first, over the columns that have any, emptiest first."""

    names: list[str]
    patterns: Array
    counts: Array
    table: Readable

    @property
    def by_column(self) -> Array:
        return self.counts @ self.patterns

    @property
    def headline(self) -> str:
        rows, incomplete = self.counts.sum(), self.counts[self.patterns.any(axis=1)].sum()
        return f"Rows with missing cells: {incomplete:,} of {rows:,}." if incomplete else "No cell is missing."

    def result(self) -> Result:
        names = np.array(self.names, dtype=str)
        columns = {
            "rows": self.counts,
            "percent": 100 * self.counts / self.counts.sum(),
            "missing": self.patterns.sum(axis=1),
            "columns": np.array([", ".join(names[pattern]) for pattern in self.patterns]),
        }
        totals = [f"{name} {count:,}" for name, count in zip(self.names, self.by_column, strict=True)]
        caption = self.headline + f" By column: {listing(totals, most=30)}." * bool(totals)
        return Result(f"Missing cells of {self.table.source}", columns, caption, cautions=self.table.cautions)


def missingness(table: Table) -> Missingness:
    found = by_rows(table)
    gaps = np.column_stack([is_missing(values) for values in found.values.values()])
    patterns, _, counts = distinct_patterns(gaps)
    totals, names = gaps.sum(axis=0), list(found.values)
    emptiest = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)]
    commonest = np.lexsort((patterns.sum(axis=1), -counts))
    return Missingness([names[at] for at in emptiest], patterns[commonest][:, emptiest], counts[commonest], found)
