"""Whether chains stopped short of a funnel's neck. Divergences show that only some of the time.

Each of the draws nearest the neck is moved along a scale, with its effects shrinking or spreading to match, as in
the non-centred form. The density along those paths says how much mass lies beyond the draws, compared with the mass
among them: Z(beyond) / Z(band) is the mean, over draws in the band, of that ratio on each one's path.
"""

import numpy as np

from bcm.inference.cost import CostedDensity
from bcm.inference.posterior import generator
from bcm.inference.target import TargetDensity
from bcm.language.source import SpecError
from bcm.model.evaluation.coordinates import Coordinates
from bcm.model.evaluation.evaluate import Draws, Evaluator
from bcm.model.evaluation.simulate import draw_factor
from bcm.model.graph.nodes import Factor
from bcm.model.queries.hierarchy import pooled_priors
from bcm.numerics.arrays import Array

_PINNED_SD = 0.15
"""A scale that is known to within 15% is far from any neck."""
_MOST_SCALES = 4  # this and the next three are chosen budgets
_SHIFTS_IN_SDS = 0.4 * np.arange(-12, 4)
_PRIOR_DRAWS = 12
_WORK = 1e8
_EDGE, _BAND = 0.002, 0.08
"""The band lies between these quantiles of the scale, so sound draws leave the share `_EDGE` beyond it."""
_MOST_BEYOND = 0.015
"""Missing more moves an 89% limit by over twice its Monte Carlo error."""
_GREATEST_RATIO = 3
"""So that no one draw decides."""


@np.errstate(all="ignore")
def unreached(target: TargetDensity, draws: Draws, seed: int) -> tuple[str, ...]:
    """The scales of centred effects that have mass beyond the draws."""
    coordinates, found = target.coordinates, list[str]()
    model, density = coordinates.bound.model, CostedDensity(coordinates)
    points = coordinates.unconstrain(draws)
    points = points[:, np.isfinite(points).all(axis=0)]
    structured = {parameter.name for parameter in model.parameters if parameter.structure}
    for prior in pooled_priors(model) if points.shape[1] > 1 / _EDGE else ():
        if prior.distribution.variate.core or not prior.distribution.proper or prior.name in structured:
            continue
        spreads = [e for at, e in enumerate(prior.arguments) if (at, 1 + at) != prior.distribution.location_scale]
        in_spreads = np.flatnonzero(coordinates.mask(model.parameters_of(*spreads))).tolist()
        scales = [at for at in in_spreads if points[at].std() > _PINNED_SD]
        # Both shapes of a gamma or a beta grow toward the neck.
        for moved in [[at] for at in scales[:_MOST_SCALES]] + [scales] * (len(scales) == 2):
            if any(_share_beyond(density, prior, points, moved, way, seed) > _MOST_BEYOND for way in (1, -1)):
                found += [target.coordinate_names()[at] for at in moved]
    return tuple(dict.fromkeys(found))


def _share_beyond(density: CostedDensity, prior: Factor, points: Array, moved: list[int], way: int, seed: int) -> float:
    """Below the draws if `way` is 1, and above them if it is -1."""
    coordinates, scale = density.coordinates, way * points[moved].mean(axis=0)
    effects, (edge, inner) = coordinates.slices[prior.name], np.quantile(scale, [_EDGE, _BAND])
    band = np.flatnonzero((edge <= scale) & (scale <= inner))
    chosen = band[:: 1 + len(band) // density.affordable(_WORK / len(_SHIFTS_IN_SDS) / _PRIOR_DRAWS, 50, 320)]  # chosen
    points, shifts, heights = points[:, chosen], scale.std() * _SHIFTS_IN_SDS, []
    centre, spread = _typical(coordinates, prior, points, seed)
    standardised = (points[effects] - centre) / spread
    for shift in shifts:
        shifted = points.copy()
        shifted[moved] += way * shift
        centre, spread = _typical(coordinates, prior, shifted, seed)
        shifted[effects] = centre + spread * standardised
        heights.append(density.log_density(shifted) + np.log(spread).sum(axis=0))
    weights = np.nan_to_num(np.exp(np.array(heights) - heights[np.argmin(np.abs(shifts))]))
    reached = scale[chosen] + shifts[:, None]
    ratios = weights.sum(0, where=reached < edge) / weights.sum(0, where=(edge <= reached) & (reached <= inner))
    return float((_BAND - _EDGE) * np.minimum(np.nan_to_num(ratios), _GREATEST_RATIO).mean())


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
