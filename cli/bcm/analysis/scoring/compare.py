"""Comparing fits that predict the same observations."""

import itertools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from bcm.analysis.result import Result
from bcm.analysis.scoring.measures import CENSORED, WORDS, cell_settings, clash, measures
from bcm.analysis.scoring.scores import Observations, Scores, observations, score, uncorrected_score
from bcm.analysis.scoring.stacking import stacking_weights
from bcm.choices import CRITERIA
from bcm.errors import InputError, counted, did_you_mean, listing
from bcm.inference.posterior import Fit
from bcm.inference.programs.fitted import ProgramFit
from bcm.model.binding.bound import Bound
from bcm.model.binding.levels import labels_of
from bcm.model.graph.nodes import Factor
from bcm.numerics.arrays import Array

_LARGE_WAIC_PENALTY = 0.4

Scorer = Callable[[Fit, Observations, str], Scores]


class Entry(NamedTuple):
    name: str
    fit: Fit
    observed: Observations


def entry(name: str, fit: Fit, outcome: str | None = None, conditional: bool = False) -> Entry:
    try:
        return Entry(name, fit, observations(fit, outcome, conditional))
    except InputError as error:
        raise error.about(name) from None


def difference(first: Entry, second: Entry) -> str | None:
    """How the observations of two fits differ, if they do."""
    a, b = first.observed, second.observed
    if a.values.shape != b.values.shape:
        sizes = [f"{counted(len(each.values), 'row')} of {each.outcome}" for each in (a, b)]
        return f"{first.name} scores {sizes[0]}, but {second.name} scores {sizes[1]}"
    if a.source_rows == b.source_rows and (a.rows != b.rows).any():
        return f"{first.name} scores row {np.setdiff1d(a.rows, b.rows)[0]} of the data, and {second.name} does not"
    if "U" in (a.values.dtype.kind, b.values.dtype.kind):
        unequal = (np.array(labels_of(a.values)) != labels_of(b.values)).reshape(a.values.shape)
    else:
        unequal = ~np.isclose(a.values, b.values, rtol=1e-12, atol=1e-9 * np.ptp(a.values))
    if not unequal.any():
        return None
    at = np.nonzero(unequal)[0][0]
    ours, theirs = (labels_of(each.values[unequal][:1])[0] for each in (a, b))
    return (
        f"{first.name} scores {a.outcome}, which is {ours} in row {a.rows[at]}, "
        f"but {second.name} scores {b.outcome}, which is {theirs} there"
    )


def unlike_measures(first: Entry, second: Entry) -> InputError | None:
    """The refusal, if two fits score some one of the same observations by numbers of different kinds or weights."""
    ours, theirs = apart(first), apart(second)
    pairs = zip(ours, theirs, strict=True) if len(ours) == len(theirs) else itertools.product(ours, theirs)
    return next(filter(None, itertools.starmap(_unlike_outcomes, pairs)), None)


def apart(each: Entry) -> list[Entry]:
    """One for each of the outcomes that are scored together. They keep the values of all."""
    lines = each.observed.lines
    return [each._replace(observed=each.observed._replace(outcome=name, factors=lines[name])) for name in lines]


def _unlike_outcomes(first: Entry, second: Entry) -> InputError | None:
    ours, theirs = _measures(first), _measures(second)
    if not (unlike := clash(ours, theirs)).any():
        return _unlike_settings(first, second)
    observed, at = first.observed, int(unlike.argmax())
    value = f" ({labels_of(observed.values[at])[0]})" * (observed.values.shape[1] == 1)
    message = (
        f"{first.name} scores {observed.outcome} in row {observed.rows[at]}{value} by {WORDS[ours[at]]}, "
        f"but {second.name} by {WORDS[theirs[at]]}"
    )
    if {ours[at], theirs[at]} & CENSORED:
        return InputError(message, "take the same values as censored in both, with & censored(...).")
    return InputError(
        message,
        "which is larger would depend on the units. Set counts against counts, and a hurdle against a hurdle or "
        "against a model whose zeros have a line of their own, as in y | y == 0 ~ custom(log(p)).",
    )


def _unlike_settings(first: Entry, second: Entry) -> InputError | None:
    settings = [cell_settings(*_lines(each)) for each in (first, second)]
    for name in settings[0]:
        ours, theirs = _counted(first, settings[0][name]), _counted(second, settings[1][name])
        if (unlike := ~np.isclose(ours, theirs, rtol=1e-12, atol=0)).any():
            at, observed = int(unlike.argmax()), first.observed
            message = f"the {name} of {observed.outcome} in row {observed.rows[at]} is {ours[at]:g} in {first.name}"
            return InputError(f"{message}, but {theirs[at]:g} in {second.name}", f"give both the same {name}s.")
    return None


def _lines(each: Entry) -> tuple[Bound, list[Factor]]:
    bound = each.fit.problem.unimputed
    return bound, [line for line in bound.model.likelihoods if line.shown == each.observed.outcome]


def _measures(each: Entry) -> Array:
    return _counted(each, measures(*_lines(each)))


def _counted(each: Entry, found: Array) -> Array:
    counted = each.observed.counted
    return (found.reshape(len(counted), -1).max(axis=1) if found.ndim else np.repeat(found, len(counted)))[counted]


def _unlike_programs(first: Entry, second: Entry, is_known: bool) -> InputError | None:
    """Two programs that do not show what they score are taken at their word, with a caution."""
    names = f"{first.name} and {second.name}"
    if not is_known and (first.observed.factors or second.observed.factors):
        hint = "write it as the density of a variable of the data: log_lik[n] = normal_lpdf(y[n] | ...)."
        return InputError(f"it cannot be told whether {names} score the same values, from log_lik", hint)
    if is_known and _is_discrete(first) != _is_discrete(second):
        return InputError(f"one of {names} scores a probability, and the other a density", "set counts against counts.")
    return None


def _is_discrete(each: Entry) -> bool:
    if isinstance(each.fit, ProgramFit):
        return bool(each.fit.scored and each.fit.scored.is_discrete)
    return all(factor.distribution.discrete for factor in each.observed.factors)


def _incomparable(first: Entry, second: Entry) -> InputError | None:
    is_known = not any(isinstance(each.fit, ProgramFit) and not each.fit.scored for each in (first, second))
    if (is_known or len(first.observed.rows) != len(second.observed.rows)) and (reason := difference(first, second)):
        return InputError(reason, "models can be compared only on the same values of the same rows.")
    if {first.observed.given, second.observed.given} == {"earlier", "both sides"}:
        ahead, other = sorted((first, second), key=lambda each: each.observed.given != "earlier")
        message = f"{ahead.name} scores each row one step ahead, but {other.name} sees the later rows too"
        return InputError(message, "use --criterion future, which scores both one step ahead.")
    if not (first.observed.factors and second.observed.factors):
        return _unlike_programs(first, second, is_known)
    return unlike_measures(first, second)


def require_same_observations(entries: list[Entry]) -> None:
    for pair in itertools.combinations(entries, 2):
        if refusal := _incomparable(*pair):
            raise refusal


def grouped(entries: list[Entry]) -> list[list[Entry]]:
    groups: list[list[Entry]] = []
    for each in entries:
        if group := next((group for group in groups if not any(_incomparable(e, each) for e in _telling(group))), None):
            group.append(each)
        else:
            groups.append([each])
    return groups


def _telling(group: list[Entry]) -> list[Entry]:
    """The first says what all score, unless it is a Stan program or has a custom term, which leaves that open."""
    lines = group[0].observed.factors
    return group[:1] if lines and all(factor.distribution.proper for factor in lines) else group


def treated_alike(group: list[Entry], scores: Mapping[str, Scores]) -> dict[str, Scores]:
    """If one quadratic approximation's PSIS cannot be corrected then none is, lest that alone decide the order."""
    if all(scores[each.name].is_corrected for each in group):
        return {}
    corrected = [e for e in group if e.fit.settings.method == "laplace" and scores[e.name].is_corrected]
    return {each.name: uncorrected_score(each.fit, each.observed) for each in corrected}


def compare(
    groups: list[list[Entry]], criterion: str = "psis", scorer: Scorer = score, label: str = "", stacking: bool = False
) -> Result:
    """Differences and weights are within each group. `label` names scores that only stand in for `criterion`."""
    require_criterion(criterion)
    parts, cautions = [], []
    for number, group in enumerate(groups, start=1):
        scores = {each.name: scorer(each.fit, each.observed, criterion) for each in group}
        scores |= treated_alike(group, scores)
        observed = group[0].observed
        about: dict[str, Any] = {"outcome": observed.outcome, "rows": len(observed.rows), "group": number}
        parts.append(_ranked(scores, stacking) | {key: np.repeat(value, len(group)) for key, value in about.items()})
        cautions += [f"{name}: {caution}" for name, each in scores.items() for caution in _cautions(each, observed)]
    columns = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
    label = label or criterion.upper()
    weight = "the model's share of the best mixture (stacking)" if stacking else "proportional to exp(-delta / 2)"
    caption = (
        f"score is {label} on the deviance scale, so lower is better. delta is the difference from the best, "
        f"penalty the effective number of parameters, and weight is {weight}."
    )
    key = {"criterion": f"{label} deviance", "weighting": "stacking" if stacking else "exp(-delta / 2)"}
    entries = [each for group in groups for each in group]
    if any(each.observed.conditional for each in entries):
        caption += " Each row is scored given the fitted values of its own unknowns."
        key["criterion"] = f"conditional {label} deviance"
    caption += _time_words(entries)
    title, blanks = f"Comparison by {label}", ("se", "delta_se", "max_k")
    return Result(title, columns, caption, key, tuple(cautions), doubts_of(entries), may_be_blank=blanks)


def pointwise(
    entries: list[Entry],
    criterion: str = "psis",
    labels: Mapping[str, Array] | None = None,
    scorer: Scorer = score,
    label: str = "",
) -> Result:
    """`labels` holds columns of the source table."""
    require_criterion(criterion)
    parts = []
    for name, fit, observed in entries:
        by = {each: scorer(fit, observed, each) for each in CRITERIA}
        part = {"model": np.repeat(name, len(observed.rows)), "row": observed.rows}
        measures = {
            "score": -2 * by[criterion].elpd,
            "penalty": by[criterion].penalty,
            "pareto_k": by["psis"].pareto_k,
            "waic_penalty": by["waic"].penalty,
        }
        for column, cells in (labels or {}).items():
            part[column + "_label" * (column in part or column in measures)] = cells[entries[0].observed.rows - 1]
        parts.append(part | measures)
    columns = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
    label = label or criterion.upper()
    caption = (
        f"score and penalty are each row's part of {label}, on the deviance scale. row counts in the source table."
    ) + _time_words(entries)
    key = {"criterion": f"{label} deviance"}
    title, inputs = f"{label} by row", tuple(labels or ())
    return Result(title, columns, caption, key, doubts=doubts_of(entries), inputs=inputs, may_be_blank=("pareto_k",))


def _time_words(entries: list[Entry]) -> str:
    words = {
        "earlier": " Each row is scored one step ahead, given the earlier ones of its series: {}.",
        "both sides": " Each row is scored given the rows on both sides, and not as a forecast: {}.",
    }
    names = {
        given: [e.name for e in entries if e.observed.given == given and not e.observed.conditional] for given in words
    }
    text = "".join(words[given].format(listing(own)) for given, own in names.items() if own)
    return text + " Rows that some model conditions on are left out for all." * any(
        e.observed.is_narrowed for e in entries
    )


def doubts_of(entries: list[Entry]) -> tuple[str, ...]:
    return tuple(f"{each.name}: {doubt}" for each in entries for doubt in each.fit.doubts)


def require_criterion(criterion: str) -> None:
    if criterion not in CRITERIA:
        raise InputError(f"there is no criterion '{criterion}'", did_you_mean(criterion, CRITERIA, "criteria"))


def _ranked(scores: Mapping[str, Scores], stacking: bool) -> dict[str, Array]:
    names = sorted(scores, key=lambda name: -np.nan_to_num(scores[name].elpd.sum(), nan=-np.inf))
    deviances = -2 * np.nan_to_num([scores[name].elpd for name in names], nan=-np.inf, neginf=-np.inf)

    def standard_error(terms: Array) -> Array:
        count = terms.shape[1]
        return np.sqrt(count * terms.var(axis=1, ddof=1)) if count > 1 else np.full(len(terms), np.nan)

    with np.errstate(all="ignore"):
        total = deviances.sum(axis=1)
        weight = np.exp((total[0] - total) / 2)
        columns = {
            "model": np.array(names),
            "score": total,
            "se": standard_error(deviances),
            "delta": total - total[0],
            "delta_se": np.append(np.nan, standard_error(deviances[1:] - deviances[0])),
            "penalty": np.array([scores[name].penalty.sum() for name in names]),
            "weight": weight / weight.sum(),
        }
    if stacking:
        columns["weight"] = stacking_weights(np.array([scores[name].elpd for name in names]))
    if ks := [k for name in names if (k := scores[name].pareto_k) is not None]:
        columns |= {
            "max_k": np.fmax.reduce(ks, axis=1),
            "n_bad_k": np.array([scores[n].has_bad_k.sum() for n in names]),
        }
    return columns


def _cautions(scores: Scores, observed: Observations) -> list[str]:
    found = list(scores.cautions)
    if not observed.factors and np.isnan(observed.values).all():
        found.append("it cannot be told what its log_lik is the density of. Make sure that the others score the same")
    if scores.pareto_k is None:
        bad, what = scores.penalty > _LARGE_WAIC_PENALTY, f"the WAIC penalty is above {_LARGE_WAIC_PENALTY}"
    else:
        bad, what = scores.has_bad_k, f"Pareto k is above {scores.k_limit:.2g}"
    if bad.any():
        rows = f"row{'s' * int(bad.sum() > 1)} {listing(observed.rows[bad].tolist())}"
        found.append(f"{what} in {rows}, so the score may flatter the model. See --pointwise")
    return found
