"""A prediction over two coordinates."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bcm.analysis.panels.responses import thinned
from bcm.analysis.panels.series import prediction_at
from bcm.analysis.panels.targets import Target
from bcm.analysis.panels.units import Units
from bcm.analysis.panels.variables import Variable, spatial_pairs
from bcm.analysis.panels.views import Planner
from bcm.analysis.prediction.quantities import outcome_factors
from bcm.analysis.prediction.scenario import AsFitted, Scenario
from bcm.analysis.prediction.values import node_named, read_values
from bcm.analysis.summaries.intervals import Interval
from bcm.errors import InputError, listing
from bcm.model.binding.bound import Bound
from bcm.model.queries.predictors import Predictors
from bcm.numerics.arrays import Array

_POINTS = 70
_CELLS, _FEWEST_DRAWS = 20_000_000, 400
_MOST_SURFACES = 8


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
    where: Scenario
    """It gives the values of both."""
    is_spatial: bool
    """The two enter the model together, as places do."""


def plan_map(bound: Bound, where: Scenario, named: tuple[str | None, str | None]) -> Plan:
    """The coordinates are those named, then those that --at sweeps, then a spatial pair, then the only two numbers."""
    needs = [expr for factor in outcome_factors(bound.model) for expr in factor.inputs]
    every = Predictors(bound.model, needs, per_level=True)

    def sources(names: Iterable[str]) -> set[str]:
        return set().union(*(every.sources(node_named(bound, every, name)) for name in names))

    given = list(dict.fromkeys(filter(None, named)))
    swept = [
        name for name, values in where.at.items() if len(read_values(bound, node_named(bound, every, name), values)) > 1
    ]
    taken = list(dict.fromkeys([*given, *swept]))
    pair = next((pair for pair in spatial_pairs(bound.model) if sources(taken) <= sources(pair)), ())
    planner = Planner(bound, needs, Scenario(where.at), [*taken, *pair], None, model_units=False)
    free = (planner.variable(node) for node in planner.free(list(map(planner.node, taken))))
    spare = [name for name in pair if not sources([name]) & sources(taken)] or [
        bound.model.shown(each.node) for each in free if each.levels is None
    ]
    names = taken if len(taken) >= 2 else taken + spare
    if len(names) != 2 or len(given) < len(list(filter(None, named))):
        hint = f"choose two of {listing(names, 12)} with --x and --y; --at gives the others one value each."
        raise InputError("a map needs two coordinates that vary", hint if len(names) > 2 else "")
    x, y = (name or names.pop(len(given)) for name in named)
    axes = {name: planner.axis(planner.node(name), _POINTS) for name in (x, y)}
    for axis in axes.values():
        if axis.variable.levels is not None or len(axis.values) < 2:
            raise InputError(f"'{axis.variable.name}' is not a number with a range, so it cannot be a coordinate")
    at = {**where.at, **{name: AsFitted(axis.values) for name, axis in axes.items()}}
    return Plan(x, y, replace(where, at=at) if where.newdata is None else where, bool(pair))


def surfaces(target: Target, plan: Plan, model_units: bool) -> tuple[list[Surface], str]:
    """One for each element of the response, and a caption."""
    where, target = plan.where, target.at(plan.where)
    response, fit = target.response, target.fit
    if len(response.units) > _MOST_SURFACES:
        raise InputError(f"'{response.name}' would take {len(response.units)} maps", "choose another with --only.")
    planner = Planner(fit.bound, response.needs, where, (), None, model_units)
    rows = planner.rows([planner.axis(node) for node in planner.chosen])
    fit = thinned(fit, max(_FEWEST_DRAWS, _CELLS // (rows.settings.size * len(rows.weights))))
    quantity = response.mean or response.simulated(fit)
    assert quantity
    mean, sd = _moments(prediction_at(target._replace(fit=fit), [quantity], rows, where).blocks(quantity), rows.weights)
    pair = planner.variable(planner.node(plan.x)), planner.variable(planner.node(plan.y))
    x, y = (each.units.to_source(planner.values_in(rows.settings, each.node)) for each in pair)
    fitted_x, fitted_y = (each.units.to_source(each.fitted) for each in pair)
    found = []
    for element, units in enumerate(response.units):
        if units.is_log:  # an sd has no one size on the source's scale
            units = Units(f"log({units.name})", units.offset, units.scale)
        seen = None if response.observed is None or fit.is_prior else units.to_source(response.observed[:, element])
        summary = units.to_source(mean[:, element]), sd[:, element] / abs(units.scale)
        found.append(Surface(units.name, pair, x, y, *summary, fitted_x, fitted_y, seen))
    return found, f"{planner.caption([rows])} {target.caption}"


def _moments(blocks: Iterator[Array], weights: Array) -> tuple[Array, Array]:
    """As (setting, element), of the weighted mean over each run of `len(weights)` rows. No draws are kept."""
    parts, rest, run = [], None, len(weights)
    for block in blocks:
        block = block if rest is None else np.concatenate([rest, block])
        whole, rest = np.split(block, [len(block) // run * run])
        averaged = np.einsum("srq,r->sq", whole.reshape(len(whole) // run, run, block[0].size), weights)
        parts.append(Interval().summarise(averaged.reshape(-1, block.shape[-1]))[:, :2].reshape(-1, block.shape[1], 2))
    mean, sd = np.moveaxis(np.concatenate(parts), -1, 0)
    return mean, sd
