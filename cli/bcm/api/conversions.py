"""From keyword arguments to the objects that the command line makes of its options, and from results to frames.

The functions that are given `options` take their own keywords out of it.
"""

import numbers
import os
import sys
import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bcm.analysis.prediction.scenario import Scenario, Values
from bcm.analysis.result import Result
from bcm.analysis.summaries.intervals import Interval
from bcm.choices import LAYOUT
from bcm.errors import BcmWarning, InputError, Tone, did_you_mean
from bcm.inference.posterior import Posterior
from bcm.inference.settings import Settings
from bcm.output.plots.framing import Framing
from bcm.tables.table import ReadOptions
from bcm.workflow.in_memory import AtHand, Unfitted
from bcm.workflow.parallel.executor import Executor
from bcm.workflow.provenance import Options
from bcm.workflow.scoring import Scoring

if TYPE_CHECKING:
    import pandas as pd

SpecLike = str | os.PathLike[str]
"""The text of a spec, a file, a name from the catalogue, or a formula."""
Names = str | Sequence[str]
Given = Mapping[str, Values] | None
Terms = Names | Mapping[str, Values | None]
_FILLED_BY_TASKS = ("grid", "spares_named", "columns", "scenario")


def unfitted(spec: SpecLike, data: Any, constants: Mapping[str, Any] | None, options: dict[str, Any]) -> Unfitted:
    reading, settings = reading_in(options), taken(options, Settings)
    family, prior = options.pop("family", None), options.pop("prior", None)
    formula = {name: x for name, x in (("family", family), ("prior", prior and listed(prior))) if x}
    if not all(isinstance(x, str) for x in [family or "", *formula.get("prior", ())]):
        raise InputError("family and prior are text", 'write family="student", prior="normal(0, 1), class = b".')
    require_used(options, Settings, ReadOptions)
    texts = {name: constant_text(value) for name, value in (constants or {}).items()}
    data = Path(data) if isinstance(data, os.PathLike) else data
    return Unfitted(spec, Options(data, texts, reading, settings, formula), warn)


def _keywords(*kinds: Any) -> list[str]:
    return [each.name for kind in kinds for each in fields(kind) if each.name not in _FILLED_BY_TASKS]


def taken(options: dict[str, Any], kind: Any) -> dict[str, Any]:
    """The keywords that are fields of a dataclass, but for those given as None."""
    found = {name: options.pop(name, None) for name in _keywords(kind)}
    return {name: x.item() if isinstance(x, np.generic) else x for name, x in found.items() if x is not None}


def require_used(options: Mapping[str, Any], *kinds: Any) -> None:
    known = _keywords(*kinds)
    for name in options:
        raise InputError(f"there is no option '{name}' here", did_you_mean(name, known, "options") if known else "")


def framing_in(options: dict[str, Any]) -> Framing:
    return Framing(**taken(options, Framing))


def reading_in(options: dict[str, Any]) -> dict[str, Any]:
    given = taken(options, ReadOptions)
    return {name: tuple(map(str, np.atleast_1d(x))) if name == "na" else str(x) for name, x in given.items()}


def rows_in(options: dict[str, Any], at: Given) -> dict[str, Any]:
    rows = taken(options, Scenario)
    rows["at"], rows["layout"] = at or {}, reading_in({name: options.pop(name, None) for name in LAYOUT})
    return rows | {name: tuple(listed(rows[name])) for name in ("by", "carry") if name in rows}


def interval_in(options: dict[str, Any]) -> Interval:
    prob, kind = options.pop("prob", Interval.prob), options.pop("interval", Interval.kind)
    return Interval(prob, kind, bool(options.pop("median", False)))


def executor_in(options: dict[str, Any]) -> Executor:
    keep = options.pop("keep", None)
    return Executor(options.pop("workers", None), options.pop("scheduler", None), keep and Path(keep), warn)


def constant_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, numbers.Real | np.bool_):
        return repr(float(value)).removesuffix(".0")
    return f"c({', '.join(map(constant_text, value))})"


def listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def predicted(models: AtHand, kind: Any, at: Given, options: dict[str, Any], **asked: Any) -> "pd.DataFrame":
    from bcm.workflow.tasks.predicting import Question, predict

    rows, interval = rows_in(options, at), interval_in(options)
    scoring, executor = taken(options, Scoring), executor_in(options)
    if kind != "contrast" and rows.get("between"):
        raise InputError("between goes with contrast")
    question = Question(kind, per_draw=options.pop("per_draw", False), **asked)
    require_used(options, Scenario, Scoring)
    return framed(predict(models, question, rows, interval, scoring, executor), models)


def effects(models: AtHand, terms: Terms, at: Given, options: dict[str, Any]) -> Result:
    from bcm.workflow.tasks.effects import EffectOptions, effect

    options["only"] = listed(options.get("only", ()))
    how, rows, interval = EffectOptions(**taken(options, EffectOptions)), rows_in(options, at), interval_in(options)
    per_draw = options.pop("per_draw", False)
    require_used(options, EffectOptions, Scenario)
    asked = terms if isinstance(terms, Mapping) else dict.fromkeys(listed(terms))
    return effect(models, asked, how, rows, interval, per_draw)


def framed(result: Result, of: AtHand | None = None) -> "pd.DataFrame":
    """What was said when the fits were made is not said again."""
    from bcm.api.frames import frame_of

    warn_of(result, [text for each in (of.fits() if of else ()) for text in (*each.fit.doubts, *each.fit.cautions)])
    return frame_of(result)


def warn_of(outcome: Result | Posterior, said: Collection[str] = ()) -> None:
    tones: dict[str, Tone] = {**dict.fromkeys(outcome.doubts, "doubt"), **dict.fromkeys(outcome.cautions, "warning")}
    for text, tone in tones.items():
        if text not in said:
            warn(text, tone)


def warn(text: str, tone: Tone = "note", /) -> None:
    """At the user's own line, so that Python's once-per-place rule does not hide another fit's trouble."""
    frame, level, package = sys._getframe(), 1, str(Path(__file__).parent.parent)
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn("not to be trusted: " * (tone == "doubt") + text, BcmWarning, stacklevel=level)
