"""Copies of Python's data frames, and of its mappings of arrays, lists and scalars."""

import sys
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bcm.errors import InputError
from bcm.numerics.arrays import Array
from bcm.tables.cells import label
from bcm.tables.stored import Members, Stored


def _is_frame(value: object) -> bool:
    # If pandas was never imported, the value cannot be one of its frames.
    return "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].DataFrame)


def _is_polars(value: object, *kinds: str) -> bool:
    return "polars" in sys.modules and isinstance(value, tuple(getattr(sys.modules["polars"], x) for x in kinds))


def members_of_object(value: Any, source: str) -> Members:
    if isinstance(value, Mapping):
        return members_of_items(value.items())
    if _is_polars(value, "DataFrame", "LazyFrame"):
        return members_of_items(value.lazy().collect().to_dict().items())
    if not _is_frame(value) and hasattr(value, "__arrow_c_stream__") and hasattr(value, "schema"):
        import pyarrow

        value = pyarrow.table(value).to_pandas(integer_object_nulls=True)
    if not _is_frame(value):
        raise InputError(
            f"{source} is of type {type(value).__name__}, which is not a table",
            "give a data frame, or a mapping from names to values",
        )
    levels = [(at, name) for at, name in enumerate(value.index.names) if name not in (None, *value.columns)]
    items = [(name, value.index.get_level_values(at)) for at, name in levels]
    if not levels and value.index.inferred_type == "string" and not all(map(str.isdigit, value.index.dropna())):
        items = [("", value.index)]
    return members_of_items([*items, *value.items()])


def members_of_items(items: Iterable[tuple[Any, Any]]) -> Members:
    return [(_name(key), stored_object(value)) for key, value in items]


def _from_polars(column: Any) -> Any:
    """An Enum's levels have an order that somebody chose. A Categorical's have none, so it is text."""
    polars = sys.modules["polars"]
    if column.dtype == polars.Enum:
        import pandas as pd

        return pd.Categorical(column.to_list(), column.dtype.categories.to_list())
    plain = column.cast(polars.String) if column.dtype == polars.Categorical else column
    return column.to_list() if column.dtype == polars.Object else plain.to_arrow().to_pandas(integer_object_nulls=True)


def stored_object(value: Any) -> Stored:
    if _is_polars(value, "Series"):
        value = _from_polars(value)
    elif _is_polars(value, "DataFrame"):  # a matrix
        value = value.to_pandas()
    if _is_frame(value):
        margins = _labels(value.index), _labels(value.columns)
        if value.shape[1] != 1:
            return Stored(_copy(value), margins=margins)
        only = stored_object(value.iloc[:, 0])
        return replace(only, cells=only.cells[:, None], margins=margins)
    if _is_arrow_dictionary(value):
        value = (value if hasattr(value, "to_pandas") else sys.modules["pyarrow"].array(value)).to_pandas()
    if hasattr(getattr(value, "dtype", None), "categories"):
        factor = sys.modules["pandas"].Categorical(value)
        return Stored(np.array(factor.codes), Stored(_copy(factor.categories)), bool(factor.ordered))
    return Stored(_copy(value))


def _is_arrow_dictionary(value: Any) -> bool:
    kind = getattr(getattr(value, "dtype", None), "pyarrow_dtype", getattr(value, "type", None))
    return "pyarrow" in sys.modules and isinstance(kind, sys.modules["pyarrow"].DictionaryType)


def _name(key: Any) -> str:
    return "_".join(filter(None, map(label, key))) if isinstance(key, tuple) else label(key)


def _labels(index: Any) -> Array | None:
    """A frame that was given no labels numbers its rows or columns."""
    numbered = isinstance(index, sys.modules["pandas"].RangeIndex)
    return None if numbered else np.array([_name(key) for key in index], dtype=str)


def _copy(value: Any) -> Array:
    """An array of NumPy's own numbers, times or text, or else of objects with None for a missing one.

    The copy is a step of its own, since pandas 2.2 hands NumPy a view even when asked for a copy.
    """
    if isinstance(value, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(value), np.array(None), value.data.astype(object))
    if isinstance(dtype := getattr(value, "dtype", None), np.dtype) and dtype.kind in "biufmMU":
        return np.asarray(value).copy()
    try:
        array = np.asarray(value, dtype=object).copy()
    except ValueError:  # matrices of different shapes, which are refused when they are used
        return np.fromiter(value, dtype=object)
    if pandas := sys.modules.get("pandas"):
        import decimal

        with decimal.localcontext(decimal.ExtendedContext):  # by default, comparing a signalling NaN raises
            array[pandas.isna(array)] = None
    return array
