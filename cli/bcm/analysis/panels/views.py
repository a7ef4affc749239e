"""Choosing what each panel shows: a predictor along its axis, one by colour and one by facet."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bcm.analysis.panels.asking import nameable, pictured
from bcm.analysis.panels.responses import Response
from bcm.analysis.panels.variables import FEW, Variable, drawable, interactions, spatial_pairs, variable
from bcm.analysis.prediction.grid import Grid
from bcm.analysis.prediction.nesting import constant_within
from bcm.analysis.prediction.scenario import AsFitted, Scenario
from bcm.analysis.prediction.values import node_named, read_values
from bcm.errors import InputError, listing
from bcm.inference.posterior import Fit
from bcm.model.binding.new_rows import NewRows
from bcm.model.graph.expressions import Apply, Column
from bcm.model.queries.predictors import Predictors
from bcm.model.queries.series import lags_of
from bcm.numerics.arrays import Array

_MOST_DEFAULT_PANELS, _MOST_DEFAULT_COLOURS = 12, 6
"""Chosen: a page of panels, and as many colours as the palette keeps apart."""
_MOST_POOLED_LEVELS = 80
"""Chosen by eye: more have no room for their names."""
_POINTS, _POINTS_OF_A_BASIS = 50, 200
"""Chosen by eye, so that a curve has no corners. A basis may wiggle."""


class Placement(NamedTuple):
    """The predictors that the user named."""

    x: str | None = None
    color: str | None = None
    facet: str | None = None


class Axis(NamedTuple):
    variable: Variable
    values: Array


class View(NamedTuple):
    x: Axis | None
    color: Axis | None
    facet: Axis | None
    fixed: list[Axis]
    """Those that the user gave one value."""


class Planner:
    def __init__(self, fit: Fit, response: Response, scenario: Scenario, model_units: bool) -> None:
        self.bound, self.model_units = response.source.bound, model_units
        self.scenario = pictured(scenario, response)
        self.predictors, self._unheld = nameable(response, scenario)
        predict = response.mean or response.simulated
        assert predict
        self.plain = plain = predict(fit, self.scenario)
        """The prediction along no axis, which tells what is left to vary."""
        self.implied = [*plain.sites, *plain.sides.names]
        """Those that a prediction sets by itself."""
        settings = {self.node(name): values for name, values in plain.scenario.settings.items()}
        self.chosen = {node: read_values(self.bound, node, values) for node, values in settings.items()}
        self.table = None if scenario.newdata is None or plain.over else plain.grid
        if not self.table and plain.grid.size > math.prod(map(len, self.chosen.values())):
            names = listing([self.bound.model.shown(name) for name in plain.grid.follows])
            raise InputError(f"a new level has no {names} of its own", "give a value with --at.")
        self._exposures = Predictors(self.bound.model, filter(None, [response.exposure])).relevant
        lagged = Predictors(self.bound.model, lags_of(self.bound.model, response.needs)).relevant
        of_past = set(lagged) - {*plain.predictors.relevant, *plain.variant.pooled}
        self._unheld |= of_past
        self.lacks_past = response.name in map(self.bound.model.shown, of_past)
        """A new row starts a series of its own, and so lacks the errors that the fitted ones carry along."""
        self.left_out: list[str] = []
        self._variables: dict[str, Variable] = {}

    def node(self, name: str) -> str:
        return node_named(self.bound, self.predictors, name)

    def variable(self, node: str) -> Variable:
        if node not in self._variables:
            self._variables[node] = variable(self.bound, self.predictors, node, self.model_units, self.chosen.get(node))
        return self._variables[node]

    def free(self, named: list[str]) -> list[str]:
        """In the order of the table's columns. What takes a named level's own value is not among them."""
        given = list(dict.fromkeys([*named, *self.chosen, *self.implied]))
        found = [node for node in drawable(self.bound, self.predictors, given) if node not in self._unheld]
        if self.table:
            listed = set().union(*map(self.predictors.sources, self.table.given))
            found = [node for node in found if self.predictors.sources(node) <= listed]
        return sorted(self._unnested(found, given), key=self._place_in_table)

    def _unnested(self, nodes: list[str], given: Iterable[str]) -> list[str]:
        """Without what is constant within a given category, and without the categories that lie within one."""
        is_category = self.predictors.is_category
        named = list(filter(is_category, given))
        settled = constant_within(self.bound, nodes, named)
        finer = [node for node in nodes if is_category(node) and constant_within(self.bound, named, [node])]
        return [node for node in nodes if node not in (*settled, *finer)]

    def _place_in_table(self, node: str) -> int:
        model, names = self.bound.model, self.bound.table.names
        columns = {each.name for each in model.reach([model.ref(node)]) if isinstance(each, Column)}
        return next((at for at, name in enumerate(names) if name in columns), len(names))

    def values_in(self, grid: Grid, node: str) -> Array:
        # At the fitted rows, an imputed column is set through its observed cells.
        columns = {own: name for name, own in self.plain.variant.fitted.model.companions("frozen").items()}
        given = {columns.get(name, name): cells for name, cells in grid.given.items()}
        return NewRows(self.bound, given, grid.size).value(self.bound.model.ref(node))

    def axis(self, node: str, points: int | None = None) -> Axis:
        """With `points` it is swept along its range, and otherwise it takes a few values."""
        each = self.variable(node)
        if self.table:
            values = np.unique(self.values_in(self.table, node))
            is_listed = points or each.levels is not None or len(values) <= 2 * FEW
            return Axis(each, values if is_listed else each.few())
        if node in self.chosen:
            values = self.chosen[node]
            return Axis(each, values[np.sort(np.unique(values, return_index=True)[1])])
        return Axis(each, each.sweep(points) if points else each.few())

    def views(self, placement: Placement, may_colour: bool) -> list[View]:
        x, color, facet = (name and self.node(name) for name in placement)
        named = [node for node in (x, color, facet) if node]
        if twice := [node for node in named if [*named, *self.implied].count(node) > 1]:
            raise InputError(
                f"'{self.bound.model.shown(twice[0])}' is given twice", "a predictor can play one part in a picture."
            )
        free = self.free(named)
        several = [node for node, values in self.chosen.items() if len(values) > 1 and node not in named]
        several.sort(key=lambda node: (self.variable(node).levels is not None, -len(self.chosen[node])))
        if several and not x and (not free or len(self.chosen[several[0]]) > FEW):
            x = several.pop(0)
        color = color or (several.pop(0) if several and (may_colour or facet) else None)
        facet = facet or (several.pop(0) if several else None)
        if several:
            hint = "a picture has room for three: along the axis, by colour and by facet."
            raise InputError(
                f"--at gives several values of too many predictors: {self.bound.model.shown(several[0])}", hint
            )
        along = [x] if x else sorted(free, key=lambda node: self.variable(node).levels is not None)
        places = {name for pair in spatial_pairs(self.bound.model) for name in pair}
        apt = [node for node in along if self.bound.model.shown(node) not in places and self._is_telling(node)]
        shown = (apt or along)[:_MOST_DEFAULT_PANELS]
        self.left_out = [self.variable(node).name for node in along if node not in shown]
        fixed = [self.axis(node) for node in self.chosen if node not in (x, color, facet)]
        views = []
        for node in shown or [""]:
            own = color or (self._partner(node, free) if node and may_colour else None)
            axes = [self.axis(each) if each else None for each in (own, facet)]
            views.append(View(self.axis(node, self._points()) if node else None, axes[0], axes[1], fixed))
        return views

    def along(self, axes: Iterable[Axis]) -> Scenario:
        """With those of the axes that the user has not set."""
        shown = self.bound.model.shown
        at = {shown(a.variable.node): AsFitted(a.values) for a in axes if a.variable.node not in self.chosen}
        return self.scenario if self.table else replace(self.scenario, at={**self.scenario.at, **at})

    def _is_telling(self, node: str) -> bool:
        """A rate is flat along its exposure, and a crowd of pooled levels says little beside the population."""
        is_crowd = node in self.plain.variant.pooled and len(self.variable(node).few()) > _MOST_POOLED_LEVELS
        return not (is_crowd or node in self._exposures)

    def _points(self) -> int:
        reached = self.bound.model.reach(self.predictors.roots)
        has_basis = any(isinstance(expr, Apply) and expr.function.extrapolates for expr in reached)
        return _POINTS_OF_A_BASIS if has_basis else _POINTS

    def _partner(self, node: str, free: list[str]) -> str | None:
        """What to colour by: a predictor that interacts with this one, or else the grouping with fewest levels.

        Never the levels of pooled effects, which would leave no picture of the population.
        """
        own, sources = self.variable(node), self.predictors.sources
        if own.levels is not None and len(own.levels) > 2 * _MOST_DEFAULT_COLOURS:
            return None
        sides = [side for pair in interactions(self.plain.predictors) for side in (pair, pair[::-1])]
        partners = set().union(*(other for this, other in sides if this & sources(node)))
        ranks = {}
        others = [other for other in free if other not in (node, *self.plain.variant.pooled)]
        for each in map(self.variable, self._unnested(others, [node])):
            interacts, count = bool(partners & sources(each.node)), len(each.few())
            is_apt = each.levels is not None or (interacts and own.levels is None)
            if is_apt and count <= (
                _MOST_DEFAULT_COLOURS if interacts or own.levels is None else _MOST_DEFAULT_COLOURS // 2
            ):
                ranks[each.node] = (not interacts, count)
        return min(ranks, key=ranks.__getitem__, default=None)
