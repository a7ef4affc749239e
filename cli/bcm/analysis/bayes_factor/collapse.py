"""What becomes of effects when a null sets their scale to 0."""

from collections.abc import Sequence

import numpy as np

from bcm.analysis.bayes_factor.surgery import Surgery
from bcm.model.binding.bound import Bound
from bcm.model.distributions.continuous import NORMAL
from bcm.model.evaluation.coordinates import Coordinates
from bcm.model.evaluation.evaluate import Draws, Evaluator
from bcm.model.graph.building import computed, picked, spread
from bcm.model.graph.expressions import Expr, Stack
from bcm.model.graph.nodes import Factor
from bcm.model.graph.restating import location_and_scale, standardise
from bcm.model.queries.hierarchy import can_be_noncentred
from bcm.numerics.arrays import Array

_TRIAL_POINTS = 64
"""A chosen budget."""


def trial_draws(bound: Bound) -> Draws:
    """Values all over the parameters' ranges."""
    coordinates = Coordinates(bound)
    radii = np.geomspace(0.01, 30, _TRIAL_POINTS)  # a chosen span
    return coordinates.constrain(radii * np.random.default_rng(0).standard_normal((coordinates.size, len(radii))))[0]


def collapse(bound: Bound, keep: Sequence[str]) -> tuple[Bound, list[str]]:
    """The model in which such effects equal their mean, and their names."""
    collapsed: list[str] = []
    while True:
        evaluate, surgery = Evaluator(bound, trial_draws(bound)), Surgery(bound)
        for name, prior in bound.model.priors.items():
            parameter, shape = surgery.parameter(name), location_and_scale(prior)
            if shape and parameter.is_free:
                # A joint normal's sds, or failing those its matrix.
                own = prior.named_arguments.get("sigma", prior.arguments[-1])
                location, scale = shape[0], own if prior.distribution.is_joint_normal else shape[1]
                scales = np.atleast_2d(evaluate(scale))
                if (is_zero := (scales == 0).reshape(len(scales), -1).all(axis=1)).any():
                    break
        else:
            return bound, collapsed
        collapsed.append(("" if is_zero.all() else "part of ") + surgery.title(name))
        if is_zero.all():
            surgery.define(name, spread(location, parameter.dims))
        elif prior.distribution.variate.core and len(scale.dims) == 1 and np.count_nonzero(~is_zero) == 1:
            _keep_one_component(surgery, prior, spread(location, parameter.dims), scale, is_zero)
        elif name in can_be_noncentred(bound.model):
            standardise(surgery, prior, f"{prior.shown}_z")  # mean + scale * z has a density whatever the scale
        else:
            return bound, collapsed
        bound = surgery.finish(keep)


def _keep_one_component(surgery: Surgery, prior: Factor, means: Expr, sds: Expr, is_zero: Array) -> None:
    """What is left of a multivariate normal is a plain one, and the correlations play no part."""

    def component(expr: Expr, at: int) -> Expr:
        return picked(expr, computed(prior, "component", (), at + 1.0), len(expr.dims) - 1)

    value, kept = surgery.add_parameter("effect", prior.dims, prior.span), int(np.argmin(is_zero))
    arguments = (component(means, kept), component(sds, kept))
    surgery.factors.append(Factor(value.name, value, NORMAL, arguments, prior.span, observed=False))
    parts = tuple(value if at == kept else component(means, at) for at in range(len(is_zero)))
    surgery.define(prior.name, Stack(prior.span, means.dims, operands=parts))
