"""Scoring observations by fits that did not see them: k-fold cross-validation, and exact refits."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bcm.analysis.scoring.compare import Entry
from bcm.analysis.scoring.correlated_rows import joint_normal
from bcm.analysis.scoring.scores import Observations, log_likelihoods, observations
from bcm.analysis.scoring.shared_categories import shared_category
from bcm.errors import BcmError, InputError, counted, listing
from bcm.inference.posterior import Fit
from bcm.inference.reweighting import toward_posterior
from bcm.model.binding.held_out import require_separable, split, unseen_levels
from bcm.model.distributions.markov import CHAIN
from bcm.numerics.arrays import Array
from bcm.numerics.special import log_sum_exp
from bcm.numerics.weights import effective_size
from bcm.workflow.fitting import fit_problem
from bcm.workflow.holding_out_later import score_later
from bcm.workflow.parallel.executor import Executor
from bcm.workflow.parallel.recipes import Recipe, from_recipe, recipe, seed_for

_FEWEST_EFFECTIVE_DRAWS = 5
"""Chosen: a log mean of n effective draws errs by about 1 / sqrt(n), so with fewer by a deviance of about 1."""


class HeldOut(NamedTuple):
    """The refits of one model."""

    rows: Array
    folds: list[Array]
    outcomes: list[Any]
    notes: list[str]

    @property
    def can_be_corrected(self) -> bool:
        """False if some quadratic approximation is too poor to be reweighted."""
        return all(each["is_corrected"] for each in self.outcomes if not isinstance(each, BcmError))

    def scores(self, corrected: bool) -> tuple[Array, tuple[str, ...], tuple[str, ...]]:
        """With cautions and doubts. NaN for an observation that was not held out, or whose fit failed."""
        elpd, effective = found = np.full((2, len(self.rows)), np.nan)
        reports: dict[str, list[str]] = {"failed": [], "cannot be trusted": []}
        for fold, outcome in zip(self.folds, self.outcomes, strict=True):
            without = f"without {_rows(self.rows[fold])}"
            if isinstance(outcome, BcmError):
                reports["failed"].append(f"{without}, {outcome.reason}")
            else:
                found[:, fold] = outcome["corrected" if corrected else "plain"]
                reports["cannot be trusted"] += [f"{without}, {text}" for text in outcome["doubts"][:1]]
        total = counted(len(self.folds), "refit")
        doubts = [f"{len(each):,} of {total} {kind}: {each[0]}" for kind, each in reports.items() if each]
        unlikely = {
            "no draw gives any chance to held-out {}": np.isneginf(elpd),
            "only a few draws give much chance to held-out {}. Raise --draws": effective < _FEWEST_EFFECTIVE_DRAWS,
        }
        cautions = [words.format(_rows(self.rows[chosen])) for words, chosen in unlikely.items() if chosen.any()]
        return elpd, (*self.notes, *cautions), tuple(doubts)


def refit_without(
    plans: Sequence[tuple[Entry, list[Array]]],
    relearn: bool,
    executor: Executor,
    label: str,
    times: Sequence[Array] = (),
) -> list[HeldOut]:
    """Each entry comes with its folds, which hold positions among its observations.

    With `times`, one for each row of each entry, an observation is predicted from the earlier ones alone.
    """
    batches, notes = list[tuple[Recipe, list[Array]]](), []
    for (name, fit, observed), folds in plans:
        cells = [np.flatnonzero(observed.counted)[fold] for fold in folds]
        for lines in observed.lines.values() if folds else ():
            require_separable(fit.problem.model, lines)
        try:
            unseen = {
                index
                for held in cells
                for index in unseen_levels(fit.bound, observed.factors, _marks(observed.counted, held))
            }
        except InputError as error:
            raise error.about(name) from None
        note = f"some levels of {listing(sorted(unseen))} are held out whole, and so are predicted from their prior"
        notes.append([note] * bool(unseen and not times))
        shared = recipe(fit.settings, fit.problem) | {"outcome": observed.outcome, "relearn": relearn}
        batches.append((shared | ({"times": times[len(batches)].tolist()} if times else {}), cells))
    chains = min(each.fit.chain_count for each, _ in plans)
    outcomes = executor.run_batches(score_later if times else _score_fold, batches, label, chains)
    failures = [each for batch in outcomes for each in batch if isinstance(each, BcmError)]
    if relearn and len(failures) == sum(map(len, outcomes)):
        raise type(failures[0])(f"every fold failed, the first since {failures[0]}")
    return [
        HeldOut(each.observed.rows, folds, *rest) for (each, folds), *rest in zip(plans, outcomes, notes, strict=True)
    ]


def _rows(numbers: Array) -> str:
    return f"row{'s' * (len(numbers) > 1)} {listing(numbers.tolist(), most=4)}"


def _score_fold(given: Recipe, cells: Array) -> dict[str, Any]:
    problem, settings = from_recipe(given)
    settings = replace(settings, seed=seed_for(settings.seed, f"without {cells[0]}"))
    observed = observations(Fit(problem, settings, {}), given["outcome"])
    training, testing, held = split(problem, observed.factors, _marks(observed.counted, cells), given["relearn"])
    fit = fit_problem(training, settings)
    # A row's private unknowns are integrated out, for less noise. But among the held-out rows alone, a level might
    # seem private that is not; and integrating a process out would condition it on the other held-out rows.
    as_drawn = len(held) < len(observed.counted) or bool(joint_normal(testing.bound, observed.factors[0], False))
    # So would summing over a level's category. A chain's rows see the earlier steps, as those with a lag do.
    category = shared_category(testing.bound, observed.factors)
    as_drawn |= bool(category and testing.model.priors[category.name].distribution is not CHAIN)
    scored = observations(replace(fit, problem=testing), given["outcome"], as_drawn)
    scored = scored._replace(counted=held, is_one_fold=True)
    with np.errstate(all="ignore"):
        reweighted, log_weights, is_corrected = toward_posterior(fit)
        corrected = plain = _predictive(replace(reweighted, problem=testing), scored, log_weights)
        if log_weights.any():
            plain = _predictive(replace(fit, problem=testing), scored, np.zeros(fit.draw_count))
    return {"corrected": corrected, "plain": plain, "doubts": fit.doubts, "is_corrected": is_corrected}


def _predictive(fit: Fit, scored: Observations, log_weights: Array) -> Array:
    """Each observation's log predictive density, and the effective number of draws behind that."""
    parts = []
    for terms in log_likelihoods(fit, scored):
        weighted = np.nan_to_num(terms + log_weights, nan=-np.inf, neginf=-np.inf)
        parts.append([log_sum_exp(weighted) - log_sum_exp(log_weights), effective_size(weighted)])
    return np.hstack(parts)


def _marks(like: Array, cells: Array) -> Array:
    marks = np.zeros(len(like), bool)
    marks[cells] = True
    return marks
