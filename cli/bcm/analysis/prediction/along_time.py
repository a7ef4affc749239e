"""What becomes of lags, recursions and walks when a prediction is not of the fitted rows as they were."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from bcm.analysis.prediction.scenario import Scenario
from bcm.errors import InputError, listing
from bcm.inference.posterior import Fit, generator
from bcm.language.source import SpecError
from bcm.model.binding.bound import Bound
from bcm.model.binding.data_checks import with_past
from bcm.model.binding.feedback import Feedback, lagged_outcomes
from bcm.model.evaluation.forward import LARGEST
from bcm.model.graph.building import spread
from bcm.model.graph.editor import Editor
from bcm.model.graph.expressions import ROWS, Computed, Expr, Previous, Ref, substitute
from bcm.model.graph.lags import Lag, Own, Recursion
from bcm.model.graph.model import Model
from bcm.model.queries.dependence import Lineage
from bcm.model.queries.series import conditioning, lags_of, walks
from bcm.numerics.arrays import Array

_AT_THE_FITTED = "use the fitted rows, with --average to set a predictor in them, or continue them with sim --ahead."


def require_own_past(bound: Bound, scenario: Scenario, roots: Sequence[Expr], changed: Collection[str]) -> None:
    """Refuses what would need another history than the fitted one. `changed` names the data that is set."""
    model = bound.model
    if scenario.ahead:
        raise InputError("--ahead goes with sim, and with plot --kind series")
    if scenario.do and (lines := lagged_outcomes(bound)):
        message = f"--do would have to follow '{lines[0].shown}' through its own past"
        raise InputError(message, "--at holds that past as observed, and sim --ahead with --at lets it follow.")
    lineage = Lineage(model, model.priors.values())
    needed, moved = lineage.ancestors(model.parameters_of(*roots)), lineage.descendants(changed)
    for prior in (model.priors[name] for walk in walks(model) for name in walk if name in needed):
        if model.is_made(prior.name, "imputed"):  # part of the observed past, and held with it
            continue
        if prior.name in moved or (scenario.is_new and ROWS in prior.dims):
            message = f"'{prior.shown}' follows its own past, so it has a value only as it was fitted"
            raise SpecError(message, prior.span, "use the fitted rows, or continue them with sim --ahead.")
        if scenario.new_levels:
            raise SpecError(f"'{prior.shown}' takes new levels only in turn", prior.span, "use sim --ahead.")
    for lag in lags_of(model, roots) if scenario.is_new and scenario.newdata is None else ():
        if not lag.first and any(ROWS in model.nodes[name].dims for name in model.parameters_of(lag)):
            raise SpecError("this reads an earlier row's own effect, and a grid has none", lag.span, _AT_THE_FITTED)


def has_grid(model: Model, roots: Sequence[Expr]) -> bool:
    """Whether rows that are no part of a series tell much of the expressions."""
    by_row = [expr for expr in model.varying(roots) if ROWS in expr.dims]
    walking = {name for walk in walks(model) for name in walk if ROWS in model.nodes[name].dims}
    return walking.isdisjoint(model.parameters_of(*roots)) and not any(isinstance(e, Recursion) for e in by_row)


def in_fitted_order(bound: Bound, expr: Expr) -> Expr | None:
    """A fitted row keeps its place in its series, whatever time or group is set in it."""
    if not (isinstance(expr, Previous) and expr.dims == (ROWS,)):
        return None
    pinned = (Computed(e.span, e.dims, "fitted", bound.value(e), kind=e.kind) if e.dims else e for e in expr.operands)
    return replace(expr, operands=tuple(pinned))


def hold_steady(editor: Editor) -> None:
    """At a grid, data has stayed at each row's values, and what parameters compute has not built up yet."""

    def steady(expr: Expr) -> Expr | None:
        if isinstance(expr, Recursion):
            return substitute(expr.operands[expr.position], steady) if expr.along == ROWS else expr
        if isinstance(expr, Own):
            return Ref(expr.span, expr.dims, expr.name, is_data=False)
        if not (isinstance(expr, Lag) and expr.along == ROWS):
            return None
        value = expr.first if expr.first and not expr.operands[0].is_data else expr.operands[0]
        return spread(substitute(value, steady), expr.dims)

    editor.substitute(steady)
    for line in editor.factors:
        if (has_past := conditioning(line)) and ROWS in line.dims:
            where = line.where.operands[1] if line.where and line.where is not has_past else None
            editor.replace_factor(line, line._replace(where=where))


def fed_back(fit: Fit, scenario: Scenario) -> tuple[Fit, list[str]]:
    """A prior at the fitted rows, with outcomes simulated from the start of each series, and their lines."""
    if not (fit.is_prior and scenario.at_fitted_rows and lagged_outcomes(fit.bound)):
        return fit, []
    feedback = Feedback(fit.bound)
    draws = feedback.simulated(fit.draws, generator(fit.settings.seed, "fed back"), fit.draw_count).draws
    ends = [(np.abs(draws[name]) >= LARGEST).reshape(-1, fit.draw_count).any(axis=0) for name in feedback.lines]
    share = np.any(ends, axis=0).mean()
    caution = f"in {share:.1%} of the prior the series explodes, and is cut off at {LARGEST:g}. Narrow the lags' priors"
    cautions = (*fit.cautions, *[caution] * bool(share))
    simulated = replace(fit, problem=fit.problem._replace(bound=feedback.bound), draws=draws, cautions=cautions)
    return simulated, [line.name for line in feedback.lines.values()]


def rows_with_past(rows: Bound, needs: Sequence[Expr]) -> Array:
    """Those that an average is over."""
    found = np.ones(rows.size(ROWS), bool)
    for expr in (each for each in needs if each.dims[:1] == (ROWS,)):
        found &= with_past(rows, expr).reshape(len(found), -1).all(axis=1)
    return found


def remarks(fitted: Bound, scenario: Scenario, is_prior: bool) -> list[str]:
    """For a caption."""
    if not any(lag.along == ROWS for lag in lags_of(fitted.model)):
        return []
    if scenario.is_new:
        steady = "A lag of data is at that row's value of the data."
        if any(lag.first and not lag.operands[0].is_data for lag in lags_of(fitted.model)):
            steady += " Any other is at its 'first', as at the start of a series."
        return [steady if scenario.newdata is None else "Lags run along the new rows, as series of their own."]
    names = listing(list(dict.fromkeys(line.shown for line in lagged_outcomes(fitted))))
    if is_prior and scenario.at_fitted_rows:
        return []
    return [f"One step ahead: each row is given the earlier values of {names}."] * bool(names)
