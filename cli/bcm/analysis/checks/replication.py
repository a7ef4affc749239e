"""Predictive checks: the observations beside data sets simulated from the model."""

from typing import NamedTuple

import numpy as np

from bcm.analysis.checks.censoring import lifetimes
from bcm.analysis.checks.left_out import LeftOut, left_out
from bcm.analysis.panels.responses import Response, observed_values, thinned
from bcm.analysis.panels.units import Units
from bcm.analysis.prediction import predict
from bcm.analysis.prediction.quantities import draw_outcome, outcome_lines
from bcm.analysis.prediction.scenario import Scenario
from bcm.analysis.summaries.intervals import Interval
from bcm.errors import InputError
from bcm.inference.posterior import Fit, generator
from bcm.model.evaluation.evaluate import Evaluator
from bcm.model.graph.expressions import ROWS
from bcm.numerics.arrays import Array
from bcm.numerics.survival import Lifetimes

_CELLS, _FEWEST_DRAWS = 4_000_000, 100
"""Budgets: rows times draws, and the draws that are kept however many the rows."""
_MOST_REPEATS = 2000
"""A budget for the rows that weights stand for."""
FEWEST_TO_COVER = 10
"""Chosen: of fewer observations, not one is expected outside an 89% interval."""
_FEWEST_TO_BIN = 8
"""Chosen, so that a bin's share of events is more than noise."""


class Replication(NamedTuple):
    """Of one outcome, or one component of it, in the model's units."""

    units: Units
    observed: Array | None
    simulated: Array
    """As (observation, draw). Categories are codes from 1."""
    is_discrete: bool
    categories: tuple[str, ...]
    censored: Lifetimes | None
    """What is known of each observation, if some are censored."""
    left_out: LeftOut | None = None
    """Each observation's prediction from the others, where its values have an order."""
    why_not: str = ""
    """What keeps a fit from making those."""

    @property
    def is_few_valued(self) -> bool:
        """An interval then says next to nothing."""
        return bool(self.categories) or (self.is_discrete and self.simulated.max() <= 1)

    def coverage_words(self, interval: Interval) -> str:
        if not (left := self.left_out) or self.is_few_valued or len(left.observed) < FEWEST_TO_COVER:
            return ""
        words = (
            f"{left.coverage(interval):.0%} of the values of {self.units.name} lie within their own {interval} "
            f"prediction interval, each predicted from the other rows (leave-one-out). "
            f"A model that fits gives about {100 * interval.prob:g}%."
        )
        if self.is_discrete or self.censored:
            words += " A value that is censored, or that an interval's end divides, counts in part."
        if len(left.observed) < left.available:
            words += f" This is of {len(left.observed):,} of the {left.available:,}, taken at random."
        if self.caution:
            words += " The weights behind this cannot all be trusted."
        return words

    @property
    def caution(self) -> str:
        if not (left := self.left_out):
            return ""
        if not left.is_corrected:
            return f"the check of {self.units.name} is of an uncorrected quadratic approximation. Use --method sample"
        if not (count := left.is_doubtful.sum()):
            return ""
        return (
            f"{count:,} of {len(left.observed):,} values of {self.units.name} have a high Pareto k: the weights that "
            "leave them out cannot be trusted, and their predictions may lie too near them"
        )


def replicate(fit: Fit, response: Response) -> list[Replication]:
    """`response` is of the model as written. Imputed cells take part as predictors, and are not checked."""
    bound = fit.problem.unimputed
    first, *_ = factors = outcome_lines(bound.model, response.name)
    rows = bound.size(ROWS) if ROWS in first.value.dims else 1
    drawn_from = fit if fit.is_prior else predict.sim(fit, Scenario(), [response.name]).fit  # a mode is repeated
    most = max(_FEWEST_DRAWS, _CELLS // (rows * len(response.units)))
    prediction = predict.sim(thinned(drawn_from, most), Scenario(), [response.name])
    simulated = np.concatenate(list(prediction.blocks(prediction.quantities[0])))
    observed, units = observed_values(bound, factors), response.units
    if response.categories:
        simulated = 1.0 + simulated.argmax(axis=1, keepdims=True)
    if first.distribution.discrete and simulated.shape[1] == 1:
        units = [Units(response.name)]
    if ROWS not in first.value.dims and simulated.shape[1] > 1:  # a plain vector: its elements are the observations
        simulated, units = simulated.swapaxes(0, 1), [Units(response.name)]
        observed = None if observed is None else observed.T
    labels = response.categories
    is_tallied = response.weights is not None and first.value.dims == (ROWS,) and not (response.weights % 1).any()
    known, found = None, []
    if observed is not None and response.censoring is not None and response.censoring.any():
        known = lifetimes(bound, factors, observed.ravel())
    for element, each in enumerate(units):
        present = slice(None) if observed is None else _present(observed[:, element], response.weights)
        seen = None if observed is None else observed[present, element]
        own = known and known.among(np.arange(len(simulated))[present] * len(units) + element)
        drawn = _one_by_one(prediction.fit, response.name, present) if is_tallied else simulated[present, element]
        found.append(Replication(each, seen, drawn, first.distribution.discrete, labels, own))
    if fit.is_prior or observed is None or labels:
        return found
    if response.weights is not None:
        return [each._replace(why_not="a weighted row is not one observation") for each in found]
    try:
        parts = left_out(fit, response.name)
    except InputError as refusal:
        return [each._replace(why_not=refusal.reason) for each in found]
    is_one_vector = len(parts) != len(found)  # whose elements can only be left out together
    return found if is_one_vector else [each._replace(left_out=own) for each, own in zip(found, parts, strict=True)]


def _one_by_one(fit: Fit, outcome: str, rows: Array | slice) -> Array:
    """Whole weights count observations, and each of those has noise of its own."""
    lines, rng = outcome_lines(fit.bound.model, outcome), generator(fit.settings.seed, "tallies")
    return draw_outcome(lines, fit.draw_count, Evaluator(fit.bound, fit.draws).at(rows), rng)


def _present(observed: Array, weights: Array | None) -> Array:
    """The positions of the observations, each repeated in proportion to its weight."""
    present = np.flatnonzero(~np.isnan(observed))
    if weights is None:
        return present
    totals = np.cumsum(weights[present])
    count = max(len(present), min(round(totals[-1]), _MOST_REPEATS))
    return present[np.searchsorted(totals, (np.arange(count) + 0.5) * totals[-1] / count)]


def binned_shares(x: Array, events: Array, most: int, weights: Array | None = None) -> tuple[Array, Array, Array]:
    """The mean of `x`, the share of events and the number of rows, for each value of `x` or in `most` bins."""
    distinct, bins = np.unique(x, return_inverse=True)
    if len(distinct) > most:
        edges = np.quantile(x, np.linspace(0, 1, min(most, max(2, len(x) // _FEWEST_TO_BIN)) + 1)[1:-1])
        bins = np.unique(np.searchsorted(edges, x), return_inverse=True)[1]
    weights = np.ones(len(x)) if weights is None else weights
    counts = np.bincount(bins, weights)
    return np.bincount(bins, x * weights) / counts, np.bincount(bins, events * weights) / counts, counts
