"""Working out a dimension's length and labels from everything that bears on them."""

from typing import TYPE_CHECKING

import numpy as np

from bcm.errors import listing
from bcm.language.source import SpecError
from bcm.model.graph import ROWS, Column, Dim, Extent, Stack
from bcm.model.levels import labels_of, sorted_levels

if TYPE_CHECKING:
    from bcm.model.binding import Bound

MAX_LENGTH = 10_000_000


def measure(bound: "Bound", dim: Dim) -> tuple[int, list[str] | None]:
    """The length, and the labels unless they are just 1, 2, ..."""
    extents = bound.model.extents.get(dim, ())
    stated = [(_length(bound, extent), extent) for extent in extents if extent.by in ("axis", "length")]
    for length, extent in stated:
        if length != stated[0][0]:
            first = stated[0][1].expr.span.text
            message = f"'{extent.expr.span.text}' gives a length of {length}, but '{first}' gives {stated[0][0]}"
            raise SpecError(message, extent.expr.span, "they are used together, and nothing is recycled.")
    size = stated[0][0] if stated else None
    labels = _given_labels(bound, dim, extents)
    indexes = [extent for extent in extents if extent.by == "levels"]
    if labels is None and indexes:
        labels = _index_labels(bound, indexes, stated)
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


def _length(bound: "Bound", extent: Extent) -> int:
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


def _given_labels(bound: "Bound", dim: Dim, extents: tuple[Extent, ...]) -> list[str] | None:
    """Those of `factor(levels = ...)`, or of a labelled matrix."""
    found = None
    for by, expr, axis in extents:
        values = bound.value(expr) if by == "labels" else None
        if by == "axis" and isinstance(expr, Column):
            values = bound.table.labels.get(expr.name, (None, None))[axis]
        if values is None:
            continue
        if dim == ROWS:
            hint = "index it by the column that holds those labels, as in k[site] ~ ..."
            raise SpecError(f"'{expr.span.text}' has labels, which would be ignored here", expr.span, hint)
        labels = labels_of(values)
        if found not in (None, labels):
            hint = f"here they are {listing(labels)}; there {listing(found or [])}."
            raise SpecError("these labels differ from others of the same dimension", expr.span, hint)
        found = labels
    return found


def _index_labels(bound: "Bound", indexes: list[Extent], stated: list[tuple[int, Extent]]) -> list[str] | None:
    levels = sorted_levels(label for extent in indexes for label in labels_of(np.unique(bound.value(extent.expr))))
    if not stated:
        return levels
    size, sized_by = stated[0]
    if all(level.isdecimal() and level[0] != "0" and int(level) <= size for level in levels):
        return None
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
