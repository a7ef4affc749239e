"""Fusing a link into its density, which is faster and exact where `inv_logit` would round to 0 or 1."""

from dataclasses import replace

from bcm.errors import listing
from bcm.model.binding.bound import Bound
from bcm.model.graph.nodes import Apply, Factor, Model
from bcm.rewrites.base import Applied, Skipped


def fuse_links(bound: Bound) -> Applied | Skipped:
    model = bound.model
    factors = tuple(with_fused_link(model, factor) for factor in model.factors)
    changed = [new.name for old, new in zip(model.factors, factors, strict=True) if new is not old]
    if not changed:
        return Skipped("no distribution here has a form that includes its link")
    return Applied(bound.with_model(replace(model, factors=factors)), f"for {listing(changed)}")


def with_fused_link(model: Model, factor: Factor) -> Factor:
    if not (factor.distribution.linked and factor.is_plain):
        return factor
    position, inverse_link, fused = factor.distribution.linked
    source = model.definition(factor.arguments[position])
    if not (isinstance(source, Apply) and source.function.name == inverse_link):
        return factor
    arguments = (*factor.arguments[:position], *source.operands, *factor.arguments[position + 1 :])
    return factor._replace(distribution=fused, arguments=arguments, comment=f"{inverse_link} is part of this density")
