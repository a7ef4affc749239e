"""Bayesian and leave-one-out R² (Gelman, Goodrich, Gabry and Vehtari 2019), as brms computes them."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from bcm.analysis.explained.spread import Outcome, Spread, chosen_outcomes, table_of
from bcm.analysis.panels.responses import evenly_spaced, thinned
from bcm.analysis.prediction import predict
from bcm.analysis.prediction.expected import expected_value
from bcm.analysis.prediction.prediction import Prediction
from bcm.analysis.prediction.scenario import Scenario
from bcm.analysis.result import Result
from bcm.analysis.scoring.correlated_rows import conditionals, joint_normal
from bcm.analysis.scoring.lone_levels import with_rows_for_lone_levels
from bcm.analysis.scoring.private_unknowns import alike_rows, private_unknowns
from bcm.analysis.scoring.scores import require_draws
from bcm.analysis.scoring.shared_categories import shared_category
from bcm.analysis.summaries.intervals import Interval
from bcm.errors import InputError
from bcm.inference.posterior import Fit, generator
from bcm.inference.reweighting import toward_posterior
from bcm.model.distributions.continuous import normal_log_density
from bcm.model.evaluation.evaluate import BLOCK_CELLS
from bcm.model.graph.expressions import ROWS
from bcm.model.graph.restating import with_fused_link
from bcm.model.queries.series import lags_of
from bcm.numerics.arrays import Array
from bcm.numerics.weights import k_threshold, smoothed_weights

_CELLS, _FEWEST_DRAWS = 8_000_000, 400
"""Budgets for leaving rows out: rows times draws, and the draws that are kept however many the rows."""
_MOST_DOUBTFUL = 0.25
"""Chosen: with a larger share of high Pareto ks, the figure is not given."""
_MEANINGS = {
    "bayes_R2": "bayes_R2 is the variance of the expected outcome, over that plus the variance of the residuals.",
    "population_R2": "population_R2 is the same with the pooled effects at their mean.",
    "loo_R2": "loo_R2 predicts each row from the others, and its interval is from the Bayesian bootstrap.",
}


def r_squared(fit: Fit, interval: Interval, only: Collection[str] = ()) -> Result:
    outcomes = chosen_outcomes(fit, only)
    refusals = [refusal for outcome in outcomes if (refusal := _refusal(outcome))]
    if len(refusals) == len(outcomes):
        raise InputError(refusals[0], "'bcm compare' scores predictions of any kind.")
    rows, cautions, notes = dict[tuple[str, ...], Array](), list[str](), [f"Left out: {text}." for text in refusals]
    for outcome in (each for each in outcomes if not _refusal(each)):
        fitted = predict.link(fit, Scenario(), [outcome.name], expected=True)
        found = {"bayes_R2": _bayesian(fitted, outcome)}
        with suppress(InputError):  # effects that are tied to each other have no population without them
            typical = predict.link(fit, Scenario(population=True), [outcome.name], expected=True)
            if typical.variant.effects and np.any(draws := _bayesian(typical, outcome)):
                found["population_R2"] = draws
        try:
            found["loo_R2"] = _left_out(fit, outcome, cautions)
        except InputError as refusal:
            notes.append(f"There is no loo_R2 of {outcome.name}: {refusal.reason}.")
        is_ordinal = outcome.lines[0].distribution.ordered
        for at, name in enumerate([outcome.name] if is_ordinal else fitted.names(fitted.quantities[0])):
            rows |= {(name, kind): each[at] for kind, each in found.items()}
        notes += [f"The categories of {outcome.name} count as 1, 2, 3 and so on."] * is_ordinal
        notes += ["Each row counts as often as its weight."] * any(line.weight for line in outcome.lines)
    caption = " ".join(dict.fromkeys([*(_MEANINGS[kind] for _, kind in rows), *notes]))
    table = table_of(fit, ("outcome", "quantity"), rows, caption, interval)
    return replace(table, cautions=(*table.cautions, *cautions))


def _refusal(outcome: Outcome) -> str:
    if any(line.at_least or line.at_most for line in outcome.lines):
        return f"'{outcome.name}' is censored, so its residuals are unknown and it has no R²"
    if (family := outcome.lines[0].distribution).outcomes and not family.ordered:
        return f"the categories of '{outcome.name}' have no order, so it has no R²"
    seen = np.ma.masked_array(outcome.observed, outcome.weights == 0)
    return "" if np.all(seen.var(axis=0) > 0) else f"'{outcome.name}' does not vary, so it has no R²"


def _as_numbers(outcome: Outcome, expected: Array) -> Array:
    """As (row, element, draw). Ordered categories' probabilities become the expected code."""
    if not outcome.lines[0].distribution.ordered:
        return expected
    return np.einsum("k,nks->ns", np.arange(1.0, expected.shape[1] + 1), expected)[:, None]


def _bayesian(prediction: Prediction, outcome: Outcome) -> list[Array]:
    """The draws, for each of the outcome's elements."""
    spreads, start = [(Spread(), Spread()) for _ in outcome.observed.T], 0
    for block in prediction.blocks(prediction.quantities[0]):
        rows, expected = slice(start, start := start + len(block)), _as_numbers(outcome, block)
        for at, (explained, residual) in enumerate(spreads):
            explained.add(expected[:, at], weights := outcome.weights[rows, at, None])
            residual.add(outcome.observed[rows, at, None] - expected[:, at], weights)
    return [explained.variance / (explained.variance + residual.variance) for explained, residual in spreads]


def _left_out(fit: Fit, outcome: Outcome, cautions: list[str]) -> list[Array]:
    require_draws(fit, "predictions that leave a row out")
    if any(line.weight for line in outcome.lines):
        raise InputError("a weighted row is not one observation")
    lines = [line for line in fit.bound.model.likelihoods if line.shown == outcome.name]
    if lags_of(fit.bound.model) or shared_category(fit.bound, lines):
        raise InputError("its rows are linked in time or by hidden categories, so one cannot be left out alone")
    if lines[0].dims[1:] or (outcome.weights.any(axis=1) != outcome.weights.all(axis=1)).any():
        raise InputError("its rows are not single, whole observations")
    rows, rng = np.flatnonzero(outcome.weights[:, 0]), generator(fit.settings.seed, f"R2 of {outcome.name}")
    predicted, k = np.empty_like(observed := outcome.observed[rows]), np.empty(len(rows))
    with np.errstate(all="ignore"):
        source, log_ratio, is_corrected = toward_posterior(fit)
        most = max(_FEWEST_DRAWS, _CELLS // len(rows))
        source, log_ratio = thinned(source, most), log_ratio[evenly_spaced(len(log_ratio), most)]
        for at, terms, expected in _terms_and_means(source, outcome, rows, rng):
            weights, k[at] = smoothed_weights(log_ratio - terms, 1.0)
            predicted[at] = (_as_numbers(outcome, expected) * np.exp(weights)[:, None]).sum(axis=-1)
    doubtful = int(np.sum(k > k_threshold(source.draw_count)))
    words = f"{doubtful:,} of {len(rows):,} values of {outcome.name} have a high Pareto k"
    if doubtful > _MOST_DOUBTFUL * len(rows):
        raise InputError(f"{words}, so the weights that leave them out cannot be trusted")
    cautions += [f"{words}, so loo_R2 may be too high"] * bool(doubtful)
    cautions += ["loo_R2 is of an uncorrected quadratic approximation. Use --method sample"] * (not is_corrected)
    return [_bootstrapped(seen, own, fit.draw_count, rng) for seen, own in zip(observed.T, predicted.T, strict=True)]


def _terms_and_means(
    fit: Fit, outcome: Outcome, rows: Array, rng: np.random.Generator
) -> Iterator[tuple[Array | slice, Array, Array]]:
    """Positions among the rows, with log p(y_i | y_-i, draw) and the mean of that.

    What belongs to a row alone, such as a study's own effect, is integrated out.
    """
    first = next(line for line in fit.bound.model.likelihoods if line.shown == outcome.name)
    if joint := joint_normal(fit.bound, first, conditional=False):
        value, mean, sd = conditionals(joint, fit.draws, outcome.weights[:, 0] > 0)
        yield slice(None), normal_log_density(value, mean, sd), mean[:, None]
        return
    bound, draws, lone, rows_of = with_rows_for_lone_levels(fit.bound, fit.draws, beside_others=True)
    model, expected = bound.model, expected_value(bound, outcome.name)
    lines = [with_fused_link(model, line) for line in model.likelihoods if line.shown == outcome.name]
    assert expected
    for at, alike in alike_rows(bound, draws, lines, private_unknowns(bound, lines, lone), rows_of[ROWS][rows]):
        means = expected.values(alike.redrawn(rng), rng)
        yield at, alike.conditional(lines), means.reshape(len(at), -1, means.shape[-1])


def _bootstrapped(observed: Array, predicted: Array, count: int, rng: np.random.Generator) -> Array:
    """1 - var(error) / var(y) under Dirichlet weights of the rows, held to -1 at the least."""
    total, error, step = Spread(), Spread(), max(1, BLOCK_CELLS // count)
    for start in range(0, len(observed), step):
        seen = observed[start : start + step, None]
        weights = rng.standard_exponential((len(seen), count))
        total.add(seen, weights)
        error.add(seen - predicted[start : start + step, None], weights)
    return np.maximum(1 - error.variance / total.variance, -1)
