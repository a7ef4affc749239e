"""A model's data as plain values, with nothing that the model does not use: the rest may be private."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bcm.model.binding.bound import Bound, filters_in_full
from bcm.model.binding.cell_labels import as_text, index_columns
from bcm.model.binding.levels import labels_of
from bcm.model.functions.categories import NUMBERS_FROM_TEXT
from bcm.model.graph.expressions import ROWS, Apply, Column, Literal
from bcm.model.graph.nodes import Data
from bcm.numerics.arrays import Array
from bcm.tables.saved import NAMELESS, SavedTable, has_traits, is_format_1
from bcm.tables.table import Traits


def plain_table(bound: Bound, variants: Sequence[Bound] = ()) -> dict[str, Any]:
    """The used columns of the fitted rows. `variants` are of the same table, and may choose other rows from it."""
    table, filters = bound.table, filters_in_full(bound.model)
    kept = bound.kept if all(filters_in_full(each.model) == filters for each in variants) else None
    if kept is not None and len(kept) == table.row_count:
        kept = None
    nodes = ((each, node) for each in (*variants, bound) for node in each.model.nodes.values())
    used = {
        node.expr.name: (each, node.expr)
        for each, node in nodes
        if isinstance(node, Data) and isinstance(node.expr, Column)
    }
    return {
        "name": Path(table.source).name,
        "rows": table.row_count,
        "kept": kept,
        "filters": filters,
        "columns": {name: _plain_column(*used[name], kept) for name in sorted(used)},
        "conventions": dict(table.conventions),
        "has_traits": has_traits(table),
        "is_format_1": is_format_1(table),
    }


def restored_table(plain: dict[str, Any]) -> SavedTable:
    columns, kept = plain["columns"], plain["kept"]

    def in_place(name: str, part: str) -> Any:
        values, column = columns[name][part], columns[name]
        if values is None or not column["cut"]:
            return values
        whole = np.full(column["shape"], "" if values.dtype.kind == "U" else np.nan, values.dtype)
        whole[_cells(column["shape"], column["cut"], kept)] = values
        return whole

    def traits(name: str) -> Traits:
        found = Traits(**columns[name]["traits"])
        return found._replace(levels=found.levels and tuple(found.levels))

    return SavedTable(
        plain["name"],
        tuple(columns),
        lambda name: in_place(name, "values"),
        plain["rows"],
        {name: tuple(column["labels"]) for name, column in columns.items() if column["labels"]},
        plain["conventions"],
        traits=traits,
        spelt=lambda name: in_place(name, "spelt"),
        kept=kept,
        filters=tuple(plain["filters"]),
        has_traits=plain["has_traits"],
        is_format_1=plain["is_format_1"],
    )


def _plain_column(bound: Bound, column: Column, kept: Array | None) -> dict[str, Any]:
    table, name = bound.table, column.name
    whole, traits = np.asarray(as_text(table, name) if column.kind == "text" else table[name]), table.traits(name)
    cut = [axis for axis in range(whole.ndim) if column.dims[axis] == ROWS and kept is not None]
    cells = _cells(whole.shape, cut, kept) if cut else ...
    is_spelt = column.kind != "text" and (traits.levels or name in index_columns(bound.model))
    spelt = table.spelt(name) if is_spelt else None
    if traits.levels:
        known = set(np.unique(as_text(table, name)[cells]).tolist()) | _names_in_use(bound)
        traits = traits._replace(levels=_without_names(traits.levels, known))
    labels = table.labels.get(name)
    return {
        "values": whole[cells],
        "spelt": None if spelt is None else spelt[cells],
        "shape": whole.shape,
        "cut": cut,
        "traits": traits._asdict(),
        "labels": labels and [None if column.dims[axis:][:1] == (ROWS,) else labels[axis] for axis in (0, 1)],
    }


def _names_in_use(bound: Bound) -> set[str]:
    """The labels that the model shows, quotes, or reads as numbers, whether or not a row has them."""
    model = bound.model
    names = {label for dim in model.extents if dim.kind == "levels" and dim.site < 1 for label in bound.labels(dim)}
    for expr in model.reach([*model.expressions, *model.filters, *map(model.ref, model.nodes)]):
        if isinstance(expr, Literal):
            names.update(labels_of(np.asarray(expr.value)))
        elif isinstance(expr, Apply) and expr.function is NUMBERS_FROM_TEXT and ROWS not in expr.dims:
            names.update(labels_of(bound.value(expr.operands[0])))
    return names


def _cells(shape: Sequence[int], cut: Collection[int], kept: Any) -> tuple[Array, ...]:
    return np.ix_(*(kept if axis in cut else np.arange(length) for axis, length in enumerate(shape)))


def _without_names(levels: Sequence[str], known: Collection[str]) -> tuple[str, ...]:
    """A level that no fitted row has keeps its place, on which the others' codes depend."""
    return tuple(level if level in known else NAMELESS.format(at) for at, level in enumerate(levels, start=1))
