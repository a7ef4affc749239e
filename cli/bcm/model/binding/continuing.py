"""The fitted rows followed by later ones, and the times of those."""

from collections.abc import Mapping

import numpy as np

from bcm.model.binding.bound import Bound
from bcm.model.binding.levels import date_in, date_texts, number_text
from bcm.model.binding.new_rows import NewRows
from bcm.model.binding.series import months_in, times_in
from bcm.model.graph.expressions import ROWS, Codes, Column, Expr, RowNumber
from bcm.model.queries.series import series_of
from bcm.numerics.arrays import Array

_DAYS_IN_A_MONTH = 365.25 / 12


class Continued(NewRows):
    """A walk along levels has a new level for each later time."""

    def __init__(self, fitted: Bound, later: Mapping[str, Array], count: int) -> None:
        """`later` holds the columns of the `count` later rows. Those that it lacks are blank there."""
        super().__init__(fitted, {}, fitted.size(ROWS) + count)
        self.later, model = later, fitted.model
        in_time = {series.dims[0] for series in series_of(model)}
        for expr in model.reach(model.inputs):
            if isinstance(expr, Codes) and expr.is_data and expr.among in in_time:
                self._admit(expr)

    def _compute(self, expr: Expr) -> Array:
        if isinstance(expr, RowNumber):
            return np.arange(1.0, self.count + 1)
        if not (isinstance(expr, Column) and expr.dims[:1] == (ROWS,)):
            return super()._compute(expr)
        earlier = self.fitted.value(expr)
        blank = np.full((self.count - len(earlier), *earlier.shape[1:]), "" if expr.kind == "text" else np.nan)
        return np.concatenate([earlier, self.later.get(expr.name, blank)])


def later_times(times: Array, last: Array, steps: Array, is_date: bool) -> Array | None:
    """So many steps after each `last`, at the spacing of the `times`. None for text that is no time."""
    if times.dtype.kind == "U":
        return _later_labels(times, last, steps)
    gaps = np.diff(np.unique(times))
    step = gaps[gaps < 1.5 * gaps.min()].mean() if len(gaps) else 1.0
    if not (is_date and step > 28):
        return np.asarray(last + steps * step)
    (months, days), (_, days_after) = _months_and_days(times), _months_and_days(times + 1)
    at_ends = (days_after < 1).all()
    if not (at_ends or np.ptp(days) < 1e-6):
        return np.asarray(last + steps * step)
    months, days = _months_and_days(last + at_ends)
    later = months + (steps * round(step / _DAYS_IN_A_MONTH)).astype("timedelta64[M]")
    return np.asarray(later.astype("datetime64[D]").astype(float) + days - at_ends)


def _months_and_days(days: Array) -> tuple[Array, Array]:
    """Each date's month, and the days since that began."""
    months = np.floor(days).astype(np.int64).astype("datetime64[D]").astype("datetime64[M]")
    return months, days - months.astype("datetime64[D]").astype(float)


def _later_labels(labels: Array, last: Array, steps: Array) -> Array | None:
    times, ends = times_in(np.unique(labels).tolist()), times_in(last.tolist())
    is_date = date_in(str(labels[0])) is not None
    if times is None or ends is None or (later := later_times(times, ends, steps, is_date)) is None:
        return None
    if is_date:
        return date_texts(later)
    if months_in(str(labels[0])) is None or str(labels[0]).isdigit():
        return np.array(list(map(number_text, later.tolist())))
    pairs = (divmod(round(each), 12) for each in later.tolist())
    in_quarters = "q" in str(labels[0]).lower()
    return np.array([f"{year}-Q{month // 3 + 1}" if in_quarters else f"{year}-{month + 1:02}" for year, month in pairs])
