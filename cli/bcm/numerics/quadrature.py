"""Many small integrals at once, each by a rule fitted to its own peak.

The rule is the trapezoidal one after a sinh stretch, which is as exact as Gauss-Hermite on a bell curve, and
also reaches heavy tails. Halving its step reuses every node, and so shows whether it has converged.
"""

import itertools
from collections.abc import Callable

import numpy as np

from bcm.numerics.arrays import Array
from bcm.numerics.differences import slope_and_bend

MOST_DIMENSIONS = 5  # the last of the rules
_RULES = {1: (0.8, 15, 6), 2: (1.5, 4, 2), 3: (1.5, 3, 0), 4: (1.5, 2, 0), 5: (1.5, 2, 0)}
"""By dimension: the step in standard deviations, how many are taken each way, and how often it may be halved.

They are a chosen budget, of at most a few thousand nodes.
"""
_STRETCH = 3.0
"""In standard deviations: the nodes are nearly even up to here, where a bell curve has all but ended."""
_TOLERANCE = 0.01
"""Between two rules' logarithms. Halving the step about squares the error, so the finer is good to some 1e-4."""
_MOST_STEPS, _DIFFERENCE = 20, 0.05
"""Chosen, for the Newton steps and their differences in standard deviations. The rule needs only a rough peak."""
_LEAST_CURVATURE = 0.05
"""In units of the scales, which a rule may so exceed about 4.5 times. A chosen limit, lest a flat spot send it afar."""

LogDensity = Callable[[Array], Array]
"""From points as (coordinate, *cells) to a value for each cell."""


def log_integral(log_density: LogDensity, start: Array, scales: Array) -> Array:
    """`start` is near each integrand's peak, and `scales` are rough standard deviations."""
    return integral_about(log_density, *located(log_density, start, scales))


def located(log_density: LogDensity, start: Array, scales: Array) -> tuple[Array, Array]:
    """As `peak_of`, from scales that may be far too small."""
    return peak_of(log_density, start, _widened(log_density, start, scales))


def integral_about(log_density: LogDensity, peak: Array, root: Array) -> Array:
    """Its logarithm."""
    step, reach, halvings = _RULES[len(peak)]
    height = log_density(peak)
    height = np.where(np.isfinite(height), height, 0)

    def added(nodes: list[tuple[int, ...]]) -> Array:
        total = np.zeros(height.shape)
        for node in nodes:
            t = step * np.array(node) / _STRETCH
            values = log_density(peak + np.einsum("ij...,j->i...", root, _STRETCH * np.sinh(t)))
            total += np.exp(np.minimum(values - height, 600)) * np.prod(step * np.cosh(t))  # exp overflows at 709
        return total

    def nodes(even: bool) -> list[tuple[int, ...]]:
        grid = itertools.product(range(-reach, reach + 1), repeat=len(peak))
        return [n for n in grid if even != any(at % 2 for at in n) and np.linalg.norm(n) <= reach + 0.5]

    coarse = added(nodes(even=True))
    total = coarse + added(nodes(even=False))
    # In more dimensions the step is too long for a rule of twice it to be a test.
    settled = len(peak) == 1 and _agree(total, 2 * coarse)
    for _ in range(0 if settled else halvings):
        step, reach, coarse = step / 2, 2 * reach, total
        total = coarse / 2 ** len(peak) + added(nodes(even=False))
        if _agree(total, coarse):
            break
    return height + np.log(total) + np.log(np.abs(np.linalg.det(np.moveaxis(root, (0, 1), (-2, -1)))))


def _agree(first: Array, second: Array) -> bool:
    """For every row, on average over its draws."""
    return bool(np.nan_to_num(np.abs(np.log(first / second))).mean(axis=-1).max() < _TOLERANCE)


def _widened(log_density: LogDensity, point: Array, scales: Array) -> Array:
    """Scales that are far too small, as a posterior's are once a precise measurement is left out, grow fourfold."""
    twice, units = 2 * log_density(point), np.eye(len(point)).reshape(len(point), -1, *[1] * (point.ndim - 1))
    for _ in range(_MOST_STEPS):
        bends = [twice - log_density(point + step) - log_density(point - step) for step in units * scales]
        if not (is_flat := np.median(np.abs(bends), axis=-1, keepdims=True) < _LEAST_CURVATURE).any():
            break
        scales = np.where(is_flat, 4 * scales, scales)
    return scales


def peak_of(log_density: LogDensity, point: Array, scales: Array) -> tuple[Array, Array]:
    """Damped Newton steps by finite differences. Also returns a root of the inverse curvature, as (i, j, *cells)."""
    size, value = len(point), log_density(point)

    def gain(steps: Array) -> Array:
        return log_density(point + _DIFFERENCE * (scales.T * steps).T) - value

    for _ in range(_MOST_STEPS):
        slope, precision = slope_and_bend(gain, size)
        precision = np.nan_to_num(precision / _DIFFERENCE**2, nan=0, posinf=0, neginf=0)
        curvatures, directions = (
            (precision[..., 0], np.ones_like(precision)) if size == 1 else np.linalg.eigh(precision)
        )
        root = np.moveaxis(
            directions / np.sqrt(np.maximum(np.abs(curvatures), _LEAST_CURVATURE))[..., None, :], (-2, -1), (0, 1)
        )
        slope = np.nan_to_num(slope / _DIFFERENCE, nan=0, posinf=0, neginf=0)
        whitened = np.einsum("ij...,...i->j...", root, slope)
        root = root * scales[:, None]
        move, is_far = np.einsum("ij...,j...->i...", root, whitened), np.abs(whitened).max(axis=0) > 0.1
        if is_far.mean() < 1e-3:  # chosen, as is the 0.1 sd: the rule needs only a rough peak
            break
        for fraction in (1, 0.3, 0.1, 0.01):
            reached = log_density(trial := point + fraction * move * is_far)
            point, is_far = np.where(reached > value, trial, point), is_far & ~(reached > value)
            value = np.maximum(value, reached)
            if not is_far.any():
                break
    return point, root
