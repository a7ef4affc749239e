"""`link`, `sim` and `contrast`: what each asks of a fit, and at which rows."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from bcm.analysis.prediction import along_time, mediators, over_mediators
from bcm.analysis.prediction.asked import CONTRAST, RowSummary, is_ratio, with_contrast, with_summaries
from bcm.analysis.prediction.categories import with_categories_set
from bcm.analysis.prediction.dummies import require_fitted_levels
from bcm.analysis.prediction.expected import expected_value
from bcm.analysis.prediction.grid import Grid, crossed, fitted_rows, from_table
from bcm.analysis.prediction.kriging import require_no_distances, sites_by_coordinates
from bcm.analysis.prediction.measurements import observations
from bcm.analysis.prediction.prediction import Over, Prediction
from bcm.analysis.prediction.quantities import Quantity, linear_models, of_expression, outcome_lines, outcomes
from bcm.analysis.prediction.scenario import Scenario
from bcm.analysis.prediction.sides import sides_between
from bcm.analysis.prediction.values import node_named, nodes_among, read_values, require_known_labels
from bcm.analysis.prediction.variant import Variant, suited, variant_for, with_bound
from bcm.analysis.prediction.weighting import weighting_of
from bcm.errors import InputError, listing
from bcm.inference.posterior import Fit
from bcm.language.source import SpecError
from bcm.model.binding.drawn import sources_of, with_set_through
from bcm.model.binding.new_rows import NewRows
from bcm.model.graph.expressions import ROWS, Expr
from bcm.model.graph.model import Model
from bcm.model.queries.predictors import Predictors
from bcm.model.queries.series import lags_of

PLUG_IN_DRAWS = 4000
"""As many as a fit has by default."""


def link(fit: Fit, scenario: Scenario, only: Collection[str] = (), expected: bool = False) -> Prediction:
    """The linear models, or with `expected` the outcomes' means."""
    if expected:
        return expected_outcomes(_repeated_mode(fit) if scenario.do else fit, scenario, only)
    fit, _ = along_time.fed_back(set_through(_repeated_mode(fit) if scenario.do else fit, scenario), scenario)
    found = linear_models(suited(fit, scenario).bound.model, only)
    variant = variant_for(fit, scenario, [quantity.needs[0] for quantity in found], scenario.do)
    return predicted(variant, scenario, [of_expression(q.name, e) for q, e in zip(found, variant.exprs, strict=True)])


def expected_outcomes(fit: Fit, scenario: Scenario, only: Collection[str], is_exact: bool = False) -> Prediction:
    """With `is_exact` the mediators that follow are integrated over, and not drawn."""
    fit, _ = along_time.fed_back(set_through(fit, scenario), scenario)
    names, needs = _outcomes(fit, scenario, only)
    variant = variant_for(fit, scenario, needs, scenario.do, of_means=True)
    variant = over_mediators.with_normals(variant) if is_exact else variant
    means = {name: expected_value(variant.fit.bound, name) for name in names}
    if lacking := next((name for name in names if means[name] is None), None):
        line = outcome_lines(variant.fit.bound.model, lacking)[0]
        hint = "'bcm sim' gives the mean of simulated outcomes, and --only chooses among them."
        raise SpecError(f"bcm has no formula for the mean of '{lacking}'", line.span, hint)
    found = [over_mediators.summed(variant, each) if is_exact else each for each in means.values() if each]
    return predicted(variant, scenario, found)


def sim(fit: Fit, scenario: Scenario, only: Collection[str] = ()) -> Prediction:
    if scenario.ahead:
        from bcm.analysis.prediction.forecast import forecast

        return forecast(_repeated_mode(fit), scenario, only)
    fit, fed = along_time.fed_back(set_through(_repeated_mode(fit), scenario), scenario)
    if fed:
        return predicted(Variant(fit, fit.bound, (), fed), scenario, outcomes(fit.bound, fit.draw_count, only, fed))
    names, needs = _outcomes(fit, scenario, only)
    variant = variant_for(fit, scenario, needs, scenario.do, names)
    return predicted(variant, scenario, outcomes(variant.fit.bound, fit.draw_count, names, variant.drawn))


def contrast(fit: Fit, expression: str, scenario: Scenario) -> Prediction:
    """A cause that is given two values is compared between them."""
    fit, asked = with_contrast(_repeated_mode(fit) if scenario.do else fit, expression)
    fit = set_through(fit, scenario)
    causes, scenario = list(scenario.do), _with_causes_compared(fit, scenario)
    of_data = bool(scenario.names() or scenario.by or scenario.weight_by)
    if ROWS not in asked.dims and with_summaries(fit.bound, of_data)[2]:
        scenario = replace(scenario, average=True)
    bound, outer, summaries = with_summaries(suited(fit, scenario).bound, of_data)
    _require_rows_to_summarise(scenario, bound.model, outer, summaries)
    exprs = [outer, *(expr for summary in summaries for expr in summary.operands)]
    variant = variant_for(with_bound(fit, bound) if summaries else fit, scenario, exprs, causes)
    outer, *operands = variant.exprs
    summaries = [each._replace(operands=[operands.pop(0) for _ in each.operands]) for each in summaries]
    prediction = predicted(variant, scenario, [of_expression(asked.name, outer)], summaries)
    return replace(prediction, has_sign=bool(scenario.between) or not is_ratio(fit.bound.model, asked.needs[0]))


def set_through(fit: Fit, scenario: Scenario) -> Fit:
    """With a mediator computed from its transform, or a hidden category as a column, if the scenario sets that."""
    if fit.bound.before_imputing:  # the missing cells belong to the columns as they are written
        return fit
    bound = with_categories_set(fit.bound, scenario)
    return with_bound(fit, with_set_through(bound, nodes_among(bound, scenario.set_names)))


def _with_causes_compared(fit: Fit, scenario: Scenario) -> Scenario:
    bound = fit.problem.unimputed
    everything = all_predictors(fit, [bound.model.ref(CONTRAST)])
    pairs = {k: v for k, v in scenario.do.items() if len(read_values(bound, node_named(bound, everything, k), v)) == 2}
    others = {name: values for name, values in scenario.do.items() if name not in pairs}
    return replace(scenario, do=others, between={**pairs, **scenario.between})


def _require_rows_to_summarise(scenario: Scenario, model: Model, outer: Expr, summaries: Sequence[RowSummary]) -> None:
    by_row = [expr for expr in (outer, *(e for each in summaries for e in each.operands)) if ROWS in expr.dims]
    if within := next((each for each in summaries if each.name in model.parameters_of(*by_row)), None):
        if scenario.by:
            raise SpecError("a summary within each row's term cannot be taken by group", within.call.span)
        if scenario.is_new and scenario.newdata is None:
            hint = "add --average, or name it in the spec, where it stays as fitted."
            raise SpecError("this is over the fitted rows, and the rest is at a grid", within.call.span, hint)


def _repeated_mode(fit: Fit) -> Fit:
    """So that there is something to simulate from."""
    if fit.draw_count > 1 or fit.is_prior:
        return fit
    draws = {name: np.broadcast_to(mode, (*mode.shape[:-1], PLUG_IN_DRAWS)) for name, mode in fit.draws.items()}
    caution = "these are simulated at the mode, without the parameters' uncertainty. Use --method laplace for that"
    return replace(fit, draws=draws, cautions=(*fit.cautions, caution))


def all_predictors(fit: Fit, also: Sequence[Expr] = ()) -> Predictors:
    model = fit.problem.unimputed.model
    return Predictors(model, [*also, *(expr for line in model.likelihoods for expr in line.inputs)], per_level=True)


def _outcomes(fit: Fit, scenario: Scenario, only: Collection[str]) -> tuple[list[str], list[Expr]]:
    """Their names and needs. Under `do` they are those that it changes."""
    if scenario.do:
        bound, everything = fit.problem.unimputed, all_predictors(fit)
        causes = [node_named(bound, everything, name) for name in scenario.do]
        lines = mediators.affected(bound.model, causes, nodes_among(bound, scenario.set_names))
        effects = list(dict.fromkeys(line.shown for line in lines))
        if not (changed := [name for name in effects if not only or name in only]):
            others = f", and not {listing(list(only))}" * bool(only)
            raise InputError(f"--do changes {listing(effects) or 'no outcome'}{others}")
        only = changed
    found = outcomes(suited(fit, scenario).bound, fit.draw_count, only)
    return [each.name for each in found], [expr for each in found for expr in each.needs]


def predicted(
    variant: Variant, scenario: Scenario, quantities: list[Quantity], summaries: Sequence[RowSummary] = ()
) -> Prediction:
    scenario.check_rows()
    bound, model = variant.fit.bound, variant.fit.bound.model
    wanted = [*(quantity.needs for quantity in quantities), *([e] for each in summaries for e in each.operands)]
    lines = [line for needs in wanted for line in observations(model, variant.observed, needs) if variant.unknowns]
    needs = [*(expr for each in wanted for expr in each), *(expr for line in lines for expr in line.expressions)]
    needs += _named_indexes(variant, scenario, needs)
    sites = sites_by_coordinates(model, needs, scenario.names())
    predictors = Predictors(model, needs, per_level=bool(scenario.new_levels or sites))
    named = [node_named(bound, predictors, name) for name in scenario.settings]
    sides = sides_between(bound, predictors, scenario.between, [*named, *sites])
    also_given = [*sides.names, *sites]
    optional = {name for line in lines for name in sources_of(model, line)}
    if not scenario.at_fitted_rows:
        require_no_distances(model, predictors)
    over = None
    if scenario.average:
        if not any(ROWS in node.dims for node in model.nodes.values()):
            raise InputError("this model has no rows to average over", "leave out --average.")
        grid = crossed(bound, predictors, scenario.settings, also_given, hold=False)
        rows = Grid({}, bound.size(ROWS), [])
        if scenario.newdata is not None:
            rows = from_table(bound, predictors, scenario, [*also_given, *grid.given], optional)
        weighting = weighting_of(bound, scenario, rows.size)
        if lags_of(model, needs):
            own = NewRows(bound, rows.given, rows.size) if rows.given else bound
            weighting = weighting._replace(weights=weighting.weights * along_time.rows_with_past(own, needs))
        over = Over(rows.given, weighting)
        grid = grid._replace(follows={**rows.follows, **grid.follows})
    elif scenario.newdata is not None:
        grid = from_table(bound, predictors, scenario, also_given, optional)
    elif scenario.at_fitted_rows and any(ROWS in quantity.dims for quantity in quantities):
        grid = fitted_rows(bound, predictors)
    else:
        grid = crossed(bound, predictors, scenario.settings, also_given, mixes=scenario.mixes)
    if not scenario.at_fitted_rows:
        for given in (grid.given, over.given if over else {}, *(side.given for side in sides.each)):
            require_fitted_levels(bound, predictors, given, bool(scenario.new_levels))
            if not scenario.new_levels:
                require_known_labels(bound, predictors, given)
    remarks = [f"Given each row's own {listing(list(dict.fromkeys(line.shown for line in lines)))}."] if lines else []
    if any(ROWS in each.dims for each in needs):
        remarks += along_time.remarks(variant.fitted, scenario, variant.fit.is_prior)
    return Prediction(variant, scenario, quantities, predictors, grid, sides, over, sites, summaries, remarks)


def _named_indexes(variant: Variant, scenario: Scenario, needs: Sequence[Expr]) -> list[Expr]:
    """One whose levels have given way to the population may still be named, and its level then brings its columns."""
    bound, found = variant.fit.bound, []
    shows_rows = scenario.at_fitted_rows and any(ROWS in each.dims for each in needs)
    for codes in variant.indexes:
        own = set(Predictors(bound.model, [codes]).relevant)
        if compared := (own & nodes_among(bound, scenario.between)) - set(Predictors(bound.model, needs).relevant):
            option, name = "--population" if scenario.population else "--marginal", bound.model.shown(compared.pop())
            message = f"with {option} the levels of {name} have no effects of their own to compare"
            raise InputError(message, f"leave out {option}.")
        if shows_rows or own & nodes_among(bound, scenario.names()):
            found.append(codes)
    return found
