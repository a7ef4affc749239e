"""Each observation beside its prediction from all the others, p(y_i | y_-i).

A prediction that has seen its own observation lies too near it. So each row's draws are resampled by the weights
of PSIS (Vehtari, Gelman and Gabry 2017), after what belongs to that row alone has been drawn again without it.
"""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bcm.analysis.checks.censoring import censoring_signs, upper_ends
from bcm.analysis.prediction.quantities import draw_outcome
from bcm.analysis.scoring.correlated_rows import conditionals, joint_normal
from bcm.analysis.scoring.lone_levels import with_rows_for_lone_levels
from bcm.analysis.scoring.private_unknowns import alike_rows, private_unknowns
from bcm.analysis.scoring.scores import FEWEST_DRAWS, Observations, observations, require_draws
from bcm.analysis.scoring.shared_categories import left_out_cells, shared_category
from bcm.analysis.summaries.intervals import Interval
from bcm.inference.posterior import Fit, generator
from bcm.inference.reweighting import toward_posterior
from bcm.model.binding.bound import Bound
from bcm.model.distributions.continuous import normal_log_density
from bcm.model.evaluation.density import log_terms
from bcm.model.evaluation.evaluate import Draws, Evaluator
from bcm.model.evaluation.simulate import complete_draws
from bcm.model.graph.expressions import ROWS
from bcm.model.graph.latent import frozen
from bcm.model.graph.nodes import Factor, Parameter
from bcm.numerics.arrays import Array
from bcm.numerics.markov import drawn_in_proportion
from bcm.numerics.weights import k_threshold, smoothed_weights

_MOST_ROWS = 2000
"""A budget. So many, taken at random, give a coverage of 89% a standard error of 0.7 points."""
_CELLS = 2_000_000
"""A budget of rows times draws, which leaves the most rows 1,000 draws."""
_BATCH_CELLS = 4_000_000
"""A budget of all the fit's rows times the draws that are worked on at once."""


class LeftOut(NamedTuple):
    """Of one component of an outcome. Categories are codes from 1."""

    observed: Array
    predicted: Array
    """As (observation, draw). A row's draws are in the order of the fit's, and some are repeated."""
    censoring: Array
    """1 where the true value is the observed one or more, -1 where it is that or less, and otherwise 0."""
    is_doubtful: Array
    """Where the Pareto k says that the weights cannot be trusted."""
    is_corrected: bool
    """False where the draws are a quadratic approximation's, and could not be reweighted to the posterior."""
    available: int
    """The number of observations, of which these may be a sample."""
    up_to: Array | float = np.inf
    """As (observation, 1), the most that a value censored on the right can be."""

    def ranks(self) -> tuple[Array, Array]:
        """The least and the most that each observation's rank among its draws can be, as a share: its PIT.

        Ties are broken at random, and a censored value may have any rank beyond its limit. If the model is right that
        rank is uniform (Czado, Gneiting and Held 2009), for discrete outcomes too.
        """
        draws, seen, count = self.predicted, self.observed[:, None], self.predicted.shape[1] + 1
        low = np.where(self.censoring < 0, 0, (draws < seen).sum(axis=1) / count)
        return low, ((draws <= np.where(self.censoring[:, None] > 0, self.up_to, seen)).sum(axis=1) + 1) / count

    def inside(self, interval: Interval) -> Array:
        """For each observation, the chance that its rank is within the interval."""
        draws, (low, high), ranks = self.predicted, self.ranks(), self.predicted.shape[1] + 1
        start = np.full(len(draws), (1 - interval.prob) / 2)
        if interval.kind == "hdi":
            start = (draws < interval.summarise(draws)[:, 2:3]).sum(axis=1) / ranks
        return np.maximum(np.minimum(high, start + interval.prob) - np.maximum(low, start), 0) / (high - low)

    def coverage(self, interval: Interval) -> float:
        return float(self.inside(interval).mean())


def left_out(fit: Fit, outcome: str) -> list[LeftOut]:
    """One for each of the outcome's components."""
    require_draws(fit, "predictions that leave a row out")
    observed, rng = observations(fit, outcome), generator(fit.settings.seed, f"left out {outcome}")
    available = np.flatnonzero(observed.counted)
    cells = np.sort(rng.permutation(available)[:_MOST_ROWS])
    with np.errstate(all="ignore"):
        fit, log_ratio, is_corrected = toward_posterior(fit)
        kept = np.linspace(0, fit.draw_count - 1, min(fit.draw_count, _CELLS // len(cells))).astype(int)
        terms = np.empty((len(cells), len(kept)))
        simulated = np.empty((len(cells), observed.values.shape[1], len(kept)))
        step = _batch_size(fit, len(kept))
        for batch in (slice(start, start + step) for start in range(0, len(kept), step)):
            draws = {name: values[..., kept[batch]] for name, values in fit.draws.items()}
            for at, own, drawn in _terms_and_draws(fit.bound, draws, observed, cells, rng):
                terms[at, batch], simulated[at, :, batch] = own, drawn.reshape(len(own), -1, len(kept[batch]))
        weights, k = smoothed_weights(log_ratio[kept] - terms, 1.0)
    predicted = np.take_along_axis(simulated, _resampled(weights, rng)[:, None], axis=-1)

    lines, bound = observed.factors, fit.bound
    values = bound.value(frozen(bound.model.nodes, lines[0].value)).reshape(len(observed.counted), -1)[cells]
    censoring, is_doubtful = censoring_signs(bound, lines)[cells], k > k_threshold(len(kept))
    up_to = upper_ends(bound, lines)[cells]
    width = math.prod(fit.bound.shape(lines[0].dims[1:])) if lines[0].dims[:1] == (ROWS,) else 1
    found = []
    for column, component in itertools.product(range(width), range(values.shape[1])):
        own, count = cells % width == column, int(np.sum(available % width == column))
        seen, drawn = values[own, component], predicted[own, component]
        found.append(LeftOut(seen, drawn, censoring[own], is_doubtful[own], is_corrected, count, up_to[own, None]))
    return found


def _batch_size(fit: Fit, draws: int) -> int:
    """Of nearly equal batches of the draws, since a group's effects may be copied for each of its rows."""
    is_grouped = any(dim.kind == "levels" for each in fit.bound.model.parameters for dim in each.dims)
    batches = math.ceil(is_grouped * (fit.bound.table.row_count or 0) * draws / _BATCH_CELLS)
    return math.ceil(draws / max(1, min(batches, draws // FEWEST_DRAWS)))


def _terms_and_draws(
    bound: Bound, draws: Draws, observed: Observations, cells: Array, rng: np.random.Generator
) -> Iterator[tuple[Array | slice, Array, Array]]:
    """Positions among the cells, with log p(y_i | y_-i, draw) and a value simulated from that, for each draw."""
    if joint := joint_normal(bound, observed.factors[0], conditional=False):
        chosen = np.isin(np.arange(len(observed.counted)), cells)
        value, mean, sd = conditionals(joint, draws, chosen)
        yield slice(None), normal_log_density(value, mean, sd), rng.normal(mean, sd)
        return
    if category := shared_category(bound, observed.factors):
        yield slice(None), *_given_the_others(bound, draws, observed.factors, category, cells, rng)
        return
    bound, draws, lone, rows_of = with_rows_for_lone_levels(bound, draws, beside_others=True)
    lines = [line for line in bound.model.likelihoods if line.shown == observed.outcome]
    count = Evaluator(bound, draws).draw_count
    if lines[0].dims == (ROWS,):
        cells = rows_of[observed.factors[0].dims[0]][cells]
        for at, rows in alike_rows(bound, draws, lines, private_unknowns(bound, lines, lone), cells):
            yield at, rows.conditional(lines), draw_outcome(lines, count, rows.redrawn(rng), rng)
        return
    whole = Evaluator(bound, draws)
    terms = np.sum([log_terms(line, whole) for line in lines], axis=0).reshape(-1, count)
    yield slice(None), terms[cells], draw_outcome(lines, count, whole, rng).reshape(len(terms), -1)[cells]


def _given_the_others(
    bound: Bound, draws: Draws, lines: list[Factor], category: Parameter, cells: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Each cell's category is drawn given the other cells that share it."""
    terms, simulated = [], []
    own = [each.name for each in private_unknowns(bound, lines, {}) if each.name in bound.model.priors]
    for part in left_out_cells(bound, draws, lines, category):
        count, options = part.log_terms.shape[-1], []
        for given in part.given:
            known = {name: values for name, values in given.draws.items() if name not in own}
            drawn = draw_outcome(lines, count, Evaluator(bound, complete_draws(bound, known, rng, count)), rng)
            options.append(drawn.reshape(len(part.log_terms), -1, count)[cells])
        picked = drawn_in_proportion(np.exp(part.log_chances[cells]), rng)
        terms.append(part.scores[cells])
        simulated.append(np.take_along_axis(np.array(options), picked[None, :, None], axis=0)[0])
    return np.hstack(terms), np.concatenate(simulated, axis=-1)


def _resampled(log_weights: Array, rng: np.random.Generator) -> Array:
    """For each row, the positions of as many equally weighted draws, by systematic resampling."""
    count, totals = log_weights.shape[1], np.exp(log_weights).cumsum(axis=1)
    return np.array([np.searchsorted(row, row[-1] * (np.arange(count) + rng.random()) / count) for row in totals])
