"""The Python interface. Its tables are pandas DataFrames with the columns of the command line's CSV."""

import numbers
import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bcm.analysis import compare as comparing
from bcm.analysis import predict
from bcm.analysis.grid import Values, Where
from bcm.analysis.intervals import Interval
from bcm.analysis.precis import covariances, draws_table, precis
from bcm.analysis.result import Result
from bcm.analysis.tabulate import draw_table, interval_table
from bcm.errors import BcmWarning, InputError, did_you_mean
from bcm.inference.fit import Fit
from bcm.inference.settings import Settings
from bcm.output.tables import as_terminal
from bcm.tables.table import ReadOptions
from bcm.workflow import folders
from bcm.workflow.catalogue import catalogue
from bcm.workflow.checking import explain, program_of
from bcm.workflow.fitting import Made, Origin, make_fit, problem_for, settings_for
from bcm.workflow.inputs import Inputs, Options, Place, load_table, read_spec, spec_source
from bcm.workflow.labels import label_columns
from bcm.workflow.prior_rows import prior_at

if TYPE_CHECKING:
    import pandas as pd

SpecLike = str | os.PathLike[str]
"""The text of a spec, a file, or a name from the catalogue."""


class Fitted:
    """A fitted model, or draws from a prior.

    `link`, `sim` and `contrast` predict at the fitted rows unless told otherwise: `at={"x": [0, 1]}` crosses
    values, holding other predictors at their mean; `newdata=` is a frame or a file, whose columns `rename=`
    maps; `new_levels=` is "draw" or "mean"; `average=True` averages over the fitted rows.
    """

    def __init__(self, fit: Fit, origin: Origin | None = None, name: str = "model") -> None:
        self.fit, self.origin, self.name = fit, origin, name

    def __repr__(self) -> str:
        doubts = "".join(f"Not to be trusted: {doubt}.\n" for doubt in self.fit.doubts)
        return f"{self.fit.problem.roles()}\n{as_terminal(precis(self.fit, Interval()))}{doubts}".rstrip()

    @property
    def stan(self) -> str:
        return self.fit.program

    @property
    def doubts(self) -> tuple[str, ...]:
        """Reasons not to trust the fit, for which the command line exits with 3."""
        return self.fit.doubts

    def precis(
        self, pars: str | Sequence[str] = (), prob: float = 0.89, interval: str = "percentile"
    ) -> "pd.DataFrame":
        return precis(self.fit, Interval(prob, interval), _names(pars)).to_frame()

    def vcov(self, pars: str | Sequence[str] = ()) -> "pd.DataFrame":
        return covariances(self.fit, _names(pars)).to_frame()

    def corr(self, pars: str | Sequence[str] = ()) -> "pd.DataFrame":
        return covariances(self.fit, _names(pars), as_correlations=True).to_frame()

    def draws(self, pars: str | Sequence[str] = ()) -> "pd.DataFrame":
        return draws_table(self.fit, _names(pars)).to_frame()

    def link(
        self, at: Mapping[str, Values] | None = None, *, only: str | Sequence[str] = (), **options: Any
    ) -> "pd.DataFrame":
        """The linear models. Also takes `prob`, `interval` and `per_draw`."""
        return _tabulated(predict.link(self.fit, _where(at, options), _names(only)), **options)

    def sim(
        self,
        at: Mapping[str, Values] | None = None,
        *,
        only: str | Sequence[str] = (),
        do: Mapping[str, Values] | None = None,
        **options: Any,
    ) -> "pd.DataFrame":
        """Simulated outcomes. `do={"A": [0, 1]}` sets a cause, and simulates all that depends on it."""
        return _tabulated(predict.sim(self.fit, _where(at, options), _names(only), do), **options)

    def contrast(
        self,
        expression: str,
        at: Mapping[str, Values] | None = None,
        *,
        between: Mapping[str, Values] | None = None,
        **options: Any,
    ) -> "pd.DataFrame":
        """Any expression of parameters; with `between={"g": ["a", "b"]}`, its value at a minus that at b."""
        if between and len(between) > 1:
            raise InputError("between takes one predictor")
        sides = next(iter(between.items())) if between else None
        return _tabulated(predict.contrast(self.fit, expression, _where(at, options), sides), with_sign=True, **options)

    def to_arviz(self, log_likelihood: bool = True) -> Any:
        from bcm.output.netcdf import to_arviz

        return to_arviz(self.fit, log_likelihood and not self.fit.is_prior)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """In the form that the command line and `bcm.load` open."""
        if self.origin is None:
            raise InputError("draws from a prior are not saved", "they take no time to make again.")
        with folders.holding(Path(folder)):
            folders.save(Path(folder), Made(self.fit, self.origin))


def fit(spec: SpecLike, data: Any = None, *, set: Mapping[str, Any] | None = None, **options: Any) -> Fitted:
    """Fit a model. Nothing is written to disk until `save` is called.

    `data` is a DataFrame, a mapping, a file or an example data set's name, and `set` replaces the spec's
    constants. The other options are those of `bcm fit`: `method`, `engine`, `seed`, `draws`, `chains`,
    `warmup`, `adapt_delta`, `max_treedepth`, `init` and `literal`, and `sheet`, `na` and so on for files.
    """
    inputs = _inputs(spec, data, set, options)
    settings = settings_for(inputs)
    made = make_fit(inputs, problem_for(inputs, _warn), settings, _warn)
    _warn_of(made.fit)
    return Fitted(*made, name=Path(inputs.spec.source.name).stem)


def prior(
    spec: SpecLike,
    data: Any = None,
    *,
    at: Mapping[str, Values] | None = None,
    set: Mapping[str, Any] | None = None,
    **options: Any,
) -> Fitted:
    """Draws from the prior, with the methods of a fit. Without data, `at` gives the predictors' values."""
    return Fitted(prior_at(_inputs(spec, data, set, options), Where(at or {}), _warn))


def load(folder: str | os.PathLike[str]) -> Fitted:
    """A saved fit, exactly as it was saved."""
    path = Path(folder)
    if not folders.holds_fit(path):
        raise InputError(f"{path} holds no saved fit")
    made = folders.open_folder(path)
    _warn_of(made.fit)
    return Fitted(*made, name=path.resolve().name)


def compare(
    *fits: Fitted | Mapping[str, Fitted] | Sequence[Fitted],
    criterion: str = "psis",
    outcome: str | None = None,
    pointwise: bool = False,
    label: str | Sequence[str] = (),
    **named: Fitted,
) -> "pd.DataFrame":
    """Compare fits of the same observations: `compare(a, b)`, or `compare(simple=a, full=b)` to name them."""
    chosen = _by_name(fits, named)
    entries = [comparing.entry(name, each.fit, outcome) for name, each in chosen.items()]
    comparing.require_same_observations(entries)
    if pointwise:
        first = next(iter(chosen.values()))
        result = comparing.pointwise(entries, criterion, label_columns(first.fit, first.origin, _names(label)))
    else:
        result = comparing.compare([entries], criterion)
    _warn_of(result)
    return result.to_frame()


def stan(spec: SpecLike, data: Any = None, *, set: Mapping[str, Any] | None = None, **options: Any) -> str:
    """The Stan program that `fit` would run."""
    inputs = _inputs(spec, data, set, options)
    return program_of(problem_for(inputs, _warn), settings_for(inputs))


def check(spec: SpecLike, data: Any = None, *, set: Mapping[str, Any] | None = None, **options: Any) -> str:
    """What bcm makes of the spec, without fitting it. A mistake raises InputError."""
    inputs = _inputs(spec, data, set, options)
    return explain(problem_for(inputs, _warn), settings_for(inputs))


def _inputs(spec: SpecLike, data: Any, constants: Mapping[str, Any] | None, options: Mapping[str, Any]) -> Inputs:
    settings, reading = ([each.name for each in fields(kind)] for kind in (Settings, ReadOptions))
    given = {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in options.items()
        if value is not None
    }
    for name in given.keys() - {*settings, *reading}:
        raise InputError(f"there is no option '{name}'", did_you_mean(name, settings + reading, "options"))
    if "init" in given:
        given["init"] = {name: float(value) for name, value in given["init"].items()}
    chosen = Options(
        Path(data) if isinstance(data, os.PathLike) else data,
        {name: _constant_text(value) for name, value in (constants or {}).items()},
        {
            name: tuple(map(str, np.atleast_1d(x))) if name == "na" else str(x)
            for name, x in given.items()
            if name in reading
        },
        {name: value for name, value in given.items() if name in settings},
    )
    if isinstance(spec, str) and ("\n" in spec or ("~" in spec and "(" in spec and not spec.endswith(".bcm"))):
        return Inputs(Place("memory", "spec"), spec_source("model", spec), chosen)
    place = Place("catalogue" if spec in catalogue() else "file", os.fspath(spec))
    return Inputs(place, read_spec(place), chosen)


def _constant_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, numbers.Real | np.bool_):
        return repr(float(value))
    return f"c({', '.join(map(_constant_text, value))})"


def _by_name(fits: Sequence[Any], named: Mapping[str, Fitted]) -> dict[str, Fitted]:
    pairs: list[tuple[str, Any]] = []
    for each in fits:
        group = each if isinstance(each, list | tuple) else [each]
        pairs += each.items() if isinstance(each, Mapping) else [(getattr(one, "name", ""), one) for one in group]
    pairs += named.items()
    if not pairs or not all(isinstance(one, Fitted) and not one.fit.is_prior for _, one in pairs):
        raise InputError("compare takes one or more results of bcm.fit or bcm.load")
    names = [name for name, _ in pairs]
    return {f"{name} {at}" if names.count(name) > 1 else name: one for at, (name, one) in enumerate(pairs, start=1)}


def _where(at: Mapping[str, Values] | None, options: dict[str, Any]) -> Where:
    """Takes its own options out of `options`."""
    newdata = options.pop("newdata", None)
    table = None if newdata is None else load_table(newdata, {})
    return Where(
        at or {},
        table,
        options.pop("rename", None) or {},
        options.pop("new_levels", None),
        options.pop("average", False),
    )


def _tabulated(
    prediction: predict.Prediction,
    prob: float = 0.89,
    interval: str = "percentile",
    per_draw: bool = False,
    with_sign: bool = False,
) -> "pd.DataFrame":
    return (
        draw_table(prediction) if per_draw else interval_table(prediction, Interval(prob, interval), with_sign)
    ).to_frame()


def _names(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _warn(message: str) -> None:
    warnings.warn(message.removeprefix("note: "), BcmWarning, stacklevel=4)


def _warn_of(outcome: Fit | Result) -> None:
    for message in (*(f"not to be trusted: {doubt}" for doubt in outcome.doubts), *outcome.cautions):
        _warn(message)
