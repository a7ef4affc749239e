"""Bounding each parameter by its prior's support, its truncation, and the uses that it is put to."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

from bcm.language.source import SpecError
from bcm.model.arguments import Domain, Structure
from bcm.model.distributions.continuous import FLAT
from bcm.model.functions import FUNCTIONS
from bcm.model.graph.expressions import Apply, Broadcast, Expr, Gather, Literal, Ref, Stack
from bcm.model.graph.model import Model, definition
from bcm.model.graph.nodes import Factor, Node, Parameter

_STRUCTURES: dict[Structure, tuple[str, str]] = {
    "ordered": ("an ordered vector", "dnorm"),
    "positive_ordered": ("a positive ordered vector", "dexp"),
    "simplex": ("a simplex", "ddirichlet"),
    "corr_matrix": ("a correlation matrix", "dlkjcorr"),
    "cholesky_factor_corr": ("a correlation matrix's Cholesky factor", "lkj_corr_cholesky"),
}
"""What each is called, and its usual prior."""


def add_supports(model: Model) -> Model:
    needs = _needs(model)
    nodes = dict(model.nodes)
    factors = []
    for factor in model.factors:
        parameter = nodes.get(factor.name)
        if isinstance(parameter, Parameter) and not factor.observed:
            nodes[factor.name], factor = _supported(parameter, factor, needs.get(factor.name, []))
        factors.append(factor)
    for factor in model.likelihoods:
        nodes.update((parameter.name, parameter) for parameter in _kept_beyond_data(factor, nodes))
    return replace(model, nodes=nodes, factors=tuple(factors))


def _kept_beyond_data(likelihood: Factor, nodes: Mapping[str, Node]) -> Iterator[Parameter]:
    """In `y ~ dunif(0, top)`, `top` is at least `max(y)`. The posterior says so already; the sampler must be told."""
    if not likelihood._replace(weight=None).is_plain or not likelihood.value.is_data:
        return
    for own, summary in zip(likelihood.own_limits, ("min", "max"), strict=True):
        limit = own and definition(nodes, own)
        if isinstance(limit, Ref) and not limit.dims and isinstance(parameter := nodes[limit.name], Parameter):
            edge = Apply(likelihood.value.span, (), FUNCTIONS[summary], operands=(likelihood.value,))
            edge = replace(edge, key=f"edge {edge.key}")  # not the spec's own summary, which a refit may hold fixed
            if summary == "min":
                yield parameter._replace(upper=tighter("pmin", parameter.upper, edge))
            else:
                yield parameter._replace(lower=tighter("pmax", parameter.lower, edge))


def _uses(model: Model) -> Iterator[tuple[Expr, Domain]]:
    for factor in model.factors:
        yield from zip(factor.arguments, (a.domain for a in factor.distribution.arguments), strict=True)
    for expr in model.reach(model.inputs):
        if isinstance(expr, Apply):
            yield from zip(expr.operands, (a.domain for a in expr.function.arguments), strict=True)


def _needs(model: Model) -> dict[str, list[Domain]]:
    """For each parameter, the domains of the arguments that it is passed to as it is."""
    needs: dict[str, list[Domain]] = {}
    by_element: dict[tuple[str, Domain], set[Ref]] = {}
    for expr, domain in _uses(model):
        for ref, is_whole in _parameters_passed(model, expr, domain):
            if is_whole:
                needs.setdefault(ref.name, []).append(domain)
            else:
                by_element.setdefault((ref.name, domain), set()).add(ref)
    # `s[1]` as a scale bounds all of `s` only if no element is put to another use.
    mentions = [e for e in model.reach(model.inputs) if isinstance(e, Ref)]
    for (name, domain), refs in by_element.items():
        if all(ref in refs for ref in mentions if ref.name == name):
            needs.setdefault(name, []).append(domain)
    return needs


def _parameters_passed(model: Model, expr: Expr, domain: Domain) -> Iterator[tuple[Ref, bool]]:
    """The parameters that are themselves what the expression holds, and whether in all their elements."""
    source = model.definition(expr)
    if isinstance(source, Ref):
        yield source, True
    elif domain.structure:
        return
    elif isinstance(source, Broadcast | Stack):
        for operand in source.operands:
            yield from _parameters_passed(model, operand, domain)
    elif isinstance(source, Gather):
        base, *codes = source.operands
        if all(code.dims for code in codes):
            yield from _parameters_passed(model, base, domain)
        elif isinstance(base, Ref):
            yield base, False


def _supported(parameter: Parameter, prior: Factor, needs: list[Domain]) -> tuple[Parameter, Factor]:
    distribution = prior.distribution
    support = distribution.variate.domain
    wanted = parameter.structure or next((need.structure for need in needs if need.structure), None)
    structure = support.structure or wanted
    if structure:
        return _structured(parameter._replace(structure=structure), prior, wanted)

    def literal(value: float) -> Expr | None:
        return Literal(prior.span, (), float(value)) if math.isfinite(value) else None

    own_lower, own_upper = prior.own_limits
    own_lower, own_upper = own_lower or literal(support.lower), own_upper or literal(support.upper)
    least = literal(max([need.lower for need in needs], default=-math.inf))
    most = literal(min([need.upper for need in needs], default=math.inf))
    # A bound that comes from use truncates the prior, so that its draws and its normaliser obey it too.
    if tighter("pmax", own_lower, least) is not own_lower:
        prior = prior._replace(lower=tighter("pmax", prior.lower, least))
    if tighter("pmin", own_upper, most) is not own_upper:
        prior = prior._replace(upper=tighter("pmin", prior.upper, most))
    if (prior.lower or prior.upper) and distribution.proper and not distribution.tail:
        message = f"the use of '{parameter.name}' bounds it, and {distribution.name} cannot be truncated"
        raise SpecError(message, prior.span, "use it through a link, as in exp(...) or inv_logit(...).")
    lower, upper = tighter("pmax", own_lower, prior.lower), tighter("pmin", own_upper, prior.upper)
    return parameter._replace(lower=lower, upper=upper), prior


def _structured(parameter: Parameter, prior: Factor, wanted: Structure | None) -> tuple[Parameter, Factor]:
    assert parameter.structure
    distribution, name = prior.distribution, parameter.shown
    own = distribution.variate.domain
    words, usual_prior = _STRUCTURES[wanted or parameter.structure]
    is_given = wanted in (None, own.structure) if own.structure else "ordered" in str(wanted) or distribution is FLAT
    if not is_given:
        message = f"'{name}' must be {words}, which {distribution.name} does not give"
        raise SpecError(message, prior.span, f"give it the prior {usual_prior}(...).")
    if own.structure or distribution is FLAT:
        return parameter, prior
    is_half = isinstance(prior.lower, Literal) and prior.lower.value == 0
    has_own_bounds = any(prior.own_limits) or own.upper < math.inf
    if (prior.lower and not is_half) or prior.upper or has_own_bounds:
        raise SpecError(f"'{name}' is ordered, so its prior cannot have bounds", prior.span, "use dnorm.")
    if parameter.structure == "positive_ordered" and own.lower < 0:
        if distribution.proper and not distribution.tail:
            raise SpecError(f"'{name}' is positive, and {distribution.name} is not", prior.span, "use dexp or dnorm.")
        prior = prior._replace(lower=Literal(prior.span, (), 0.0))
    return parameter._replace(structure="positive_ordered") if own.lower == 0 or is_half else parameter, prior


def tighter(function: str, first: Expr | None, second: Expr | None) -> Expr | None:
    if first is None or second is None:
        return first or second
    if isinstance(first, Literal) and isinstance(second, Literal):
        return (max if function == "pmax" else min)(first, second, key=lambda bound: float(bound.value))
    return Apply(first.span, first.dims or second.dims, FUNCTIONS[function], operands=(first, second))
