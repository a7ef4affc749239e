"""Finding equal rows."""

from collections.abc import Sequence

import numpy as np

from bcm.numerics.arrays import Array


def equal_rows(inputs: Sequence[Array], count: int, most: float) -> Array | None:
    """A number for each distinct row, from 0, or None as soon as there are more than `most`."""
    groups = np.zeros(count, dtype=np.intp)
    for column in (column for values in inputs for column in values.reshape(count, -1).T):
        if len(distinct := np.unique(column)) > most:
            return None
        seen, groups = np.unique(groups * len(distinct) + np.searchsorted(distinct, column), return_inverse=True)
        if len(seen) > most:
            return None
    return groups
