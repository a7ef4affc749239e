"""Non-centring: `a ~ dnorm(m, s)` becomes `a <- m + s * z` with `z ~ dnorm(0, 1)`.

The posterior is the same, but has no funnel where the data say little about `a`.
"""

from collections.abc import Collection
from dataclasses import replace

from bcm.codegen.rewrites.base import Applied, Skipped
from bcm.errors import listing
from bcm.model.binding import Bound
from bcm.model.checker.formula import formula, stan_arguments
from bcm.model.distributions.continuous import NORMAL
from bcm.model.evaluate import Draws, Evaluator
from bcm.model.graph import Deterministic, Expr, Factor, Literal, Model, Node, Parameter, Ref
from bcm.model.hierarchy import pooled_priors
from bcm.model.notation import shown_name


def can_be_noncentred(model: Model) -> list[str]:
    names = []
    for prior in pooled_priors(model):
        parameter, distribution = model.nodes[prior.name], prior.distribution
        assert isinstance(parameter, Parameter)
        is_free = not (parameter.lower or parameter.upper or parameter.structure)
        if is_free and (distribution.location_scale or distribution.stan == "multi_normal_cholesky"):
            names.append(prior.name)
    return names


def noncentre(bound: Bound, centred: Collection[str]) -> Applied | Skipped:
    """`centred` names the parameters to leave as they are."""
    model = bound.model
    possible = can_be_noncentred(model)
    chosen = [name for name in possible if name not in centred]
    if not chosen:
        pinned = f"the data pin {listing([shown_name(name) for name in possible])} down, which suits the centred form"
        return Skipped(pinned if possible else "no untruncated location-scale prior has an estimated scale")
    nodes: dict[str, Node] = {}
    priors = {}
    for name, node in model.nodes.items():
        if name in chosen:
            standard = Parameter(f"{shown_name(name)}_z`noncentred", node.dims, node.span)
            z = Ref(node.span, node.dims, standard.name, is_data=False)
            value, priors[name] = standardised(model.priors[name], z)
            nodes |= {standard.name: standard, name: Deterministic(name, value, node.span)}
        else:
            nodes[name] = node
    factors = tuple(factor if factor.observed else priors.get(factor.name, factor) for factor in model.factors)
    rewritten = bound.with_model(replace(model, nodes=nodes, factors=factors))

    def recover(draws: Draws, _: object) -> Draws:
        evaluate = Evaluator(rewritten, draws)
        return {parameter.name: evaluate(rewritten.model.ref(parameter.name)) for parameter in model.parameters}

    return Applied(rewritten, f"for {listing([shown_name(name) for name in chosen])}", recover)


def standardised(prior: Factor, z: Ref) -> tuple[Expr, Factor]:
    zero, one = Literal(prior.span, (), 0.0), Literal(prior.span, (), 1.0)
    standard = prior._replace(
        name=z.name, value=z, comment=f"non-centred: this gives {shown_name(prior.name)} its prior"
    )
    if positions := prior.distribution.location_scale:
        location, scale = (prior.arguments[position] for position in positions)
        unit = dict(zip(positions, (zero, one), strict=True))
        standard = standard._replace(arguments=tuple(unit.get(at, expr) for at, expr in enumerate(prior.arguments)))
        spread = formula("scale * z", scale=scale, z=z)
    else:
        location, root = stan_arguments(prior)
        standard = standard._replace(distribution=NORMAL, arguments=(zero, one))
        spread = formula("z %*% t(root)" if prior.dims else "root %*% z", root=root, z=z)
    is_zero = isinstance(location, Literal) and location.value == 0
    return spread if is_zero else formula("location + spread", location=location, spread=spread), standard
