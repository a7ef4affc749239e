"""Scoring observations by fits that did not see them: k-fold cross-validation, and exact refits."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bcm.analysis.compare import Entry
from bcm.analysis.scores import _posterior_over_proposal, log_likelihoods, observations
from bcm.errors import BcmError, InputError, counted, listing
from bcm.inference.fit import Fit
from bcm.model.arguments import Array
from bcm.model.held_out import require_separable, split, unseen_levels
from bcm.model.special import log_sum_exp
from bcm.workflow.executor import Executor
from bcm.workflow.executor_piece import reason
from bcm.workflow.recipes import Recipe, fit_quietly, from_recipe, recipe, seed_for

_FEWEST_EFFECTIVE_DRAWS = 5


class HeldOut(NamedTuple):
    elpd: Array
    """NaN for an observation that was not held out, or whose fit failed."""
    cautions: tuple[str, ...]
    doubts: tuple[str, ...]


def held_out_scores(
    plans: Sequence[tuple[Entry, list[Array]]], relearn: bool, executor: Executor, label: str
) -> list[HeldOut]:
    """Each entry comes with its folds, which hold positions among its observations."""
    batches, notes = [], []
    for (name, fit, observed), folds in plans:
        cells = [np.flatnonzero(observed.counted)[fold] for fold in folds]
        if folds:
            require_separable(observed.factors)
        try:
            unseen = {
                index
                for held in cells
                for index in unseen_levels(fit.bound, observed.factors, _marks(observed.counted, held))
            }
        except InputError as error:
            raise InputError(f"{name}: {error.message}", error.hint) from None
        note = f"some levels of {listing(sorted(unseen))} are held out whole, and so are predicted from their prior"
        notes.append([note] * bool(unseen))
        shared = recipe(fit.settings, fit.problem) | {"outcome": observed.outcome, "relearn": relearn}
        batches.append((shared, cells))
    chains = min(each.fit.chain_count for each, _ in plans)
    outcomes = executor.run_batches(_score_fold, batches, label, chains)
    failures = [each for batch in outcomes for each in batch if isinstance(each, BcmError)]
    if relearn and len(failures) == sum(map(len, outcomes)):
        raise type(failures[0])(f"every fold failed, the first since {failures[0]}")
    return [_gathered(*plan, found, note) for plan, found, note in zip(plans, outcomes, notes, strict=True)]


def _gathered(entry: Entry, folds: list[Array], outcomes: list[Any], cautions: list[str]) -> HeldOut:
    rows, doubts = entry.observed.rows, list[str]()
    elpd, effective = np.full((2, len(rows)), np.nan)
    reports: dict[str, list[str]] = {"failed": [], "are in doubt": [], "have a caution": []}
    for fold, outcome in zip(folds, outcomes, strict=True):
        without = f"without row{'s' * (len(fold) > 1)} {listing(rows[fold].tolist(), most=3)}"
        if isinstance(outcome, BcmError):
            reports["failed"].append(f"{without}, {reason(outcome)}")
            continue
        elpd[fold], effective[fold] = outcome["elpd"], outcome["effective"]
        reports["are in doubt"] += [f"{without}, {text}" for text in outcome["doubts"][:1]]
        reports["have a caution"] += [f"{without}, {text}" for text in outcome["cautions"][:1]]
    for kind, found in reports.items():
        if found:
            report = f"{len(found):,} of {counted(len(folds), 'refit')} {kind}: {found[0]}"
            (cautions if kind == "have a caution" else doubts).append(report)
    for words, chosen in (
        ("has no chance at all once held out", np.isneginf(elpd)),
        ("is so unexpected that its score rests on a few draws. Raise --draws", effective < _FEWEST_EFFECTIVE_DRAWS),
    ):
        if chosen.any():
            cautions.append(f"{'each of rows' if chosen.sum() > 1 else 'row'} {listing(rows[chosen].tolist())} {words}")
    return HeldOut(elpd, tuple(cautions), tuple(doubts))


def _score_fold(given: Recipe, cells: Array) -> dict[str, Any]:
    problem, settings = from_recipe(given)
    settings = replace(settings, seed=seed_for(settings.seed, f"without {cells[0]}"))
    observed = observations(Fit(problem, settings, {}), given["outcome"])
    training, testing, held = split(problem, observed.factors, _marks(observed.counted, cells), given["relearn"])
    fit = fit_quietly(training, settings)
    tested = replace(fit, problem=testing)
    parts = []
    with np.errstate(all="ignore"):
        log_weights, cautions = _posterior_over_proposal(fit)
        for terms in log_likelihoods(tested, observations(tested, given["outcome"])._replace(counted=held)):
            weighted = np.nan_to_num(terms + log_weights, nan=-np.inf, neginf=-np.inf)
            total = log_sum_exp(weighted)
            parts.append((total - log_sum_exp(log_weights[None]), np.exp(2 * total - log_sum_exp(2 * weighted))))
    elpd, effective = map(np.concatenate, zip(*parts, strict=True))
    return {"elpd": elpd, "effective": effective, "doubts": fit.doubts, "cautions": cautions}


def _marks(like: Array, cells: Array) -> Array:
    marks = np.zeros(len(like), bool)
    marks[cells] = True
    return marks
