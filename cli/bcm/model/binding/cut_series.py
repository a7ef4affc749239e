"""Refusing a filter that takes rows from the middle of a series which only the rows put in order."""

import numpy as np

from bcm.language.source import SpecError
from bcm.model.binding.bound import Bound
from bcm.model.graph.expressions import ROWS
from bcm.model.queries.series import series_of
from bcm.tables.saved import SavedTable


def require_uncut(bound: Bound) -> None:
    """With `time`, the gap shows as a skipped time."""
    if bound.kept is None or isinstance(bound.table, SavedTable):  # which was checked when it was fitted
        return
    everything = Bound(bound.model, bound.table, bound.learnt)
    for series in (each for each in series_of(bound.model) if each.dims == (ROWS,) and not each.time):
        groups = everything.value(series.by) if series.by else np.zeros(everything.size(ROWS))
        places = np.argsort(np.argsort(groups, kind="stable"))[bound.kept]
        previous = bound.value(series).astype(np.intp)
        if (is_cut := (previous > 0) & (places - places[previous - 1] > 1)).any():
            message = f"the filter cuts this series, which goes on{bound.places((ROWS,), is_cut)}"
            hint = "keep the rows, with their outcomes blank. To join the parts, give each lag order = row_number()."
            raise SpecError(message, series.span, hint)
