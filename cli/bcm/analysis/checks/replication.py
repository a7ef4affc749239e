"""Predictive checks: the observations beside data sets simulated from the model."""

from typing import NamedTuple

import numpy as np

from bcm.analysis.panels.responses import Response, category_labels, observed_values, outcome_lines, thinned
from bcm.analysis.panels.units import Units
from bcm.analysis.prediction.predict import Prediction
from bcm.analysis.prediction.scenario import Scenario
from bcm.analysis.summaries.intervals import Interval
from bcm.inference.posterior import Fit
from bcm.model.binding.outcome_codes import code_offset
from bcm.model.graph.nodes import ROWS
from bcm.numerics.arrays import Array

_CELLS, _FEWEST_DRAWS = 4_000_000, 100


class Replication(NamedTuple):
    """Of one outcome, or one component of it, in the model's units."""

    units: Units
    observed: Array | None
    simulated: Array
    """As (observation, draw). Categories are codes from 1."""
    is_discrete: bool
    categories: tuple[str, ...]
    is_censored: bool

    @property
    def is_few_valued(self) -> bool:
        """An interval then says next to nothing."""
        return bool(self.categories) or (self.is_discrete and self.simulated.max() <= 1)

    def coverage(self, interval: Interval) -> float:
        """The share of the observations that lie within their own interval."""
        _, _, lower, upper = interval.summarise(self.simulated).T
        return float(np.mean((lower <= self.observed) & (self.observed <= upper)))


def replicate(fit: Fit, response: Response) -> list[Replication]:
    """`response` is of the model as written. Imputed cells take part as predictors, and are not checked."""
    bound = fit.problem.unimputed
    first, *_ = factors = outcome_lines(bound.model, response.name)
    rows = bound.size(ROWS) if ROWS in first.value.dims else 1
    fit = thinned(fit, max(_FEWEST_DRAWS, _CELLS // (rows * len(response.units))))
    quantity = response._replace(factors=tuple(factors), trials=None).simulated(fit)
    assert quantity
    simulated = np.concatenate(list(Prediction(fit, [quantity], Scenario()).blocks(quantity)))
    observed, units = observed_values(bound, factors), response.units
    if response.categories and not response.is_ordered:
        simulated = 1.0 + simulated.argmax(axis=1, keepdims=True)
    else:
        simulated = simulated - code_offset(bound, first)
    if first.distribution.discrete and simulated.shape[1] == 1:
        units = [Units(response.name)]
    if ROWS not in first.value.dims and simulated.shape[1] > 1:  # a plain vector: its elements are the observations
        simulated, units = simulated.swapaxes(0, 1), [Units(response.name)]
        observed = None if observed is None else observed.T
    labels = tuple(category_labels(bound, first)) if response.categories else ()
    is_censored = any(factor.at_least or factor.at_most for factor in factors)
    found = []
    for element, each in enumerate(units):
        present = slice(None) if observed is None else ~np.isnan(observed[:, element])
        seen = None if observed is None else observed[present, element]
        found.append(
            Replication(each, seen, simulated[present, element], first.distribution.discrete, labels, is_censored)
        )
    return found


def binned_shares(x: Array, events: Array, most: int) -> tuple[Array, Array, Array]:
    """The mean of `x`, the share of events and the number of rows, for each value of `x` or in `most` bins."""
    distinct, bins = np.unique(x, return_inverse=True)
    if len(distinct) > most:
        edges = np.quantile(x, np.linspace(0, 1, min(most, max(2, len(x) // 8)) + 1)[1:-1])
        bins = np.unique(np.searchsorted(edges, x), return_inverse=True)[1]
    counts = np.bincount(bins)
    return np.bincount(bins, x) / counts, np.bincount(bins, events) / counts, counts
