"""The log density of each cell of a line as one vectorised expression."""

import numpy as np

from bcm.language.source import SpecError
from bcm.model.binding.bound import Bound
from bcm.model.checker.formula import formula, stan_arguments
from bcm.model.distributions.continuous import CUSTOM
from bcm.model.functions.densities import density_of_cells
from bcm.model.functions.matrices import LOG_OF_SUM
from bcm.model.graph.building import computed, picked, spread
from bcm.model.graph.expressions import Apply, Expr, Gather
from bcm.model.graph.nodes import Factor
from bcm.numerics.arrays import Array

_FAR = 1e100
"""Stands for the infinite cutpoints at the two ends. A true infinity would spoil the gradient."""


def cell_terms(bound: Bound, line: Factor) -> Expr:
    assert line.distribution.terms
    names = _of_categories(bound, line) if line.distribution.ordered else {"y": line.value, **line.named_arguments}
    return formula(line.distribution.terms, **names)


def density_by_cell(bound: Bound, line: Factor) -> Expr | None:
    """Of a plain line of any family that has a term for each cell, if need be by a loop in Stan."""
    family, value = line.distribution, line.value
    if family is CUSTOM:
        return line.arguments[0]
    if family.terms and (family.ordered or not family.stan):
        return cell_terms(bound, line)
    if family.outcomes:
        is_simplex = family.arguments[-1].domain.structure == "simplex"
        table = line.arguments[-1] if is_simplex else formula("softmax(x)", x=line.arguments[-1])
        if len(table.dims) == 1:
            return (
                picked(formula("log(p)", p=table), value) if value.dims else formula("log(p)", p=picked(table, value))
            )
        rows = computed(line, "row", table.dims[:1], np.arange(1.0, bound.size(table.dims[0]) + 1))
        return formula(
            "log(p)", p=Gather(line.span, rows.dims, (0, 1), operands=(table, rows, spread(value, rows.dims)))
        )
    if family.stan is None or any(each.core for each in (family.variate, *family.arguments)):
        return None
    for_stan = stan_arguments(line)
    operands = (*line.arguments, value, *for_stan)
    dims = max((each.dims for each in operands), key=len)
    return Apply(line.span, dims, density_of_cells(family, len(for_stan)), operands=operands)


def cutpoint_steps(bound: Bound, line: Factor) -> Expr:
    """How far each cutpoint is above the one before it, and 1 for the first."""
    cutpoints = line.arguments[-1]
    along = cutpoints.dims[-1]
    is_first = np.arange(count := bound.size(along)) == 0
    differences = computed(line, "differences", (along, along), (np.eye(count) - np.eye(count, k=1)) * ~is_first)
    return formula(
        "x %*% d + first", x=cutpoints, d=differences, first=computed(line, "first", (along,), is_first * 1.0)
    )


def _of_categories(bound: Bound, line: Factor) -> dict[str, Expr]:
    """`below` and `above` are the cutpoints around each cell, and `gaps` all of them, each less `phi`.

    `log_odds_past_first` is of all later categories against the first, if each gap is the log odds of two neighbours.
    """
    (phi, cutpoints), dims, name = line.arguments, line.dims, line.shown
    if len(dims) > 1:
        message = f"{line.distribution.name} takes one column of answers, and '{name}' is a matrix"
        raise SpecError(message, line.value.span, "give each answer a row of its own, or use dordlogit.")
    along = cutpoints.dims[-1]
    count, wide = bound.size(along), (*dims, along)
    y = np.clip(np.nan_to_num(bound.value(line.value)), 1, count + 1)  # a cell that is left out need not be a category
    steps = np.arange(1, count + 1)

    def side(label: str, position: Array, end: float) -> Expr:
        inside = np.clip(position, 1, count)
        rows = [computed(line, "row", dims, np.arange(1.0, y.size + 1))] if len(cutpoints.dims) > 1 else []
        codes = (*rows, computed(line, f"{name}_{label}", dims, inside, f"which cutpoint is {label} each answer"))
        cutpoint = Gather(line.span, dims, tuple(range(len(codes))), operands=(cutpoints, *codes))
        beyond = computed(line, f"{name}_none_{label}", dims, end * (inside != position), "vast where there is none")
        return formula("cutpoint - phi + beyond", cutpoint=cutpoint, phi=phi, beyond=beyond)

    gaps = formula("a - b", a=spread(cutpoints, wide), b=spread(phi, wide) if phi.dims else phi)
    running = computed(line, "running", (along, along), np.tri(count).T, "makes running totals")
    log_odds = formula("-(gaps %*% running)", gaps=gaps, running=running)
    return {
        "below": side("below", y - 1, -_FAR),
        "above": side("above", y, _FAR),
        "gaps": gaps,
        "stops": computed(line, f"{name}_stops", wide, 1.0 * (y[..., None] == steps), "1 at the answer's own step"),
        "passes": computed(line, f"{name}_passes", wide, 1.0 * (y[..., None] > steps), "1 at each earlier step"),
        "ones": computed(line, "ones", (along,), np.ones(count)),
        "log_odds_past_first": Apply(line.span, dims, LOG_OF_SUM, operands=(log_odds,)),
    }
