"""What becomes of effects when a null sets their scale to 0."""

from collections.abc import Sequence

import numpy as np

from bcm.analysis.bayes_factor.surgery import Surgery
from bcm.model.binding.bound import Bound
from bcm.model.checker.formula import stan_arguments
from bcm.model.distributions.continuous import NORMAL
from bcm.model.evaluation.coordinates import Coordinates
from bcm.model.evaluation.evaluate import Draws, Evaluator
from bcm.model.graph.nodes import Broadcast, Computed, Dims, Expr, Factor, Gather, Stack
from bcm.numerics.arrays import Array
from bcm.rewrites.base import Applied
from bcm.rewrites.noncentre import can_be_noncentred, noncentre

_TRIAL_POINTS = 64


def trial_draws(bound: Bound) -> Draws:
    """Values all over the parameters' ranges."""
    coordinates = Coordinates(bound)
    radii = np.geomspace(0.01, 30, _TRIAL_POINTS)
    return coordinates.constrain(radii * np.random.default_rng(0).standard_normal((coordinates.size, len(radii))))[0]


def collapse(bound: Bound, keep: Sequence[str]) -> tuple[Bound, list[str]]:
    """The model in which such effects equal their mean, and their names."""
    collapsed: list[str] = []
    while True:
        evaluate, surgery = Evaluator(bound, trial_draws(bound)), Surgery(bound)
        for name, prior in bound.model.priors.items():
            parameter, shape = surgery.parameter(name), _location_and_scale(prior)
            if shape and parameter.is_free:
                scales = np.atleast_2d(evaluate(shape[1]))
                if (is_zero := (scales == 0).reshape(len(scales), -1).all(axis=1)).any():
                    break
        else:
            return bound, collapsed
        location, scale = shape
        collapsed.append(("" if is_zero.all() else "part of ") + surgery.title(name))
        if is_zero.all():
            surgery.define(name, _spread(location, parameter.dims))
        elif prior.distribution.variate.core and len(scale.dims) == 1 and np.count_nonzero(~is_zero) == 1:
            _keep_one_component(surgery, prior, _spread(location, parameter.dims), scale, is_zero)
        elif isinstance(standardised := noncentre(bound, set(can_be_noncentred(bound.model)) - {name}), Applied):
            surgery = Surgery(standardised.bound)  # mean + scale * z has a density whatever the scale
        else:
            return bound, collapsed
        bound = surgery.finish(keep)


def _location_and_scale(prior: Factor) -> tuple[Expr, Expr] | None:
    """For a multivariate normal the scale is the vector of sds, or else the matrix."""
    distribution = prior.distribution
    if positions := distribution.location_scale:
        return prior.arguments[positions[0]], prior.arguments[positions[1]]
    if distribution.stan != "multi_normal_cholesky":
        return None
    named = {argument.name: expr for argument, expr in zip(distribution.arguments, prior.arguments, strict=True)}
    return stan_arguments(prior)[0], named.get("sigma", prior.arguments[-1])


def _spread(value: Expr, dims: Dims) -> Expr:
    return value if value.dims == dims else Broadcast.of(value, dims)


def _keep_one_component(surgery: Surgery, prior: Factor, means: Expr, sds: Expr, is_zero: Array) -> None:
    """What is left of a multivariate normal is a plain one, and the correlations play no part."""

    def component(expr: Expr, at: int) -> Expr:
        code = Computed(prior.span, (), "component", np.array(at + 1.0))
        return Gather(prior.span, expr.dims[:-1], (len(expr.dims) - 1,), operands=(expr, code))

    value, kept = surgery.add_parameter("effect", prior.dims, prior.span), int(np.argmin(is_zero))
    arguments = (component(means, kept), component(sds, kept))
    surgery.factors.append(Factor(value.name, value, NORMAL, arguments, prior.span, observed=False))
    parts = tuple(value if at == kept else component(means, at) for at in range(len(is_zero)))
    surgery.define(prior.name, Stack(prior.span, means.dims, operands=parts))
