"""Summaries. Of data they are learnt once, from the fitted rows, ignoring missing cells."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from bcm.model.arguments import PROBABILITY, Argument, Array
from bcm.model.functions.elementwise import X
from bcm.model.functions.record import Function, Refusal

MAX_MADE_LENGTH = 100_000

_VECTOR = Argument("x", core="n")


def _summary(
    name: str,
    meaning: str,
    statistic: Callable[..., Any],
    stan: str | None = None,
    fewest: int = 1,
    settings: tuple[Argument, ...] = (),
) -> Function:
    def learn(values: Array, *chosen: Array) -> tuple[Array]:
        present = values[~np.isnan(values)]
        if present.size < fewest:
            raise Refusal(f"{name} needs {fewest} or more values, and has {present.size}")
        return (np.asarray(statistic(present, *chosen)),)

    def compute(values: Array, *chosen: Array) -> Array:
        return statistic(values.reshape(-1, values.shape[-1]), *[c.item() for c in chosen], axis=0)

    return Function(name, (X, *settings), meaning, compute, stan, reduces=True, learn=learn)


def _sequence(start: Array, stop: Array) -> Array:
    if not abs(stop - start) < MAX_MADE_LENGTH:
        raise Refusal(f"a range may have at most {MAX_MADE_LENGTH:,} elements. To number rows, use row_number()")
    step = 1.0 if stop >= start else -1.0
    return start + step * np.arange(np.floor(abs(stop - start)) + 1)


def _repeat(values: Array, times: Array) -> Array:
    if not (times >= 1 and 0 < times * values.size <= MAX_MADE_LENGTH):
        raise Refusal(f"rep makes from 1 to {MAX_MADE_LENGTH:,} elements")
    return np.tile(values, int(times))


SUMMARIES = (
    _summary("mean", "mean", np.mean, "mean({})"),
    _summary("sum", "sum", np.sum, "sum({})", fewest=0),
    _summary("min", "smallest value", np.min, "min({})"),
    _summary("max", "largest value", np.max, "max({})"),
    _summary("median", "median", np.median),
    _summary("sd", "standard deviation, dividing by n - 1", partial(np.std, ddof=1), "sd({})", fewest=2),
    _summary("var", "variance, dividing by n - 1", partial(np.var, ddof=1), "variance({})", fewest=2),
    _summary(
        "quantile",
        "quantile, interpolated as in R",
        np.quantile,
        settings=(Argument("probs", PROBABILITY, setting=True),),
    ),
    Function(
        "length",
        (Argument("x", takes="any"),),
        "number of cells",
        reduces=True,
        plain=True,
        learn=lambda values: (np.asarray(float(values.size)),),
    ),
    Function("standardize", (_VECTOR,), "z-score", aliases=("scale",), expansion="(x - mean(x)) / sd(x)"),
    Function("center", (_VECTOR,), "distance from the mean", expansion="x - mean(x)"),
    Function("normalize", (_VECTOR,), "rescaled to 0..1", expansion="(x - min(x)) / (max(x) - min(x))"),
)

VECTORS = (
    Function(
        ":",
        (Argument("from", setting=True), Argument("to", setting=True)),
        "a range, in steps of 1",
        _sequence,
        core="k",
        plain=True,
    ),
    Function(
        "rep",
        (Argument("x", core="n", scalar_fills=True, takes="any"), Argument("times", setting=True)),
        "x repeated",
        _repeat,
        result=None,
        core="k",
        plain=True,
    ),
)

SUBSET = Function(
    "subset",
    (Argument("x", core="n", takes="any"), Argument("condition", core="n")),
    "x[condition]",
    lambda values, condition: values[condition == 1],
    result=None,
    core="k",
    plain=True,
)
