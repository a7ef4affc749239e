"""Evaluating a fit at chosen rows: per-row effects are drawn afresh there, and new levels if allowed."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from bcm.analysis.prediction import measurements
from bcm.analysis.prediction.places import prior_mean
from bcm.language.source import SpecError
from bcm.model.binding.data_checks import check_arguments, check_inputs
from bcm.model.binding.new_rows import NewRows, share_levels
from bcm.model.evaluation.evaluate import Draws, Evaluator, Fresh
from bcm.model.evaluation.simulate import draw_factor
from bcm.model.graph.expressions import ROWS, Apply
from bcm.model.graph.nodes import Factor
from bcm.model.queries.predictors import Predictors
from bcm.numerics.arrays import Array
from bcm.numerics.deferred import joined

_DRAWN_CELLS = 2**22
"""A chosen budget of levels times draws, 32 MB, since drawing takes several arrays of that size."""


def evaluator_at(
    rows: NewRows,
    predictors: Predictors,
    draws: Draws,
    new_levels: str | None,
    stream: Callable[[str], np.random.Generator],
    deviations: Mapping[str, Array],
    conditioned: Mapping[str, Sequence[Factor]],
) -> Evaluator:
    """`deviations` holds, for each Gaussian process that is needed at new points, its draws there less its mean.

    Each unknown has a `stream` of its own, so that it is the same in every quantity and on each side of a contrast.
    Call `admit` first. A single draw is a mode, so nothing is drawn afresh for it: its effects are at their mean.
    """
    model, priors = rows.model, rows.model.priors
    for expr in model.varying(predictors.roots):
        is_tied = isinstance(expr, Apply) and expr.function.core and expr.dims[-1:] == (ROWS,)
        if is_tied and not rows.same_units:
            raise SpecError("this ties each fitted row to the others, so it has no value at new rows", expr.span)
    needed = model.parameters_of(*predictors.roots)
    known = dict(draws)
    count = Evaluator(rows, draws).draw_count
    fresh: dict[str, Fresh] = {}
    for parameter in model.parameters:
        name = parameter.name
        if name not in needed:
            continue
        if name in deviations:
            mean = Evaluator(rows, known, fresh)(priors[name].arguments[0])
            values = mean[-len(deviations[name]) :] + deviations[name]
            known[name] = values if ROWS in parameter.dims else np.concatenate([known[name], values])
        elif conditioned.get(name):
            fresh[name] = partial(measurements.conditioned, name, conditioned[name], stream(name), count)
        elif ROWS in parameter.dims and not (rows.same_units and name in draws):
            _require_independent(priors[name], rows)
            check_arguments(rows, priors[name])
            fresh[name] = partial(_drawn, priors[name], count == 1, stream(name), count)
        elif rows.new_levels.keys() & set(parameter.dims):
            _require_independent(priors[name], rows)
            at_mean = new_levels == "mean" or count == 1
            known[name] = _extended(priors[name], Evaluator(rows, known), at_mean, stream(name))
    return Evaluator(rows, known, fresh)


def admit(sides: Sequence[NewRows], predictors: Predictors, new_levels: str | None) -> None:
    """Refuses rows that lack something, after taking in their new levels if that is allowed."""
    for take_in in (NewRows.admit_new_ranks, NewRows.admit_new_levels):
        for rows in sides if new_levels else ():
            take_in(rows, predictors.roots)
        share_levels(sides)
    for rows in sides:
        check_inputs(rows, predictors.roots)


def _drawn(prior: Factor, at_mean: bool, rng: np.random.Generator, count: int, evaluate: Evaluator) -> Array:
    if not at_mean or prior.name in (each.name for each in evaluate.bound.model.hidden):  # which have no mean
        return draw_factor(prior, evaluate, rng, count)
    is_ordered = any(each.name == prior.name and each.is_ordered for each in evaluate.bound.model.parameters)
    return evaluate(prior_mean(prior, is_ordered)) + np.zeros((*evaluate.shape(prior.value.dims), count))


def _require_independent(prior: Factor, rows: NewRows) -> None:
    joint = prior.value.dims[len(prior.dims) :]
    if ROWS in joint or rows.new_levels.keys() & set(joint):
        message = f"the elements of '{prior.shown}' are correlated, and nothing says how with new ones"
        raise SpecError(message, prior.span)


def _extended(prior: Factor, evaluate: Evaluator, at_mean: bool, rng: np.random.Generator) -> Array:
    """The fitted levels' draws, followed by the new levels' from their prior."""
    fitted, needed = evaluate.draws[prior.name], evaluate.bound.model.parameters_of(*prior.inputs)
    given = {name: evaluate.draws[name] for name in needed}
    shape, count = evaluate.shape(prior.value.dims), fitted.shape[-1]
    known = tuple(map(slice, fitted.shape[:-1]))
    # Along each axis in turn, the cells that lie beyond all those before.
    beyond = {
        axis: (*(slice(None),) * axis, slice(fitted.shape[axis], None), *known[axis + 1 :])
        for axis, size in enumerate(shape)
        if size > fitted.shape[axis]
    }
    new = {axis: np.empty((*np.broadcast_to(0, shape)[cells].shape, count)) for axis, cells in beyond.items()}
    step = max(1, _DRAWN_CELLS // math.prod(shape))
    for start in range(0, count, step):
        at = slice(start, min(start + step, count))
        draws = {name: x[..., at] if x.shape[-1] > 1 else x for name, x in given.items()}
        values = _drawn(prior, at_mean, rng, at.stop - start, Evaluator(evaluate.bound, draws))
        for axis, cells in beyond.items():
            new[axis][..., at] = values[cells]
    for axis, values in new.items():
        fitted = joined([fitted, values], axis)
    return fitted


def repeated(setting: Mapping[str, Array], count: int) -> dict[str, Array]:
    """One row's values, for each of `count` rows."""
    return {name: np.broadcast_to(value, (count, *np.shape(value))) for name, value in setting.items()}
