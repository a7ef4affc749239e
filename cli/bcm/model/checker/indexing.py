"""What square brackets mean: levels of an index, elements, and subsets."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from bcm.errors import counted
from bcm.language import syntax
from bcm.language.source import Source, Span, SpecError
from bcm.model import graph
from bcm.model.checker.roles import ROW_INDEX
from bcm.model.checker.shapes import Shapes
from bcm.model.functions.summaries import SUBSET
from bcm.model.graph import ROWS, Apply, Codes, Dim, Expr, Extent, Gather, Literal, Node, PerLevel, Ref, RowNumber
from bcm.model.notation import written
from bcm.tables.table import Table

DATA_ONLY = "use a column or a constant here."


class Indexer(ABC):
    """The base of the checker. Each class built on it adds one layer: kinds, calls, names, factors, statements."""

    def __init__(self, table: Table, shapes: Shapes) -> None:
        self.table = table
        self.shapes = shapes
        self.nodes: dict[str, Node] = {}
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

    def definition(self, expr: Expr) -> Expr:
        is_unfinished = isinstance(expr, Ref) and expr.name not in self.nodes  # within its own custom prior
        return expr if is_unfinished else graph.definition(self.nodes, expr)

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
        name, first = base.span.text, chosen.get(0)
        if len(indices) == 1 and isinstance(first, Literal) and first.kind == "number" and span.source == self.source:
            self.shapes.note_numbered(base, first)
        if not base.dims:
            hint = f"to have one for each group, write its prior as {span.text} ~ ..."
            by_group = not base.is_data and any(index.dims for index in chosen.values())
            raise SpecError(f"'{name}' is a single value, so it has no index", span, hint if by_group else "remove it.")
        if len(indices) > len(base.dims):
            hint = "give it the same indexes here as on the line that defines it."
            raise SpecError(f"'{name}' has {counted(len(base.dims), 'dimension')}, not {len(indices)}", span, hint)
        if base.is_data and len(base.dims) == 1 and chosen[0].kind == "logical":
            return self._subset(base, chosen[0], span)
        return self.gather(base, chosen, span)

    def gather(self, base: Expr, chosen: Mapping[int, Expr], span: Span) -> Expr:
        codes = {}
        for axis, index in chosen.items():
            among = base.dims[axis]
            if among == ROWS and index.dims:
                if isinstance(self.definition(index), RowNumber):
                    continue
                hint = f"write {base.span.text} alone."
                raise SpecError(f"'{base.span.text}' already has one value per row", span, hint)
            if index.dims and index.dims[0].kind != "loose" and among.kind in ("levels", "loose"):
                self._share_levels(self.levels_of(index), among)
            codes[axis] = Codes(index.span, index.dims, among, operands=(self._usable(index),))
        if not codes:
            return base
        mapped = [index for index in codes.values() if index.dims]
        for index in mapped:
            self.shapes.require_same(index.dims[0], mapped[0].dims[0], index, mapped[0])
        kept = tuple(dim for axis, dim in enumerate(base.dims) if axis not in codes)
        dims = (mapped[0].dims if mapped else ()) + kept
        return Gather(span, dims, tuple(codes), operands=(base, *codes.values()), kind=base.kind)

    def levels_of(self, index: Expr) -> Dim:
        name = written(self._usable(index))
        dim = self.shapes.current(Dim("levels", f"as.integer({name})" if isinstance(index, Codes) else name))
        declared = self.declared_levels(index)
        self.shapes.measure(dim, Extent("labels", declared) if declared else Extent("levels", index))
        return dim

    def declared_levels(self, index: Expr) -> Expr | None:
        source = self.definition(index)
        return source.operands[1] if isinstance(source, Apply) and source.function.name == "factor" else None

    def codes_of(self, index: Expr, span: Span) -> Codes:
        return Codes(span, index.dims, self.levels_of(index), operands=(index,))

    def require_order(self, value: Expr) -> Expr:
        """For an ordered use of a column: numbers have an order, and text needs a declared one."""
        if value.kind == "text" and not self.declared_levels(value):
            hint = f'declare it: {value.span.text} <- factor({value.span.text}, levels = c("low", "high"))'
            raise SpecError(f"'{value.span.text}' is text, and its order is not known", value.span, hint)
        return value

    def per_level(self, expr: Expr, index: Expr) -> Expr:
        """On the right of `a[g] ~`, what varies by row is taken once for each level of `g`."""
        rows, levels = index.dims[0], self.levels_of(index)
        if rows not in expr.dims:
            return expr
        dims = tuple(levels if dim == rows else dim for dim in expr.dims)
        if isinstance(expr, Gather):
            base, *codes = expr.operands
            if dims == base.dims and [written(code) for code in codes] == [written(index)]:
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

    def _usable(self, index: Expr) -> Expr:
        if not index.is_data:
            raise SpecError("an index must be data, and this depends on a parameter", index.span, DATA_ONLY)
        if len(index.dims) > 1:
            raise SpecError("an index is one column, and this is a matrix", index.span)
        return index

    def _subset(self, base: Expr, condition: Expr, span: Span) -> Expr:
        (values, condition), _, _ = self.shapes.conform(SUBSET.arguments, [base, self._usable(condition)], span)
        dim = self.shapes.current(Dim("subset", f"the rows with {written(condition)}"))
        result = Apply(span, (dim,), SUBSET, operands=(values, condition), kind=base.kind)
        self.shapes.measure(dim, Extent("axis", result))
        return result
