"""Arrow as a shortcut through large text files. Whatever is not plain, it leaves to the general reader."""

import csv
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bcm.numerics.arrays import Array
from bcm.tables import numerals
from bcm.tables.cells import ColumnReader, Typed


class Cells(Sequence[str]):
    """A column of text that stays in Arrow's memory."""

    def __init__(self, array: Any) -> None:
        self.array = array

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, at: Any) -> Any:
        return self.array[at].as_py()

    def __iter__(self) -> Iterator[str]:
        return (cell for chunk in self.array.chunks for cell in chunk.to_pylist())


def split(text: bytes, separator: str, first_line: int, width: int) -> list[Cells] | None:
    """The columns from `first_line` on, if each line is one full row."""
    end = len(text)
    while text[end - 1] in b"\r\n":
        end -= 1
    names = [str(at) for at in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text),
            pyarrow.csv.ReadOptions(skip_rows=first_line - 1, column_names=names),
            pyarrow.csv.ParseOptions(delimiter=separator),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
        # Arrow accepts a file that ends inside quotes.
        next(csv.reader([text[text.rfind(b"\n", 0, end) + 1 : end].decode()], delimiter=separator, strict=True))
    except (ValueError, csv.Error):
        return None
    if table.num_rows != text.count(b"\n", 0, end) + 2 - first_line:
        return None
    blank = np.ones(table.num_rows, dtype=bool)
    for column in table.columns:
        if blank.any():
            blank &= _is_blank(column)
    padded_quotes = (b'"' in text and f'{separator} "'.encode() in text) or b'\n "' in text
    padded_lines = separator == " " and (b"\t" in text or any(_is_blank(column).any() for column in table.columns))
    if blank.any() or padded_quotes or padded_lines:
        return None
    return [Cells(column) for column in table.columns]


def _is_blank(text: Any) -> Array:
    return _to_numpy(pc.binary_length(pc.utf8_trim_whitespace(text))) == 0


def read(column: ColumnReader, cells: Sequence[str]) -> Typed:
    if isinstance(cells, Cells) and (values := _plain_numbers(column, cells.array)) is not None:
        numbers = column.from_numbers(values)
        return Typed(numbers, spelt=lambda: _spellings(column, cells.array, numbers))
    return column.from_text(cells)


def _spellings(column: ColumnReader, text: Any, numbers: Array) -> Array | None:
    """Each distinct cell is looked at once."""
    distinct = pc.unique(text)
    positions, values = _to_numpy(pc.index_in(text, distinct)), np.empty(len(distinct))
    values[positions] = numbers
    spelt = column.spellings(distinct.to_pylist(), values)
    return None if spelt is None else spelt[positions]


def _plain_numbers(column: ColumnReader, text: Any) -> Array | None:
    mark = column.options.decimal or column.likely_mark
    if mark != "." and pc.any(pc.match_substring(text, ".")).as_py():
        return None
    pointed = pc.replace_substring(text, ",", ".") if mark == "," else text
    if (values := _cast(pointed)) is None:
        gaps = pa.array(sorted(column.gaps(numerals.NUMBER_GAPS)))
        values = _cast(pc.if_else(pc.is_in(text, gaps), "nan", pointed))
    digits = pc.filter(text, pc.ascii_is_decimal(text))
    if pc.any(pc.match_substring_regex(digits, "^0.|^.{16}")).as_py():  # these may be codes
        return None
    return values


def _cast(text: Any) -> Array | None:
    try:
        return _to_numpy(pc.cast(text, pa.float64()))
    except pa.ArrowInvalid:
        return None


def _to_numpy(numbers: Any) -> Array:
    """Arrow's own `to_numpy` imports pandas."""
    return np.concatenate([np.from_dlpack(chunk) for chunk in numbers.chunks])
