"""Columns that label rows. A saved fit keeps only what its model uses, so others come from the data's file."""

from collections.abc import Sequence

from bcm.errors import InputError, did_you_mean
from bcm.inference.posterior import Fit
from bcm.model.binding.cell_labels import as_text
from bcm.model.binding.cells import in_cells
from bcm.model.binding.levels import labels_of, level_text
from bcm.numerics.arrays import Array
from bcm.tables.table import Table
from bcm.workflow.provenance import Made, Options, Provenance
from bcm.workflow.store.workspace import current_inputs


def label_columns(fit: Fit, origin: Provenance | None, names: Sequence[str]) -> dict[str, Array]:
    """Each with a cell for every row of the source table."""
    table = fit.bound.table
    if origin and set(names) - set(table.names):
        inputs = current_inputs(Made(fit, origin), Options())
        if inputs.digests == origin.digests:
            table = in_cells(fit.problem.spec, inputs.table)[1]
    for name in names:
        if name not in table.names:
            raise InputError(
                f"{table.source} has no column '{name}' at hand", did_you_mean(name, table.names, "columns")
            )
        if table[name].shape != (table.row_count,):
            raise InputError(f"'{name}' does not have one value for each row")
    return {name: as_shown(table, name) for name in names}


def as_shown(table: Table, name: str) -> Array:
    """Numbers, unless the file knows them as dates, by value labels or by a spelling of its own."""
    texts = as_text(table, name)
    return table[name] if texts.tolist() == labels_of(table[name], level_text) else texts
