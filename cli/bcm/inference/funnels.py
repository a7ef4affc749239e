"""Whether chains stopped short of a funnel's neck. Divergences show that only some of the time.

Each draw is moved along a scale, with its effects shrinking or spreading to match, and weighed at each place. That
is a Gibbs step in the non-centred form, which has no neck. It leaves draws from the posterior as they were, so if it
takes many beyond where the chains ever went, they were not from the posterior.
"""

import numpy as np

from bcm.inference.cost import CostedDensity
from bcm.inference.fit import generator
from bcm.inference.target import Target
from bcm.language.source import SpecError
from bcm.model.arguments import Array
from bcm.model.coordinates import Coordinates
from bcm.model.evaluate import Evaluator
from bcm.model.graph import Factor
from bcm.model.hierarchy import pooled_priors
from bcm.model.simulate import draw_factor
from bcm.model.special import log_sum_exp

_PINNED_SD = 0.15
"""A scale that is known to within 15% is far from any neck."""
_MOST_SCALES = 4
_SHIFTS_IN_SDS = 0.5 * np.arange(-8, 9)
_PRIOR_DRAWS = 12
_WORK = 1e8
_EDGE, _MOST_BEYOND = 0.002, 0.012
"""Of sound draws, about the share `_EDGE` would land beyond that quantile. Missing 1% moves an 89% limit visibly."""


@np.errstate(all="ignore")
def unreached(target: Target, points: Array, seed: int) -> tuple[str, ...]:
    """The scales of centred effects that have mass beyond the `points`, which are columns."""
    coordinates, found = target.coordinates, list[str]()
    model, density = coordinates.bound.model, CostedDensity(coordinates)
    points = points[:, np.isfinite(points).all(axis=0)]
    structured = {parameter.name for parameter in model.parameters if parameter.structure}
    for prior in pooled_priors(model) if points.shape[1] > 1 / _EDGE else ():
        if prior.distribution.variate.core or not prior.distribution.proper or prior.name in structured:
            continue
        spreads = [e for at, e in enumerate(prior.arguments) if (at, 1 + at) != prior.distribution.location_scale]
        places = [place for name, place in coordinates.slices.items() if name in model.parameters_of(*spreads)]
        scales = [at for place in places for at in range(place.start, place.stop) if points[at].std() > _PINNED_SD]
        # Both shapes of a gamma or a beta grow toward the neck.
        for moved in [[at] for at in scales[:_MOST_SCALES]] + [scales] * (len(scales) == 2):
            if _share_beyond(density, prior, points, moved, seed) > _MOST_BEYOND:
                found += [target.coordinate_names()[at] for at in moved]
    return tuple(dict.fromkeys(found))


def _share_beyond(density: CostedDensity, prior: Factor, points: Array, moved: list[int], seed: int) -> float:
    coordinates, scale = density.coordinates, points[moved].mean(axis=0)
    effects, (low, high) = coordinates.slices[prior.name], np.quantile(scale, [_EDGE, 1 - _EDGE])
    count = min(len(scale), density.affordable(_WORK / len(_SHIFTS_IN_SDS) / _PRIOR_DRAWS, 100, 400))
    chosen = np.argsort(scale)[((np.arange(count) + 0.5) * len(scale) / count).astype(int)]
    points, shifts, heights = points[:, chosen], scale.std() * _SHIFTS_IN_SDS, []
    centre, spread = _typical(coordinates, prior, points, seed)
    standardised = (points[effects] - centre) / spread
    for shift in shifts:
        shifted = points.copy()
        shifted[moved] += shift
        centre, spread = _typical(coordinates, prior, shifted, seed)
        shifted[effects] = centre + spread * standardised
        heights.append(density.log_density(shifted) + np.log(spread).sum(axis=0))
    weights = np.where(np.isfinite(heights), heights, -np.inf)
    weights, reached = np.nan_to_num(np.exp(weights - log_sum_exp(weights, axis=0))), scale[chosen] + shifts[:, None]
    return float(max(weights[reached < low].sum(), weights[reached > high].sum()) / count)


def _typical(coordinates: Coordinates, prior: Factor, points: Array, seed: int) -> tuple[Array, Array]:
    """The centre and spread of the effects' coordinates under their prior. Any estimate keeps the step exact."""
    draws = coordinates.constrain(np.tile(points, _PRIOR_DRAWS))[0]
    count, rng = points.shape[1] * _PRIOR_DRAWS, generator(seed, "funnel")
    try:
        draws[prior.name] = draw_factor(prior, Evaluator(coordinates.bound, draws), rng, count)
    except SpecError:  # an argument has left its range, where the density is 0
        draws[prior.name] = np.full_like(draws[prior.name], np.nan)
    free = coordinates.unconstrain(draws)[coordinates.slices[prior.name]].reshape(-1, _PRIOR_DRAWS, points.shape[1])
    middle = np.sort(free, axis=1)[:, 1:-1]
    return middle.mean(axis=1), middle.std(axis=1)
