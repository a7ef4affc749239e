"""Rewrites map a graph to an equivalent one that fits faster. They never see Stan text."""

from collections.abc import Callable, Collection
from functools import partial
from typing import NamedTuple

import numpy as np

from bcm.model.binding.bound import Bound
from bcm.model.binding.draft import Applied, Skipped
from bcm.model.evaluation.evaluate import Draws
from bcm.model.integration.missing_cells import settle_missing
from bcm.model.queries.series import series_of
from bcm.rewrites.glm import design_matrices
from bcm.rewrites.integrate import integrate_gaussians
from bcm.rewrites.links import fuse_links
from bcm.rewrites.merge import merge_equal_rows
from bcm.rewrites.neighbours import by_neighbours, maps_in
from bcm.rewrites.noncentre import noncentre
from bcm.rewrites.rotate import rotate
from bcm.rewrites.series import drop_first_rows, integrate_states
from bcm.rewrites.sufficient import sufficient_statistics

Rewrite = Callable[[Bound], Applied | Skipped]

KEEP_THE_DENSITY: dict[str, Rewrite] = {
    "fused links": fuse_links,
    "sufficient statistics": sufficient_statistics,
    "merging equal rows": merge_equal_rows,
    "design matrix": design_matrices,
}


class Rewritten(NamedTuple):
    bound: Bound
    outcomes: dict[str, Applied | Skipped]
    centred: Bound | None = None
    """The model before non-centring, which is the last rewrite."""

    @property
    def non_centred(self) -> list[str]:
        before = self.centred.model.priors if self.centred else {}
        return [name for name in before if name not in self.bound.model.priors]

    def with_noncentring(self, applied: Applied) -> "Rewritten":
        """With this in the place of its own."""
        return Rewritten(applied.bound, {**self.outcomes, "non-centring": applied}, self.centred)

    def recover(self, draws: Draws, rng: np.random.Generator) -> Draws:
        """Draws of the user's parameters, from those of the rewritten model's."""
        for outcome in reversed(self.outcomes.values()):
            if isinstance(outcome, Applied) and outcome.recover:
                draws = outcome.recover(draws, rng)
        return draws

    def did(self, rewrite: str) -> bool:
        return isinstance(self.outcomes.get(rewrite), Applied)

    def applied(self) -> list[str]:
        return [f"{name} {each.summary}" for name, each in self.outcomes.items() if isinstance(each, Applied)]


def rewrite(
    bound: Bound,
    method: str,
    literal: bool = False,
    centred: Collection[str] = (),
    threads: int = 1,
) -> Rewritten:
    """`centred` names parameters to leave as they are, and `threads` is how many cores each chain can have."""
    rewrites: dict[str, Rewrite] = {"integrating out": partial(integrate_gaussians, method=method), **KEEP_THE_DENSITY}
    if series_of(bound.model):
        filtered = partial(integrate_states, method=method)
        rewrites = {"Kalman filter": filtered, "dropping the rows": drop_first_rows, **rewrites}
    if method == "sample" and maps_in(bound):
        rewrites = {"pairs of neighbours": by_neighbours, **rewrites}
    if method == "sample":
        rewrites["design matrix"] = partial(design_matrices, threads=threads)
        rewrites["rotation"] = partial(rotate, kept=centred)
        rewrites["non-centring"] = partial(noncentre, centred=centred)
    outcomes: dict[str, Applied | Skipped] = {}
    if settled := settle_missing(bound):  # not optional, since Stan has no discrete parameters
        outcomes["missing cells"], bound = settled, settled.bound
    if bound.model.hidden:
        from bcm.rewrites.hidden import sum_over_hidden

        outcomes["summing out"] = summed = sum_over_hidden(bound)
        bound = summed.bound
    for name, attempt in rewrites.items():
        before = bound
        outcome = outcomes[name] = Skipped("--literal turns it off") if literal else attempt(bound)
        if isinstance(outcome, Applied):
            bound = outcome.bound
    return Rewritten(bound, outcomes, before if method == "sample" else None)
