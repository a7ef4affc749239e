"""Leaving out one of the rows that share a hidden category, or that lie along a hidden chain.

p(y_i | rest) is the sum over k of p(y_i | k) P(k | rest). For a level, the rest is its other rows. For a chain it is
what came before, so the score is one step ahead. For a chain along levels it is both.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bcm.analysis.scoring.outcomes import with_later_outcomes
from bcm.analysis.scoring.private_unknowns import Unknown, integrated_terms, private_unknowns
from bcm.errors import InputError
from bcm.model.binding.bound import Bound
from bcm.model.distributions.markov import CHAIN, chain_of
from bcm.model.evaluation.density import log_terms
from bcm.model.evaluation.evaluate import Draws, Evaluator
from bcm.model.graph.expressions import ROWS
from bcm.model.graph.nodes import Factor, Parameter
from bcm.model.hidden.recovery import in_parts, require_room
from bcm.model.hidden.units import units_of, values_of
from bcm.model.queries.dependence import Lineage
from bcm.numerics.arrays import Array
from bcm.numerics.special import log_softmax, log_sum_exp

_IMPOSSIBLE = -1e6
"""For the log of 0, so that a cell's term can be taken out of its level's total again."""
_MOST_CELLS = 20_000
"""Rows times values. A chosen budget, past which a single category is left at its draws like any parameter."""


def shared_category(bound: Bound, lines: list[Factor]) -> Parameter | None:
    """The finest that the outcome's lines depend on, leaving aside those that each row has to itself."""
    model, rows = bound.model, math.prod(bound.shape(lines[0].dims))
    lineage = Lineage(model, [model.priors[each.name] for each in model.parameters if each.dims == (ROWS,)])
    used = lineage.ancestors(model.parameters_of(*(expr for line in lines for expr in line.inputs)))
    found = [
        each
        for each in model.hidden
        if each.name in used and lines[0].dims and not model.priors[each.name].dims == lines[0].dims == (ROWS,)
        if each.dims or rows * len(values_of(bound, each)) <= _MOST_CELLS
    ]
    return max(found, key=lambda each: math.prod(bound.shape(each.dims)), default=None)


def without_row_weights(bound: Bound, lines: list[Factor]) -> tuple[Bound, Array | None]:
    """A row's weight multiplies the log of the sum over its own category, and not each term of that sum."""
    model = bound.model
    own = {each.name for each in model.hidden if model.priors[each.name].dims == (ROWS,)}
    if not (lines[0].weight and own & model.parameters_of(*lines[0].inputs)):
        return bound, None
    factors = (f._replace(weight=None) if own & model.parameters_of(*f.inputs) else f for f in model.factors)
    return bound.with_model(replace(model, factors=tuple(factors))), bound.value(lines[0].weight)


class LeftOutCells(NamedTuple):
    """At some of the draws. The arrays are (cell, category, draw)."""

    given: list[Evaluator]
    """With the category at each of its values."""
    log_chances: Array
    log_terms: Array

    @property
    def scores(self) -> Array:
        return log_sum_exp(self.log_chances + self.log_terms, axis=1)


def left_out_cells(
    bound: Bound, draws: Draws, lines: list[Factor], category: Parameter, together: Array | None = None
) -> Iterator[LeftOutCells]:
    """The cells that are left out `together` tell each other nothing of their own level."""
    model, prior = bound.model, bound.model.priors[category.name]
    require_room(math.prod(bound.shape(lines[0].dims)) * Evaluator(bound, draws).draw_count, "fit with fewer --draws.")
    unknowns = [each for each in private_unknowns(bound, lines, {}) if each.name != category.name]
    others = _other_lines(bound, lines, category, unknowns)
    later = with_later_outcomes((bound.before_imputing or bound).model, lines[0].shown)
    tied = (line for line in (*lines, *(each.line for each in unknowns)) if _uses(bound, line, category))
    units, size = units_of(bound, next(tied), category), math.prod(bound.shape(category.dims))
    # What is summed over needs no draws.
    hidden = {each.name for each in model.hidden}
    spared = {category.name, *(each.name for each in unknowns if each.line.name in hidden)}
    for part in in_parts(bound, {name: draws[name] for name in draws if name not in spared}):
        shape = (*bound.shape(category.dims), 1)
        given = [part.extended({category.name: np.full(shape, float(k))}) for k in values_of(bound, category)]
        own = np.stack([_own_terms(each, lines, unknowns) for each in given], axis=1).clip(_IMPOSSIBLE)
        known, following = np.zeros((2, size, *own.shape[1:]))
        for line in others:
            terms = np.stack([_by_cell(log_terms(line, each), part) for each in given], axis=1).clip(_IMPOSSIBLE)
            _add(following if line.observed and line.shown in later else known, units_of(bound, line, category), terms)
        _add(known, units, own)
        if prior.distribution is CHAIN:
            forecasts = chain_of(*map(part, prior.arguments)).filtered(known + following).forecasts
            known += np.log(forecasts.clip(1e-300))
        left_out = own
        if together is not None:
            _add(totals := np.zeros_like(known), units[together], own[together])
            left_out = totals[units]
        yield LeftOutCells(given, log_softmax(known[units] - left_out), own)


def _uses(bound: Bound, line: Factor, category: Parameter) -> bool:
    return category.name in bound.model.parameters_of(*line.expressions)


def _other_lines(bound: Bound, lines: list[Factor], category: Parameter, unknowns: list[Unknown]) -> list[Factor]:
    """All else that speaks of the category, with its prior unless that is a chain's."""
    model, outcome = bound.model, lines[0].name
    private = model.parameters_of(*(model.ref(each.name) for each in unknowns))
    needed = model.parameters_of(*model.inputs)
    found = [
        line
        for line in model.factors
        if line.name != outcome and line.name not in private and line.distribution is not CHAIN
        if _uses(bound, line, category) and (line.observed or line.name in needed)
    ]
    if tangled := next((line for line in found if model.parameters_of(*line.inputs) & private), None):
        message = f"'{tangled.shown}' shares with '{lines[0].shown}' both '{category.shown}' and each row's unknowns"
        raise InputError(f"{message}, so a row cannot be left out by reweighting", "use --criterion kfold.")
    return found


def _own_terms(given: Evaluator, lines: list[Factor], unknowns: list[Unknown]) -> Array:
    if not unknowns:
        return _by_cell(np.asarray(sum(log_terms(line, given) for line in lines)), given)
    rows = np.arange(given.size(ROWS))
    return np.concatenate(list(integrated_terms(given.bound, given.draws, lines, unknowns, rows)))


def _by_cell(terms: Array, part: Evaluator) -> Array:
    flat = terms.reshape(-1, terms.shape[-1])
    return np.broadcast_to(flat, (len(flat), part.draw_count))


def _add(totals: Array, units: Array, terms: Array) -> None:
    order = np.argsort(units, kind="stable")
    present, starts = np.unique(units[order], return_index=True)
    totals[present] += np.add.reduceat(terms[order], starts)
