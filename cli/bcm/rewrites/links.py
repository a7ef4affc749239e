"""Fusing a link into its density, which is faster, and exact far in the tails."""

from dataclasses import replace

from bcm.errors import listing
from bcm.model.binding.bound import Bound
from bcm.model.binding.draft import Applied, Skipped
from bcm.model.graph.restating import with_fused_link


def fuse_links(bound: Bound) -> Applied | Skipped:
    model = bound.model
    factors = tuple(with_fused_link(model, factor) for factor in model.factors)
    changed = [new.name for old, new in zip(model.factors, factors, strict=True) if new is not old]
    if not changed:
        return Skipped("no distribution here has a form that includes its link")
    return Applied(bound.with_model(replace(model, factors=factors)), f"for {listing(changed)}")
