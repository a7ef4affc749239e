"""What the numbers of a column are called: dates, value labels, or the file's own spelling."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from bcm.model.binding.levels import date_texts, level_text, number_text
from bcm.model.functions.categories import KEEPS_CELLS
from bcm.model.graph.expressions import Column, Expr, is_call
from bcm.model.graph.model import Model, definition
from bcm.model.graph.nodes import Node
from bcm.numerics.arrays import Array
from bcm.tables.saved import has_traits
from bcm.tables.table import Table

_WHOLE = re.compile(r"-?[0-9]+(\.0*)?")


@dataclass(frozen=True)
class Spelling:
    """Called with a number, it gives the label."""

    labels: Mapping[float, str] = field(default_factory=dict)
    is_date: bool | None = False
    """None where the fit that holds the column does not say."""

    def __call__(self, number: float) -> str:
        if self.is_date:
            return str(date_texts(np.array([number]))[0])
        return self.labels.get(number) or (level_text if self.is_date is False else number_text)(number)

    def number_called(self, label: str) -> float | None:
        return next((number for number, own in self.labels.items() if own == label), None)


def cells_from(nodes: Mapping[str, Node], expr: Expr) -> Expr:
    """The expression whose cells these are, unchanged."""
    source = definition(nodes, expr)
    while is_call(source, *KEEPS_CELLS):
        source = definition(nodes, source.operands[0])
    return source


def index_columns(model: Model) -> set[str]:
    """Those whose cells name levels."""
    indexes = (expr for extents in model.extents.values() for by, expr, _ in extents if by in ("levels", "labels"))
    return {source.name for expr in indexes if isinstance(source := cells_from(model.nodes, expr), Column)}


def spelling_of(table: Table, source: Expr, indexes: Collection[str] = ()) -> Spelling:
    """Of what `cells_from` gives. How a text file spells a number matters only in the columns that are `indexes`."""
    if not has_traits(table):
        return Spelling(is_date=None)
    if not isinstance(source, Column) or source.kind == "text":
        return Spelling(is_date=is_call(source, "as.Date"))
    traits = table.traits(source.name)
    if traits.time or not (traits.levels or source.name in indexes):
        return Spelling(is_date=bool(traits.time))
    return Spelling({number: label for label, number in _pairs(table, source.name)})


def has_merged_labels(table: Table, column: str) -> bool:
    """Whether two spellings, such as 1.1 and 1.10, share a number."""
    numbers = [number for _, number in _pairs(table, column)]
    return len(set(numbers)) < len(numbers)


def as_text(table: Table, column: str, known: Collection[str] = ()) -> Array:
    """Each cell as a label. Whole numbers written 1.0, 2.0 are 1 and 2, unless such a label is `known`."""
    values = table[column]
    if values.dtype.kind == "U":
        return values
    if table.traits(column).time:
        return date_texts(values)
    if (spelt := table.spelt(column)) is not None and (_pairs(table, column) or np.isin(spelt, list(known)).any()):
        return spelt
    distinct, inverse = np.unique(values, return_inverse=True)
    return np.array(["" if cell != cell else level_text(cell) for cell in distinct.tolist()], dtype=str)[inverse]


def _pairs(table: Table, column: str) -> list[tuple[str, float]]:
    """Each distinct label with its number. A label that several numbers share gets the number added."""
    if table[column].dtype.kind == "U" or (spelt := table.spelt(column)) is None:
        return []
    if column not in table.labelled_numbers:
        table.labelled_numbers[column] = _distinct_pairs(spelt, table[column], bool(table.traits(column).levels))
    return table.labelled_numbers[column]


def _distinct_pairs(spelt: Array, values: Array, has_levels: bool) -> list[tuple[str, float]]:
    pairs = {pair for pair in set(zip(spelt.ravel().tolist(), values.ravel().tolist(), strict=True)) if pair[0]}
    numbers = dict(pairs)
    if len(set(numbers.values())) == len(pairs) and all(map(_WHOLE.fullmatch, numbers)) and not has_levels:
        return []
    shared = {label for label, number in pairs if numbers[label] != number}
    return sorted((f"{label} ({number_text(x)})" if label in shared else label, x) for label, x in pairs)
