"""Evaluating a fit at chosen rows: per-row effects are drawn afresh there, and new levels if allowed."""

from collections.abc import Mapping, Sequence
from functools import cached_property, partial

import numpy as np

from bcm.language.source import SpecError
from bcm.model.binding.data_checks import check_arguments, check_inputs
from bcm.model.binding.new_rows import NewRows
from bcm.model.checker.formula import stan_arguments
from bcm.model.evaluation.evaluate import Draws, Evaluator, Fresh
from bcm.model.evaluation.simulate import draw_factor
from bcm.model.graph.nodes import ROWS, Apply, Expr, Factor
from bcm.model.queries.predictors import Predictors
from bcm.numerics.arrays import Array

_DRAWS_FOR_A_MEAN = 200


class _AtNewRows(Evaluator):
    """What sums up a linear model over the rows, such as `mean(mu)`, stays that of the fitted rows."""

    bound: NewRows

    @cached_property
    def _fitted(self) -> Evaluator:
        fitted, nodes = self.bound.fitted, self.bound.model.nodes
        frozen = fitted.model.companions("frozen")
        simulated = [p.name for p in fitted.model.parameters if p.name in frozen]
        observed = {name: fitted.value(fitted.model.ref(frozen[name]))[..., None] for name in simulated}
        own = {
            name: values[tuple(map(slice, fitted.shape(nodes[name].dims)))]
            for name, values in self.draws.items()
            if name in nodes
        }
        return Evaluator(fitted, own | observed)

    def _compute(self, expr: Expr) -> Array:
        if expr.is_data or not any(ROWS in operand.dims for operand in expr.operands):
            return super()._compute(expr)
        if ROWS not in expr.dims:
            check_inputs(self.bound.fitted, [expr])
            return self._fitted(expr)
        if isinstance(expr, Apply) and expr.function.core and expr.dims[-1] == ROWS and not self.bound.same_units:
            raise SpecError("this ties each fitted row to the others, so it has no value at new rows", expr.span)
        return super()._compute(expr)


def evaluator_at(
    rows: NewRows,
    predictors: Predictors,
    draws: Draws,
    new_levels: str | None,
    rng: np.random.Generator,
    deviations: Mapping[str, Array] | None = None,
) -> Evaluator:
    """`deviations` holds, for each Gaussian process that is needed at new points, its draws there less its mean.

    Call `admit` first. A single draw is a mode, so nothing is drawn afresh for it: its effects are at their mean.
    """
    model, priors, deviations = rows.model, rows.model.priors, deviations or {}
    needed = model.parameters_of(*predictors.roots)
    known = dict(draws)
    count = Evaluator(rows, draws).draw_count
    fresh: dict[str, Fresh] = {}
    for parameter in model.parameters:
        name = parameter.name
        if name not in needed:
            continue
        if name in deviations:
            values = (
                _AtNewRows(rows, known, fresh)(priors[name].arguments[0])[-len(deviations[name]) :] + deviations[name]
            )
            known[name] = values if ROWS in parameter.dims else np.concatenate([known[name], values])
        elif ROWS in parameter.dims and not (rows.same_units and name in draws):
            _require_independent(priors[name], rows)
            check_arguments(rows, priors[name])
            fresh[name] = partial(_drawn, priors[name], count == 1, rng, count)
        elif rows.new_levels.keys() & set(parameter.dims):
            _require_independent(priors[name], rows)
            known[name] = _extended(priors[name], _AtNewRows(rows, known), new_levels == "mean" or count == 1, rng)
    return _AtNewRows(rows, known, fresh)


def admit(sides: Sequence[NewRows], predictors: Predictors, new_levels: str | None) -> None:
    """Refuses rows that lack something, after taking in their new levels if that is allowed."""
    for take_in in (NewRows.admit_new_ranks, NewRows.admit_new_levels):
        for rows in sides if new_levels else ():
            take_in(rows, predictors.roots)
        for rows in sides[1:]:
            rows.share_levels_with(sides[0])
    for rows in sides:
        check_inputs(rows, predictors.roots)


def _drawn(prior: Factor, at_mean: bool, rng: np.random.Generator, count: int, evaluate: Evaluator) -> Array:
    distribution = prior.distribution
    if not at_mean:
        return draw_factor(prior, evaluate, rng, count)
    is_sorted = any(each.name == prior.name and each.is_ordered for each in evaluate.bound.model.parameters)
    if prior.is_plain and not is_sorted and (distribution.location_scale or distribution.is_joint_normal):
        location = evaluate(stan_arguments(prior)[(distribution.location_scale or (0,))[0]])
        return location + np.zeros((*evaluate.shape(prior.value.dims), count))
    if count == 1:
        return draw_factor(prior, evaluate, rng, 20 * _DRAWS_FOR_A_MEAN).mean(axis=-1, keepdims=True)
    return (
        np.asarray(sum(draw_factor(prior, evaluate, rng, count) for _ in range(_DRAWS_FOR_A_MEAN))) / _DRAWS_FOR_A_MEAN
    )


def _require_independent(prior: Factor, rows: NewRows) -> None:
    joint = prior.value.dims[len(prior.dims) :]
    if ROWS in joint or rows.new_levels.keys() & set(joint):
        message = f"the elements of '{prior.shown}' are correlated, and nothing says how with new ones"
        raise SpecError(message, prior.span)


def _extended(prior: Factor, evaluate: Evaluator, at_mean: bool, rng: np.random.Generator) -> Array:
    """The fitted levels' draws, followed by the new levels' from their prior."""
    fitted = evaluate.draws[prior.name]
    values = _drawn(prior, at_mean, rng, fitted.shape[-1], evaluate)
    values[tuple(map(slice, fitted.shape))] = fitted
    return values


def repeated(setting: Mapping[str, Array], count: int) -> dict[str, Array]:
    """One row's values, for each of `count` rows."""
    return {name: np.broadcast_to(value, (count, *np.shape(value))) for name, value in setting.items()}
