"""From keyword arguments to the objects that the command line makes of its options, and from results to frames.

The functions that are given `options` take their own keywords out of it.
"""

import numbers
import os
import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bcm.analysis.prediction.predict import Prediction
from bcm.analysis.prediction.scenario import Scenario, Values
from bcm.analysis.prediction.tabulate import draw_table, interval_table
from bcm.analysis.result import Result
from bcm.analysis.summaries.intervals import Interval
from bcm.errors import BcmWarning, InputError, Tone, did_you_mean
from bcm.inference.settings import Settings
from bcm.tables.table import ReadOptions
from bcm.workflow.catalogue import catalogue
from bcm.workflow.inputs import Inputs, Options, Place, load_table, read_spec, spec_source
from bcm.workflow.parallel.executor import Executor

if TYPE_CHECKING:
    import pandas as pd

SpecLike = str | os.PathLike[str]
"""The text of a spec, a file, or a name from the catalogue."""
Names = str | Sequence[str]
At = Mapping[str, Values] | None


def inputs_of(spec: SpecLike, data: Any, constants: Mapping[str, Any] | None, options: dict[str, Any]) -> Inputs:
    reading, settings = reading_in(options), taken(options, Settings)
    require_used(options, Settings, ReadOptions)
    if "init" in settings:
        settings["init"] = {name: float(value) for name, value in settings["init"].items()}
    texts = {name: constant_text(value) for name, value in (constants or {}).items()}
    chosen = Options(Path(data) if isinstance(data, os.PathLike) else data, texts, reading, settings)
    if isinstance(spec, str) and ("\n" in spec or ("~" in spec and "(" in spec and not spec.endswith(".bcm"))):
        return Inputs(Place("memory", "spec"), spec_source("model", spec), chosen)
    if not isinstance(spec, str | os.PathLike):
        raise InputError("the first argument is a spec: its text, its file, or its name in the catalogue")
    place = Place("catalogue" if spec in catalogue() else "file", os.fspath(spec))
    return Inputs(place, read_spec(place), chosen)


def taken(options: dict[str, Any], kind: Any) -> dict[str, Any]:
    """The keywords that are fields of a dataclass, but for those given as None."""
    found = {each.name: options.pop(each.name, None) for each in fields(kind)}
    return {name: x.item() if isinstance(x, np.generic) else x for name, x in found.items() if x is not None}


def require_used(options: Mapping[str, Any], *kinds: Any) -> None:
    known = [each.name for kind in kinds for each in fields(kind)]
    for name in options:
        raise InputError(f"there is no option '{name}' here", did_you_mean(name, known, "options") if known else "")


def reading_in(options: dict[str, Any]) -> dict[str, Any]:
    given = taken(options, ReadOptions)
    return {name: tuple(map(str, np.atleast_1d(x))) if name == "na" else str(x) for name, x in given.items()}


def where_in(options: dict[str, Any], at: At) -> Scenario:
    given = taken(options, Scenario)
    given["at"], given["carry"] = at or {}, tuple(listed(given.get("carry", ())))
    if "newdata" in given:
        given["newdata"] = load_table(given["newdata"], {})
    return Scenario(**given)


def interval_in(options: dict[str, Any]) -> Interval:
    return Interval(options.pop("prob", Interval.prob), options.pop("interval", Interval.kind))


def executor_in(options: dict[str, Any]) -> Executor:
    keep = options.pop("keep", None)
    return Executor(options.pop("workers", None), options.pop("scheduler", None), keep and Path(keep), warn)


def sides_of(between: At) -> tuple[str, Values] | None:
    if between and len(between) > 1:
        raise InputError("between takes one predictor")
    return next(iter(between.items())) if between else None


def constant_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, numbers.Real | np.bool_):
        return repr(float(value)).removesuffix(".0")
    return f"c({', '.join(map(constant_text, value))})"


def listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def tabulated(prediction: Prediction, options: dict[str, Any], with_sign: bool = False) -> "pd.DataFrame":
    interval, per_draw = interval_in(options), options.pop("per_draw", False)
    require_used(options, Scenario)
    result = draw_table(prediction) if per_draw else interval_table(prediction, interval, with_sign)
    return framed(result, said=(*prediction.fit.doubts, *prediction.fit.cautions))


def framed(result: Result, said: Iterable[str] = ()) -> "pd.DataFrame":
    """`said` holds the messages that were given when the fit was made."""
    warn_of(*([text for text in texts if text not in said] for texts in (result.doubts, result.cautions)))
    return result.to_frame()


def warn_of(doubts: Iterable[str], cautions: Iterable[str]) -> None:
    for message in (*(f"not to be trusted: {doubt}" for doubt in doubts), *cautions):
        warn(message)


def warn(text: str, tone: Tone = "note", /) -> None:
    """At the user's own line, so that Python's once-per-place rule does not hide another fit's trouble."""
    frame, level, package = sys._getframe(), 1, str(Path(__file__).parent.parent)
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn("not to be trusted: " * (tone == "doubt") + text, BcmWarning, stacklevel=level)
