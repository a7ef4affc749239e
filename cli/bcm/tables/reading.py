"""Reading a user's file or frame. The content tells the format, since standard input has no suffix."""

import codecs
import re

from bcm.errors import InputError
from bcm.numerics.arrays import Array
from bcm.tables import dates, delimited, formats, numerals
from bcm.tables.cells import ColumnReader
from bcm.tables.layout import CellGrid, table_of_grid
from bcm.tables.matrix import matrix_of_grid, require_numbers
from bcm.tables.objects import members_of_items, members_of_object
from bcm.tables.stored import Members, table_of_members, typed
from bcm.tables.table import ReadOptions, Table

_DEFAULTS = ReadOptions()


def read_table(content: bytes, name: str, options: ReadOptions = _DEFAULTS) -> Table:
    """`name` is what messages call the file."""
    found = _read(content, name, options)
    if isinstance(found, CellGrid):
        return table_of_grid(found, name, options)
    return table_of_members(found, name, options)


def read_matrix(
    content: bytes, name: str, options: ReadOptions = _DEFAULTS
) -> tuple[Array, Array | None, Array | None]:
    """The values of a matrix, and its row and column labels where it has them."""
    found = _read(content, name, options, as_matrix=True)
    if isinstance(found, CellGrid):
        return matrix_of_grid(found, name, options)
    matrices = [(key, value) for key, value in found if value.cells.ndim == 2]
    if len(matrices) != 1:
        raise InputError(f"{name} should hold one matrix, and it holds {len(matrices)}")
    key, matrix = matrices[0]
    values = typed(matrix, ColumnReader(name, key, options)).values
    require_numbers(values, name)
    return values, *matrix.margins


def read_deep_arrays(content: bytes, name: str) -> dict[str, Array]:
    """The cells of those values that have more axes than a table's may."""
    found = _read(content, name, _DEFAULTS)
    return {} if isinstance(found, CellGrid) else {key: value.cells for key, value in found if value.cells.ndim > 2}


def table_from(value: object, source: str = "the data") -> Table:
    """A copy of a pandas, Polars or Arrow frame, or of a mapping of arrays, lists and scalars."""
    return table_of_members(members_of_object(value, source), source, _DEFAULTS)


def _read(content: bytes, name: str, options: ReadOptions, as_matrix: bool = False) -> CellGrid | Members:
    """Cells still to be laid out, or the named values of a file that gives their types."""
    _check(options)
    content, options = formats.unpack(content, name, options)
    if content.startswith(formats.WORKBOOK):
        return formats.read_workbook(content, name, options)
    if content.startswith(formats.R_WORKSPACE) or formats.R_OBJECT.match(content):
        return formats.read_r(content, name, options, as_matrix)
    if options.sheet is not None:
        raise InputError(f"{name} has no sheets", "'sheet' is for workbooks, .rda files and zip files of several files")
    if content.startswith(formats.PARQUET):
        return formats.read_parquet(content, name, as_matrix)
    if content.startswith(formats.SPSS) or formats.STATA.match(content):
        return formats.read_survey(content, name, options)
    text = formats.decode(content, name, options.encoding).encode()
    if name.lower().endswith(".json") or re.match(rb'\s*\{\s*"', text):
        return members_of_items(formats.read_json(text.decode(), name))
    return delimited.read_grid(text, name, options)


def _check(options: ReadOptions) -> None:
    separator = delimited.SEPARATOR_NAMES.get(options.separator or "", options.separator)
    rules = {
        "decimal": (options.decimal in numerals.MARKS, "'.' or ','"),
        "dates": (options.dates in dates.ORDERS, "dmy, mdy or ymd"),
        "separator": (re.fullmatch('[^"\r\n\0]', separator or ""), "one character, tab or space"),
        "skip": (re.fullmatch("[0-9]{1,9}", options.skip or ""), "a number of lines"),
        "encoding": (_is_encoding(options.encoding or "utf-8"), "an encoding, such as utf-8 or cp1251"),
    }
    for option, (valid, expected) in rules.items():
        if (value := getattr(options, option)) is not None and not valid:
            raise InputError(f"{option} should be {expected}, not '{value}'")


def _is_encoding(name: str) -> bool:
    try:
        return bool(codecs.lookup(name))
    except (LookupError, ValueError):
        return False
