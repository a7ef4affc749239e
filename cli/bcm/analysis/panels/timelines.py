"""Outcomes along time: what was observed, what the model gives there, and the forecast."""

import itertools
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
from bcm.model.binding.levels import labels_of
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


class _Series(NamedTuple):
    title: str
    rows: Array
    """In order of time."""
    key: dict[str, Array]
    """Its value of each column that tells the series apart."""


def time_panels(fit: Fit, responses: list[Response], scenario: Scenario) -> tuple[list[TimePanel], list[str]]:
    """One for each outcome and series, with the sentences of the caption."""
    bound = fit.problem.unimputed
    responses = [
        each for each in responses if all(ROWS in line.value.dims for line in outcome_lines(bound.model, each.name))
    ]
    if not (responses and (timeline := timeline_of(bound))):
        raise InputError("--kind series needs a model with a lag along the rows, or along a column of times")
    if scenario.is_new and not scenario.ahead:
        raise InputError("with --kind series, --at and --newdata give the later rows of --ahead")
    numbers = series_numbers([bound.value(bound.model.ref(name)) for name in timeline.by], bound.size(ROWS))
    x, times = _axis(bound, timeline, numbers)
    count, room = numbers.max() + 1, max(1, MOST_PANELS // sum(len(each.units) for each in responses))
    shown = [_series(bound, timeline, np.flatnonzero(numbers == number)) for number in range(min(room, count))]
    fewer, panels, notes = thinned(fit, max(_FEWEST_DRAWS, _CELLS // len(numbers))), [], []
    for response in responses:
        now = _predicted(response, fewer, Scenario(), is_mean=not response.simulated)
        later = _predicted(response, fit, scenario, is_mean=False) if scenario.ahead else None
        notes += [*now.remarks, *(later.remarks if later else ())]
        fitted, ahead = _draws(now), _draws(later) if later else np.empty(0)
        if later and response.is_event:  # only their share says anything
            ahead = ahead.mean(axis=-1, keepdims=True)
        observed = np.full(fitted.shape[:2], np.nan) if response.observed is None else response.observed
        for series, (at, units) in itertools.product(shown, enumerate(response.units)):
            own = times[series.rows]
            band = Stretch(own, fitted[series.rows, at]) if np.diff(own).all() else None
            fan = _fan(later, ahead[:, at], timeline, series, own[-1]) if later else None
            panels.append(TimePanel(series.title, x, units, Stretch(own, observed[series.rows, at]), band, fan))
    return panels, [*dict.fromkeys(notes), *[f"These are the first {room} of {count:,} series."] * bool(count > room)]


def _series(bound: Bound, timeline: Timeline, rows: Array) -> _Series:
    refs = [bound.model.ref(name) for name in timeline.by]
    title = ", ".join(f"{ref.shown} = {labels_of(bound.value(ref)[rows[:1]], bound.spelling(ref))[0]}" for ref in refs)
    return _Series(title, rows[np.argsort(timeline.times[rows])], {ref.name: bound.value(ref)[rows[0]] for ref in refs})


def _predicted(response: Response, fit: Fit, scenario: Scenario, is_mean: bool) -> Prediction:
    if is_mean and response.mean:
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


def _fan(forecast: Prediction, draws: Array, timeline: Timeline, series: _Series, end: float) -> Stretch | None:
    """The rows of a forecast that continue one series."""
    *_, steps = (given := forecast.grid.given).values()
    is_own = np.all([steps > 0, *(given[name] == cell for name, cell in series.key.items() if name in given)], axis=0)
    times = _as_numbers(given[timeline.time]) if timeline.time else None
    return Stretch((end + steps if times is None else times)[is_own], draws[is_own]) if is_own.any() else None
