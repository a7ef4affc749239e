"""Drawing from factors: the prior, simulated outcomes, and effects of rows that were not fitted."""

from collections.abc import Callable, Collection
from functools import partial

import numpy as np

from bcm.language.source import SpecError
from bcm.model.arguments import POSITIVE, has_structure
from bcm.model.binding.bound import Bound
from bcm.model.distributions.truncation import draw_between
from bcm.model.evaluation.batches import in_batches
from bcm.model.evaluation.evaluate import Draws, Evaluator
from bcm.model.evaluation.forward import Forward
from bcm.model.graph.expressions import Broadcast, Expr
from bcm.model.graph.nodes import Factor, Parameter
from bcm.model.queries.series import lags_of, walks
from bcm.numerics.arrays import Array

_MOST_TRIES = 2000  # a chosen budget, enough where one try in a hundred is in order
_VAST = 1e148
"""A vague prior reaches values that round to 0 or infinity. Within this and its inverse, even their squares do not."""


def draw_factor(factor: Factor, evaluate: Evaluator, rng: np.random.Generator, count: int) -> Array:
    """`count` draws of the factor's value, as it is before any censoring."""
    distribution, name = factor.distribution, factor.shown
    shape = (*evaluate.shape(factor.value.dims), count)
    lower, upper = (evaluate(expr) if expr else None for expr in (factor.lower, factor.upper))
    if distribution.draw is None:
        raise SpecError(f"'{name}' cannot be simulated from {distribution.name}(...)", factor.span)
    arguments = [evaluate(expr) for expr in factor.arguments]
    for argument, expr, values in zip(distribution.arguments, factor.arguments, arguments, strict=True):
        rule = f"'{argument.name}' must be {argument.domain.words}"
        if not (allowed := argument.domain.holds(values)).all():
            hint = "a link such as log(...) <- keeps it in range; so may narrower priors."
            raise SpecError(f"{rule}, but some draws give {values[~allowed][0]:.3g}", expr.span, hint)
        if not has_structure(argument.domain, values).all():
            raise SpecError(f"{rule}, and in some draws it is not", expr.span)
    draw = np.errstate(all="ignore")(partial(draw_between, distribution, rng, shape, arguments, lower, upper))
    node = evaluate.bound.model.nodes.get(factor.name)
    if not isinstance(node, Parameter):
        return draw()
    drawn = _in_order(factor, draw) if node.is_ordered else draw()
    return np.clip(drawn, 1 / _VAST, _VAST) if distribution.variate.domain == POSITIVE else drawn


def _in_order(prior: Factor, draw: Callable[[], Array]) -> Array:
    """Elements that have fixed priors of their own are drawn again until they are in order."""
    drawn = draw()
    if _unlike(prior) and all(expr.is_data for expr in prior.inputs):
        for _ in range(_MOST_TRIES):
            if (is_in_order := (np.diff(drawn, axis=-2) > 0).all(axis=-2, keepdims=True)).all():
                return drawn
            drawn = np.where(is_in_order, drawn, draw())
    require_exchangeable(prior)
    return np.sort(drawn, axis=-2)


def complete_draws(
    bound: Bound, known: Draws, rng: np.random.Generator, count: int, only: Collection[str] = ()
) -> dict[str, Array]:
    """The known draws, and for each other parameter, or `only` some, draws from its prior given those before it."""
    draws = dict(known)
    priors, walking = bound.model.priors, walks(bound.model)
    for parameter in bound.model.parameters:
        if parameter.name in draws or (only and parameter.name not in only):
            continue
        prior = priors[parameter.name]
        if walk := next((walk for walk in walking if parameter.name in walk), None):
            lag = next(e for e in lags_of(bound.model, bound.model.inputs) if bound.model.parameters_of(e) & {*walk})
            draws |= Forward(Evaluator(bound, draws), lag.along, count, draw_factor).drawn(walk, rng)
            continue
        batches = in_batches(bound, draws, prior.inputs, count)
        parts = [draw_factor(prior, Evaluator(bound, batch), rng, at.stop - at.start) for at, batch in batches]
        draws[parameter.name] = np.concatenate(parts, axis=-1)
    return draws


def _unlike(prior: Factor) -> Expr | None:
    """An argument that differs between the elements of an ordered vector."""
    own = (expr.operands[0] if isinstance(expr, Broadcast) else expr for expr in prior.arguments)
    return next((expr for expr in own if prior.value.dims[-1] in expr.dims), None)


def require_exchangeable(prior: Factor) -> None:
    """Sorting gives an ordered vector's prior, and K! its normaliser, only if its elements are alike."""
    if varying := _unlike(prior):
        message = f"the elements of the ordered '{prior.name}' need one prior in common for this"
        raise SpecError(message, varying.span)
