"""An outcome that is a matrix, `Y[person, item] ~ ...`, as a table with a row for each of its cells.

Its two indexes become columns of that table, and so the rest of the spec is an ordinary one.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from bcm.errors import InputError
from bcm.language.source import SpecError
from bcm.language.syntax import Assignment, Call, Index, Name, Passed, Sampling, Spec
from bcm.model.binding.cell_labels import as_text
from bcm.numerics.arrays import Array
from bcm.tables.saved import SavedTable
from bcm.tables.table import Table, Traits


@dataclass(frozen=True)
class CellTable(Table):
    """Its rows run along the first row of the matrix, and then along the next."""


def in_cells(spec: Spec, table: Table) -> tuple[Spec, Table]:
    """Both as they are, unless an outcome is a matrix, which may come in cells already. Missing ones are left out."""
    bound, indexed = _bindings(spec), _twice_indexed(spec)
    is_done = isinstance(table, CellTable | SavedTable) or any(
        all(name not in bound and name in table.names and table[name].shape == (table.row_count,) for name, _ in own)
        for own in indexed.values()
    )
    lines: dict[Sampling, tuple[Name, Name, Name]] = {}
    for line, parts in indexed.items():
        is_held = (name := parts[0].name) in table.names and table[name].ndim == (1 if is_done else 2)
        if is_held or (name in bound and not is_done):
            lines[line] = parts
    if not lines:
        return spec, table
    (outcome, *indexes), outcomes = next(iter(lines.values())), {own[0].name for own in lines.values()}
    names = [index.name for index in indexes]
    for line, (_, *own) in lines.items():
        if [index.name for index in own] != names or names[0] == names[1]:
            raise SpecError("matrices of outcomes take two indexes, which are the same for all", line.target.span)
    if not is_done:
        table = _Cells(table, {name: bound.get(name) for name in outcomes}, outcome.name, names).as_table()
    span = outcome.span
    present = Call(Name("!", span), (Passed(None, Call(Name("is.na", span), (Passed(None, outcome),), span)),), span)
    filters = [Call(Name("filter", span), (Passed(None, present),), span)] * (len(outcomes) == 1)
    kept = (line for line in spec.statements if line not in [bound.get(name) for name in outcomes])
    statements = tuple(line._replace(target=lines[line][0]) if line in lines else line for line in kept)
    return spec._replace(statements=statements, directives=(*spec.directives, *filters)), table


def bound_outcomes(spec: Spec) -> dict[str, tuple[str, list[str]]]:
    """For each matrix that is a `cbind` and has a line, the index of its columns, and their names."""
    bound = _bindings(spec)
    return {
        outcome.name: (second.name, [each.name for each in _bound_columns(bound[outcome.name])])
        for outcome, _, second in _twice_indexed(spec).values()
        if outcome.name in bound
    }


def _bindings(spec: Spec) -> dict[str, Assignment]:
    return {
        line.target.name: line
        for line in spec.statements
        if isinstance(line, Assignment) and isinstance(line.target, Name) and _bound_columns(line)
    }


def _twice_indexed(spec: Spec) -> dict[Sampling, tuple[Name, Name, Name]]:
    """The lines `Y[person, item] ~`, with those three names."""
    lines = {}
    for line in spec.statements:
        match line:
            case Sampling(target=Index(Name() as outcome, (Name() as first, Name() as second))):
                lines[line] = outcome, first, second
    return lines


def _bound_columns(line: Assignment) -> list[Name]:
    """Those of `Y <- cbind(q1, q2)`."""
    parts = line.value.arguments if isinstance(line.value, Call) and line.value.function.name == "cbind" else ()
    names = [value for _, value in parts if isinstance(value, Name)]
    return names if len(names) == len(parts) else []


class _Cells:
    """Each of a table's values, for each cell of the matrix."""

    def __init__(self, table: Table, outcomes: Mapping[str, Assignment | None], first: str, indexes: list[str]) -> None:
        """An outcome's line, if it has one, binds columns together."""
        self.table, self.first, self.indexes = table, first, indexes
        self.matrices = {name: _side_by_side(table, line) if line else table[name] for name, line in outcomes.items()}
        self.shape, line = self.matrices[first].shape, outcomes[first]
        self.is_wide = line is not None
        columns = line and (None, np.array([each.name for each in _bound_columns(line)]))
        self.margins = columns or table.labels.get(first, (None, None))
        self.positions = np.indices(self.shape).reshape(2, -1)
        self.keys = [_key(table, index, margin) for index, margin in zip(indexes, self.margins, strict=True)]

    def as_table(self) -> CellTable:
        table, count = self.table, self.positions.shape[1]
        names = tuple(dict.fromkeys([*self.indexes, *self.matrices, *table.names]))
        return CellTable(table.source, names, self._load, count, {}, table.conventions, None, self._traits, self._spelt)

    def _is_made(self, name: str) -> bool:
        """Whether it is an index whose labels are the matrix's own, or else its positions."""
        is_index = name in self.indexes
        return is_index and (self.margins[self.indexes.index(name)] is not None or name not in self.table.names)

    def _load(self, name: str) -> Array:
        if self._is_made(name):
            margin, at = self.margins[self.indexes.index(name)], self.positions[self.indexes.index(name)]
            return at + 1.0 if margin is None else margin[at]
        values = self.matrices[name] if name in self.matrices else self.table[name]
        if values.shape == self.shape and (name in self.matrices or not self.is_wide):
            _require_same_labels(self.table, name, self.margins)
            return values.ravel()
        if name in self.matrices:
            raise InputError(f"'{name}' and '{self.first}' are matrices of different shapes")
        return values[self._places(name)] if values.ndim else values

    def _traits(self, name: str) -> Traits:
        if self._is_made(name) and (margin := self.margins[self.indexes.index(name)]) is not None:
            return Traits(tuple(dict.fromkeys(margin.tolist())))
        return Traits() if self._is_made(name) or name not in self.table.names else self.table.traits(name)

    def _spelt(self, name: str) -> Array | None:
        is_column = not (self._is_made(name) or name in self.matrices) and self.table[name].ndim == 1
        return cells[self._places(name)] if is_column and (cells := self.table.spelt(name)) is not None else None

    def _places(self, name: str) -> Array | slice:
        """For each cell, its place in a value that runs along one side. Any other value stays whole."""
        indexes, size = self.indexes, len(self.table[name])
        lengths = [own if key is None else len(key) for own, key in zip(self.shape, self.keys, strict=True)]
        axes = [indexes.index(name)] if name in indexes else [0] if self.is_wide else [0, 1]
        if not (axes := [axis for axis in axes if size == lengths[axis]]):
            if name in indexes:
                raise InputError(f"'{name}' is not as long as its side of '{self.first}'", "are the indexes swapped?")
            return slice(None)
        if axes[1:]:
            message = f"'{name}' could belong to each {indexes[0]} or to each {indexes[1]}, as there are {size} of both"
            raise InputError(message, "give it as a matrix of the same shape.")
        key, margin, at = self.keys[axes[0]], self.margins[axes[0]], np.asarray(self.positions[axes[0]])
        if key is None or margin is None:
            return at
        places = {label: place for place, label in enumerate(key.tolist())}
        return np.array([places[label] for label in margin.tolist()])[at]


def _side_by_side(table: Table, line: Assignment) -> Array:
    for name, span in (columns := _bound_columns(line)):
        if name not in table.names or table[name].shape != (table.row_count,):
            raise SpecError(f"'{name}' is not a column of the data", span)
        if (table[name].dtype.kind == "U") != (table[columns[0].name].dtype.kind == "U"):
            raise SpecError("of these columns, some are text and some are numbers", span)
    return np.column_stack([table[name] for name, _ in columns])


def _key(table: Table, index: str, labels: Array | None) -> Array | None:
    """The column that holds a side's labels. Values that are as long are matched by it, and not by position."""
    if labels is None:
        return None
    for name in sorted(table.names, key=lambda name: name != index):
        with suppress(InputError):
            is_candidate = table[name].ndim == 1 and (name == index or table[name].dtype.kind == "U")
            if is_candidate and np.isin(labels, cells := as_text(table, name)).all() and len(set(cells)) == len(cells):
                return cells
        if name == index and table[name].ndim == 1:
            lacking = np.setdiff1d(labels, as_text(table, name))
            fault = f"lacks '{lacking[0]}', which the matrix has" if len(lacking) else "repeats a label"
            raise InputError(f"the column '{index}' {fault}")
    return None


def _require_same_labels(table: Table, name: str, margins: tuple[Array | None, Array | None]) -> None:
    for own, shared in zip(table.labels.get(name, (None, None)), margins, strict=True):
        if own is not None and shared is not None and (own != shared).any():
            raise InputError(f"'{name}' has other labels than the outcome's matrix, or has them in another order")
