"""Cholesky factors of a batch of sparse precision matrices that share a pattern.

Nested blocks are eliminated level by level, all levels at once, and what is left is dense. A matrix that is not
positive definite gives NaN. Vectors are (draw, column, r).
"""

import itertools
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from bcm.numerics.arrays import Array
from bcm.numerics.sparse_pattern import Pairs, Pattern, Sparse

_DENSE_GAIN = 100
"""Measured: how many times faster a multiplication is in a dense product than in a sparse one."""
_CHUNK_CELLS = 2**22  # a chosen budget of memory: 32 MB


class Elimination:
    """What the factorisations of one pattern share: where each entry of the factor goes."""

    def __init__(self, pattern: Pattern) -> None:
        self.pattern, count = pattern, len(pattern.blocks)
        self.core_size = pattern.size - pattern.core.start
        self.later = [[(s, t) for t in range(s + 1, count)] for s in range(pattern.chain)]
        self.border = [(s, t) for s in range(pattern.chain) for t in range(pattern.chain, count)]
        self.inner = list(itertools.combinations_with_replacement(range(pattern.chain, count), 2))
        self.links = [_Layout(pattern, pairs, pattern.slices[s], 0) for s, pairs in enumerate(self.later)]
        self.to_core = _Layout(pattern, self.border, slice(0, pattern.core.start), pattern.core.start)
        sparse_work = float(np.sum(np.diff(self.to_core.ends) ** 2.0)) * _DENSE_GAIN
        dense_work = float(pattern.core.start) * self.core_size**2
        self.is_dense = dense_work <= sparse_work and pattern.core.start * self.core_size <= 4 * _CHUNK_CELLS
        entries = sum(len(rows) for rows, _ in pattern.positions.values())
        self.cells = entries + self.core_size * (self.core_size + pattern.core.start * self.is_dense)
        """What one factorisation holds."""
        self.work = self.cells + (min(dense_work, sparse_work) + self.core_size**3) / _DENSE_GAIN
        """What it costs, in passes over one cell."""


class _Layout:
    """Some pairs' parts as one matrix for each draw, of these rows and of the columns from `first`."""

    def __init__(self, pattern: Pattern, pairs: list[tuple[int, int]], rows: slice, first: int) -> None:
        self.pairs, self.shape = pairs, (rows.stop - rows.start, pattern.size - first)
        own, columns = np.hstack([np.empty((2, 0), np.intp), *(pattern.positions[pair] for pair in pairs)])
        self.order = np.argsort(own, kind="stable")
        self.rows, self.columns = own[self.order] - rows.start, columns[self.order] - first
        self.ends = np.searchsorted(self.rows, np.arange(self.shape[0] + 1))

    def entries(self, parts: Pairs, count: int) -> Array:
        flat = (parts[pair].reshape(-1, count) for pair in self.pairs)
        return np.vstack([np.empty((0, count)), *flat])[self.order].T

    def parts(self, entries: Array, like: Pairs) -> Pairs:
        flat = np.empty(entries.shape[::-1])
        flat[self.order] = entries.T
        *split, _ = np.split(flat, np.cumsum([like[pair].size // len(entries) for pair in self.pairs], dtype=int))
        return {pair: part.reshape(like[pair].shape) for pair, part in zip(self.pairs, split, strict=True)}

    def dense(self, entries: Array) -> Array:
        matrices = np.zeros((len(entries), *self.shape))
        matrices[:, self.rows, self.columns] = entries
        return matrices

    def sparse(self, entries: Array) -> Sparse:
        """The draws' matrices down one diagonal."""
        from scipy.sparse import csr_array

        (count, size), draws = entries.shape, np.arange(len(entries))[:, None]
        ends = np.append(self.ends[:-1] + size * draws, count * size)
        arrays = (entries.ravel(), (self.columns + self.shape[1] * draws).ravel(), ends)
        return csr_array(arrays, shape=(count * self.shape[0], count * self.shape[1]))


class Cholesky:
    """H = L L'. It keeps the inverses of L's diagonal blocks, and its other blocks as `coupling`."""

    @np.errstate(all="ignore")
    def __init__(self, plan: Elimination, matrix: Pairs) -> None:
        self.plan, self.pattern, self.count = plan, plan.pattern, matrix[0, 0].shape[-1]
        pattern, left = plan.pattern, dict(matrix)
        self.inverses: list[Array] = []
        self.coupling: Pairs = {}
        for s, later in enumerate(plan.later):
            self.inverses.append(inverse := inverse_roots(left[s, s]))
            for pair in later:
                self.coupling[pair] = np.einsum("ckmd,clmd->clkd", inverse[pattern.cells[pair].first], left[pair])
            for t, u in self._through_parents(s):
                update = np.einsum("cukd,ctkd->cutd", self.coupling[s, u], self._of_parent(s, t, u))
                left[t, u] = left[t, u] - _summed(pattern.inherited[s, t, u], update)
        entries = plan.to_core.entries(self.coupling, self.count)
        self._border: Array | list[Sparse]
        if plan.is_dense:
            self._border = plan.to_core.dense(entries)
            core = -(self._border.mT @ self._border)
        else:
            self._border = [plan.to_core.sparse(each[None]) for each in entries]
            core = -np.array([(each.T.tocsr() @ each).toarray() for each in self._border])
        for pair in plan.inner:
            rows, columns = (each - pattern.core.start for each in pattern.positions[pair])
            core[:, columns, rows] += left[pair].reshape(-1, self.count).T
        self.core_inverse = _inverse_dense_roots(core)
        pivots = [np.einsum("jkkd->djk", each) for each in self.inverses] + [np.einsum("dkk->dk", self.core_inverse)]
        self.log_root = -sum(np.log(each).reshape(self.count, -1).sum(axis=1) for each in pivots)
        """Half the log determinant."""

    def solve(self, vectors: Array) -> Array:
        return self.backward(self.forward(vectors))

    def forward(self, vectors: Array) -> Array:
        """L^-1 v."""
        result = np.array(vectors, order="C")
        for s, link in enumerate(self._links):
            own = result[:, self.pattern.slices[s]] = self._by_level("jkmd,djmr->djkr", s, result)
            result -= (link.T @ own.reshape(link.shape[0], -1)).reshape(result.shape)
        result[:, self.pattern.core] = self.core_inverse @ result[:, self.pattern.core]
        return result

    def backward(self, vectors: Array) -> Array:
        """L'^-1 v, which turns standard normals into draws whose precision is H."""
        result = np.array(vectors, order="C")
        result[:, self.pattern.core] = self.core_inverse.mT @ result[:, self.pattern.core]
        for s, link in reversed(list(enumerate(self._links))):
            own = result[:, self.pattern.slices[s]]
            own -= (link @ result.reshape(link.shape[1], -1)).reshape(own.shape)
            own[...] = self._by_level("jmkd,djmr->djkr", s, result)
        return result

    def last_variances(self) -> Array:
        """The diagonal of the inverse, in the last block, as (draw, column)."""
        start = self.plan.core_size - self.pattern.blocks[-1].size
        return np.sum(self.core_inverse[:, start:, start:] ** 2, axis=1)

    @cached_property
    def covariances(self) -> Pairs:
        """The inverse, where H is not zero, by the recursion of Takahashi, Fagan and Chen (1973)."""
        pattern, plan, core = self.pattern, self.plan, self.core_inverse.mT @ self.core_inverse
        found: Pairs = {}
        for s, t in plan.inner:
            rows, columns = (each - pattern.core.start for each in pattern.positions[s, t])
            shape = (len(pattern.cells[s, t].rows), pattern.blocks[t].width, pattern.blocks[s].width, self.count)
            found[s, t] = core[:, rows, columns].T.reshape(shape)
        # The coupling times the covariance of all later columns.
        pulled = plan.to_core.parts(self._border_times(core), self.coupling)
        for s in reversed(range(pattern.chain)):
            pulled |= {(s, t): np.zeros_like(self.coupling[s, t]) for t in range(s + 1, pattern.chain)}
            for t, u in self._through_parents(s):
                between = _summed(pattern.inherited[s, t, u].T, found[t, u])
                pulled[s, u] += np.einsum("cutd,ctkd->cukd", between, self._of_parent(s, t, u))
                if u > t:
                    by_cell = np.einsum("cutd,cukd->ctkd", between, self.coupling[s, u])
                    pulled[s, t] += _summed(pattern.cells[s, u].by_first, by_cell)
            inverse, own = self.inverses[s], np.eye(pattern.blocks[s].width)[..., None]
            for pair in plan.later[s]:
                cells = pattern.cells[pair]
                own = own + _summed(cells.by_first, np.einsum("cukd,culd->ckld", pulled[pair], self.coupling[pair]))
                found[pair] = -np.einsum("cumd,cmkd->cukd", pulled[pair], inverse[cells.first])
            found[s, s] = np.einsum("jmkd,jmld->jkld", inverse, np.einsum("jmnd,jnld->jmld", own, inverse))
        return found

    @cached_property
    def _links(self) -> list[Sparse]:
        return [layout.sparse(layout.entries(self.coupling, self.count)) for layout in self.plan.links]

    def _through_parents(self, s: int) -> Iterator[tuple[int, int]]:
        """The pairs that eliminating a block changes, but for those within the core."""
        return ((t, u) for t in range(s + 1, self.pattern.chain) for u in range(t, len(self.pattern.blocks)))

    def _of_parent(self, s: int, t: int, u: int) -> Array:
        """The coupling of s to its parent t, for each cell of (s, u)."""
        return self.coupling[s, t][self.pattern.cells[s, u].first]

    def _by_level(self, product: str, s: int, vectors: Array) -> Array:
        own, block = vectors[:, self.pattern.slices[s]], self.pattern.blocks[s]
        by_level = own.reshape(self.count, block.levels, block.width, -1)
        return np.einsum(product, self.inverses[s], by_level).reshape(own.shape)

    def _border_times(self, core: Array) -> Array:
        """Only the entries that the border has."""
        layout = self.plan.to_core
        if self.plan.is_dense:
            return (self._border @ core)[:, layout.rows, layout.columns]
        entries, step = np.empty((self.count, len(layout.rows))), max(1, _CHUNK_CELLS // layout.shape[1])
        for draw, start in itertools.product(range(self.count), range(0, layout.shape[0], step)):
            at = slice(layout.ends[start], layout.ends[min(start + step, layout.shape[0])])
            product = self._border[draw][start : start + step] @ core[draw]
            entries[draw, at] = product[layout.rows[at] - start, layout.columns[at]]
        return entries


def _summed(matrix: Sparse, parts: Array) -> Array:
    return (matrix @ parts.reshape(len(parts), -1)).reshape(matrix.shape[0], *parts.shape[1:])


def inverse_roots(matrices: Array) -> Array:
    """Of many small matrices, as (level, k, k, draw). Eliminating in [H, I] leaves [L', L^-1]."""
    size = matrices.shape[1]
    both = np.concatenate([matrices, np.broadcast_to(np.eye(size)[..., None], matrices.shape)], axis=2)
    for k in range(size):
        both[:, k] /= np.sqrt(both[:, k, k, None])
        both[:, k + 1 :] -= both[:, k, k + 1 : size, None] * both[:, k, None]
    return np.ascontiguousarray(both[:, :, size:])


def _inverse_dense_roots(matrices: Array) -> Array:
    """In place, from their lower triangles."""
    from scipy.linalg.lapack import dpotrf, dtrtri

    for matrix in matrices if matrices.size else ():
        root, failed = dpotrf(matrix.T, overwrite_a=True)
        matrix[...] = np.nan if failed else dtrtri(root, overwrite_c=True)[0].T
    return matrices
