"""The terms of the linear model as layers of levels, which of them are nested, and their cross-tabulations.

A layer's effects are held as (column, chain, level), and rows as (chain, row).
"""

from collections.abc import Iterator, Sequence
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np

from bcm.numerics.arrays import Array

_SMALL_TABLE, _LEAST_FILL = 2**17, 1 / 8
"""Measured: a dense product is as fast as a sparse one up to this many cells, or down to this share of them."""


class Grouping(NamedTuple):
    """The level to which each item belongs."""

    codes: Array
    levels: int

    def spread(self, by_level: Array) -> Array:
        """Each item's value, along the last axis. A single level is left to broadcast."""
        return by_level if self.levels == 1 else by_level.take(self.codes, axis=-1, mode="clip")

    def sums(self, by_item: Array) -> Array:
        """Each level's total, along the last axis."""
        if self.levels == 1:
            return by_item.sum(axis=-1, keepdims=True)
        lines = by_item.reshape(-1, len(self.codes))
        if len(self.codes) > 100 * len(lines):
            totals = np.array([np.bincount(self.codes, line, self.levels) for line in lines])
        else:
            cells = self.codes + self.levels * np.arange(len(lines))[:, None]
            totals = np.bincount(cells.ravel(), lines.ravel(), self.levels * len(lines))
        return totals.reshape(*by_item.shape[:-1], self.levels)


class Layer:
    """A term, or the population's coefficients as one level. `values` is (column, row)."""

    def __init__(self, rows: Grouping, values: Array) -> None:
        self.rows, self.values = rows, np.ascontiguousarray(values)
        self.levels, self.width = rows.levels, len(values)
        self._is_one = [bool((column == 1).all()) for column in values]

    def add_to(self, total: Array, effects: Array) -> None:
        """Adds the effects to the rows that they belong to."""
        if self.levels == 1:
            total += effects[..., 0].T @ self.values
            return
        for own, column, is_one in zip(effects, self.values, self._is_one, strict=True):
            part = self.rows.spread(own)
            if not is_one:
                part *= column
            total += part

    def totals(self, by_row: Array) -> Array:
        """Z' by_row, as (column, 1, level)."""
        return self.rows.sums(self.values * by_row)[:, None]


class Pairing:
    """The pairs of levels in which two layers meet. The first layer is the finer, if one is nested in the other."""

    def __init__(self, first: Grouping, second: Grouping) -> None:
        self.parents = _parents(first, second)
        self.rows, self.shape = first, (first.levels, second.levels)
        if self.parents:
            self.firsts, self.seconds = np.arange(first.levels), self.parents.codes
        else:
            pairs, codes = np.unique(first.codes * second.levels + second.codes, return_inverse=True)
            self.rows, (self.firsts, self.seconds) = Grouping(codes, len(pairs)), np.divmod(pairs, second.levels)

    def tabulated(self, first: Layer, second: Layer, weight: Array) -> Array:
        """Z_second' W Z_first, as (second's column, first's column, pair)."""
        weighted = first.values * weight
        if self.rows.levels == 1:
            return (second.values @ weighted.T)[..., None]
        tables = [self.rows.sums(weighted * column) for column in second.values]
        return np.reshape(tables, (second.width, first.width, self.rows.levels))

    def as_matrix(self, table: Array) -> Any:
        """With a row for each of the first layer's effects, column after column, and sparse if that is faster."""
        (across, down, _), (first_levels, second_levels) = table.shape, self.shape
        rows = np.arange(down)[:, None] * first_levels + self.firsts
        columns = np.arange(across)[:, None, None] * second_levels + self.seconds
        shape = down * first_levels, across * second_levels
        if shape[0] * shape[1] <= max(_SMALL_TABLE, table.size / _LEAST_FILL):
            matrix = np.zeros(shape)
            matrix[rows, columns] = table
            return matrix
        from scipy.sparse import csr_array

        return csr_array((table.ravel(), [each.ravel() for each in np.broadcast_arrays(rows, columns)]), shape)


def _parents(inner: Grouping, outer: Grouping) -> Grouping | None:
    """The outer level of each inner one, if each has only one."""
    parents = np.zeros(inner.levels, np.intp)
    parents[inner.codes] = outer.codes
    return Grouping(parents, outer.levels) if np.array_equal(parents[inner.codes], outer.codes) else None


class Nesting:
    """How layers meet. They are numbered from the finest, so the population's is the last."""

    def __init__(self, groupings: Sequence[Grouping]) -> None:
        self.count = count = len(groupings)
        self.pairings = {(a, b): Pairing(groupings[a], groupings[b]) for a in range(count) for b in range(a, count)}

    def parents(self, inner: int, outer: int) -> Grouping:
        parents = self.pairings[inner, outer].parents
        assert parents
        return parents

    def paths(self) -> list[tuple[int, ...]]:
        """Sequences of layers, each nested in the next and ending in the population's, that hold every direct link."""
        links = {pair for pair, pairing in self.pairings.items() if pairing.parents and pair[0] != pair[1]}
        direct = links - {(a, c) for (a, b), (also_b, c) in permutations(links, 2) if b == also_b}

        def onward(path: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
            later = sorted(outer for inner, outer in direct if inner == path[-1])
            yield from (whole for outer in later for whole in onward((*path, outer))) if later else [path]

        finest = sorted(set(range(self.count)) - {outer for _, outer in links})
        return [path for first in finest for path in onward((first,))]
