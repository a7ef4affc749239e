"""Integrating Gaussian effects out of a Gaussian likelihood, and drawing them afterwards given the rest."""

import numpy as np

from bcm.errors import listing
from bcm.model.binding.bound import Bound
from bcm.model.binding.draft import Applied, Skipped
from bcm.model.evaluation.batches import affordable_groups
from bcm.model.evaluation.deferred import Deferred
from bcm.model.evaluation.evaluate import Draws
from bcm.model.integration.effects import integrations
from bcm.numerics.arrays import Array


def integrate_gaussians(bound: Bound, method: str) -> Applied | Skipped:
    done, reasons = integrations(bound, method)
    if not done:
        none = (
            "Gaussian process or penalised basis" if method == "sample" else "Gaussian effect with an estimated scale"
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


class _NoNoise(np.random.Generator):
    """With it, the effects are drawn at their conditional mean, which is their mode."""

    def standard_normal(self, size: tuple[int, ...]) -> Array:  # type: ignore[override]
        return np.zeros(size)


AT_THE_MEAN = _NoNoise(np.random.PCG64(0))
