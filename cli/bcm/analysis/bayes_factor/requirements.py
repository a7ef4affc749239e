"""What must hold of models for their evidence to mean something."""

import numpy as np

from bcm.analysis.compare import Entry, difference
from bcm.analysis.scores import Observations
from bcm.errors import InputError, listing
from bcm.inference.fit import Fit, generator
from bcm.language.source import SpecError
from bcm.model.arguments import Array
from bcm.model.binding import Bound
from bcm.model.distributions.continuous import CUSTOM
from bcm.model.evaluate import Evaluator
from bcm.model.functions.elementwise import is_missing
from bcm.model.graph import ROWS, Codes, Expr, Factor
from bcm.model.notation import shown_name
from bcm.model.simulate import complete_draws, require_exchangeable

_SAME_DATA = "a Bayes factor compares how well two models predicted the same values, in all their observed lines."
_PRIOR_DRAWS = 200


def require_proper_priors(fit: Fit) -> None:
    model = fit.problem.unimputed.model
    for name, prior in model.priors.items():
        if not prior.distribution.proper:
            kind = "not known to integrate to 1" if prior.distribution is CUSTOM else "improper"
            hint = "a Bayes factor depends on how widely each prior spreads its mass. Use one such as dnorm(0, 1)."
            raise SpecError(
                f"the prior of '{shown_name(name)}' is {kind}, so there is no Bayes factor", prior.span, hint
            )
    for parameter in model.parameters:
        if "ordered" in str(parameter.structure):
            require_exchangeable(model.priors[parameter.name])


def wasted_prior(fit: Fit) -> list[str]:
    """Prior mass at which a likelihood is undefined counts against the model, which its author may not intend."""
    bound, cautions = fit.problem.unimputed, []
    try:
        draws = complete_draws(bound, {}, generator(fit.settings.seed, "wasted"), _PRIOR_DRAWS)
    except SpecError as error:
        return [f"{error.message}. Those count as predicting nothing, which lowers the evidence"]
    for factor in bound.model.likelihoods:
        for argument, expr in zip(factor.distribution.arguments, factor.arguments, strict=True):
            low, high, outside = argument.domain.lower, argument.domain.upper, np.zeros(_PRIOR_DRAWS, dtype=bool)
            if expr.is_data or not np.isfinite([low, high]).any():
                continue
            for block, _ in zip(Evaluator(bound, draws).blocks(expr.dims), range(10), strict=False):
                outside |= ((block(expr) < low) | (block(expr) > high)).reshape(-1, _PRIOR_DRAWS).any(axis=0)
            if outside.mean() > 0.02:
                cautions.append(
                    f"in about {outside.mean():.0%} of the prior, '{argument.name}' in line {factor.span.line} is not "
                    f"{argument.domain.words}. That part counts as predicting nothing, which lowers the evidence"
                )
    return cautions


def require_same_data(fits: list[tuple[str, Fit]]) -> list[str]:
    """Every observed column of each must be one of the other's. Gives cautions."""
    first, second = (_observed_columns(name, fit) for name, fit in fits)
    if len(first) != len(second):
        said = [
            f"{each[0].name} observes {listing(list(dict.fromkeys(column.observed.outcome for column in each)))}"
            for each in (first, second)
        ]
        raise InputError(f"{said[0]}, but {said[1]}", _SAME_DATA)
    cautions = []
    for column in first:
        reasons = [difference(column, other) for other in second]
        if all(reasons):
            names = [other.observed.outcome for other in second]
            alike = names.index(column.observed.outcome) if column.observed.outcome in names else 0
            raise InputError(str(reasons[alike]), _SAME_DATA)
        match = second.pop(reasons.index(None))
        kinds = {
            f.distribution.discrete
            for each in (column, match)
            for f in each.observed.factors
            if f.distribution is not CUSTOM
        }
        if len(kinds) > 1:
            cautions.append(
                f"one model gives {column.observed.outcome} probabilities and the other a density. Their ratio "
                "holds only as far as the density stands for values rounded to whole numbers"
            )
    return cautions


def _observed_columns(name: str, fit: Fit) -> list[Entry]:
    """A joint outcome gives one for each of its parts, so that it can be set against separate lines."""
    bound, lines, columns = fit.problem.unimputed, dict[str, list[Factor]](), []
    for factor in bound.model.likelihoods:
        lines.setdefault(shown_name(factor.name), []).append(factor)
    for outcome, factors in lines.items():
        value = factors[0].value
        cells = np.atleast_1d(bound.value(value.operands[0] if isinstance(value, Codes) else value))
        rows = bound.source_rows if value.dims[:1] == (ROWS,) else np.arange(1, len(cells) + 1)
        for values in cells.reshape(len(cells), -1).T:
            counted = ~is_missing(values) & np.any([_holds(bound, factor.where, True) for factor in factors], axis=0)
            observed = Observations(
                outcome, factors, counted, values[counted, None], rows[counted], bound.table.row_count
            )
            columns.append(Entry(name, fit, observed))
    return columns


def _holds(bound: Bound, condition: Expr | None, otherwise: bool) -> Array:
    return np.asarray(bound.value(condition) != 0 if condition else otherwise)
