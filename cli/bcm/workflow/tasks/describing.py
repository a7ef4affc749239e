"""`describe`, and finding the table that it is asked about."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from bcm.analysis.result import Result
from bcm.analysis.summaries import describe as summaries
from bcm.analysis.summaries.describe_mcar import mcar_test
from bcm.analysis.summaries.intervals import Interval
from bcm.errors import InputError, did_you_mean
from bcm.model.binding.bound import bind
from bcm.model.binding.cells import in_cells
from bcm.model.checker import check_spec
from bcm.model.graph.expressions import ROWS, Column
from bcm.model.graph.nodes import Data
from bcm.tables.registry import datasets
from bcm.tables.table import Table
from bcm.workflow.catalogue import catalogue
from bcm.workflow.inputs import Inputs, data_place, load_table, read_spec
from bcm.workflow.provenance import Options, Place


class Description(NamedTuple):
    tables: dict[str, Result]
    """By the stems of their files."""
    missingness: summaries.Missingness | None
    read: list[Place]


def describe(
    data: Any, reading: Mapping[str, Any], columns: Sequence[str], missing: bool, mcar: bool, interval: Interval
) -> Description:
    table, read = described_table(data, reading, columns)
    found = summaries.missingness(table) if missing else None
    tables = {"describe-missing": found.result()} if found else {}
    if mcar:
        tables["describe-mcar"] = mcar_test(table)
    return Description(tables or {"describe": summaries.describe(table, interval)}, found, read)


def described_table(data: Any, reading: Mapping[str, Any], columns: Sequence[str] = ()) -> tuple[Table, list[Place]]:
    """The table, and where it was read from. A spec stands for the rows that it keeps, with its derived columns."""
    place = data_place(data)
    if place.kind == "file" and not Path(place.name).exists() and place.name in catalogue():
        place = Place("catalogue", place.name)
    if place.kind == "catalogue" or place.name.endswith(".bcm"):
        inputs = Inputs(place, read_spec(place), Options(reading=reading))
        return _chosen(as_modelled(inputs), columns), [place, *inputs.places]
    if place.kind == "file" and place.name.isidentifier() and not Path(place.name).exists():
        hint = did_you_mean(place.name, datasets(), "example data sets")
        raise InputError(f"'{place.name}' is neither a file nor an example data set", hint)
    return _chosen(load_table(data, reading), columns), [place]


def as_modelled(inputs: Inputs) -> Table:
    spec, source = in_cells(inputs.spec, inputs.table)
    bound = bind(check_spec(spec, source, {}, False), source)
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
