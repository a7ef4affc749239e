"""Categories that nobody gave, mixed as often as their combinations are in the data, where a table would cross them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bcm.analysis.prediction.prediction import Prediction
from bcm.analysis.prediction.values import fitted_cells
from bcm.inference.posterior import generator
from bcm.model.functions.elementwise import is_missing
from bcm.model.graph.systems import solutions_in
from bcm.numerics.arrays import Array

_MOST_ROWS = 50_000
"""A chosen budget of settings times combinations. Beyond it, evenly spaced rows of the data stand for all."""
_MOST_APART = 400
"""A chosen budget of settings that are each predicted by themselves, at a millisecond or two each."""


class Mixed(NamedTuple):
    """A prediction of one quantity. Each row of its grid is a setting, at which all the combinations are predicted."""

    prediction: Prediction
    cells: dict[str, Array]
    """By node, each combination's value."""
    shares: Array
    is_sampled: bool = False

    @property
    def row_count(self) -> int:
        over = self.prediction.over
        return self.prediction.grid.size * len(over.weighting.weights if over else self.shares)

    def blocks(self, at_random: bool) -> Iterator[Array]:
        """As (setting, element, draw): the mean over the combinations, or each draw from one of them `at_random`."""
        run, rest = len(self.shares), np.empty(0)
        for block in self._all_rows(at_random):
            block = np.concatenate([rest, block]) if len(rest) else block
            whole, rest = np.split(block, [len(block) // run * run])
            whole = whole.reshape(len(whole) // run, run, *block.shape[1:])
            if at_random:
                rng = generator(self.prediction.fit.settings.seed, "levels")
                picked = rng.choice(run, (1, 1, 1, block.shape[-1]), p=self.shares)
                yield np.take_along_axis(whole, picked, axis=1)[:, 0]
            else:
                yield np.einsum("scqd,c->sqd", whole, self.shares)

    def _all_rows(self, at_random: bool) -> Iterator[Array]:
        """Settings that are predicted apart get the same random numbers, so that a curve through them is smooth."""
        prediction, grid, run = self.prediction, self.prediction.grid, len(self.shares)
        is_noisy = (at_random or prediction.variant.drawn) and not (prediction.predictors.processes or prediction.over)
        is_noisy = is_noisy and not solutions_in(prediction.fit.bound.model)  # each would be solved from the start
        step = 1 if is_noisy and grid.size <= _MOST_APART and prediction.scenario.newdata is None else grid.size
        for start in range(0, grid.size, step):
            given = {name: np.repeat(cells[start : start + step], run, axis=0) for name, cells in grid.given.items()}
            given |= {name: cells[np.tile(np.arange(run), step)] for name, cells in self.cells.items()}
            part = replace(prediction, grid=grid._replace(given=given, size=step * run))
            yield from part.blocks(prediction.quantities[0])


def mixed(prediction: Prediction) -> Mixed:
    """Its scenario must have `mixes` set. What is constant within a category goes with it."""
    grid, bound = prediction.grid, prediction.fit.bound
    if not grid.crossed:
        return Mixed(prediction, {}, np.ones(1))
    names = [*grid.crossed, *(name for name, key in grid.follows.items() if key in grid.crossed)]
    columns = {name: fitted_cells(bound, name) for name in names}
    gaps = [is_missing(cells).reshape(len(cells), -1).any(axis=1) for cells in columns.values()]
    rows = np.flatnonzero(~np.any(gaps, axis=0))
    codes = np.array([np.unique(columns[name][rows], return_inverse=True)[1] for name in grid.crossed])
    _, first, counts = np.unique(codes, axis=1, return_index=True, return_counts=True)
    most = max(1, _MOST_ROWS // grid.size)
    if is_sampled := len(first) > most:
        evenly = np.searchsorted(counts.cumsum(), (np.arange(most) + 0.5) * len(rows) / most)
        first, counts = np.unique(first[evenly], return_counts=True)
    cells = {name: each[rows[first]] for name, each in columns.items()}
    return Mixed(prediction, cells, counts / counts.sum(), is_sampled)
