"""Stan's unconstrained coordinates for a model's parameters. Points are the columns of a matrix."""

import math
from collections.abc import Collection
from functools import cached_property

import numpy as np

from bcm.model.binding.bound import Bound
from bcm.model.evaluation.density import log_density
from bcm.model.evaluation.evaluate import Draws, Evaluator
from bcm.model.evaluation.structures import free_shape, structured, unstructured
from bcm.model.graph.nodes import Parameter
from bcm.numerics.arrays import Array
from bcm.numerics.special import inv_logit, log1p_exp


class Coordinates:
    def __init__(self, bound: Bound) -> None:
        self.bound = bound
        self.parameters = bound.model.parameters
        self.slices: dict[str, slice] = {}
        self.size = 0
        for parameter in self.parameters:
            shape = bound.shape(parameter.dims)
            count = math.prod(free_shape(parameter.structure, shape) if parameter.structure else shape)
            self.slices[parameter.name] = slice(self.size, self.size + count)
            self.size += count

    def constrain(self, points: Array) -> tuple[dict[str, Array], Array]:
        """The parameters' values, and the log Jacobian."""
        draws: dict[str, Array] = {}
        evaluate, log_jacobian = Evaluator(self.bound, draws), np.zeros(points.shape[1])
        with np.errstate(all="ignore"):
            for parameter in self.parameters:
                free = points[self.slices[parameter.name]]
                if parameter.structure:
                    draws[parameter.name], gain = structured(
                        parameter.structure, self.bound.shape(parameter.dims), free
                    )
                    log_jacobian += gain
                    continue
                if parameter.lower or parameter.upper:
                    free, gains = to_interval(free, *self.limits(parameter, evaluate))
                    log_jacobian += gains.sum(axis=0)
                draws[parameter.name] = self.shaped(parameter, free)
        return draws, log_jacobian

    def unconstrain(self, draws: Draws) -> Array:
        """NaN or infinite for values outside the support."""
        evaluate, parts = Evaluator(self.bound, draws), []
        with np.errstate(all="ignore"):
            for parameter in self.parameters:
                values = draws[parameter.name]
                if parameter.structure:
                    parts.append(unstructured(parameter.structure, values))
                else:
                    parts.append(from_interval(_flat(values), *self.limits(parameter, evaluate)))
        return np.concatenate(parts)

    def log_density(self, points: Array) -> Array:
        """Of the points themselves, so with the Jacobian."""
        draws, log_jacobian = self.constrain(points)
        with np.errstate(invalid="ignore"):
            return np.nan_to_num(log_density(self.bound, draws) + log_jacobian, nan=-np.inf, neginf=-np.inf)

    def mask(self, names: Collection[str]) -> Array:
        """Which coordinates belong to these parameters."""
        return np.repeat([name in names for name in self.slices], [at.stop - at.start for at in self.slices.values()])

    def places(self, parameter: Parameter) -> Array:
        """The positions of a parameter's coordinates, with a row for each of its structures."""
        return np.arange(self.size)[self.slices[parameter.name]].reshape(
            math.prod(self.bound.shape(parameter.batch)), -1
        )

    def shaped(self, parameter: Parameter, flat: Array) -> Array:
        """From Stan's order, in which the first index runs fastest."""
        shape = self.bound.shape(parameter.dims)
        return flat.reshape(*shape[::-1], -1).transpose(*range(len(shape))[::-1], -1)

    @cached_property
    def has_fixed_limits(self) -> bool:
        return all(limit.is_data for p in self.parameters for limit in (p.lower, p.upper) if limit)

    @cached_property
    def fixed_limits(self) -> tuple[Array, Array]:
        """Each coordinate's bounds, as columns. Those of a structure are infinite."""
        lower, upper = np.full((self.size, 1), -np.inf), np.full((self.size, 1), np.inf)
        for parameter in self.parameters:
            where = self.slices[parameter.name]
            lower[where], upper[where] = self.limits(parameter, Evaluator(self.bound, {}))
        return lower, upper

    def limits(self, parameter: Parameter, evaluate: Evaluator) -> tuple[Array, Array]:
        lower = _flat(evaluate(parameter.lower)) if parameter.lower else np.full((1, 1), -np.inf)
        upper = _flat(evaluate(parameter.upper)) if parameter.upper else np.full((1, 1), np.inf)
        return lower, upper


def _flat(values: Array) -> Array:
    return values.transpose(*range(values.ndim - 1)[::-1], -1).reshape(-1, values.shape[-1])


def to_interval(free: Array, lower: Array, upper: Array) -> tuple[Array, Array]:
    """Values between the limits, and the log of their slope with respect to `free`."""
    below, above = np.isfinite(lower), np.isfinite(upper)
    with np.errstate(all="ignore"):
        if below.all() and not above.any():  # as for every scale, in a tenth of the time
            return lower + np.exp(free), free
        width, grown = upper - lower, np.exp(free)
        between = np.where(free > 0, upper - width * inv_logit(-free), lower + width * inv_logit(free))
        log_slope_between = np.log(width) - log1p_exp(free) - log1p_exp(-free)
        values = np.select([below & above, below, above], [between, lower + grown, upper - grown], free)
    return values, np.select([below & above, below | above], [log_slope_between, free], 0.0)


def from_interval(values: Array, lower: Array, upper: Array) -> Array:
    below, above = np.isfinite(lower), np.isfinite(upper)
    with np.errstate(all="ignore"):
        rise, fall = np.log(values - lower), np.log(upper - values)
        return np.select([below & above, below, above], [rise - fall, rise, fall], values)
