"""What became of the predictors and the effects that a picture does not show."""

from collections.abc import Iterable, Sequence

from bcm.analysis.panels.variables import Variable, spatial_pairs
from bcm.analysis.panels.views import Planner
from bcm.analysis.prediction.mixing import Mixed
from bcm.errors import listing
from bcm.model.graph.expressions import ROWS
from bcm.numerics.arrays import Array

_MOST_LISTED = 12
"""Chosen: two lines of a caption."""


def caption(planner: Planner, used: Sequence[Mixed], with_observations: bool = False) -> list[str]:
    """Its sentences. `used` has a prediction for each view. `with_observations`, new ones are drawn beside them."""
    scenario, shown = planner.plain.scenario, planner.bound.model.shown
    predictions = [each.prediction for each in used]
    grids, variants = [each.grid for each in predictions], [each.variant for each in predictions]
    held = {node: grid.given[node][:1] for grid in grids for node in grid.held}
    follows = {name: key for grid in grids for name, key in grid.follows.items() if key not in grid.crossed}
    mixing = "Each draw is at random levels of" if planner.plain.fit.is_prior else "Averaged over"
    often = "about as often" if any(each.is_sampled for each in used) else "as often"
    pooling = "the mean over new levels" if scenario.marginal else "pooled effects are at their prior's mean"
    pooled = [name for variant in variants for name in variant.pooled]
    drawn = [name for variant in variants for name in variant.drawn]
    sentences = [
        _sentence("At {}", (_setting(planner, node, x) for node, x in planner.chosen.items() if len(x) == 1)),
        _sentence("With {} set, and all that depends on it simulated", planner.scenario.do),
        _sentence("Simulated from its own line, which widens the intervals: {}", map(shown, drawn)),
        _sentence(f"For the population, where no level of {{}} is shown: {pooling}", _names(planner, pooled)),
        "" if pooled else _sentence(f"For the population of {{}}: {pooling}", (n for v in variants for n in v.effects)),
        "New observations are then of new levels." * (with_observations and any(each.effects for each in variants)),
        _sentence("Held at {}, where not shown", (_setting(planner, *each) for each in held.items())),
        _sentence("Held, unless --do lets it follow: {}", (shown(name) for each in variants for name in each.held)),
        _sentence("At each level's own {}", _names(planner, follows)),
        _sentence(
            f"{mixing} {{}}, {often} as in the data, where not shown",
            _names(planner, (node for grid in grids for node in grid.crossed)),
        ),
        _averaging(planner),
        _sentence("A new row has its own {}, and the intervals include that", _own_effects(planner)),
        _sentence("For {}, use --x" + " or --kind map" * bool(spatial_pairs(planner.bound.model)), planner.left_out),
    ]
    return list(filter(None, sentences))


def _sentence(words: str, names: Iterable[str]) -> str:
    found = list(dict.fromkeys(names))
    return words.format(listing(found, _MOST_LISTED)) + "." if found else ""


def _names(planner: Planner, nodes: Iterable[str]) -> list[str]:
    return [planner.variable(node).name if _is_column(planner, node) else _term(planner, node) for node in nodes]


def _is_column(planner: Planner, node: str) -> bool:
    """And not a matrix, or a term that only the prediction names."""
    nodes = planner.bound.model.nodes
    return node in nodes and nodes[node].dims == (ROWS,)


def _term(planner: Planner, node: str) -> str:
    return planner.plain.fit.bound.model.shown(node)


def _averaging(planner: Planner) -> str:
    scenario = planner.plain.scenario
    rows = "fitted rows" if scenario.newdata is None else "new rows"
    weights = f", weighted by {scenario.weight_by}" if scenario.weight_by else ""
    return f"Averaged over the {rows}{weights}." if scenario.average else ""


def _own_effects(planner: Planner) -> list[str]:
    plain = planner.plain
    model = plain.fit.bound.model
    names = sorted(model.parameters_of(*plain.predictors.roots)) if not plain.over else []
    return [
        model.shown(name)
        for name in names
        if ROWS in model.priors[name].dims and not (model.priors[name].observed or model.nodes[name].origin)
        if name not in plain.variant.drawn
    ]


def _setting(planner: Planner, node: str, value: Array) -> str:
    name = _term(planner, node)
    if not _is_column(planner, node):
        return f"the mean of {name}"
    each = planner.variable(node)
    if each.levels is not None and value.dtype.kind != "U" and value[0] not in each.levels:
        each = Variable(node, each.units._replace(name=name), each.fitted)
    return f"{each.name} = {each.words(value)[0]}"
