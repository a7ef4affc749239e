"""Finishing a mode search with Newton steps, which no choice of units can mislead."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from bcm.inference.target import TargetDensity
from bcm.model.evaluation.structures import structured
from bcm.model.graph.nodes import Parameter
from bcm.numerics.arrays import Array
from bcm.numerics.differences import central_hessian

MAX_STEPS = 100  # a chosen budget: near a mode, two steps are enough
_DIFFERENCE = 3e-3
"""The step of a finite difference, in conditional standard deviations."""
_CLOSE_ENOUGH = 1e-11
"""Squared distance to the mode, in standard deviations."""
_NOISE_FLOOR = 1e-4
"""The same, where rounding stops all further progress."""
_STEP_FRACTIONS = 0.4 ** np.arange(-1.0, 25)  # chosen to run from 2.5 times the Newton step to 3e-10 of it
_LONGEST_BOUNDED_STEP = 4.0  # chosen: a scale changes at most 55-fold
FLATTEST = 1e-12  # this and the next are chosen: eigenvalues of a unit diagonal that differences cannot tell from 0
_UNSOUND_EIGENVALUE = 1e-9
_SLIGHT_FALL, _NO_FALL = 0.3, 0.01  # chosen, beside the 2 by which a normal curve falls


class Objective:
    """The engine's log density, less the Jacobian of the bounds or of the structures if so asked."""

    def __init__(
        self, target: TargetDensity, drop_bounds: bool = False, dropped_structures: Sequence[Parameter] = ()
    ) -> None:
        self.session, self.coordinates = target.session, target.coordinates
        self.drop_bounds, self.dropped_structures = drop_bounds, dropped_structures
        bounded = {p.name for p in self.coordinates.parameters if not (p.is_free or p.structure == "ordered")}
        self.is_bounded = self.coordinates.mask(bounded)

    def gradients(self, points: Array) -> tuple[Array, Array]:
        values, gradients = self.session.gradients(points)
        dropped, slopes = self._dropped(points)
        return values - dropped, gradients - slopes

    def precision(self, point: Array, steps: Array) -> Array:
        """Minus the Hessian."""
        return -central_hessian(self.gradients, point, steps)

    def _dropped(self, points: Array) -> tuple[Array, Array]:
        values, slopes = np.zeros(len(points)), np.zeros(points.shape)
        if self.drop_bounds:
            lower, upper = (np.isfinite(limit[:, 0]) for limit in self.coordinates.fixed_limits)
            one_sided, both = points[:, lower != upper], points[:, lower & upper]
            values += one_sided.sum(axis=1) - (np.logaddexp(0, both) + np.logaddexp(0, -both)).sum(axis=1)
            slopes[:, lower != upper], slopes[:, lower & upper] = 1, -np.tanh(both / 2)
        for parameter in self.dropped_structures:
            assert parameter.structure
            where = self.coordinates.slices[parameter.name]
            constrain = partial(structured, parameter.structure, self.coordinates.bound.shape(parameter.dims))
            free = points[:, where].T
            with np.errstate(all="ignore"):
                values += constrain(free)[1]
                for at, nudge in enumerate(1e-4 * np.eye(len(free))[..., None], start=where.start):  # a chosen step
                    slopes[:, at] = (constrain(free + nudge)[1] - constrain(free - nudge)[1]) / 2e-4
        return values, slopes


class Curvature:
    """A precision matrix, rescaled to a unit diagonal so that its eigenvalues do not depend on units."""

    def __init__(self, precision: Array) -> None:
        self.is_finite = bool(np.isfinite(precision).all())
        precision = np.nan_to_num(precision, posinf=0, neginf=0)
        size = np.abs(np.diag(precision))
        self.scales = 1 / np.sqrt(np.where(size > 1e-200, size, 1))
        self.is_level = size <= 1e-200  # chosen: too small to divide by
        self.eigenvalues, self.directions = np.linalg.eigh(precision * self.scales * self.scales[:, None])

    @cached_property
    def root(self) -> Array:
        """R with R R' the covariance, made positive definite if it is not."""
        # The symmetric root does not depend on the eigenvectors' arbitrary signs, so engines give the same draws.
        spread = self.directions / np.sqrt(np.maximum(np.abs(self.eigenvalues), FLATTEST))
        return self.scales[:, None] * spread @ self.directions.T

    def distance(self, offset: Array) -> float:
        """In standard deviations."""
        return float(np.linalg.norm(np.sqrt(np.abs(self.eigenvalues)) * ((offset / self.scales) @ self.directions)))

    @property
    def log_volume(self) -> float:
        return float(np.log(self.scales).sum() - np.log(np.maximum(np.abs(self.eigenvalues), FLATTEST)).sum() / 2)


class Mode(NamedTuple):
    point: Array
    log_density: float
    curvature: Curvature
    converged: bool
    on_bound: Array
    """The coordinates that are running off toward a bound."""
    objective: Objective | None = None

    @property
    def is_sound(self) -> bool:
        curvature = self.curvature
        return self.converged and curvature.is_finite and curvature.eigenvalues[0] > _UNSOUND_EIGENVALUE

    @property
    def is_flat(self) -> bool:
        return self.converged and not self.on_bound.any() and not self.is_sound

    def misleading(self) -> Array:
        """The coordinates along which the density does not fall as its curvature says: by 2, at 2 sd."""
        curvature, misled = self.curvature, np.zeros(len(self.point), dtype=bool)
        if self.objective is None:
            return misled
        weakest = curvature.scales * curvature.directions[:, 0] / np.sqrt(curvature.eigenvalues[0])
        offsets = 2 * np.vstack([curvature.root.T, weakest])
        falls, leading = self.falls(offsets), np.argmax(np.abs(offsets) / curvature.scales, axis=1)
        # Toward a bound it may level off in any case.
        levels_off = (falls.min(axis=0) < _NO_FALL) & ~self.objective.is_bounded[leading]
        misled[leading[levels_off | (falls.max(axis=0) < _SLIGHT_FALL)]] = True
        return misled

    def falls(self, offsets: Array) -> Array:
        """How far the log density falls at plus and minus each row of `offsets`, as two rows."""
        assert self.objective
        with np.errstate(all="ignore"):
            values = self.objective.gradients(self.point + np.concatenate([offsets, -offsets]))[0]
        return np.nan_to_num(self.log_density - values, nan=np.inf).reshape(2, -1)


@np.errstate(all="ignore")  # a step into overflow is simply not taken
def climb(
    objective: Objective,
    start: Array,
    scales: Array | None = None,
    is_futile: Callable[[Array, float, int], bool] | None = None,
) -> Mode:
    """Damped Newton ascent. `scales` are the conditional standard deviations, if roughly known.

    It leaves off, unconverged, once `is_futile` says so of the point, its height and the count of steps.
    """
    point = start
    (value,), (gradient,) = objective.gradients(point[None])
    steps = _steps(objective, point, 1e-2 * (1 + np.abs(point)) if scales is None else scales)  # a chosen first guess
    converged = False
    for taken in range(1, MAX_STEPS + 1):
        precision, curvature, steps = _measured(objective, point, steps)
        # Toward a bound the unconstrained density flattens out, or rises for ever in a straight line.
        on_bound = objective.is_bounded & (gradient * point >= 0)
        on_bound &= (np.abs(np.diag(precision)) < 1e-6) & (np.abs(point) > 8)  # chosen: level, and within e^-8 of it
        free = ~on_bound
        root = Curvature(precision[np.ix_(free, free)]).root if on_bound.any() else curvature.root
        move = np.zeros_like(point)
        move[free] = root @ (gradient[free] @ root)
        remaining = float(gradient @ move)
        if remaining < _CLOSE_ENOUGH:
            converged = True
            break
        move /= max(1, np.abs(move[objective.is_bounded]).max(initial=0) / _LONGEST_BOUNDED_STEP)
        if (reached := _line_search(objective, point, value, move)) is None:
            converged = remaining < _NOISE_FLOOR
            break
        point, value, gradient = reached
        if is_futile and is_futile(point, value, taken):
            break
    on_bound |= objective.is_bounded & (np.abs(np.diag(precision)) < 1e-4) & (np.abs(point) > 4)  # chosen, and looser
    return Mode(point, float(value), curvature, converged, on_bound, objective)


def _steps(objective: Objective, point: Array, scales: Array) -> Array:
    steps = _DIFFERENCE * np.where(objective.is_bounded, np.minimum(scales, 1), scales)
    return np.maximum(steps, 1e-13 * np.abs(point))  # chosen: some 500 roundings of the point


def _measured(objective: Objective, point: Array, steps: Array) -> tuple[Array, Curvature, Array]:
    """The curvature, measured again until the differences' steps suit it."""
    for _ in range(6):  # a chosen budget, as are the factors below
        precision = objective.precision(point, steps)
        curvature = Curvature(precision)
        fitting = _steps(objective, point, curvature.scales) if curvature.is_finite else steps / 100
        fitting = np.minimum(fitting, 1e4 * steps)
        suits = (fitting > steps / 3) & ((fitting < 100 * steps) | curvature.is_level)
        steps = fitting
        if suits.all():
            break
    return precision, curvature, steps


def _line_search(objective: Objective, point: Array, value: float, move: Array) -> tuple[Array, float, Array] | None:
    for fractions in np.split(_STEP_FRACTIONS, [3, 10]):  # in chosen batches, since the first is usually enough
        trials = point + fractions[:, None] * move
        values, gradients = objective.gradients(trials)
        if values[best := int(np.argmax(values))] > value:
            return trials[best], values[best], gradients[best]
    return None
