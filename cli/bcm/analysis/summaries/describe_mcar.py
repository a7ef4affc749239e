"""Little's (1988) test of whether cells are missing completely at random."""

import math
from collections.abc import Sequence

import numpy as np

from bcm.analysis.result import Result
from bcm.analysis.summaries.describe import by_rows, distinct_patterns
from bcm.errors import InputError, listing
from bcm.model.binding.levels import encode, sorted_levels
from bcm.numerics.arrays import Array
from bcm.tables.table import Table

_MOST_COLUMNS = 200  # this and the next are chosen budgets
_MOST_STEPS = 2000
_RIDGE, _SETTLED, _SINGULAR = 1e-9, 1e-8, 1e-5
"""On standardised columns. A direction with less variance than the last is an exact relation between columns."""
_FEWER_COLUMNS = "choose fewer with --columns."


def mcar_test(table: Table) -> Result:
    """d² = Σ n (m - μ)' Σ⁻¹ (m - μ), summed over the patterns' observed columns, is χ² on Σ rank - rank."""
    from scipy.special import chdtrc

    found = by_rows(table)
    columns = {name: _numbers(name, values, table.traits(name).levels) for name, values in found.values.items()}
    varying = {name: values for name, values in columns.items() if np.fmin.reduce(values) < np.fmax.reduce(values)}
    if not 0 < len(varying) <= _MOST_COLUMNS:
        hint = _FEWER_COLUMNS if varying else ""
        raise InputError(f"Little's test takes 1 to {_MOST_COLUMNS} columns that vary, not {len(varying)}", hint)
    cautions = list(found.cautions)
    if constant := [name for name in columns if name not in varying]:
        cautions.append(f"left out, for not varying: {listing(constant)}")
    cells = np.column_stack(list(varying.values()))
    cells /= np.nanmax(np.abs(cells), axis=0)
    cells = (cells - np.nanmean(cells, axis=0)) / np.nanstd(cells, axis=0)
    patterns = len(distinct_patterns(np.isnan(cells))[0])
    statistic, df, settled = 0.0, 0, True
    if patterns > 1:
        _require_enough_rows(cells, list(varying))
        cells = cells[~np.isnan(cells).all(axis=1)]
        mean, covariance, settled = normal_fit(cells)
        statistic, df = _distance(cells - mean, covariance)
    if df > 0:
        caption = "A small p_value is evidence that cells are not missing completely at random."
        caption += " Text counts as the codes of its levels." * any(found.values[n].dtype.kind == "U" for n in varying)
    else:
        caption = "No column is seen under two patterns of missing cells, so there is nothing to test."
    figures = {
        "statistic": statistic if df > 0 else 0.0,
        "df": max(df, 0),
        "p_value": chdtrc(df, statistic) if df > 0 else math.nan,
        "patterns": patterns,
    }
    return Result(
        f"Little's test on {table.source}",
        {name: np.array([figure]) for name, figure in figures.items()},
        caption,
        cautions=tuple(cautions),
        may_be_blank=("p_value",),
        doubts=() if settled else (f"the covariances had not settled after {_MOST_STEPS:,} steps of EM",),
    )


def _numbers(name: str, values: Array, levels: Sequence[str] | None) -> Array:
    if values.dtype.kind == "U":
        return encode(values, levels or sorted_levels(np.unique(values).tolist()))[0]
    if np.isinf(values).any():
        row = np.isinf(values).argmax() + 1
        raise InputError(f"'{name}' is infinite in row {row}", "leave the column out with --columns.")
    return values


def _require_enough_rows(cells: Array, names: list[str]) -> None:
    """With fewer, the other columns predict this one exactly, and the likelihood has no maximum."""
    seen = (~np.isnan(cells)).sum(axis=0)
    if seen.min() <= len(names):
        message = f"'{names[seen.argmin()]}' has {seen.min()} values, too few for a test on {len(names)} columns"
        raise InputError(message, _FEWER_COLUMNS)


def normal_fit(cells: Array) -> tuple[Array, Array, bool]:
    """The maximum-likelihood mean and covariance of standardised cells, by EM, and whether it converged.

    With precision K, a row's missing part m has covariance C = inv(K[m, m]) and mean μ[m] - C (K r)[m], where r is
    the row's residual with zeros in its gaps. Rows with equally many gaps are filled together.
    """
    count, width = cells.shape
    gaps = np.isnan(cells)
    sizes = gaps.sum(axis=1)
    groups = []
    for size in np.unique(sizes[sizes > 0]):
        rows = np.flatnonzero(sizes == size)
        patterns, inverse, counts = distinct_patterns(gaps[rows])
        groups.append((rows[:, None], np.nonzero(patterns)[1].reshape(-1, size), inverse, counts))
    mean, covariance = np.zeros(width), np.eye(width)
    for _ in range(_MOST_STEPS):
        precision = np.linalg.inv(covariance + _RIDGE * np.eye(width))
        residuals = np.where(gaps, 0, cells - mean)
        pulls, scatter = residuals @ precision, np.zeros((width, width))
        for rows, missing, inverse, counts in groups:
            block = missing[:, :, None], missing[:, None, :]
            spread = np.linalg.inv(precision[block])
            residuals[rows, missing[inverse]] = -np.einsum("rab,rb->ra", spread[inverse], pulls[rows, missing[inverse]])
            np.add.at(scatter, block, counts[:, None, None] * spread)
        shift = residuals.mean(axis=0)
        previous, covariance = covariance, (residuals.T @ residuals + scatter) / count - np.outer(shift, shift)
        mean += shift
        if max(np.abs(shift).max(), np.abs(covariance - previous).max()) < _SETTLED:
            return mean, covariance, True
    return mean, covariance, False


def _distance(residuals: Array, covariance: Array) -> tuple[float, int]:
    """The statistic and its degrees of freedom. Ranks stand for numbers of columns, as some may be collinear."""
    patterns, inverse, counts = distinct_patterns(np.isnan(residuals))
    sums = np.zeros(patterns.shape)
    np.add.at(sums, inverse, residuals)
    statistic, df = 0.0, -int(np.count_nonzero(np.linalg.eigvalsh(covariance) > _SINGULAR))
    for seen, total, count in zip(~patterns, sums, counts, strict=True):
        variances, directions = np.linalg.eigh(covariance[np.ix_(seen, seen)])
        kept = variances > _SINGULAR
        statistic += np.sum((total[seen] @ directions[:, kept]) ** 2 / variances[kept]) / count
        df += int(kept.sum())
    return statistic, df
