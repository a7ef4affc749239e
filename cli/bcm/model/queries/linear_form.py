"""Linear structure: what one step is linear in, and a whole expression as an offset plus linear maps of unknowns.

Whatever walks a sum or a product reads its steps here.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import Literal as OneOf
from typing import NamedTuple

from bcm.model.binding.bound import Bound
from bcm.model.checker.formula import formula
from bcm.model.functions.filling import FILLED
from bcm.model.graph.building import picked, spread
from bcm.model.graph.expressions import Apply, Broadcast, Expr, Gather, Literal, Ref, Stack, is_call
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Parameter

_SIGNS = {"+": (1, 1), "-": (1, -1), "negate": (-1,)}
_LINEAR_MAPS = ("t", "cumulative_sum", "mean", "sum", "diag_matrix", FILLED.name)


def signed_terms(expr: Expr) -> list[tuple[int, Expr]]:
    """The operands of a sum, a difference or a negation, each with its sign. Empty for any other step."""
    return list(zip(_SIGNS.get(expr.function.name, ()), expr.operands, strict=False)) if isinstance(expr, Apply) else []


def is_product(expr: Expr) -> bool:
    """Of numbers or of matrices. A quotient is one too."""
    return is_call(expr, "*", "/", "%*%", "diag_pre_multiply")


def linear_groups(expr: Expr) -> list[tuple[Expr, ...]]:
    """The sets of operands in which this step is linear while the others are held: one for a sum, two for a product."""
    operands = expr.operands
    if signed_terms(expr) or isinstance(expr, Broadcast | Stack) or is_call(expr, *_LINEAR_MAPS):
        return [operands]
    if isinstance(expr, Gather) or is_call(expr, "/"):
        return [operands[:1]]
    if is_call(expr, "ifelse"):
        return [operands[1:]]
    return [(operand,) for operand in operands] if is_product(expr) else []


def terms_of(model: Model, expr: Expr, kept: str = "") -> Iterator[Expr]:
    """Of a whole sum, whatever their signs, looking through every name but `kept`."""
    return _operands(model, expr, tuple(_SIGNS), kept)


def factors_of(model: Model, expr: Expr, kept: str = "") -> Iterator[Expr]:
    """Of a whole product of numbers, divisors among them, looking through every name but `kept`."""
    return _operands(model, expr, ("*", "/", "negate"), kept)


def _operands(model: Model, expr: Expr, functions: tuple[str, ...], kept: str) -> Iterator[Expr]:
    while isinstance(expr, Ref) and expr.name != kept and not isinstance(node := model.nodes[expr.name], Parameter):
        expr = node.expr
    if is_call(expr, *functions):
        for operand in expr.operands:
            yield from _operands(model, operand, functions, kept)
    else:
        yield expr


class Step(NamedTuple):
    """`value * by`, `value[by]` or `by %*% value`. Codes are data."""

    kind: OneOf["scale", "gather", "product"]
    by: Expr


class Part(NamedTuple):
    """One row or column of a matrix: an axis, and the position, from 0, that is fixed on it."""

    axis: int
    position: int


class Chain(NamedTuple):
    """An unknown number or vector, or a part of an unknown matrix, taken through each step in turn."""

    unknown: Expr
    part: Part | None = None
    steps: tuple[Step, ...] = ()

    def then(self, step: Step) -> "Chain":
        return self._replace(steps=(*self.steps, step))


class LinearForm(NamedTuple):
    """The sum of all three."""

    offset: Expr | None
    """Known. It may be one number for all elements, and is None for 0."""
    chains: list[Chain]
    rest: list[Expr]
    """Summands that are not linear in the unknowns."""


class LinearReader:
    """Reads expressions, however they are spelt, as linear forms.

    What `is_known` accepts may be an offset or the coefficient of a step. A chain starts at what `is_unknown` accepts.
    A single number is not looked into: unless it is one of these, it is set apart.
    """

    def __init__(self, bound: Bound, is_known: Callable[[Expr], bool], is_unknown: Callable[[Expr], bool]) -> None:
        self.bound, self.model, self.is_known, self.is_unknown = bound, bound.model, is_known, is_unknown
        self.obstacles: list[Expr] = []
        """All that was found not to be linear, innermost first."""
        self._forms: dict[tuple[Expr, Part | None], LinearForm] = {}

    def read(self, expr: Expr, part: Part | None = None) -> LinearForm:
        """Of a matrix, the chains are those of one `part`, and the offset is that of the whole."""
        if self.is_known(expr):
            return LinearForm(expr, [], [])
        if self.is_unknown(expr):
            return LinearForm(None, [Chain(expr, part)], [])
        source = self.model.definition(expr)
        if (source, part) not in self._forms:
            form = self.last_step(source, part) if len(source.dims) == 1 + bool(part) else None
            self.obstacles += [] if form else [expr]
            self._forms[source, part] = form or LinearForm(None, [], [expr])
        return self._forms[source, part]

    def last_step(self, expr: Expr, part: Part | None) -> LinearForm | None:
        """The form of an expression from those of its operands, if it is linear in them."""
        if signed_terms(expr):
            return self._sum(expr, part)
        varying = [operand for operand in expr.operands if not self.is_known(operand)]
        if len(varying) != 1 or (varying[0],) not in linear_groups(expr):
            return None
        inner, chains, offset = varying[0], [], None
        for inner_part, step in (ways := self._ways(expr, inner, part)):
            offset, own, rest = self.read(inner, inner_part)
            if rest:
                return None
            chains += [chain.then(step) if step else chain for chain in own]
        return LinearForm(offset and _with_offset(expr, inner, offset), chains, []) if ways else None

    def _sum(self, expr: Expr, part: Part | None) -> LinearForm:
        minus, offsets, chains, rest = Step("scale", Literal(expr.span, (), -1.0)), [], [], []
        for sign, operand in signed_terms(expr):
            side = self.read(operand, part)
            offsets += [(sign, side.offset)] if side.offset else []
            chains += [chain if sign > 0 else chain.then(minus) for chain in side.chains]
            rest += [each if sign > 0 else formula("-x", x=each) for each in side.rest]
        if len(offsets) == 2:
            return LinearForm(_elementwise(expr, [offset for _, offset in offsets]), chains, rest)
        return LinearForm(next((x if sign > 0 else formula("-x", x=x) for sign, x in offsets), None), chains, rest)

    def _ways(self, expr: Expr, inner: Expr, part: Part | None) -> list[tuple[Part | None, Step | None]]:
        """The parts of `inner` that add up to the expression, each with its step. Empty if there are no such."""
        if isinstance(expr, Gather):
            return self._gathered(expr, part)
        if isinstance(expr, Broadcast):
            return [] if part else [(None, None)]
        if is_call(expr, "t") and part:
            return [(Part(1 - part.axis, part.position), None)]
        if not is_product(expr) or (is_call(expr, "diag_pre_multiply") and inner is expr.operands[0]):
            return []
        side = expr.operands.index(inner)
        other = expr.operands[1 - side]
        if is_call(expr, "%*%") and len(inner.dims) == 2:
            return self._mixed(inner, other, side, part)
        if is_call(expr, "%*%"):
            return [(None, Step("product", other))] if side == 1 else []
        if part and (len(other.dims) == 2 or (is_call(expr, "diag_pre_multiply") and part.axis == 0)):
            other = sliced(other, part)
        return [(part, Step("scale", formula("1 / x", x=other) if is_call(expr, "/") else other))]

    def _gathered(self, expr: Gather, part: Part | None) -> list[tuple[Part | None, Step | None]]:
        codes = dict(zip(expr.axes, expr.operands[1:], strict=True))
        steps = [Step("gather", code) for code in codes.values() if code.dims]
        if len(steps) > 1 or (part and part.axis == 0) or not all(code.is_data for code in codes.values()):
            return []
        fixed = (Part(axis, int(self.bound.value(code)) - 1) for axis, code in codes.items() if not code.dims)
        return [(Part(1 - expr.axes[0], part.position) if part else next(fixed, None), steps[0] if steps else None)]

    def _mixed(self, matrix: Expr, other: Expr, side: int, part: Part | None) -> list[tuple[Part | None, Step | None]]:
        """The product mixes a few components of the matrix, so each is taken by itself."""
        if part and part.axis != 1 - side:
            return []
        mixing = sliced(other, part) if part else other
        if len(mixing.dims) != 1 and (part or mixing.dims != matrix.dims):
            return []
        axis, is_triangular = 1 - side if part else 1, self._is_lower(other, transposed=side == 0)
        count = part.position + 1 if part and is_triangular else self.bound.size(matrix.dims[axis])
        return [(Part(axis, at), Step("scale", sliced(mixing, Part(len(mixing.dims) - 1, at)))) for at in range(count)]

    def _is_lower(self, matrix: Expr, transposed: bool) -> bool:
        """Whether the matrix, or its transpose, is a Cholesky factor with its rows scaled."""
        source = self.model.definition(matrix)
        if transposed:
            return is_call(source, "t") and self._is_lower(source.operands[0], False)
        if isinstance(source, Ref):
            return getattr(self.model.nodes[source.name], "structure", "") == "cholesky_factor_corr"
        if is_call(source, "diag_pre_multiply"):
            return self._is_lower(source.operands[1], False)
        return is_call(source, "cholesky_decompose")


def linear_in(bound: Bound, parameters: Collection[str]) -> LinearReader:
    """A reader whose unknowns are these parameters, and whose coefficients may depend on any others."""

    def is_unknown(expr: Expr) -> bool:
        return isinstance(bound.model.definition(expr), Ref)

    return LinearReader(bound, lambda expr: bound.model.parameters_of(expr).isdisjoint(parameters), is_unknown)


def sliced(expr: Expr, part: Part) -> Expr:
    return picked(expr, Literal(expr.span, (), part.position + 1.0), part.axis)


def _elementwise(expr: Expr, operands: list[Expr]) -> Expr:
    return replace(expr, dims=max((operand.dims for operand in operands), key=len), operands=tuple(operands))


def _with_offset(expr: Expr, inner: Expr, offset: Expr) -> Expr:
    """The step, taken of the offset of its operand `inner`."""
    if isinstance(expr, Broadcast):
        return offset
    if isinstance(expr, Gather):
        return _indexed_offset(expr, offset)
    if is_call(expr, "*", "/"):
        return _elementwise(expr, [offset if each is inner else each for each in expr.operands])
    return replace(expr, operands=tuple(spread(offset, each.dims) if each is inner else each for each in expr.operands))


def _indexed_offset(gather: Gather, base: Expr) -> Expr:
    """A mean that all levels share needs no index, which keeps it one column of the design."""
    codes = gather.operands[1:]
    if isinstance(base, Broadcast) and len(base.operands[0].dims) == 1 and len(gather.dims) == 1:
        axis = base.dims.index(base.operands[0].dims[0])
        if axis in gather.axes:
            return picked(base.operands[0], codes[gather.axes.index(axis)])
    base = base.operands[0] if isinstance(base, Broadcast) and not base.operands[0].dims else base
    return replace(gather, operands=(base, *codes)) if base.dims else base
