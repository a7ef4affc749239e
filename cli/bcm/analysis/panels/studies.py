"""A meta-analysis: estimates whose standard errors are known, and what they say together."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bcm.analysis.panels.responses import Response, outcome_responses, thinned
from bcm.analysis.panels.units import Units
from bcm.analysis.panels.variables import drawable, variable
from bcm.analysis.prediction import predict
from bcm.analysis.prediction.quantities import outcome_lines
from bcm.analysis.prediction.scenario import Scenario
from bcm.errors import InputError
from bcm.inference.posterior import Fit, generator
from bcm.model.binding.bound import Bound
from bcm.model.evaluation.evaluate import Evaluator
from bcm.model.graph.expressions import ROWS, Broadcast, Expr
from bcm.model.queries.predictors import Predictors
from bcm.numerics.arrays import Array

_CELLS, _FEWEST_DRAWS = 4_000_000, 100
"""Budgets: rows times draws, and the draws that are kept however many the rows."""


class Studies(NamedTuple):
    """In the model's units. Draws are on the last axis."""

    units: Units
    rows: Array
    """Numbers in the source table."""
    names: list[str] | None
    estimates: Array
    errors: Array
    effects: Array | None
    """Each study's true effect, unless they all share the pooled one."""
    pooled: Array
    new: Array | None
    """The true effect of a new study."""
    has_moderators: bool


class _Errors(NamedTuple):
    response: Response
    known: Array
    rest: Array
    """For each draw, the sd that the line adds to the known error."""


def is_meta_analysis(fit: Fit) -> bool:
    """Whether its one outcome has known errors, and no predictor but those whose levels are pooled."""
    few = thinned(fit, 3)
    responses = outcome_responses(few)
    if len(responses) > 1 or not _known_errors(few, responses[0]):
        return False
    try:
        return not _varies(_means(few, responses[0], Scenario(population=True)))
    except InputError:  # its effects have no population, as those of a series have none
        return False


def studies(fit: Fit, only: Collection[str] = (), model_units: bool = False) -> Studies:
    fit = thinned(fit, max(_FEWEST_DRAWS, _CELLS // max(1, fit.bound.table.row_count or 1)))
    candidates = (_known_errors(fit, each) for each in outcome_responses(fit, only, model_units))
    if not (found := next(filter(None, candidates), None)):
        hint = "write estimate ~ dnorm(theta[study], se), or in a formula estimate | se(se) ~ 1 + (1 | study)."
        raise InputError("a forest plot needs an outcome whose standard errors are in the data", hint)
    (response, errors, rest), rng = found, generator(fit.settings.seed, "studies")
    assert response.observed is not None
    bound, rows = response.source.bound, np.flatnonzero(~np.isnan(response.observed[:, 0]))
    estimates, errors = response.observed[rows, 0], errors[rows]
    own, typical, new = (
        _means(fit, response, scenario)[rows]
        for scenario in (Scenario(), Scenario(population=True), Scenario(marginal=True))
    )
    # What the line has integrated out is normal, given the study's estimate.
    share = rest**2 / (rest**2 + errors[:, None] ** 2)
    own = own + share * (estimates[:, None] - own) + np.sqrt(share) * errors[:, None] * rng.normal(size=own.shape)
    new = (new + rest * rng.normal(size=new.shape)).ravel()
    is_shared, has_moderators = np.allclose(own, typical), _varies(typical)
    names = _names(bound, response, rows)
    effects = None if is_shared and not has_moderators else own
    pooled, numbers = typical.mean(axis=0), bound.source_rows[rows]
    units = response.units[0]
    return Studies(
        units, numbers, names, estimates, errors, effects, pooled, None if is_shared else new, has_moderators
    )


def _known_errors(fit: Fit, response: Response) -> _Errors | None:
    """Where the line's variance is a column, or its square, plus what is the same in every row."""
    bound = response.source.bound
    line, *others = outcome_lines(bound.model, response.name)
    family = line.distribution
    is_plain = not (others or line.lower or line.upper or line.at_least or line.at_most or line.weight)
    if not (is_plain and family.location_scale and line.observed and line.dims == (ROWS,)):
        return None
    scale, whole = line.arguments[family.location_scale[1]], Evaluator(bound, fit.draws)
    if not (columns := _columns_in(bound, scale)):
        return None
    if scale.is_data:
        return _Errors(response, bound.value(scale), np.zeros(1))
    if not family.is_normal or fit.bound.before_imputing:
        return None
    variance = whole(scale) ** 2
    for known in (bound.value(column) ** power for column in columns for power in (2, 1)):
        rest = variance - known[:, None]
        if (known > 0).all() and (rest[0] >= 0).all() and np.allclose(rest, rest[0], 0, 1e-9 * variance.max()):
            return _Errors(response, np.sqrt(known), np.sqrt(rest[0]))
    return None


def _columns_in(bound: Bound, scale: Expr) -> list[Expr]:
    """The numbers for each row that it is computed from."""
    reached = bound.model.reach([scale], stop=lambda expr: expr.is_data)
    return [
        e for e in reached if e.is_data and e.dims == (ROWS,) and e.kind == "number" and not isinstance(e, Broadcast)
    ]


def _means(fit: Fit, response: Response, scenario: Scenario) -> Array:
    """The line's location as (row, draw). Under `marginal` each row has new effects, as it has in a simulation."""
    prediction = predict.sim(fit, scenario, [response.name])
    (line,) = outcome_lines(prediction.fit.bound.model, response.name)
    assert line.distribution.location_scale
    location = line.arguments[line.distribution.location_scale[0]]
    quantity = prediction.quantities[0]._replace(values=lambda block, _: np.atleast_2d(block(location)))
    return np.concatenate(list(replace(prediction, quantities=[quantity]).blocks(quantity)))[:, 0]


def _varies(values: Array) -> bool:
    return not np.allclose(values, values[0], 0, 1e-9 * np.abs(values).max())


def _names(bound: Bound, response: Response, rows: Array) -> list[str] | None:
    """The levels of the grouping that has most."""
    predictors = Predictors(bound.model, response.needs)
    indexes = [
        variable(bound, predictors, node) for node in drawable(bound, predictors, ()) if predictors.is_index(node)
    ]
    finest = max(indexes, key=lambda each: len(each.few()), default=None)
    return finest.words(finest.fitted[rows]) if finest else None
