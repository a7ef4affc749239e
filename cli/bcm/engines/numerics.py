"""The arithmetic that the two engines share."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from bcm.engines.base import Chains
from bcm.numerics.arrays import Array


def symmetrised(matrix: Array) -> Array:
    """Stan refuses a metric that rounding has left asymmetric. A vector comes back as it is."""
    return (matrix + matrix.T) / 2


def central_hessian(gradients: Callable[[Array], tuple[Array, Array]], point: Array, steps: Array) -> Array:
    """Central differences of the gradient, from one batch of points. NaN where Stan rejects one."""
    above, below = point + np.diag(steps), point - np.diag(steps)
    at_above, at_below = np.split(gradients(np.vstack([above, below]))[1], 2)
    widths = np.diag(above - below)  # far from zero, rounding makes these differ from 2 * steps
    with np.errstate(all="ignore"):
        return symmetrised((at_above - at_below) / widths[:, None])


def mark_rejections(densities: Array, gradients: Array) -> tuple[Array, Array]:
    """A point with no finite density is rejected, whether or not Stan raised an error there."""
    rejected = ~np.isfinite(densities)
    return np.where(rejected, -np.inf, densities), np.where(rejected[:, None], np.nan, gradients)


def gather_chains(
    shapes: Mapping[str, tuple[int, ...]],
    columns: Sequence[str],
    table: Array,
    statistic: Callable[[str], Array],
) -> Chains:
    """From Stan's output as (chain, draw, column), with columns named like `A[1,2]`.

    Elements are placed by their names, since the engines order the columns of arrays differently.
    """
    position = {name: index for index, name in enumerate(columns)}
    by_column = np.moveaxis(table, -1, 0)
    values = {}
    for name, shape in shapes.items():
        elements = [position[_element_name(name, index)] for index in np.ndindex(shape)]
        values[name] = np.ascontiguousarray(by_column[np.array(elements, dtype=np.intp).reshape(shape)])
    return Chains(
        values,
        divergent=statistic("divergent__") > 0,
        treedepth=statistic("treedepth__").astype(np.int64),
        energy=statistic("energy__").copy(),
    )


def _element_name(name: str, index: tuple[int, ...]) -> str:
    return f"{name}[{','.join(str(i + 1) for i in index)}]" if index else name
