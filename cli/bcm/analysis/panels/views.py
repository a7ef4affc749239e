"""Choosing what each panel shows: a predictor along its axis, one by colour and one by facet."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from bcm.analysis.panels.variables import FEW, Variable, drawable, interactions, spatial_pairs, variable
from bcm.analysis.prediction.grid import Grid, crossed, from_table
from bcm.analysis.prediction.kriging import sites_by_coordinates
from bcm.analysis.prediction.scenario import AsFitted, Scenario
from bcm.analysis.prediction.values import node_named, read_values
from bcm.errors import InputError, listing
from bcm.model.binding.bound import Bound
from bcm.model.binding.new_rows import NewRows
from bcm.model.checker.names import folded
from bcm.model.functions.elementwise import is_missing
from bcm.model.graph.nodes import ROWS, Apply, Expr
from bcm.model.queries.predictors import Predictors
from bcm.numerics.arrays import Array

_MOST_DEFAULT_PANELS = 12
_MOST_DEFAULT_COLOURS = 6
_MOST_AVERAGED_ROWS = 50_000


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


class Rows(NamedTuple):
    """Each of `settings` is predicted for every row of `mixed`, and these are averaged by `weights`."""

    settings: Grid
    mixed: dict[str, Array]
    weights: Array

    def expanded(self) -> Grid:
        count, size = len(self.weights), self.settings.size
        given = {name: np.repeat(values, count, axis=0) for name, values in self.settings.given.items()}
        given |= {name: np.tile(values, size) for name, values in self.mixed.items()}
        return Grid(given, size * count, self.settings.held)


class Planner:
    def __init__(
        self,
        bound: Bound,
        needs: list[Expr],
        where: Scenario,
        named: Iterable[str | None],
        between: str | None,
        model_units: bool,
    ) -> None:
        sites = sites_by_coordinates(
            bound.model, needs, where.names() | {folded(name) for name in (*named, between) if name}
        )
        self.predictors = predictors = Predictors(bound.model, needs, per_level=bool(where.new_levels or sites))
        self.bound, self.where, self.model_units = bound, where, model_units
        self.implied = [*sites, *([self.node(between)] if between else [])]
        """Those that a prediction sets by itself."""
        at = {self.node(name): values for name, values in where.at.items()}
        self.chosen = {node: read_values(bound, node, values) for node, values in at.items()}
        self.table = None if where.newdata is None else from_table(bound, predictors, where, self.implied)
        self.left_out: list[str] = []
        self._variables: dict[str, Variable] = {}

    def node(self, name: str) -> str:
        return node_named(self.bound, self.predictors, name)

    def variable(self, node: str) -> Variable:
        if node not in self._variables:
            self._variables[node] = variable(self.bound, self.predictors, node, self.model_units, self.chosen.get(node))
        return self._variables[node]

    def free(self, named: list[str]) -> list[str]:
        given = list(dict.fromkeys([*named, *self.chosen, *self.implied]))
        return drawable(self.bound, self.predictors, given)

    def values_in(self, grid: Grid, node: str) -> Array:
        return NewRows(self.bound, grid.given, grid.size).value(self.bound.model.ref(node))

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
        values = each.sweep(points) if points else each.few()
        is_count = each.levels is None and self._makes_a_count(each)
        return Axis(each, np.unique(values.round()) if is_count else values)

    def _makes_a_count(self, each: Variable) -> bool:
        """It is one, or it holds whole numbers from which one is computed."""
        predictors = self.predictors
        derived = (name for name in predictors.used if each.node in predictors.ancestors[name])
        return predictors.is_count(each.node) or (
            any(map(predictors.is_count, derived)) and not (each.present % 1).any()
        )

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
        shown = ([node for node in along if self.bound.model.shown(node) not in places] or along)[:_MOST_DEFAULT_PANELS]
        self.left_out = [self.variable(node).name for node in along if node not in shown]
        fixed = [self.axis(node) for node in self.chosen if node not in (x, color, facet)]
        views = []
        for node in shown or [""]:
            own = color or (self._partner(node, free) if node and may_colour else None)
            axes = [self.axis(each) if each else None for each in (own, facet)]
            views.append(View(self.axis(node, self._points()) if node else None, axes[0], axes[1], fixed))
        return views

    def rows(self, axes: list[Axis]) -> Rows:
        """Other numbers are held at their mean, and other indexes take their levels as often as the data does."""
        if self.table:
            return Rows(self.table, {}, np.ones(1))
        at = {self.bound.model.shown(axis.variable.node): AsFitted(axis.values) for axis in axes}
        free = [] if self.where.average else self.free([axis.variable.node for axis in axes])
        indexes = [each for each in map(self.variable, free) if each.is_index]
        given = [*self.implied, *(each.node for each in indexes)]
        settings = crossed(self.bound, self.predictors, at, given, hold=not self.where.average)
        if not indexes:
            return Rows(settings, {}, np.ones(1))
        whole = np.flatnonzero(~np.any([is_missing(each.fitted) for each in indexes], axis=0))
        codes = np.array([np.unique(each.fitted[whole], return_inverse=True)[1] for each in indexes])
        _, first, counts = np.unique(codes, axis=1, return_index=True, return_counts=True)
        if len(first) * settings.size <= _MOST_AVERAGED_ROWS:
            return Rows(settings, {each.node: each.fitted[whole[first]] for each in indexes}, counts / counts.sum())
        commonest = {
            each.node: np.repeat(each.fitted[whole[first[counts.argmax()]]], settings.size) for each in indexes
        }
        return Rows(Grid(settings.given | commonest, settings.size, [*settings.held, *commonest]), {}, np.ones(1))

    def caption(self, used: list[Rows], at_random: bool = False) -> str:
        """What became of the predictors that a panel does not show."""
        held = {node: rows.settings.given[node][:1] for rows in used for node in rows.settings.held}
        said = [self._setting(node, value) for node, value in self.chosen.items() if len(value) == 1]
        parts = [f"At {listing(said, 20)}."] if said else []
        if held:
            parts.append(f"Held at {listing([self._setting(*each) for each in held.items()], 12)}, where not shown.")
        if mixed := {self.variable(node).name: None for rows in used for node in rows.mixed}:
            how = "Each draw is at random levels of" if at_random else "Averaged over"
            parts.append(f"{how} {listing(list(mixed))}, as often as in the data, where not shown.")
        parts += ["Averaged over the fitted rows."] * self.where.average
        model = self.bound.model
        own = (name for name in sorted(model.parameters_of(*self.predictors.roots)) if ROWS in model.nodes[name].dims)
        if per_row := [
            self.bound.model.shown(name) for name in own if ROWS in model.priors[name].dims and not self.where.average
        ]:
            parts.append(f"A new row has its own {listing(per_row)}, and the intervals include that.")
        if self.left_out:
            parts.append(f"For {listing(self.left_out)}, use --x or --kind map.")
        return " ".join(parts)

    def _setting(self, node: str, value: Array) -> str:
        if value.ndim > 1:
            return f"the mean of {self.bound.model.shown(node)}"
        each = self.variable(node)
        is_level = each.levels is not None and (value.dtype.kind == "U" or value[0] in each.levels)
        if not is_level and each.levels is not None:
            each = Variable(node, each.units._replace(name=self.bound.model.shown(node)), each.fitted)
        return f"{each.name} = {each.words(value)[0]}"

    def _points(self) -> int:
        """A basis may wiggle."""
        reached = self.bound.model.reach(self.predictors.roots)
        return 200 if any(isinstance(expr, Apply) and expr.function.extrapolates for expr in reached) else 50

    def _partner(self, node: str, free: list[str]) -> str | None:
        """What to colour by: a predictor that interacts with this one, or else the grouping with fewest levels."""
        own, sources = self.variable(node), self.predictors.sources
        if own.levels is not None and len(own.levels) > 2 * _MOST_DEFAULT_COLOURS:
            return None
        sides = [side for pair in interactions(self.predictors) for side in (pair, pair[::-1])]
        partners = set().union(*(other for this, other in sides if this & sources(node)))
        ranks = {}
        for each in (self.variable(other) for other in free if other != node):
            interacts, count = bool(partners & sources(each.node)), len(each.few())
            is_apt = each.levels is not None or (interacts and own.levels is None)
            if is_apt and count <= (_MOST_DEFAULT_COLOURS if interacts or own.levels is None else 3):
                ranks[each.node] = (not interacts, count)
        return min(ranks, key=ranks.__getitem__, default=None)
