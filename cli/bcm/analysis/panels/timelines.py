"""Outcomes along time: what was observed, what the model gives there, and the forecast."""

from typing import NamedTuple

import numpy as np

from bcm.analysis.panels.responses import Response, thinned
from bcm.analysis.panels.units import Units
from bcm.analysis.prediction import predict
from bcm.analysis.prediction.later_rows import Timeline, ranks_within, series_numbers, timeline_of
from bcm.analysis.prediction.prediction import Prediction
from bcm.analysis.prediction.quantities import outcome_lines
from bcm.analysis.prediction.scenario import Scenario
from bcm.errors import InputError
from bcm.inference.posterior import Fit
from bcm.model.binding.bound import Bound
from bcm.model.binding.series import months_in, times_in
from bcm.model.graph.expressions import ROWS
from bcm.numerics.arrays import Array

MOST_PANELS = 12
"""Chosen by eye."""
_CELLS, _FEWEST_DRAWS = 8_000_000, 200
"""Budgets: rows times draws, and the draws that are kept however many the rows."""


class Stretch(NamedTuple):
    times: Array
    values: Array
    """As (time, draw), in the model's units."""


class TimePanel(NamedTuple):
    title: str
    x: Units
    y: Units
    observed: Stretch
    fitted: Stretch | None
    """None where several rows share a time."""
    ahead: Stretch | None


def time_panels(fit: Fit, responses: list[Response], scenario: Scenario) -> tuple[list[TimePanel], list[str]]:
    """One for each outcome and series, with the sentences of the caption."""
    bound = fit.problem.unimputed
    if not (timeline := timeline_of(bound)):
        raise InputError("--kind series needs a model with a lag along the rows, or along a column of times")
    if scenario.is_new and not scenario.ahead:
        raise InputError("with --kind series, --at and --newdata give the later rows of --ahead")
    by = [bound.value(bound.model.ref(name)) for name in timeline.by]
    series = series_numbers(by, bound.size(ROWS))
    x, times = _axis(bound, timeline, series)
    responses = [each for each in responses if ROWS in outcome_lines(bound.model, each.name)[0].value.dims]
    room = max(1, MOST_PANELS // sum(len(each.units) for each in responses))
    fewer, panels, notes = thinned(fit, max(_FEWEST_DRAWS, _CELLS // len(series))), [], []
    for response in responses:
        prediction = _predicted(response, fewer, Scenario(), is_mean=not response.simulated)
        later = _predicted(response, fit, scenario, is_mean=False) if scenario.ahead else None
        notes += [*prediction.remarks, *(later.remarks if later else ())]
        fitted, ahead = _draws(prediction), _draws(later) if later else None
        if ahead is not None and response.is_event:  # only their share says anything
            ahead = ahead.mean(axis=-1, keepdims=True)
        observed = np.full(fitted.shape[:2], np.nan) if response.observed is None else response.observed
        for number in range(min(room, series.max() + 1)):
            rows = np.flatnonzero(series == number)
            rows = rows[np.argsort(times[rows])]
            title = ", ".join(
                f"{bound.model.shown(n)} = {bound.labels_in(bound.model.ref(n))[rows[0]]}" for n in timeline.by
            )
            own, then = (
                _later(later, timeline, [cells[rows[0]] for cells in by], times[rows[-1]]) if later else ([], [])
            )
            is_single = len(np.unique(times[rows])) == len(rows)
            for at, units in enumerate(response.units):
                now = Stretch(times[rows], fitted[rows, at]) if is_single else None
                fan = Stretch(np.asarray(then), ahead[own, at]) if ahead is not None and len(own) else None
                panels.append(TimePanel(title, x, units, Stretch(times[rows], observed[rows, at]), now, fan))
    notes += [f"These are the first {room} of {series.max() + 1:,} series."] * bool(series.max() >= room)
    return panels, list(dict.fromkeys(notes))


def _predicted(response: Response, fit: Fit, scenario: Scenario, is_mean: bool) -> Prediction:
    if is_mean and response.mean and not fit.is_prior:
        return response.mean(fit, scenario)
    if response.is_share and scenario.ahead:
        raise InputError(f"'{response.name}' is drawn as a share, and forecast as a count", "use bcm sim --ahead.")
    return response.simulated(fit, scenario) if response.simulated else predict.sim(fit, scenario, [response.name])


def _draws(prediction: Prediction) -> Array:
    return np.concatenate(list(prediction.blocks(prediction.quantities[0])))


def _axis(bound: Bound, timeline: Timeline, series: Array) -> tuple[Units, Array]:
    """The column of times, or else each row's step in its series."""
    if timeline.time:
        ref = bound.model.ref(timeline.time)
        if (times := _as_numbers(bound.value(ref))) is not None:
            return Units(ref.shown, is_date=bool(bound.spelling(ref).is_date)), times
    return Units("step"), 1.0 * ranks_within(series, timeline.times)


def _as_numbers(cells: Array) -> Array | None:
    """Months and quarters are parts of years."""
    if cells.dtype.kind != "U":
        return cells
    times = times_in(cells.tolist())
    return times if times is None or times[0] != months_in(str(cells[0])) else times / 12


def _later(prediction: Prediction, timeline: Timeline, key: list[Array], end: float) -> tuple[Array, Array]:
    """The rows of a forecast that continue one series, and their times."""
    *_, steps = (given := prediction.grid.given).values()
    is_own = np.all([steps > 0, *(given[n] == cell for n, cell in zip(timeline.by, key, strict=True) if n in given)], 0)
    times = _as_numbers(given[timeline.time]) if timeline.time else None
    return np.flatnonzero(is_own), (end + steps if times is None else times)[is_own]
