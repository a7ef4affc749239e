"""The type of an array of any shape, and several arrays held as one."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def unstacked(rows: Array, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Array]:
    """Arrays of these shapes and a draw axis, from their elements end to end as (element, draw)."""
    *parts, _ = np.split(rows, np.cumsum([math.prod(shape) for shape in shapes.values()], dtype=int))
    return {name: part.reshape(*shapes[name], rows.shape[1]) for name, part in zip(shapes, parts, strict=True)}


def row_blocks(values: Array, cells: int = 2**20) -> Iterator[Array]:
    """Views of consecutive rows, with about so many cells in each. There is always one."""
    step = max(1, cells // max(1, math.prod(values.shape[1:])))
    return (values[start : start + step] for start in range(0, max(1, len(values)), step))
