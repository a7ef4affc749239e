"""What must hold of models for their evidence to mean something."""

import itertools

import numpy as np

from bcm.analysis.scoring.compare import Entry, difference, unlike_measures
from bcm.analysis.scoring.scores import Observations
from bcm.errors import InputError, listing
from bcm.inference.posterior import Fit, generator
from bcm.language.source import SpecError
from bcm.model.arguments import Argument
from bcm.model.binding.bound import Bound
from bcm.model.distributions.continuous import CUSTOM
from bcm.model.evaluation.evaluate import Draws, Evaluator
from bcm.model.evaluation.simulate import complete_draws, require_exchangeable
from bcm.model.functions.elementwise import is_missing
from bcm.model.graph.expressions import ROWS, Codes, Expr
from bcm.model.graph.nodes import Factor
from bcm.model.queries.series import conditioning

_SAME_DATA = "a Bayes factor compares how well two models predicted the same values, in all their observed lines."
_KEEP_IN_RANGE = (
    "keep it in range with a link, as in log(sigma) <- ..., or with priors that cannot leave it, such as dexp(1) or "
    "dnorm(0, 1) & T[0, ]."
)
_PRIOR_DRAWS = 200
"""A chosen budget, which finds a share of 2% 98 times in 100."""
_MOST_UNDEFINED = 0.02
"""This much moves the log evidence by the largest Monte Carlo error that is let pass."""


def require_proper_priors(fit: Fit) -> None:
    model = fit.problem.unimputed.model
    for prior in model.priors.values():
        if conditioning(prior):
            message = f"the first step of '{prior.shown}' has no prior, so there is no Bayes factor"
            raise SpecError(message, prior.span, "say what it starts from, as in lag(x, first = 0).")
        if not prior.distribution.proper:
            kind = "not known to integrate to 1" if prior.distribution is CUSTOM else "improper"
            hint = "a Bayes factor depends on how widely each prior spreads its mass. Use one such as dnorm(0, 1)."
            raise SpecError(f"the prior of '{prior.shown}' is {kind}, so there is no Bayes factor", prior.span, hint)
    for parameter in model.parameters:
        if parameter.is_ordered:
            require_exchangeable(model.priors[parameter.name])


def require_defined_throughout(fit: Fit) -> None:
    """Prior mass at which a line is undefined would count as predicting nothing, and so lower the evidence."""
    bound = fit.problem.unimputed
    try:
        draws = complete_draws(bound, {}, generator(fit.settings.seed, "wasted"), _PRIOR_DRAWS)
    except SpecError as error:
        raise SpecError(f"{error.message}, so there is no Bayes factor", error.span, _KEEP_IN_RANGE) from None
    for factor in bound.model.likelihoods:
        for argument, expr in zip(factor.distribution.arguments, factor.arguments, strict=True):
            if not expr.is_data and (share := _share_outside(bound, draws, factor, argument, expr)) > _MOST_UNDEFINED:
                message = f"in about {share:.0%} of the prior, '{argument.name}' is not {argument.domain.words}"
                raise SpecError(f"{message}, so there is no Bayes factor", expr.span, _KEEP_IN_RANGE)


def _share_outside(bound: Bound, draws: Draws, factor: Factor, argument: Argument, expr: Expr) -> float:
    """Of the draws, in the first rows. The ends of the domain count as inside, since a link can round to them."""
    outside = np.zeros(_PRIOR_DRAWS, dtype=bool)
    for block in itertools.islice(Evaluator(bound, draws).blocks(expr.dims), 10):  # a chosen budget
        cells = ~((block(expr) >= argument.domain.lower) & (block(expr) <= argument.domain.upper))
        cells &= ~np.isnan(block(expr)).all(axis=-1, keepdims=True)  # a cell that is missing in the data
        if factor.where and not argument.core:
            cells = cells & (block(factor.where) != 0)
        outside |= cells.reshape(-1, _PRIOR_DRAWS).any(axis=0)
    return float(outside.mean())


def require_same_data(fits: list[tuple[str, Fit]]) -> None:
    """Every observed column of each must be one of the other's, and be given numbers of one kind."""
    first, second = (_observed_columns(name, fit) for name, fit in fits)
    if len(first) != len(second):
        said = [
            f"{each[0].name} observes {listing(list(dict.fromkeys(column.observed.outcome for column in each)))}"
            for each in (first, second)
        ]
        raise InputError(f"{said[0]}, but {said[1]}", _SAME_DATA)
    for column in first:
        reasons = [difference(column, other) for other in second]
        if all(reasons):
            names = [other.observed.outcome for other in second]
            alike = names.index(column.observed.outcome) if column.observed.outcome in names else 0
            raise InputError(str(reasons[alike]), _SAME_DATA)
        if refusal := unlike_measures(column, second.pop(reasons.index(None))):
            raise refusal


def _observed_columns(name: str, fit: Fit) -> list[Entry]:
    """A joint outcome gives one for each of its parts, so that it can be set against separate lines."""
    bound, lines, columns = fit.problem.unimputed, dict[str, list[Factor]](), []
    for factor in bound.model.likelihoods:
        lines.setdefault(factor.shown, []).append(factor)
    for outcome, factors in lines.items():
        value = factors[0].value
        cells = np.atleast_1d(bound.value(value.operands[0] if isinstance(value, Codes) else value))
        rows = bound.source_rows if value.dims[:1] == (ROWS,) else np.arange(1, len(cells) + 1)
        for values in cells.reshape(len(cells), -1).T:
            counted = ~is_missing(values) & np.any([bound.holds(factor.where) for factor in factors], axis=0)
            observed = Observations(
                outcome, factors, counted, values[counted, None], rows[counted], bound.table.row_count
            )
            columns.append(Entry(name, fit, observed))
    return columns
