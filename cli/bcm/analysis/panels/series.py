"""Conditional effects: a response along each predictor, with the observations that belong beside it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bcm.analysis.panels.responses import Response, thinned
from bcm.analysis.panels.targets import Target
from bcm.analysis.panels.units import Units
from bcm.analysis.panels.views import Axis, Placement, Planner, Rows, View
from bcm.analysis.prediction.predict import predicted
from bcm.analysis.prediction.prediction import Prediction
from bcm.analysis.prediction.quantities import Quantity
from bcm.analysis.prediction.scenario import AsFitted, Scenario, Values
from bcm.analysis.prediction.variant import Variant
from bcm.errors import InputError
from bcm.inference.posterior import generator
from bcm.model.evaluation.evaluate import Evaluator
from bcm.model.graph.nodes import ROWS
from bcm.numerics.arrays import Array

MOST_PANELS, MOST_COLOURS = 48, 28
_CELLS, _FEWEST_DRAWS = 8_000_000, 400
"""Rows times draws, beyond which the draws are thinned."""
_MOST_ROWS = 50_000
_MOST_PAIRED_ROWS = 1000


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

    def at(self, level: int) -> "Series":
        ours, near = self.x == level, self.seen_x == level
        mean, simulated = (None if draws is None else draws[ours] for draws in (self.mean, self.simulated))
        return Series(
            self.label, self.x[ours], mean, simulated, self.seen_x[near], self.seen_y[near], self.seen_rows[near]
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


class Panels(NamedTuple):
    panels: list[Panel]
    caption: str


def panels_of(
    target: Target,
    where: Scenario,
    placement: Placement,
    between: tuple[str, Values] | None = None,
    model_units: bool = False,
) -> Panels:
    target = target.at(where)
    if where.average and target.response.mean:  # the mean of many outcomes is no prediction of one
        target = target._replace(response=target.response._replace(factors=()))
    response = target.response
    planner = Planner(target.fit.bound, response.needs, where, placement, between and between[0], model_units)
    views = planner.views(placement, may_colour=not response.categories)
    _require_room(views, response)
    panels, used = [], []
    for view in views:
        used.append(rows := planner.rows([*filter(None, (view.facet, view.color, view.x)), *view.fixed]))
        panels += _panels(planner, view, response, rows, *_draws_at(target, rows, where, between))
    caption = f"{planner.caption(used, at_random=target.fit.is_prior)} {target.caption}"
    numeric = (axis.variable for view in views for axis in (view.color, view.facet) if axis)
    if response.observed is not None and any(each.levels is None and len(set(each.present)) > 5 for each in numeric):
        caption += " Each observation goes with the nearest value."
    return Panels(panels, caption)


def prediction_at(
    target: Target, quantities: list[Quantity], rows: Rows, where: Scenario, between: tuple[str, Values] | None = None
) -> Prediction:
    grid = rows.expanded()
    if where.newdata is None:
        # A grid that is no plain crossing cannot be asked for, so its first row stands in until it is set.
        where = replace(
            where,
            at={
                target.fit.bound.model.shown(name): AsFitted(cells[:1])
                for name, cells in grid.given.items()
                if cells.ndim == 1
            },
        )
    where = replace(where, between=dict([between] if between else []), grid=True)
    return replace(predicted(Variant(target.fit, target.original.bound), where, quantities), grid=grid)


def _draws_at(
    target: Target, rows: Rows, where: Scenario, between: tuple[str, Values] | None = None
) -> tuple[Array | None, Array | None]:
    """The mean and the simulated outcomes, each as (setting, element, draw)."""
    response, fit, count = target.response, target.fit, rows.settings.size * len(rows.weights)
    if count > _MOST_ROWS:
        raise InputError(f"a picture has no room for {count:,} rows", "choose fewer with --at, or use --kind map.")
    work = count * len(response.units) * (fit.bound.size(ROWS) if where.average else 1)
    fit = thinned(fit, max(_FEWEST_DRAWS, _CELLS // work))
    simulated = response.simulated(fit)
    if simulated and response.factors and count <= _MOST_PAIRED_ROWS and not where.average:
        simulated = _with_shared_noise(simulated, fit.settings.seed)
    parts = list(filter(None, (response.mean, simulated)))
    both = _side_by_side(parts)
    draws = np.concatenate(list(prediction_at(target._replace(fit=fit), [both], rows, where, between).blocks(both)))
    draws = draws.reshape(rows.settings.size, len(rows.weights), len(parts), len(response.units), -1)
    # An outcome belongs to one of the mixed levels, at random. So does a prior's mean, which averaging would narrow.
    picked = generator(fit.settings.seed, "levels").choice(len(rows.weights), size=draws.shape[-1], p=rows.weights)
    of_one = np.take_along_axis(draws, np.reshape(picked, (1, 1, 1, 1, -1)), axis=1)[:, 0]
    mean = of_one[:, 0] if fit.is_prior else np.einsum("slqd,l->sqd", draws[:, :, 0], rows.weights)
    return mean if response.mean else None, of_one[:, -1] if simulated else None


def _side_by_side(parts: list[Quantity]) -> Quantity:
    """So that what they share, which may be a process to krige, is computed once."""
    widest = parts[-1]

    def values(block: Evaluator, rng: np.random.Generator) -> Array:
        each = np.broadcast_arrays(*(part.values(block, rng) for part in parts))
        return np.stack(each, axis=int(widest.dims[:1] == (ROWS,)))

    return widest._replace(values=values, needs=tuple(expr for part in parts for expr in part.needs))


def _with_shared_noise(quantity: Quantity, seed: int) -> Quantity:
    """Each row gets the same random numbers, so that the edges of a ribbon are smooth."""

    def values(block: Evaluator, _: np.random.Generator) -> Array:
        rows = block.blocks(quantity.dims, cells=1)
        return np.concatenate([quantity.values(row, generator(seed, "shared noise")) for row in rows])

    return quantity._replace(values=values) if quantity.dims[:1] == (ROWS,) else quantity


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
    planner: Planner, view: View, response: Response, rows: Rows, mean: Array | None, simulated: Array | None
) -> list[Panel]:
    bound, grid = planner.bound, rows.settings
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
    belongs = ~np.isnan(seen_x + sum(placed(axis)[1] for axis in view.fixed))

    def series(label: str, element: int, in_facet: int, in_color: int) -> Series:
        chosen = np.flatnonzero((facet == in_facet) & (color == in_color))
        chosen = chosen[np.argsort(x[chosen], kind="stable")]
        near = np.flatnonzero(
            belongs & (seen_facet == in_facet) & (seen_color == in_color) & ~np.isnan(seen[:, element])
        )
        inner, outer = (None if draws is None else draws[chosen, element] for draws in (mean, simulated))
        numbers = bound.source_rows[near] if len(seen) else near
        return Series(label, x[chosen], inner, outer, seen_x[near], seen[near, element], numbers)

    is_curve = bool(view.x and view.x.variable.levels is None and _is_swept(planner, view))
    titles = [f"{view.facet.variable.name} = {word}" for word in _words(view.facet)] if view.facet else [""]
    if response.categories and not view.color:
        blank = Panel(
            "", response, Units(f"P({response.name})"), view.x, [], response.name, response.is_ordered, is_curve
        )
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
