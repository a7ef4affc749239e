"""A table of cells, put back into the columns that its spec binds into a matrix."""

from collections.abc import Mapping

import numpy as np

from bcm.errors import InputError, listing
from bcm.language.syntax import Spec
from bcm.model.binding.cells import bound_outcomes
from bcm.numerics.arrays import Array


def as_the_spec_reads(spec: Spec, cells: Mapping[str, Array]) -> dict[str, Array]:
    """Cells share a row if they agree in all but their item and outcomes. One that was not simulated is blank."""
    outcomes = bound_outcomes(spec)
    if not outcomes:
        return dict(cells)
    first, (index, items) = next(iter(outcomes.items()))
    shared = [name for name in cells if name != index and name not in outcomes]
    codes = [np.unique(cells[name], return_inverse=True)[1] for name in shared]
    codes = codes or [np.zeros(len(cells[first]), int)]
    if index not in cells:  # the model treats all items alike
        places = _occurrences(codes) % len(items)
    elif set(cells[index].tolist()) <= set(items):
        places = np.array([items.index(each) for each in cells[index].tolist()])
    else:
        message = f"the levels of '{index}' are the columns {listing(items)}, so a table with others could not be read"
        raise InputError(message, f"leave out --levels {index}. 'bcm power' can vary it.")
    firsts, rows = _groups([*codes, _occurrences([*codes, places])])
    wide = {name: cells[name][firsts] for name in shared}
    for name, (_, columns) in outcomes.items():
        is_text = cells[name].dtype.kind == "U"
        matrix = np.full(
            (len(columns), len(firsts)), "" if is_text else np.nan, cells[name].dtype if is_text else float
        )
        matrix[places, rows] = cells[name]
        wide |= dict(zip(columns, matrix, strict=True))
    return wide


def _groups(codes: list[Array]) -> tuple[Array, Array]:
    """The first cell of each combination, in the cells' order, and each cell's combination."""
    _, firsts, groups = np.unique(codes, axis=1, return_index=True, return_inverse=True)
    return np.unique(firsts[groups.ravel()], return_inverse=True)


def _occurrences(codes: list[Array]) -> Array:
    """For each cell, how many earlier ones have the same codes."""
    groups = _groups(codes)[1]
    order, found = np.argsort(groups, kind="stable"), np.empty(len(groups), int)
    found[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return found
