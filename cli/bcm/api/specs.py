"""Functions that start from a spec, a table or a saved fit."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bcm.api.arguments import (
    At,
    Names,
    SpecLike,
    constant_text,
    executor_in,
    framed,
    inputs_of,
    interval_in,
    listed,
    reading_in,
    require_used,
    warn,
    warn_of,
    where_in,
)
from bcm.api.fitted import Fitted
from bcm.errors import InputError
from bcm.tables.table import ReadOptions
from bcm.workflow.fitting import make_fit, problem_for, settings_for
from bcm.workflow.prior_rows import prior_at
from bcm.workflow.store import folders
from bcm.workflow.store.guarding import Guard
from bcm.workflow.store.layout import holds_fit
from bcm.workflow.tasks.checking import explain, program_of

if TYPE_CHECKING:
    import pandas as pd

Constants = Mapping[str, Any] | None


def fit(spec: SpecLike, data: Any = None, *, set: Constants = None, **options: Any) -> Fitted:
    """Fit a model. Nothing is written to disk until `save` is called.

    `data` is a DataFrame, a mapping, a file or an example data set's name, and `set` replaces the spec's
    constants. The other options are those of `bcm fit`: `method`, `engine`, `seed`, `draws`, `chains`,
    `warmup`, `adapt_delta`, `max_treedepth`, `init` and `literal`, and `sheet`, `na` and so on for files.
    """
    inputs = inputs_of(spec, data, set, options)
    settings = settings_for(inputs)
    made = make_fit(inputs, problem_for(inputs, warn), settings, warn)
    warn_of(made.fit.doubts, made.fit.cautions)
    return Fitted(*made, name=Path(inputs.spec.source.name).stem)


def prior(spec: SpecLike, data: Any = None, *, at: At = None, set: Constants = None, **options: Any) -> Fitted:
    """Draws from the prior, with the methods of a fit. Without data, `at` gives the predictors' values."""
    inputs = inputs_of(spec, data, set, options)
    return Fitted(prior_at(inputs, where_in({}, at), warn), name=Path(inputs.spec.source.name).stem)


def load(folder: str | os.PathLike[str]) -> Fitted:
    """A saved fit, exactly as it was saved."""
    path = Path(folder)
    if not holds_fit(path):
        raise InputError(f"{path} holds no saved fit")
    folders.finish_saving(path, Guard(warn))
    made = folders.open_folder(path)
    warn_of(made.fit.doubts, made.fit.cautions)
    return Fitted(*made, name=path.resolve().name)


def stan(spec: SpecLike, data: Any = None, *, set: Constants = None, **options: Any) -> str:
    """The Stan program that `fit` would run."""
    inputs = inputs_of(spec, data, set, options)
    return program_of(problem_for(inputs, warn), settings_for(inputs))


def check(spec: SpecLike, data: Any = None, *, set: Constants = None, **options: Any) -> str:
    """What bcm makes of the spec, without fitting it. A mistake raises InputError."""
    inputs = inputs_of(spec, data, set, options)
    return explain(problem_for(inputs, warn), settings_for(inputs))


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

    executor, inputs = executor_in(options), inputs_of(spec, data, None, options)
    lists = {name: [each] if isinstance(each, str | int | float) else each for name, each in set.items()}
    values = {name: list(map(constant_text, each)) for name, each in lists.items()}
    return framed(sweeping.sweep(inputs, settings_for(inputs), values, executor, criterion, outcome))


def describe(
    data: Any, columns: Names = (), *, missing: bool = False, mcar: bool = False, **options: Any
) -> "pd.DataFrame":
    """A summary of each column; or the patterns of `missing` cells; or with `mcar`, Little's test."""
    from bcm.analysis.summaries import describe as describing
    from bcm.analysis.summaries.describe_mcar import mcar_test
    from bcm.workflow.tasks.describing import table_to_describe

    interval, reading = interval_in(options), reading_in(options)
    require_used(options, ReadOptions)
    if missing and mcar:
        raise InputError("missing and mcar are two tables", "ask for each in turn.")
    table, _ = table_to_describe(data, reading, listed(columns))
    if missing:
        return framed(describing.missingness(table).result())
    return framed(mcar_test(table) if mcar else describing.describe(table, interval))
