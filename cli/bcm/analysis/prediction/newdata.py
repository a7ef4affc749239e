"""The rows of `--newdata`, as the model's predictors."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from bcm.analysis.prediction.nesting import constant_within, values_of_levels
from bcm.analysis.prediction.scenario import Scenario
from bcm.analysis.prediction.values import as_fitted, column_name
from bcm.errors import InputError, did_you_mean, listing
from bcm.model.binding.bound import Bound
from bcm.model.binding.cell_labels import as_text
from bcm.model.checker.names import folded
from bcm.model.functions.elementwise import is_missing
from bcm.model.graph.expressions import ROWS
from bcm.model.queries.predictors import Predictors
from bcm.numerics.arrays import Array
from bcm.tables.table import Table


def offered_columns(bound: Bound, table: Table, rename: Mapping[str, str]) -> dict[str, str]:
    """The table's columns, by the names that they go by."""
    data = [name for name in bound.model.nodes if ROWS in bound.model.nodes[name].dims]
    known = [
        *map(bound.model.shown, data),
        *(column_name(bound, name) for name in data if bound.model.ref(name).is_data),
    ]
    for old, new in rename.items():
        if old not in table.names:
            raise InputError(f"{table.source} has no column '{old}'", did_you_mean(old, table.names, "columns"))
        if folded(new) not in map(folded, known):
            raise InputError(f"--rename gives '{new}', which the model does not use", did_you_mean(new, known, "names"))
    return {name: name for name in table.names if name not in rename} | {new: old for old, new in rename.items()}


def read_predictors(
    bound: Bound,
    predictors: Predictors,
    scenario: Scenario,
    also_given: Sequence[str] = (),
    optional: Collection[str] = (),
) -> tuple[dict[str, Array], int, dict[str, str]]:
    """By node, with the rows first; the number of rows; and the absent columns, each with the index that gave it.

    Those that are `optional` may have missing cells.
    """
    assert scenario.newdata is not None
    table = scenario.newdata.read_like(bound.table)
    chosen = _columns_to_use(bound, predictors, offered_columns(bound, table, scenario.rename), also_given)
    given = {name: column_as_fitted(bound, name, table, column) for name, column in chosen.items() if column}
    lengths = {len(values) for values in given.values()} or {table.row_count or 0}
    if len(lengths) > 1 or 0 in lengths:
        raise InputError(f"the columns of {table.source} must have one length, of 1 or more")
    for name, values in given.items():
        gaps = np.flatnonzero(is_missing(values).reshape(len(values), -1).any(axis=1))
        if gaps.size and name not in optional and _needs_all(bound, name):
            raise InputError(f"'{chosen[name]}' is missing in {table.source}, at row {listing((gaps + 1).tolist())}")
    follows = constant_within(bound, [name for name in chosen if name not in given], filter(predictors.is_index, given))
    for name, index in follows.items():
        own, is_known = values_of_levels(bound, name, index, given[index])
        given |= {name: own} if is_known.all() else {}
    if absent := [repr(bound.model.shown(name)) for name in chosen if name not in given]:
        hint = f"nothing is held at its mean with --newdata. Its columns are {listing(table.names, 12)}."
        raise InputError(f"{table.source} has no column {listing(absent)}", hint)
    predictors.to_hold([*chosen, *also_given])
    return given, lengths.pop(), follows


def _columns_to_use(
    bound: Bound, predictors: Predictors, offered: Mapping[str, str], also_given: Sequence[str]
) -> dict[str, str | None]:
    """By node, with None for what is absent. Source columns are used wherever all of a derived one's are there."""
    loosely = {folded(name): column for name, column in offered.items()}

    def column_for(name: str) -> str | None:
        if name in bound.model.companions("source"):  # a file's x is the source column, not the redefined x
            return None
        if predictors.parents[name]:
            return offered.get(bound.model.shown(name))
        spellings = [bound.model.shown(name), column_name(bound, name)]
        return next(filter(None, [*map(offered.get, spellings), loosely.get(folded(spellings[0]))]), None)

    def choose(name: str) -> dict[str, str | None]:
        """The columns that give this name, with None for those that are absent."""
        if name in also_given or predictors.is_row_number(name):
            return {}
        parts = {key: column for parent in predictors.parents[name] for key, column in choose(parent).items()}
        is_computable = predictors.parents[name] and all(parts.values())
        own = column_for(name)
        return parts if is_computable or (parts and not own) else {name: own}

    return {key: column for name in predictors.used for key, column in choose(name).items()}


def column_as_fitted(bound: Bound, name: str, table: Table, column: str) -> Array:
    """Where the fit knows a cell by its label, the new table's own labels count, and not its codes."""
    ref = bound.model.ref(name)
    spelling, traits = bound.spelling(ref), table.traits(column)
    if spelling.is_date is not False and traits.time and ref.kind != "text":
        return table[column]
    by_label = ref.kind == "text" or traits.time or (spelling.labels and traits.levels)
    known = np.unique(bound.value(ref)).tolist() if ref.kind == "text" else ()
    return as_fitted(bound, name, as_text(table, column, known) if by_label else table[column])


def _needs_all(bound: Bound, name: str) -> bool:
    """A column that was fitted with gaps has a spec that deals with them."""
    return not (bound.size(ROWS) and is_missing(bound.value(bound.model.ref(name))).any())
