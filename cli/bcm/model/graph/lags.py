"""The expressions that read the past, and where they have a value."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import reduce

from bcm.model.functions import FUNCTIONS
from bcm.model.graph.expressions import Apply, Dim, Expr, Gather, Literal, Previous, Ref, is_call, signature
from bcm.model.graph.model import reach
from bcm.model.graph.nodes import Node


class Lag(Expr):
    """The first operand at the cells that the second points to. Where that is 0, the third operand, if any."""

    @property
    def source(self) -> Expr:
        """A call of `earlier`, on the series, the number of steps, and where the first operand has a value."""
        return self.operands[1]

    @property
    def first(self) -> Expr | None:
        return self.operands[2] if self.operands[2:] else None

    @property
    def series(self) -> Previous:
        series = self.source.operands[0]
        assert isinstance(series, Previous)
        return series

    @property
    def along(self) -> Dim:
        return self.source.dims[0]

    @property
    def axis(self) -> int:
        return self.dims.index(self.along)

    def reading(self, usable: Expr) -> "Lag":
        """With the cells that are not `usable` taken to come before the series."""
        source = replace(self.source, operands=(*self.source.operands[:2], usable))
        return replace(self, operands=(self.operands[0], source, *self.operands[2:]))


@dataclass(frozen=True, eq=False, repr=False)
class Own(Expr):
    """Within a recursion, one of the values that it defines. It is a leaf, so that the graph has no cycle."""

    name: str
    shown: str


@dataclass(frozen=True, eq=False, repr=False)
class Recursion(Expr):
    """One of several values that are worked out together, step by step. The operands define the `members`."""

    members: tuple[Own, ...]
    """In an order in which each step can be taken."""
    position: int
    along: Dim


def reading_own(definitions: Iterable[Expr]) -> set[Expr]:
    """The parts of a recursion's definitions that must be computed step by step."""
    found: set[Expr] = set()

    def visit(expr: Expr) -> bool:
        if isinstance(expr, Own) or (
            not (expr.is_data or isinstance(expr, Recursion)) and sum(map(visit, expr.operands))
        ):
            found.add(expr)
        return expr in found

    for expr in definitions:
        visit(expr)
    return found


def with_usable_cells(nodes: Mapping[str, Node], lag: Lag) -> Lag:
    """An earlier cell that itself lacks a past is no earlier value."""
    masks = [mask for mask in past_masks(nodes, lag.operands[:1]) if mask.dims == (lag.along,)]
    return lag.reading(product(masks)) if masks else lag


def past_masks(nodes: Mapping[str, Node], roots: Iterable[Expr]) -> list[Expr]:
    """Data that is 0 where the expressions have no value, since a lag without `first` has nothing to read."""

    def stops(expr: Expr) -> bool:
        is_unfinished = isinstance(expr, Ref) and expr.name not in nodes
        return (
            is_unfinished or not expr.dims or isinstance(expr, Lag | Gather) or is_call(expr, "is.na") or _picks(expr)
        )

    masks = (mask for expr in reach(nodes, roots, stops) if expr.dims for mask in _masks_of_step(nodes, expr))
    return list({signature(mask): mask for mask in masks}.values())


def product(masks: Iterable[Expr]) -> Expr:
    return reduce(lambda a, b: _cellwise("&", a, b), masks)


def _picks(expr: Expr) -> bool:
    return is_call(expr, "ifelse") and expr.operands[0].is_data and len(expr.dims) == 1


def _masks_of_step(nodes: Mapping[str, Node], expr: Expr) -> Iterator[Expr]:
    if isinstance(expr, Lag) and expr.first:
        yield from (_cellwise("|", expr.source, mask) for mask in past_masks(nodes, [expr.first]))
    elif isinstance(expr, Lag):
        yield expr.source
    elif isinstance(expr, Gather):
        base, *codes = expr.operands
        yield from past_masks(nodes, codes)
        indexed = {base.dims[axis]: code for axis, code in zip(expr.axes, codes, strict=True)}
        for mask in past_masks(nodes, [base]):
            code = indexed.get(mask.dims[0])
            yield Gather(mask.span, code.dims, (0,), operands=(mask, code)) if code else mask
    elif _picks(expr):
        (condition, yes, no), one = expr.operands, Literal(expr.span, (), 1.0)
        yield from past_masks(nodes, [condition])
        yield from (_cellwise("ifelse", condition, mask, one) for mask in past_masks(nodes, [yes]))
        yield from (_cellwise("ifelse", condition, one, mask) for mask in past_masks(nodes, [no]))


def _cellwise(function: str, *operands: Expr) -> Expr:
    dims = max((operand.dims for operand in operands), key=len)
    return Apply(operands[0].span, dims, FUNCTIONS[function], operands=operands)
