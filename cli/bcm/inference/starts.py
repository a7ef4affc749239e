"""Start values that nobody has to supply."""

from collections.abc import Mapping

import numpy as np

from bcm.errors import BcmError, InputError, did_you_mean, listing
from bcm.inference.target import TargetDensity
from bcm.language.source import SpecError
from bcm.model.binding.bound import Bound
from bcm.model.evaluation.coordinates import Coordinates
from bcm.model.evaluation.density import log_density
from bcm.model.evaluation.elements import element_names
from bcm.model.evaluation.simulate import complete_draws
from bcm.model.queries.components import by_position
from bcm.model.queries.series import has_recursion
from bcm.numerics.arrays import Array

_PRIOR_DRAWS = 31  # chosen: enough for a rough median
_RADII = (2, 0.1, 5, 10, 25)  # Stan's own, and then chosen ones, narrower and wider
_TRIES_IF_EXPLOSIVE = 16
"""For each chain, of which the highest are kept. Chosen: half explode for each coefficient, and no chain comes back."""
_NEARLY_NONE = 1e-12
"""Chosen: under a log link, a predictor in large units overflows unless its slope is nearly 0."""


def dispersed_starts(target: TargetDensity, count: int, init: Mapping[str, float], rng: np.random.Generator) -> Array:
    """Rows of points with a finite density: the middle of the prior, Stan's own starts, and prior draws."""
    coordinates = target.coordinates
    from_prior = prior_points(coordinates, rng)
    middle = np.median(from_prior, axis=0, keepdims=True)

    def around(centre: Array | float, radius: float) -> Array:
        return centre + rng.uniform(-radius, radius, (count, coordinates.size))

    def interleaved(*groups: Array) -> Array:
        return np.stack(groups, axis=1).reshape(-1, coordinates.size)

    first = np.concatenate([middle, interleaved(around(0, 2), np.resize(from_prior, (count, coordinates.size)))])
    scattered = [interleaved(around(middle, radius), around(0, radius)) for radius in _RADII * 3]
    found = np.empty((0, coordinates.size))
    for batch in (first[:count], from_prior, *scattered, _NEARLY_NONE * scattered[0]):
        found = np.concatenate([found, usable(target, with_init(coordinates, batch, init))])
        if len(found) >= count:
            break
    if not len(found):
        raise _no_start(coordinates, with_init(coordinates, middle, init))
    return np.resize(found, (count, coordinates.size))


def chain_starts(target: TargetDensity, count: int, init: Mapping[str, float], rng: np.random.Generator) -> Array:
    """Stan's own, within 2 of the origin, where those work. Wide priors would start chains too far out."""
    tried = count * (_TRIES_IF_EXPLOSIVE if has_recursion(target.coordinates.bound.model) else 1)
    found = usable(target, with_init(target.coordinates, rng.uniform(-2, 2, (tried, target.coordinates.size)), init))
    if len(found) > count:
        found = found[np.argsort(-target.session.gradients(found)[0])[:count]]
    if len(found) < count:
        found = np.concatenate([found, dispersed_starts(target, count - len(found), init, rng)])
    return found


def usable(target: TargetDensity, points: Array) -> Array:
    return points[np.isfinite(target.session.gradients(points)[0])]


def require_known_starts(bound: Bound, init: Mapping[str, float]) -> None:
    """`bound` is the user's model, since rewrites take names away and bring their own."""
    if init and (unknown := sorted(_numbered(bound, init).keys() - (places := _places(bound)).keys())):
        hint = did_you_mean(unknown[0], places, "parameters")
        raise InputError(f"--init names '{unknown[0]}', which is no parameter", hint)


def _numbered(bound: Bound, init: Mapping[str, float]) -> dict[str, float]:
    return {by_position(bound, name): value for name, value in init.items()}


def _places(bound: Bound) -> dict[str, tuple[str, tuple[int, ...]]]:
    """The parameter and the cell of each name that a start can have. A whole parameter comes before its elements."""
    places: dict[str, tuple[str, tuple[int, ...]]] = {}
    for parameter in bound.model.parameters:
        places[parameter.shown] = (parameter.name, ())
        cells = ((parameter.name, cell) for cell in np.ndindex(bound.shape(parameter.dims)))
        places.update(zip(element_names(bound, parameter.name), cells, strict=True))
    return places


def with_init(coordinates: Coordinates, points: Array, init: Mapping[str, float]) -> Array:
    """The points, with the parameters or elements of `init` set. One that was integrated out needs no start."""
    if not init:
        return points
    init = _numbered(coordinates.bound, init)
    draws = {name: values.copy() for name, values in coordinates.constrain(points.T)[0].items()}
    for label, (name, cell) in _places(coordinates.bound).items():
        if label in init and name in draws:
            draws[name][cell] = init[label]
    moved = coordinates.unconstrain(draws).T
    if not np.isfinite(moved).all(axis=1).any():
        raise InputError(f"--init puts {listing(list(init))} on or outside a bound")
    return moved[np.isfinite(moved).all(axis=1)]


def prior_points(coordinates: Coordinates, rng: np.random.Generator, count: int = _PRIOR_DRAWS) -> Array:
    """Parameters that have no prior to draw from are put near the origin."""
    fallback = rng.uniform(-2, 2, (coordinates.size, count))
    priors, near_origin = coordinates.bound.model.priors, coordinates.constrain(fallback)[0]
    improper = {name: values for name, values in near_origin.items() if not priors[name].distribution.proper}
    try:
        points = coordinates.unconstrain(complete_draws(coordinates.bound, improper, rng, count))
    except SpecError:  # some draw put another prior's argument out of range
        return fallback.T
    return np.where(np.isfinite(points), points, fallback).T


def _no_start(coordinates: Coordinates, points: Array) -> BcmError:
    bound, draws = coordinates.bound, coordinates.constrain(points.T)[0]
    for factor in bound.model.factors:
        if not np.isfinite(log_density(bound, draws, [factor])).any():
            hint = "is an argument out of its range, for want of a link? If not, give start values with --init."
            return SpecError("this line has probability 0 at every start that was tried", factor.span, hint)
    return BcmError("the gradient is not finite at any start that was tried", "give start values with --init.")
