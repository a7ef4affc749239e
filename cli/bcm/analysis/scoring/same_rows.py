"""Narrowing the rows that fits are scored on, so that models which run along time meet on the same ones."""

import numpy as np

from bcm.analysis.prediction.later_rows import ranks_within, series_numbers, timeline_of
from bcm.analysis.scoring.compare import Entry
from bcm.analysis.scoring.folds import DEFAULT_FOLDS, deal
from bcm.errors import InputError
from bcm.model.graph.expressions import ROWS
from bcm.model.queries.series import conditioning
from bcm.numerics.arrays import Array


def aligned(entries: list[Entry]) -> list[Entry]:
    """Each without the first rows that another model of the same values conditions on."""
    return [
        _without(each, np.concatenate([_conditioned(other) for other in entries if _is_alike(each, other)]))
        for each in entries
    ]


def later_half(entries: list[Entry]) -> list[Entry]:
    """For scores of each row given only those before it."""
    found = []
    for each in entries:
        alike = [other for other in entries if _is_alike(each, other)]
        if each.observed.factors[0].dims != (ROWS,):
            raise InputError(f"{each.name}: --criterion future needs an outcome with a value for each row")
        times = times_of(each, alike)[each.observed.counted]
        if len(distinct := np.unique(times)) < 2:
            raise InputError(f"{each.name}: --criterion future needs rows at two times or more")
        later = _without(each, each.observed.rows[times < distinct[len(distinct) // 2]])
        found.append(
            later._replace(observed=later.observed._replace(given="earlier", is_narrowed=each.observed.is_narrowed))
        )
    return found


def times_of(entry: Entry, group: list[Entry]) -> Array:
    """For each of its fitted rows. A model without a series takes another's times, or else the order of the rows."""
    rows = entry.fit.bound.source_rows
    for bound in (each.fit.problem.unimputed for each in group):
        if timeline := timeline_of(bound):
            known = dict(zip(bound.source_rows.tolist(), timeline.times.tolist(), strict=True))
            return np.array([known.get(row, np.inf) for row in rows.tolist()])
    return 1.0 * rows


def dealt_along_time(entry: Entry, folds: int | None, seed: int) -> tuple[Array, str]:
    """Each observation's fold, and words for them. Scattered rows would each take their neighbours out of training."""
    bound, observed = entry.fit.problem.unimputed, entry.observed
    timeline, count = timeline_of(bound), folds or min(DEFAULT_FOLDS, len(observed.rows))
    assert timeline
    series = series_numbers([bound.value(bound.model.ref(name)) for name in timeline.by], bound.size(ROWS))
    series, times = series[observed.counted], timeline.times[observed.counted]
    if len(np.unique(series)) >= count:
        return deal(observed.rows, count, seed, ("series", series)), "of whole series"
    ranks = ranks_within(np.zeros(len(times)), times) - 1
    if count > ranks.max() + 1:
        raise InputError(f"{count:,} folds cannot be made from {ranks.max() + 1:,} times")
    return ranks * count // (ranks.max() + 1), "in blocks of time"


def _is_alike(first: Entry, second: Entry) -> bool:
    a, b = first.observed, second.observed
    _, ours, theirs = np.intersect1d(a.rows, b.rows, return_indices=True)
    return first is second or (a.source_rows == b.source_rows and np.array_equal(a.values[ours], b.values[theirs]))


def _conditioned(entry: Entry) -> Array:
    lines = [line for line in entry.observed.factors if line.dims == (ROWS,) and conditioning(line)]
    if not lines:
        return np.empty(0, int)
    bound = entry.fit.bound
    return np.asarray(bound.source_rows[~np.all([bound.holds(conditioning(line)) for line in lines], axis=0)])


def _without(entry: Entry, rows: Array) -> Entry:
    observed = entry.observed
    if (is_kept := ~np.isin(observed.rows, rows)).all():
        return entry
    counted = observed.counted.copy()
    counted[counted] = is_kept
    narrowed = observed._replace(counted=counted, values=observed.values[is_kept], rows=observed.rows[is_kept])
    return entry._replace(observed=narrowed._replace(is_narrowed=True))
