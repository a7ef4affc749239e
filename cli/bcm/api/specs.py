"""Functions that start from a spec, a table or a saved fit."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bcm.api.conversions import (
    Given,
    Names,
    SpecLike,
    constant_text,
    executor_in,
    framed,
    interval_in,
    listed,
    reading_in,
    require_used,
    unfitted,
    warn,
    warn_of,
)
from bcm.api.fitted import Fitted
from bcm.errors import InputError
from bcm.tables.table import ReadOptions
from bcm.workflow.provenance import NamedFit
from bcm.workflow.tasks import at_hand, checking, fitting

if TYPE_CHECKING:
    import pandas as pd

Constants = Mapping[str, Any] | None


def fit(spec: SpecLike, data: Any = None, *, set: Constants = None, **options: Any) -> Fitted:
    """Fit a model. Nothing is written to disk until `save` is called.

    `data` is a DataFrame, a mapping, a file or an example data set's name, and `set` replaces the spec's
    constants. The other options are those of `bcm fit`: `method`, `engine`, `sampler`, `seed`, `draws`, `chains`,
    `warmup`, `adapt_delta`, `max_treedepth`, `init` and `literal`, and `sheet`, `na` and so on for files.
    A formula such as "y ~ x + (1 | g)" takes a `family`, and one `prior` or a list of them, in brms's notation.
    """
    return _fitted(fitting.fit(unfitted(spec, data, set, options)).fits[0])


def prior(spec: SpecLike, data: Any = None, *, at: Given = None, set: Constants = None, **options: Any) -> Fitted:
    """Draws from the prior, with the methods of a fit. Without data, `at` gives the predictors' values."""
    return _fitted(at_hand.prior(unfitted(spec, data, set, options), {"at": at or {}}))


def load(folder: str | os.PathLike[str]) -> Fitted:
    """A saved fit, exactly as it was saved."""
    return _fitted(at_hand.load(Path(folder), warn))


def stan(spec: SpecLike, data: Any = None, *, set: Constants = None, **options: Any) -> str:
    """The Stan program that `fit` would run."""
    return checking.stan(unfitted(spec, data, set, options))


def check(spec: SpecLike, data: Any = None, *, set: Constants = None, **options: Any) -> str:
    """What bcm makes of the spec, without fitting it. A mistake raises InputError."""
    return checking.check(unfitted(spec, data, set, options))


def sweep(
    spec: SpecLike,
    data: Any = None,
    *,
    set: Mapping[str, Sequence[Any]],
    criterion: str = "psis",
    outcome: str | None = None,
    **options: Any,
) -> "pd.DataFrame":
    """The model's score under every combination of the constants' values. Also takes `workers` or `scheduler`."""
    from bcm.workflow.tasks import sweeping

    executor, model = executor_in(options), unfitted(spec, data, None, options)
    lists = {
        name: each if isinstance(each, Iterable) and not isinstance(each, str) else [each] for name, each in set.items()
    }
    values = {name: list(map(constant_text, each)) for name, each in lists.items()}
    return framed(sweeping.sweep(model, values, executor, criterion, outcome))


def describe(
    data: Any, columns: Names = (), *, missing: bool = False, mcar: bool = False, **options: Any
) -> "pd.DataFrame":
    """A summary of each column; or the patterns of `missing` cells; or with `mcar`, Little's test."""
    from bcm.workflow.tasks import describing

    interval, reading = interval_in(options), reading_in(options)
    require_used(options, ReadOptions)
    if missing and mcar:
        raise InputError("missing and mcar are two tables", "ask for each in turn.")
    [table] = describing.describe(data, reading, listed(columns), missing, mcar, interval).tables.values()
    return framed(table)


def write(table: "pd.DataFrame", path: str | os.PathLike[str]) -> None:
    """A table of bcm's, or a part of one, with its caption and doubts: as .docx, .xlsx, .tex, .md, .json or .csv."""
    from bcm.api.frames import result_in

    if not hasattr(table, "attrs"):
        raise InputError("this takes a table that bcm returned", "write bcm.write(fit.precis(), 'table.docx').")
    at_hand.write_table(result_in(table), Path(path), warn)


def _fitted(made: NamedFit) -> Fitted:
    warn_of(made.fit)
    return Fitted(made.fit, made.origin, made.name)
