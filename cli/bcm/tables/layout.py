"""Where the table is in a grid of cells, and what its columns are called."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from bcm.errors import InputError, listing
from bcm.numerics.arrays import Array
from bcm.tables import numerals
from bcm.tables.cells import ColumnReader, Typed, label
from bcm.tables.table import ReadOptions, Table, Traits, setting

Row = Sequence[Any]
Loader = Callable[[str], Typed]
"""Types a column. Its argument is the name by which messages call the column."""

HEAD_ROWS = 100
"""How many rows are looked at to find the separator, the header and the decimal mark."""

_SUMMARY = re.compile(r"(grand )?totals?\b|(sum|mean|average):?$", re.IGNORECASE)
_QUALTRICS_CAPTIONS = {"Response ID", "ResponseID", "Start Date", "Recorded Date", "Duration (in seconds)"}


@dataclass(frozen=True)
class CellGrid:
    """A rectangle of cells that are not typed yet, cut into its top row and the columns below that."""

    top: Row
    columns: Sequence[Sequence[Any]]
    read: Callable[[ColumnReader, Any], Typed]
    """Types one of `columns`."""
    likely_mark: str | None = "."

    def used_columns(self) -> list[tuple[Any, Sequence[Any]]]:
        """Each column that is not empty, with its top cell."""
        pairs = zip(self.top, self.columns, strict=True)
        return [(top, cells) for top, cells in pairs if label(top) or not is_blank(cells)]


def is_blank(cells: Row) -> bool:
    return not any(map(label, cells))


def usual_width(rows: Sequence[Row]) -> int:
    """The commonest length of the rows. Of two that are as common, the one found lower down."""
    return Counter(len(row) for row in reversed(rows)).most_common(1)[0][0]


def has_number(row: Row) -> bool:
    return any(numerals.is_number(cell) or numerals.is_gap(cell) for cell in map(label, row))


def mark_in_use(rows: Sequence[Row], default: str | None) -> str | None:
    """The decimal mark of the cells that leave no doubt about it, or None if they disagree."""
    text = {cell.strip() for row in rows for cell in row if isinstance(cell, str)}
    marked = (cell for cell in text if "." in cell or "," in cell)
    seen = {marks[0] for cell in marked if len(marks := numerals.possible_marks([cell])) == 1}
    return None if len(seen) > 1 else next(iter(seen), default)


def find_header(head: Sequence[Row]) -> int | None:
    """The position of the first row that is neither empty nor a title."""
    filled = [at for at, row in enumerate(head) if not is_blank(row)]
    if not filled:
        return None
    width = usual_width([head[at] for at in filled])
    usual = [head[at] for at in filled if len(head[at]) == width]
    full = width if any(all(map(label, row)) for row in usual) else max(map(_filled_cells, usual))
    for at, below in pairwise(filled):
        if all(map(numerals.is_number, filter(None, map(label, head[at])))):  # a triangular matrix begins so
            return at
        if 2 * _filled_cells(head[at]) < full:
            continue
        if has_number(head[below]) and 2 * _filled_cells(head[below]) >= full and not _is_comment(head[below]):
            return at
        # Words follow. They are the header if this row is slight, or set apart from a table of numbers.
        slight = 2 * _filled_cells(head[at]) == full or _is_comment(head[at])
        apart = len(head[at]) != width or below > at + 1
        if not (slight or (apart and not has_number(head[below]) and any(map(has_number, head[below:])))):
            return at
    return filled[-1]


def _filled_cells(row: Row) -> int:
    return sum(map(bool, map(label, row)))


def caption_rows(body: Sequence[Row]) -> int:
    """How many rows below the header belong to it. Qualtrics adds the questions' text, and in CSV their import ids."""
    rows = [list(map(label, row)) for row in body[:2]]
    for count, row in enumerate(rows, 1):
        if any(cell.startswith('{"ImportId":') for cell in row):
            return count
    is_captions = rows and _QUALTRICS_CAPTIONS.intersection(rows[0]) and not any(map(numerals.is_number, rows[0]))
    return int(bool(is_captions) and any(map(has_number, body[1:])))


def _is_comment(row: Row) -> bool:
    return label(row[0]).startswith("#")


def table_of_grid(grid: CellGrid, source: str, options: ReadOptions) -> Table:
    columns = grid.used_columns()
    row_count = len(grid.columns[0])
    header = [" ".join(label(top).splitlines()) for top, _ in columns]
    if options.skip is None and all(map(numerals.is_number, header)):
        raise InputError(
            f"{source} has no header: it begins with the numbers {listing(header)}",
            f"add a line of column names; if these are the names, use {setting('skip', '0')}",
        )
    if not row_count:
        raise InputError(f"{source} has no rows below its header ({listing(header)})")
    summary = summary_label([cells[-1] for _, cells in columns])

    def loader(cells: Sequence[Any]) -> Loader:
        def load(name: str) -> Typed:
            typed = grid.read(ColumnReader(source, name, options, grid.likely_mark), cells)
            refuse_summary(summary, typed.values, source, name)
            return typed

        return load

    loaders = [(name, loader(cells)) for name, (_, cells) in zip(header, columns, strict=True)]
    if not header[0] and _counts_rows(columns[0][1]):
        del loaders[0]
    return table_of_columns(loaders, source, row_count)


def summary_label(last_row: Row) -> str | None:
    return next(filter(_SUMMARY.match, map(label, last_row)), None)


def refuse_summary(summary: str | None, values: Array, source: str, name: str) -> None:
    if summary and _ends_in_summary(values):
        raise InputError(
            f"the last row of {source} ('{summary}') sums up column '{name}'",
            "it is not an observation, so delete it from the file",
        )


def _ends_in_summary(values: Array) -> bool:
    if values.dtype.kind != "f" or len(above := values[:-1][np.isfinite(values[:-1])]) < 2:
        return False
    # Chosen, for rounded totals.
    return bool(np.isclose(values[-1], [above.sum(), above.mean()], rtol=1e-3, atol=0).any())


def _counts_rows(cells: Sequence[Any]) -> bool:
    """R and pandas write the row numbers as a column without a name."""
    start = label(cells[0])
    return start in ("0", "1") and all(label(cell) == str(n) for n, cell in enumerate(cells, int(start)))


def table_of_columns(
    columns: Sequence[tuple[str, Loader]],
    source: str,
    row_count: int | None,
    labels: Mapping[str, tuple[Array | None, Array | None]] | None = None,
) -> Table:
    """Gives every column a name of its own. A name that several share is an error to use."""
    uses = Counter(name for name, _ in columns)
    loaders: dict[str, Loader] = {}
    shared: dict[str, list[str]] = {}
    for at, (name, load) in enumerate(columns, 1):
        own = name
        if not name:
            own = "row_names" if at == 1 else f"column_{at}"
        elif uses[name] > 1:
            own = f"{name}_{len(shared.setdefault(name, [])) + 1}"
        while own != name and (own in uses or own in loaders):
            own += "_"
        loaders[own] = load
        if name in shared:
            shared[name].append(own)

    @cache
    def typed(name: str) -> Typed:
        if name in shared:
            positions = [at for at, (given, _) in enumerate(columns, 1) if given == name]
            raise InputError(
                f"columns {listing(positions)} of {source} share the name '{name}'",
                f"say which you mean: from left to right they go by {listing(shared[name])}",
            )
        return loaders[name](name)

    return Table(
        source,
        (*loaders, *shared),
        lambda name: typed(name).values,
        row_count,
        labels or {},
        traits=lambda name: typed(name).traits if name in loaders or name in shared else Traits(),
        spelt=cache(lambda name: typed(name).spelt() if name in loaders or name in shared else None),
    )
