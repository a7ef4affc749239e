"""Summaries. Of data they are learnt once, from the fitted rows, ignoring missing cells."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from bcm.model.arguments import PROBABILITY, Argument
from bcm.model.functions import arithmetic
from bcm.model.functions.elementwise import X
from bcm.model.functions.record import Function, Refusal
from bcm.numerics.arrays import Array

MAX_MADE_LENGTH = 100_000  # a chosen budget
_RANGE_SLACK = 2.0**-23
"""R's, by which 1.1:4.1 reaches its end."""

_VECTOR = Argument("x", core="n")


def _summary(
    name: str,
    meaning: str,
    of_data: Callable[..., Any],
    of_draws: Callable[..., Any] | None,
    stan: str | None = None,
    fewest: int = 1,
    settings: tuple[Argument, ...] = (),
) -> Function:
    def learn(values: Array, *chosen: Array) -> tuple[Array]:
        present = values[~np.isnan(values)]
        if present.size < fewest:
            raise Refusal(f"{name} needs {fewest} or more values, and has {present.size}")
        return (np.asarray(of_data(present, *chosen)),)

    def compute(values: Array, *chosen: Array) -> Array:
        assert of_draws
        return of_draws(values.reshape(-1, values.shape[-1]), *[c.item() for c in chosen], axis=0)

    return Function(name, (X, *settings), meaning, compute, stan, reduces=True, plain=not of_draws, learn=learn)


def _size(name: str, meaning: str, measure: Callable[[Array], int]) -> Function:
    arguments = (Argument("x", takes="any"),)
    return Function(name, arguments, meaning, reduces=True, plain=True, learn=lambda x: (np.array(measure(x), float),))


def keeping_missing(summary: Function) -> Function:
    """The summary of data under `na.rm = FALSE`, which is its last argument."""

    def learn(values: Array, *chosen: Array) -> tuple[Array, ...]:
        assert summary.learn
        return (np.asarray(np.nan),) if np.isnan(values).any() else summary.learn(values, *chosen[:-1])

    return summary._replace(arguments=(*summary.arguments, Argument("na.rm")), learn=learn)


def by_column(summary: Function) -> Function:
    def learn(matrix: Array) -> tuple[Array]:
        assert summary.learn
        return (np.array([summary.learn(column)[0] for column in matrix.T]),)

    return summary._replace(name=f"column_{summary.name}", learn=learn)


def at_each_share(quantile: Function) -> Function:
    def learn(values: Array, shares: Array) -> tuple[Array]:
        assert quantile.learn
        if not PROBABILITY.holds(shares).all():
            raise Refusal(f"each of 'probs' must be {PROBABILITY.words}")
        return (np.array([quantile.learn(values, share)[0] for share in shares]),)

    return quantile._replace(name="quantiles", arguments=(X, Argument("probs", core="k")), plain=True, learn=learn)


def _sequence(start: Array, stop: Array) -> Array:
    if not abs(stop - start) < MAX_MADE_LENGTH:
        raise Refusal(f"a range may have at most {MAX_MADE_LENGTH:,} elements. To number rows, use row_number()")
    step = 1.0 if stop >= start else -1.0
    return start + step * np.arange(int(abs(stop - start) + 1 + _RANGE_SLACK))


def _repeat(values: Array, times: Array, length: Array, each: Array) -> Array:
    """Counts are rounded toward 0, and a `length` overrides `times`, as in R."""
    times, each, is_cut = np.trunc(times), np.trunc(each), not np.isnan(length)
    if times.size not in (1, values.size * each) and not is_cut:
        raise Refusal(f"'times' is one count, or one for each of the {values.size * each:g} values")
    count = np.trunc(length) if is_cut else times.sum() * (values.size * each if times.size == 1 else 1)
    if not (1 <= count <= MAX_MADE_LENGTH and values.size and 1 <= each <= MAX_MADE_LENGTH and (times >= 0).all()):
        raise Refusal(f"rep makes from 1 to {MAX_MADE_LENGTH:,} elements")
    places = np.arange(int(count)) if is_cut or times.size == 1 else np.arange(times.size).repeat(times.astype(int))
    return values[places // int(each) % values.size]


def _subset(values: Array, condition: Array) -> Array:
    """Where the condition is missing, so is the value, as in R."""
    return np.where(np.isnan(condition), "" if values.dtype.kind == "U" else np.nan, values)[condition != 0]


ROOT_MEAN_SQUARE = _summary(
    "root_mean_square", "the sd about 0", lambda x: np.sqrt(arithmetic.total(x**2) / max(x.size - 1, 1)), None
)
ROW_COUNT = _size("nrow", "number of rows", len)
COLUMN_COUNT = _size("ncol", "number of columns", lambda matrix: matrix.shape[1])

SUMMARIES = (
    _summary("mean", "mean", arithmetic.mean, np.mean, "mean"),
    _summary("sum", "sum", arithmetic.total, np.sum, "sum", fewest=0),
    _summary("min", "smallest value", np.min, np.min, "min"),
    _summary("max", "largest value", np.max, np.max, "max"),
    _summary("median", "median", np.median, np.median),
    _summary(
        "sd",
        "standard deviation, dividing by n - 1",
        lambda x: np.sqrt(arithmetic.variance(x)),
        partial(np.std, ddof=1),
        "sd",
        fewest=2,
    ),
    _summary(
        "var",
        "variance of a vector, dividing by n - 1",
        arithmetic.variance,
        partial(np.var, ddof=1),
        "variance",
        fewest=2,
    ),
    _summary(
        "quantile",
        "quantile, interpolated as in R",
        arithmetic.quantile,
        np.quantile,
        settings=(Argument("probs", PROBABILITY, setting=True),),
    ),
    _size("length", "number of cells", np.size),
    Function(
        "standardize",
        (_VECTOR,),
        "z-score, of each column of a matrix",
        aliases=("scale",),
        expansion="(x - mean(x)) / sd(x)",
    ),
    Function("center", (_VECTOR,), "distance from the mean, or from each column's", expansion="x - mean(x)"),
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
        (
            Argument("x", core="n", scalar_fills=True, takes="any"),
            Argument("times", default=1),
            Argument("length.out", default=np.nan),
            Argument("each", default=1),
        ),
        "x repeated; `times` may have a count for each value",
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
    _subset,
    result=None,
    core="k",
    plain=True,
)
