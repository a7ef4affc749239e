"""What the rewrites share that replace one likelihood over the rows at a time."""

from collections.abc import Callable, Sequence

import numpy as np

from bcm.errors import listing
from bcm.model.arguments import Argument
from bcm.model.binding.bound import Bound
from bcm.model.binding.draft import Applied, Draft, Skipped
from bcm.model.distributions.record import Distribution
from bcm.model.graph.building import computed
from bcm.model.graph.expressions import ROWS, Dim, Expr, Stack
from bcm.model.graph.nodes import Deterministic, Factor
from bcm.model.queries.design import Term
from bcm.numerics.arrays import Array

FEWEST_CELLS = 2000
"""Chosen: a smaller design is fitted at once anyway, and its program is easier to read as written."""
_CONSTANT = Distribution(("constant",), "Constant", Argument("y"), (), None, lambda y: y, None)


Replacement = tuple[list[Factor], str]
"""The factors that stand for one likelihood, and a few words on them."""


def each_likelihood(
    bound: Bound,
    attempt: Callable[[Draft, Factor], Replacement | Skipped],
    takes_weights: bool = False,
    takes_any: bool = False,
) -> Applied | Skipped:
    draft, done, reasons = Draft(bound), [], []
    for factor in (each for each in bound.model.likelihoods if each.dims == each.value.dims == (ROWS,)):
        if not (factor.value.is_data and (takes_any or factor._replace(weight=None).is_plain)):
            outcome: Replacement | Skipped = Skipped("it is truncated, censored or partly missing")
        else:
            outcome = attempt(draft, factor) if takes_weights or not factor.weight else Skipped("it has weights")
        if isinstance(outcome, Skipped):
            reasons.append(f"for {factor.shown}, {outcome.reason}")
        else:
            draft.replace_factor(factor, *outcome[0])
            done.append(f"{factor.shown} ({outcome[1]})")
    if not done:
        return Skipped("; ".join(reasons) or "no likelihood is left that runs over the rows")
    by_row = (node.name for node in draft.nodes.values() if isinstance(node, Deterministic) and ROWS in node.dims)
    draft.remove_unused(by_row)  # which frees their names
    return Applied(draft.rebound(), f"for {listing(done)}")


def row_weights(bound: Bound, factor: Factor) -> Array:
    return np.broadcast_to(bound.value(factor.weight) if factor.weight else 1.0, bound.size(ROWS))


def constant_factor(factor: Factor, log_value: float) -> Factor:
    """Keeps bcm's own density normalised. Stan has no use for it."""
    return Factor(factor.name, computed(factor, "constant", (), log_value), _CONSTANT, (), factor.span, True)


def coefficients_of(factor: Factor, terms: Sequence[Term], columns: Dim) -> Expr:
    """Those of the terms, end to end."""
    return Stack(factor.span, (columns,), operands=tuple(term.coefficient for term in terms if term.coefficient))
