"""What R² and the shares of variance have in common: the outcome's rows, and variances over them."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from bcm.analysis.panels.responses import observed_values, weights_by_row
from bcm.analysis.prediction.quantities import outcome_lines
from bcm.analysis.result import Result, result_of
from bcm.analysis.summaries.intervals import Interval
from bcm.errors import InputError, did_you_mean
from bcm.inference.posterior import Fit
from bcm.model.graph.expressions import ROWS
from bcm.model.graph.nodes import Factor
from bcm.numerics.arrays import Array


class Outcome(NamedTuple):
    name: str
    lines: list[Factor]
    observed: Array
    """As (row, element), with 0 in a cell that does not count. Categories are codes from 1."""
    weights: Array
    """Of each such cell."""


class Spread:
    """A weighted variance over the rows for each draw, from one block of them after another."""

    def __init__(self) -> None:
        self._origin: Array | None = None
        self._total = self._sum = self._squares = np.zeros(())

    def add(self, values: Array, weights: Array) -> None:
        """`values` is (row, draw), and `weights` broadcasts to that."""
        if not (counts := weights.any(axis=1)).all():
            values, weights = values[counts], weights[counts]
        if not len(values):
            return
        if self._origin is None:  # sums about a typical value keep their digits
            self._origin = values[0].copy()
        weighted = weights * (gaps := values - self._origin)
        self._total = self._total + weights.sum(axis=0)
        self._sum, self._squares = self._sum + weighted.sum(axis=0), self._squares + (weighted * gaps).sum(axis=0)

    @property
    def mean(self) -> Array:
        assert self._origin is not None
        return self._sum / self._total + self._origin

    @property
    def variance(self) -> Array:
        return self._squares / self._total - (self._sum / self._total) ** 2


def chosen_outcomes(fit: Fit, only: Collection[str]) -> list[Outcome]:
    """Unless some are named, those that have a value and a linear model in each row."""
    if fit.is_prior:
        raise InputError("this needs a fit, and not draws from the prior")
    bound = fit.problem.unimputed
    model, found = bound.model, []
    names = list(dict.fromkeys(line.shown for line in model.likelihoods if line.value.dims[:1] == (ROWS,)))
    for name in (name for name in only if name not in names):
        raise InputError(f"there is no outcome '{name}'", did_you_mean(name, names, "outcomes"))
    if not names:
        raise InputError("this needs an outcome that has a value in each row of a table")
    explained = {line.shown for line in model.likelihoods if any(ROWS in each.dims for each in line.inputs)}
    for name in only or [name for name in names if name in explained] or names:
        lines = outcome_lines(model, name)
        values, weights = observed_values(bound, lines), weights_by_row(bound, lines)
        assert values is not None
        counts = ~np.isnan(values) * (1.0 if weights is None else weights[:, None])
        found.append(Outcome(name, lines, np.nan_to_num(values), counts))
    return found


def table_of(
    fit: Fit, labels: tuple[str, ...], rows: Mapping[tuple[str, ...], Array], caption: str, interval: Interval
) -> Result:
    """`rows` holds draws, under their cells in the columns `labels`."""
    figures = np.concatenate([interval.figures(draws[None]) for draws in rows.values()])
    columns = dict(zip(labels, np.array(list(rows)).T, strict=True))
    columns |= dict(zip(interval.columns, figures.T, strict=True))
    if fit.draw_count == 1:
        return result_of(fit, columns, f"{caption} From a single point, so with no spread.", {"interval": "none"})
    return result_of(fit, columns, f"{caption} {interval.caption}", {"interval": str(interval)})
