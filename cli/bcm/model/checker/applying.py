"""Building typed expressions from typed operands: applying a function, and joining values."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from bcm.language import syntax
from bcm.language.expressions import parse_expression
from bcm.language.source import Source, Span, SpecError
from bcm.model.arguments import Argument
from bcm.model.checker.levels import DATA_ONLY
from bcm.model.checker.text_and_numbers import ORDERS, KindChecker, common_kind
from bcm.model.functions import FUNCTIONS
from bcm.model.functions.matrices import MATRIX_PRODUCT
from bcm.model.functions.record import Function
from bcm.model.graph.expressions import ROWS, Apply, Broadcast, Dim, Expr, Literal, Stack
from bcm.model.graph.model import Extent


class Applier(KindChecker):
    def apply(self, function: Function, operands: Sequence[Expr], span: Span) -> Expr:
        if function.name in ("*", "%*%"):
            function = _product_meant(function, *operands)
        if function.name in ORDERS:  # day > "2020-01-31"
            operands = [self.converted(operand, as_text=False) or operand for operand in operands]
        operands, kind = self.check_kinds(function.arguments, operands, function.name)
        if function.plain and (varying := next((operand for operand in operands if not operand.is_data), None)):
            raise SpecError(f"{function.name} works on data, and this depends on a parameter", varying.span, DATA_ONLY)
        if function.reduces:
            return _summary(function, operands, span)
        if function.plain:
            operands = list(map(self._as_vector, function.arguments, operands))
        operands, batch, letters = self.shapes.conform(function.arguments, operands, span)
        if batch and letters and not (function.batches or function.stan_by_row):
            raise SpecError(f"{function.name} cannot be taken for each {batch[0]}", span)
        if function.expansion:
            names = (argument.name for argument in function.arguments)
            return self.expand(function.expansion, dict(zip(names, operands, strict=True)), span)
        fresh = {letter: self._new_dim(function.batches, span) for letter in function.core if letter not in letters}
        dims = batch + tuple((letters | fresh)[letter] for letter in function.core)
        if len(dims) > 2:
            raise SpecError("this would have three dimensions, and two is the most", span)
        result = Apply(span, dims, function, operands=tuple(operands), kind=function.result or kind)
        for dim in fresh.values():
            self.shapes.measure(dim, Extent("axis", result, dims.index(dim)))
        return result

    def all_passed(self, call: syntax.Call) -> list[Expr]:
        return [self.check(passed.value) for passed in call.arguments]

    def all_like(self, call: syntax.Call, arguments: Sequence[Argument]) -> list[Expr]:
        """For a function of any number of values, where R would take a misspelt `na.rm = TRUE` for one more."""
        for keyword, _ in call.arguments:
            if keyword and keyword.name not in (argument.name for argument in arguments):
                message = f"{call.function.name} has no argument '{keyword.name}'"
                raise SpecError(message, keyword.span, "it takes values without names, and na.rm.")
        return self.all_passed(call)

    def switch(self, node: syntax.Expression) -> bool | None:
        """What TRUE or FALSE says, or R's T or F, or a constant that holds one. None for anything else."""
        if isinstance(node, syntax.Name) and node.name in ("T", "F"):
            return node.name == "T"
        if isinstance(node, syntax.Name) and isinstance(value := self.definition(self.check(node)), Literal):
            return bool(value.value) if value.kind == "logical" else None
        return None

    def take_switch(self, call: syntax.Call, name: str, default: bool) -> tuple[syntax.Call, bool]:
        """The call without its argument of that name, and what that said."""
        rest, named = taken(call, name)
        if named is None:
            return call, default
        if (said := self.switch(named)) is None:
            raise SpecError(f"'{name}' must be TRUE or FALSE", named.span)
        return rest, said

    def transposed(self, matrix: Expr, span: Span) -> Expr:
        """A matrix of the data may have a column for each row of the table, as a basis stored on its side does."""
        if len(matrix.dims) == 2 and matrix.dims[0] != ROWS and matrix.dims[1].kind == "columns":
            name = matrix.dims[1].name
            is_unlabelled = self.table.labels.get(name, (None, None))[1] is None
            if name in self.table.names and is_unlabelled and self.table[name].shape[1:] == (self._row_count,):
                self.shapes.merge(matrix.dims[1], ROWS)
        return self.apply(FUNCTIONS["t"], [matrix], span)

    @cached_property
    def _row_count(self) -> int | None:
        return self.table.row_count

    def expand(self, text: str, names: Mapping[str, Expr], span: Span) -> Expr:
        """Spec text over the given names, as if it had been written at `span`."""
        with self.naming(names):
            return self.check(_moved(parse_expression(Source("bcm", text)), span))

    def stack(self, parts: Sequence[Expr], span: Span, as_columns: bool = False, end_to_end: bool = False) -> Expr:
        """`c(...)` joins values end to end, but sets those of rows or levels side by side, as `cbind` does."""
        if not parts:
            raise SpecError("there is nothing to join here", span)
        parts = self.of_one_kind(parts)
        along = [part for part in parts if part.dims]
        if end_to_end or not (as_columns or any(part.dims[0].kind in ("rows", "levels") for part in along)):
            if matrix := next((part for part in along if len(part.dims) == 2), None):
                raise SpecError("matrices are joined side by side, with cbind", matrix.span)
            along = []
        for part in along:
            self.shapes.require_same(part.dims[0], along[0].dims[0], part, along[0])
        batch = along[0].dims[:1] if along else ()
        if as_columns and not batch:
            raise SpecError("cbind needs a column among its arguments", span, "single values are joined by c().")
        if batch:
            parts = [part if part.dims else Broadcast.of(part, batch) for part in parts]
        result = Stack(span, (*batch, self._new_dim(as_columns, span)), operands=tuple(parts), kind=common_kind(parts))
        return self.shapes.self_measured(result)

    def _as_vector(self, argument: Argument, operand: Expr) -> Expr:
        single = len(argument.core) == 1 and argument.scalar_fills and not operand.dims
        return self.stack([operand], operand.span) if single else operand

    def _new_dim(self, of_columns: bool, span: Span) -> Dim:
        return self.shapes.current(Dim("columns", span.text)) if of_columns else self.shapes.loose(span)


def taken(call: syntax.Call, name: str, position: int | None = None) -> tuple[syntax.Call, syntax.Expression | None]:
    """The call without its argument of that name, or else the one without a name at that position, and the argument."""
    named = (passed for passed in call.arguments if passed.keyword and passed.keyword.name == name)
    placed = (passed for at, passed in enumerate(call.arguments) if at == position and not passed.keyword)
    found = next(named, None) or next(placed, None)
    rest = call._replace(arguments=tuple(passed for passed in call.arguments if passed is not found))
    return rest, found.value if found else None


def _summary(function: Function, operands: Sequence[Expr], span: Span) -> Expr:
    if not operands[0].dims and not operands[0].is_data:
        raise SpecError(f"{function.name} summarises a vector, and this is a single value", operands[0].span)
    return Apply(span, (), function, operands=tuple(operands))


def _product_meant(function: Function, left: Expr, right: Expr) -> Function:
    """ulam writes matrix products with `*`. It is taken so where the cells cannot be paired off."""
    if function.name == "*":
        pairs_off = right.dims == left.dims[: len(right.dims)] and len(set(left.dims)) == len(left.dims)
        if len(left.dims) < 2 or not right.dims or pairs_off:
            return function
    return MATRIX_PRODUCT if len(right.dims) == 2 else FUNCTIONS["%*%"]


def _moved(node: syntax.Expression, span: Span) -> syntax.Expression:
    if isinstance(node, syntax.Call):
        arguments = tuple(passed._replace(value=_moved(passed.value, span)) for passed in node.arguments)
        return syntax.Call(node.function._replace(span=span), arguments, span)
    return node._replace(span=span)
