"""Categories that a model reads through a test for each level but one. Any other value would pass for that one."""

from collections.abc import Iterator, Mapping

import numpy as np

from bcm.errors import InputError, did_you_mean
from bcm.model.binding.bound import Bound
from bcm.model.binding.levels import labels_of
from bcm.model.binding.new_rows import NewRows
from bcm.model.functions.elementwise import is_missing
from bcm.model.graph.expressions import Expr
from bcm.model.graph.notation import written
from bcm.model.queries.predictors import Predictors
from bcm.numerics.arrays import Array


def _dummy_coded(bound: Bound, predictors: Predictors, name: str) -> Iterator[Expr]:
    """Such categories as are this column, or are computed from it alone."""
    for tests in predictors.equalities.get(name, ()):
        cells = bound.value(category := tests[0].operands[0])
        untested = ~np.logical_or.reduce([bound.value(test) == 1 for test in tests]) & ~is_missing(cells)
        if len(np.unique(cells[untested])) <= 1 < len(np.unique(cells)):
            yield category


def _unseen(bound: Bound, category: Expr, name: str, values: Array) -> Array:
    cells = NewRows(bound, {name: values}, len(values)).value(category)
    return np.setdiff1d(cells[~is_missing(cells)], bound.value(category))


def has_only_levels(bound: Bound, predictors: Predictors, name: str) -> bool:
    """Of a column of numbers: whether the model has no answer between its values, as with `factor(pmin(n, 3))`."""
    cells = bound.value(bound.model.ref(name))
    for category in _dummy_coded(bound, predictors, name):
        distinct = np.unique(cells[~is_missing(cells)])
        if len(_unseen(bound, category, name, (distinct[1:] + distinct[:-1]) / 2)):
            return True
    return False


def require_fitted_levels(bound: Bound, predictors: Predictors, given: Mapping[str, Array], allows_new: bool) -> None:
    """An index has its own check. Without one, `--new-levels` can only mean that a lone test is to be false."""
    is_meant = allows_new and not any(map(predictors.is_index, predictors.used))
    for name, values in given.items():
        for category in _dummy_coded(bound, predictors, name):
            known, unseen = np.unique(bound.value(category)), _unseen(bound, category, name, np.atleast_1d(values))
            if len(unseen) and not (predictors.is_index(name) or (is_meant and len(known) == 2)):
                spelling = bound.spelling(category)
                label, fitted = labels_of(unseen[:1], spelling)[0], labels_of(known[~is_missing(known)], spelling)
                hint = f"{did_you_mean(label, fitted, 'fitted values')} No other has a coefficient."
                raise InputError(f"the fitted data has no '{label}' in {written(category)}", hint)
