"""Working out a dimension's length and labels from everything that bears on them."""

import itertools
from collections.abc import Iterator
from contextlib import suppress
from typing import Protocol

import numpy as np

from bcm.errors import InputError, listing
from bcm.language.source import SpecError
from bcm.model.binding.cell_labels import Spelling, as_text
from bcm.model.binding.levels import labels_of, sorted_levels
from bcm.model.functions.categories import is_numeral
from bcm.model.graph.expressions import ROWS, Codes, Column, Dim, Expr, Stack
from bcm.model.graph.model import Extent, Model
from bcm.numerics.arrays import Array
from bcm.tables.table import Table

MAX_LENGTH = 10_000_000
"""A chosen budget: 80 MB for one vector."""


class Measurable(Protocol):
    """What a binding offers. Lengths come from values, and values from other lengths."""

    model: Model
    table: Table

    def value(self, expr: Expr) -> Array: ...
    def size(self, dim: Dim) -> int: ...
    def labels(self, dim: Dim) -> list[str]: ...
    def labels_in(self, expr: Expr) -> list[str]: ...
    def spelling(self, expr: Expr) -> Spelling: ...


def measure(bound: Measurable, dim: Dim) -> tuple[int, list[str] | None]:
    """The length, and the labels unless they are just 1, 2, ..."""
    extents = bound.model.extents.get(dim, ())
    if crossed := next((extent.expr.dims for extent in extents if extent.by == "pairs"), None):
        pairs = [",".join(pair) for pair in itertools.product(*map(bound.labels, crossed))]
        return len(pairs), pairs
    stated = [(_length(bound, extent), extent) for extent in extents if extent.by in ("axis", "length")]
    for length, extent in stated:
        if length != stated[0][0]:
            first = stated[0][1].expr.span.text
            message = f"'{extent.expr.span.text}' gives a length of {length}, but '{first}' gives {stated[0][0]}"
            raise SpecError(message, extent.expr.span, "they are used together, and nothing is recycled.")
    size = stated[0][0] if stated else None
    labels = _labels(bound, dim, extents, stated)
    if labels is not None:
        if size not in (None, len(labels)):
            raise SpecError(f"there are {len(labels)} levels, but this gives {size}", stated[0][1].expr.span)
        size = len(labels)
    if needs := [(_length(bound, extent), extent) for extent in extents if extent.by == "least"]:
        least, extent = max(needs, key=lambda need: need[0])
        if size is not None and size < least:
            message = f"the outcome's categories need {least} cutpoints or scores here, not {size}"
            raise SpecError(message, extent.expr.span)
        size = size or least
    if size is None:
        owner = next(node for node in bound.model.nodes.values() if dim in node.dims)
        hint = f"declare it, as in vector[3]:{owner.span.text} ~ ..."
        raise SpecError(f"nothing says how long '{owner.span.text}' is", owner.span, hint)
    return size, labels


def _labels(
    bound: Measurable, dim: Dim, extents: tuple[Extent, ...], stated: list[tuple[int, Extent]]
) -> list[str] | None:
    labels, matrix = _given_labels(bound, dim, extents)
    indexes = [extent for extent in extents if extent.by == "levels"]
    if labels is None:
        return _index_labels(bound, dim, stated) if indexes else None
    if matrix and dim == ROWS:
        _require_rows_in_order(bound, labels, matrix)
        return None
    if matrix and indexes and _are_codes(bound, indexes, len(labels)):
        # Labels that are numbers could be meant, and a code that is not among them is then a mistake.
        by_position = not any(map(is_numeral, labels)) and not set(labels) & set(_levels_in(bound, indexes))
        return None if by_position else labels
    return labels


def _length(bound: Measurable, extent: Extent) -> int:
    expr = extent.expr
    if isinstance(expr, Stack) and extent.by == "axis":
        value = np.array(sum(bound.size(e.dims[-1]) if len(e.dims) == len(expr.dims) else 1 for e in expr.operands))
    elif extent.by == "axis":
        return bound.value(expr).shape[extent.axis]
    else:
        value = bound.value(expr)
    if not 1 <= value <= MAX_LENGTH or value != np.floor(value):
        raise SpecError(f"this gives a length of {value:g}", expr.span, f"a length is from 1 to {MAX_LENGTH:,}.")
    return int(value)


def position_notes(bound: Measurable) -> Iterator[str]:
    """One for each matrix whose labels match nothing in the data."""
    for dim, extents in bound.model.extents.items():
        labels, source = _given_labels(bound, dim, extents)
        if source and labels and labels != bound.labels(dim):
            what = "row" if dim == ROWS else dim.name
            yield (
                f"nothing in the data holds the labels of '{source.span.text}', so it is matched by position: "
                f"{what} 1 is '{labels[0]}', and so on"
            )


def _given_labels(bound: Measurable, dim: Dim, extents: tuple[Extent, ...]) -> tuple[list[str] | None, Expr | None]:
    """Those of `factor(levels = ...)` or of a labelled matrix, and that matrix if it alone gives them."""
    found, matrix = None, None
    for by, expr, axis in sorted(extents, key=lambda extent: extent.by == "labels"):
        if by == "labels":
            labels: list[str] | None = [label for label in bound.labels_in(expr) if label]
        else:
            labels = _matrix_labels(bound, expr, axis) if by == "axis" and isinstance(expr, Column) else None
        if labels is None:
            continue
        if dim == ROWS and by == "labels":
            hint = "index it by the column that holds those labels, as in k[site] ~ ..."
            raise SpecError(f"'{expr.span.text}' has labels, which would be ignored here", expr.span, hint)
        if found not in (None, labels):
            hint = f"here they are {listing(labels)}; there {listing(found or [])}."
            raise SpecError("these labels differ from others of the same dimension", expr.span, hint)
        found, matrix = labels, expr if by == "axis" else None
    return found, matrix


def _matrix_labels(bound: Measurable, matrix: Column, axis: int) -> list[str] | None:
    """A square matrix whose columns are abbreviated, or otherwise named apart, goes by its rows' labels."""
    both = bound.table.labels.get(matrix.name, (None, None))
    rows, columns = (None if each is None else labels_of(each) for each in both)
    if not (rows and columns and len(set(matrix.dims)) == 1):
        return (rows, columns)[axis]
    places = {row: at for at, row in enumerate(rows)}
    is_reordered = any(places.get(column, at) != at for at, column in enumerate(columns))
    return columns if axis and is_reordered else rows


def _require_rows_in_order(bound: Measurable, labels: list[str], matrix: Expr) -> None:
    """A column with the matrix's labels says which row is which, and position must not overrule it."""
    if labels == [str(position) for position in range(1, len(labels) + 1)]:
        return
    for name in bound.table.names:
        with suppress(InputError):
            cells = as_text(bound.table, name).tolist() if bound.table[name].shape == (len(labels),) else []
            if 2 * len(set(cells) & set(labels)) > len(labels) and cells != labels:
                break
    else:
        return
    message = f"'{matrix.span.text}' has the labels of '{name}', in another order"
    raise SpecError(message, matrix.span, f"index it by that column, as in k[{name}] ~ ...")


def _levels_in(bound: Measurable, indexes: list[Extent]) -> list[str]:
    return sorted_levels(
        label for _, expr, _ in indexes for label in labels_of(np.unique(bound.value(expr)), bound.spelling(expr))
    )


def _are_codes(bound: Measurable, indexes: list[Extent], size: int) -> bool:
    cells = {label for extent in indexes for label in labels_of(np.unique(bound.value(extent.expr)))} - {""}
    return all(cell.isdecimal() and cell[0] != "0" and int(cell) <= size for cell in cells)


def _categories_stated(bound: Measurable, dim: Dim) -> int:
    """How many probabilities or scores the spec gives to an outcome with these levels, or 0 if it does not say."""
    lines = (line for line in bound.model.factors if isinstance(line.value, Codes) and line.value.among == dim)
    scores = (line.arguments[-1].dims[-1] for line in lines if line.distribution.outcomes)
    extents = (extent for each in scores for extent in bound.model.extents.get(each, ()))
    return max((_length(bound, extent) for extent in extents if extent.by in ("axis", "length")), default=0)


def _index_labels(bound: Measurable, dim: Dim, stated: list[tuple[int, Extent]]) -> list[str] | None:
    extents = bound.model.extents[dim]
    indexes = [extent for extent in extents if extent.by == "levels"]
    levels = _levels_in(bound, indexes)
    ordered = dict.fromkeys(label for by, expr, _ in extents if by == "order" for label in bound.labels_in(expr))
    in_order, present = list(ordered | dict.fromkeys(levels)), set(levels)
    levels = [level for level in in_order if level in present]
    if not stated:
        return in_order if len(in_order) > len(levels) < _categories_stated(bound, dim) else levels
    size, sized_by = stated[0]
    if _are_codes(bound, indexes, size):
        return None
    if ordered and len(in_order) == size:
        return in_order
    # Unlabelled data could be in any order. A declared length or a parameter has none to get wrong.
    unlabelled = next((e for _, e in stated if e.by == "axis" and e.expr.is_data), None)
    if unlabelled is None and len(levels) == size:
        return levels
    index = indexes[0].expr
    raise SpecError(
        f"'{index.span.text}' must hold codes from 1 to {size}, to match '{(unlabelled or sized_by).expr.span.text}'",
        index.span,
        f"its {len(levels)} levels are {listing(levels)}.",
    )
