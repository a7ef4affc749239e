"""The Gaussian of a path's effects, for many values of their scales at once.

Each layer of a path is nested in all the later ones, so a Cholesky factor of their precision has no fill: a level's
columns of it hold only that level, its ancestors, and the linear term. They are kept as (row, column, candidate,
chain, level), where the rows are the layer's own effects, then each later layer's, and last the linear term.
"""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from bcm.inference.multilevel.sampling.layers import Grouping
from bcm.numerics.arrays import Array
from bcm.numerics.linear_algebra import cholesky, factor_in_place

_VAST = 1e300
"""On the diagonal of rows that are only carried along, so that LAPACK finds the whole positive definite."""


class Stage(NamedTuple):
    """A layer in its path."""

    layer: int
    table: Array
    """The data's precision, without the row of the linear term."""
    parents: list[Grouping]
    """In each later stage."""
    starts: list[int]
    """The first row of each later stage, and of the linear term."""

    @classmethod
    def of(cls, layer: int, tables: Sequence[Array], parents: list[Grouping]) -> "Stage":
        """From its cross-tabulations with itself and with each later layer."""
        return cls(layer, np.concatenate(tables)[:, :, None, None], parents, list(accumulate(map(len, tables))))

    @property
    def width(self) -> int:
        return self.starts[0]

    @property
    def levels(self) -> int:
        return self.table.shape[-1]


Factor = list[Array]
"""The columns of each stage."""


def eliminate(
    stages: Sequence[Stage], linear: Sequence[Array], priors: Mapping[int, Array], noise: Array | None, pull: Array
) -> tuple[Factor, Array]:
    """The factor, and the log of the integral over the effects as (candidate, chain), but for the priors' constants.

    `priors` holds each layer's prior precision, and `pull` is the linear term of the last one's. The data's precision
    and `linear`, its linear terms, are multiplied by `noise`.
    """
    factor: Factor = []
    counts = [priors[stage.layer].shape[2] for stage in stages]
    log_integral, chains = np.zeros(()), linear[0].shape[1]
    for at, stage in enumerate(stages):
        count, width = max(*counts[: at + 1], 1 if noise is None else len(noise)), stage.width
        columns = np.empty((len(stage.table) + 1, width, count, chains, stage.levels))
        columns[:-1], columns[-1] = stage.table, linear[at][:, None]
        if noise is not None:
            columns *= noise
        columns[:width] += priors[stage.layer]
        if not stage.parents:
            columns[-1] += pull
        for below, (lower, done) in enumerate(zip(stages, factor, strict=False)):
            gap = at - below - 1
            columns -= _explained(done[lower.starts[gap] :], width, lower.parents[gap])
        factor.append(columns := _by_lapack(columns) if stage.levels == 1 else factor_in_place(columns))
        gains = np.square(columns[-1]) / 2 - np.log(np.einsum("kk...->k...", columns[:width]))
        log_integral = log_integral + gains.sum(axis=(0, -1))
    return factor, log_integral


def _explained(rows: Array, width: int, parents: Grouping) -> Array:
    """What eliminating some levels takes from the columns of their parents, whose own rows come first."""
    if parents.levels > 1:
        return parents.sums(np.einsum("ak...,bk...->ab...", rows, rows[:width]))
    products = rows.transpose(1, 2, 3, 0, 4) @ rows[:width].transpose(1, 2, 3, 4, 0)
    return products.sum(axis=0).transpose(2, 3, 0, 1)[..., None]


def _by_lapack(columns: Array) -> Array:
    size, width = columns.shape[:2]
    whole = np.zeros((columns[0, :1].size if width else 1, size, size))
    whole[:, :, :width] = columns.reshape(size, width, len(whole)).transpose(2, 0, 1)
    whole.reshape(len(whole), -1)[:, width * (size + 1) :: size + 1] = _VAST
    try:
        root = np.linalg.cholesky(whole).transpose(1, 2, 0)
    except np.linalg.LinAlgError:  # for some wild candidate, which is then NaN
        root = cholesky((np.tril(whole) + np.tril(whole, -1).mT).transpose(1, 2, 0))
    return root[:, :width].reshape(columns.shape)


def chosen(factor: Factor, candidates: Array) -> Factor:
    """Without the axis of candidates, of which each chain takes one."""
    chains = np.arange(len(candidates))
    return [each[:, :, 0] if each.shape[2] == 1 else each[:, :, candidates, chains] for each in factor]


def standardised(stages: Sequence[Stage], factor: Factor, effects: Sequence[Array], at: int) -> Array:
    """The residuals of one stage given the later ones, which are standard normal under the Gaussian."""
    own = np.einsum("rk...,r...->k...", factor[at][: stages[at].width], effects[at])
    return own - _expected(stages[at], factor[at], effects[at + 1 :])


def effects_from(
    stages: Sequence[Stage], factor: Factor, residuals: Sequence[Array], later: list[Array]
) -> list[Array]:
    """Those of the first stages, which have these residuals, followed by the `later` ones."""
    effects = list(later)
    for stage, columns, residual in reversed(list(zip(stages, factor, residuals, strict=False))):
        own = residual + _expected(stage, columns, effects)
        if stage.levels == 1:
            own = np.linalg.solve(columns[: stage.width, :, :, 0].T, own.transpose(1, 0, 2)).transpose(1, 0, 2)
        else:
            for k in range(stage.width - 1, -1, -1):
                own[k] /= columns[k, k]
                if k:
                    own[:k] -= columns[k, :k] * own[k]
        effects.insert(0, own)
    return effects


def _expected(stage: Stage, columns: Array, later: Sequence[Array]) -> Array:
    expected = columns[-1]
    for start, parents, effects in zip(stage.starts, stage.parents, later, strict=False):
        rows = columns[start : start + len(effects)]
        expected = expected - np.einsum("rk...,r...->k...", rows, parents.spread(effects))
    return expected
