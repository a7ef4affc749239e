"""A Result as CSV at full precision, a few rows at a time, however long or wide it is."""

import itertools
import re
from collections.abc import Iterator, Sequence

import numpy as np
import orjson

from bcm.analysis.result import Result
from bcm.model.binding.levels import number_in
from bcm.numerics.arrays import Array

_CHUNK_ROWS, _CHUNK_CELLS = 50_000, 1_000_000
"""Chosen budgets, of some 20 MB of text."""
_LEAST_WITHOUT_EXPONENT = 1e-4  # in Python's repr


def csv_chunks(result: Result) -> Iterator[str]:
    columns = result.all_columns()
    yield ",".join(map(_quoted, columns)) + "\n"
    runs = [
        (is_float, list(run)) for is_float, run in itertools.groupby(columns.values(), lambda x: x.dtype.kind == "f")
    ]
    step = max(1, min(_CHUNK_ROWS, _CHUNK_CELLS // len(columns)))
    for start in range(0, len(result), step):
        pieces: list[list[str]] = []
        for is_float, run in runs:
            parts = [values[start : start + step] for values in run]
            pieces += [_numbers(parts)] if is_float else map(_cells, parts)
        yield "\n".join(map(",".join, zip(*pieces, strict=True))) + "\n"


def _numbers(columns: Sequence[Array]) -> list[str]:
    """The text of each row. orjson finds the shortest digits ten times as fast as `repr`, which spells the rest."""
    values = np.ascontiguousarray(np.array(columns, dtype=float).T)
    is_other = ~(np.abs(values) >= _LEAST_WITHOUT_EXPONENT) | (values == np.floor(values))
    others = ["" if value != value else repr(value).removesuffix(".0") for value in values[is_other].tolist()]
    values[is_other] = np.nan
    between = orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY).decode()[2:-2].split("null")
    return "".join(itertools.chain.from_iterable(zip(between, [*others, ""], strict=True))).split("],[")


def _cells(values: Array) -> list[str]:
    cells = values.tolist()
    written = {cell: _quoted(cell) if isinstance(cell, str) else str(cell).upper() for cell in set(cells)}
    return [written[cell] for cell in cells]


def _quoted(text: str) -> str:
    if text.startswith(("=", "+", "-", "@", "\t", "\r")) and number_in(text) is None:
        text = "'" + text  # a spreadsheet would run it as a formula
    return '"' + text.replace('"', '""') + '"' if re.search(r'[,";\n\r\t]|^NA$', text) else text
