"""Finding the table that `describe` is asked about."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from bcm.errors import InputError, did_you_mean
from bcm.model.binding.bound import bind
from bcm.model.checker import check_spec
from bcm.model.graph.nodes import ROWS, Column, Data
from bcm.tables.registry import datasets
from bcm.tables.table import Table
from bcm.workflow.catalogue import catalogue
from bcm.workflow.inputs import Inputs, Options, Place, data_place, load_table, read_spec


def table_to_describe(data: Any, reading: Mapping[str, Any], columns: Sequence[str]) -> tuple[Table, list[Place]]:
    """The table, and where it was read from. A spec stands for the rows that it keeps, with its derived columns."""
    place = data_place(data)
    if place.kind == "file" and not Path(place.name).exists() and place.name in catalogue():
        place = Place("catalogue", place.name)
    if place.kind == "catalogue" or place.name.endswith(".bcm"):
        inputs = Inputs(place, read_spec(place), Options(reading=reading))
        return _chosen(_as_modelled(inputs), columns), [place, *inputs.places]
    if place.kind == "file" and place.name.isidentifier() and not Path(place.name).exists():
        hint = did_you_mean(place.name, datasets(), "example data sets")
        raise InputError(f"'{place.name}' is neither a file nor an example data set", hint)
    return _chosen(load_table(data, reading), columns), [place]


def _as_modelled(inputs: Inputs) -> Table:
    source = inputs.table
    bound = bind(check_spec(inputs.spec, source, {}, False), source)
    refs = {name: bound.model.ref(name) for name in bound.model.nodes}
    derived = {name: ref for name, ref in refs.items() if ref.is_data and ref.dims[:1] == (ROWS,)}
    if source.row_count is None:
        return source
    computed = {name for name in derived if not _is_own_column(bound.model.nodes[name], name)}
    shown = source.cut(
        bound.source_rows - 1, {name: bound.value(derived[name]) for name in derived if name in computed}
    )
    return replace(shown, source=inputs.spec.source.name)


def _is_own_column(node: object, name: str) -> bool:
    return isinstance(node, Data) and isinstance(node.expr, Column) and node.expr.name == name


def _chosen(table: Table, columns: Sequence[str]) -> Table:
    for name in columns:
        if name not in table.names:
            raise InputError(f"{table.source} has no column '{name}'", did_you_mean(name, table.names, "columns"))
    if columns and table.row_count is None:
        lengths = {len(table[name]) for name in columns if table[name].ndim}
        table = replace(table, row_count=lengths.pop() if len(lengths) == 1 else None)
    return replace(table, names=tuple(dict.fromkeys(columns))) if columns else table
