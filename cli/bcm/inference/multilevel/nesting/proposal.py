"""A distribution near that of the outer unknowns, for importance sampling.

The log of a scale that may be near 0 has a long tail on one side. So each axis of the curvature is stretched to the
density along it, and heavy-tailed scores are drawn behind that stretch.
"""

from collections.abc import Callable
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from bcm.numerics.arrays import Array
from bcm.numerics.special import scipy_special
from bcm.numerics.weights import effective_size, normalised

_PROBES = np.array([1.3, 3, 7])
"""In sds, to each side. Chosen: the bulk, the tail, and the shoulder that a scale may have toward 0."""
_SCORES = np.linspace(-4, 4, 33)
_FURTHEST = 40
"""A fall in log density. Nothing beyond has weight."""
_TAIL = 2.2
"""In sds, where the scores' tails turn from normal to heavy. Measured, for the most even weights."""
_LEAST_RISE = 0.15
"""Chosen: of the root of twice the fall in log density, for each sd, so that a level stretch still ends."""


class Proposal(NamedTuple):
    mode: Array
    root: Array
    stretches: Array
    """For each axis, the distance in sds at each of the normal scores."""
    centre: Array
    spread: Array
    """With `centre`, the mean of the scores, and the root of their covariance."""

    @classmethod
    def around(cls, mode: Array, root: Array, log_density: Callable[[Array], Array]) -> "Proposal":
        size, distances = len(root), np.concatenate([-_PROBES, _PROBES])
        probes = mode + (distances[:, None, None] * root.T).reshape(len(distances) * size, size)
        peak, *others = log_density(np.vstack([mode, probes]))
        falls = (peak - np.array(others)).reshape(2, len(_PROBES), size)
        stretches = np.array([_stretch(*falls[..., axis]) for axis in range(size)]).reshape(size, len(_SCORES))
        return cls(mode, root, stretches, np.zeros(size), np.eye(size))

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """From a Latin hypercube: scores as columns, points as rows, and their log density but for a constant."""
        strata = rng.permuted(np.tile(np.arange(count), (len(self.mode), 1)), axis=1)
        normals = scipy_special().ndtri((strata + rng.random(strata.shape)) / count)
        scores = self.centre[:, None] + self.spread @ (_TAIL * np.sinh(normals / _TAIL))
        piece = np.clip(np.searchsorted(_SCORES, scores) - 1, 0, len(_SCORES) - 2)
        slopes = np.take_along_axis(np.diff(self.stretches) / np.diff(_SCORES), piece, axis=1)
        distances = np.take_along_axis(self.stretches, piece, axis=1) + slopes * (scores - _SCORES[piece])
        log_terms = -(normals**2) / 2 - np.log(slopes * np.cosh(normals / _TAIL))
        log_density = log_terms.sum(axis=0) - np.linalg.slogdet(self.spread)[1]
        return scores, self.mode + (self.root @ distances).T, log_density

    def adapted(self, scores: Array, log_weights: Array) -> "Proposal":
        """Moved toward the weighted mean and covariance, as far as there are effective draws to say where to."""
        weights, count = normalised(log_weights), effective_size(log_weights)
        mean, trust = scores @ weights, count / (count + 2 * len(scores))
        covariance = ((scores - mean[:, None]) * weights) @ (scores - mean[:, None]).T
        spread = np.linalg.cholesky(trust * covariance + (1 - trust) * self.spread @ self.spread.T)
        return self._replace(centre=self.centre + (mean - self.centre) * count / (count + 5), spread=spread)


def _stretch(below: Array, above: Array) -> Array:
    """Quantiles of a density, from its falls at the probes. The root of twice the fall is linear for a normal."""
    sides = []
    for falls in (below, above):
        roots = np.sqrt(2 * np.clip(falls, 0, _FURTHEST))
        rise = max((roots[-1] - roots[-2]) / (_PROBES[-1] - _PROBES[-2]), _LEAST_RISE)
        reach = _PROBES[-1] + 6 / rise
        distances = np.linspace(0, reach, 1000)[1:]
        sides.append((distances, np.interp(distances, [0, *_PROBES, reach], [0, *roots, roots[-1] + 6])))
    grid = np.concatenate([-sides[0][0][::-1], sides[1][0]])
    density = np.exp(-(np.concatenate([sides[0][1][::-1], sides[1][1]]) ** 2) / 2)
    mass = np.cumsum([0, *(np.diff(grid) * (density[1:] + density[:-1]))])
    return np.interp([NormalDist().cdf(score) for score in _SCORES], mass / mass[-1], grid)
