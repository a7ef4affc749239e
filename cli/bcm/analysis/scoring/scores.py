"""Each observation's out-of-sample score under one fit, by PSIS or WAIC."""

import math
from collections.abc import Collection, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from bcm.analysis.scoring.along_time import Given, given_rows, one_step_ahead
from bcm.analysis.scoring.correlated_rows import conditionals, is_joint_over_rows, joint_normal
from bcm.analysis.scoring.lone_levels import with_rows_for_lone_levels
from bcm.analysis.scoring.outcomes import scored_outcomes, several_outcomes
from bcm.analysis.scoring.private_unknowns import integrated_terms, private_unknowns
from bcm.analysis.scoring.programs import program_terms, program_weights
from bcm.analysis.scoring.shared_categories import left_out_cells, shared_category, without_row_weights
from bcm.analysis.summaries.precis import require_spread
from bcm.engines.threads import map_in_threads
from bcm.errors import InputError
from bcm.inference.posterior import Fit
from bcm.inference.programs.fitted import LOG_LIKELIHOOD, ProgramFit
from bcm.inference.reweighting import toward_posterior
from bcm.model.binding.bound import Bound
from bcm.model.distributions.continuous import normal_log_density
from bcm.model.evaluation.density import log_terms
from bcm.model.evaluation.evaluate import BLOCK_CELLS, Evaluator
from bcm.model.functions.elementwise import is_missing
from bcm.model.graph.expressions import ROWS, Codes, Expr
from bcm.model.graph.latent import frozen
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Factor
from bcm.model.graph.restating import with_fused_link
from bcm.numerics.arrays import Array
from bcm.numerics.special import log_sum_exp
from bcm.numerics.weights import k_threshold, smoothed_weights
from bcm.progress import progress_bar

UNCORRECTED = "the score is that of the quadratic approximation, uncorrected. Use --method sample"
FEWEST_DRAWS = 100
_MOST_ROWS_ALL_SMOOTHED = 5000
_MILD_RATIO = math.e
"""Chosen: among more rows than that, one whose ratios are all under this multiple of their mean is not smoothed."""


class Observations(NamedTuple):
    """What a fit is scored on."""

    outcome: str
    factors: list[Factor]
    counted: Array
    """Which of the outcome's cells."""
    values: Array
    rows: Array
    """Numbers in the source table."""
    source_rows: int | None
    conditional: bool = False
    """Given the fitted values of what belongs to each row alone, as rethinking has it."""
    given: Given = ""
    is_narrowed: bool = False
    """Some of the rows that it could be scored on are left out."""
    is_one_fold: bool = False
    """The counted cells are held out together."""

    @property
    def lines(self) -> dict[str, list[Factor]]:
        """Those of each outcome, since several may be scored together."""
        return {f.shown: [line for line in self.factors if line.shown == f.shown] for f in self.factors}


class Scores(NamedTuple):
    """For each observation."""

    elpd: Array
    penalty: Array
    pareto_k: Array | None = None
    cautions: tuple[str, ...] = ()
    k_limit: float = math.inf
    is_corrected: bool = True
    """False for PSIS of a quadratic approximation that was not reweighted to the posterior."""

    def at(self, chosen: Array) -> "Scores":
        pareto_k = None if self.pareto_k is None else self.pareto_k[chosen]
        return self._replace(elpd=self.elpd[chosen], penalty=self.penalty[chosen], pareto_k=pareto_k)

    @property
    def has_bad_k(self) -> Array:
        assert self.pareto_k is not None
        return self.pareto_k > self.k_limit


def observations(fit: Fit, outcome: str | None = None, conditional: bool = False) -> Observations:
    if isinstance(fit, ProgramFit):
        return _of_program(fit, outcome)
    names = scored_outcomes(fit.bound, outcome)
    first, *others = parts = [_of_outcome(fit.bound, name, conditional) for name in names]
    if not others:
        return first
    if any((each.counted != first.counted).any() for each in others):
        raise several_outcomes(names)
    return first._replace(
        outcome=f"c({', '.join(names)})",
        factors=[line for each in parts for line in each.factors],
        values=np.hstack([each.values for each in parts]),
    )


def _of_outcome(bound: Bound, name: str, conditional: bool) -> Observations:
    model, factors = bound.model, _lines_of(bound.model, [name])
    value = frozen(model.nodes, factors[0].value)
    dims = value.dims if is_joint_over_rows(factors[0]) else factors[0].dims
    masks = [np.broadcast_to(bound.holds(f.where), bound.shape(dims)) for f in factors]
    counted = np.any(masks, axis=0).reshape(-1)
    values = bound.value(value.operands[0] if isinstance(value, Codes) else value).reshape(len(counted), -1)
    counted &= ~is_missing(values).any(axis=1)
    rows = bound.source_rows if dims == (ROWS,) else np.arange(1, len(counted) + 1)
    found = Observations(name, factors, counted, values[counted], rows[counted], bound.table.row_count, conditional)
    return found._replace(given=given_rows(bound, factors))


def _of_program(fit: ProgramFit, outcome: str | None) -> Observations:
    """Its values are NaN if it cannot be told what they are."""
    count = len(program_terms(fit))
    name, values, _ = fit.scored or (LOG_LIKELIHOOD, np.full((count, 1), np.nan), False)
    if outcome not in (None, name):
        raise InputError(f"a Stan program is scored by its {LOG_LIKELIHOOD}, which is not known to be of '{outcome}'")
    return Observations(name, [], np.ones(count, dtype=bool), values, np.arange(1, count + 1), None)


def log_likelihoods(fit: Fit, observed: Observations) -> Iterator[Array]:
    """As (observation, draw), a block at a time."""
    done = 0
    with progress_bar("Scoring") as progress:
        for terms in _terms(fit, observed):
            yield terms
            progress((done := done + len(terms)) / len(observed.rows))


def _terms(fit: Fit, observed: Observations) -> Iterator[Array]:
    if isinstance(fit, ProgramFit):
        terms = program_terms(fit)
        yield from np.array_split(terms, 1 + terms.size // max(BLOCK_CELLS, 2 * fit.draw_count))
        return
    if joint := joint_normal(fit.bound, observed.factors[0], observed.conditional):
        yield normal_log_density(*conditionals(joint, fit.draws, observed.counted))
        return
    if not observed.conditional:
        if ahead := one_step_ahead(fit.bound, fit.draws, observed.factors, observed.counted):
            yield from ahead
            return
        if category := shared_category(fit.bound, observed.factors):
            together = observed.counted if observed.is_one_fold else None
            parts = left_out_cells(fit.bound, fit.draws, observed.factors, category, together)
            scores = np.hstack([part.scores[observed.counted] for part in parts])
            yield from np.array_split(scores, 1 + scores.size // BLOCK_CELLS // 8)
            return
        bound, weights = without_row_weights(fit.bound, observed.factors)
        bound, draws, lone, rows_of = with_rows_for_lone_levels(bound, fit.draws)
        factors = observed.factors if bound is fit.bound else _lines_of(bound.model, observed.lines)
        if unknowns := private_unknowns(bound, factors, lone):
            rows = rows_of[observed.factors[0].dims[0]][observed.counted]
            yield from integrated_terms(bound, draws, factors, unknowns, rows, weights)
            return
    start = 0
    for block in Evaluator(fit.bound, fit.draws).blocks(observed.factors[0].dims):
        first, *others = (log_terms(factor, block) for factor in observed.factors)
        terms = sum(others, first).reshape(-1, fit.draw_count)
        counted, start = observed.counted[start : start + len(terms)], start + len(terms)
        if counted.any():
            yield terms if counted.all() else terms[counted]


def _lines_of(model: Model, outcomes: Collection[str]) -> list[Factor]:
    return [with_fused_link(model, factor) for factor in model.likelihoods if factor.shown in outcomes]


def require_draws(fit: Fit, purpose: str) -> None:
    require_spread(fit, purpose)
    if fit.draw_count < FEWEST_DRAWS:
        raise InputError(f"{purpose} need {FEWEST_DRAWS} draws or more, not {fit.draw_count}", "raise --draws.")


def score(fit: Fit, observed: Observations, criterion: str) -> Scores:
    require_draws(fit, "scores")
    with np.errstate(all="ignore"):
        return _waic(fit, observed) if criterion == "waic" else _psis(observed, *_reweighted(fit))


def _reweighted(fit: Fit) -> tuple[Fit, Array, bool]:
    return program_weights(fit) if isinstance(fit, ProgramFit) else toward_posterior(fit)


def _waic(fit: Fit, observed: Observations) -> Scores:
    parts = [(log_sum_exp(terms), terms.var(axis=1, ddof=1)) for terms in log_likelihoods(fit, observed)]
    totals, penalty = map(np.concatenate, zip(*parts, strict=True))
    return Scores(totals - math.log(fit.draw_count) - penalty, penalty)


def uncorrected_score(fit: Fit, observed: Observations) -> Scores:
    """PSIS of a quadratic approximation, as if it were the posterior."""
    with np.errstate(all="ignore"):
        return _psis(observed, fit, np.zeros(fit.draw_count), is_corrected=False)


def _psis(observed: Observations, fit: Fit, log_ratio: Array, is_corrected: bool) -> Scores:
    """Vehtari, Gelman and Gabry (2017), with the correction of Magnusson et al. (2019) for approximate draws."""
    posterior = smoothed_weights(log_ratio[None], 1.0)[0]
    mild = _MILD_RATIO if len(observed.rows) > _MOST_ROWS_ALL_SMOOTHED else 0
    ess = [bulk for bulk, _, _ in fit.convergence.values() if bulk > 0]
    efficiency = float(np.clip(np.median(ess) / fit.draw_count, 0.05, 1)) if ess else 1.0
    parts = []
    unsmoothed = partial(_unsmoothed, posterior=np.exp(posterior[0]))
    for terms, lppd, elpd, largest in map_in_threads(unsmoothed, log_likelihoods(fit, observed)):
        k = np.full(len(terms), np.nan)
        if (rough := ~(largest < mild)).any():
            terms = terms[rough]
            if fit.log_proposal is None:
                weights, k[rough] = smoothed_weights(log_ratio - terms, efficiency)
            else:  # smoothed apart from the correction, so that k speaks of the row's influence alone
                weights, k[rough] = smoothed_weights(-terms, efficiency)
                weights += posterior
            elpd[rough] = log_sum_exp(weights + terms) - log_sum_exp(weights)
        parts.append((elpd, lppd - elpd, k))
    elpd, penalty, k = map(np.concatenate, zip(*parts, strict=True))
    if observed.factors:  # which a Stan program has not
        k = np.where(_sets_a_limit(fit, observed), np.fmax(k, 1), k)
    return Scores(elpd, penalty, k, (UNCORRECTED,) * (not is_corrected), k_threshold(fit.draw_count), is_corrected)


@np.errstate(all="ignore")
def _unsmoothed(terms: Array, posterior: Array) -> tuple[Array, Array, Array, Array]:
    """The terms, each row's log E[p] and -log E[1 / p], and its largest 1 / p as a multiple of the mean."""
    peak = np.nan_to_num(terms.max(axis=1), nan=0, posinf=0, neginf=0)
    scaled = terms - peak[:, None]
    mean = np.exp(scaled, out=scaled) @ posterior
    mean_ratio = np.reciprocal(scaled, out=scaled) @ posterior
    return terms, peak + np.log(mean), peak - np.log(mean_ratio), scaled.max(axis=1) / mean_ratio


def _sets_a_limit(fit: Fit, observed: Observations) -> Array:
    """Without the largest y, `top` in `dunif(0, top)` could be where no draw is, which no weights can make up for."""
    found = np.zeros(observed.counted.shape, dtype=bool)
    hidden = {each.name for each in fit.bound.model.hidden}  # which are summed over, wherever their draws are
    for line in observed.factors:
        for limit in (
            each
            for each in (*line.own_limits, line.lower, line.upper)
            if each and fit.bound.model.parameters_of(each) - hidden
        ):
            if len(line.value.dims) == 1:
                found[_nearest_cells(fit, line, limit)] = True
    return found[observed.counted]


def _nearest_cells(fit: Fit, line: Factor, limit: Expr) -> Array:
    """For each draw, which of the line's cells lies nearest to the limit."""
    nearest, least, start = np.zeros(fit.draw_count, np.intp), np.full(fit.draw_count, np.inf), 0
    for block in Evaluator(fit.bound, fit.draws).blocks(line.value.dims):
        gaps = np.abs(block(line.value) - block(limit))
        if line.where:
            gaps = np.where(block(line.where) != 0, gaps, np.inf)
        nearest = np.where(gaps.min(axis=0) < least, start + gaps.argmin(axis=0), nearest)
        least, start = np.fmin(least, gaps.min(axis=0)), start + len(gaps)
    return nearest
