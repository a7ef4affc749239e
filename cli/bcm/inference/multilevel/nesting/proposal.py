"""A distribution near that of the outer unknowns, for importance sampling.

The log of a scale that may be near 0 has a long tail on one side. So each axis of the curvature is stretched to the
density along it, and Student's t is drawn behind that stretch.
"""

from collections.abc import Callable
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from bcm.numerics.arrays import Array
from bcm.numerics.student_mixture import StudentMixture
from bcm.numerics.weights import effective_size, normalised

_PROBES = np.array([1.3, 3, 7])
"""In sds, to each side. Chosen: the bulk, the tail, and the shoulder that a scale may have toward 0."""
_SCORES = np.linspace(-4, 4, 33)
_FURTHEST = 40
"""Of a normal score. Nothing beyond has weight."""
_TAILS = np.array([0.1, 0.3, 0.6])
"""Chosen shares of heavy, middling and light tails."""
_LEAST_RISE = 0.15
"""Chosen: of the root of twice the fall in log density, for each sd, so that a level stretch still ends."""


class Proposal(NamedTuple):
    mode: Array
    root: Array
    stretches: Array
    """For each axis, the distance in sds at each of the normal scores."""
    behind: StudentMixture

    @classmethod
    def around(cls, mode: Array, root: Array, log_density: Callable[[Array], Array]) -> "Proposal":
        size, distances = len(root), np.concatenate([-_PROBES, _PROBES])
        probes = mode + (distances[:, None, None] * root.T).reshape(-1, size)
        peak, *others = log_density(np.vstack([mode, probes]))
        falls = (peak - np.array(others)).reshape(2, len(_PROBES), size)
        stretches = np.array([_stretch(*falls[..., axis]) for axis in range(size)])
        return cls(mode, root, stretches, _student(np.zeros(size), np.eye(size)))

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """The scores as columns, the points as rows, and their log density. They come in opposite pairs."""
        half = self.behind.draw((count + 1) // 2, rng)
        scores = np.stack([half, 2 * self.behind.centres.T - half], axis=-1).reshape(len(half), -1)
        piece = np.clip(np.searchsorted(_SCORES, scores) - 1, 0, len(_SCORES) - 2)
        slopes = np.take_along_axis(np.diff(self.stretches) / np.diff(_SCORES), piece, axis=1)
        distances = np.take_along_axis(self.stretches, piece, axis=1) + slopes * (scores - _SCORES[piece])
        log_jacobian = np.log(slopes).sum(axis=0) + np.linalg.slogdet(self.root)[1]
        return scores, self.mode + (self.root @ distances).T, self.behind.log_density(scores) - log_jacobian

    def adapted(self, scores: Array, log_weights: Array) -> "Proposal":
        """Moved toward the weighted mean and covariance, as far as there are effective draws to say where to."""
        weights, size, count = normalised(log_weights), len(scores), effective_size(log_weights)
        old_centre, old_root, mean = self.behind.centres[0], self.behind.roots[0], scores @ weights
        covariance = ((scores - mean[:, None]) * weights) @ (scores - mean[:, None]).T
        covariance += (2 * size / count) * old_root @ old_root.T
        centre = old_centre + (mean - old_centre) * count / (count + 5)
        return self._replace(behind=_student(centre, np.linalg.cholesky(covariance / (1 + 2 * size / count))))


def _student(centre: Array, root: Array) -> StudentMixture:
    return StudentMixture.around(centre[None], root[None], np.ones(1), _TAILS)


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
