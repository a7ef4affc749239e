"""A prediction over two coordinates."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bcm.analysis.effects import prediction_at
from bcm.analysis.grid import Where
from bcm.analysis.intervals import Interval
from bcm.analysis.responses import Response, thinned
from bcm.analysis.units import Units
from bcm.analysis.variables import Variable
from bcm.analysis.views import Axis, Planner
from bcm.errors import InputError, listing
from bcm.inference.fit import Fit
from bcm.model.arguments import Array
from bcm.model.graph import ROWS, Apply, Stack
from bcm.model.predictors import Predictors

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
    is_spatial: bool
    """The two enter the model together, as places do."""


def surfaces(
    fit: Fit, response: Response, where: Where, named: tuple[str | None, str | None], model_units: bool
) -> tuple[list[Surface], str]:
    """One for each element of the response, and a caption."""
    if len(response.units) > _MOST_SURFACES:
        raise InputError(f"'{response.name}' would take {len(response.units)} maps", "choose another with --only.")
    predictors = Predictors(fit.problem.model, response.needs, per_level=bool(where.new_levels))
    planner = Planner(fit.bound, predictors, where, None, model_units)
    nodes = _coordinates(planner, [name and planner.node(name) for name in named])
    across, up = (planner.axis(node, _POINTS) for node in nodes)
    rows = planner.rows([across, up, *(planner.axis(node) for node in planner.chosen if node not in nodes)])
    for axis in (across, up):
        _require_range(axis)
    fit = thinned(fit, max(_FEWEST_DRAWS, _CELLS // (rows.settings.size * len(rows.weights))))
    quantity = response.mean or response.simulated(fit)
    assert quantity
    mean, sd = _moments(prediction_at(fit, [quantity], rows, where).blocks(quantity), rows.weights)
    pair = across.variable, up.variable
    x, y = (each.units.to_source(planner.values_in(rows.settings, each.node)) for each in pair)
    fitted_x, fitted_y = (each.units.to_source(each.fitted) for each in pair)
    is_spatial = set(nodes) in _pairs(planner)
    found = []
    for element, units in enumerate(response.units):
        if units.is_log:  # an sd has no one size on the source's scale
            units = Units(f"log({units.name})", units.offset, units.scale)
        seen = None if response.observed is None or fit.is_prior else units.to_source(response.observed[:, element])
        summary = units.to_source(mean[:, element]), sd[:, element] / abs(units.scale)
        found.append(Surface(units.name, pair, x, y, *summary, fitted_x, fitted_y, seen, is_spatial))
    return found, planner.caption([rows])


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


def _pairs(planner: Planner) -> list[set[str]]:
    """Predictors that go into one matrix two by two: a distance, a tensor or a basis of both."""
    model, predictors = planner.bound.model, planner.predictors
    candidates = [*planner.chosen, *planner.free([])]
    found = []
    for expr in model.reach(predictors.roots):
        if isinstance(expr, Apply | Stack) and expr.is_data and len(expr.dims) == 2 and ROWS in expr.dims:
            sources = set().union(*map(predictors.sources, Predictors(model, [expr]).used))
            found.append({node for node in candidates if predictors.sources(node) <= sources})
    return [pair for pair in found if len(pair) == 2]


def _coordinates(planner: Planner, named: list[str | None]) -> list[str]:
    given = [node for node in named if node]
    swept = [node for node, values in planner.chosen.items() if len(values) > 1 and node not in given]
    numbers = [node for node in planner.free(given) if planner.variable(node).levels is None]
    taken = {*given, *swept}
    paired = next((pair for pair in _pairs(planner) if taken <= pair), None)
    others = swept + [node for node in numbers if len(taken) < 2 and (paired is None or node in paired)]
    if len(set(given)) + len(others) != 2 or len(set(given)) < len(given):
        names = listing([planner.variable(node).name for node in [*given, *swept, *numbers]], 12)
        hint = (
            f"name them with --x and --y, from {names}." if len(given + others) > 2 else "--kind sim takes any number."
        )
        raise InputError("a map needs exactly two coordinates that vary", hint)
    return [node or others.pop(0) for node in named]


def _require_range(axis: Axis) -> None:
    if axis.variable.levels is not None or len(axis.values) < 2:
        raise InputError(f"'{axis.variable.name}' is not a number with a range, so it cannot be a map's coordinate")
