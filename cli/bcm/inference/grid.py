"""`grid`: the posterior of up to three scalars, evaluated everywhere that it has mass.

The grid is laid along the axes of the curvature at the mode, on the unconstrained scale. Its spacing
grows outward as z = 2 sinh(t / 2), and it is widened until its edge holds no mass.
"""

from dataclasses import replace

import numpy as np

from bcm.errors import InputError
from bcm.inference.fit import Fit, Moments, generator
from bcm.inference.modes import find_modes
from bcm.inference.target import Target
from bcm.model.arguments import Array
from bcm.model.binding import Bound
from bcm.model.elements import elements

POINTS_PER_AXIS = {1: 4001, 2: 301, 3: 61}
_REACHES = (4.0, 6.0, 9.0, 14.0, 22.0)
_EDGE_MASS = 1e-7
_COARSEST_CELL = 0.05
_CHUNK = 4096


def require_few_scalars(bound: Bound) -> None:
    parameters = bound.model.parameters
    count = sum(int(np.prod(bound.shape(parameter.dims))) for parameter in parameters)
    if count > max(POINTS_PER_AXIS) or any(parameter.structure for parameter in parameters):
        message = f"grid takes up to {max(POINTS_PER_AXIS)} scalar parameters, and this model has {count}"
        raise InputError(message, "use --method laplace or --method sample.")


def grid(target: Target, blank: Fit) -> Fit:
    coordinates = target.coordinates
    mode, *rivals = find_modes(target, blank.settings)
    furthest = max((mode.curvature.distance(rival.point - mode.point) for rival in rivals), default=0.0)

    def placed(t: Array) -> Array:
        return mode.point[:, None] + mode.curvature.root @ (2 * np.sinh(t / 2))

    for reach in [reach for reach in _REACHES if 2 * np.sinh(reach / 2) > furthest + 5] or _REACHES[-1:]:
        axis = np.linspace(-reach, reach, POINTS_PER_AXIS[coordinates.size])
        cells = np.array(np.meshgrid(*[axis] * coordinates.size, indexing="ij")).reshape(coordinates.size, -1)
        chunks = np.array_split(cells, 1 + cells.shape[1] // _CHUNK, axis=1)
        log_mass = np.concatenate([coordinates.log_density(placed(chunk)) for chunk in chunks])
        log_mass += np.log(np.cosh(cells / 2)).sum(axis=0)
        weights = np.exp(log_mass - log_mass.max())
        weights /= weights.sum()
        if (escaping := weights[np.abs(cells).max(axis=0) > 0.95 * reach].sum()) < _EDGE_MASS:
            break
    rng, count = generator(blank.settings.seed, "grid"), blank.settings.draws_per_chain
    # One draw from each of `count` equal shares of the mass, spread evenly within its cell.
    shares = rng.permutation((np.arange(count) + rng.random(count)) / count)
    chosen = cells[:, np.minimum(np.searchsorted(np.cumsum(weights), shares), len(weights) - 1)]
    points = placed(chosen + (axis[1] - axis[0]) * rng.uniform(-0.5, 0.5, chosen.shape))
    target.check_density(points)
    held = weights > 1e-300
    parameters = [parameter.name for parameter in coordinates.parameters]
    names, values = elements(coordinates.bound, coordinates.constrain(placed(cells[:, held]))[0], parameters)
    covariance = np.atleast_2d(np.cov(values, aweights=weights[held], ddof=0))
    unresolved = escaping >= 1e-3 or weights.max() > _COARSEST_CELL
    return replace(
        blank,
        draws=coordinates.constrain(points)[0],
        moments=Moments(names, values @ weights[held], covariance),
        doubts=("the grid cannot both cover and resolve this posterior. Use --method sample",) * bool(unresolved),
    )
