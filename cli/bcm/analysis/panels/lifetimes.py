"""Survival and hazard along time, for groups of rows or for settings."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bcm.analysis.checks.censoring import lifetimes
from bcm.analysis.panels.responses import Response, outcome_responses, thinned
from bcm.analysis.panels.units import Units
from bcm.analysis.panels.variables import FEW, Variable, drawable, variable
from bcm.analysis.prediction import predict
from bcm.analysis.prediction.prediction import Prediction
from bcm.analysis.prediction.quantities import outcome_lines
from bcm.analysis.prediction.scenario import Scenario
from bcm.analysis.prediction.values import node_named
from bcm.errors import InputError
from bcm.inference.posterior import Fit
from bcm.model.binding.levels import labels_of
from bcm.model.distributions.truncation import log_mass
from bcm.model.evaluation.evaluate import Evaluator
from bcm.model.graph.expressions import ROWS
from bcm.model.graph.nodes import Factor
from bcm.model.queries.predictors import Predictors
from bcm.numerics.arrays import Array
from bcm.numerics.survival import Lifetimes

_TIMES, _MOST_CURVES = 40, 14
"""Chosen by eye. Times lie closer at the start, where curves bend most."""
_CELLS, _FEWEST_DRAWS, _MOST_DRAWS = 500_000, 100, 1000
"""Budgets: rows times draws at each time, and the draws."""


class Curve(NamedTuple):
    label: str
    values: Array
    """As (time, draw)."""
    data: Lifetimes | None
    """Of the rows that it is the mean of, unless something was set."""


class Curves(NamedTuple):
    """All in the units of the user's table."""

    outcome: str
    times: Array
    curves: list[Curve]
    legend: str
    notes: list[str]


def is_time_to_event(response: Response) -> bool:
    """A positive number, or the logarithm of one, that is censored on the right."""
    lines = outcome_lines(response.source.bound.model, response.name)
    if not (_has_tails(lines) and response.censoring is not None and (response.censoring > 0).any()):
        return False
    return response.units[0].is_log or not lines[0].distribution.variate.domain.holds(np.array(-1.0))


def survival_curves(fit: Fit, only: Collection[str], scenario: Scenario, color: str | None, is_hazard: bool) -> Curves:
    """Each curve is the mean over rows, as a Kaplan-Meier curve is. Its hazard is that of those still at risk."""
    response = _chosen(outcome_responses(fit, only))
    bound, (units,) = response.source.bound, response.units
    assert response.observed is not None
    observed = response.observed[:, 0]
    data = lifetimes(bound, outcome_lines(bound.model, response.name), observed, response.weights)
    counted = ~np.isnan(observed) & (data.weights > 0)
    start, data = float(data.entry[counted].min()), in_source_units(data, units)
    times = _times(data.among(counted), units, is_positive=is_time_to_event(response))
    is_set = bool(scenario.settings) or scenario.newdata is not None
    if is_set and color:
        raise InputError("--color groups the fitted rows, so it does not go with --at, --do or --newdata")
    scenario = replace(scenario, average=bool(scenario.settings))
    most = int(np.clip(_CELLS // len(observed), _FEWEST_DRAWS, _MOST_DRAWS))
    prediction = _along(predict.sim(thinned(fit, most), scenario, [response.name]), units, times, start, is_hazard)
    if is_set:
        legend, notes, means = "", prediction.notes, _at_settings(prediction)
    else:
        legend, notes, groups = _groups(response, color, counted)
        shares = np.array([rows * data.weights / data.weights[rows].sum() for rows in groups.values()])
        totals = _weighted_sums(prediction, shares, counted)
        means = [Curve(label, own, data.among(rows)) for (label, rows), own in zip(groups.items(), totals, strict=True)]
        notes = ["Each curve is the mean over its own rows, with their other predictors.", *notes, *prediction.notes]
    with np.errstate(all="ignore"):
        curves = [c._replace(values=np.divide(*np.split(c.values, 2))) for c in means] if is_hazard else means
    notes += ["Rows enter late, so the curves start from the first entry."] * bool(np.ptp(data.entry.clip(0)[counted]))
    return Curves(units.name, times, curves, legend, notes)


def in_source_units(data: Lifetimes, units: Units) -> Lifetimes:
    low, high, entry = (np.where(np.isinf(each), each, units.to_source(each)) for each in data[:3])
    return Lifetimes(low, high, entry, data.weights)


def _has_tails(lines: list[Factor]) -> bool:
    return all(line.distribution.tail and not line.distribution.discrete and line.dims == (ROWS,) for line in lines)


def _chosen(responses: list[Response]) -> Response:
    suited = [
        each
        for each in responses
        if _has_tails(outcome_lines(each.source.bound.model, each.name)) and each.observed is not None
        if each.units[0].scale > 0
    ]
    if not suited:
        hint = "it is for a time in each row, as in time ~ dweibull(k, scale) & censored(right = alive)."
        raise InputError("this model has no continuous outcome whose survival could be drawn", hint)
    return max(suited, key=is_time_to_event)


def _times(data: Lifetimes, units: Units, is_positive: bool) -> Array:
    end, first = data.last_seen.max(), data.entry.min()
    start = max(first, 0 if is_positive or units.is_log else min(0, data.last_seen.min()))
    return start + (end - start) * np.linspace(0.01, 1, _TIMES) ** 1.5


def _along(prediction: Prediction, units: Units, times: Array, start: float, with_density: bool) -> Prediction:
    """Each row's survival at the times, given that it reaches `start`. Any densities come first."""
    (quantity,), places = prediction.quantities, units.to_model(times)
    lines = outcome_lines(prediction.fit.bound.model, quantity.name)
    slopes = units.scale / (times if units.is_log else np.ones(len(times)))

    @np.errstate(all="ignore")
    def values(block: Evaluator, _: np.random.Generator) -> Array:
        found: Array = np.full((), np.nan)
        for line in lines:
            family, arguments = line.distribution, [block(expr) for expr in line.arguments]
            lower = (np.full(1, start) if line.lower.is_data else block(line.lower)) if line.lower else None
            upper = block(line.upper) if line.upper else None
            whole = 0 if lower is None and upper is None else log_mass(family, arguments, lower, upper)
            own = np.empty((block.size(ROWS), len(times) * (1 + with_density), block.draw_count))
            for at, place in enumerate(places[:, None]):
                reached = np.clip(place, -np.inf if lower is None else lower, np.inf if upper is None else upper)
                own[:, at - len(times)] = np.exp(log_mass(family, arguments, reached, upper) - whole)
                if with_density:
                    is_possible = (reached == place) & family.supports(place, arguments)
                    density = np.exp(family.log_density(place, *arguments) - whole)
                    own[:, at] = np.where(is_possible, slopes[at] * density, 0)
            found = np.where(block(line.where)[:, None] != 0, own, found) if line.where else own
        return found

    return replace(prediction, quantities=[quantity._replace(values=values)])


def _at_settings(prediction: Prediction) -> list[Curve]:
    _require_room(prediction.size, "choose fewer values.")
    cells = [[f"{name} = {word}" for word in labels_of(values)] for name, values in prediction.inputs.items()]
    labels = [", ".join(row) for row in zip(*cells, strict=True)] or [""] * prediction.size
    values = np.concatenate(list(prediction.blocks(prediction.quantities[0])))
    return [Curve(label, own, None) for label, own in zip(labels, values, strict=True)]


def _weighted_sums(prediction: Prediction, shares: Array, counted: Array) -> Array:
    total, done = np.zeros(()), 0
    for block in prediction.blocks(prediction.quantities[0]):
        rows = slice(done, done := done + len(block))
        total = total + np.tensordot(shares[:, rows][:, counted[rows]], block[counted[rows]], 1)
    return total


def _groups(response: Response, color: str | None, counted: Array) -> tuple[str, list[str], dict[str, Array]]:
    """The legend's title, any notes, and each group's rows. Unasked, it is by the grouping with fewest levels."""
    bound = response.source.bound
    arguments = [expr for line in outcome_lines(bound.model, response.name) for expr in line.arguments]
    predictors = Predictors(bound.model, arguments, per_level=True)
    nodes = [node_named(bound, predictors, color)] if color else drawable(bound, predictors, ())
    known = [variable(bound, predictors, node) for node in nodes]
    if not color:
        known = [each for each in known if each.levels is not None and len(each.levels) <= FEW]
    if not known:
        return "", [], {"": counted}
    by: Variable = min(known, key=lambda each: len(each.few()))
    values, positions = by.few(), by.positions(by.fitted, by.few())
    _require_room(len(values), "choose some levels with --at.")
    groups = {word: counted & (positions == at) for at, word in enumerate(by.words(values))}
    notes = [f"Each row goes with the nearest value of {by.name}."] * (len(np.unique(by.present)) > len(values))
    return by.name, notes, {word: rows for word, rows in groups.items() if rows.any()}


def _require_room(count: int, hint: str) -> None:
    if count > _MOST_CURVES:
        raise InputError(f"{count:,} curves are too many to tell apart", hint)
