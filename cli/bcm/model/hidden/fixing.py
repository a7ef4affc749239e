"""The graph with hidden categories at given values, and with what those make constant worked out.

What no longer varies from cell to cell, as `mu[z]` does not once z is 1, is a `Broadcast` of one value.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bcm.language.source import SpecError
from bcm.model.binding.bound import Bound
from bcm.model.binding.draft import Draft
from bcm.model.checker.hidden_indexes import PICK
from bcm.model.graph.building import picked, spread
from bcm.model.graph.expressions import Apply, Broadcast, Computed, Dim, Expr, Gather, Literal, Ref, Stack, is_call
from bcm.model.graph.nodes import Deterministic, Factor
from bcm.model.graph.systems import Solution
from bcm.numerics.arrays import Array


class Workings(Draft):
    """A draft whose data can be evaluated while dimensions are being added."""

    def __init__(self, bound: Bound) -> None:
        super().__init__(bound)
        self.shared: dict[Expr, Expr] = {}
        """What the copies of a line have in common, by what it was made from."""

    def dim(self, name: str, size: int, line: Factor) -> Dim:
        dim = self.add_dim(name, size, line.span)
        self.bound = self.bound.with_model(self.model)
        return dim

    def column(self, matrix: Expr, position: int) -> Expr:
        source = self.model.definition(matrix)
        if isinstance(source, Stack) and all(len(each.dims) == 1 for each in source.operands):
            return unspread(source.operands[position - 1])
        return picked(matrix, Literal(matrix.span, (), float(position)), axis=1)


def unspread(expr: Expr) -> Expr:
    """The one value, or the one row, of which it is copies."""
    is_copies = isinstance(expr, Broadcast) and expr.operands[0].dims != expr.dims[:1]
    return unspread(expr.operands[0]) if is_copies else expr


class Fixing:
    def __init__(self, draft: Workings, values: Mapping[str, int], parts: Mapping[Expr, float] | None = None) -> None:
        """`parts` gives values to what is computed from a category, in place of the category itself."""
        self.draft, self.values = draft, values
        self._done = {_key(e): spread(Literal(e.span, (), value), e.dims) for e, value in (parts or {}).items()}

    def __call__(self, expr: Expr) -> Expr:
        key = _key(expr)
        if expr.is_data:
            return expr
        if key not in self._done:
            self._done[key] = self._named(expr) if isinstance(expr, Ref) else self._rebuilt(expr)
        return self._done[key]

    def _named(self, ref: Ref) -> Expr:
        node = self.draft.nodes[ref.name]
        if ref.name in self.values:
            return spread(Literal(ref.span, (), float(self.values[ref.name])), ref.dims)
        if not isinstance(node, Deterministic):
            return ref
        value = self(node.expr)
        if value is node.expr:
            return ref
        return spread(
            self.draft.named("_".join(map(str, [node.shown, *self.values.values()])), unspread(value)), ref.dims
        )

    def _rebuilt(self, expr: Expr) -> Expr:
        operands = [self(operand) for operand in expr.operands]
        if all(_key(new) == _key(old) for new, old in zip(operands, expr.operands, strict=True)):
            return expr
        if isinstance(expr, Gather):
            made = self._gathered(expr, operands[0], operands[1:])
        elif isinstance(expr, Apply):
            made = self._picked(expr, *operands) if expr.function is PICK else self._applied(expr, operands)
        elif isinstance(expr, Broadcast) and not unspread(operands[0]).dims:
            made = unspread(operands[0])
        else:
            made = replace(expr, operands=tuple(operands))
        return spread(self._constant(made) or made, expr.dims)

    def _constant(self, expr: Expr) -> Literal | None:
        if not expr.is_data or expr.kind == "text":
            return None
        values = self.draft.bound.value(unspread(expr))
        return Literal(expr.span, (), float(values.flat[0])) if (values == values.flat[0]).all() else None

    def _applied(self, expr: Apply, operands: list[Expr]) -> Expr:
        if (
            isinstance(expr, Solution)
            or expr.function.reduces
            or any(argument.core for argument in expr.function.arguments)
        ):
            if is_call(expr, "%*%") and len(operands[1].dims) == 1 and len(unspread(operands[0]).dims) == 1:
                return replace(expr, dims=(), operands=(unspread(operands[0]), operands[1]))
            return replace(expr, operands=tuple(operands))
        shortened = [unspread(each) for each in operands]
        if len({each.dims for each in shortened} - {()}) > 1:
            shortened = [whole if each.dims else each for each, whole in zip(shortened, operands, strict=True)]
        made = replace(expr, dims=max((each.dims for each in shortened), key=len), operands=tuple(shortened))
        return made if made.is_data else self._simplified(made)

    def _simplified(self, expr: Apply) -> Expr:
        """So that `dbern(z * p)` at z = 0 is data, whose impossible cells are known."""
        numbers = [constant and constant.value for constant in map(self._constant, expr.operands)]
        if is_call(expr, "ifelse") and numbers[0] is not None:
            return expr.operands[1 if numbers[0] else 2]
        if is_call(expr, "*", "/") and 0 in numbers[: 1 + is_call(expr, "*")]:
            return Literal(expr.span, (), 0.0)
        neutral = {"*": 1, "+": 0}.get(expr.function.name, np.nan)
        return expr.operands[1 - numbers.index(neutral)] if neutral in numbers else expr

    def _picked(self, expr: Apply, matrix: Expr, column: Expr) -> Expr:
        if isinstance(position := unspread(column), Literal):
            self._require_position(position, matrix, matrix.dims[1])
            return self.draft.column(matrix, int(position.value))
        rows = Computed(expr.span, expr.dims, "row", np.arange(1.0, self.draft.bound.size(*expr.dims) + 1))
        return self._gathered(Gather(expr.span, expr.dims, (0, 1), kind=expr.kind), matrix, [rows, column])

    def _gathered(self, expr: Gather, base: Expr, codes: list[Expr]) -> Expr:
        codes, copied = list(map(unspread, codes)), unspread(base)
        for axis, code in zip(expr.axes, codes, strict=True):
            if code.is_data and code not in expr.operands:
                self._require_position(code, base, base.dims[axis])
        if not copied.dims or (copied is not base and expr.axes == (0,)):
            return copied
        source = self.draft.model.definition(base)
        if isinstance(source, Stack) and isinstance(codes[0], Literal) and not any(e.dims for e in source.operands):
            return source.operands[int(codes[0].value) - 1]
        kept = tuple(dim for axis, dim in enumerate(base.dims) if axis not in expr.axes)
        return replace(expr, dims=max((code.dims for code in codes), key=len) + kept, operands=(base, *codes))

    def _require_position(self, code: Expr, base: Expr, among: Dim) -> None:
        positions: Array = self.draft.bound.value(code)
        size = self.draft.bound.size(among)
        if (outside := ~np.isin(positions, np.arange(1, size + 1)) & ~np.isnan(positions)).any():
            message = f"where {self.words}, this is {positions[outside][0]:g}, and '{base.span.text}' has 1 to {size}"
            raise SpecError(message, code.span)

    @property
    def words(self) -> str:
        return " and ".join(f"{name} is {value}" for name, value in self.values.items())


def _key(expr: Expr) -> Expr | str:
    return expr.name if isinstance(expr, Ref) else expr
