"""One model under every combination of some constants."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bcm.analysis.result import Result
from bcm.analysis.scoring import compare as ranking
from bcm.analysis.scoring.same_rows import aligned
from bcm.analysis.scoring.scores import FEWEST_DRAWS, Scores, score, uncorrected_score
from bcm.errors import BcmError, InputError
from bcm.inference.posterior import Fit
from bcm.model.binding.levels import number_in
from bcm.model.problem import prepare
from bcm.numerics.arrays import Array
from bcm.workflow.fitting import fit_problem
from bcm.workflow.opening import Specs
from bcm.workflow.parallel.executor import Executor
from bcm.workflow.parallel.recipes import Recipe, from_recipe, recipe

MOST_COMBINATIONS = 10_000
"""A chosen budget: each is a fit, and its problem is held in memory."""


def sweep(
    spec: Specs, values: Mapping[str, Sequence[str]], executor: Executor, criterion: str, outcome: str | None
) -> Result:
    """`values` holds each constant's values, as `--set` would give them."""
    axes = {name: list(dict.fromkeys(each)) for name, each in values.items()}
    if not axes or not 1 <= math.prod(map(len, axes.values())) <= MOST_COMBINATIONS:
        raise InputError(f"a sweep takes from 1 to {MOST_COMBINATIONS:,} combinations", "as in --set knots=3,10,30.")
    ranking.require_criterion(criterion)
    inputs, settings = spec.swept(values)
    if inputs.formula:
        raise InputError("a sweep needs a spec, since a formula's may change with a constant", "see bcm new --from.")
    settings.require_draws(FEWEST_DRAWS, f"scores need {FEWEST_DRAWS} draws or more")
    combinations = {
        ", ".join(f"{name}={value}" for name, value in chosen.items()): chosen
        for each in itertools.product(*axes.values())
        for chosen in [dict(zip(axes, each, strict=True))]
    }
    entries, failures = [], dict[str, BcmError]()
    for label, chosen in combinations.items():
        try:
            problem = prepare(inputs.spec, inputs.table, {**inputs.options.constants, **chosen})
            entries.append(ranking.entry(label, Fit(problem, settings, {}), outcome))
        except InputError as error:
            failures[label] = error
    scores: dict[int, list[Scores]] = {}
    if entries:
        problems = [each.fit.problem for each in entries]
        shared: Recipe = recipe(settings, *problems) | {"constants": {}, "criterion": criterion, "outcome": outcome}
        pieces = [dict(sorted(problem.constants.items())) for problem in problems]
        outcomes = executor.run(_score, shared, pieces, "Sweeping", settings.chain_count)
        failures |= {
            each.name: error for each, error in zip(entries, outcomes, strict=True) if isinstance(error, BcmError)
        }
        done = [(each, found) for each, found in zip(entries, outcomes, strict=True) if each.name not in failures]
        entries = [each._replace(fit=replace(each.fit, doubts=tuple(found["doubts"]))) for each, found in done]
        scores = {id(each.observed): [Scores(*one) for one in found["scores"]] for each, found in done}
    if not entries:
        raise next(iter(failures.values()))
    narrowed = aligned(entries)
    for whole, part in zip(entries, narrowed, strict=True):
        is_kept = np.isin(whole.observed.rows, part.observed.rows)
        scores[id(part.observed)] = [each.at(is_kept) for each in scores[id(whole.observed)]]
    groups = ranking.grouped(entries := narrowed)
    taken: dict[int, Scores] = {}
    for group in groups:  # as in `compare`, quadratic approximations are all corrected or none is
        plain = not all(scores[id(each.observed)][0].is_corrected for each in group)
        taken |= {id(each.observed): scores[id(each.observed)][-1 if plain else 0] for each in group}
    ranked = ranking.compare(groups, criterion, lambda _, observed, __: taken[id(observed)])
    cautions = ("the settings change what is scored, so only scores in one group can be compared",) * (len(groups) > 1)
    doubts = tuple(f"{label} failed: {error.reason}" for label, error in failures.items())
    columns, shown = _by_combination(ranked, combinations, failures)
    title = entries[0].fit.problem.model.title
    cautions, doubts = cautions + ranked.cautions, doubts + ranked.doubts
    blanks = tuple(columns)  # `ranked` has doubted its own, and those of a failure are explained
    return Result(title, columns, ranked.caption, ranked.key, cautions, doubts, shown, may_be_blank=blanks)


def _by_combination(
    ranked: Result, combinations: Mapping[str, Mapping[str, str]], failures: Mapping[str, BcmError]
) -> tuple[dict[str, Array], tuple[str, ...]]:
    """The columns, best first and then those that failed, and the names of those that show the constants."""
    measures = dict(ranked.columns)
    labels = [*measures.pop("model").tolist(), *failures]
    counts = [name for name, values in measures.items() if values.dtype.kind == "i"] if failures else []
    if failures:
        blanks = {"U": "", "f": np.nan, "i": np.nan}
        measures = {name: np.append(v, [blanks[v.dtype.kind]] * len(failures)) for name, v in measures.items()}
        measures["error"] = np.array([failures[label].reason if label in failures else "" for label in labels])
    constants = {}
    for name in combinations[labels[0]]:
        texts = [combinations[label][name] for label in labels]
        is_number = all(number_in(text) is not None and not text[0].isalpha() and "-" not in text[1:] for text in texts)
        taken = name in measures or name in (*ranked.key, "warning")
        constants[name + "_set" * taken] = np.array(list(map(number_in, texts)) if is_number else texts)
    return constants | measures, (*constants, *counts)


def _score(given: Recipe, constants: dict[str, str]) -> dict[str, Any]:
    fit = fit_problem(*from_recipe(given, constants))
    observed = ranking.entry("", fit, given["outcome"]).observed
    scores = [score(fit, observed, given["criterion"])]
    if (fit.settings.method, given["criterion"]) == ("laplace", "psis") and scores[0].is_corrected:
        scores.append(uncorrected_score(fit, observed))
    return {"scores": scores, "doubts": fit.doubts}
