"""Functions of one fit or several. These are given one after another, as a list, or as a mapping from names."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bcm.analysis.prediction.scenario import Scenario
from bcm.api.conversions import (
    Given,
    Names,
    executor_in,
    framed,
    framing_in,
    interval_in,
    listed,
    predicted,
    require_used,
    rows_in,
    taken,
    warn,
    warn_of,
)
from bcm.api.fitted import Fitted
from bcm.errors import InputError
from bcm.workflow.in_memory import AtHand
from bcm.workflow.provenance import NamedFit
from bcm.workflow.scoring import Scoring

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

Fits = Fitted | Mapping[str, Fitted] | Sequence[Fitted]


def compare(*fits: Fits, pointwise: bool = False, label: Names = (), **options: Any) -> "pd.DataFrame":
    """Compare fits of the same observations: `compare(a, b)`, or `compare(simple=a, full=b)` to name them.

    Takes `criterion`, `outcome`, `conditional`, `folds`, `by`, `refit`, `weights`, `workers` and `scheduler`.
    """
    from bcm.workflow.tasks import comparing

    named = {name: options.pop(name) for name, value in list(options.items()) if isinstance(value, Fitted)}
    options.setdefault("fold_by", options.pop("by", None))
    scoring, executor = taken(options, Scoring), executor_in(options)
    require_used(options, Scoring)
    return framed(comparing.compare(_at_hand([*fits, named]), scoring, executor, pointwise, listed(label)))


def link(*fits: Fits, at: Given = None, only: Names = (), expected: bool = False, **options: Any) -> "pd.DataFrame":
    """As `Fitted.link`, of a mixture of the fits by stacking weights. Takes the options of `compare` too."""
    return predicted(_at_hand(fits), "link", at, options, only=listed(only), expected=expected)


def sim(*fits: Fits, at: Given = None, only: Names = (), **options: Any) -> "pd.DataFrame":
    """As `link`, for simulated outcomes."""
    return predicted(_at_hand(fits), "sim", at, options, only=listed(only))


def bf(*fits: Fits, null: Names = (), restrict: Names = (), vary: Given = None) -> "pd.DataFrame":
    """The Bayes factor of two fits, or of one fit's `restrict` against its `null`."""
    from bcm.workflow.tasks import evidence

    return framed(evidence.bf(_at_hand(fits), listed(null), listed(restrict), vary))


def plot(*fits: Fits, at: Given = None, **options: Any) -> "Figure":
    """A matplotlib figure. Takes the options of `bcm plot`; for a prior's, pass the result of `bcm.prior`."""
    from bcm.output.plots.framing import Framing
    from bcm.output.plots.request import Request
    from bcm.workflow.tasks import drawing

    framing = framing_in(options)
    models, rows, interval, given = _at_hand(fits), rows_in(options, at), interval_in(options), taken(options, Request)
    require_used(options, Request, Scenario, Framing)
    if given.pop("prior", models.is_prior) != models.is_prior:
        raise InputError("a prior is drawn from the result of bcm.prior, and a posterior from that of bcm.fit")
    given |= {name: listed(given[name]) for name in ("pars", "only") if name in given}
    drawn = drawing.plot(models, rows, interval=interval, framing=framing, **given)
    warn_of(drawn.verdict)
    return drawn.figure


def report(*fits: Fits, output: str | os.PathLike[str], label: str | None = None, **options: Any) -> list[Path]:
    """Write the report to a .md or .html file, or to both if `output` is their stem. Returns their paths."""
    from bcm.workflow.tasks import reporting

    interval, rows = interval_in(options), {name: options.pop(name, False) for name in ("population", "marginal")}
    require_used(options)
    paths, verdict = reporting.report(_at_hand(fits), Path(output), rows, interval, label)
    warn_of(verdict)
    return paths


def _at_hand(fits: Sequence[Any]) -> AtHand:
    pairs: list[tuple[str, Any]] = []
    for each in fits:
        group = each if isinstance(each, list | tuple) else [each]
        pairs += each.items() if isinstance(each, Mapping) else [(getattr(one, "name", ""), one) for one in group]
    if not pairs or not all(isinstance(one, Fitted) for _, one in pairs):
        raise InputError("this takes one or more results of bcm.fit or bcm.load")
    names = [name for name, _ in pairs]
    distinct = {f"{name} {at}" if names.count(name) > 1 else name: one for at, (name, one) in enumerate(pairs, start=1)}
    return AtHand([NamedFit(name, one.fit, one.origin) for name, one in distinct.items()], warn)
