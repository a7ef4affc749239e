"""The levels of an index or a factor, and their order."""

import numpy as np

from bcm.language.source import Span, SpecError
from bcm.model.binding.cell_labels import cells_from, has_merged_labels
from bcm.model.binding.levels import collation_key
from bcm.model.checker.shapes import Shapes
from bcm.model.functions.categories import AS_FACTOR, KEEPS_CELLS, LEVELS_AMONG, SORTED_LEVELS, is_numeral
from bcm.model.functions.record import Function
from bcm.model.graph.expressions import Apply, Codes, Column, Computed, Dim, Expr, Gather, Ref
from bcm.model.graph.model import Extent, definition
from bcm.model.graph.nodes import Node
from bcm.model.graph.notation import written
from bcm.tables.saved import is_format_1, with_names
from bcm.tables.table import Table

DATA_ONLY = "use a column or a constant here."


class LevelChecker:
    """The base of the checker. Each class built on it adds one layer: indexes, kinds, calls, names, statements."""

    def __init__(self, table: Table, shapes: Shapes) -> None:
        self.table = table
        self.shapes = shapes
        self.nodes: dict[str, Node] = {}
        self.called_ordered: dict[Expr, bool] = {}
        """The factors of which the spec says whether they are ordered."""

    def definition(self, expr: Expr) -> Expr:
        is_unfinished = isinstance(expr, Ref) and expr.name not in self.nodes  # within its own custom prior
        return expr if is_unfinished else definition(self.nodes, expr)

    def levels_of(self, index: Expr) -> Dim:
        """Those that were declared, or else those that occur."""
        bare = self.as_index(index)
        name = written(bare)
        dim = self.shapes.current(Dim("levels", f"as.integer({name})" if isinstance(bare, Codes) else name))
        order = self.stated_order(index)
        if order and self._keeps_unused(index):
            self.shapes.measure(dim, Extent("labels", order))
            return dim
        self.shapes.measure(dim, Extent("levels", bare))
        if order:
            self.shapes.measure(dim, Extent("order", order))
        return dim

    def stated_order(self, value: Expr) -> Expr | None:
        """The levels of a factor, or a column's value labels."""
        return self.factor_levels(value) or self._file_levels(self._factor_behind(value))

    def codes_of(self, index: Expr, span: Span) -> Codes:
        return Codes(span, index.dims, self.levels_of(index), operands=(self.as_index(index),))

    def factor_codes(self, value: Expr, span: Span) -> Codes:
        """As R numbers a factor's levels, unused ones included. What is no factor is made one."""
        bare = self.as_index(value)
        dim = Dim("levels", written(value), site=1)
        self.shapes.measure(dim, Extent("labels", self.sorted_levels(value)))
        return Codes(span, value.dims, dim, operands=(bare,))

    def sorted_levels(self, value: Expr) -> Expr:
        return self.factor_levels(value) or self._levels(SORTED_LEVELS, value)

    def factor_levels(self, value: Expr) -> Expr | None:
        """All the levels, in order, if it is a factor."""
        source = self._factor_behind(value)
        if isinstance(source, Column):  # numbers with value labels are still numbers
            return self._file_levels(source) if source.kind == "text" or not self._has_labels(source) else None
        if isinstance(source, Apply) and source.function is AS_FACTOR:
            return self._occurring(source.operands[0])
        return source.operands[1] if isinstance(source, Apply) and source.function.name == "factor" else None

    def declared_levels(self, value: Expr) -> Expr | None:
        """The labels of `levels_of`, if it is a factor."""
        levels = self.factor_levels(value)
        return levels if levels is None or self._keeps_unused(value) else self._occurring(value)

    def is_ordered(self, factor: Expr) -> bool:
        """As R's `is.ordered`, without which R does not compare a factor's levels."""
        source = self._factor_behind(factor)
        if isinstance(source, Column):
            return self.table.traits(source.name).ordered
        is_factor = isinstance(source, Apply) and source.function.name in ("factor", "as.factor")
        return self.called_ordered.get(source, is_factor and self.is_ordered(source.operands[0]))

    def require_order(self, value: Expr, keeps_unused: bool = True) -> Expr:
        """For an ordered use of a column: numbers have an order, and text needs one that somebody chose."""
        source = self._factor_behind(value)
        while isinstance(source, Apply) and source.function is AS_FACTOR:
            source = self._factor_behind(source.operands[0])
        if isinstance(source, Column) and self.factor_levels(source) and self._has_chosen_order(source):
            if keeps_unused:
                self.shapes.note_use(source.name, "order")
        elif value.kind == "text" and (isinstance(source, Column) or not self.factor_levels(source)):
            hint = f'declare it: {value.span.text} <- factor({value.span.text}, levels = c("low", "high"))'
            what = "a factor whose levels are merely in alphabetical order" if self.factor_levels(source) else "text"
            raise SpecError(f"'{value.span.text}' is {what}, and its order is not known", value.span, hint)
        return value

    def as_index(self, index: Expr) -> Expr:
        """The cells that say which level each row has."""
        if not index.is_data:
            raise SpecError("an index must be data, and this depends on a parameter", index.span, DATA_ONLY)
        if len(index.dims) > 1:
            raise SpecError("an index is one column, and this is a matrix", index.span)
        self.note_label(index)
        return self.as_index(index.operands[0]) if isinstance(index, Apply) and index.function is AS_FACTOR else index

    def note_label(self, value: Expr) -> None:
        """A column that holds both 1.1 and 1.10 is text, once it is used to tell rows apart."""
        source = cells_from(self.nodes, value) if value.is_data else value
        if isinstance(source, Column) and source.kind != "text" and has_merged_labels(self.table, source.name):
            self.shapes.note_use(source.name, "label")

    def _factor_behind(self, value: Expr) -> Expr:
        source = self.definition(value)
        keeps_cells = isinstance(source, Apply) and source.function.name in KEEPS_CELLS - {"factor", "as.factor"}
        is_element = isinstance(source, Gather) and not source.dims and source.is_data and not is_format_1(self.table)
        return self._factor_behind(source.operands[0]) if keeps_cells or is_element else source

    def _keeps_unused(self, factor: Expr) -> bool:
        source = self._factor_behind(factor)
        if isinstance(source, Column):
            return (source.name, "order") in self.shapes.uses
        return isinstance(source, Apply) and source.function is not AS_FACTOR

    def _has_labels(self, column: Column) -> bool:
        return self.table.traits(column.name).levels is None or self.table.spelt(column.name) is not None

    def _has_chosen_order(self, column: Column) -> bool:
        """R and pandas sort the levels of a factor unless they are told its order."""
        traits = self.table.traits(column.name)
        levels = list(traits.levels or ())
        if with_names(levels) != levels:  # a saved fit passed this test with all the names
            return True
        if traits.ordered or (all(map(is_numeral, levels)) and levels == sorted(levels, key=float)):
            return True
        return levels not in (sorted(levels), sorted(levels, key=collation_key))

    def _file_levels(self, source: Expr) -> Expr | None:
        if not isinstance(source, Column) or not (levels := self.table.traits(source.name).levels):
            return None
        dim = Dim("subset", f"the levels of {source.name}", site=1)
        listed = Computed(source.span, (dim,), f"levels({source.name})", np.array(levels, dtype=str), kind="text")
        return self.shapes.self_measured(listed)

    def _occurring(self, value: Expr) -> Expr:
        order = self.factor_levels(value)
        return self._levels(LEVELS_AMONG, value, order) if order else self._levels(SORTED_LEVELS, value)

    def _levels(self, function: Function, *operands: Expr) -> Expr:
        dim = Dim("subset", f"the levels of {written(operands[0])}", site=1 + len(operands))
        levels = Apply(operands[0].span, (dim,), function, operands=operands, kind=operands[-1].kind)
        return self.shapes.self_measured(levels)
