"""What either engine gives back, put in one form."""

import re
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from bcm.engines.interface import Chains
from bcm.numerics.arrays import Array

POINTS_AT_ONCE = 100  # chosen: for its values each point is a chain, with memory or an open file of its own


def mark_rejections(densities: Array, gradients: Array) -> tuple[Array, Array]:
    """A point with no finite density, or an infinite gradient, is rejected, whether or not Stan raised an error."""
    rejected = ~np.isfinite(densities) | np.isinf(gradients).any(axis=1)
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


def shapes_of(columns: Sequence[str]) -> dict[str, tuple[int, ...]]:
    """Of all but the sampler's own. A part of a tuple or of a complex number is a variable by itself."""
    shapes: dict[str, tuple[int, ...]] = {}
    for column in columns:
        if element := re.fullmatch(r"(\w+)\[([\d,]+)\]", column):
            index = tuple(map(int, element[2].split(",")))
            shapes[element[1]] = tuple(map(max, index, shapes.get(element[1], index)))
        elif not column.endswith("__"):
            shapes[column] = ()
    return shapes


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
