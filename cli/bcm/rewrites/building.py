"""Pieces that several rewrites put together."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from bcm.errors import listing
from bcm.model.arguments import Argument
from bcm.model.binding.bound import Bound
from bcm.model.checker.formula import formula
from bcm.model.distributions.record import Distribution
from bcm.model.graph.nodes import (
    ROWS,
    Computed,
    Deterministic,
    Dim,
    Dims,
    Expr,
    Extent,
    Factor,
    Gather,
    Literal,
    Ref,
    Stack,
)
from bcm.numerics.arrays import Array
from bcm.rewrites.affine import Term
from bcm.rewrites.base import Applied, Skipped

_CONSTANT = Distribution(("constant",), "Constant", Argument("y"), (), None, lambda y: y, None)


class Draft:
    """A model whose likelihoods are being replaced one at a time."""

    def __init__(self, bound: Bound) -> None:
        self.bound = bound
        self.nodes = dict(bound.model.nodes)
        self.extents = dict(bound.model.extents)

    def dim(self, factor: Factor, name: str, size: int) -> Dim:
        dim = Dim("subset", name, len(self.extents))
        self.extents[dim] = (Extent("length", Literal(factor.span, (), float(size))),)
        return dim

    def coefficients(self, factor: Factor, terms: Sequence[Term], columns: Dim) -> Expr:
        """Those of the terms, end to end."""
        parts = tuple(term.coefficient for term in terms if term.coefficient)
        return Stack(factor.span, (columns,), operands=parts)

    def finished(self, factors: Sequence[Factor]) -> Bound:
        """Without the linear models that nothing needs any more, whose names are then free."""
        model = replace(self.bound.model, nodes=self.nodes, factors=tuple(factors), extents=self.extents)
        reached = model.reach(expr for factor in factors for expr in factor.expressions)
        needed = {expr.name for expr in reached if isinstance(expr, Ref)}
        nodes = {
            name: node
            for name, node in self.nodes.items()
            if name in needed or not (isinstance(node, Deterministic) and ROWS in node.dims)
        }
        return self.bound.with_model(replace(model, nodes=nodes))


Replacement = tuple[list[Factor], str]
"""The factors that stand for one likelihood, and a few words on them."""


def each_likelihood(bound: Bound, attempt: Callable[[Draft, Factor], Replacement | Skipped]) -> Applied | Skipped:
    draft, factors, done, reasons = Draft(bound), [], [], []
    for factor in bound.model.factors:
        outcome = None
        if factor.observed and factor.dims == (ROWS,) and factor.value.dims == (ROWS,):
            is_usable = factor.value.is_data and factor.is_plain
            outcome = attempt(draft, factor) if is_usable else Skipped("it is truncated, censored or partly missing")
        if isinstance(outcome, Skipped):
            reasons.append(f"for {factor.shown}, {outcome.reason}")
        elif outcome:
            factors += outcome[0]
            done.append(f"{factor.shown} ({outcome[1]})")
            continue
        factors.append(factor)
    if not done:
        return Skipped("; ".join(reasons) or "no likelihood is left that runs over the rows")
    return Applied(draft.finished(factors), f"for {listing(done)}")


def computed(factor: Factor, name: str, dims: Dims, value: Array | float, comment: str = "") -> Computed:
    return Computed(factor.span, dims, name, np.asarray(value), comment)


def constant_factor(factor: Factor, log_value: float) -> Factor:
    """Keeps bcm's own density normalised. Stan has no use for it."""
    return Factor(factor.name, computed(factor, "constant", (), log_value), _CONSTANT, (), factor.span, True)


def term_expr(term: Term) -> Expr:
    assert term.coefficient
    value = term.coefficient
    if term.codes:
        value = Gather(value.span, term.codes.dims, (0,), operands=(value, term.codes))
    elif term.matrix:
        value = formula("x %*% b", x=term.matrix, b=value)
    return formula("b * x", b=value, x=term.weight) if term.weight else value


def total(parts: Sequence[Expr]) -> Expr:
    summed, *others = parts
    for other in others:
        summed = formula("a + b", a=summed, b=other)
    return summed
