"""Choosing, for each pooled effect, between the centred and the non-centred form.

The centred form is the better one where the data pin each level down, and has a funnel where they do not.
"""

import math

import numpy as np

from bcm.inference.settings import Settings
from bcm.model.binding.bound import Bound
from bcm.model.evaluation.evaluate import Draws
from bcm.model.graph.expressions import ROWS, Apply
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Factor
from bcm.model.queries.design import Term, split
from bcm.model.queries.hierarchy import can_be_noncentred
from bcm.numerics.arrays import Array

_LEAST_F = 2.5  # chosen: the levels' true sd is then over 1.2 standard errors
_LEAST_STANDARD_ERRORS = 12  # chosen: F must be this far above 1, so that few levels are left non-centred
_MOST_COLUMNS = 30  # a chosen budget for the least squares
_PINNED_SPREAD = 0.4  # chosen: an effect is then shrunk by under a sixth


def first_centring(bound: Bound, settings: Settings) -> frozenset[str]:
    """The parameters to leave as written: effects whose levels plainly differ, and any with a start value."""
    model, names = bound.model, can_be_noncentred(bound.model)
    verdicts: dict[str, list[bool]] = {}
    for factor in model.likelihoods if names else ():
        terms = _terms(bound, factor)
        pooled = [(t, own) for t in terms if t.codes and t.coefficient and (own := model.parameters_of(t.coefficient))]
        if any(own.intersection(names) for _, own in pooled):
            residuals = _residuals(bound, factor, terms)
            for term, own in pooled:
                for name in own.intersection(names):
                    verdicts.setdefault(name, []).append(_levels_differ(bound, term, residuals))
    return frozenset(name for name, each in verdicts.items() if all(each)) | with_starts(model, settings)


def with_starts(model: Model, settings: Settings) -> frozenset[str]:
    started = {label.partition("[")[0] for label in settings.init}
    return frozenset(each.name for each in model.parameters if each.shown in started)


def pinned_by_data(bound: Bound, draws: Draws, names: list[str]) -> frozenset[str]:
    """The effects whose posterior sd is small beside the differences between their levels."""

    def is_pinned(values: Array) -> bool:
        within = np.median((values - values.mean(axis=0)).std(axis=-1), axis=0)
        return bool(np.all(within < _PINNED_SPREAD * values.mean(axis=-1).std(axis=0)))

    return frozenset(name for name in names if bound.model.nodes[name].dims and is_pinned(draws[name]))


def _terms(bound: Bound, factor: Factor) -> list[Term]:
    """Those of the likelihood's first linear model, inside its link."""
    linear = next((expr for expr in factor.arguments if expr.dims == (ROWS,) and not expr.is_data), None)
    if linear is None or not factor.value.is_data or factor.value.dims != (ROWS,) or factor.where:
        return []
    source = bound.model.definition(linear)
    return split(bound, source.operands[0] if isinstance(source, Apply) and len(source.operands) == 1 else source).terms


def _residuals(bound: Bound, factor: Factor, terms: list[Term]) -> Array:
    """Of the outcome, after least squares on the terms that have few columns."""
    outcome = bound.value(factor.value)
    if factor.distribution.discrete and factor.distribution.upper is not None:
        outcome = outcome / np.maximum(bound.value(factor.arguments[factor.distribution.upper]), 1)
    plain = [term.columns(bound) for term in terms if not term.codes and term.width(bound) <= _MOST_COLUMNS]
    design = np.hstack([np.ones((len(outcome), 1)), *plain])
    return outcome - design @ np.linalg.lstsq(design, outcome)[0]


def _levels_differ(bound: Bound, term: Term, residuals: Array) -> bool:
    """By the F ratio of an analysis of variance, which is about 1 + (true sd / standard error)^2."""
    assert term.codes
    positions, weights = bound.value(term.codes).astype(np.intp), term.weights(bound)

    def within(values: Array) -> Array:
        return values - (np.bincount(positions, values) / np.maximum(np.bincount(positions), 1))[positions]

    if np.ptp(within(weights)) > 1e-9 * np.abs(weights).max():  # a slope, which the levels' means must not pass for
        weights, residuals = within(weights), within(residuals)
        residuals = residuals - weights * (weights @ residuals) / (weights @ weights)
    information = np.bincount(positions, weights**2)
    explained = np.bincount(positions, weights * residuals)[information > 0] ** 2 / information[information > 0]
    levels, spare = len(explained), len(residuals) - len(explained)
    if levels < 3 or spare < levels:
        return False
    ratio = explained.mean() / max((residuals @ residuals - explained.sum()) / spare, 1e-300)
    return bool(ratio > _LEAST_F and (ratio - 1) * math.sqrt((levels - 1) / 2) > _LEAST_STANDARD_ERRORS)
