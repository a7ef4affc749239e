"""The normal curve at a mode, on the parameters' own scale."""

from statistics import NormalDist

import numpy as np

from bcm.inference.modes.newton import Mode
from bcm.inference.posterior import Moments
from bcm.model.evaluation.coordinates import Coordinates, from_interval, to_interval
from bcm.model.graph.nodes import Parameter
from bcm.numerics.arrays import Array

_REJECTION_ROUNDS = 200  # a chosen budget: it fails where under 0.5% of the curve is inside


class Quadratic:
    """An ordered vector is taken as its first element and its gaps, which are bounded by 0 and add up to it."""

    def __init__(self, coordinates: Coordinates, mode: Mode, ordered: list[Parameter]) -> None:
        """`mode` is without the Jacobian of the bounds and of the `ordered`. Other structures stay unconstrained."""
        self.coordinates, self.ordered = coordinates, ordered
        self.lower, self.upper = (limit.copy() for limit in coordinates.fixed_limits)
        for parameter in ordered:
            self.lower[coordinates.places(parameter)[:, int(parameter.structure == "ordered") :]] = 0
        self.centre, log_slopes = to_interval(mode.point[:, None], self.lower, self.upper)
        # At a mode the gradient is 0, so the curvature changes scale by the slopes alone.
        signs = np.where(np.isfinite(self.upper) & ~np.isfinite(self.lower), -1, 1)
        self.root = signs * np.exp(log_slopes) * mode.curvature.root

    def own_scale(self, points: Array) -> Array:
        return to_interval(points, self.lower, self.upper)[0]

    def share_outside(self) -> float:
        """Of the curve, beyond the nearest bound."""
        distances = np.minimum(self.centre - self.lower, self.upper - self.centre)[:, 0]
        return NormalDist().cdf(-float(np.min(distances / np.linalg.norm(self.root, axis=1))))

    def draw(self, rng: np.random.Generator, count: int, by_density: bool = False) -> tuple[Array, Array] | None:
        """Unconstrained points of draws inside the bounds, and their log density; None if too few are inside.

        `by_density` also rejects those that no bound excludes but the model does, as where a mean must be positive.
        """
        kept_points, kept_normals, found = [], [], 0
        for _ in range(_REJECTION_ROUNDS):
            normals = rng.standard_normal((len(self.centre), max(count, 100)))
            points = from_interval(self.centre + self.root @ normals, self.lower, self.upper)
            inside = np.asarray(np.isfinite(points).all(axis=0))
            if by_density and inside.any():
                inside[inside] = np.isfinite(self.coordinates.log_density(points[:, inside]))
            kept_points.append(points[:, inside])
            kept_normals.append(normals[:, inside])
            if (found := found + int(inside.sum())) >= count:
                points, normals = np.hstack(kept_points)[:, :count], np.hstack(kept_normals)[:, :count]
                log_slopes = to_interval(points, self.lower, self.upper)[1]
                return points, log_slopes.sum(axis=0) - np.sum(normals**2, axis=0) / 2
        return None

    def moments(self, names: list[str]) -> Moments:
        """Of the elements that the curve describes. `names` has one for each coordinate."""
        centre, root, limits = self.centre[:, 0].copy(), self.root.copy(), np.hstack([self.lower, self.upper])
        own = np.ones(len(centre), dtype=bool)
        for parameter in (each for each in self.coordinates.parameters if each.structure):
            where = self.coordinates.places(parameter)
            if parameter in self.ordered:
                centre[where], root[where] = centre[where].cumsum(axis=1), root[where].cumsum(axis=1)
                limits[where] = limits[where[:, :1]]
            else:
                own[where] = False
        return Moments(np.array(names)[own].tolist(), centre[own], root[own] @ root[own].T, limits[own])
