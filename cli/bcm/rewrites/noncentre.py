"""Non-centring: `a ~ dnorm(m, s)` becomes `a <- m + s * z` with `z ~ dnorm(0, 1)`.

The posterior is the same, but has no funnel where the data say little about `a`.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace

from bcm.errors import listing
from bcm.model.binding.bound import Bound
from bcm.model.checker.formula import formula, stan_arguments
from bcm.model.distributions.continuous import NORMAL
from bcm.model.evaluation.evaluate import Draws, Evaluator
from bcm.model.graph.editor import key_for
from bcm.model.graph.nodes import Deterministic, Expr, Factor, Literal, Model, Node, Origin, Parameter, Ref, reference
from bcm.model.queries.hierarchy import pooled_priors
from bcm.rewrites.base import Applied, Skipped
from bcm.rewrites.guided import Guide, guided


def can_be_noncentred(model: Model) -> list[str]:
    names = []
    for prior in pooled_priors(model):
        parameter, distribution = model.nodes[prior.name], prior.distribution
        assert isinstance(parameter, Parameter)
        if parameter.is_free and (distribution.location_scale or distribution.stan == "multi_normal_cholesky"):
            names.append(prior.name)
    return names


def noncentre(bound: Bound, centred: Collection[str], guides: Mapping[str, Guide] | None = None) -> Applied | Skipped:
    """`centred` names the parameters to leave as they are."""
    model = bound.model
    possible = can_be_noncentred(model)
    chosen = [name for name in possible if name not in centred]
    if not chosen:
        pinned = f"the data pin {listing([model.shown(name) for name in possible])} down, which suits the centred form"
        return Skipped(pinned if possible else "no untruncated location-scale prior has an estimated scale")
    nodes: dict[str, Node] = {}
    priors, corrections = {}, []
    for name, node in model.nodes.items():
        if name not in chosen:
            nodes[name] = node
            continue
        prior, guide = model.priors[name], (guides or {}).get(name)
        origin = Origin("added", f"{node.shown}_{'w' if guide else 'z'}")
        standard = Parameter(key_for(origin, model.nodes), node.dims, node.span, origin=origin)
        nodes[standard.name], sampled = standard, reference(standard, node.span)
        value, priors[name] = standardised(prior, sampled)
        if guide:
            steps, z, root, correction = guided(prior, sampled, guide)
            nodes |= {step.name: step for step in steps}
            value = _scaled_and_shifted(prior, z, root)
            priors[name] = priors[name]._replace(comment=f"non-centred: {model.shown(name)} is a function of this")
            corrections.append(correction)
        nodes[name] = Deterministic(name, value, node.span, node.origin)
    factors = tuple(factor if factor.observed else priors.get(factor.name, factor) for factor in model.factors)
    rewritten = bound.with_model(replace(model, nodes=nodes, factors=(*factors, *corrections)))

    def recover(draws: Draws, _: object) -> Draws:
        evaluate = Evaluator(rewritten, draws)
        return {parameter.name: evaluate(rewritten.model.ref(parameter.name)) for parameter in model.parameters}

    return Applied(rewritten, f"for {listing([model.shown(name) for name in chosen])}", recover)


def standardised(prior: Factor, z: Ref) -> tuple[Expr, Factor]:
    zero, one = Literal(prior.span, (), 0.0), Literal(prior.span, (), 1.0)
    standard = prior._replace(name=z.name, value=z, comment=f"non-centred: this gives {prior.shown} its prior")
    if positions := prior.distribution.location_scale:
        unit = dict(zip(positions, (zero, one), strict=True))
        standard = standard._replace(arguments=tuple(unit.get(at, expr) for at, expr in enumerate(prior.arguments)))
    else:
        standard = standard._replace(distribution=NORMAL, arguments=(zero, one))
    return _scaled_and_shifted(prior, z), standard


def _scaled_and_shifted(prior: Factor, z: Expr, scale: Expr | None = None) -> Expr:
    """`scale` stands for the prior's own, where that already has a name."""
    if positions := prior.distribution.location_scale:
        location, own = (prior.arguments[position] for position in positions)
        text = "scale * z"
    else:
        location, own = stan_arguments(prior)
        text = "z %*% t(scale)" if prior.dims else "scale %*% z"
    spread = formula(text, scale=scale or own, z=z)
    is_zero = isinstance(location, Literal) and location.value == 0
    return spread if is_zero else formula("location + spread", location=location, spread=spread)
