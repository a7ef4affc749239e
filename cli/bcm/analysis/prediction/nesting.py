"""Columns that are constant within the levels of a category, such as a patient's dose or a class's school."""

from collections.abc import Collection, Iterable

import numpy as np

from bcm.analysis.prediction.values import fitted_cells
from bcm.model.binding.bound import Bound
from bcm.model.binding.levels import encode, labels_of
from bcm.model.functions.elementwise import is_missing
from bcm.numerics.arrays import Array

_FIRST_ROWS = 2000
"""A chosen budget. Most columns are seen to vary within so many rows, which spares sorting the rest."""


def constant_within(bound: Bound, names: Collection[str], categories: Iterable[str]) -> dict[str, str]:
    """Those of `names` that vary between levels alone, each with the coarsest category of which that is so."""
    found, keys = {}, {key: fitted_cells(bound, key) for key in categories} if names else {}
    for name in names:
        cells = fitted_cells(bound, name)
        sizes = {
            key: len(table[0])
            for key, levels in keys.items()
            if key != name and levels.ndim == 1 and _by_level(cells[:_FIRST_ROWS], levels[:_FIRST_ROWS])
            if (table := _by_level(cells, levels)) and (table[1] != table[1][:1]).any()
        }
        if sizes:
            found[name] = min(sizes, key=sizes.__getitem__)
    return found


def values_of_levels(bound: Bound, name: str, category: str, levels: Array) -> tuple[Array, Array]:
    """The column's value at each of these levels, and whether the fitted rows have one there."""
    table = _by_level(fitted_cells(bound, name), fitted_cells(bound, category))
    assert table
    spelling = bound.spelling(bound.model.ref(category))
    codes, _ = encode(levels, labels_of(table[0], spelling), spelling)
    return table[1][np.nan_to_num(codes, nan=1).astype(np.intp) - 1], ~np.isnan(codes)


def _by_level(cells: Array, levels: Array) -> tuple[Array, Array] | None:
    """The levels and the one value of each, unless some level has two."""
    present = ~is_missing(levels) & ~is_missing(cells).reshape(len(cells), -1).any(axis=1)
    distinct, first, inverse = np.unique(levels[present], return_index=True, return_inverse=True)
    values = cells[present]
    return (distinct, values[first]) if (values[first][inverse] == values).all() else None
