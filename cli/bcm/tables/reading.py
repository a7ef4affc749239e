"""Reading a user's file or frame. The content tells the format, since standard input has no suffix."""

import codecs
import re
from typing import Any

from bcm.errors import InputError
from bcm.tables import dates, delimited, formats, numerals
from bcm.tables.layout import Grid, table_of_grid
from bcm.tables.matrix import matrix_of_grid, require_numbers
from bcm.tables.objects import table_of_items, table_of_object
from bcm.tables.table import Array, ReadOptions, Table

_DEFAULTS = ReadOptions()


def read_table(content: bytes, name: str, options: ReadOptions = _DEFAULTS) -> Table:
    """`name` is what messages call the file."""
    found = _read(content, name, options)
    if isinstance(found, Grid):
        return table_of_grid(found, name, options)
    return found if isinstance(found, Table) else table_of_object(found, name, options)


def read_matrix(
    content: bytes, name: str, options: ReadOptions = _DEFAULTS
) -> tuple[Array, Array | None, Array | None]:
    """The values of a matrix, and its row and column labels where it has them."""
    found = _read(content, name, options)
    if isinstance(found, Grid):
        return matrix_of_grid(found, name, options)
    if not isinstance(found, Table):
        found = table_of_object(found if isinstance(found, dict) else {"matrix": found}, name, options)
    matrices = [key for key in found.names if found[key].ndim == 2]
    if len(matrices) != 1:
        raise InputError(f"{name} should hold one matrix, and it holds {len(matrices)}")
    require_numbers(found[matrices[0]], name)
    return found[matrices[0]], *found.labels.get(matrices[0], (None, None))


def table_from(value: object, source: str = "the data") -> Table:
    """A copy of a pandas DataFrame, or of a mapping of arrays, lists and scalars."""
    return table_of_object(value, source, _DEFAULTS)


def _read(content: bytes, name: str, options: ReadOptions) -> Any:
    """Cells still to be laid out, a finished table, or the object that R or Parquet stored."""
    _check(options)
    content = formats.unpack(content, name)
    if content.startswith(formats.WORKBOOK):
        return formats.read_workbook(content, name, options)
    if content.startswith(formats.R_WORKSPACE) or formats.R_OBJECT.match(content):
        return formats.read_r(content, name, options)
    if options.sheet is not None:
        raise InputError(f"{name} has no sheets", "'sheet' is for workbooks and .rda files")
    if content.startswith(formats.PARQUET):
        return formats.read_parquet(content, name)
    text = formats.decode(content, name, options.encoding).encode()
    if name.lower().endswith(".json") or re.match(rb'\s*\{\s*"', text):
        return table_of_items(formats.read_json(text.decode(), name), name, options)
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
