"""Graph expressions as Stan's: vectorised wherever Stan can, and in loops where it cannot."""

from collections.abc import Sequence
from typing import NamedTuple

from bcm.codegen.data_block import DataBlock
from bcm.codegen.naming import Namer, safe_comment
from bcm.codegen.printing import library
from bcm.codegen.recursions import lag_as_index, recursion_member
from bcm.codegen.systems import lower_solution
from bcm.codegen.tree import (
    Assign,
    Definition,
    Identifier,
    Loop,
    RowVector,
    StanExpr,
    StanVariable,
    Statement,
    Subscript,
    call,
)
from bcm.language.source import SpecError
from bcm.model.binding.bound import Bound
from bcm.model.graph.expressions import Apply, Broadcast, Codes, Computed, Dims, Expr, Gather, Literal, Ref, Stack
from bcm.model.graph.lags import Lag, Recursion
from bcm.model.graph.nodes import Deterministic, Parameter
from bcm.model.graph.notation import written
from bcm.model.graph.systems import Solution

_LONGEST_CHAIN = 32
"""Chosen to stay far inside Python's limit on recursion."""


class CellIndex(NamedTuple):
    """Where an expression is taken: at loop indices, or at the `many` cells of one index array."""

    indices: Sequence[StanExpr]
    many: bool = False


class Lowering:
    """Local variables that an expression needs are appended to `statements` first."""

    def __init__(self, bound: Bound) -> None:
        self.bound, self.namer = bound, Namer(library())
        self.data = DataBlock(bound, self.namer)
        self.statements: list[Statement] = []
        self.functions: list[Definition] = []
        self.inline = False
        """Set for the bounds of parameters, where there are no local variables."""
        self.defined: set[str] = set()

    def node_name(self, name: str) -> Identifier:
        return self.namer((name, False), self.bound.model.shown(name))

    def whole(self, expr: Expr, integer: bool = False) -> StanExpr:
        if integer:
            value = expr.operands[0] if isinstance(expr, Codes) else expr
            is_written_out = isinstance(value, Literal) and value.value == self.bound.value(expr).item()
            return int(self.bound.value(expr).item()) if is_written_out else self.data.variable(expr, integer=True)
        if isinstance(expr, Broadcast):
            return self._broadcast(expr)
        if expr.is_data:
            is_number = all(isinstance(e, Literal | Apply) and not e.dims for e in self.bound.model.reach([expr]))
            return float(self.bound.value(expr).item()) if is_number else self.data.variable(expr)
        match expr:
            case Solution():
                return self._solution(expr)
            case Ref():
                node, name = self.bound.model.nodes[expr.name], self.node_name(expr.name)
                if isinstance(node, Deterministic) and (self.inline or isinstance(node.expr, Recursion)):
                    return self.whole(node.expr)
                if isinstance(node, Deterministic):
                    self._define(name, node.expr, "" if name == written(expr) else safe_comment(written(expr)))
                return call("stacked_rows", name) if self._is_array(expr) else name
            case Gather():
                return self._gather(expr)
            case Lag():
                return lag_as_index(self, expr)
            case Recursion():
                return recursion_member(self, expr)
            case Stack():
                return self._stack(expr)
        assert isinstance(expr, Apply)
        return self.named(expr) if needs_loop(expr) else self._apply(expr, None)

    def element(self, expr: Expr, at: CellIndex | None, integer: bool = False) -> StanExpr:
        """Only the chosen cells are computed. Within a loop, further axes stay whole, as a column vector."""
        if at is None or not expr.dims:
            return self.whole(expr, integer)
        if is_by_cell(expr) and len(at.indices) == len(expr.dims) and not (at.many and needs_loop(expr)):
            assert isinstance(expr, Apply)
            return self._apply(expr, at)
        if len(expr.dims) == 2 and not at.many and (vector := self._vectors(expr, CellIndex(at.indices[:1]))):
            return Subscript(vector, at.indices[1:]) if at.indices[1:] else vector
        cells = Subscript(self.whole(expr, integer) if integer else self.named(expr), at.indices)
        return call("'", cells) if len(expr.dims) > len(at.indices) and not at.many else cells

    def _vectors(self, expr: Expr, at: CellIndex | None) -> StanExpr | None:
        """A matrix's rows as Stan's array of vectors, where a parameter already holds them so."""
        source = self.bound.model.definition(expr)
        if isinstance(source, Ref) and self._is_array(source):
            return Subscript(self.node_name(source.name), at.indices) if at else self.node_name(source.name)
        if isinstance(source, Gather) and source.axes == (0,) and self._is_array(source.operands[0]):
            return self._vectors(source.operands[0], CellIndex([self.element(source.operands[1], at, integer=True)]))
        return None

    def looped(self, dims: Dims, body: Statement) -> Statement:
        for index, dim in reversed(list(zip(self.loop_indices(dims), dims, strict=True))):
            body = Loop(index, call("range", 1, self.data.size(dim)), [body])
        return body

    def loop_indices(self, dims: Dims) -> list[Identifier]:
        return [self.namer(("loop", letter), letter) for letter in "ij"[: len(dims)]]

    def _is_array(self, expr: Expr) -> bool:
        node = self.bound.model.nodes[expr.name] if isinstance(expr, Ref) else None
        return isinstance(node, Parameter) and bool(node.batch and node.core)

    def named(self, expr: Expr) -> StanExpr:
        """A variable that holds the expression."""
        if expr.is_data:
            return self.data.variable(expr)
        if isinstance(expr, Ref) and not self._is_array(expr):
            return self.whole(expr)
        if self.inline:
            raise SpecError("this cannot be part of a parameter's bound", expr.span, "write it as arithmetic.")
        return self._define(self.namer(expr, "term"), expr)

    def _define(self, name: Identifier, expr: Expr, comment: str = "") -> Identifier:
        if name not in self.defined:
            declared = self.data.real_type(expr.dims)
            if needs_loop(expr):
                at = self.loop_indices(expr.dims)
                fill = self.looped(expr.dims, Assign(Subscript(name, at), self.element(expr, CellIndex(at))))
                self.statements += [StanVariable(declared, name, comment=comment), fill]
            else:
                self.statements.append(StanVariable(declared, name, self.whole(expr), comment))
            self.defined.add(name)
        return name

    def _apply(self, expr: Apply, at: CellIndex | None) -> StanExpr:
        function, operands = expr.function, expr.operands
        by_row = function.stan_by_row and len(operands[0].dims) > len(function.arguments[0].core)
        name = function.stan_by_row if by_row else function.stan
        assert name
        is_of_vectors = {"*": all(operand.dims for operand in operands), "/": operands[-1].dims}
        if (at is None or at.many) and is_of_vectors.get(function.name):
            name = f".{name}"
        pairs = list(zip(function.arguments, operands, strict=True))[function.numpy_only :]
        first, *rest = [self.element(operand, at, argument.domain.integer) for argument, operand in pairs]
        return call(name, call("!=", first, 0) if name == "?:" else first, *rest)

    def _solution(self, expr: Solution) -> StanExpr:
        if self.inline:
            raise SpecError("a system's state cannot be part of a parameter's bound", expr.span)
        function, statements, value = lower_solution(expr, self.data, lambda e, row: self.element(e, CellIndex([row])))
        self.functions.append(function)
        self.statements += statements
        return value

    def _gather(self, expr: Gather) -> StanExpr:
        base, *codes = expr.operands
        if len(expr.dims) == 1 and (vector := self._vectors(expr, None)):
            return vector
        source = self.whole(base)
        if len(codes) == 2 and all(code.dims for code in codes):
            # Stan would cross two index arrays, so the pairs are looked up in the flattened matrix.
            rows, columns = (self.bound.value(code) for code in codes)
            flat = rows + (columns - 1) * self.bound.size(base.dims[0])
            cells = Computed(expr.span, expr.dims, "cell", flat, f"the place of each {written(expr)}, column by column")
            return Subscript(call("to_vector", source), [self.whole(cells, integer=True)])
        picked = Subscript(source, [call("all")] * expr.axes[0] + [self.whole(code, integer=True) for code in codes])
        is_row = len(base.dims) == 2 and expr.dims and bool(codes[0].dims) == (expr.axes == (1,))
        return call("'", picked) if is_row else picked

    def _broadcast(self, expr: Broadcast) -> StanExpr:
        (value,) = expr.operands
        sizes = [self.data.size(dim) for dim in expr.dims]
        if not value.dims:
            return call("rep_vector" if len(sizes) == 1 else "rep_matrix", self.whole(value), *sizes)
        if value.dims[0] == expr.dims[0]:
            return call("rep_matrix", self.whole(value), sizes[1])
        return call("rep_matrix", call("'", self.whole(value)), sizes[0])

    def _stack(self, expr: Stack) -> StanExpr:
        parts = [self.whole(operand) for operand in expr.operands]
        if not any(operand.dims for operand in expr.operands):
            return call("'", RowVector(parts))
        if len(expr.dims) == 2:
            return _joined("append_col", parts) if parts[1:] else call("to_matrix", *parts)
        pairs = zip(parts, expr.operands, strict=True)
        return _joined("append_row", [part if each.dims else call("'", RowVector([part])) for part, each in pairs])


def is_by_cell(expr: Expr) -> bool:
    """A function of parameters, each cell of which comes from that cell of its operands."""
    if not isinstance(expr, Apply) or expr.is_data or expr.function.reduces:
        return False
    return not any(argument.core for argument in expr.function.arguments)


def needs_loop(expr: Expr) -> bool:
    return isinstance(expr, Apply) and not expr.is_data and bool(expr.dims) and not expr.function.vectorised


def _joined(function: str, parts: Sequence[StanExpr]) -> StanExpr:
    """One after another, which reads best; but a long list by halves, which keeps the tree shallow."""
    at = len(parts) - 1 if len(parts) <= _LONGEST_CHAIN else len(parts) // 2
    return call(function, _joined(function, parts[:at]), _joined(function, parts[at:])) if at else parts[0]
