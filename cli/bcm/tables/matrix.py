"""A grid of cells as a matrix, with or without a header and a column of labels."""

import numpy as np

from bcm.errors import InputError
from bcm.numerics.arrays import Array
from bcm.tables import numerals
from bcm.tables.cells import ColumnReader, label
from bcm.tables.layout import CellGrid, has_number, refuse_summary, summary_label
from bcm.tables.table import ReadOptions, why_text


def matrix_of_grid(grid: CellGrid, source: str, options: ReadOptions) -> tuple[Array, Array | None, Array | None]:
    top, columns = zip(*grid.used_columns(), strict=True)
    header = [label(cell) for cell in top]
    left = [label(cell) for cell in columns[0]]
    diagonal = [label(cells[at]) for at, cells in enumerate(columns[1:]) if at < len(cells)]
    is_bare = _is_all_cells(header, left, diagonal, source)
    has_header, has_labels = (False, False) if is_bare else _margins(header, left)
    if not has_header:
        columns = tuple([first, *cells] for first, cells in zip(top, columns, strict=True))
    start = int(has_labels)
    if len(columns) == start or not len(columns[0]):
        raise InputError(f"{source} holds no numbers")
    names = header if has_header else [str(at) for at in range(1, len(header) + 1)]
    values = []
    for name, cells in zip(names[start:], columns[start:], strict=True):
        values.append(grid.read(ColumnReader(source, name, options, grid.likely_mark), cells).values)
        require_numbers(values[-1], f"column '{name}' in {source}")
        refuse_summary(summary_label(left[-1:]), values[-1], source, name)
    rows = [label(cell) for cell in columns[0]]
    # R writes a matrix that has no labels with V1, V2, ... over its columns, and numbers its rows.
    if header[start:] == [f"V{at}" for at in range(1, len(values) + 1)]:
        has_header = False
        has_labels &= rows != [str(at) for at in range(1, len(rows) + 1)]
    margins = np.array(rows) if has_labels else None, np.array(header[start:]) if has_header else None
    return np.column_stack(values), *margins


def _is_all_cells(top: list[str], left: list[str], diagonal: list[str], source: str) -> bool:
    """Whether a corner among numbers is a cell that is missing or spoilt, and not the heading of numbered margins."""
    corner, sides = top[0], (top[1:], left)
    if not all(side and all(map(numerals.is_number, side)) for side in sides):
        return False
    if corner:
        return corner.startswith("#") or has_number(corner.split()) or bool(numerals.unit_of(corner))
    if not any(diagonal):
        return True
    if not any(all(map(str.isdigit, side)) for side in sides):
        raise InputError(
            f"the first cell of {source} is empty, so its first row and column could be labels or values",
            "if they are values, fill in that cell or write NA there; if they are labels, write a word such as 'site'",
        )
    return False


def _margins(top: list[str], left: list[str]) -> tuple[bool, bool]:
    """Whether the top row and the left column are labels. `left` begins below the corner."""
    corner = top[0]
    if not corner or (_is_word(corner) and top[1:] == left):
        return True, True
    words_on_left = bool(left) and all(map(_is_word, left))
    if any(map(_is_word, top[1:] or top)):
        return True, words_on_left
    return _is_word(corner) and not words_on_left, _is_word(corner)


def _is_word(cell: str) -> bool:
    return bool(cell) and not has_number([cell])


def require_numbers(values: Array, place: str) -> None:
    if values.dtype.kind == "U":
        at, cell = why_text(values) or (0, values.flat[0])
        row = np.unravel_index(at, values.shape)[0] + 1
        raise InputError(
            f"'{cell}' in row {row} of {place} is not a number",
            "a matrix holds only numbers, apart from a header and a first column of labels",
        )
