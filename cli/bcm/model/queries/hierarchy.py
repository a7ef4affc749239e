"""Finding the effects whose scale is itself estimated."""

from collections import Counter

from bcm.model.arguments import REAL
from bcm.model.functions.filling import FILLED
from bcm.model.graph.expressions import ROWS, Broadcast, Codes, Expr, Literal, Ref, is_call
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Factor, Parameter
from bcm.model.graph.restating import location_and_scale
from bcm.model.queries.gaussian_processes import is_spatial
from bcm.model.queries.linear_form import is_product, linear_groups
from bcm.model.queries.series import is_cellwise, walks

NEVER_NEGATIVE = ("exp", "inv_logit", "Phi", "inv_cloglog", "log1p_exp", "softmax", "sqrt", "square", "abs")


def pooled_priors(model: Model) -> list[Factor]:
    """Their joint density grows without limit as the scale shrinks, so they have no useful mode.

    A scale that a likelihood also uses as one, as in `b ~ dnorm(0, 2 * sigma)`, cannot shrink, and is left out.
    """
    anchored = _anchored(model)
    return [prior for prior in model.priors.values() if model.parameters_of(*_scales(prior)) - anchored]


def can_be_noncentred(model: Model) -> list[str]:
    priors = (each for each in pooled_priors(model) if each.distribution.location_scale or each.distribution.gaussian)
    free = {parameter.name for parameter in model.parameters if parameter.is_free}
    free -= {name for walk in walks(model) if not is_cellwise(model, walk) for name in walk}
    return [prior.name for prior in priors if prior.name in free]


def effects_without_a_mode(model: Model) -> dict[str, str]:
    """The parameters whose joint mode with the others would mislead, each with the reason."""
    found = {}
    for name, prior in model.priors.items():
        if model.is_made(name, "imputed"):
            found[name] = "'{}' has an unknown for each missing cell"
        elif prior.distribution.over_levels and is_spatial(model, prior.arguments[-1]):
            found[name] = "'{}' is a Gaussian process"
    if len(found) == len(model.parameters):  # with nothing else to estimate, their mode is as good as any
        found = {}
    scaled = [prior.name for prior in pooled_priors(model)] + scaled_by_hand(model)
    return found | dict.fromkeys(scaled, "the scale of '{}' is itself estimated")


def scaled_by_hand(model: Model) -> list[str]:
    """Non-centred effects: those that count only times an estimated scale, as in `z[g] * tau`.

    They are the pooled effects `dnorm(0, tau)` in another spelling. At the joint mode `tau` is far too large.
    """
    return list(_scales_by_hand(model, singles=False))


def scales_of_effects(model: Model) -> set[str]:
    """The parameters in the estimated scales of effects, in either spelling."""
    centred = model.parameters_of(*(scale for prior in pooled_priors(model) for scale in _scales(prior)))
    return centred.union(*_scales_by_hand(model, singles=False).values())


def pooled_singles(model: Model) -> list[str]:
    """Single numbers that share an estimated scale, centred or not, as the dummies of a pooled index do."""
    anchored = _anchored(model)
    scales = {prior.name: model.parameters_of(*_scales(prior)) - anchored for prior in pooled_priors(model)}
    scales |= _scales_by_hand(model, singles=True)
    singles = {name: own for name, own in scales.items() if not model.nodes[name].dims}
    sharers = Counter(scale for own in singles.values() for scale in own if not model.nodes[scale].dims)
    return [name for name, own in singles.items() if any(sharers[scale] > 1 for scale in own)]


def _scales_by_hand(model: Model, singles: bool) -> dict[str, set[str]]:
    """Each such effect with its scales. It is a vector, unless `singles` count too."""
    anchored, scaled = _anchored(model), dict[str, set[str]]()
    bare: dict[Expr, set[str]] = {}

    def unscaled(expr: Expr) -> set[str]:
        """The parameters that reach the expression by some way that has no such scale."""
        source = model.definition(expr)
        if source.is_data or isinstance(source, Ref):
            return model.parameters_of(source)
        if source not in bare:
            parts = {operand: unscaled(operand) for operand in source.operands}
            for operand, effects, scales in _scalings(model, source, singles):
                if scales - anchored:
                    parts[operand] = parts[operand] - effects
                    scaled.update(dict.fromkeys(sorted(effects), scales - anchored))
            bare[source] = set().union(*parts.values())
        return bare[source]

    used_bare = set().union(*(unscaled(expr) for factor in model.factors for expr in factor.inputs))
    return {name: scales for name, scales in scaled.items() if name not in used_bare}


def _anchored(model: Model) -> set[str]:
    """Those in a likelihood's scale, but for one that is there only as the scale of effects."""
    pending = [scale for factor in model.likelihoods for scale in _scales(factor)]
    seen: set[Expr] = set()
    while pending:
        if (source := model.definition(pending.pop())) not in seen and not source.is_data:
            seen.add(source)
            pending += [operand for operand, _, _ in _scalings(model, source)] or source.operands
    names = {expr.name for expr in seen if isinstance(expr, Ref)}
    return names - _shares(model) if names else names


def _shares(model: Model) -> set[str]:
    """Those that divide a variance, as `p` and `1 - p` do. The effects' part can shrink while the outcome's grows."""
    steps = model.varying([scale for factor in model.factors for scale in _scales(factor)])
    rests = (step for step in steps if is_call(step, "-") and step.operands[0].is_data and not step.dims)
    return model.parameters_of(*rests) | {each.name for each in model.parameters if each.structure == "simplex"}


def _scales(factor: Factor) -> list[Expr]:
    distribution = factor.distribution
    if distribution.location_scale:
        return [factor.arguments[distribution.location_scale[1]]]
    pairs = enumerate(zip(distribution.arguments, factor.arguments, strict=True))
    bounds = (distribution.lower, distribution.upper)
    return [expr for at, (a, expr) in pairs if a.domain != REAL or len(a.core) == 2 or at in bounds]


def _scalings(model: Model, expr: Expr, singles: bool = False) -> list[tuple[Expr, set[str], set[str]]]:
    """Of a product or a quotient: each operand that holds effects, the effects, and the parameters that scale them."""
    if not is_product(expr):
        return []
    found = []
    for (operand,), scale in zip(linear_groups(expr), expr.operands[::-1], strict=False):
        if not scale.is_data and (effects := _effects(model, operand, singles)):
            by_row = all(ROWS in model.nodes[name].dims for name in effects)
            if scales := _scale_parameters(model, scale, by_row):
                found.append((operand, effects, scales))
    return found


def _effects(model: Model, expr: Expr, singles: bool) -> set[str]:
    """The vectors centred on 0 to which, taken together, the expression is proportional."""
    source = model.definition(expr)
    if source.is_data:
        return set()
    if isinstance(source, Ref):
        centre = location(prior := model.priors[source.name])
        is_centred = centre and prior.is_plain and _number(model, centre) == 0
        return {source.name} if is_centred and (source.dims or singles) else set()
    if is_call(source, "mean"):  # as in `tau * (z[g] - mean(z))`
        return _effects(model, source.operands[0], singles)
    groups = ([_effects(model, operand, singles) for operand in group] for group in linear_groups(source))
    return {name for terms in groups if all(terms) for effects in terms for name in effects}


def _scale_parameters(model: Model, expr: Expr, by_row: bool) -> set[str]:
    """Those that make the expression a positive multiplier, or the root of a covariance, if it is one.

    One that follows a predictor, as `exp(-k * t)` does, is a scale only of effects that are `by_row`.
    """
    source = model.definition(expr)
    if source.is_data:
        return set()
    if isinstance(source, Ref):
        node = model.nodes[source.name]
        assert isinstance(node, Parameter)
        is_positive = node.lower and (lower := _number(model, node.lower)) is not None and lower >= 0
        return {source.name} if is_positive or node.structure in ("cholesky_factor_corr", "simplex") else set()
    if is_call(source, *NEVER_NEGATIVE, "^", "cholesky_decompose"):
        data = (e for e in model.reach([source], stop=lambda e: e.is_data) if e.is_data and not isinstance(e, Codes))
        follows_a_predictor = len(source.dims) == 1 and any(ROWS in each.dims for each in data)
        return set() if follows_a_predictor and not by_row else model.parameters_of(source)
    if linear_groups(source) and not is_call(source, "+", "-", FILLED.name):
        return set().union(*(_scale_parameters(model, operand, by_row) for operand in source.operands))
    return set()


def _number(model: Model, expr: Expr) -> float | None:
    source = model.definition(expr)
    if isinstance(source, Broadcast):
        return _number(model, source.operands[0])
    return source.value if isinstance(source, Literal) and not isinstance(source.value, str) else None


def location(factor: Factor) -> Expr | None:
    """The centre of a location-scale family or of a joint normal."""
    return next(iter(location_and_scale(factor)), None)
