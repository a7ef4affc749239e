"""What a picture asks of a prediction: the user's scenario, with the population where no level is named."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from bcm.analysis.panels.responses import Predict, Response, thinned
from bcm.analysis.panels.variables import predictor_names
from bcm.analysis.prediction.measurements import measured_by, own_unknowns
from bcm.analysis.prediction.mixing import Mixed, mixed
from bcm.analysis.prediction.scenario import Scenario, Values
from bcm.analysis.prediction.variant import variant_for
from bcm.inference.posterior import Fit
from bcm.model.binding.drawn import sources_of
from bcm.model.graph.expressions import ROWS
from bcm.model.queries.predictors import Predictors

_FEWEST_DRAWS = 400
"""Chosen: the ends of an 89% interval are then known to a tenth of an sd."""


def pictured(scenario: Scenario, response: Response) -> Scenario:
    """An average over rows is of those rows' own levels, unless the user says otherwise."""
    has_rows = any(ROWS in expr.dims for expr in response.needs)
    population = scenario.population or (has_rows and not (scenario.marginal or scenario.average))
    return replace(scenario, population=population, grid=True, mixes=True, spares_named=True)


def of_new_observations(scenario: Scenario) -> Scenario:
    """Each belongs to a new level, and not to a typical one, so that they can be set beside the data."""
    return replace(scenario, population=False, marginal=True) if scenario.population else scenario


def nameable(response: Response, scenario: Scenario) -> tuple[Predictors, set[str]]:
    """All that the user may set, and those of them that a prediction does not hold: what is simulated or measured."""
    model = response.source.bound.model
    plain = replace(scenario, grid=True, average=False, weight_by=None, population=False, marginal=False)
    names = variant_for(response.source, plain, response.needs, scenario.do).drawn
    drawn = [line for line in model.likelihoods if line.name in names]
    unknowns = own_unknowns(model, response.needs)
    measuring = [
        line for line in model.likelihoods if line.shown != response.name and measured_by(model, line) & unknowns
    ]
    roots = [*response.needs, *(expr for line in drawn for expr in line.inputs), *(line.value for line in measuring)]
    return Predictors(model, roots, per_level=True), set().union(*(sources_of(model, e) for e in (*drawn, *measuring)))


def shared_out(responses: Sequence[Response], scenario: Scenario, wanted: set[str]) -> list[tuple[Response, Scenario]]:
    """Of several responses, those that have the `wanted` predictors. Each takes the settings of its own."""
    if len(responses) == 1:
        return [(responses[0], scenario)]
    known = [predictor_names(each.source.bound, nameable(each, scenario)[0]) for each in responses]
    others = set().union(*known)

    def among(own: set[str], settings: Mapping[str, Values]) -> dict[str, Values]:
        return {name: values for name, values in settings.items() if name in own or name not in others}

    chosen = [
        (each, replace(scenario, at=among(own, scenario.at), do=among(own, scenario.do)))
        for each, own in zip(responses, known, strict=True)
        if wanted <= own and (own or not others)
    ]
    affected = [(each, own) for each, own in chosen if own.do or not scenario.do]
    return affected or [(responses[0], scenario)]


def within_budget(predict: Predict, fit: Fit, scenario: Scenario, cells: int) -> Mixed:
    """With the draws thinned, if rows times draws would pass `cells`."""
    whole = mixed(predict(fit, scenario))
    most = max(_FEWEST_DRAWS, cells // whole.row_count)
    return whole if fit.draw_count <= most else mixed(predict(thinned(fit, most), scenario))
