"""Independent proposals for a few hyperparameters, which can be skewed as the log of a scale near zero is."""

import math
from typing import NamedTuple

import numpy as np

from bcm.numerics.arrays import Array
from bcm.numerics.weights import effective_size, normalised

_KNOTS = np.array([-1.8, -0.9, 0, 0.9, 1.8])
"""Normal scores. Chosen: as far out as a warm-up has draws for."""
_MIDDLE = len(_KNOTS) // 2
_SHARES = np.array([math.erfc(-score / math.sqrt(2)) / 2 for score in _KNOTS])
_TAIL_STEP, _WIDENINGS = 0.5, 2.0 ** np.arange(1, 6)
_ALL_KNOTS = np.hstack(
    [_KNOTS[0] - _TAIL_STEP * np.arange(5, 0, -1), _KNOTS, _KNOTS[-1] + _TAIL_STEP * np.arange(1, 6)]
)
_STEEPEST = 5
"""Of a tail, for each unit of score. The log of a scale that may be zero has a tail of e^x, which this covers."""
_UNCORRELATED = 0.25
"""A chosen share. Two scales that trade off are correlated only until one nears zero, and leaves the other fixed."""
_WILD = 0.08
"""A chosen share of independent Cauchy scores. Under a prior such as dgamma(0.01, 0.01), the log of a scale has a
plateau a hundred units long, which can hold much of the mass though a warm-up never sees it."""
_TRUST = 15
"""Chosen: the effective draws that count for as much as all that was known before them."""


def student_draws(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """Vectors along the first axis."""
    degrees = _degrees(shape[0])
    return rng.standard_normal(shape) * np.sqrt(degrees / rng.chisquare(degrees, shape[1:]))


def student_log_density(squares: Array, size: int) -> Array:
    """But for a constant, of vectors with these squared lengths."""
    return -(_degrees(size) + size) / 2 * np.log1p(squares / _degrees(size))


def _student_log_constant(size: int) -> float:
    degrees = _degrees(size)
    return math.lgamma((degrees + size) / 2) - math.lgamma(degrees / 2) - size / 2 * math.log(degrees * math.pi)


def _degrees(size: int) -> int:
    """Chosen: nine in ten are then accepted as draws of a normal, whatever the size."""
    return 4 + 3 * size


class Proposal(NamedTuple):
    """Correlated Student-t scores, each bent by lines through its coordinate's quantiles, with ever wider tails."""

    quantiles: Array
    """As (coordinate, knot)."""
    correlations: Array

    @classmethod
    def normal(cls, mean: Array, covariance: Array) -> "Proposal":
        sd = np.sqrt(np.diag(covariance))
        return cls(mean[:, None] + sd[:, None] * _KNOTS, covariance / np.outer(sd, sd))

    @property
    def median(self) -> Array:
        return self.quantiles[:, _MIDDLE]

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Points as columns, and their log density."""
        plain = student_draws(rng, (len(self.quantiles), count))
        kinds = rng.random(count)
        scores = np.where(kinds < _WILD + _UNCORRELATED, plain, np.linalg.cholesky(self.correlations) @ plain)
        scores[:, kinds < _WILD] = rng.standard_cauchy((len(plain), np.count_nonzero(kinds < _WILD)))
        points, log_slope = _bent(scores, *self._lines())
        return points, self._of_scores(scores) - log_slope

    def log_density(self, points: Array) -> Array:
        scores, log_slope = self._scores(points)
        return self._of_scores(scores) + log_slope

    def _of_scores(self, scores: Array) -> Array:
        root = np.linalg.cholesky(self.correlations)
        both = scores, np.linalg.inv(root) @ scores
        plain, correlated = (student_log_density(np.einsum("ks,ks->s", each, each), len(root)) for each in both)
        correlated += math.log(1 - _WILD - _UNCORRELATED) - np.log(np.diag(root)).sum()
        tame = np.logaddexp(plain + math.log(_UNCORRELATED), correlated) + _student_log_constant(len(root))
        return np.logaddexp(tame, math.log(_WILD) - np.log(np.pi * (1 + scores**2)).sum(axis=0))

    def adapted(self, points: Array, log_weights: Array) -> "Proposal":
        weights, size = normalised(log_weights), float(effective_size(log_weights))
        share = size / (size + _TRUST)
        orders = np.argsort(points)
        seen = [
            np.interp(_SHARES, np.cumsum(weights[order]) - weights[order] / 2, line[order])
            for line, order in zip(points, orders, strict=True)
        ]
        # Too wide a proposal costs little and too narrow a one much, so it widens at once and narrows with care.
        blend = self.quantiles + share * (np.array(seen) - self.quantiles)
        quantiles = np.pad(np.maximum(np.diff(blend), np.diff(seen)).cumsum(axis=1), ((0, 0), (1, 0)))
        moved = self._replace(quantiles=quantiles + (blend - quantiles)[:, [_MIDDLE]])
        scores = moved._scores(points)[0].clip(-3, 3)
        scores -= (scores @ weights)[:, None]
        covariance = self.correlations + share * ((scores * weights) @ scores.T - self.correlations)
        sd = np.sqrt(np.diag(covariance))
        return moved._replace(correlations=covariance / np.outer(sd, sd))

    def _scores(self, points: Array) -> tuple[Array, Array]:
        return _bent(points, *self._lines()[::-1])

    def _lines(self) -> tuple[Array, Array]:
        """The scores and the values at all corners."""
        slopes = (np.diff(self.quantiles) / np.diff(_KNOTS))[:, [0, -1], None]
        reach = _TAIL_STEP * np.minimum(slopes * _WIDENINGS, np.maximum(slopes, _STEEPEST)).cumsum(axis=-1)
        values = np.hstack(
            [self.quantiles[:, :1] - reach[:, 0, ::-1], self.quantiles, self.quantiles[:, -1:] + reach[:, 1]]
        )
        return np.broadcast_to(_ALL_KNOTS, values.shape), values


def _bent(points: Array, before: Array, after: Array) -> tuple[Array, Array]:
    """Each row through its own broken line, continued at both ends, and the log Jacobian."""
    moved, log_slope = np.empty_like(points), np.zeros(points.shape[1])
    for line, out, old, new in zip(points, moved, before, after, strict=True):
        piece, slopes = np.searchsorted(old[1:-1], line), np.diff(new) / np.diff(old)
        out[:] = new[piece] + slopes[piece] * (line - old[piece])
        log_slope += np.log(slopes)[piece]
    return moved, log_slope
