"""R's arithmetic, where NumPy's gives another answer.

A last digit matters to data, since `x >= mean(x)` or `round(x, 1) == 0.1` sorts rows by it.
"""

from itertools import accumulate

import numpy as np

from bcm.numerics.arrays import Array

_SIGNIFICANT_DIGITS = 15
_LARGEST_EXPONENT = 308
"""Both of a double, in decimal."""
_WHOLE_FROM = 1 / np.finfo(np.longdouble).eps
"""A larger number has no fraction, even in extended precision."""


def power(x: Array, y: Array) -> Array:
    """A negative number has only whole powers, and zero has no sign."""
    return np.where((x < 0) & (np.isinf(y) | (y != np.floor(y))), np.nan, np.power(x + 0.0, y))


def _division(x: Array, y: Array) -> tuple[Array, Array]:
    """The quotient and the remainder. The rounded quotient is corrected by what it leaves in extended precision."""
    rough = np.floor(x / y)
    left = x - rough.astype(np.longdouble) * y
    further = np.floor(left / y)
    return (rough + further).astype(float), (left - further * y).astype(float)


def remainder(x: Array, y: Array) -> Array:
    return np.where((np.abs(y) > _WHOLE_FROM) & (np.abs(x) <= np.abs(y)), np.mod(x, y), _division(x, y)[1])


def quotient(x: Array, y: Array) -> Array:
    ratio = np.abs(x / y)
    return np.select([ratio < 1, ratio <= _WHOLE_FROM], [np.floor_divide(x, y), _division(x, y)[0]], x / y)


def rounded(x: Array, digits: Array) -> Array:
    """As from R 4.0: the nearer of the two candidates as doubles, and the even one in a tie. So 0.15 gives 0.1."""
    size, places = np.abs(x), np.floor(digits + 0.5)
    first = np.minimum(places, _LARGEST_EXPONENT)
    scale, rest = _power_of_ten(first), _power_of_ten(places - first)
    scaled = size * scale * rest
    whole = np.floor(scaled)
    below, above = whole / scale / rest, np.ceil(scaled) / scale / rest
    goes_down = (size - below < above - size) | ((size - below == above - size) & (whole % 2 == 0))
    has_no_such_digit = places + (np.frexp(size)[1] - 0.5) * np.log10(2) > _SIGNIFICANT_DIGITS
    return np.select(
        [np.isnan(places), ~np.isfinite(x), places < -_LARGEST_EXPONENT, places == 0, has_no_such_digit],
        [np.nan, x, 0.0, np.rint(x), x],
        np.copysign(np.where(goes_down, below, above), x),
    )


def _power_of_ten(exponent: Array) -> Array:
    """By repeated squaring, which is exact as far as 1e22 on every platform."""
    result = np.ones(exponent.shape)
    for bit, square in enumerate(accumulate(range(8), lambda square, _: square * square, initial=10.0)):
        result = np.where(np.abs(exponent) // 2**bit % 2 == 1, result * square, result)
    return np.where(exponent < 0, 1 / result, result)


def total(values: Array) -> Array:
    return np.asarray(values.sum(dtype=np.longdouble), float)


def running_total(values: Array) -> Array:
    return np.cumsum(values, axis=0, dtype=np.longdouble).astype(float)


def mean(values: Array) -> Array:
    """The second pass makes the mean of equal values that value, and so their sd 0."""
    rough = values.mean(dtype=np.longdouble)
    return np.asarray(rough + (values - rough).mean() if np.isfinite(rough) else rough, float)


def variance(values: Array) -> Array:
    return np.asarray(np.square(values.astype(np.longdouble) - mean(values)).sum() / (values.size - 1), float)


def quantile(values: Array, share: Array) -> Array:
    """R's default, type 7. An infinite neighbour that has no weight is left out."""
    position = 1 + (values.size - 1) * share
    ranks = [int(np.floor(position)) - 1, int(np.ceil(position)) - 1]
    below, above = np.partition(values, ranks)[ranks]
    weight = position - np.floor(position)
    return np.asarray(below if below == above else (1 - weight) * below + weight * above)
