"""Finding the effects whose scale is itself estimated."""

from bcm.model.arguments import REAL
from bcm.model.graph import ROWS, Apply, Broadcast, Expr, Factor, Gather, Literal, Model, Parameter, Ref
from bcm.model.imputation import is_missing_cells
from bcm.model.processes import is_call, is_spatial

_PRODUCTS = ("*", "%*%", "diag_pre_multiply")


def pooled_priors(model: Model) -> list[Factor]:
    """Their joint density grows without limit as the scale shrinks, so they have no useful mode.

    A scale that a likelihood also uses as one, as in `b ~ dnorm(0, 2 * sigma)`, cannot shrink, and is left out.
    """
    anchored = _anchored(model)
    return [prior for prior in model.priors.values() if model.parameters_of(*_scales(prior)) - anchored]


def effects_without_a_mode(model: Model) -> dict[str, str]:
    """The parameters whose joint mode with the others would mislead, each with the reason."""
    found = {}
    for name, prior in model.priors.items():
        if any(map(is_missing_cells, prior.value.dims)):
            found[name] = "'{}' has an unknown for each missing cell"
        elif prior.distribution.over_levels and is_spatial(model, prior.arguments[-1]):
            found[name] = "'{}' is a Gaussian process"
    if len(found) == len(model.parameters):  # with nothing else to estimate, their mode is as good as any
        found = {}
    scaled = [prior.name for prior in pooled_priors(model)] + _scaled_by_hand(model)
    return found | dict.fromkeys(scaled, "the scale of '{}' is itself estimated")


def _anchored(model: Model) -> set[str]:
    return model.parameters_of(*(scale for factor in model.likelihoods for scale in _scales(factor)))


def _scales(factor: Factor) -> list[Expr]:
    distribution = factor.distribution
    if distribution.location_scale:
        return [factor.arguments[distribution.location_scale[1]]]
    pairs = enumerate(zip(distribution.arguments, factor.arguments, strict=True))
    bounds = (distribution.lower, distribution.upper)
    return [expr for at, (a, expr) in pairs if a.domain != REAL or len(a.core) == 2 or at in bounds]


def _scaled_by_hand(model: Model) -> list[str]:
    """Non-centred effects, as in `z[g] * tau`. At the joint mode `tau` is far too large."""
    anchored, found = _anchored(model), list[str]()
    for expr in model.reach((e for factor in model.factors for e in factor.inputs), stop=lambda e: e.is_data):
        if is_call(expr, *_PRODUCTS):
            for scale, effect in (expr.operands, expr.operands[::-1]):
                if _scale_parameters(model, scale) - anchored:
                    found += filter(lambda name: _is_centred_vector(model, name), _factors(model, effect))
    return found


def _factors(model: Model, expr: Expr) -> set[str]:
    """The parameters to which the expression is proportional."""
    source = model.definition(expr)
    if isinstance(source, Ref):
        return {source.name}
    if isinstance(source, Gather | Broadcast) or is_call(source, *_PRODUCTS, "t"):
        return set().union(*(_factors(model, operand) for operand in source.operands if not operand.is_data))
    return _factors(model, source.operands[0]) if is_call(source, "/") else set()


def _scale_parameters(model: Model, expr: Expr) -> set[str]:
    """Those that make the expression a positive multiplier, if it is one."""
    source = model.definition(expr)
    if isinstance(source, Ref):
        node = model.nodes[source.name]
        is_positive = isinstance(node, Parameter) and isinstance(node.lower, Literal) and node.lower.value == 0
        return {source.name} if is_positive else set()
    if is_call(source, "exp", "sqrt", "cholesky_decompose") and (ROWS not in source.dims or len(source.dims) == 2):
        return model.parameters_of(source)
    if isinstance(source, Gather | Broadcast | Apply) and (
        not isinstance(source, Apply) or is_call(source, *_PRODUCTS, "t")
    ):
        return set().union(*(_scale_parameters(model, operand) for operand in source.operands if not operand.is_data))
    return set()


def _is_centred_vector(model: Model, name: str) -> bool:
    prior, node = model.priors[name], model.nodes[name]
    if not (prior.distribution.location_scale and node.dims and prior.is_plain):
        return False
    location = model.definition(prior.arguments[prior.distribution.location_scale[0]])
    return isinstance(location, Literal) and location.value == 0
