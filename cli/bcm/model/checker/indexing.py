"""What square brackets mean: levels of an index, elements, and subsets."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from bcm.errors import counted
from bcm.language import syntax
from bcm.language.source import Source, Span, SpecError
from bcm.model.checker.crossing import indexed_by_pair
from bcm.model.checker.hidden_indexes import indexed_by_category, is_hidden, position_of
from bcm.model.checker.levels import LevelChecker
from bcm.model.checker.roles import ROW_INDEX
from bcm.model.checker.shapes import Shapes
from bcm.model.functions import FUNCTIONS
from bcm.model.functions.categories import LEFT_OUT, PICKED
from bcm.model.functions.summaries import SUBSET
from bcm.model.graph.expressions import (
    ROWS,
    Apply,
    Codes,
    Column,
    Computed,
    Dim,
    Expr,
    Gather,
    Literal,
    PerLevel,
    Ref,
    RowNumber,
    Stack,
    is_call,
    is_summary,
)
from bcm.model.graph.model import Extent, reach
from bcm.model.graph.notation import written
from bcm.tables.saved import is_format_1
from bcm.tables.table import Table

_FORMAT_1_SUBSET = SUBSET._replace(compute=lambda values, condition: values[condition == 1])
"""It left out the cells whose condition is missing."""


class Indexer(LevelChecker, ABC):
    def __init__(self, table: Table, shapes: Shapes) -> None:
        super().__init__(table, shapes)
        self.locals: Mapping[str, Expr] = {}
        self.depth = 0
        self.source: Source | None = None
        """That of the spec. An expression from elsewhere, such as a contrast, only reads the model."""

    @abstractmethod
    def check(self, node: syntax.Expression) -> Expr: ...

    @abstractmethod
    def lookup(self, name: syntax.Name) -> Expr: ...

    @abstractmethod
    def knows(self, name: str) -> bool: ...

    @abstractmethod
    def source_column(self, column: str, named_by: Expr, span: Span) -> Expr: ...

    @contextmanager
    def naming(self, names: Mapping[str, Expr]) -> Iterator[None]:
        """These names come before the spec's own for a while."""
        outer, self.locals = self.locals, names
        try:
            yield
        finally:
            self.locals = outer

    def is_explicit_row(self, index: syntax.Expression | None) -> bool:
        """The `i` of `x[i]`, which says nothing that `x` does not."""
        return isinstance(index, syntax.Name) and index.name == ROW_INDEX and not self.knows(ROW_INDEX)

    def index(self, base: Expr, indices: Sequence[syntax.Expression | None], span: Span) -> Expr:
        chosen = {
            axis: self._index_value(node, base, axis)
            for axis, node in enumerate(indices)
            if node and not self.is_explicit_row(node)
        }
        if not chosen:
            return base
        if len(indices) == 2:
            self.note_matrix(base)
        name, first = base.span.text, chosen.get(0)
        if len(indices) == 1 and isinstance(first, Literal) and first.kind == "number" and span.source == self.source:
            self.shapes.note_numbered(base, first)
        if by_row := indexed_by_pair(self, base, chosen, span) or indexed_by_category(self, base, chosen, span):
            return by_row
        if not base.dims:
            hint = f"to have one for each group, write its prior as {span.text} ~ ..."
            by_group = not base.is_data and any(index.dims for index in chosen.values())
            raise SpecError(f"'{name}' is a single value, so it has no index", span, hint if by_group else "remove it.")
        if len(indices) > len(base.dims):
            hint = "give it the same indexes here as on the line that defines it."
            raise SpecError(f"'{name}' has {counted(len(base.dims), 'dimension')}, not {len(indices)}", span, hint)
        if base.is_data and len(base.dims) == 1 and chosen[0].kind == "logical":
            return self._subset(base, chosen[0], span)
        if is_format_1(self.table):  # lists paired off, and X[, 2:3] came out on its side
            return self.gather(base, chosen, span)
        if len(base.dims) == 2:
            if len(chosen) == 2 and self._is_list(chosen[0]) and (self._is_list(chosen[1]) or self._negated(chosen[1])):
                return self._crossed(base, chosen, span)
            self._check_matrix_indices(base, chosen, len(indices), span)
        last = len(base.dims) - 1
        picked = self._picked(base, chosen[last], span) if base.is_data and list(chosen) == [last] else None
        result = picked or self.gather(base, chosen, span)
        if not picked and len(result.dims) == 2 and list(chosen) == [1] and self._is_list(chosen[1]):
            # A gather puts the index's axis first, and the chosen columns must stay columns.
            return Apply(span, result.dims[::-1], FUNCTIONS["t"], operands=(result,), kind=result.kind)
        return result

    def note_matrix(self, value: Expr) -> None:
        """A matrix of one column is a column, unless it is used as only a matrix can be."""
        source = self.definition(value)
        if isinstance(source, Column) and len(source.dims) == 1 and self.table.traits(source.name).was_matrix:
            self.shapes.note_use(source.name, "matrix")

    def gather(self, base: Expr, chosen: Mapping[int, Expr], span: Span) -> Expr:
        codes: dict[int, Expr] = {}
        for axis, index in chosen.items():
            among = base.dims[axis]
            if is_hidden(self, index):
                codes[axis] = position_of(self, index, base, among)
                continue
            if among == ROWS and index.dims:
                if isinstance(self.definition(index), RowNumber):
                    continue
                subset = f", or for some rows {base.span.text}[{index.span.text} == 1]"
                is_subset = base.is_data and len(base.dims) == 1 and index.dims == (ROWS,) and index.kind == "number"
                hint = f"write {base.span.text} alone{subset * is_subset}."
                raise SpecError(f"'{base.span.text}' already has one value per row", span, hint)
            if base.is_data and among.kind == "loose" and self._goes_by_codes(among, index):
                codes[axis] = Codes(index.span, index.dims, among, operands=(self.factor_codes(index, index.span),))
                continue
            if index.dims and index.dims[0].kind != "loose" and among.kind in ("levels", "loose"):
                self._share_levels(self.levels_of(index), among)
            codes[axis] = Codes(index.span, index.dims, among, operands=(self.as_index(index),))
        if not codes:
            return base
        mapped = [index for index in codes.values() if index.dims]
        for index in mapped:
            self.shapes.require_same(index.dims[0], mapped[0].dims[0], index, mapped[0])
        kept = tuple(dim for axis, dim in enumerate(base.dims) if axis not in codes)
        dims = (mapped[0].dims if mapped else ()) + kept
        return Gather(span, dims, tuple(codes), operands=(base, *codes.values()), kind=base.kind)

    def per_level(self, expr: Expr, index: Expr) -> Expr:
        """On the right of `a[g] ~`, what varies by row is taken once for each level of `g`."""
        rows, levels = index.dims[0], self.levels_of(index)
        if rows not in expr.dims:
            return expr
        dims = tuple(levels if dim == rows else dim for dim in expr.dims)
        if isinstance(expr, Gather):
            base, *codes = expr.operands
            if dims == base.dims and [written(code) for code in codes] == [written(self.as_index(index))]:
                return base
        if expr.is_data:
            return PerLevel(expr.span, dims, operands=(expr, self.codes_of(index, index.span)), kind=expr.kind)
        source = self.definition(expr)
        if isinstance(source, Ref):
            raise SpecError(f"'{expr.span.text}' has one value per row, not one per {levels}", expr.span)
        if source is not expr:
            return self.per_level(source, index)
        return replace(expr, dims=dims, operands=tuple(self.per_level(e, index) for e in expr.operands))

    def _index_value(self, node: syntax.Expression, base: Expr, axis: int) -> Expr:
        by_levels = axis < len(base.dims) and base.dims[axis].kind == "levels"
        is_foreign = node.span.source != self.source
        if by_levels and is_foreign and isinstance(node, syntax.Name) and not self.knows(node.name):
            node = syntax.Text(node.name, node.span)  # a contrast may write `a[Adelie]`, as tables do
        return self.check(node)

    def _share_levels(self, levels: Dim, among: Dim) -> None:
        if among.kind == "loose":
            self.shapes.merge(among, levels)
        self.shapes.merge(levels, among)

    def _goes_by_codes(self, among: Dim, index: Expr) -> bool:
        """As in R's `levels(f)[f]`. A value of the table is matched with a factor's labels instead."""
        extents = self.shapes.extents.get(among, ())
        is_tabled = any(extent.by == "labels" or isinstance(extent.expr, Column) for extent in extents)
        return bool(self.factor_levels(index)) and not is_tabled and not is_format_1(self.table)

    def _is_list(self, index: Expr) -> bool:
        """Written out in the spec, as `1:2` is."""
        if len(index.dims) != 1 or index.dims[0].kind != "loose" or not index.is_data:
            return False
        return not any(isinstance(part, Column) for part in reach(self.nodes, [index], is_summary))

    def _crossed(self, base: Expr, chosen: Mapping[int, Expr], span: Span) -> Expr:
        """Two columns as indexes pair off, but two lists choose rows and columns."""
        picked = self._picked(self.gather(base, {0: chosen[0]}, span), chosen[1], span) if base.is_data else None
        if picked is None:
            raise SpecError("a block cannot be taken from this matrix", span, "take a row, a column or a cell.")
        return picked

    def _check_matrix_indices(self, base: Expr, chosen: Mapping[int, Expr], written_count: int, span: Span) -> None:
        if not base.is_data:
            return
        if written_count == 1 and not chosen[0].dims:
            hint = f"for a row write {base.span.text}[{chosen[0].span.text}, ], and for a cell give its column too."
            raise SpecError("one index counts a matrix's cells in R, and would be a row here", span, hint)
        for axis, index in chosen.items():
            if index.kind == "logical" and base.dims[axis].kind != "levels":
                hint = "choose them by their numbers or names, and the table's rows with filter(...)."
                raise SpecError("a condition cannot choose the rows or columns of a matrix", index.span, hint)

    def _picked(self, base: Expr, index: Expr, span: Span) -> Expr | None:
        """`X[, 2:3]`, `X[, -1]` and `v[-1]`: some of the last axis, chosen by constants."""
        among, omitted = base.dims[-1], self._negated(index)
        is_list = len(base.dims) == 2 and len(index.dims) == 1 and index.dims[0].kind == "loose"
        if among.kind in ("rows", "levels") or not (omitted or is_list) or ROWS in index.dims:
            return None
        index = self.as_index(omitted or index)
        positions = Codes(index.span, index.dims, among, operands=(index,))
        dim = self.shapes.current(Dim("columns", span.text)) if len(base.dims) == 2 else self.shapes.loose(span)

        def pick(values: Expr) -> Expr:
            function, dims = LEFT_OUT if omitted else PICKED, (*values.dims[:-1], dim)
            return Apply(span, dims, function, operands=(values, positions), kind=values.kind)

        result = self.shapes.self_measured(pick(base))
        source = self.definition(base)
        names = self.table.labels.get(source.name, (None, None))[1] if isinstance(source, Column) else None
        if names is not None and len(base.dims) == 2 and dim.kind == "columns":
            self.shapes.measure(dim, Extent("labels", pick(Computed(span, (among,), "names", names, kind="text"))))
        return result

    def _negated(self, index: Expr) -> Expr | None:
        """The 1 of `-1`, and the `c(1, 2)` of `c(-1, -2)`."""
        source = self.definition(index)
        if isinstance(source, Stack) and all(parts := [self._negated(each) for each in source.operands]):
            return replace(source, operands=tuple(filter(None, parts)))
        return source.operands[0] if is_call(source, "negate") else None

    def _subset(self, base: Expr, condition: Expr, span: Span) -> Expr:
        (values, condition), _, _ = self.shapes.conform(SUBSET.arguments, [base, self.as_index(condition)], span)
        dim = self.shapes.current(Dim("subset", f"the rows with {written(condition)}"))
        function = _FORMAT_1_SUBSET if is_format_1(self.table) else SUBSET
        return self.shapes.self_measured(Apply(span, (dim,), function, operands=(values, condition), kind=base.kind))
