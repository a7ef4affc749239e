"""Where the table is in a grid of cells, and what its columns are called."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from bcm.errors import InputError, listing
from bcm.tables import numerals
from bcm.tables.cells import Column, label
from bcm.tables.table import Array, ReadOptions, Table, setting, why_text

Row = Sequence[Any]
Loader = Callable[[str], Array]
"""Gives a column's values. Its argument is the name by which messages call the column."""

HEAD_ROWS = 100
"""How many rows are looked at to find the separator, the header and the decimal mark."""


@dataclass(frozen=True)
class Grid:
    """A rectangle of cells that are not typed yet, cut into its top row and the columns below that."""

    top: Row
    columns: Sequence[Sequence[Any]]
    read: Callable[[Column, Any], Array]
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


def find_header(head: Sequence[Row]) -> int | None:
    """The position of the first row that is neither empty nor a title."""
    filled = {at: count for at, row in enumerate(head) if (count := sum(bool(label(cell)) for cell in row))}
    if not filled:
        return None
    width = usual_width([head[at] for at in filled])
    full = max(count for at, count in filled.items() if len(head[at]) == width)
    for at, below in pairwise(filled):
        if 2 * filled[at] < full:
            continue
        if has_number(head[below]) and 2 * filled[below] >= full and not _is_comment(head[below]):
            return at
        # Words follow. They are the header if this row is slight, or set apart from a table of numbers.
        slight = 2 * filled[at] == full or _is_comment(head[at])
        apart = len(head[at]) != width or below > at + 1
        if not (slight or (apart and not has_number(head[below]) and any(map(has_number, head[below:])))):
            return at
    return max(filled)


def _is_comment(row: Row) -> bool:
    return label(row[0]).startswith("#")


def table_of_grid(grid: Grid, source: str, options: ReadOptions) -> Table:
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

    def loader(cells: Sequence[Any]) -> Loader:
        return lambda name: grid.read(Column(source, name, options, grid.likely_mark), cells)

    loaders = [(name, loader(cells)) for name, (_, cells) in zip(header, columns, strict=True)]
    if not header[0] and _counts_rows(columns[0][1]):
        del loaders[0]
    return table_of_columns(loaders, source, row_count)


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

    def load_column(name: str) -> Array:
        if name in shared:
            positions = [at for at, (given, _) in enumerate(columns, 1) if given == name]
            raise InputError(
                f"columns {listing(positions)} of {source} share the name '{name}'",
                f"say which you mean: from left to right they go by {listing(shared[name])}",
            )
        return loaders[name](name)

    return Table(source, (*loaders, *shared), load_column, row_count, labels or {})


def matrix_of_grid(grid: Grid, source: str, options: ReadOptions) -> tuple[Array, Array | None, Array | None]:
    """A matrix has a header if its top row holds a word, or has a blank corner over the row labels."""
    top, columns = zip(*grid.used_columns(), strict=True)
    header = [label(cell) for cell in top]
    has_header = not header[0] or any(map(_is_word, header[1:] or header))
    has_labels = not header[0] or all(map(_is_word, map(label, columns[0] or top[:1])))
    if has_header and not has_labels:  # numbers label the rows if the header repeats them
        has_labels = header[1:] == [label(cell) for cell in columns[0]]
    elif not has_header and _is_word(header[0]):
        has_labels = True
        has_header = not any(map(_is_word, map(label, columns[0])))
    if not has_header:
        columns = tuple([first, *cells] for first, cells in zip(top, columns, strict=True))
    start = int(has_labels)
    if len(columns) == start or not len(columns[0]):
        raise InputError(f"{source} holds no numbers")
    names = header if has_header else [str(at) for at in range(1, len(header) + 1)]
    values = []
    for name, cells in zip(names[start:], columns[start:], strict=True):
        values.append(grid.read(Column(source, name, options, grid.likely_mark), cells))
        require_numbers(values[-1], f"column '{name}' in {source}")
    return (
        np.column_stack(values),
        np.array([label(cell) for cell in columns[0]]) if has_labels else None,
        np.array(header[start:]) if has_header else None,
    )


def require_numbers(values: Array, place: str) -> None:
    if values.dtype.kind == "U":
        at, cell = why_text(values) or (0, values.flat[0])
        row = np.unravel_index(at, values.shape)[0] + 1
        raise InputError(
            f"'{cell}' in row {row} of {place} is not a number",
            "a matrix holds only numbers, apart from a header and a first column of labels",
        )


def _is_word(cell: str) -> bool:
    return bool(cell) and not has_number([cell])
