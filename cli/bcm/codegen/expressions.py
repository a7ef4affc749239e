"""Graph expressions as Stan text: vectorised wherever Stan can, and in loops where it cannot."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from bcm.codegen.data_block import DataBlock
from bcm.codegen.naming import Namer, safe_comment
from bcm.codegen.statements import Assign, Nested, Statement, Variable
from bcm.language.source import SpecError
from bcm.model.binding.bound import Bound
from bcm.model.graph.nodes import (
    Apply,
    Broadcast,
    Codes,
    Computed,
    Deterministic,
    Dims,
    Expr,
    Gather,
    Literal,
    Ref,
    Stack,
)
from bcm.model.graph.notation import written

SUM, PRODUCT, SIGN, ATOM = 1, 2, 3, 4
_INFIX = {"{} + {}": SUM, "{} - {}": SUM, "{} * {}": PRODUCT, "{} / {}": PRODUCT}
_NOT_FINITE = {"inf": "positive_infinity()", "-inf": "negative_infinity()", "nan": "not_a_number()"}

Code = tuple[str, int]
"""Text, and how tightly it binds."""


class At(NamedTuple):
    """Where an expression is taken: at loop indices, or at the `many` cells of one index array."""

    indices: list[str]
    many: bool = False


class Printer:
    """Local variables that the text needs are appended to `statements` first."""

    def __init__(self, bound: Bound, namer: Namer) -> None:
        self.bound = bound
        self.namer = namer
        self.data = DataBlock(bound, namer)
        self.statements: list[Statement] = []
        self.inline = False
        """Set for the bounds of parameters, where there are no local variables."""
        self._defined: set[str] = set()

    def node_name(self, name: str) -> str:
        return self.namer((name, False), self.bound.model.shown(name))

    def whole(self, expr: Expr, above: int = 0) -> str:
        return _wrapped(self._whole(expr), above)

    def integer(self, expr: Expr) -> str:
        value = expr.operands[0] if isinstance(expr, Codes) else expr
        if isinstance(value, Literal) and value.value == self.bound.value(expr).item():
            return str(int(value.value))
        return self.data.variable(expr, integer=True)

    def element(self, expr: Expr, at: At, integer: bool = False, above: int = 0) -> str:
        """Only the chosen cells are computed. Within a loop, further axes stay whole, as a column vector."""
        if not expr.dims:
            return self.integer(expr) if integer else self.whole(expr, above)
        if is_by_cell(expr) and len(at.indices) == len(expr.dims) and not (at.many and needs_loop(expr)):
            assert isinstance(expr, Apply)
            return _wrapped(self._apply(expr, at), above)
        name = self.integer(expr) if integer else self.named(expr)
        return f"{name}[{', '.join(at.indices)}]" + "'" * (len(expr.dims) > len(at.indices) and not at.many)

    def named(self, expr: Expr) -> str:
        """A variable that holds the expression."""
        if expr.is_data:
            return self.data.variable(expr)
        if isinstance(expr, Ref):
            return self.whole(expr)
        if self.inline:
            raise SpecError("this cannot be part of a parameter's bound", expr.span, "write it as arithmetic.")
        return self._define(self.namer(expr, "term"), expr)

    def looped(self, dims: Dims, body: Statement) -> Statement:
        for index, dim in reversed(list(zip(self.loop_indices(dims), dims, strict=True))):
            body = Nested(f"for ({index} in 1:{self.data.size(dim)})", body)
        return body

    def loop_indices(self, dims: Dims) -> list[str]:
        return [self.namer(("loop", letter), letter) for letter in "ij"[: len(dims)]]

    def _define(self, name: str, expr: Expr, comment: str = "") -> str:
        if name not in self._defined:
            declared = self.data.real_type(expr.dims)
            if needs_loop(expr):
                at = self.loop_indices(expr.dims)
                fill = self.looped(expr.dims, Assign(f"{name}[{', '.join(at)}]", self.element(expr, At(at))))
                self.statements += [Variable(declared, name, comment=comment), fill]
            else:
                value = self.whole(expr)
                self.statements.append(Variable(declared, name, value, comment))
            self._defined.add(name)
        return name

    def _whole(self, expr: Expr) -> Code:
        if isinstance(expr, Broadcast):
            return self._broadcast(expr), ATOM
        if expr.is_data:
            is_number = all(isinstance(e, Literal | Apply) and not e.dims for e in self.bound.model.reach([expr]))
            return _number(self.bound.value(expr).item()) if is_number else (self.data.variable(expr), ATOM)
        match expr:
            case Ref():
                node, name = self.bound.model.nodes[expr.name], self.node_name(expr.name)
                if isinstance(node, Deterministic) and self.inline:
                    return self._whole(node.expr)
                if isinstance(node, Deterministic):
                    self._define(name, node.expr, "" if name == written(expr) else safe_comment(written(expr)))
                return name, ATOM
            case Gather():
                return _postfixed(self._gather(expr))
            case Stack():
                return _postfixed(self._stack(expr))
        assert isinstance(expr, Apply)
        return (self.named(expr), ATOM) if needs_loop(expr) else self._apply(expr, None)

    def _apply(self, expr: Apply, at: At | None) -> Code:
        function, operands = expr.function, expr.operands
        by_row = function.stan_by_row and len(operands[0].dims) > len(function.arguments[0].core)
        form = function.stan_by_row if by_row else function.stan
        assert form
        precedence = _INFIX.get(form, SIGN if form == "-{}" else ATOM)
        limits = {SIGN: [SIGN], ATOM: [0] * len(operands)}.get(precedence, [precedence - 1, precedence])
        on_vectors = at is None or at.many
        if on_vectors and function.name == "*" and all(operand.dims for operand in operands):
            form = "{} .* {}"
        if on_vectors and function.name == "/" and operands[1].dims:
            form = "{} ./ {}"
        texts = [
            self.whole(operand, limit)
            if at is None and not argument.domain.integer
            else self.element(operand, at or At([]), argument.domain.integer, limit)
            for argument, operand, limit in zip(function.arguments, operands, limits, strict=True)
        ]
        return form.format(*texts), precedence

    def _gather(self, expr: Gather) -> str:
        base, *codes = expr.operands
        text = self.whole(base, SIGN)
        if len(codes) == 2 and all(code.dims for code in codes):
            # Stan would cross two index arrays, so the pairs are looked up in the flattened matrix.
            rows, columns = (self.bound.value(code) for code in codes)
            flat = rows + (columns - 1) * self.bound.size(base.dims[0])
            cells = Computed(expr.span, expr.dims, "cell", flat, f"the place of each {written(expr)}, column by column")
            return f"to_vector({text})[{self.integer(cells)}]"
        indices = ", ".join([":"] * expr.axes[0] + [self.integer(code) for code in codes])
        is_row = len(base.dims) == 2 and expr.dims and bool(codes[0].dims) == (expr.axes == (1,))
        return f"{text}[{indices}]" + "'" * bool(is_row)

    def _broadcast(self, expr: Broadcast) -> str:
        (value,) = expr.operands
        sizes = [self.data.size(dim) for dim in expr.dims]
        if not value.dims:
            return f"rep_{'vector' if len(sizes) == 1 else 'matrix'}({self.whole(value)}, {', '.join(sizes)})"
        if value.dims[0] == expr.dims[0]:
            return f"rep_matrix({self.whole(value)}, {sizes[1]})"
        return f"rep_matrix({self.whole(value, SIGN)}', {sizes[0]})"

    def _stack(self, expr: Stack) -> str:
        parts = [self.whole(operand) for operand in expr.operands]
        if not any(operand.dims for operand in expr.operands):
            return f"[{', '.join(parts)}]'"
        if len(expr.dims) == 2:
            return reduce("append_col({}, {})".format, parts) if parts[1:] else f"to_matrix({parts[0]})"
        vectors = [part if operand.dims else f"[{part}]'" for part, operand in zip(parts, expr.operands, strict=True)]
        return reduce("append_row({}, {})".format, vectors)


def is_by_cell(expr: Expr) -> bool:
    """A function of parameters, each cell of which comes from that cell of its operands."""
    if not isinstance(expr, Apply) or expr.is_data or expr.function.reduces:
        return False
    return not any(argument.core for argument in expr.function.arguments)


def needs_loop(expr: Expr) -> bool:
    return isinstance(expr, Apply) and not expr.is_data and bool(expr.dims) and not expr.function.vectorised


def _number(value: float) -> Code:
    if not np.isfinite(value):
        return _NOT_FINITE[repr(value)], ATOM
    text = str(int(value)) if value == np.floor(value) and abs(value) < 2**31 else repr(value)
    return text, SIGN if value < 0 else ATOM


def _postfixed(text: str) -> Code:
    """Stan takes no index straight after a transpose."""
    return text, SIGN if text.endswith("'") else ATOM


def _wrapped(code: Code, above: int) -> str:
    text, precedence = code
    return text if precedence > above else f"({text})"
