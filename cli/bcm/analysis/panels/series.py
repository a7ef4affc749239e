"""A response along each predictor, with the observations that belong beside it."""

from typing import NamedTuple

import numpy as np

from bcm.analysis.panels.asking import of_new_observations, within_budget
from bcm.analysis.panels.captions import caption
from bcm.analysis.panels.responses import Response
from bcm.analysis.panels.units import Units
from bcm.analysis.panels.variables import FEW
from bcm.analysis.panels.views import Axis, Placement, Planner, View
from bcm.analysis.prediction.grid import Grid
from bcm.analysis.prediction.mixing import Mixed
from bcm.analysis.prediction.scenario import Scenario
from bcm.errors import InputError
from bcm.inference.posterior import Fit
from bcm.numerics.arrays import Array

MOST_PANELS, MOST_COLOURS = 48, 28
"""Chosen: what can be read on a large page, and seven colours with four kinds of dash."""
_CELLS, _MOST_SETTINGS = 8_000_000, 50_000
"""Chosen budgets: rows times draws, beyond which the draws are thinned, and the points of one view."""


class Series(NamedTuple):
    """All in the model's units. Levels stand at 0, 1, ..."""

    label: str
    x: Array
    mean: Array | None
    simulated: Array | None
    """Like `mean`, as (position, draw)."""
    seen_x: Array
    seen_y: Array
    seen_rows: Array
    """Numbers in the source table."""
    seen_weights: Array
    seen_censoring: Array

    def at(self, level: int) -> "Series":
        ours, near = self.x == level, self.seen_x == level
        mean, simulated = (None if draws is None else draws[ours] for draws in (self.mean, self.simulated))
        return Series(
            self.label,
            self.x[ours],
            mean,
            simulated,
            self.seen_x[near],
            self.seen_y[near],
            self.seen_rows[near],
            self.seen_weights[near],
            self.seen_censoring[near],
        )


class Panel(NamedTuple):
    title: str
    response: Response
    y: Units
    x: Axis | None
    series: list[Series]
    legend: str = ""
    is_ordered: bool = False
    """Of the series."""
    is_curve: bool = False
    """Its positions are steps along a number, and nothing else changes between them."""
    is_set: bool = False
    """It is of values that the user chose, and not of all the rows."""


class Panels(NamedTuple):
    panels: list[Panel]
    caption: list[str]


def panels_of(
    fit: Fit, response: Response, scenario: Scenario, placement: Placement, model_units: bool = False
) -> Panels:
    planner = Planner(fit, response, scenario, model_units)
    # The mean of many outcomes is no prediction of one, and one without a past varies less than those observed.
    if (planner.plain.over or planner.lacks_past) and response.mean:
        response = response._replace(simulated=None)
    if sides := planner.plain.sides.words:
        units = [each._replace(name=f"{each.name}, at {'; and that at '.join(sides)}") for each in response.units]
        response = response._replace(units=units)
    views = planner.views(placement, may_colour=not response.categories)
    _require_room(views, response)
    panels, used, cells = [], [], _CELLS // len(response.units)
    for view in views:
        own = planner.along(filter(None, (view.facet, view.color, view.x)))
        mean = response.mean and within_budget(response.mean, fit, own, cells)
        simulated = response.simulated and within_budget(response.simulated, fit, of_new_observations(own), cells)
        first = mean or simulated
        assert first
        used.append(first)
        # An outcome belongs to one of the mixed levels. So does a prior's mean, which averaging would narrow.
        draws = _draws(mean, at_random=fit.is_prior), _draws(simulated, at_random=True)
        panels += _panels(planner, view, response, first.prediction.grid, *draws)
    words = caption(planner, used, with_observations=bool(response.simulated))
    numeric = (axis.variable for view in views for axis in (view.color, view.facet) if axis)
    if response.observed is not None and any(each.levels is None and len(set(each.present)) > FEW for each in numeric):
        words.append("Each observation goes with the nearest value.")
    return Panels(panels, words)


def _draws(predicted: Mixed | None, at_random: bool) -> Array | None:
    """As (setting, element, draw)."""
    if predicted is None:
        return None
    if (count := predicted.prediction.size) > _MOST_SETTINGS:
        raise InputError(f"a picture has no room for {count:,} rows", "choose fewer with --at, or use --kind map.")
    return np.concatenate(list(predicted.blocks(at_random)))


def _require_room(views: list[View], response: Response) -> None:
    colours = [len(view.color.values) if view.color else len(response.categories) for view in views]
    if max(colours) > MOST_COLOURS:
        raise InputError(f"{max(colours):,} colours are too many to tell apart", "choose some with --at, or use --x.")
    elements = 1 if response.categories and not views[0].color else len(response.units)
    count = elements * sum(len(view.facet.values) if view.facet else 1 for view in views)
    if count > MOST_PANELS:
        message = f"the picture would have {count:,} panels, and the limit is {MOST_PANELS}"
        raise InputError(message, "choose one predictor with --x, or some levels with --at.")


def _panels(
    planner: Planner, view: View, response: Response, grid: Grid, mean: Array | None, simulated: Array | None
) -> list[Panel]:
    bound = planner.bound
    seen = response.observed if view.x and response.observed is not None else np.empty((0, len(response.units)))

    def placed(axis: Axis | None, exact: bool = False) -> tuple[Array, Array]:
        """The position on this axis of each setting, and of each observation."""
        if axis is None:
            return np.zeros(grid.size), np.zeros(len(seen))
        columns = planner.values_in(grid, axis.variable.node), axis.variable.fitted[: len(seen)]
        if exact and axis.variable.levels is None:
            return columns
        ours, theirs = (axis.variable.positions(values, axis.values) for values in columns)
        return ours, np.where(theirs < 0, np.nan, theirs)

    (x, seen_x), (color, seen_color), (facet, seen_facet) = placed(view.x, True), placed(view.color), placed(view.facet)
    weights = np.ones(len(seen)) if response.weights is None else response.weights[: len(seen)]
    belongs = ~np.isnan(seen_x + sum(placed(axis)[1] for axis in view.fixed)) & (weights > 0)

    def series(label: str, element: int, in_facet: int, in_color: int) -> Series:
        chosen = np.flatnonzero((facet == in_facet) & (color == in_color))
        chosen = chosen[np.argsort(x[chosen], kind="stable")]
        near = np.flatnonzero(
            belongs & (seen_facet == in_facet) & (seen_color == in_color) & ~np.isnan(seen[:, element])
        )
        inner, outer = (None if draws is None else draws[chosen, element] for draws in (mean, simulated))
        numbers = bound.source_rows[near] if len(seen) else near
        signs = np.zeros(len(near)) if response.censoring is None else response.censoring[near, element]
        return Series(label, x[chosen], inner, outer, seen_x[near], seen[near, element], numbers, weights[near], signs)

    is_curve = bool(view.x and view.x.variable.levels is None and _is_swept(planner, view))
    titles = [f"{view.facet.variable.name} = {word}" for word in _words(view.facet)] if view.facet else [""]
    if response.categories and not view.color:
        blank = Panel(
            "", response, Units(f"P({response.name})"), view.x, [], response.name, response.is_ordered, is_curve
        )
        blank = blank._replace(is_set=bool(view.fixed or view.facet or planner.table))
        return [
            blank._replace(title=title, series=[series(word, k, at, 0) for k, word in enumerate(response.categories)])
            for at, title in enumerate(titles)
        ]
    legend, is_ordered = (view.color.variable.name, view.color.variable.levels is None) if view.color else ("", False)
    return [
        Panel(title, response, units, view.x, each, legend, is_ordered, is_curve)
        for element, units in enumerate(response.units)
        for at, title in enumerate(titles)
        for each in [[series(word, element, at, k) for k, word in enumerate(_words(view.color))]]
    ]


def _words(axis: Axis | None) -> list[str]:
    return axis.variable.words(axis.values) if axis else [""]


def _is_swept(planner: Planner, view: View) -> bool:
    """A table's rows are joined only where they are a full crossing of what the panel shows."""
    if planner.table is None or view.x is None:
        return True
    shown = [axis for axis in (view.x, view.color, view.facet) if axis]
    sources = set().union(*(planner.predictors.sources(axis.variable.node) for axis in shown))
    others = [cells for node, cells in planner.table.given.items() if not planner.predictors.sources(node) <= sources]
    is_crossed = planner.table.size == np.prod([len(axis.values) for axis in shown])
    return bool(is_crossed) and all((cells == cells[:1]).all() for cells in others)
