"""From draws of the user's parameters to points of a rewritten model."""

import numpy as np

from bcm.model.binding.bound import Bound
from bcm.model.evaluation.coordinates import Coordinates
from bcm.model.evaluation.evaluate import Draws, Evaluator
from bcm.model.graph.model import Model
from bcm.model.graph.restating import location_and_scale
from bcm.model.queries.series import conditioning
from bcm.numerics.arrays import Array


def carried(draws: Draws, coordinates: Coordinates, rng: np.random.Generator) -> Array:
    """As columns. Parameters that the draws lack are put near the origin."""
    count = next(iter(draws.values())).shape[-1]
    values = coordinates.constrain(rng.uniform(-1, 1, (coordinates.size, count)))[0]
    return coordinates.unconstrain({name: draws.get(name, fallback) for name, fallback in values.items()})


def standardised_names(bound: Bound, model: Model) -> dict[str, str]:
    """For each `a <- location + scale * z` that non-centring made of `bound` in `model`, z and then a."""
    return {z: name for name, z in model.companions("standard").items() if name in bound.model.priors}


def with_standardised(bound: Bound, model: Model, draws: Draws) -> Draws:
    """The draws of `model`'s parameters, with those of each z."""
    evaluate, found = Evaluator(bound, draws), {p.name: draws[p.name] for p in model.parameters if p.name in draws}
    for z, name in standardised_names(bound, model).items():
        prior = bound.model.priors[name]
        location, scale = map(evaluate, location_and_scale(prior))
        if prior.distribution.location_scale:
            found[z] = (draws[name] - location) / scale
            if has_past := conditioning(prior):
                found[z] = np.where(evaluate(has_past), found[z], draws[name])
        else:
            by_draw = (draws[name] - location).T.reshape(evaluate.draw_count, len(scale), -1)
            found[z] = np.linalg.solve(np.moveaxis(scale, -1, 0), by_draw).T.reshape(draws[name].shape)
    return found
