"""Reading hypotheses such as `delta=0`, `a[Adelie]<a[Gentoo]` and `-0.1<delta<0.1`."""

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bcm.errors import InputError
from bcm.language import syntax
from bcm.language.expressions import ExpressionParser
from bcm.language.source import Source, Span, SpecError
from bcm.model.binding.bound import Bound
from bcm.model.binding.levels import number_in
from bcm.model.graph.nodes import Data
from bcm.model.problem import Problem, prepare
from bcm.model.queries.components import by_position

MOST_PIECES = 32
"""A chosen budget: each takes a fit."""
_COMPARISONS = ("==", "<", "<=", ">", ">=")
_QUOTED = r"""("[^"]*"|'[^']*'|`[^`]*`)"""


class Relation(NamedTuple):
    """`left` equals or exceeds `right`. Both are names of nodes."""

    left: str
    right: str
    span: Span
    cell: int = 0
    """Which of the elements, where the sides have several."""

    def reversed(self) -> "Relation":
        return self._replace(left=self.right, right=self.left)


Piece = tuple[Relation, ...]
"""Inequalities that all hold."""


class StatedHypothesis(NamedTuple):
    bound: Bound
    """The model with a node for each side of each comparison."""
    text: str
    equalities: list[Relation]
    pieces: list[Piece]
    """They do not overlap, and together they make the region. Without inequalities there is one, which is empty."""


def read_statement(problem: Problem, texts: Sequence[str], option: str) -> StatedHypothesis:
    """All of the texts hold, and all the parts that commas separate in them."""
    conditions = [
        part for text in texts for part in _parsed(_as_r(by_position(problem.bound, text), problem.bound), option)
    ]
    reader = _PieceReader()
    for condition in conditions:
        reader.name_sides(condition)
    spec, constants, fitted = problem.spec, problem.constants, problem.bound
    extended = spec._replace(statements=(*spec.statements, *reader.lines.values()))
    bound = reader.bound = prepare(extended, fitted.table, constants, fitted.learnt).bound
    if any(bound.shape(bound.model.nodes[p.name].dims) != fitted.shape(p.dims) for p in fitted.model.parameters):
        raise SpecError("this indexes a parameter by a column that has other levels", conditions[0].span)
    pieces: list[Piece] = [()]
    for condition in conditions:
        pieces = _both(pieces, reader.pieces(condition, is_required=True))
    return StatedHypothesis(bound, " and ".join(c.span.text for c in conditions), reader.equalities, pieces)


def _as_r(text: str, bound: Bound) -> str:
    """With labels quoted, `=` as `==`, and the `<-` of `delta<-0.1` taken apart."""
    dims = {dim for parameter in bound.model.parameters for dim in parameter.dims if dim.kind == "levels"}
    labels = {label for dim in dims for label in bound.labels(dim)}

    def is_awkward(part: str) -> bool:
        is_plain = part.isidentifier() or (number_in(part) is not None and re.fullmatch(r"0|[1-9]\d*", part))
        return part in labels and (not is_plain or part in bound.model.nodes or part in bound.table.names)

    def quoted(match: re.Match[str]) -> str:
        parts = [part.strip() for part in ([match[1]] if match[1] in labels else match[1].split(","))]
        escaped = ('"' + re.sub(r'["\\]', r"\\\g<0>", part) + '"' if is_awkward(part) else part for part in parts)
        return f"[{','.join(escaped)}]"

    parts = re.split(_QUOTED, re.sub(r"\[([^\[\]]*)\]", quoted, text))
    parts[::2] = [re.sub(r"\s*(<=|>=|!=|==?|<|>)\s*", r" \1 ", part).replace(" = ", " == ") for part in parts[::2]]
    return "".join(parts).strip()


def _parsed(text: str, option: str) -> list[syntax.Expression]:
    if not text:
        raise InputError(f"{option} is empty", "write a comparison, such as delta=0 or delta<0.")
    parser = ExpressionParser(Source(option, text))
    conditions = [parser.expression()]
    while parser.accept(","):
        conditions.append(parser.expression())
    if parser.peek().kind != "end":
        raise parser.unexpected("a comparison such as = or <")
    return conditions


def _operator(node: syntax.Expression) -> tuple[str, list[syntax.Expression]]:
    if not isinstance(node, syntax.Call):
        return "", []
    return node.function.name, [passed.value for passed in node.arguments]


def _links(node: syntax.Expression) -> list[tuple[syntax.Expression, str, syntax.Expression]]:
    """`a < b < c` is `a < b` and `b < c`."""
    operator, operands = _operator(node)
    if operator not in _COMPARISONS:
        hint = "write one like delta=0, a[1]=a[2], delta<0 or -0.1<delta<0.1. In a shell, put it in quotes."
        raise SpecError("this is not a comparison by =, < or >", node.span, hint)
    left, right = operands
    earlier = _links(left) if _operator(left)[0] in _COMPARISONS else []
    return [*earlier, (earlier[-1][2] if earlier else left, operator, right)]


class _PieceReader:
    bound: Bound

    def __init__(self) -> None:
        self.lines: dict[tuple[int, bool], syntax.Assignment] = {}
        self.equalities: list[Relation] = []

    def name_sides(self, node: syntax.Expression) -> None:
        """Each side becomes a line of the spec, which checks it like any other."""
        operator, operands = _operator(node)
        if operator in ("&", "|", "!"):
            for operand in operands:
                self.name_sides(operand)
            return
        for left, _, right in _links(node):
            for side in (left, right):
                self._name(side)
                if inner := _inside_abs(side):
                    self._name(inner), self._name(inner, negated=True)

    def _name(self, side: syntax.Expression, negated: bool = False) -> str:
        key = (id(side), negated)
        if key not in self.lines:
            name = syntax.Name(f"`side {len(self.lines)}", side.span)
            minus = syntax.Call(syntax.Name("negate", side.span), (syntax.Passed(None, side),), side.span)
            self.lines[key] = syntax.Assignment(name, minus if negated else side, side.span, block=name, is_asked=True)
        return f"`side {list(self.lines).index(key)}"

    def pieces(self, node: syntax.Expression, is_required: bool) -> list[Piece]:
        operator, operands = _operator(node)
        if operator == "!":
            return _complement(self.pieces(operands[0], False))
        if operator in ("&", "|"):
            first, second = (self.pieces(operand, is_required and operator == "&") for operand in operands)
            return _both(first, second) if operator == "&" else _either(first, second)
        pieces: list[Piece] = [()]
        for left, operator, right in _links(node):
            if operator != "==":
                larger, smaller = (left, right) if operator[0] == ">" else (right, left)
                pieces = _both(pieces, self._exceeds(larger, smaller, node.span))
            elif is_required:
                self.equalities += self._cells(self._name(left), self._name(right), node.span)
            else:
                raise SpecError("an equality cannot be negated, or be one of several alternatives", node.span)
        return pieces

    def _exceeds(self, larger: syntax.Expression, smaller: syntax.Expression, span: Span) -> list[Piece]:
        """An `abs` is taken apart, so that what is left is linear."""
        high, low = self._name(larger), self._name(smaller)
        if inner := _inside_abs(smaller):
            return [tuple(c for sign in (False, True) for c in self._cells(high, self._name(inner, sign), span))]
        pieces: list[Piece] = [self._cells(high, low, span)]
        if inner := _inside_abs(larger):
            pieces = [()]
            for up, down in zip(*(self._cells(self._name(inner, s), low, span) for s in (False, True)), strict=True):
                pieces = _both(pieces, _either([(up,)], [(down,)]))
        return pieces

    def _cells(self, left: str, right: str, span: Span) -> Piece:
        sides = [self.bound.model.nodes[name] for name in (left, right)]
        if all(isinstance(side, Data) for side in sides):
            raise SpecError("this holds no parameter", span)
        for side in sides:
            ref = self.bound.model.ref(side.name)
            if ref.kind == "text" or (ref.is_data and not np.isfinite(self.bound.value(ref)).all()):
                raise SpecError("this is not a finite number", side.span)
        shapes = [self.bound.shape(side.dims) for side in sides]
        if all(shapes) and shapes[0] != shapes[1]:
            raise SpecError("the two sides have different lengths", span)
        return tuple(Relation(left, right, span, cell) for cell in range(int(np.prod(max(shapes, key=len)))))


def _inside_abs(side: syntax.Expression) -> syntax.Expression | None:
    operator, operands = _operator(side)
    return operands[0] if operator == "abs" and len(operands) == 1 else None


def _both(first: list[Piece], second: list[Piece]) -> list[Piece]:
    if len(first) * len(second) > MOST_PIECES:
        raise InputError(f"this region falls into more than {MOST_PIECES} parts", "use fewer alternatives.")
    return [a + b for a, b in itertools.product(first, second)]


def _either(first: list[Piece], second: list[Piece]) -> list[Piece]:
    return first + _both(_complement(first), second)


def _complement(pieces: list[Piece]) -> list[Piece]:
    """To be outside a piece is to fail one of its inequalities first."""
    outside: list[Piece] = [()]
    for piece in pieces:
        outside = _both(outside, [(*piece[:at], each.reversed()) for at, each in enumerate(piece)])
    return outside
