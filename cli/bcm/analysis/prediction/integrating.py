"""Means over standard normal unknowns, for each row and each draw."""

import itertools
import math
from collections.abc import Collection, Mapping
from functools import cache

import numpy as np

from bcm.analysis.prediction.quantities import Quantity
from bcm.model.evaluation.evaluate import Evaluator
from bcm.model.graph.expressions import Dim, Expr, Ref
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Parameter
from bcm.model.queries.dependence import Lineage
from bcm.numerics.arrays import Array, unstacked
from bcm.numerics.special import scipy_special

_NODES = {1: 48, 2: 20, 3: 11, 4: 7}
"""Gauss-Hermite nodes along each axis, by dimension. A chosen budget of about a thousand points at most."""
_LEAST_WEIGHT = 1e-11
"""Lighter nodes are left out. They lie beyond 6.5 sd, and add under 1e-5 to the mean of exp(2 z)."""
_SOBOL_POINTS = 512
"""Each with its mirror image, so the same budget."""
_ROUNDING = 1e-11
"""Relative. It is what sums of some thousands of terms can lose."""


class Varied(Evaluator):
    """The rows of another evaluator, at other values of some parameters. All that does not use them is shared."""

    def __init__(self, base: Evaluator, values: Mapping[str, Array], varying: Collection[Expr]) -> None:
        super().__init__(base.bound, {**base.draws, **values}, {k: v for k, v in base.fresh.items() if k not in values})
        self.base, self.values, self.varying, self.rows = base, values, varying, base.rows

    def size(self, dim: Dim) -> int:
        return self.base.size(dim)

    def _compute(self, expr: Expr) -> Array:
        is_parameter = isinstance(expr, Ref) and isinstance(self.bound.model.nodes[expr.name], Parameter)
        is_fitted = is_parameter and isinstance(expr, Ref) and not (expr.name in self.values or expr.name in self.fresh)
        return self.base(expr) if is_fitted or expr not in self.varying else super()._compute(expr)


def varying_with(model: Model, names: Collection[str], roots: Collection[Expr]) -> set[Expr]:
    """What the roots and the priors are computed from, as far as it depends on these parameters."""
    # By depth, so that operands come first.
    priors = model.priors.values()
    changed = Lineage(model, priors).descendants(names)
    found: set[Expr] = set()
    reached = model.reach([*roots, *(expr for prior in priors for expr in prior.inputs)], lambda expr: expr.is_data)
    for expr in sorted(reached, key=lambda each: each.depth if each.operands else 0):
        if (isinstance(expr, Ref) and expr.name in changed) or found.intersection(expr.operands):
            found.add(expr)
    return found


def integrated(model: Model, quantity: Quantity, normals: Collection[str]) -> Quantity:
    """Its mean over those of the `normals` that it depends on, which have no rows."""
    varying = varying_with(model, normals, quantity.needs)
    upstream = Lineage(model, model.priors.values()).ancestors(model.parameters_of(*quantity.needs))
    used = [model.nodes[name] for name in normals if name in upstream and not model.priors[name].distribution.discrete]
    if not used:
        return quantity
    has_jumps = any(expr.kind == "logical" for expr in varying.intersection(model.reach(quantity.needs)))

    def values(block: Evaluator, rng: np.random.Generator) -> Array:
        shapes = {node.name: block.shape(node.dims) for node in used}
        size = sum(map(math.prod, shapes.values()))

        def at(point: Array) -> Array:
            return quantity.values(Varied(block, unstacked(point[:, None], shapes), varying), rng)

        # What is linear in them needs no rule. The probe is far out and on no axis, so that any bend shows.
        middle, probe = at(np.zeros(size)), 4 + 2 * np.sin(np.arange(1.0, size + 1))
        sides = [(at(each), at(-each)) for each in (probe, probe * np.cos(np.arange(2.0, size + 2)))]
        if not has_jumps and all(
            (np.abs(a + b - 2 * middle) <= _ROUNDING * (np.abs(a) + np.abs(b))).all() for a, b in sides
        ):
            return middle
        total = np.zeros(())
        for point, weight in zip(*normal_rule(size, has_jumps), strict=True):
            total = total + weight * at(point)
        return total

    return quantity._replace(values=values)


@cache
def normal_rule(size: int, has_jumps: bool = False) -> tuple[Array, Array]:
    """Points as (point, coordinate), and weights. Gauss-Hermite is for smooth functions in a few dimensions."""
    if size in _NODES and not has_jumps:
        nodes, shares = np.polynomial.hermite_e.hermegauss(_NODES[size])
        cells = np.array(list(itertools.product(range(len(nodes)), repeat=size)))
        weights = (shares / shares.sum())[cells].prod(axis=1)
        kept = weights > _LEAST_WEIGHT
        return nodes[cells[kept]], weights[kept] / weights[kept].sum()
    from scipy.stats import qmc

    evenly = (np.arange(_SOBOL_POINTS)[:, None] + 0.5) / (2 * _SOBOL_POINTS)
    half = scipy_special().ndtri(evenly if size == 1 else qmc.Sobol(size, seed=0).random(_SOBOL_POINTS))
    if size < _SOBOL_POINTS:  # with the first two moments exact
        half = np.linalg.solve(np.linalg.cholesky(half.T @ half / len(half)), half.T).T
    return np.vstack([half, -half]), np.full(2 * len(half), 0.5 / len(half))
