"""`grid`: the posterior of up to three scalars, evaluated everywhere that it has mass.

A grid is laid along the axes of the curvature at each mode, on the unconstrained scale. Its spacing
grows outward as z = 2 sinh(t / 2), and it is widened until its edge holds no mass.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bcm.errors import InputError
from bcm.inference.cost import CostedDensity
from bcm.inference.modes.newton import Mode
from bcm.inference.modes.search import survey
from bcm.inference.modes.weighing import Masses
from bcm.inference.posterior import Fit, Moments, generator
from bcm.inference.target import TargetDensity
from bcm.model.binding.bound import Bound
from bcm.model.evaluation.elements import elements
from bcm.numerics.arrays import Array
from bcm.numerics.weights import normalised, resampled

POINTS_PER_AXIS = {1: 4001, 2: 301, 3: 61}  # a chosen budget, of at most 230,000 cells
_REACHES = (4.0, 6.0, 9.0, 14.0, 22.0)  # values of t, chosen to run from 7 sd to 60,000
_EDGE_MASS = 1e-7  # chosen: too little to move a moment
_COARSEST_CELL = 0.05  # chosen: no cell holds as much as a tail of the 89% interval
_SHARED_EDGE_MASS = 1e-4
"""Each mode's share of the others' mass falls off only as a power."""
_MOST_ESCAPING = 1e-3  # chosen: four of the default draws
_MOST_PATCHES = 8  # a chosen budget
_MOST_UNRESOLVED = 0.01  # chosen: so little mass hardly moves an 89% interval


def require_few_scalars(bound: Bound) -> None:
    parameters = bound.model.parameters
    count = sum(int(np.prod(bound.shape(parameter.dims))) for parameter in parameters)
    if count > max(POINTS_PER_AXIS) or any(parameter.structure for parameter in parameters):
        message = f"grid takes up to {max(POINTS_PER_AXIS)} scalar parameters, and this model has {count}"
        raise InputError(message, "use --method laplace or --method sample.")


class _Patch(NamedTuple):
    """The grid around one mode."""

    mode: Mode
    cells: Array
    spacing: float
    log_mass: Array
    is_resolved: bool


def grid(target: TargetDensity, blank: Fit) -> Fit:
    coordinates, found = target.coordinates, survey(target, blank.settings)
    is_covered = found.is_complete and len(found.masses.modes) <= _MOST_PATCHES
    gridded = range(len(found.masses.modes) if is_covered else 1)
    patches = [_patch(CostedDensity(coordinates), found.masses, at) for at in gridded]
    log_mass = np.concatenate([patch.log_mass for patch in patches])
    weights = normalised(log_mass)
    cells = np.hstack([patch.cells for patch in patches])
    owners = np.repeat(np.arange(len(patches)), len(patches[0].log_mass))

    def placed(chosen: Array, jitter: Array) -> Array:
        points = np.empty(jitter.shape)
        for at, patch in enumerate(patches):
            own = owners[chosen] == at
            points[:, own] = _placed(patch.mode, cells[:, chosen[own]] + patch.spacing * jitter[:, own])
        return points

    rng, count = generator(blank.settings.seed, "grid"), blank.settings.draws_per_chain
    # One draw from each of `count` equal shares of the mass, spread evenly within its cell.
    chosen = rng.permutation(resampled(weights, count, rng.random(count)))
    points = placed(chosen, rng.uniform(-0.5, 0.5, (coordinates.size, count)))
    target.check_density(points)
    held = np.flatnonzero(weights > 1e-300)
    parameters = [parameter.name for parameter in coordinates.parameters]
    centres = placed(held, np.zeros((coordinates.size, len(held))))
    names, values = elements(coordinates.bound, coordinates.constrain(centres)[0], parameters)
    covariance = np.atleast_2d(np.cov(values, aweights=weights[held], ddof=0))
    unresolved = sum(weights[owners == at].sum() for at, patch in enumerate(patches) if not patch.is_resolved)
    is_doubted = unresolved > _MOST_UNRESOLVED or not is_covered
    return replace(
        blank,
        draws=coordinates.constrain(points)[0],
        moments=Moments(names, values @ weights[held], covariance),
        doubts=("the grid cannot both cover and resolve this posterior. Use --method sample",) * bool(is_doubted),
    )


def _placed(mode: Mode, cells: Array) -> Array:
    return mode.point[:, None] + mode.curvature.root @ (2 * np.sinh(cells / 2))


def _patch(density: CostedDensity, masses: Masses, at: int) -> _Patch:
    """The modes share out each point's density, so that each grid sums only what it is fine enough for."""
    mode, size = masses.modes[at], density.size
    sharing = masses.mixture.of_modes(slice(len(masses.modes)))
    for reach in _REACHES:
        axis, spacing = np.linspace(-reach, reach, POINTS_PER_AXIS[size], retstep=True)
        cells = np.array(np.meshgrid(*[axis] * size, indexing="ij")).reshape(size, -1)
        points = _placed(mode, cells)
        log_mass = density.log_density(points) + np.log(spacing * np.cosh(cells / 2)).sum(axis=0)
        if masses.modes[1:]:
            log_mass += mode.curvature.log_volume + sharing.log_claims(points)[at]
        weights = normalised(log_mass)
        escaping = weights[np.abs(cells).max(axis=0) > 0.95 * reach].sum()  # chosen: the outer twentieth is the edge
        if escaping < (_SHARED_EDGE_MASS if masses.modes[1:] else _EDGE_MASS):
            break
    return _Patch(mode, cells, float(spacing), log_mass, escaping < _MOST_ESCAPING and weights.max() <= _COARSEST_CELL)
