"""Finding the effects whose scale is itself estimated."""

from bcm.model.arguments import REAL
from bcm.model.graph import Expr, Factor, Model


def pooled_priors(model: Model) -> list[Factor]:
    """Their joint density grows without limit as the scale shrinks, so they have no useful mode.

    A scale that a likelihood also uses as one, as in `b ~ dnorm(0, 2 * sigma)`, cannot shrink, and is left out.
    """
    anchored = model.parameters_of(*(scale for factor in model.likelihoods for scale in _scales(factor)))
    return [prior for prior in model.priors.values() if model.parameters_of(*_scales(prior)) - anchored]


def _scales(factor: Factor) -> list[Expr]:
    distribution = factor.distribution
    if distribution.location_scale:
        return [factor.arguments[distribution.location_scale[1]]]
    pairs = enumerate(zip(distribution.arguments, factor.arguments, strict=True))
    bounds = (distribution.lower, distribution.upper)
    return [expr for at, (a, expr) in pairs if a.domain != REAL or len(a.core) == 2 or at in bounds]
