"""Integrating Gaussian effects out of a Gaussian likelihood, and drawing them afterwards given the rest."""

import math

import numpy as np

from bcm.errors import listing
from bcm.model.binding.bound import Bound
from bcm.model.binding.draft import Applied, Skipped
from bcm.model.evaluation.batches import affordable_groups
from bcm.model.evaluation.deferred import Deferred
from bcm.model.evaluation.evaluate import Draws
from bcm.model.graph.expressions import ROWS
from bcm.model.integration.effects import Integration, integrations
from bcm.model.queries.hierarchy import effects_without_a_mode
from bcm.numerics.arrays import Array

_FEWEST_LEVELS, _MOST_OTHERS = 100, 10
"""Measured: with such an index and so few other effects, NUTS is two or three times as fast without them."""


def integrate_gaussians(bound: Bound, method: str) -> Applied | Skipped:
    done, reasons = integrations(bound, method)
    if method == "sample":
        done = _of_one_long_index(bound) or done
    if not done:
        none = (
            "Gaussian process, penalised basis or long index"
            if method == "sample"
            else "Gaussian effect with an estimated scale"
        )
        return Skipped("; ".join(reasons) or f"there is no {none}")
    names = [name for each in done for name in each.effects]

    def recover(draws: Draws, rng: np.random.Generator) -> Draws:
        def effects() -> dict[str, Array]:
            found: dict[str, Array] = {}
            for each in reversed(done):
                # NUTS has made far more factorisations than it has draws, so one more for each costs little.
                groups = None if method == "sample" else affordable_groups(each.cells)
                found |= each.recover({**draws, **found}, AT_THE_MEAN if method == "optimize" else rng, groups)
            return found

        return Deferred(draws, names, effects)

    return Applied(done[-1].bound, listing([bound.model.shown(name) for name in names]), recover)


def _of_one_long_index(bound: Bound) -> list[Integration]:
    """Of all Gaussian effects, as for `laplace`, where that leaves NUTS no large matrix and no work for each row."""
    model = bound.model
    effects = [model.nodes[name] for name in effects_without_a_mode(model)]
    longest = max((dim for each in effects for dim in each.dims if dim.kind == "levels"), key=bound.size, default=None)
    others = sum(math.prod(bound.shape(each.dims)) for each in effects if longest not in each.dims)
    is_even = all(expr.is_data or not expr.dims for each in model.likelihoods for expr in each.arguments[1:])
    if not (longest and bound.size(longest) >= _FEWEST_LEVELS and others <= _MOST_OTHERS and is_even):
        return []
    done, reasons = integrations(bound, "laplace")
    added = (each.bound.model.varying(e for line in each.form.factors for e in line.expressions) for each in done)
    return [] if reasons or any(ROWS in expr.dims for exprs in added for expr in exprs) else done


class _NoNoise(np.random.Generator):
    """With it, the effects are drawn at their conditional mean, which is their mode."""

    def standard_normal(self, size: tuple[int, ...]) -> Array:  # type: ignore[override]
        return np.zeros(size)


AT_THE_MEAN = _NoNoise(np.random.PCG64(0))
