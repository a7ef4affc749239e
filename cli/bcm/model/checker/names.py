"""Finding what a name stands for: a definition in the spec, or a value of the table."""

import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache

from bcm.errors import closest, did_you_mean, listing
from bcm.language import syntax
from bcm.language.source import Span, SpecError
from bcm.model.arguments import Kind
from bcm.model.binding.levels import number_in
from bcm.model.checker.expressions import ExpressionChecker
from bcm.model.checker.format_1_calls import format_1_call
from bcm.model.checker.roles import BUILT_IN, Roles
from bcm.model.checker.shapes import Shapes
from bcm.model.functions.record import Function
from bcm.model.graph.editor import key_for
from bcm.model.graph.expressions import ROWS, Column, Dim, Dims, Expr, Literal, Origin, Ref
from bcm.model.graph.model import Extent, reference
from bcm.model.graph.nodes import Data
from bcm.tables.saved import has_traits, is_format_1
from bcm.tables.spelling import tidy
from bcm.tables.table import Table

_SELF_HINT = "is another name meant here? Only a column can be redefined from itself; for its past, write lag(...)."


class Scope(ExpressionChecker):
    """Defines each name when it is first needed, which leaves `nodes` in order of dependency."""

    def __init__(self, roles: Roles, table: Table, shapes: Shapes) -> None:
        super().__init__(table, shapes)
        self.roles = roles
        self.notes: list[str] = []
        self._defining: list[str] = []
        self._before_lag = 0
        """How many of the names being defined were begun outside the innermost lag."""
        self._failed: dict[str, SpecError] = {}
        self._alike: dict[str, list[str]] = {}
        for column in table.names:
            self._alike.setdefault(folded(column), []).append(column)

    @abstractmethod
    def define(self, name: syntax.Name) -> None:
        """Add the node of a name that the spec assigns, or gives a prior."""

    @abstractmethod
    def unfinished(self, name: syntax.Name) -> Expr:
        """What stands for a name within a lag in its own definition."""

    @contextmanager
    def looking_back(self) -> Iterator[None]:
        """Within a lag, the names that are being defined may be used."""
        outer, self._before_lag = self._before_lag, len(self._defining)
        try:
            yield
        finally:
            self._before_lag = outer

    def knows(self, name: str) -> bool:
        return name in self.roles.assigned or name in self.roles.sampled or name in self.table.names

    def _typed(self, node: syntax.Expression) -> Expr:
        if isinstance(node, syntax.Text) and has_traits(self.table):  # as the table's cells were
            node = node._replace(value=tidy(node.value))
        if isinstance(node, syntax.Call) and is_format_1(self.table):
            return format_1_call(self, node) or super()._typed(node)
        return super()._typed(node)

    def apply(self, function: Function, operands: Sequence[Expr], span: Span) -> Expr:
        if function.name == "t" or (function.name == "%*%" and len(operands[1].dims) < 2):
            self.note_matrix(operands[0])
        return super().apply(function, operands, span)

    def lookup(self, name: syntax.Name) -> Expr:
        is_own_source = self._defining[-1:] == [name.name] and name.name in self.roles.assigned
        if is_own_source and (column := self.column_named(name.name)):
            return self._column(column, name, is_redefined=True)
        if name.name in self.roles.assigned or (name.name in self.roles.sampled and not self.is_column(name.name)):
            if name.name not in self.nodes and self._is_begun(name.name):
                return self.unfinished(name)
            if name.name not in self.nodes:
                self._define_once(name)
            return reference(self.nodes[name.name], name.span)
        if name.name in BUILT_IN and name.name not in self.table.names:
            kind: Kind = "logical" if name.name in ("TRUE", "FALSE") else "number"
            return Literal(name.span, (), BUILT_IN[name.name], kind=kind)
        if column := self.column_named(name.name):
            return self._column(column, name)
        raise SpecError(f"'{name.name}' is neither a column nor a parameter", name.span, self._hint(name.name))

    def source_column(self, column: str, named_by: Expr, span: Span) -> Expr:
        """The table's column, whatever the spec means by that name. A numeral is that number."""
        if found := self.column_named(column):
            return self._column(found, syntax.Name(column, span), is_redefined=column in self.roles.assigned)
        if (number := number_in(column)) is not None:
            return Literal(span, (), number)
        hint = f"name one with --set {named_by.name}=COLUMN: " if isinstance(named_by, Ref) else ""
        hint += did_you_mean(column, self.table.names, "columns")
        raise SpecError(f"the data has no column '{column}'", span, hint)

    def unwind(self, mistake: SpecError) -> None:
        """The definitions that a mistake cut short are not tried again."""
        self._failed |= dict.fromkeys(self._defining, mistake)
        self._defining.clear()
        self.depth = 0

    def is_column(self, name: str) -> bool:
        """Whether the left of a `~` is a column. One that nothing uses could only be a misspelt outcome."""
        return name in self.table.names or (name not in self.roles.used and bool(self.column_named(name)))

    def column_named(self, name: str) -> str | None:
        if name in self.table.names:
            return name
        alike = self._alike.get(folded(name), [])
        # Beside a column `A` that the spec names exactly, `a` is a parameter whose prior was forgotten.
        if len(alike) != 1 or alike[0] in self.roles.used or alike[0] in self.roles.sampled:
            return None
        return alike[0]

    def _is_begun(self, name: str) -> bool:
        """Whether its line, which it may share with other names, was begun outside a lag."""
        beside = (each.name for line in self.roles.sampled.get(name, ()) for each in line.target.names)
        begun = set(self._defining[: self._before_lag])
        return bool(begun) and not begun.isdisjoint([name, *beside])

    def _define_once(self, name: syntax.Name) -> None:
        if name.name in self._failed:
            raise self._failed[name.name].with_traceback(None)
        if name.name in self._defining:
            cycle = [*self._defining[self._defining.index(name.name) :], name.name]
            hint = f"{cycle[0]} needs {', which needs '.join(cycle[1:])}."
            raise SpecError(f"'{name.name}' depends on itself", name.span, hint if cycle[2:] else _SELF_HINT)
        self._defining.append(name.name)
        with self.naming({}):
            self.define(name)
        self._defining.pop()

    def _column(self, column: str, name: syntax.Name, is_redefined: bool = False) -> Expr:
        spelt = name.name
        origin = Origin("source", spelt, of=spelt) if is_redefined else None
        key = key_for(origin) if origin else spelt
        if key not in self.nodes:
            if column != spelt:
                self.notes.append(f"'{spelt}' is taken to be the column '{column}'")
            is_text = self.table[column].dtype.kind == "U" or (column, "label") in self.shapes.uses
            kind: Kind = "text" if is_text else "number"
            expr = Column(name.span, self._column_dims(column, name), column, kind=kind)
            for axis, dim in enumerate(expr.dims):
                self.shapes.measure(dim, Extent("axis", expr, axis))
            self.nodes[key] = Data(key, expr, name.span, origin)
        return reference(self.nodes[key], name.span)

    def _column_dims(self, column: str, name: syntax.Name) -> Dims:
        shape = self.table[column].shape + (1,) * ((column, "matrix") in self.shapes.uses)
        if len(shape) > 2:
            raise SpecError(f"'{column}' has {len(shape)} dimensions, and two is the most", name.span)
        own = self.shapes.current(Dim("loose", column, -1))
        if len(shape) == 2 and shape[0] == shape[1]:
            return own, own
        first = ROWS if shape[:1] == (self._row_count,) and column not in self.table.labels else own
        return (first, self.shapes.current(Dim("columns", column)))[: len(shape)]

    @cached_property
    def _row_count(self) -> int | None:
        """Where the data's values differ in length, that of a column behind the outcomes."""
        if self.table.row_count is not None:
            return self.table.row_count
        pending, seen = sorted(self.roles.sampled, reverse=True), set()
        while pending:
            name = pending.pop()
            if name in self.table.names and self.table[name].ndim:
                return len(self.table[name])
            if name in self.roles.assigned and name not in seen:
                seen.add(name)
                pending += [used.name for used in syntax.names_in(self.roles.assigned[name].value)]
        return None

    def _hint(self, name: str) -> str:
        prior = "If it is a parameter, give it a prior."
        if likely := closest(name, [*self.roles.assigned, *self.roles.sampled, *self.table.names]):
            return f"did you mean {'the column ' * (likely in self.table.names)}'{likely}'? {prior}"
        if not self.table.names:
            return f"if it is a column, name the data with data(...) or --data. {prior}"
        return f"if it is a parameter, give it a prior. The columns are {listing(self.table.names, most=12)}."


@lru_cache(maxsize=4096)
def folded(name: str) -> str:
    return re.sub(r"[\s._]+", "_", tidy(name)).casefold()
