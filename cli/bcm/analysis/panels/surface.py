"""A prediction over two coordinates."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bcm.analysis.panels.asking import within_budget
from bcm.analysis.panels.captions import caption
from bcm.analysis.panels.responses import Response
from bcm.analysis.panels.units import Units
from bcm.analysis.panels.variables import Variable, drawable, spatial_pairs, variable
from bcm.analysis.panels.views import Planner
from bcm.analysis.prediction.quantities import outcome_factors
from bcm.analysis.prediction.scenario import AsFitted, Scenario
from bcm.analysis.prediction.values import node_named, read_values
from bcm.analysis.summaries.intervals import Interval
from bcm.errors import InputError, listing
from bcm.inference.posterior import Fit
from bcm.model.binding.bound import Bound
from bcm.model.queries.predictors import Predictors
from bcm.numerics.arrays import Array

_POINTS, _MOST_SURFACES = 70, 8
"""Chosen by eye: the cells along a side, and the maps on a page."""
_CELLS = 20_000_000
"""A chosen budget of rows times draws, beyond which the draws are thinned."""


class Surface(NamedTuple):
    """All in the units that are shown."""

    name: str
    coordinates: tuple[Variable, Variable]
    x: Array
    y: Array
    mean: Array
    sd: Array
    fitted_x: Array
    fitted_y: Array
    observed: Array | None


class Plan(NamedTuple):
    x: str
    y: str
    scenario: Scenario
    """It gives the values of both."""
    is_spatial: bool
    """The two enter the model together, as places do."""


def plan_map(bound: Bound, scenario: Scenario, named: tuple[str | None, str | None]) -> Plan:
    """The coordinates are those named, then those that --at sweeps, then a spatial pair, then the only two numbers."""
    needs = [expr for factor in outcome_factors(bound.model) for expr in factor.inputs]
    every = Predictors(bound.model, needs, per_level=True)

    def node(name: str) -> str:
        return node_named(bound, every, name)

    def sources(names: Iterable[str]) -> set[str]:
        return set().union(*(every.sources(node(name)) for name in names))

    chosen = {node(name): read_values(bound, node(name), values) for name, values in scenario.settings.items()}
    given = list(dict.fromkeys(filter(None, named)))
    taken = list(dict.fromkeys([*given, *(name for name in scenario.settings if len(chosen[node(name)]) > 1)]))
    pair = next((pair for pair in spatial_pairs(bound.model) if sources(taken) <= sources(pair)), ())
    spare = [name for name in pair if not sources([name]) & sources(taken)]
    if not spare and len(taken) < 2:
        free = drawable(bound, every, [*dict.fromkeys([*map(node, taken), *chosen])])
        spare = [bound.model.shown(each) for each in free if variable(bound, every, each).levels is None]
    names = taken if len(taken) >= 2 else taken + spare
    if len(names) != 2 or len(given) < len(list(filter(None, named))):
        hint = f"choose two of {listing(names, 12)} with --x and --y; --at gives the others one value each."
        raise InputError("a map needs two coordinates that vary", hint if len(names) > 2 else "")
    x, y = (name or names.pop(len(given)) for name in named)
    at = dict(scenario.at)
    for name in (x, y):
        each = variable(bound, every, node(name), asked=chosen.get(node(name)))
        values = chosen[each.node] if each.node in chosen else each.sweep(_POINTS)
        if each.levels is not None or len(np.unique(values)) < 2:
            raise InputError(f"'{each.name}' is not a number with a range, so it cannot be a coordinate")
        if each.node not in chosen and scenario.newdata is None:
            at[name] = AsFitted(values)
    return Plan(x, y, replace(scenario, at=at), bool(pair))


def surfaces(fit: Fit, response: Response, plan: Plan, model_units: bool) -> tuple[list[Surface], list[str]]:
    """One for each element of the response, and a caption."""
    if len(response.units) > _MOST_SURFACES:
        raise InputError(f"'{response.name}' would take {len(response.units)} maps", "choose another with --only.")
    planner, predict = Planner(fit, response, plan.scenario, model_units), response.mean or response.simulated
    assert predict
    predicted, width = within_budget(predict, fit, planner.scenario, _CELLS), len(response.units)
    blocks = (block.reshape(-1, block.shape[-1]) for block in predicted.blocks(at_random=False))  # no draws are kept
    mean, sd = (each.reshape(-1, width) for each in np.concatenate(list(map(Interval().summarise, blocks))).T[:2])
    pair = planner.variable(planner.node(plan.x)), planner.variable(planner.node(plan.y))
    x, y = (each.units.to_source(planner.values_in(predicted.prediction.grid, each.node)) for each in pair)
    fitted_x, fitted_y = (each.units.to_source(each.fitted) for each in pair)
    found = []
    for element, units in enumerate(response.units):
        if units.is_log:  # an sd has no one size on the source's scale
            units = Units(f"log({units.name})", units.offset, units.scale)
        seen = None if response.observed is None or fit.is_prior else units.to_source(response.observed[:, element])
        summary = units.to_source(mean[:, element]), sd[:, element] / abs(units.scale)
        found.append(Surface(units.name, pair, x, y, *summary, fitted_x, fitted_y, seen))
    return found, caption(planner, [predicted])
