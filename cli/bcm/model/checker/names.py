"""Finding what a name stands for: a definition in the spec, or a value of the table."""

import re
from abc import abstractmethod

from bcm.errors import closest, listing
from bcm.language import syntax
from bcm.language.source import SpecError
from bcm.model.checker.expressions import ExpressionChecker
from bcm.model.checker.roles import BUILT_IN, Roles
from bcm.model.checker.shapes import Shapes
from bcm.model.graph import ROWS, Column, Data, Dim, Dims, Expr, Extent, Literal, reference
from bcm.model.notation import SOURCE_MARK
from bcm.tables.table import Table

MAX_CHAIN = 100


class Scope(ExpressionChecker):
    """Defines each name when it is first needed, which leaves `nodes` in order of dependency."""

    def __init__(self, roles: Roles, table: Table, shapes: Shapes) -> None:
        super().__init__(table, shapes)
        self.roles = roles
        self.notes: list[str] = []
        self._defining: list[str] = []

    @abstractmethod
    def define(self, name: syntax.Name) -> None:
        """Add the node of a name that the spec assigns, or gives a prior."""

    def knows(self, name: str) -> bool:
        return name in self.roles.assigned or name in self.roles.sampled or name in self.table.names

    def lookup(self, name: syntax.Name) -> Expr:
        is_own_source = self._defining[-1:] == [name.name] and name.name in self.roles.assigned
        if is_own_source and (column := self.column_named(name.name)):
            return self._column(column, name)
        if name.name in self.roles.assigned or (name.name in self.roles.sampled and not self.is_column(name.name)):
            if name.name not in self.nodes:
                self._define_once(name)
            return reference(self.nodes[name.name], name.span)
        if name.name in BUILT_IN and name.name not in self.table.names:
            kind = "logical" if name.name in ("TRUE", "FALSE") else "number"
            return Literal(name.span, (), BUILT_IN[name.name], kind=kind)  # type: ignore[arg-type]
        if column := self.column_named(name.name):
            return self._column(column, name)
        raise SpecError(f"'{name.name}' is neither a column nor a parameter", name.span, self._hint(name.name))

    def is_column(self, name: str) -> bool:
        """Whether the left of a `~` is a column. One that nothing uses could only be a misspelt outcome."""
        return name in self.table.names or (name not in self.roles.used and bool(self.column_named(name)))

    def column_named(self, name: str) -> str | None:
        if name in self.table.names:
            return name
        alike = [column for column in self.table.names if folded(column) == folded(name)]
        # Beside a column `A` that the spec names exactly, `a` is a parameter whose prior was forgotten.
        if len(alike) != 1 or alike[0] in self.roles.used or alike[0] in self.roles.sampled:
            return None
        return alike[0]

    def _define_once(self, name: syntax.Name) -> None:
        if name.name in self._defining:
            cycle = [*self._defining[self._defining.index(name.name) :], name.name]
            raise SpecError(f"'{name.name}' depends on itself", name.span, " needs ".join(cycle) + ".")
        if len(self._defining) > MAX_CHAIN:
            raise SpecError(f"definitions may build on each other at most {MAX_CHAIN} deep", name.span)
        self._defining.append(name.name)
        outer, self.locals = self.locals, {}
        self.define(name)
        self.locals = outer
        self._defining.pop()

    def _column(self, column: str, name: syntax.Name) -> Expr:
        spelt = name.name
        is_redefined = spelt in self.roles.assigned
        key = spelt + SOURCE_MARK if is_redefined else spelt
        if key not in self.nodes:
            if column != spelt:
                self.notes.append(f"'{spelt}' is taken to be the column '{column}'")
            kind = "text" if self.table[column].dtype.kind == "U" else "number"
            expr = Column(name.span, self._column_dims(column, name), column, kind=kind)  # type: ignore[arg-type]
            for axis, dim in enumerate(expr.dims):
                self.shapes.measure(dim, Extent("axis", expr, axis))
            self.nodes[key] = Data(key, expr, name.span)
        return reference(self.nodes[key], name.span)

    def _column_dims(self, column: str, name: syntax.Name) -> Dims:
        shape = self.table[column].shape
        if len(shape) > 2:
            raise SpecError(f"'{column}' has {len(shape)} dimensions, and two is the most", name.span)
        own = self.shapes.current(Dim("loose", column, -1))
        if len(shape) == 2 and shape[0] == shape[1]:
            return own, own
        first = ROWS if shape[:1] == (self.table.row_count,) and column not in self.table.labels else own
        return (first, self.shapes.current(Dim("columns", column)))[: len(shape)]

    def _hint(self, name: str) -> str:
        prior = "If it is a parameter, give it a prior."
        if likely := closest(name, [*self.roles.assigned, *self.roles.sampled, *self.table.names]):
            return f"did you mean {'the column ' * (likely in self.table.names)}'{likely}'? {prior}"
        if not self.table.names:
            return f"if it is a column, name the data with data(...) or --data. {prior}"
        return f"{prior} The columns are {listing(self.table.names, most=12)}."


def folded(name: str) -> str:
    return re.sub(r"[\s._]+", "_", name.strip()).casefold()
