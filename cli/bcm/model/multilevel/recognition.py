"""Reading a model as a multilevel form."""

import numpy as np

from bcm.model.binding.bound import Bound
from bcm.model.binding.draft import Draft
from bcm.model.graph.expressions import ROWS, Apply, Expr, Ref, is_call
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Factor
from bcm.model.graph.notation import written
from bcm.model.graph.restating import standardise
from bcm.model.integration.loadings import Unsuited
from bcm.model.integration.missing_cells import settle_missing
from bcm.model.multilevel.coefficients import Coefficients, offset_and_design
from bcm.model.multilevel.form import Form
from bcm.model.multilevel.hyperparameters import Hyperparameters
from bcm.model.multilevel.likelihood import Likelihood
from bcm.model.multilevel.respelling import respelt
from bcm.model.multilevel.terms import terms_from
from bcm.model.queries.dependence import Lineage, mixes_rows
from bcm.model.queries.hierarchy import can_be_noncentred, location, scaled_by_hand
from bcm.model.queries.linear_form import linear_groups, linear_in

_MOST_FIXED_LEVELS = 50
"""Chosen: an index with a fixed prior and more levels than this is cheaper as a sparse term than as columns."""
_INVERSE_LINKS = ("exp", "inv_logit", "Phi", "inv_cloglog", "log1p_exp")
MOST_HYPERPARAMETERS = 100
"""Chosen: more are a model of their own, such as a scale for each level."""


def multilevel_form(bound: Bound) -> Form:
    """Raises `Unsuited`, with the reason, if the model has none."""
    settled = settle_missing(bound) if len(bound.model.likelihoods) == 1 else None
    bound = settled.bound if settled else bound
    _only_likelihood(bound.model)
    standard, effects = _non_centred(respelt(bound))
    model, factor = standard.model, _only_likelihood(standard.model)
    predictor = _predictor(model, factor, effects)
    _require_a_link(model, factor, predictor)
    linear = linear_in(standard, effects)
    population, chains, rest = linear.read(predictor)
    if rest:
        raise Unsuited(f"{written(linear.obstacles[0])} is not a sum of effects times predictors")
    coefficients = Coefficients(standard, model.parameters_of(population) if population else ())
    latent = {*effects, *coefficients.names}
    hyper = Hyperparameters(standard, {each.name for each in model.parameters} - latent)
    if hyper.size > MOST_HYPERPARAMETERS:
        raise Unsuited(f"{hyper.size:,} parameters are outside the linear model")
    elsewhere = [step.by for chain in chains for step in chain.steps]
    elsewhere += [expr for prior in hyper.priors for expr in prior.inputs]
    elsewhere += [limit for each in hyper.coordinates.parameters for limit in (each.lower, each.upper) if limit]
    beside = _beside(model, factor, predictor)
    if twice := latent & (model.parameters_of(*elsewhere) | {each.name for each in beside if isinstance(each, Ref)}):
        raise Unsuited(f"'{model.shown(min(twice))}' is used both in the linear model and elsewhere")
    if any(mixes_rows(each) or (ROWS in each.dims and isinstance(model.definition(each), Ref)) for each in beside):
        raise Unsuited("its rows depend on each other, or have parameters outside the linear model")
    terms = terms_from(hyper, chains)
    offset, design = offset_and_design(coefficients, population)
    columns = [design, *(term.values for term in terms), offset, *(term.codes for term in terms)]
    likelihood = Likelihood(hyper, factor, predictor, columns)
    rows = likelihood.rows
    terms = [term.at_rows(rows) for term in terms]
    offset, design, recover = offset[rows], np.asfortranarray(design[rows]), settled.recover if settled else None
    return Form(bound, standard, offset, design, terms, coefficients, hyper, likelihood, recover)


def _only_likelihood(model: Model) -> Factor:
    if [(each.value.dims, each.dims, each.value.is_data) for each in model.likelihoods] != [((ROWS,), (ROWS,), True)]:
        raise Unsuited("the likelihood is not one line with a term for each row")
    if not (factor := model.likelihoods[0]).distribution.proper:
        raise Unsuited("its density is custom")
    return factor


def _non_centred(bound: Bound) -> tuple[Bound, set[str]]:
    """With standard normal parameters behind the effects, whose names follow, and behind joint or nested priors."""
    model, draft, effects = bound.model, Draft(bound), set()
    pooled = {*can_be_noncentred(model), *scaled_by_hand(model)}
    used = Lineage(model, model.priors.values()).ancestors(model.parameters_of(*_only_likelihood(model).inputs))
    for parameter in model.parameters:
        prior = model.priors[parameter.name]
        if not (parameter.name in used and parameter.is_free and prior.distribution.gaussian and prior.is_plain):
            continue
        is_large = any(dim.kind != "columns" and bound.size(dim) > _MOST_FIXED_LEVELS for dim in parameter.dims)
        is_effect = bool(parameter.dims) and (parameter.name in pooled or is_large)
        centre = location(prior)
        if is_effect or prior.distribution.is_joint_normal or (centre and not centre.is_data):
            name = standardise(draft, prior, prior.shown).name
            effects |= {name} if is_effect else set()
    return draft.rebound(), effects


def _predictor(model: Model, factor: Factor, effects: set[str]) -> Expr:
    """The linear model with the effects, or else the first: a largest expression over the rows that has no link."""

    def by_row(expr: Expr) -> bool:
        return ROWS in expr.dims and not expr.is_data

    def has_link(expr: Expr) -> bool:
        steps = filter(by_row, model.reach([expr], stop=lambda each: not by_row(each)))
        return any(isinstance(step, Apply) and not linear_groups(step) for step in steps)

    reached = model.reach(factor.arguments, stop=lambda expr: not (by_row(expr) and has_link(expr)))
    found = list(dict.fromkeys(model.definition(expr) for expr in reached if by_row(expr) and not has_link(expr)))
    chosen = next((expr for expr in found if effects <= model.parameters_of(expr)), None)
    if not chosen or chosen.dims != (ROWS,):
        raise Unsuited("it has no single linear model that holds all the effects")
    return chosen


def _require_a_link(model: Model, factor: Factor, predictor: Expr) -> None:
    """Any other curve, or a second sum over the rows, makes a non-linear model, which may have many modes."""
    holders = [each for each in factor.inputs if predictor in model.varying([each])]
    for step in model.reach(holders, stop=lambda expr: expr is predictor or expr.is_data):
        if step is predictor or step.is_data or ROWS not in step.dims:
            continue
        is_curve = isinstance(step, Apply) and not (linear_groups(step) or is_call(step, *_INVERSE_LINKS))
        if is_curve or predictor not in model.varying([step]):
            raise Unsuited(f"{written(step)} is neither a linear model nor its link")


def _beside(model: Model, factor: Factor, predictor: Expr) -> list[Expr]:
    """All that the likelihood computes from parameters, but for the predictor."""

    def is_left_out(expr: Expr) -> bool:
        return expr.is_data or model.definition(expr) is predictor

    return [expr for expr in model.reach(factor.expressions, stop=is_left_out) if not is_left_out(expr)]
