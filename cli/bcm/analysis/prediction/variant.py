"""The graph as a scenario has it. After these edits, a prediction is plain evaluation at its rows."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from bcm.analysis.prediction import along_time, measurements, mediators
from bcm.analysis.prediction.categories import category_of_a_row, not_as_fitted
from bcm.analysis.prediction.kriging import sites_by_coordinates
from bcm.analysis.prediction.nesting import constant_within
from bcm.analysis.prediction.places import from_normal, prior_mean, sorted_elements
from bcm.analysis.prediction.row_effects import RowEffects
from bcm.analysis.prediction.scenario import Scenario
from bcm.analysis.prediction.values import nodes_among
from bcm.inference.posterior import Fit
from bcm.language.source import SpecError
from bcm.model.binding.bound import Bound
from bcm.model.binding.data_checks import check_inputs
from bcm.model.binding.drawn import sources_of, with_drawn
from bcm.model.binding.feedback import lagged_outcomes
from bcm.model.evaluation.evaluate import Evaluator
from bcm.model.functions.record import Function
from bcm.model.graph.editor import Editor
from bcm.model.graph.expressions import ROWS, Apply, Codes, Dims, Expr, Origin, PerLevel, is_call, signature, substitute
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Data, Deterministic, Factor, Parameter
from bcm.model.graph.notation import written
from bcm.model.queries.dependence import Lineage, mixes_rows, references
from bcm.model.queries.hierarchy import pooled_priors, scaled_by_hand
from bcm.model.queries.predictors import Predictors
from bcm.model.queries.series import lags_of, walks
from bcm.model.queries.terms import is_arithmetic, is_stepped
from bcm.numerics.arrays import Array


class Variant(NamedTuple):
    fit: Fit
    """With the edited graph."""
    fitted: Bound
    exprs: Sequence[Expr] = ()
    """Those that were asked for, in the edited graph."""
    drawn: Sequence[str] = ()
    """The lines whose outcomes the graph itself draws."""
    held: Sequence[str] = ()
    """The mediators that do not follow what is set."""
    effects: Sequence[str] = ()
    """The pooled ones that have a stand-in, as tables show them."""
    indexes: Sequence[Expr] = ()
    """The codes by which those were read."""
    integrated: Sequence[str] = ()
    """Standard normal parameters and hidden categories, over which each quantity is to be averaged."""
    unknowns: str = ""
    """The standard normal parameter behind all that a row's observations tell of."""
    observed: Collection[str] = ()
    """The nodes that hold those observations."""
    categories: Sequence[str] = ()
    """The hidden ones that are drawn from their priors, or averaged over."""

    @property
    def pooled(self) -> list[str]:
        """The columns whose levels have given way to the population."""
        return list(dict.fromkeys(ref.name for ref in references(self.indexes) if ROWS in ref.dims))


def as_written(fit: Fit) -> Fit:
    """For new rows, which have no missing cells."""
    return with_bound(fit, fit.problem.unimputed)


def suited(fit: Fit, scenario: Scenario) -> Fit:
    return as_written(fit) if scenario.is_new else fit


def variant_for(
    fit: Fit,
    scenario: Scenario,
    exprs: Sequence[Expr],
    causes: Collection[str] = (),
    outcomes: Collection[str] = (),
    of_means: bool = False,
) -> Variant:
    """`exprs` belong to the `suited` fit, and are all that will be computed from it.

    Mediators follow the `causes`, which are typed names. The `outcomes` are lines that will be simulated.
    With `of_means` the expressions are those behind outcomes' expected values.
    """
    start = suited(fit, scenario)
    bound, model = start.bound, start.bound.model
    named, given, following = (nodes_among(bound, each) for each in (scenario.set_names, scenario.names(), causes))
    if has_lags := bool(lags_of(model) or scenario.ahead):
        along_time.require_own_past(bound, scenario, exprs, _changed(bound, named, named))
    drawn = _to_draw(bound, scenario, exprs, following, outcomes)
    afresh = not_as_fitted(bound, scenario, named, bool(outcomes or of_means))
    if scenario.at_fitted_rows and not (drawn or afresh or scenario.population or scenario.marginal):
        return Variant(start, fit.bound, exprs)
    names = list(dict.fromkeys(line.name for line in drawn))
    lagged = {line.name for line in lagged_outcomes(bound)}
    held = [line for line in mediators.affected(model, named) if line.name not in lagged]
    mediating = mediators.read_by(model, held, [*exprs, *(e for f in drawn for e in f.inputs)])

    # The expressions get names, by which they are found again after the edits.
    editor = Editor(model)
    roots = [editor.add(Origin("added", ""), (Data if e.is_data else Deterministic)("", e, e.span)) for e in exprs]
    pooled, has_rows = _pooled(bound, scenario), any(ROWS in each.dims for each in exprs)
    editor.substitute(partial(_as_fitted, start, pooled if has_rows else ()))
    if has_lags and not scenario.is_new:
        editor.substitute(partial(along_time.in_fitted_order, bound))
    if scenario.is_new and scenario.newdata is None:
        if has_lags:
            along_time.hold_steady(editor)
        _name_terms(model, editor)
    bound = bound.with_model(editor.finished())

    varying = given.union(*(sources_of(model, line) for line in drawn))
    bound, effects, normals = _with_row_effects(bound, scenario, roots, varying, [*pooled, *afresh], bool(outcomes))
    if drawn:
        bound = bound.with_model(with_drawn(bound, names, named, roots))
    observed = ((given if scenario.is_new else named) - following) & nodes_among(bound, scenario.names())
    bound, unknowns = measurements.with_one_normal(bound, observed, roots)

    # Reading the draws of a hidden category is what makes them, so those that are set or redrawn are passed over.
    unused = {each.name for each in model.hidden if each.dims == (ROWS,) and each.name in afresh}
    draws = {name: fit.draws[name] for name in fit.draws if name in fit.bound.model.nodes and name not in unused}
    draws |= {name: np.zeros((*bound.shape(bound.model.nodes[name].dims), 1)) for name in normals}
    for line in drawn:
        if not line.dims:  # a process keeps its fitted values, on which new rows are conditioned
            values = Evaluator(fit.bound, fit.draws)(fit.bound.model.ref(line.name))
            draws[line.name] = np.broadcast_to(values, (len(values), fit.draw_count))
    return Variant(
        replace(with_bound(start, bound), draws=draws),
        fit.bound,
        exprs=[bound.model.nodes[root.name].expr for root in roots],  # type: ignore[union-attr]
        drawn=names,
        held=[name for line in mediating if line not in drawn for name in _read_as(model, line, exprs)],
        categories=[
            name
            for name in afresh
            if name in Lineage(model, model.priors.values()).ancestors(model.parameters_of(*exprs))
        ],
        effects=[
            shown
            for name in effects.replaced
            if has_rows and name not in afresh
            for shown in _as_in_tables(model, name)
        ],
        indexes=effects.indexes,
        integrated=normals,
        unknowns=unknowns,
        observed=observed,
    )


def _read_as(model: Model, line: Factor, exprs: Sequence[Expr]) -> list[str]:
    """The line may be for `log_m`, where what is held is `m`."""
    own = sources_of(model, line)
    return [name for name in Predictors(model, exprs, per_level=True).used if name in own] or [line.name]


def _as_in_tables(model: Model, effect: str) -> list[str]:
    """The vector behind `c(a, b)[g] ~` goes by the names of its parts."""
    if not model.is_made(effect, "joint"):
        return [model.shown(effect)]
    return [
        name for name, parents in Lineage(model).parents.items() if parents == [effect] and model.shown(name) == name
    ]


def _with_row_effects(
    bound: Bound,
    scenario: Scenario,
    roots: Sequence[Expr],
    varying: Collection[str],
    pooled: Collection[str],
    is_drawn: bool,
) -> tuple[Bound, RowEffects, list[str]]:
    """Also gives the standard normal parameters that are to be integrated out."""
    editor, normals, named = Editor(bound.model), list[str](), nodes_among(bound, scenario.set_names)
    pooled = {*pooled, *_pooled(bound, scenario)}  # with `sd(e)` as fitted, `tau * e[g] / sd(e)` is seen to be one
    stand_in = partial(_stand_in, editor, normals, scenario.marginal, is_drawn)
    opens_all = bool(scenario.new_levels or pooled or sites_by_coordinates(bound.model, roots, scenario.names()))
    effects = RowEffects(
        bound, editor, _changed(bound, named, varying), not scenario.is_new, pooled, stand_in, opens_all
    )
    for root in references(roots):
        effects.require_by_row(bound.model.nodes[root.name].expr, named)  # type: ignore[union-attr]
    effects.restate()
    return bound.with_model(editor.finished()), effects, normals


def _name_terms(model: Model, editor: Editor) -> None:
    """Then `log(q / p)` is held at its own mean and `q > 1` takes both values, as they do where the spec names them."""
    found: dict[str, Expr] = {}
    arguments = (
        pair for line in model.factors for pair in zip(line.distribution.arguments, line.arguments, strict=False)
    )
    counts = {expr for argument, expr in arguments if argument.domain.integer}

    def within(expr: Expr) -> Expr:
        operands = tuple(substitute(each, named) for each in expr.operands)
        return expr if operands == expr.operands else replace(expr, operands=operands)

    def named(expr: Expr) -> Expr | None:
        if not (expr.is_data and isinstance(expr, Apply) and expr.dims == (ROWS,) and expr.kind != "text"):
            return expr if expr.is_data and not isinstance(expr, PerLevel) else None
        if not is_stepped(model, expr):
            if is_arithmetic(model, expr) and expr not in counts:
                return None
            if len({ref.name for ref in references([expr], lambda each: not each.dims) if ROWS in ref.dims}) < 2:
                return expr
        if signature(expr) not in found:
            found[signature(expr)] = editor.add(Origin("added", written(expr)), Data("", parts(expr), expr.span))
        return found[signature(expr)]

    def parts(expr: Expr) -> Expr:
        """A term gives way to these where one of its columns is set."""
        is_term = isinstance(expr, PerLevel) or (isinstance(expr, Apply) and expr.dims == (ROWS,))
        return within(expr) if is_term and not is_stepped(model, expr) else expr

    for node in list(editor.nodes.values()):
        if not isinstance(node, Parameter):
            editor.put(node._replace(expr=parts(node.expr) if node.expr.is_data else substitute(node.expr, named)))
    editor.factors = [
        line.mapped(partial(substitute, change=named))._replace(value=line.value) for line in editor.factors
    ]


def with_bound(fit: Fit, bound: Bound) -> Fit:
    return replace(fit, problem=fit.problem._replace(bound=bound))


def _to_draw(
    bound: Bound, scenario: Scenario, exprs: Sequence[Expr], causes: Collection[str], outcomes: Collection[str]
) -> list[Factor]:
    model, named = bound.model, nodes_among(bound, scenario.set_names)
    # A joint outcome that the rows hold is a predictor like any other, unless it is being simulated or must follow.
    is_taken_as_read = not (outcomes or named or scenario.grid)
    given = nodes_among(bound, scenario.names()) if is_taken_as_read else named
    joint = [] if is_taken_as_read and not scenario.is_new else mediators.entwined(model, given)
    lines = [*mediators.affected(model, causes, named), *joint, *mediators.carried(model, scenario)]
    over_rows = [
        line for line in model.likelihoods if line.name in outcomes and line.value.dims == (ROWS,) and not line.dims
    ]
    needed = [*mediators.read_by(model, lines, exprs), *(over_rows if scenario.is_new else ())]
    if not scenario.is_new and (whole := next((line for line in needed if not line.dims), None)):
        hint = "leave out --average, or give the rows with --newdata."
        raise SpecError("this is one draw over all the fitted rows, so it cannot follow at them", whole.span, hint)
    return [line for line in model.likelihoods if line in needed]


def _as_fitted(fit: Fit, pooled: Collection[str], expr: Expr) -> Expr | None:
    """What sums up the rows or the levels, such as `mean(mu)` in the spec, stays that of the fitted ones.

    In a mean of effects, as in `a[g] - mean(a)`, the `pooled` ones are at their prior's mean.
    """
    own, behind = ({dim.kind for each in exprs for dim in each.dims} for exprs in ([expr], expr.operands))
    sums_up_levels = isinstance(expr, Apply) and "levels" in behind - own
    if expr.is_data or "rows" in own or not ("rows" in behind or sums_up_levels):
        return None
    if not fit.bound.model.parameters_of(expr) <= fit.draws.keys():  # it holds a summary that the user asked for
        return None

    @cache
    def value() -> Array:
        check_inputs(fit.bound, [expr])
        model, draws = fit.bound.model, dict(fit.draws)
        behind = Lineage(model, model.priors.values()).ancestors(model.parameters_of(expr))
        for effect in model.parameters if pooled and _is_mean_of_effects(model, expr) else ():
            if effect.name in pooled and effect.name in behind:
                mean = Evaluator(fit.bound, draws)(prior_mean(model.priors[effect.name], effect.is_ordered))
                draws[effect.name] = np.broadcast_to(mean, draws[effect.name].shape)
        return Evaluator(fit.bound, draws)(expr)

    return Apply(expr.span, expr.dims, Function("fitted", (), "", value), is_data=False)


def _is_mean_of_effects(model: Model, expr: Expr) -> bool:
    """And not of a linear model, which has the rows' own predictors."""
    data = (each for each in model.reach(expr.operands, lambda each: each.is_data) if each.is_data)
    return is_call(expr, "mean", "sum") and all(ROWS not in each.dims or isinstance(each, Codes) for each in data)


def _changed(bound: Bound, named: Collection[str], given: Collection[str]) -> set[str]:
    """The data that can differ from the fitted: all that shares a source with what is given, or follows a level."""
    model = bound.model
    inputs = model.inputs
    everything = Predictors(model, inputs, per_level=True)
    by_level = [expr.operands[0] for expr in model.reach(inputs) if isinstance(expr, PerLevel)]
    columns = [ref.name for ref in references(by_level) if ref.is_data and ref.dims[:1] == (ROWS,)]
    indexes = (name for name, node in model.nodes.items() if name in everything.parents and everything.is_index(name))
    following = constant_within(
        bound, [*dict.fromkeys([*columns, *indexes])] if named else [], filter(everything.is_category, named)
    )
    lineage = Lineage(model, stop=lambda expr: not expr.dims)
    by_row = {name for name in lineage.ancestors([*given, *following]) if name in everything.parents}
    return {name for name in lineage.descendants(by_row) if name in everything.parents}


def _pooled(bound: Bound, scenario: Scenario) -> list[str]:
    """The effects of rows or levels that give way to the population: not measured ones, nor those that are spared."""
    if not (scenario.population or scenario.marginal):
        return []
    model, given = bound.model, nodes_among(bound, scenario.names())
    spared = _changed(bound, given, given) if scenario.spares_named else ()
    pairs = ((line, name) for line in model.likelihoods for name in measurements.measured_by(model, line))
    measured = {name for line, name in pairs if line.dims == model.nodes[name].dims}
    tied = model.parameters_of(*(e for e in model.reach(model.inputs) if e.dims[:1] == (ROWS,) and mixes_rows(e)))
    named_levels = {
        dim
        for dim, extents in model.extents.items()
        if any(each.by == "levels" and ref.name in spared for each in extents for ref in references([each.expr]))
    }
    found = []
    for name in [*(prior.name for prior in pooled_priors(model)), *scaled_by_hand(model), *_row_multipliers(model)]:
        dims = set(model.priors[name].dims)
        is_process = ROWS in model.nodes[name].dims and (name in tied or ROWS not in dims)
        is_named = bool(dims & named_levels) and not {dim for dim in dims if dim.kind == "levels"} - named_levels
        is_process |= any(name in walk for walk in walks(model))
        if dims and not (name in measured or is_process or is_named or model.is_made(name, "imputed")):
            found.append(name)
    return found


def _row_multipliers(model: Model) -> list[str]:
    """A gamma's scale is its mean's too: `u * m` with `u ~ dgamma(2, 2)` is `dgamma(2, 2 / m)`, which is pooled."""
    families = {name: prior.distribution for name, prior in model.priors.items() if ROWS in prior.dims}
    return [
        name for name, each in families.items() if each.name in ("dgamma", "dgamma2", "dexp", "dinvgamma", "dweibull")
    ]


def _stand_in(editor: Editor, normals: list[str], is_marginal: bool, is_drawn: bool, prior: Factor, dims: Dims) -> Expr:
    """The prior's mean; or for an outcome, a new level in each row; or the level at a point of the integral."""
    node = editor.nodes[prior.name]
    assert isinstance(node, Parameter)
    if node.hidden:
        category = category_of_a_row(editor, node, prior)
        normals += [] if is_drawn else [category.name]
        return category
    if not is_marginal:
        return prior_mean(prior, node.is_ordered)
    if is_drawn:
        effect = editor.add(
            Origin("added", prior.shown), Parameter("", (ROWS, *dims), node.span, structure=node.structure)
        )
        editor.factors.append(prior.of(effect))
        return effect
    z = measurements.standard_normal(editor, prior.shown, dims, prior)
    normals.append(z.name)
    return sorted_elements(from_normal(prior, z)) if node.is_ordered else from_normal(prior, z)
