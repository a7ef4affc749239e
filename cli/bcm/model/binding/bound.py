"""A model bound to a table: its arrays, level tables and frozen summaries."""

import copy
import math
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from bcm.errors import InputError, did_you_mean, listing
from bcm.language.source import Span, SpecError
from bcm.model.binding.cell_labels import Spelling, as_text, cells_from, index_columns, spelling_of
from bcm.model.binding.extents import measure
from bcm.model.binding.levels import Naming, encode, labels_of, number_text
from bcm.model.binding.series import previous_cells
from bcm.model.evaluation.operations import operate
from bcm.model.functions.bases import MAX_CELLS
from bcm.model.functions.categories import is_numeral
from bcm.model.functions.elementwise import is_missing, logical_and
from bcm.model.functions.record import Refusal
from bcm.model.graph.expressions import (
    ROWS,
    Apply,
    Codes,
    Column,
    Computed,
    Dim,
    Dims,
    Expr,
    Literal,
    PerLevel,
    Previous,
    Ref,
    RowNumber,
    signature,
    substitute,
)
from bcm.model.graph.model import Model
from bcm.model.graph.notation import written
from bcm.numerics.arrays import Array
from bcm.tables.saved import SavedTable
from bcm.tables.table import Table

_MOST_BYTES = 2e9
"""A chosen budget, so that a slip in a length is refused before memory runs out."""

Learnt = dict[str, tuple[Array, ...]]
"""What each summary or basis took from the fitted rows, under the key of its call."""


class Bound:
    """Evaluates the model's data, each expression once."""

    before_imputing: "Bound | None" = None
    basis_sds: tuple[Apply, ...] = ()
    """The calls of `basis_sd_*`, as they were written."""

    def __init__(self, model: Model, table: Table, learnt: Learnt, kept: Array | None = None) -> None:
        """`kept` holds the positions of the table's rows that are used, if not all are."""
        self.model = model
        self.table = table
        self.learnt = learnt
        self.kept = kept
        self._values: dict[Expr, Array] = {}
        self._bytes_made = 0
        self._measured: dict[Dim, tuple[int, list[str] | None] | None] = {}
        self._spellings: dict[Expr, Spelling] = {}

    def with_model(self, model: Model) -> "Bound":
        """The same data under a rewritten graph."""
        rebound = copy.copy(self)
        rebound.model, rebound._measured = model, dict(self._measured)
        return rebound

    def with_cells(self, table: Table) -> "Bound":
        """Other cells in the same rows, under the same levels and summaries."""
        rebound = Bound(self.model, table, self.learnt, self.kept)
        rebound._measured = self._measured
        return rebound

    def with_rows(self, table: Table, fixed: Iterable[Dim]) -> "Bound":
        """Other rows, under the same summaries. Only the `fixed` dimensions keep their levels."""
        rebound = Bound(self.model, table, self.learnt)
        rebound._measured = {dim: self._measure(dim) for dim in fixed}
        return rebound

    def with_data_of(self, model: Model) -> "Bound":
        """Under a graph whose data nodes have other values, with the same levels and summaries."""
        self.check_lengths()
        rebound = self.with_model(model)
        rebound._values = {}
        return rebound

    def value(self, expr: Expr) -> Array:
        """Of a data expression, with no draw axis."""
        if expr not in self._values:
            try:
                self._values[expr] = self._compute(expr)
            except Refusal as refusal:
                raise SpecError(str(refusal), expr.span) from None
            if ROWS not in expr.dims and not isinstance(expr, Ref | Column | Computed):
                self._bytes_made += self._values[expr].nbytes
            if self._bytes_made > _MOST_BYTES:
                raise SpecError(
                    "with this, the spec's constants take more than 2 GB", expr.span, "use shorter vectors."
                )
        return self._values[expr]

    def holds(self, condition: Expr | None) -> Array:
        """Where a condition of a line is true, which is everywhere if there is none."""
        return np.asarray(self.value(condition) != 0 if condition else True)

    def size(self, dim: Dim) -> int:
        if dim == ROWS and self.kept is not None:
            return len(self.kept)
        if dim == ROWS and self.table.row_count is not None:
            return self.table.row_count
        return self._measure(dim)[0]

    def shape(self, dims: Dims) -> tuple[int, ...]:
        return tuple(self.size(dim) for dim in dims)

    def labels(self, dim: Dim) -> list[str]:
        if dim == ROWS:
            return list(map(str, self.source_rows.tolist()))
        size, labels = self._measure(dim)
        return [str(position) for position in range(1, size + 1)] if labels is None else labels

    def spelling(self, expr: Expr) -> Spelling:
        source = cells_from(self.model.nodes, expr)
        if source not in self._spellings:
            self._spellings[source] = spelling_of(self.table, source, index_columns(self.model))
        return self._spellings[source]

    def labels_in(self, expr: Expr) -> list[str]:
        """Each cell of a data expression as a label."""
        return labels_of(self.value(expr), self.spelling(expr))

    def encode(self, expr: Codes, values: Array) -> tuple[Array, list[str]]:
        """The codes of these values of the index, and the labels that are no level."""
        levels = self.labels(expr.among)
        indexes = [extent.expr for extent in self.model.extents.get(expr.among, ()) if extent.by == "levels"]
        own, others = self.spelling(expr.operands[0]), list[Naming](map(self.spelling, indexes))
        if expr.among.kind != "levels" and not any(map(is_numeral, levels)):  # X[, 2] where the columns have names
            others.append(lambda at: levels[int(at) - 1] if at in range(1, len(levels) + 1) else "")
        return encode(values, levels, own, number_text, *others)

    def check_lengths(self) -> None:
        for dim in [*self.model.extents, *(dim for node in self.model.nodes.values() for dim in node.dims)]:
            if dim in self.model.extents or dim != ROWS or self.table.row_count is None:
                self._measure(dim)
        if ROWS in self.model.extents and (length := self._measure(ROWS)[0]) != self.size(ROWS):
            message = f"this has {length:,} values, and {self.table.source} has {self.size(ROWS):,} rows"
            raise SpecError(message, self.model.extents[ROWS][0].expr.span, "use a column, or name no table.")
        for node in self.model.nodes.values():
            self._require_room(node.dims, node.span)

    def _require_room(self, dims: Dims, span: Span) -> None:
        """Pairs of rows have a limit of their own."""
        if len(dims) == 2 and ROWS not in dims[1:] and math.prod(shape := self.shape(dims)) > MAX_CELLS:
            raise SpecError(f"this would be {shape[0]:,} by {shape[1]:,}, and {MAX_CELLS:,} cells is the most", span)

    @cached_property
    def source_rows(self) -> Array:
        """The number of each row in the user's table, from 1."""
        return 1 + (np.arange(self.size(ROWS)) if self.kept is None else self.kept)

    def places(self, dims: Dims, chosen: Array) -> str:
        """Words for the chosen cells of a value, such as ` in rows 3 and 8`."""
        if not dims:
            return ""
        positions = np.flatnonzero(chosen.reshape(len(chosen), -1).any(axis=1))
        if dims[0] == ROWS:
            return f" in row{'s' * (len(positions) > 1)} {listing(self.source_rows[positions].tolist())}"
        return f" at {dims[0]} {listing(np.array(self.labels(dims[0]))[positions].tolist())}"

    def _measure(self, dim: Dim) -> tuple[int, list[str] | None]:
        if dim not in self._measured:
            self._measured[dim] = None
            self._measured[dim] = measure(self, dim)
        if (measured := self._measured[dim]) is None:
            span = self.model.extents[dim][0].expr.span
            raise SpecError("the length of this depends on itself", span, "is it used beside one of its parts?")
        return measured

    def _compute(self, expr: Expr) -> Array:
        match expr:
            case Literal() | Computed():
                return np.asarray(expr.value)
            case Ref():
                return self.value(self._defining(expr))
            case Column():
                return self._column(expr)
            case RowNumber():
                return np.arange(1.0, self.size(ROWS) + 1)
            case Codes():
                return self._codes(expr)
            case PerLevel():
                return self._per_level(expr)
            case Previous():
                return previous_cells(self, expr)
        return self._operate(expr)

    def _column(self, expr: Column) -> Array:
        values = as_text(self.table, expr.name) if expr.kind == "text" else self.table[expr.name]
        values = values[:, None] if values.ndim < len(expr.dims) else values
        for axis, dim in enumerate(expr.dims):
            if dim == ROWS and self.kept is not None:
                if (rows := self.table.row_count) not in (None, values.shape[axis]):
                    message = f"'{expr.name}' has {values.shape[axis]:,} rows, and the table has {rows:,}"
                    raise SpecError(message, expr.span, "give it every row of the table: the filter applies to both.")
                values = values.take(self.kept, axis)
        return values

    def _defining(self, ref: Ref) -> Expr:
        return self.model.nodes[ref.name].expr  # type: ignore[union-attr]

    def _operate(self, expr: Expr) -> Array:
        # Lengths are checked before NumPy can broadcast one of them away.
        for dim in {dim for operand in expr.operands for dim in operand.dims if dim != ROWS}:
            if dim not in self._measured:
                self._measure(dim)
        if not isinstance(expr, Apply):
            self._require_room(expr.dims, expr.span)
        values = [self.value(operand) for operand in expr.operands]
        if not (isinstance(expr, Apply) and (expr.function.plain or expr.learns)):
            return operate(expr, [value[..., None] for value in values], self.size)[..., 0]
        function = expr.function
        for argument, value, operand in zip(function.arguments, values, expr.operands, strict=True):
            if argument.setting and operand.kind != "text" and not argument.domain.holds(value):
                raise SpecError(f"'{argument.name}' must be {argument.domain.words}, not {value:g}", operand.span)
        if function.learn is None:
            return operate(expr, values, self.size)
        if expr.key not in self.learnt:
            with np.errstate(all="ignore"):
                self.learnt[expr.key] = function.learn(*values)
        state: Any = self.learnt[expr.key]
        return state[0] if function.reduces else operate(expr, [state, *values], self.size)

    def _codes(self, expr: Codes) -> Array:
        codes, unknown = self.encode(expr, self.value(expr.operands[0]))
        if unknown:
            raise self.unknown_level(expr, unknown[0], self.labels(expr.among))
        return codes

    def is_given(self, expr: Expr) -> bool:
        """Whether it is a name whose values were given in place of its definition."""
        return False

    def unknown_level(self, expr: Codes, label: str, levels: list[str]) -> InputError:
        hint = did_you_mean(label, levels, "possible values")
        return SpecError(f"there is no {expr.among} called '{label}'", expr.span, hint)

    def missing_cells(self, column: Column | Ref, gaps: Array) -> InputError:
        name = written(column)
        hint = f"drop those rows with filter(!is.na({name})), or impute them with a line like {name} ~ dnorm(m, s)."
        return SpecError(f"'{column.name}' is missing{self.places(column.dims, gaps)}", column.span, hint)

    def _per_level(self, expr: PerLevel) -> Array:
        values, codes = (self.value(operand) for operand in expr.operands)
        known = ~np.isnan(codes) & ~is_missing(values).reshape(len(values), -1).all(axis=1)
        values, positions = values[known], codes[known].astype(np.intp) - 1
        by_level = np.full(
            (self.size(expr.dims[0]), *values.shape[1:]), "" if values.dtype.kind == "U" else np.nan, values.dtype
        )
        by_level[positions] = values
        differs = (by_level[positions] != values) & (values == values)
        if differs.any():
            level = self.labels(expr.dims[0])[positions[np.nonzero(differs)[0][0]]]
            message = f"'{expr.span.text}' varies within the {expr.dims[0]} '{level}'"
            raise SpecError(message, expr.span, "a line for each level can use only what is constant within it.")
        return by_level


def bind(model: Model, table: Table, learnt: Learnt | None = None) -> Bound:
    """Apply the filters. Summaries not in `learnt` are then learnt from the rows that are left."""
    if isinstance(table, SavedTable) and table.kept is not None:
        kept = _saved_rows(model, table)
    else:
        kept = _kept_rows(Bound(model, table, {})) if model.filters else None
    bound = Bound(model, table, dict(learnt or {}), kept)
    if ROWS in model.extents and not bound.size(ROWS):
        raise InputError(f"{table.source} has no rows")
    bound.check_lengths()
    return bound


def filters_in_full(model: Model) -> tuple[str, ...]:
    """Each filter with the definitions behind it, so that two that read the same choose the same rows."""

    def in_full(expr: Expr) -> Expr | None:
        return substitute(model.definition(expr), in_full) if isinstance(expr, Ref) else None

    return tuple(sorted(signature(substitute(condition, in_full)) for condition in model.filters))


def _saved_rows(model: Model, table: SavedTable) -> Array | None:
    if filters_in_full(model) != table.filters:
        message = f"the saved fit holds only the rows that its filters kept, and {table.source} is out of reach"
        raise InputError(message, "to choose other rows, give the whole table with --data.")
    return table.kept


def _kept_rows(everything: Bound) -> Array:
    filters = everything.model.filters
    keep = np.ones(everything.size(ROWS))
    for condition in filters:
        keep = logical_and(keep, everything.value(condition))
        if not (keep != 0).any():
            raise SpecError("no row is left after this filter", condition.span, "it keeps the rows where it holds.")
    for condition in filters:
        if (undecided := np.isnan(keep) & np.isnan(everything.value(condition))).any():
            columns = (e for e in everything.model.reach([condition]) if isinstance(e, Column))
            raise SpecError(
                f"this condition is neither true nor false{everything.places((ROWS,), undecided)}",
                condition.span,
                f"cells are missing there. To drop them, add filter(!is.na({written(next(columns, condition))})).",
            )
    return np.flatnonzero(keep)
