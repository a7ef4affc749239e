"""Where A' W A is not zero, for a design A in which each row has one level of each of several blocks."""

import itertools
from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from bcm.numerics.arrays import Array

Sparse = Any
"""One of SciPy's sparse arrays."""
Pairs = dict[tuple[int, int], Array]
"""For blocks s <= t, their part of a symmetric matrix, as (cell, column of t, column of s, draw)."""


class Block(NamedTuple):
    """Row i has `values[i]` in the columns of level `codes[i]`. Each level has a row."""

    codes: Array
    levels: int
    values: Array

    @property
    def width(self) -> int:
        return self.values.shape[1]

    @property
    def size(self) -> int:
        return self.levels * self.width

    def columns(self, codes: Array) -> Array:
        return codes[:, None] * self.width + np.arange(self.width)


class Cells:
    """The pairs of levels that two blocks have in some row, in order of the first block's."""

    def __init__(self, first: Block, second: Block) -> None:
        keys, self.rows, self.of_row = np.unique(first.codes * second.levels + second.codes, True, True)
        self.first, self.second = np.divmod(keys, second.levels)
        self.by_first = summing(self.first, first.levels)
        self.from_rows = _by_rows(second.columns(self.of_row), second.values, len(keys) * second.width).T


class Pattern:
    """Blocks are put in the order of their elimination: `chain` of them that are each nested in the next, which fill
    nothing in, and then a dense core. The last block stays last.
    """

    def __init__(self, blocks: Sequence[Block]) -> None:
        chain = _widest_chain(blocks[:-1])
        order = [*chain, *(at for at in range(len(blocks)) if at not in chain)]
        self.blocks, self.chain = [blocks[at] for at in order], len(chain)
        self.places = np.argsort(order).tolist()
        """Of each block as it was given."""
        self.starts = np.cumsum([0, *(block.size for block in self.blocks)]).tolist()
        self.slices = [slice(*ends) for ends in itertools.pairwise(self.starts)]
        self.size, self.core = self.starts[-1], slice(self.starts[self.chain], self.starts[-1])
        columns = [block.columns(block.codes) + start for block, start in zip(self.blocks, self.starts, strict=False)]
        self.design = _by_rows(np.hstack(columns), np.hstack([block.values for block in self.blocks]), self.size)
        pairs = itertools.combinations_with_replacement(range(len(blocks)), 2)
        self.cells = {(s, t): Cells(self.blocks[s], self.blocks[t]) for s, t in pairs}
        self.inherited = {
            (s, t, u): summing(self.cells[t, u].of_row[self.cells[s, u].rows], len(self.cells[t, u].rows))
            for s, t in itertools.combinations(range(self.chain), 2)
            for u in range(t, len(blocks))
        }
        """From the cells of (s, u) to those of (t, u), where s is nested in t."""
        self.positions = {pair: self._positions(*pair) for pair in self.cells}

    def crossed(self, weights: Array) -> Pairs:
        """A' W A, for weights as (draw, row)."""
        found = {}
        for s, block in enumerate(self.blocks):
            weighted = np.multiply(block.values[:, :, None], weights.T[:, None], order="C")
            for t in range(s, len(self.blocks)):
                cells, shape = self.cells[s, t], (self.blocks[t].width, block.width, len(weights))
                found[s, t] = (cells.from_rows @ weighted.reshape(len(weighted), -1)).reshape(len(cells.rows), *shape)
        return found

    def by_row(self, matrix: Pairs) -> Array:
        """The diagonal of A M A', as (draw, row)."""
        total = 0.0
        for s, block in enumerate(self.blocks):
            parts = {t: matrix[s, t] * (1 if t == s else 2) for t in range(s, len(self.blocks))}
            flat = {t: part.reshape(part.shape[0] * part.shape[1], -1) for t, part in parts.items() if part.size}
            if flat:
                summed = reduce(np.add, (self.cells[s, t].from_rows.T @ part for t, part in flat.items()))
                total += np.einsum("ik,ikd->di", block.values, summed.reshape(*block.values.shape, -1))
        return np.ascontiguousarray(total)

    def _positions(self, s: int, t: int) -> tuple[Array, Array]:
        """The row and the column of each entry of a pair's part, in the upper triangle of blocks."""
        cells = self.cells[s, t]
        rows = self.blocks[s].columns(cells.first)[:, None, :] + self.starts[s]
        columns = self.blocks[t].columns(cells.second)[:, :, None] + self.starts[t]
        rows, columns = np.broadcast_arrays(rows, columns)
        return rows.ravel(), columns.ravel()


def summing(groups: Array, count: int) -> Sparse:
    """The matrix that adds up rows by their group."""
    return _by_rows(groups[:, None], np.ones((len(groups), 1)), count).T


def _by_rows(columns: Array, values: Array, width: int) -> Sparse:
    from scipy.sparse import csr_array

    ends = np.arange(len(columns) + 1) * columns.shape[1]
    return csr_array((values.ravel(), columns.ravel(), ends), shape=(len(columns), width))


def _widest_chain(blocks: Sequence[Block]) -> list[int]:
    """Of the runs of blocks that are each nested in the next, that with the most columns."""
    best: list[list[int]] = []
    for at in sorted(range(len(blocks)), key=lambda each: blocks[each].levels):
        above = [chain for chain in best if _is_nested(blocks[at], blocks[chain[0]])]
        if blocks[at].levels > 1:
            best.append([at, *_widest(blocks, above)])
    return _widest(blocks, best)


def _widest(blocks: Sequence[Block], chains: list[list[int]]) -> list[int]:
    return max(chains, key=lambda chain: sum(blocks[at].size for at in chain), default=[])


def _is_nested(inner: Block, outer: Block) -> bool:
    parents = np.empty(inner.levels, dtype=np.intp)
    parents[inner.codes] = outer.codes
    return np.array_equal(parents[inner.codes], outer.codes)
