"""Tables from sources whose values carry their types: R, SPSS, Stata, Parquet, JSON and Python."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from bcm.errors import InputError
from bcm.numerics.arrays import Array
from bcm.tables.cells import ColumnReader, Typed, label, timed
from bcm.tables.layout import table_of_columns
from bcm.tables.spelling import tidy
from bcm.tables.table import ReadOptions, Table, Time, Traits


@dataclass(frozen=True)
class Stored:
    """A value as its source holds it."""

    cells: Array
    """NumPy's own numbers, times or text, or else objects with None for a missing one."""
    categories: "Stored | None" = None
    """The levels of a factor. Its cells are then positions among them, with -1 for a missing one."""
    ordered: bool = False
    time: Time | None = None
    """If it is given, the numbers count days since 1970."""
    value_labels: Mapping[Any, str] = field(default_factory=dict)
    """What the codes of a survey's variable stand for."""
    margins: tuple[Array | None, Array | None] = (None, None)
    """The row and column labels of a matrix."""
    unusable: str = ""
    """What it is, if it is something that no model can use."""
    is_logical: bool = False
    """Its numbers stand for TRUE and FALSE."""

    @property
    def is_one_column(self) -> bool:
        return self.cells.shape[1:] == (1,)


Members = list[tuple[str, Stored]]


def without_user_missing(value: Stored, ranges: Iterable[tuple[Any, Any]]) -> Stored:
    """SPSS declares some codes missing, such as 99 for no answer."""
    cells, labels = value.cells.copy(), value.value_labels
    for low, high in ranges:
        if isinstance(low, str):
            cells[cells == low] = None
        else:
            cells[(low <= cells) & (cells <= high)] = np.nan
        labels = {code: text for code, text in labels.items() if not low <= code <= high}
    return replace(value, cells=cells, value_labels=labels)


def table_of_members(members: Members, source: str, options: ReadOptions) -> Table:
    """A matrix of one column, such as `scale()` makes, is a column."""
    lengths = {len(value.cells) for _, value in members if value.cells.ndim}
    matrices = {name: value for name, value in members if value.cells.ndim == 2 and not value.is_one_column}
    return table_of_columns(
        [(name, partial(_column, value, source, options)) for name, value in members],
        source,
        lengths.pop() if len(lengths) == 1 else None,
        {name: value.margins for name, value in matrices.items() if any(side is not None for side in value.margins)},
    )


def _column(value: Stored, source: str, options: ReadOptions, name: str) -> Typed:
    column = ColumnReader(source, name, options)
    if not value.is_one_column:
        return typed(value, column)
    found = typed(replace(value, cells=value.cells[:, 0]), column)
    return found._replace(traits=found.traits._replace(was_matrix=True))


def typed(value: Stored, column: ColumnReader) -> Typed:
    place = f"'{column.name}' in {column.source}"
    if value.unusable:
        raise InputError(f"{place} is {value.unusable}", "a model takes numbers, text, factors, dates and matrices")
    if value.cells.ndim > 2:
        raise InputError(f"{place} has {value.cells.ndim} axes, and a value may have two at most")
    if value.categories:
        return _factor(typed(value.categories, column), value.cells, value.ordered)
    found = _by_type(value.cells, column)
    if value.time:
        return Typed(found.values, Traits(time=value.time))
    if value.is_logical:
        return Typed(found.values, Traits(was_logical=True))
    return _labelled(found.values, value, column) if value.value_labels else found


def _factor(categories: Typed, positions: Array, ordered: bool) -> Typed:
    is_text = categories.values.dtype.kind == "U"
    values = np.asarray(np.append(categories.values, "" if is_text else np.nan)[positions])
    if categories.traits.time:
        return timed(values)
    spelt = categories.spelt()
    labels = categories.values.tolist() if is_text else map(label, categories.values) if spelt is None else spelt
    traits = Traits(tuple(dict.fromkeys(map(str, filter(None, labels)))), ordered)
    return Typed(values, traits, lambda: None if spelt is None else np.append(spelt, "")[positions])


def _labelled(codes: Array, value: Stored, column: ColumnReader) -> Typed:
    """Numbers keep their codes, with the labels as their spelling. Text takes the labels."""
    is_text = codes.dtype.kind == "U"
    keys = np.array(list(value.value_labels), dtype=object)
    keys = column.from_labels(list(map(label, keys))) if is_text else column.from_numbers(keys.astype(float))
    given = dict(zip(keys.tolist(), map(tidy, value.value_labels.values()), strict=True))
    distinct, positions = np.unique(np.append(codes, keys), return_inverse=True)
    names = [given.get(code) or label(code) if label(code) else "" for code in distinct.tolist()]
    uses = Counter(filter(None, names))
    names = [f"{name} ({label(code)})" if uses[name] > 1 else name for code, name in zip(distinct, names, strict=True)]

    def spelt() -> Array:
        return np.array(names)[positions[: codes.size]].reshape(codes.shape)

    traits = Traits(tuple(filter(None, names)), value.ordered)
    return Typed(spelt(), traits) if is_text else Typed(codes, traits, spelt)


def _by_type(array: Array, column: ColumnReader) -> Typed:
    if array.dtype.kind == "M":
        return timed(_in_days(array.astype("datetime64[us]") - np.datetime64(0, "us")))
    if array.dtype.kind == "m":
        return Typed(_in_days(array))
    if array.dtype.kind in "biuf":
        return Typed(column.from_numbers(array), Traits(was_logical=array.dtype.kind == "b"))
    cells = [_plain(cell) for cell in array.ravel().tolist()]
    if any(isinstance(cell, list | tuple | dict | set | np.ndarray | complex) for cell in cells):
        raise InputError(
            f"'{column.name}' in {column.source} is not a number, a vector or a matrix",
            "each cell holds one real number or one label, and the rows of a matrix have one length",
        )
    if (types := {type(cell) for cell in cells} - {type(None)}) == {str}:
        return Typed(column.from_labels(cells).reshape(array.shape))
    values, traits, spelt = column.from_objects(cells)
    shape, traits = array.shape, traits._replace(was_logical=True) if types == {bool} else traits
    return Typed(values.reshape(shape), traits, lambda: None if (text := spelt()) is None else text.reshape(shape))


def _in_days(elapsed: Array) -> Array:
    return np.asarray(elapsed.astype("timedelta64[us]") / np.timedelta64(1, "D"))


def _plain(cell: Any) -> Any:
    if isinstance(cell, np.datetime64):
        cell = cell.astype("datetime64[us]")
    if isinstance(cell, np.generic):
        cell = cell.item()
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    return None if isinstance(cell, float) and np.isnan(cell) else cell
