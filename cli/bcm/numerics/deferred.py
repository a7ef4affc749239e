"""Draws that would be too large to copy or to compute whole, and so are made a part at a time as they are read."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, cast

import numpy as np

from bcm.numerics.arrays import Array, row_blocks

Make = Callable[[Array, slice], Array]
"""The part at some positions along one axis, and at some of the draws."""

_HELD_CELLS = 2**22
"""A chosen budget, 32 MB, up to which an array is made at once."""


@dataclass(frozen=True, eq=False)
class Deferred:
    """Indexing along `axis` makes just that part, and slicing the draws makes nothing. All else makes the whole."""

    shape: tuple[int, ...]
    axis: int
    make: Make

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Array]:
        return itertools.chain.from_iterable(row_blocks(cast(Array, self)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self._whole, dtype, copy=copy)

    def __getitem__(self, key: Any) -> Array:
        *before, last = key if isinstance(key, tuple) else (key,)
        if len(before) == 1 and before[0] is ... and isinstance(last, slice):
            shape = (*self.shape[:-1], len(range(self.shape[-1])[last]))
            fewer = Deferred(shape, self.axis, lambda at, draws: self.make(at, last)[..., draws])
            return cast(Array, self if last == slice(None) else fewer)
        if len(before) != self.axis or not all(isinstance(each, slice) for each in before):
            return self._whole[key]
        at = self._positions[last]
        return self.make(at.ravel(), slice(None))[(*before, np.arange(at.size).reshape(at.shape))]

    @cached_property
    def _positions(self) -> Array:
        return np.arange(self.shape[self.axis])

    @cached_property
    def _whole(self) -> Array:
        values, start = np.empty(self.shape), 0
        for part in row_blocks(np.moveaxis(values, self.axis, 0)):
            at = self._positions[start : (start := start + len(part))]
            part[:] = np.moveaxis(self.make(at, slice(None)), self.axis, 0)
        return values


@dataclass(frozen=True, eq=False)
class _Column:
    """One element's draws in a table, whose rows are written a few at a time."""

    source: Deferred
    at: int
    window: Callable[[int, int], Array]
    dtype = np.dtype(float)

    def __len__(self) -> int:
        return self.source.shape[-1]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.source[self.at], dtype, copy=copy)

    def __getitem__(self, draws: slice) -> Array:
        return self.window(draws.start, draws.stop)[self.at]


def as_columns(draws: Array) -> Iterable[Array]:
    """Each row of (element, draw). Deferred ones share the last run of draws that was made, and keep nothing else."""
    if not isinstance(source := draws, Deferred):
        return draws
    window = lru_cache(maxsize=1)(lambda start, stop: np.asarray(source[..., start:stop]))
    return (cast(Array, _Column(source, at, window)) for at in range(len(source)))


def deferred(shape: tuple[int, ...], axis: int, make: Make) -> Array:
    """A large one only stands in for an array: index it, or pass it through `np.asarray`."""
    if math.prod(shape) <= _HELD_CELLS:
        return make(np.arange(shape[axis]), slice(None))
    return cast(Array, Deferred(shape, axis, make))


def picked(values: Array, rows: Array) -> Array:
    """`values[rows]`, deferred."""
    return deferred((len(rows), *values.shape[1:]), 0, lambda at, draws: values[..., draws][rows[at]])


def joined(parts: Sequence[Array], axis: int = 0) -> Array:
    """`np.concatenate(parts, axis)`, deferred."""
    starts, shape, before = np.cumsum([0, *(part.shape[axis] for part in parts)]), parts[0].shape, (slice(None),) * axis

    def make(at: Array, draws: slice) -> Array:
        values = np.empty((*shape[:axis], len(at), *shape[axis + 1 : -1], len(range(shape[-1])[draws])))
        owners = np.searchsorted(starts, at, side="right") - 1
        for owner in np.unique(owners):
            is_own = owners == owner
            values[(*before, is_own)] = parts[owner][..., draws][(*before, at[is_own] - starts[owner])]
        return values

    return deferred((*shape[:axis], int(starts[-1]), *shape[axis + 1 :]), axis, make)
