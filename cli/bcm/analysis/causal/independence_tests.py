"""Testing a diagram's independencies on data, by partial correlation."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bcm.analysis.causal.identification import Independence
from bcm.errors import InputError, closest
from bcm.numerics.arrays import Array
from bcm.numerics.special import scipy_special
from bcm.tables.table import Table, why_text

_MOST_CATEGORIES = 100
"""Chosen: text with more values than this names rows, and is no variable."""
_FLAT = 1e-9
"""What is left of a standardised column is rounding error if it is smaller than this."""


class Tested(NamedTuple):
    correlation: float
    lower: float
    upper: float
    p_value: float
    rows: int


def tested(table: Table, independencies: Sequence[Independence], prob: float) -> dict[str, Array]:
    """Each on the rows that are complete for it. `p_adjusted` is by Holm's method."""
    names = dict.fromkeys(name for first, second, given in independencies for name in (first, second, *given))
    columns = {name: _as_numbers(table, name) for name in names}
    patterns = {name: ~np.isnan(values[:, 0]) for name, values in columns.items()}
    tests = []
    for first, second, given in independencies:
        rows = np.all([patterns[name] for name in (first, second, *given)], axis=0)
        others = np.hstack([np.ones((rows.sum(), 1)), *(columns[name][rows] for name in given)])
        tests.append(_test(columns[first][rows], columns[second][rows], others, prob))
    found = dict(zip(Tested._fields, np.reshape(tests, (-1, len(Tested._fields))).T, strict=True))
    counts = found.pop("rows").astype(int)
    return found | {"p_adjusted": _by_holm(found["p_value"]), "rows": counts}


def _as_numbers(table: Table, name: str) -> Array:
    """As (row, column), standardised. Text has a column for each category but the first."""
    if name not in table.names:
        likely = closest(name, table.names)
        hint = f"did you mean '{likely}'? " * bool(likely) + "If it was not measured, mark it as unobserved."
        raise InputError(f"{table.source} has no column '{name}'", hint)
    values = table[name]
    if values.ndim != 1 or len(values) != table.row_count:
        raise InputError(f"'{name}' does not have one value in each row of {table.source}")
    if values.dtype.kind == "U":
        if culprit := why_text(values):
            hint = "correct it, or if it marks a missing cell, say so with --na."
            raise InputError(f"'{name}' is numbers but for {culprit[1]!r} in row {culprit[0] + 1}", hint)
        levels = np.unique(values[values != ""])
        if len(levels) > _MOST_CATEGORIES:
            raise InputError(f"'{name}' has {len(levels):,} categories, and the limit is {_MOST_CATEGORIES}")
        values = np.where(values[:, None] == "", np.nan, values[:, None] == levels[len(levels) > 1 :])
    if np.isinf(values).any() or np.isnan(values).all():
        raise InputError(f"'{name}' has {'an infinite cell' if np.isinf(values).any() else 'no values'}")
    centred = values.reshape(len(values), -1) - np.nanmean(values, axis=0)
    return centred / np.maximum(np.nanstd(centred, axis=0), np.finfo(float).tiny)


def _test(first: Array, second: Array, others: Array, prob: float) -> Tested:
    """By the F approximation to Pillai's trace, which is the exact t-test where both are one column."""
    count, special = len(first), scipy_special()
    known = _basis(others)
    residuals = [each - known @ (known.T @ each) for each in (first, second)]
    left, right = map(_basis, residuals)
    fewer, more = sorted([left.shape[1], right.shape[1]])
    spare = count - known.shape[1] - more
    if not fewer or spare < 2:
        return Tested(math.nan, math.nan, math.nan, math.nan, count)
    share = min(float(np.sum((left.T @ right) ** 2)) / fewer, 1.0)
    p_value = float(special.betaincc(fewer * more / 2, fewer * spare / 2, share))
    if first.shape[1] + second.shape[1] > 2:
        return Tested(math.sqrt(share), math.nan, math.nan, p_value, count)
    correlation = math.copysign(math.sqrt(share), np.sum(residuals[0] * residuals[1]))
    with np.errstate(divide="ignore"):  # Fisher's z
        ends = np.arctanh(correlation) + special.ndtri([(1 - prob) / 2, (1 + prob) / 2]) / math.sqrt(spare - 1)
    return Tested(correlation, math.tanh(ends[0]), math.tanh(ends[1]), p_value, count)


def _basis(columns: Array) -> Array:
    vectors, lengths, _ = np.linalg.svd(columns, full_matrices=False)
    return vectors[:, lengths > _FLAT * math.sqrt(len(columns))]


def _by_holm(p_values: Array) -> Array:
    order = np.argsort(p_values)
    factors = np.count_nonzero(~np.isnan(p_values)) - np.arange(len(order))
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum(np.maximum.accumulate(p_values[order] * factors), 1)
    return adjusted
