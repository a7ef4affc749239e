"""Giving expressions their kinds and dimensions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from bcm.errors import closest
from bcm.language import syntax
from bcm.language.expressions import parse_expression
from bcm.language.source import Source, Span, SpecError
from bcm.model.arguments import Argument, Kind, match_arguments
from bcm.model.checker.indexing import Indexer
from bcm.model.distributions import DISTRIBUTIONS
from bcm.model.functions import FUNCTIONS
from bcm.model.functions.matrices import MATRIX_PRODUCT
from bcm.model.functions.record import Function
from bcm.model.functions.summaries import NUMBERS_FROM_TEXT
from bcm.model.graph import (
    ROWS,
    Apply,
    Broadcast,
    Codes,
    Column,
    Dim,
    Expr,
    Extent,
    Literal,
    RowNumber,
    Stack,
)
from bcm.model.levels import number_in
from bcm.tables.table import why_text

_SPECIAL_FORMS = (
    "c",
    "cbind",
    "append_row",
    "append_col",
    "nrow",
    "row_number",
    "as.integer",
    "as.numeric",
    "coerce_index",
)
_CELL = Argument("x", takes="any")


class ExpressionChecker(Indexer):
    def check(self, node: syntax.Expression) -> Expr:
        match node:
            case syntax.Number():
                return Literal(node.span, (), node.value)
            case syntax.Text():
                return Literal(node.span, (), node.value, kind="text")
            case syntax.Name():
                return self.locals.get(node.name) or self.lookup(node)
            case syntax.Index():
                return self.index(self.check(node.base), node.indices, node.span)
        return self._call(node)

    def apply(self, function: Function, operands: Sequence[Expr], span: Span) -> Expr:
        if function.name in ("*", "%*%"):
            function = _product_meant(function, *operands)
        if function.name in ("<", "<=", ">", ">="):  # day > "2020-01-31"
            operands = [self._as_kind(operand, text=False) or operand for operand in operands]
        operands, kind = self.check_kinds(function.arguments, operands, function.name)
        if function.plain and (varying := next((e for e in operands if not e.is_data), None)):
            raise SpecError(f"{function.name} works on data, and this depends on a parameter", varying.span)
        if function.reduces:
            if not operands[0].dims and not operands[0].is_data:
                raise SpecError(f"{function.name} summarises a vector, and this is a single value", operands[0].span)
            return Apply(span, (), function, operands=tuple(operands))
        if function.plain:
            operands = list(map(self._as_vector, function.arguments, operands))
        operands, batch, letters = self.shapes.conform(function.arguments, operands, span)
        if batch and letters and not (function.batches or function.stan_by_row):
            raise SpecError(f"{function.name} cannot be taken for each {batch[0]}", span)
        if function.expansion:
            bound = {argument.name: e for argument, e in zip(function.arguments, operands, strict=True)}
            return self.expand(function.expansion, bound, span)
        fresh = {letter: self._new_dim(function, span) for letter in function.core if letter not in letters}
        dims = batch + tuple((letters | fresh)[letter] for letter in function.core)
        if len(dims) > 2:
            raise SpecError("this would have three dimensions, and two is the most", span)
        result = Apply(span, dims, function, operands=tuple(operands), kind=function.result or kind)
        for dim in fresh.values():
            self.shapes.measure(dim, Extent("axis", result, dims.index(dim)))
        return result

    def expand(self, text: str, names: Mapping[str, Expr], span: Span) -> Expr:
        """Spec text over the given names, as if it had been written at `span`."""
        outer, self.locals = self.locals, dict(names)
        expanded = self.check(_moved(parse_expression(Source("bcm", text)), span))
        self.locals = outer
        return expanded

    def check_kinds(
        self, arguments: Sequence[Argument], operands: Sequence[Expr], owner: str
    ) -> tuple[list[Expr], Kind]:
        """The operands, and the one kind of those that may be of any."""
        pairs = list(zip(arguments, operands, strict=True))
        for argument, operand in pairs:
            if argument.takes == "number":
                self.require_number(operand)
            if argument.takes == "text" and operand.kind != "text":
                raise SpecError(f"'{argument.name}' of {owner} is text, in quotes", operand.span)
            if argument.setting and (operand.dims or not operand.is_data):
                raise SpecError(f"'{argument.name}' of {owner} must be one constant", operand.span)
        alike = iter(self._of_one_kind([e for a, e in pairs if a.takes == "any"]))
        checked = [next(alike) if a.takes == "any" else e for a, e in pairs]
        return checked, _common_kind([e for a, e in zip(arguments, checked, strict=True) if a.takes == "any"])

    def require_number(self, expr: Expr) -> Expr:
        if expr.kind != "text":
            return expr
        name = expr.span.text
        hint = f'use it as an index, a[{name}], or compare it: {name} == "...".'
        source = self.definition(expr)
        if isinstance(source, Literal):
            hint = "a name or a number has no quotes."
        elif isinstance(source, Column) and (cell := why_text(self.table[source.name])):
            hint = f"row {cell[0] + 1} holds {cell[1]!r}. If that marks a missing cell, say so with --na."
            if number_in(cell[1]) is not None:
                hint = (
                    f"{cell[1]!r} in row {cell[0] + 1} looks like a label. If it is a number, write as.numeric({name})."
                )
        raise SpecError(f"{name} is text, and a number is needed here", expr.span, hint)

    def stack(self, parts: Sequence[Expr], span: Span, as_columns: bool = False, end_to_end: bool = False) -> Expr:
        """`c(...)` joins values end to end, but sets those of rows or levels side by side, as `cbind` does."""
        if not parts:
            raise SpecError("there is nothing to join here", span)
        parts = self._of_one_kind(parts)
        along = [e for e in parts if e.dims]
        if end_to_end or not (as_columns or any(e.dims[0].kind in ("rows", "levels") for e in along)):
            if matrix := next((e for e in along if len(e.dims) == 2), None):
                raise SpecError("matrices are joined side by side, with cbind", matrix.span)
            along = []
        for part in along:
            self.shapes.require_same(part.dims[0], along[0].dims[0], part, along[0])
        batch = along[0].dims[:1] if along else ()
        if as_columns and not batch:
            raise SpecError("cbind needs a column among its arguments", span, "single values are joined by c().")
        dim = self.shapes.current(Dim("columns", span.text, span.start)) if as_columns else self.shapes.loose(span)
        spread = [e if e.dims or not batch else Broadcast(e.span, batch, operands=(e,), kind=e.kind) for e in parts]
        result = Stack(span, (*batch, dim), operands=tuple(spread), kind=_common_kind(parts))
        self.shapes.measure(dim, Extent("axis", result))
        return result

    def _call(self, call: syntax.Call) -> Expr:
        name = call.function.name
        if name == "!" and call.span.text == "!Y" and "!Y" in self.locals:  # ulam's name for the outcome
            return self.locals["!Y"]
        if name in _SPECIAL_FORMS:
            return self._special_form(call)
        if name in ("factor", "as.factor") and len(call.arguments) == 1:
            return self.check(call.arguments[0].value)
        if name == "softmax" and len(call.arguments) > 1:
            scores = self._special_form(call._replace(function=call.function._replace(name="c")))
            return self.apply(FUNCTIONS[name], [scores], call.span)
        if name not in FUNCTIONS:
            raise SpecError(f"there is no function '{name}'", call.function.span, _function_hint(call))
        function = FUNCTIONS[name]
        if function.reduces:  # missing cells are always left out
            call = call._replace(arguments=tuple(p for p in call.arguments if not _is_keyword(p, "na.rm")))
        passed = match_arguments(call, function.arguments)
        if name == "sum" and (partial_sum := self._partial_sum(passed[0], call.span)):
            return partial_sum
        return self.apply(function, [self.check(node) for node in passed], call.span)

    def _special_form(self, call: syntax.Call) -> Expr:
        name, span = call.function.name, call.span
        if name in ("nrow", "row_number"):
            match_arguments(call, ())
            numbers = RowNumber(span, (ROWS,))
            return numbers if name == "row_number" else self.apply(FUNCTIONS["length"], [numbers], span)
        if name in ("c", "cbind", "append_row", "append_col"):
            parts = [self.check(passed.value) for passed in call.arguments]
            if name == "append_row" and any(ROWS in part.dims for part in parts):
                raise SpecError("nothing can be appended to the table's rows", span)
            return self.stack(parts, span, as_columns=name in ("cbind", "append_col"), end_to_end=name == "append_row")
        (passed,) = match_arguments(call, (_CELL,))
        value = self.check(passed)
        is_factor = isinstance(passed, syntax.Call) and passed.function.name in ("factor", "as.factor")
        source = self.definition(value)
        is_numerals = isinstance(source, Column) and value.kind == "text" and why_text(self.table[source.name])
        if is_numerals and name != "coerce_index" and not is_factor:
            value = self.apply(NUMBERS_FROM_TEXT, [value], span)
        if name == "coerce_index" or value.kind == "text" or is_factor or self.declared_levels(value):
            return Codes(span, value.dims, self.levels_of(value), operands=(value,))
        if name == "as.integer":
            return self.apply(FUNCTIONS["trunc"], [value], span)
        return self.apply(FUNCTIONS["*"], [value, Literal(span, (), 1.0)], span)

    def _partial_sum(self, summed: syntax.Expression, span: Span) -> Expr | None:
        """`sum(v[1:E])`, with an end for each row, is `cumulative_sum(v)[E]`."""
        match summed:
            case syntax.Index(base, (syntax.Call(syntax.Name(":"), ((_, syntax.Number(1)), (_, end))),)):
                totals = self.apply(FUNCTIONS["cumulative_sum"], [self.check(base)], span)
                return self.gather(totals, {0: self.position_index(self.check(end))}, span)
        return None

    def _as_vector(self, argument: Argument, operand: Expr) -> Expr:
        single = len(argument.core) == 1 and argument.scalar_fills and not operand.dims
        return self.stack([operand], operand.span) if single else operand

    def _new_dim(self, function: Function, span: Span) -> Dim:
        if function.batches:
            return self.shapes.current(Dim("columns", span.text, span.start))
        return self.shapes.loose(span)

    def _of_one_kind(self, operands: Sequence[Expr]) -> list[Expr]:
        """Text and numbers do not mix, but NA goes with either and "1" may stand for 1."""
        texts = [e for e in operands if e.kind == "text"]
        if len(texts) in (0, len(operands)):
            return list(operands)
        for kind in ("text", "number"):
            converted = [self._as_kind(e, kind == "text") for e in operands]
            if all(converted):
                return list(filter(None, converted))
        if not isinstance(self.definition(texts[0]), Literal):
            self.require_number(texts[0])
        number = next(e for e in operands if e.kind != "text")
        raise SpecError(f"{texts[0].span.text} is text, but {number.span.text} holds numbers", texts[0].span)

    def _as_kind(self, expr: Expr, text: bool) -> Expr | None:
        if (expr.kind == "text") == text:
            return expr
        literal = self.definition(expr)
        if not isinstance(literal, Literal):
            return None
        if text:
            return replace(literal, value="", kind="text") if literal.value != literal.value else None
        number = number_in(str(literal.value))
        return None if number is None else replace(literal, value=number, kind="number")


def _common_kind(operands: Sequence[Expr]) -> Kind:
    kinds = {operand.kind for operand in operands}
    return kinds.pop() if len(kinds) == 1 else "number"


def _is_keyword(passed: syntax.Passed, name: str) -> bool:
    return passed.keyword is not None and passed.keyword.name == name


def _product_meant(function: Function, left: Expr, right: Expr) -> Function:
    """ulam writes matrix products with `*`. It is taken so where the cells cannot be paired off."""
    if function.name == "*":
        pairs_off = right.dims == left.dims[: len(right.dims)] and len(set(left.dims)) == len(left.dims)
        if len(left.dims) < 2 or not right.dims or pairs_off:
            return function
    return MATRIX_PRODUCT if len(right.dims) == 2 else FUNCTIONS["%*%"]


def _function_hint(call: syntax.Call) -> str:
    name = call.function.name
    if name in DISTRIBUTIONS:
        return f"{name} is a distribution, which follows '~', not '<-'."
    if likely := closest(name, [*FUNCTIONS, *_SPECIAL_FORMS]):
        return f"did you mean '{likely}'?"
    return f"for a product, write {name} * (...)."


def _moved(node: syntax.Expression, span: Span) -> syntax.Expression:
    if isinstance(node, syntax.Call):
        arguments = tuple(passed._replace(value=_moved(passed.value, span)) for passed in node.arguments)
        return syntax.Call(node.function._replace(span=span), arguments, span)
    return node._replace(span=span)
