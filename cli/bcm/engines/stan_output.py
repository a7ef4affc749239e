"""What either engine gives back, put in one form."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from bcm.engines.interface import Chains
from bcm.numerics.arrays import Array


def mark_rejections(densities: Array, gradients: Array) -> tuple[Array, Array]:
    """A point with no finite density is rejected, whether or not Stan raised an error there."""
    rejected = ~np.isfinite(densities)
    return np.where(rejected, -np.inf, densities), np.where(rejected[:, None], np.nan, gradients)


def by_parameter(shapes: Mapping[str, tuple[int, ...]], columns: Sequence[str], table: Array) -> dict[str, Array]:
    """From Stan's output as (..., column), with columns named like `A[1,2]`, to each parameter as (*shape, ...).

    Elements are placed by their names, since the engines order the columns of arrays differently.
    """
    position = {name: index for index, name in enumerate(columns)}
    by_column = np.moveaxis(table, -1, 0)
    values = {}
    for name, shape in shapes.items():
        elements = [position[_element_name(name, index)] for index in np.ndindex(shape)]
        values[name] = np.asarray(by_column[np.array(elements, dtype=np.intp).reshape(shape)], order="C")
    return values


def gather_chains(
    shapes: Mapping[str, tuple[int, ...]], columns: Sequence[str], table: Array, statistic: Callable[[str], Array]
) -> Chains:
    """The table is (chain, draw, column)."""
    return Chains(
        by_parameter(shapes, columns, table),
        divergent=statistic("divergent__") > 0,
        treedepth=statistic("treedepth__").astype(np.int64),
        energy=statistic("energy__").copy(),
    )


def _element_name(name: str, index: tuple[int, ...]) -> str:
    return f"{name}[{','.join(str(i + 1) for i in index)}]" if index else name
