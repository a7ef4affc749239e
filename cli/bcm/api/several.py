"""Functions of one fit or several. These are given one after another, as a list, or as a mapping from names."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bcm.analysis.scoring.compare import Entry, require_same_observations
from bcm.api.arguments import (
    At,
    Names,
    executor_in,
    framed,
    interval_in,
    listed,
    require_used,
    sides_of,
    tabulated,
    taken,
    warn,
    warn_of,
    where_in,
)
from bcm.api.fitted import Fitted
from bcm.errors import InputError
from bcm.workflow.comparison import Comparison, Scoring
from bcm.workflow.fitting import fit_problem

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

Fits = Fitted | Mapping[str, Fitted] | Sequence[Fitted]


def compare(*fits: Fits, pointwise: bool = False, label: Names = (), **options: Any) -> "pd.DataFrame":
    """Compare fits of the same observations: `compare(a, b)`, or `compare(simple=a, full=b)` to name them.

    Takes `criterion`, `outcome`, `conditional`, `folds`, `by`, `refit`, `weights`, `workers` and `scheduler`.
    """
    named = {name: options.pop(name) for name, value in list(options.items()) if isinstance(value, Fitted)}
    _, comparison = _compared(_by_name([*fits, named]), options)
    require_used(options, Scoring)
    return framed(comparison.pointwise(listed(label)) if pointwise else comparison.table())


def link(*fits: Fits, at: At = None, only: Names = (), **options: Any) -> "pd.DataFrame":
    """The linear models of a mixture of the fits, by stacking weights. Takes the options of `compare` too."""
    return _averaged("link", fits, at, only, options)


def sim(*fits: Fits, at: At = None, only: Names = (), **options: Any) -> "pd.DataFrame":
    """As `link`, for simulated outcomes."""
    return _averaged("sim", fits, at, only, options)


def bf(*fits: Fits, null: Names = (), restrict: Names = (), vary: At = None) -> "pd.DataFrame":
    """The Bayes factor of two fits, or of one fit's `restrict` against its `null`."""
    from bcm.analysis.bayes_factor.table import bayes_factor

    pairs = [(name, each.posterior) for name, each in _by_name(fits).items()]
    return framed(bayes_factor(pairs, listed(null), listed(restrict), vary, partial(fit_problem, say=warn)))


def plot(*fits: Fits, at: At = None, between: At = None, **options: Any) -> "Figure":
    """A matplotlib figure. Takes the options of `bcm plot`; for a prior's, pass the result of `bcm.prior`."""
    from bcm.output.plots.request import Request
    from bcm.workflow.tasks.drawing import draw

    chosen = _by_name(fits)
    first = next(iter(chosen.values()))
    where, interval, given = where_in(options, at), interval_in(options), taken(options, Request)
    require_used(options, Request)
    if given.pop("prior", first.fit.is_prior) != first.fit.is_prior:
        raise InputError("a prior is drawn from the result of bcm.prior, and a posterior from that of bcm.fit")
    given |= {name: listed(given[name]) for name in ("pars", "only") if name in given}
    request = Request(**given, prior=first.fit.is_prior, between=sides_of(between), where=where, interval=interval)
    drawn = draw({name: each.fit for name, each in chosen.items()}, first.origin, request, warn)
    warn_of(drawn.verdict.doubts, drawn.verdict.cautions)
    return drawn.figure


def report(*fits: Fits, output: str | os.PathLike[str], label: str | None = None, **options: Any) -> list[Path]:
    """Write the report to a .md or .html file, or to both if `output` is their stem. Returns their paths."""
    from bcm.workflow.store.guarding import Guard
    from bcm.workflow.tasks.reporting import report_on, report_paths, write_report

    interval, paths = interval_in(options), report_paths(Path(output))
    require_used(options)
    chosen = {name: each.made for name, each in _by_name(fits).items()}
    made = report_on(chosen, interval, label)
    read = [place for _, origin in chosen.values() for place in (origin.spec, *origin.data)]
    write_report(made, paths, Guard(warn, read))
    warn_of(made.verdict.doubts, made.verdict.cautions)
    return paths


def _compared(chosen: Mapping[str, Fitted], options: dict[str, Any]) -> tuple[list[Entry], Comparison]:
    how = Scoring(**taken(options, Scoring))
    entries = [how.entry(name, each.posterior) for name, each in chosen.items()]
    require_same_observations(entries)
    return entries, Comparison(
        entries, how, executor_in(options), {name: each.origin for name, each in chosen.items() if each.origin}
    )


def _averaged(kind: str, fits: Sequence[Fits], at: At, only: Names, options: dict[str, Any]) -> "pd.DataFrame":
    from bcm.workflow.tasks.averaging import averaged

    options.setdefault("weights", "stacking")
    entries, comparison = _compared(_by_name(fits), options)
    return tabulated(averaged(kind, entries, where_in(options, at), listed(only), lambda: comparison), options)


def _by_name(fits: Sequence[Any]) -> dict[str, Fitted]:
    pairs: list[tuple[str, Any]] = []
    for each in fits:
        group = each if isinstance(each, list | tuple) else [each]
        pairs += each.items() if isinstance(each, Mapping) else [(getattr(one, "name", ""), one) for one in group]
    if not pairs or not all(isinstance(one, Fitted) for _, one in pairs):
        raise InputError("this takes one or more results of bcm.fit or bcm.load")
    names = [name for name, _ in pairs]
    return {f"{name} {at}" if names.count(name) > 1 else name: one for at, (name, one) in enumerate(pairs, start=1)}
