"""From draws of the user's parameters to points of a rewritten model."""

import numpy as np

from bcm.model.binding.bound import Bound
from bcm.model.checker.formula import stan_arguments
from bcm.model.evaluation.coordinates import Coordinates
from bcm.model.evaluation.evaluate import Draws, Evaluator
from bcm.model.graph.nodes import Model, Parameter
from bcm.model.queries.hierarchy import can_be_noncentred
from bcm.numerics.arrays import Array


def carried(draws: Draws, coordinates: Coordinates, rng: np.random.Generator) -> Array:
    """As columns. Parameters that the draws lack are put near the origin."""
    count = next(iter(draws.values())).shape[-1]
    values = coordinates.constrain(rng.uniform(-1, 1, (coordinates.size, count)))[0]
    return coordinates.unconstrain({name: draws.get(name, fallback) for name, fallback in values.items()})


def standardised_names(bound: Bound, model: Model) -> dict[str, str]:
    """For each `a <- location + scale * z` that non-centring made of `bound` in `model`, z and then a."""
    effects, found, last = can_be_noncentred(bound.model), dict[str, str](), ""
    for name, node in model.nodes.items():
        if isinstance(node, Parameter):
            last = name  # z comes just before its effect
        elif name in effects and last and last not in bound.model.nodes:
            found.setdefault(last, name)
    return found


def with_standardised(bound: Bound, model: Model, draws: Draws) -> Draws:
    """The draws of `model`'s parameters, with those of each z."""
    evaluate, found = Evaluator(bound, draws), {p.name: draws[p.name] for p in model.parameters if p.name in draws}
    for z, name in standardised_names(bound, model).items():
        prior = bound.model.priors[name]
        if positions := prior.distribution.location_scale:
            location, scale = (evaluate(prior.arguments[position]) for position in positions)
            found[z] = (draws[name] - location) / scale
        else:
            location, root = map(evaluate, stan_arguments(prior))
            by_draw = (draws[name] - location).T.reshape(evaluate.draw_count, len(root), -1)
            found[z] = np.linalg.solve(np.moveaxis(root, -1, 0), by_draw).T.reshape(draws[name].shape)
    return found
