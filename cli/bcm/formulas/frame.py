"""The variables of a formula in the rows that are fitted. The spec's own checker says what each means."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from bcm.errors import counted, did_you_mean, listing
from bcm.formulas.notation import FACTOR, code, label, plain, quoted
from bcm.formulas.parsing import called, is_call, matched, needed, operands, word
from bcm.language.expressions import PRECEDENCE
from bcm.language.parser import parse
from bcm.language.source import Source, Span, SpecError
from bcm.language.syntax import Assignment, Call, Expression, Name, Number, Spec, Text, names_in
from bcm.model.binding.bound import Bound, bind
from bcm.model.binding.levels import number_text
from bcm.model.checker import built
from bcm.model.checker.applying import taken
from bcm.model.checker.builder import GraphBuilder
from bcm.model.checker.names import folded
from bcm.model.checker.roles import BUILT_IN, assign_roles
from bcm.model.functions.elementwise import is_missing
from bcm.model.functions.intervals import EVEN_BREAKS
from bcm.model.graph.expressions import ROWS, Apply, Codes, Column, Expr
from bcm.model.graph.notation import as_written
from bcm.numerics.arrays import Array
from bcm.tables.table import Table, unit_advice, why_text

_ASKED = "`"
"""A name that no spec can hold."""
_SUMMARIES = ("mean", "median", "sd", "var", "min", "max", "sum", "quantile")
_MAKES_FACTOR = ("factor", "as.factor", "ordered", "droplevels")
_MOST_LIKELY_LEVELS = 8
"""A chosen limit, up to which such labels as 1, 2 and 3+ are likelier than a measurement with a slip in it."""


class Variable(NamedTuple):
    node: Expression
    """As a spec can say it."""
    label: str
    values: Array
    """A number for each row, a matrix, or a category's codes from 0."""
    levels: tuple[str, ...] = ()
    """Of a category, those that occur. Of a matrix, the names of its columns."""
    tested: str = ""
    """Of a category, what a spec compares with each of its `cells`."""
    cells: tuple[str, ...] = ()
    is_ordered: bool = False
    is_full_factor: bool = False
    """It is a factor as it stands, and each of its levels occurs."""
    is_logical: bool = False

    @property
    def as_factor(self) -> Expression:
        """Of the levels that occur, in R's order."""
        return self.node if self.is_full_factor else called("factor", self.node)

    @property
    def code(self) -> str:
        return code(self.node, FACTOR)

    @property
    def is_category(self) -> bool:
        return bool(self.tested)

    @property
    def tests(self) -> list[str]:
        """Of a category, the condition for each level."""
        if self.is_logical:
            return [f"!({self.tested})", self.tested]
        return [f"{self.tested} == {cell}" for cell in self.cells]


class Frame:
    def __init__(self, header: Spec, table: Table, constants: Mapping[str, str]) -> None:
        """`header` holds the filters and the derived columns."""
        self.header, self.table, self.constants = header, table, constants
        roles = assign_roles(header, constants)
        self.derived, self.read = list(roles.assigned), list(roles.used)
        self._folded = set(map(folded, table.names))
        self._known: dict[str, Variable] = {}
        self._with_gaps: Frame | None = None
        self._choose_rows()

    def has(self, name: str) -> bool:
        """Whether a spec would take the name for data."""
        return name in self.derived or name in BUILT_IN or folded(name) in self._folded

    def is_column(self, name: Name) -> bool:
        return name.name in (*self.derived, *self.table.names) and ROWS in self._checked(name)[2].dims

    def require_names(self, names: Iterable[Name]) -> None:
        for name in names:
            if not self.has(name.name) and name.name not in ("T", "F"):
                hint = did_you_mean(name.name, [*self.table.names, *self.derived], "columns")
                raise SpecError(f"{self.table.source} has no column '{name.name}'", name.span, hint)

    def drop_incomplete(self, names: Iterable[Name]) -> tuple[str, str] | None:
        """If any of these has missing cells, the filter that is now in force, and a note that counts its rows."""
        gappy, tests = {}, []
        for name in {name.name: name for name in names}.values():
            _, bound, value = self._checked(name)
            if value.dims[:1] == (ROWS,) and is_missing(bound.value(value)).any():
                gappy[name.name] = name
                tests.append(("complete.cases({})" if value.dims[1:] else "!is.na({})").format(as_written(name.name)))
        if not gappy:
            return None
        before, self._with_gaps = self.row_count, Frame(self.header, self.table, self.constants)
        line = f"filter({', '.join(tests)})"
        self.header = self.header._replace(directives=self.header.directives + parse(Source("", line)).directives)
        try:
            self._choose_rows()
        except SpecError as error:
            raise SpecError(f"no row is complete in {listing(list(gappy))}", [*gappy.values()][-1].span) from error
        dropped = counted(before - self.row_count, "incomplete row")
        return line, f"{dropped} of {before:,} dropped, for missing cells in {listing(list(gappy))}"

    def spoken(self, node: Expression) -> Expression:
        """As a spec must say it. R takes a formula's summaries before it drops incomplete rows, and a spec after."""
        node = plain(node)
        if not (self._with_gaps and isinstance(node, Call)):
            return node
        node = node._replace(arguments=tuple(each._replace(value=self.spoken(each.value)) for each in node.arguments))
        if is_call(node, *_SUMMARIES):
            return self._with_gaps._number(node)
        if is_call(node, "cut"):
            return self._with_gaps._with_breaks(node)
        if is_call(node, "scale") and len(node.arguments) == 1 and self._with_gaps.variable(node).values.ndim == 1:
            centre, spread = (self._with_gaps._number(called(name, *operands(node))) for name in ("mean", "sd"))
            return called("scale", *operands(node), center=centre, scale=spread)._replace(span=node.span)
        return node

    def _number(self, summary: Call) -> Expression:
        _, bound, value = self._checked(summary)
        if not np.isfinite(numbers := bound.value(value)).all():
            return summary
        # A row that holds a minimum or a quantile must still equal it.
        is_a_cell = is_call(summary, "min", "max", "median", "quantile")
        return _numerals(numbers if is_a_cell else np.array(float(f"{numbers:.12g}")), summary.span)

    def _with_breaks(self, cut: Call) -> Call:
        """In place of the number of intervals."""
        _, bound, value = self._checked(cut)
        _, count = taken(cut, "breaks", 1)
        for breaks in bound.model.reach([value]):
            if isinstance(breaks, Apply) and breaks.function is EVEN_BREAKS and count and breaks.span == cut.span:
                given = _numerals(bound.value(breaks), count.span)
                arguments = tuple(x._replace(value=given) if x.value is count else x for x in cut.arguments)
                return cut._replace(arguments=arguments)
        return cut

    def numbers(self, node: Expression, what: str, hint: str = "") -> Array:
        """One for each row, of something that must be a number."""
        builder, bound, value = self._checked(self.spoken(node))
        if value.kind == "text" or builder.factor_levels(value) or len(value.dims) > 1:
            if builder.stray_word(value):
                builder.require_number(value)
            raise SpecError(f"{what} must be a column of numbers", node.span, hint)
        return np.broadcast_to(bound.value(value), self.row_count).astype(float, copy=False)

    def variable(self, node: Expression) -> Variable:
        if (key := code(node)) not in self._known:
            self._known[key] = self._releveled(node) if is_call(node, "relevel") else self._variable(node)
        return self._known[key]

    def category(self, node: Expression) -> Variable:
        """Numbers too are taken as labels."""
        variable = self.variable(node)
        return variable if variable.is_category else self._category(variable.node, variable.label, False)

    def _choose_rows(self) -> None:
        bound = bind(built(self.header, assign_roles(self.header, self.constants), self.table)[1], self.table)
        self.kept, self.row_count = bound.kept, bound.size(ROWS)
        self.places = partial(bound.places, (ROWS,))
        self._known.clear()

    def _checked(self, node: Expression) -> tuple[GraphBuilder, Bound, Expr]:
        self.require_names(names_in(node))
        asked = Assignment(Name(_ASKED, node.span), node, node.span)
        spec = self.header._replace(statements=(*self.header.statements, asked))
        builder, model = built(spec, assign_roles(spec, self.constants), self.table)
        bound, value = Bound(model, self.table, {}, self.kept), model.nodes[_ASKED].expr  # type: ignore[union-attr]
        if len(set(value.dims) - {ROWS}) == 2 and bound.size(value.dims[0]) == self.table.row_count:
            # A matrix with labels runs along the rows only once it is used beside them.
            rows = Call(Name("row_number", node.span), (), node.span)
            return self._checked(called("+", node, called("*", Number(0.0, node.span), rows)))
        return builder, bound, value

    def _variable(self, written: Expression) -> Variable:
        node, name = self.spoken(written), label(written)
        builder, bound, value = self._checked(node)
        if value.dims[:1] != (ROWS,):
            raise SpecError("this does not have a value for each row", written.span, "is it a constant?")
        values = bound.value(value)
        if builder.factor_levels(value):
            found = self._category(node, name, builder.is_ordered(value))
            _, bound, declared = self._checked(called("levels", node))
            return found._replace(is_full_factor=len(bound.value(declared)) == len(found.levels))
        if value.kind == "text":
            _refuse_spoilt_numbers(values, node)
            return self._category(node, name, False)
        source = builder.definition(value)
        was_logical = isinstance(source, Column) and self.table.traits(source.name).was_logical
        if (value.kind == "logical" or was_logical) and values.ndim == 1:
            holds = f"{code(node)} == TRUE" if was_logical else code(node)  # so that it is never held at its mean
            return Variable(node, name, values, ("FALSE", "TRUE"), holds, is_logical=True)
        return Variable(node, name, values, tuple(bound.labels(value.dims[1]) if value.dims[1:] else ()))

    def _category(self, node: Expression, name: str, is_ordered: bool) -> Variable:
        _, bound, codes = self._checked(called("as.integer", called("factor", node)))
        assert isinstance(codes, Codes)
        values, cells = bound.value(codes) - 1, bound.value(codes.operands[0])
        levels, bare = bound.labels(codes.among), node
        while is_call(bare, *_MAKES_FACTOR) and not taken(bare, "labels", 2)[1]:  # type: ignore[arg-type]
            bare = operands(bare)[0]
        tested, spelt = code(bare, PRECEDENCE["%in%"]), tuple(map(quoted, levels))
        if cells.dtype.kind != "U" and not bound.spelling(codes.operands[0]).is_date:
            numbers = cells[np.unique(values, return_index=True)[1][: len(levels)]]
            if np.isin(cells[~np.isnan(cells)], numbers).all():
                spelt = tuple(map(number_text, numbers.tolist()))
            else:  # such as 0.3 and 0.1 + 0.2, which are one level
                tested = f"as.character({code(bare)})"
            if bare is not node and self.variable(bare).is_logical:
                levels = [("FALSE", "TRUE")[int(number)] for number in numbers]
        return Variable(node, name, values, tuple(levels), tested, spelt, is_ordered)

    def _releveled(self, call: Expression) -> Variable:
        given = matched(call, ["x", "ref"])
        old, reference = self.category(needed(given, "x", call)), needed(given, "ref", call)
        old = self.variable(called("factor", old.node)) if old.is_logical else old
        by_place = not isinstance(reference[0], str) and reference[0] in range(1, len(old.levels) + 1)
        wanted = old.levels[int(reference[0]) - 1] if by_place else word(reference)  # type: ignore[arg-type]
        if wanted not in old.levels:
            raise SpecError(f"there is no level '{wanted}'", reference.span, did_you_mean(wanted, old.levels, "levels"))
        order = sorted(range(len(old.levels)), key=lambda place: old.levels[place] != wanted)
        levels, cells = (tuple(each[place] for place in order) for each in (old.levels, old.cells))
        node = called("factor", old.node, levels=called("c", *(Text(level, call.span) for level in levels)))
        codes = np.argsort(order)[old.values.astype(int)]
        return Variable(node, label(call), codes, levels, old.tested, cells, is_full_factor=True)


def _numerals(numbers: Array, span: Span) -> Expression:
    if numbers.ndim:
        return called("c", *(_numerals(each, span) for each in numbers))
    size = Number(abs(float(numbers)), span)
    return called("negate", size) if numbers < 0 else size


def _refuse_spoilt_numbers(cells: Array, node: Expression) -> None:
    """One stray word makes a column text, and each of its numbers would get a coefficient."""
    distinct = np.unique(cells)
    if len(distinct) > _MOST_LIKELY_LEVELS and (why_text(distinct) or unit_advice(distinct)):
        stray = why_text(distinct)
        cure = (
            f"it holds {stray[1]!r}. If that marks a missing cell, say so with --na." if stray else unit_advice(cells)
        )
        hint = f"{cure} For a category, write factor({code(node)})."
        raise SpecError(f"{code(node)} is text, though it looks like numbers", node.span, hint)
