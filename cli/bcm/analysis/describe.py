"""What a table holds, column by column, and where its cells are missing."""

import math
from typing import NamedTuple

import numpy as np

from bcm.analysis.intervals import SUMMARY_COLUMNS, Interval
from bcm.analysis.result import Result
from bcm.errors import InputError, counted, listing
from bcm.model.arguments import Array
from bcm.model.functions.elementwise import is_missing
from bcm.model.levels import near_identical
from bcm.tables.table import Table, why_text

_BARS = "▁▂▃▄▅▆▇█"
_EMPTY_BIN = "_"
_BINS = 12
_LONGEST_LEVEL = 16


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


class _Summary(NamedTuple):
    estimates: Array = np.full(len(SUMMARY_COLUMNS), np.nan)
    missing: float = math.nan
    distinct: float = math.nan
    histogram: str = ""
    note: str = ""


def describe(table: Table, interval: Interval) -> Result:
    if not table.names:
        raise InputError("there are no columns to describe")
    found = readable(table)
    rows = [
        _summary(found.values[name], interval) if name in found.values else _Summary(note="cannot be read")
        for name in table.names
    ]
    estimates, *others = map(np.array, zip(*rows, strict=True))
    columns = {
        "column": np.array(table.names),
        **dict(zip(SUMMARY_COLUMNS, estimates.T, strict=True)),
        **dict(zip(_Summary._fields[1:], others, strict=True)),
    }
    size = "" if table.row_count is None else f"{counted(table.row_count, 'row')}. "
    caption = f"{size}{interval.caption} The histogram of text has its commonest values first."
    key = {"interval": str(interval)}
    return Result(table.source, columns, caption, key, found.cautions, inputs=("missing", "distinct"))


def _summary(values: Array, interval: Interval) -> _Summary:
    present = values[~is_missing(values)]
    distinct, counts = np.unique(present, return_counts=True)
    summary = _Summary(missing=float(values.size - present.size), distinct=float(distinct.size))
    notes = [f"{values.shape[0]} by {values.shape[1]} matrix"] if values.ndim == 2 else []
    if values.dtype.kind == "U":
        commonest = np.argsort(-counts, kind="stable")[:_BINS]
        notes.append(_text_note(values, distinct, counts, commonest))
        return summary._replace(histogram=sparkline(counts[commonest]), note="; ".join(notes))
    finite = np.isfinite(distinct)
    if not finite.all():
        notes.append(f"{counted(counts[~finite].sum(), 'infinite cell')} left out")
    if finite.any():
        estimates = interval.summarise(present[None, np.isfinite(present)])[0]
        summary = summary._replace(estimates=estimates, histogram=sparkline(_bins(distinct[finite], counts[finite])))
    return summary._replace(note="; ".join(notes))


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
    if counts.size > _BINS and counts.max() == 1:
        return "all different"
    if alike := near_identical(distinct.tolist()):
        return f"look alike: {listing([repr(_short(level)) for level in alike], most=3)}"
    shown = ", ".join(f"{_short(distinct[at])} {counts[at]}" for at in commonest[:3])
    return shown + ", …" * (counts.size > 3)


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
