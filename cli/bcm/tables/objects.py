"""Tables from Python objects: data frames, and mappings of arrays, lists and scalars."""

import sys
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from bcm.errors import InputError
from bcm.tables.cells import Column, label
from bcm.tables.layout import table_of_columns
from bcm.tables.table import Array, ReadOptions, Table


def is_frame(value: object) -> bool:
    # If pandas was never imported, the value cannot be one of its frames.
    return "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].DataFrame)


def table_of_object(value: Any, source: str, options: ReadOptions) -> Table:
    if isinstance(value, Mapping):
        return table_of_items(value.items(), source, options)
    if not is_frame(value):
        raise InputError(
            f"{source} is of type {type(value).__name__}, which is not a table",
            "give a data frame, or a mapping or R list from names to values",
        )
    levels = [(at, name) for at, name in enumerate(value.index.names) if name not in (None, *value.columns)]
    items = [(name, value.index.get_level_values(at)) for at, name in levels]
    if not levels and value.index.inferred_type == "string" and not all(map(str.isdigit, value.index.dropna())):
        items = [("", value.index)]
    return table_of_items([*items, *value.items()], source, options)


def table_of_items(items: Iterable[tuple[Any, Any]], source: str, options: ReadOptions) -> Table:
    named = [(_name(key), value) for key, value in items]
    arrays = [(name, _copy(value)) for name, value in named]
    lengths = {len(array) for _, array in arrays if array.ndim}
    return table_of_columns(
        [(name, partial(_typed, array, source, options)) for name, array in arrays],
        source,
        lengths.pop() if len(lengths) == 1 else None,
        {name: (_labels(value.index), _labels(value.columns)) for name, value in named if is_frame(value)},
    )


def _name(key: Any) -> str:
    return "_".join(filter(None, map(label, key))) if isinstance(key, tuple) else label(key)


def _labels(index: Any) -> Array | None:
    """A frame that was given no labels numbers its rows or columns."""
    numbered = isinstance(index, sys.modules["pandas"].RangeIndex)
    return None if numbered else np.array([_name(key) for key in index], dtype=str)


def _copy(value: Any) -> Array:
    """An array of NumPy's own numbers, times or text, or else of objects with None for a missing one."""
    if isinstance(value, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(value), np.array(None), value.data.astype(object))
    if isinstance(dtype := getattr(value, "dtype", None), np.dtype) and dtype.kind in "biufmMU":
        return np.array(value)
    try:
        array = np.array(value, dtype=object)
    except ValueError:  # matrices of different shapes, which are refused when they are used
        return np.fromiter(value, dtype=object)
    if pandas := sys.modules.get("pandas"):
        import decimal

        with decimal.localcontext(decimal.ExtendedContext):  # by default, comparing a signalling NaN raises
            array[pandas.isna(array)] = None
    return array


def _typed(array: Array, source: str, options: ReadOptions, name: str) -> Array:
    column = Column(source, name, options)
    if array.ndim > 2:
        raise InputError(f"'{name}' in {source} has {array.ndim} axes, and a value may have two at most")
    if array.dtype.kind in "mM":
        elapsed = array - np.datetime64(0, "D") if array.dtype.kind == "M" else array
        return np.asarray(elapsed.astype("timedelta64[us]") / np.timedelta64(1, "D"))
    if array.dtype.kind in "biuf":
        return column.from_numbers(array)
    cells = [_plain(cell) for cell in array.ravel().tolist()]
    if any(isinstance(cell, list | tuple | dict | set | np.ndarray | complex) for cell in cells):
        raise InputError(
            f"'{name}' in {source} is not a number, a vector or a matrix",
            "each cell holds one real number or one label, and the rows of a matrix have one length",
        )
    if {type(cell) for cell in cells} - {type(None)} == {str}:
        return column.from_labels(cells).reshape(array.shape)
    return column.from_objects(cells).reshape(array.shape)


def _plain(cell: Any) -> Any:
    if isinstance(cell, np.datetime64):
        cell = cell.astype("datetime64[us]")
    if isinstance(cell, np.generic):
        cell = cell.item()
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    return None if isinstance(cell, float) and np.isnan(cell) else cell
