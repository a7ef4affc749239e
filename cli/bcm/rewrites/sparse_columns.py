"""Columns of a design that have one value in most rows, as dummies do, centred or not.

With u those usual values, X b = u'b + (X - u) b. The few cells of a row that differ are then looked up, one at a time.
"""

from typing import NamedTuple

import numpy as np

from bcm.model.binding.draft import Draft
from bcm.model.checker.formula import formula
from bcm.model.graph.building import computed, picked, times
from bcm.model.graph.expressions import ROWS, Expr
from bcm.model.graph.nodes import Factor
from bcm.numerics.arrays import Array

_COST_OF_A_LOOKUP = 24
"""Chosen: in columns of a dense product."""
FEWEST_SPARSE = 2 * _COST_OF_A_LOOKUP
_ROWS_LOOKED_AT = 201


class Parted(NamedTuple):
    """A design times its coefficients, as `dense %*% coefficients` plus the summands."""

    dense: Array
    coefficients: Expr
    summands: list[Expr]


def with_lookups(draft: Draft, factor: Factor, design: Array, coefficients: Expr) -> Parted:
    """It is left whole unless that is the slower."""
    count, width = design.shape
    whole = Parted(design, coefficients, [])
    if width < FEWEST_SPARSE:
        return whole
    usual = np.quantile(design[:: max(count // _ROWS_LOOKED_AT, 1)], 0.5, axis=0, method="lower")
    differs = design != usual
    shares = differs.mean(axis=0)
    is_dense = shares >= min(shares.max(), 0.25)  # one always is, which keeps a product for Stan's GLM densities
    differs[:, is_dense], usual[is_dense] = False, 0
    lookups = int(differs.sum(axis=1).max())
    if (lookups + 1) * _COST_OF_A_LOOKUP >= np.count_nonzero(~is_dense):
        return whole
    slopes, rows = draft.named("slopes", coefficients), np.arange(count)
    summands = [formula("sum(u * b)", u=computed(factor, "usual", slopes.dims, usual), b=slopes)] * bool(usual.any())
    for _ in range(lookups):
        at = differs.argmax(axis=1)
        excess = computed(factor, "excess", (ROWS,), (design[rows, at] - usual[at]) * differs[rows, at])
        column = computed(factor, "column", (ROWS,), at + 1.0, "in which the row differs from the usual value")
        summands += filter(None, [times(picked(slopes, column), excess)])
        differs[rows, at] = False
    kept = draft.add_dim("dense", int(is_dense.sum()), factor.span)
    places = computed(factor, "dense_column", (kept,), np.flatnonzero(is_dense) + 1.0)
    return Parted(design[:, is_dense], picked(slopes, places), summands)
