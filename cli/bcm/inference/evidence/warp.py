"""A density fitted to posterior draws, as a chain of maps that bring them close to a standard normal.

Each map gives its image and log Jacobian going forward, and can be undone.
"""

import math
from statistics import NormalDist

import numpy as np

from bcm.numerics.arrays import Array
from bcm.numerics.special import LOG_ROOT_TWO_PI

_SCORES = np.array([-2.7, -2.2, -1.6, -0.9, 0, 0.9, 1.6, 2.2, 2.7])  # chosen. The proposal affects only the error
_CORRELATED_DRAWS = 2.0
"""About how many of NUTS's draws are worth one independent draw, for a variance."""
_SIGNIFICANT = 3.0  # in standard errors, the customary three


class _Margins:
    """Standardises each coordinate. One that is clearly not normal is sent to its normal scores, piecewise."""

    def __init__(self, points: Array) -> None:
        normal = NormalDist()
        shares, heights = (np.array([each(score) for score in _SCORES]) for each in (normal.cdf, normal.pdf))
        self.mean, self.sd = points.mean(axis=1, keepdims=True), points.std(axis=1, keepdims=True)
        quantiles = np.quantile((points - self.mean) / self.sd, shares, axis=1).T
        noise = np.sqrt(shares * (1 - shares) * _CORRELATED_DRAWS / points.shape[1]) / heights
        is_bent = (np.abs(quantiles - _SCORES) > _SIGNIFICANT * noise).any(axis=1)
        self.knots = {at: quantiles[at] for at in np.flatnonzero(is_bent & (np.diff(quantiles) > 0).all(axis=1))}

    def forward(self, points: Array) -> tuple[Array, Array]:
        points, gain = (points - self.mean) / self.sd, np.full(points.shape[1], -np.log(self.sd).sum())
        for at, knots in self.knots.items():
            points[at], slopes = _through(points[at], knots, _SCORES)
            gain += np.log(slopes)
        return points, gain

    def back(self, points: Array) -> Array:
        points = points.copy()
        for at, knots in self.knots.items():
            points[at] = _through(points[at], _SCORES, knots)[0]
        return self.mean + self.sd * points


def _through(values: Array, sources: Array, targets: Array) -> tuple[Array, Array]:
    """A broken line through the knots, continued beyond them, and its slopes."""
    piece = np.searchsorted(sources[1:-1], values)
    slopes = (np.diff(targets) / np.diff(sources))[piece]
    return targets[piece] + slopes * (values - sources[piece]), slopes


class _Funnels:
    """Lets the mean and the log sd of the other coordinates bend with the scales, which no covariance can."""

    def __init__(self, points: Array, is_scale: Array) -> None:
        self.is_scale = is_scale
        others, features = points[~is_scale], self._features(points)
        self.means = _regression(features, others)
        residuals = others - self.means @ features
        self.log_sds = np.zeros_like(self.means)
        for _ in range(4):  # Fisher scoring
            log_sds = self.log_sds @ features
            excess = np.minimum((residuals / np.exp(log_sds)) ** 2, 25) - 1  # chosen: no draw counts beyond 5 sd
            self.log_sds = _regression(features, log_sds + excess / 2)

    def _features(self, points: Array) -> Array:
        scales = points[self.is_scale].clip(-3, 3)
        return np.concatenate([np.ones((1, points.shape[1])), scales, scales**2 - 1])

    def forward(self, points: Array) -> tuple[Array, Array]:
        features, points = self._features(points), points.copy()
        log_sds = self.log_sds @ features
        points[~self.is_scale] = (points[~self.is_scale] - self.means @ features) / np.exp(log_sds)
        return points, -log_sds.sum(axis=0)

    def back(self, points: Array) -> Array:
        features, points = self._features(points), points.copy()
        points[~self.is_scale] = self.means @ features + np.exp(self.log_sds @ features) * points[~self.is_scale]
        return points


def _regression(features: Array, targets: Array) -> Array:
    """Least squares for each row, with the coefficients that are hardly more than noise shrunk to 0."""
    inverse = np.linalg.pinv(features @ features.T)
    coefficients = targets @ features.T @ inverse
    variances = _CORRELATED_DRAWS * (targets - coefficients @ features).var(axis=1)[:, None] * np.diag(inverse)
    return coefficients * np.maximum(1 - variances / (coefficients**2 + 1e-300), 0)


class _Correlations:
    """Whitening. Eigenvalues that noise alone would give (Marchenko and Pastur 1967) are replaced by their mean."""

    def __init__(self, points: Array) -> None:
        values, self.axes = np.linalg.eigh(points @ points.T / points.shape[1])
        reach = math.sqrt(len(points) / points.shape[1])
        centre = np.median(values)
        is_noise = (values >= centre * max(1 - reach, 0) ** 2 - 1e-9) & (values <= centre * (1 + reach) ** 2)
        if is_noise.any():
            values[is_noise] = values[is_noise].mean()
        self.sds = np.sqrt(np.maximum(values, 1e-14))[:, None]  # chosen: the size of rounding

    def forward(self, points: Array) -> tuple[Array, float]:
        return self.axes.T @ points / self.sds, -float(np.log(self.sds).sum())

    def back(self, points: Array) -> Array:
        return self.axes @ (self.sds * points)


class Warp:
    def __init__(self, points: Array, is_scale: Array) -> None:
        self.size = len(points)
        self.maps: list[_Margins | _Funnels | _Correlations] = []
        for build in (_Margins, lambda points: _Funnels(points, is_scale), _Margins, _Correlations):
            self.maps.append(build(points))
            points = self.maps[-1].forward(points)[0]

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        points = rng.standard_normal((self.size, count))
        for each in reversed(self.maps):
            points = each.back(points)
        return points

    def log_density(self, points: Array) -> Array:
        total = np.full(points.shape[1], -self.size * LOG_ROOT_TWO_PI)
        for each in self.maps:
            points, gain = each.forward(points)
            total += gain
        return total - np.sum(points**2, axis=0) / 2
