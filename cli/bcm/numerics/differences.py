"""Curvature by finite differences: of gradients where there are any, and otherwise of values."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from bcm.numerics.arrays import Array
from bcm.numerics.linear_algebra import symmetrised


def central_hessian(gradients: Callable[[Array], tuple[Array, Array]], point: Array, steps: Array) -> Array:
    """From one batch of points, as rows, for which `gradients` gives values and gradients. NaN where those are."""
    above, below = point + np.diag(steps), point - np.diag(steps)
    at_above, at_below = np.split(gradients(np.vstack([above, below]))[1], 2)
    widths = np.diag(above - below)  # far from zero, rounding makes these differ from 2 * steps
    with np.errstate(all="ignore"):
        return symmetrised((at_above - at_below) / widths[:, None])


def slope_and_bend(gain: Callable[[Array], Array], size: int, is_central: bool = False) -> tuple[Array, Array]:
    """The gradient as (..., i) and minus the Hessian as (..., i, j), of many functions at once, with steps of 1.

    `gain` takes the steps along each of `size` axes, and says how far each function rises. That is asked
    size (size + 3) / 2 times, or size (size + 1) if the cross terms too are central, and so right to second order.
    """
    axes = np.eye(size)
    up, down = (np.stack([gain(sign * axis) for axis in axes], axis=-1) for sign in (1, -1))
    bend = np.empty((*up.shape, size))
    bend[..., range(size), range(size)] = -up - down
    for i, j in combinations(range(size), 2):
        cross = up[..., i] + up[..., j] - gain(axes[i] + axes[j])
        if is_central:
            cross = (cross + down[..., i] + down[..., j] - gain(-axes[i] - axes[j])) / 2
        bend[..., i, j] = bend[..., j, i] = cross
    return (up - down) / 2, bend
