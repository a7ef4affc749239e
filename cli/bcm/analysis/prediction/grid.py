"""The rows of a result: every combination of what is set, with the other predictors held, crossed or following."""

import math
from collections.abc import Collection, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from bcm.analysis.prediction.dummies import has_only_levels
from bcm.analysis.prediction.nesting import constant_within, values_of_levels
from bcm.analysis.prediction.newdata import read_predictors
from bcm.analysis.prediction.scenario import Scenario, Values
from bcm.analysis.prediction.values import MAX_GRID_ROWS, fitted_cells, in_level_order, node_named, read_values
from bcm.errors import InputError
from bcm.model.binding.bound import Bound
from bcm.model.binding.levels import sorted_levels
from bcm.model.binding.new_rows import NewRows
from bcm.model.functions.elementwise import is_missing
from bcm.model.graph.expressions import ROWS, Expr
from bcm.model.queries.predictors import Predictors
from bcm.model.queries.terms import is_stepped
from bcm.numerics.arrays import Array


class Grid(NamedTuple):
    given: dict[str, Array]
    """By node, with the rows first."""
    size: int
    held: list[str]
    """Those of `given` that the user did not choose, and that do not vary."""
    crossed: Sequence[str] = ()
    """The categories that the user did not choose, and that take each of their values."""
    follows: Mapping[str, str] = MappingProxyType({})
    """Those that take a level's own value, each with the category whose level that is."""


def fitted_rows(bound: Bound, predictors: Predictors) -> Grid:
    return Grid({name: fitted_cells(bound, name) for name in predictors.to_hold(())}, bound.size(ROWS), [])


def from_table(
    bound: Bound,
    predictors: Predictors,
    scenario: Scenario,
    also_given: Sequence[str] = (),
    optional: Collection[str] = (),
) -> Grid:
    given, count, follows = read_predictors(bound, predictors, scenario, also_given, optional)
    return Grid(given, count, [], follows=follows)


def crossed(
    bound: Bound,
    predictors: Predictors,
    at: Mapping[str, Values],
    also_given: Sequence[str] = (),
    hold: bool = True,
    mixes: bool = False,
) -> Grid:
    """Every combination of the given values. The first varies slowest. With `mixes`, other categories do not vary."""
    axes = {node_named(bound, predictors, name): values for name, values in at.items()}
    if twice := set(axes) & set(also_given):
        raise InputError(f"'{bound.model.shown(twice.pop())}' is given twice")
    columns = {name: read_values(bound, name, values) for name, values in axes.items()}
    to_hold = predictors.to_hold([*columns, *also_given], at_means=hold)
    follows = constant_within(bound, to_hold, filter(predictors.is_category, columns))
    typical = {
        name: _typical(bound, predictors, name, users) for name, users in to_hold.items() if hold or name in follows
    }
    free = [name for name in typical if name not in follows]
    levels = sorted((name for name in free if len(typical[name]) > 1), key=lambda name: -len(typical[name]))
    for finer in levels:
        if finer not in follows:
            follows |= constant_within(bound, [name for name in free if name not in (finer, *follows)], [finer])
    columns |= {name: typical[name][: 1 if mixes else None] for name in free if name not in follows}
    # A level that is new has no value of its own, so it gets each that a fitted one could have.
    lacking = (name for name, key in follows.items() if not values_of_levels(bound, name, key, columns[key])[1].all())
    columns |= {name: typical[name] for name in list(lacking)}
    given, count = _combinations(bound, columns)
    kept = np.ones(count, bool)
    for name, key in follows.items():
        own, is_known = values_of_levels(bound, name, key, given[key])
        if name in columns:
            kept &= ~is_known | (given[name] == typical[name][:1]).reshape(count, -1).all(axis=1)
            own = np.where(is_known, own.T, given[name].T).T
        given[name] = own
    rest = [name for name in free if name not in follows]
    return Grid(
        {name: given[name][kept] for name in (*axes, *typical)},
        int(kept.sum()),
        [name for name in rest if len(typical[name]) == 1],
        [name for name in rest if len(typical[name]) > 1],
        follows,
    )


def _combinations(bound: Bound, columns: Mapping[str, Array]) -> tuple[dict[str, Array], int]:
    count = math.prod(map(len, columns.values()))
    if count > MAX_GRID_ROWS:
        sizes = " x ".join(f"{len(v):,} of {bound.model.shown(name)}" for name, v in columns.items() if len(v) > 1)
        raise InputError(f"the grid would have {count:,} rows ({sizes}), and the limit is {MAX_GRID_ROWS:,}")
    given, run = {}, count
    for name, values in columns.items():
        run //= len(values)
        given[name] = values[np.arange(count) // run % len(values)]
    return given, count


def _typical(bound: Bound, predictors: Predictors, name: str, users: list[str]) -> Array:
    """A category takes each of its levels, a count its rounded mean, and anything else its mean."""
    ref = bound.model.ref(name)
    values = fitted_cells(bound, name)
    present = values[~is_missing(values).reshape(len(values), -1).any(axis=1)]
    if ref.kind == "text":
        return in_level_order(bound, name, np.array(sorted_levels(np.unique(present).tolist())))
    if values.ndim == 1:
        distinct = np.unique(present)
        levels = [len(np.unique(bound.value(bound.model.ref(user)))) for user in users if predictors.is_index(user)]
        if predictors.is_index(name) or predictors.is_category(name) or len(distinct) <= max(levels, default=0):
            return in_level_order(bound, name, distinct)
        if is_stepped(bound.model, ref) or has_only_levels(bound, predictors, name):
            return distinct
        if thresholds := predictors.thresholds(name):
            return _between_thresholds(bound, name, np.sort(present), thresholds)
    if not predictors.is_count(name) and (use := predictors.only_use(name)):
        held = _at_mean_of(bound, name, use)
        if held is not None:
            return held
    mean = present.mean(axis=0, keepdims=True)
    mean[np.abs(mean) < 1e-12 * np.ptp(present)] = 0  # a centred column's is 0, but for a sum's rounding
    return mean.round() if any(map(predictors.is_count, [name, *users])) else mean


def _between_thresholds(bound: Bound, name: str, cells: Array, thresholds: Sequence[Expr]) -> Array:
    """The middle one of the sorted cells in each interval."""
    rows = NewRows(bound, {name: cells}, len(cells))
    _, first, counts = np.unique(
        [rows.value(each) for each in thresholds], axis=1, return_index=True, return_counts=True
    )
    return cells[np.sort(first + counts // 2)]


def _at_mean_of(bound: Bound, name: str, use: Expr) -> Array | None:
    """The value that puts an unnamed `log(x)` or the like at its mean, unless the plain mean does or none can."""
    # Rounding is taken to be within 1e-9 of the range, and 100 halvings exhaust a double's digits.
    values, used = bound.value(bound.model.ref(name)), bound.value(use)
    if not np.isfinite(used).all():
        return None

    def excess(x: Array) -> float:
        return float(NewRows(bound, {name: x}, 1).value(use)[0] - used.mean())

    tolerance = 1e-9 * np.ptp(used)
    if abs(excess(values.mean(keepdims=True))) <= tolerance:
        return None
    below, above = values[[used.argmin()]], values[[used.argmax()]]
    for _ in range(100):
        middle = (below + above) / 2
        below, above = (middle, above) if excess(middle) < 0 else (below, middle)
    return above if abs(excess(above)) <= tolerance else None
