"""The mass of a distribution between two bounds, and draws from there. Bounds are inclusive."""

from collections.abc import Sequence

import numpy as np

from bcm.model.distributions.record import Distribution
from bcm.numerics.arrays import Array
from bcm.numerics.special import log_diff_exp

_REJECTION_ROUNDS = 12  # chosen: where half is kept, this leaves 1 in 8,000 to the slow way


def log_mass(distribution: Distribution, arguments: Sequence[Array], lower: Array | None, upper: Array | None) -> Array:
    """log P(lower <= Y <= upper), from whichever tail loses fewer digits."""
    tail = distribution.tail
    if tail is None:  # a flat prior has no normaliser
        return np.zeros(())
    lower, upper = _exclusive_below(distribution, lower, upper)
    if upper is None:
        return tail(lower, True, *arguments)
    if lower is None:
        return tail(upper, False, *arguments)
    above = tail(lower, True, *arguments)
    from_above = log_diff_exp(above, tail(upper, True, *arguments))
    from_below = log_diff_exp(tail(upper, False, *arguments), tail(lower, False, *arguments))
    return np.where(above < np.log(0.5), from_above, from_below)


def mean_between(
    distribution: Distribution, arguments: Sequence[Array], mean: Array, lower: Array | None, upper: Array | None
) -> Array:
    """E[Y | lower <= Y <= upper], from the `mean` of the whole."""
    mass = log_mass(distribution, arguments, lower, upper)
    if distribution.biased_tail:
        biased = distribution._replace(tail=distribution.biased_tail)
        return mean * np.exp(log_mass(biased, arguments, lower, upper) - mass)
    assert distribution.lever
    for sign, end in ((1, lower), (-1, upper)):
        if end is not None:
            height = np.exp(distribution.log_density(end, *arguments) - mass)
            mean = mean + sign * distribution.lever(end, *arguments) * height
    return mean


def draw_between(
    distribution: Distribution,
    rng: np.random.Generator,
    shape: tuple[int, ...],
    arguments: Sequence[Array],
    lower: Array | None,
    upper: Array | None,
) -> Array:
    """By rejection while that is quick, and for what is left by inverting the CDF."""
    assert distribution.draw
    values = np.array(distribution.draw(rng, shape, *arguments), dtype=float)
    if lower is None and upper is None:
        return values
    bounds = (-np.inf if lower is None else lower, np.inf if upper is None else upper)
    low, high, *spread = (np.broadcast_to(array, shape) for array in (*bounds, *arguments))
    outside = np.nonzero((values < low) | (values > high))
    for _ in range(_REJECTION_ROUNDS):
        again = values[outside] = distribution.draw(rng, outside[0].shape, *(a[outside] for a in spread))
        still = (again < low[outside]) | (again > high[outside])
        outside = tuple(axis[still] for axis in outside)
    if outside[0].size:
        log_shares = np.log(rng.random(outside[0].shape))
        values[outside] = quantile(distribution, log_shares, [a[outside] for a in spread], low[outside], high[outside])
    return values


def _exclusive_below(
    distribution: Distribution, lower: Array | None, upper: Array | None
) -> tuple[Array | None, Array | None]:
    if not distribution.discrete:
        return lower, upper
    return None if lower is None else np.ceil(lower) - 1, None if upper is None else np.floor(upper)


def quantile(
    distribution: Distribution, log_share: Array, arguments: Sequence[Array], low: Array, high: Array
) -> Array:
    """Bisect on the asinh scale for the least y with P(low <= Y <= y) >= share P(low <= Y <= high)."""
    # The limits are Stan's largest integer and a chosen vast number; the steps resolve a whole number or a double.
    limit = 2.0**31 if distribution.discrete else 1e100
    low, high = np.maximum(low, -limit), np.minimum(high, limit)
    target = log_share + log_mass(distribution, arguments, low, high)
    left, right = np.arcsinh(low), np.arcsinh(high)
    for _ in range(40 if distribution.discrete else 64):
        middle = (left + right) / 2
        reached = log_mass(distribution, arguments, low, np.sinh(middle)) >= target
        left, right = np.where(reached, left, middle), np.where(reached, middle, right)
    found = np.clip(np.sinh(right), low, high)
    return np.round(found) if distribution.discrete else found
