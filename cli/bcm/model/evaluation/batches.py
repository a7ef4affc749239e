"""Working through draws when each has a large matrix of its own."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import cast

import numpy as np

from bcm.model.binding.bound import Bound
from bcm.model.evaluation.evaluate import Draws, Evaluator
from bcm.model.graph.expressions import ROWS, Expr
from bcm.model.graph.nodes import Parameter
from bcm.numerics.arrays import Array, unstacked

FEWEST_GROUPS = 64
_BATCH_CELLS = 2**20
_SHORTEST_BATCH = 100
"""NumPy is slow along a short last axis, but not along one of length 1."""
_SMALL_MATRIX = 400
_THREADED_CELLS = 10_000
_AFFORDABLE_OPERATIONS = 2e9
_MOST_STRETCH = 1.5


def largest_matrix(bound: Bound, exprs: Iterable[Expr]) -> int:
    """The cells of the largest that depends on parameters, and cannot be taken a block of rows at a time."""
    matrices = (e.dims for e in bound.model.varying(exprs) if len(e.dims) == 2)
    return max((math.prod(bound.shape(dims)) for dims in matrices if dims[0] != ROWS or dims[1] == ROWS), default=0)


def in_batches(
    bound: Bound, draws: Draws, exprs: Iterable[Expr], count: int | None = None
) -> Iterator[tuple[slice, Draws]]:
    """The draws, as many at a time as the expressions' matrices leave room for. `count` is how many there are."""
    count, cells = count or Evaluator(bound, draws).draw_count, largest_matrix(bound, exprs)
    if cells <= _SMALL_MATRIX:
        yield slice(0, count), draws
        return
    yield from _sliced(draws, count, cells)


def affordable_groups(cells: int, operations: float = 0) -> int:
    """How many factorisations of a matrix of so many cells, each with `operations` more, take under a second."""
    return max(FEWEST_GROUPS, int(_AFFORDABLE_OPERATIONS / (1 + cells**1.5 + 100 * cells + operations)))


def in_groups(
    bound: Bound, draws: Draws, shared: Sequence[str], most: int, cells: int
) -> Iterator[tuple[slice | Array, Draws]]:
    """The draws in at most `most` groups, within each of which the `shared` parameters have one value.

    Those that are alike in `shared` go together, so that one factorisation of a matrix serves them all. Where
    there are no more draws than groups nothing is shared, and they come in batches that suit `cells`.
    """
    count = Evaluator(bound, draws).draw_count
    if count <= most and shared:
        yield from _sliced(draws, count, cells)
        return
    values = np.concatenate([np.empty((0, count)), *(draws[name].reshape(-1, count) for name in shared)])
    is_structured = any(node.structure for name in shared if isinstance(node := bound.model.nodes[name], Parameter))
    logged = (values > 0).all(axis=1) & (not is_structured)
    values[logged] = np.log(values[logged])
    groups = _alike(values, most)
    centres = np.column_stack([values[:, members].mean(axis=1) for members in groups])
    if not is_structured:
        centres = _stretched(centres, values)
    centres[logged] = np.exp(centres[logged])
    shapes = {name: draws[name].shape[:-1] for name in shared}
    with _one_thread(cells):
        for members, centre in zip(groups, centres.T, strict=True):
            part = {name: each[..., members] for name, each in draws.items()}
            yield members, part | unstacked(centre[:, None], shapes)


def _sliced(draws: Draws, count: int, cells: int) -> Iterator[tuple[slice, Draws]]:
    step = _BATCH_CELLS // max(cells, 1)
    step = step if step >= _SHORTEST_BATCH else 1
    with _one_thread(cells):
        for start in range(0, count, step):
            at = slice(start, min(start + step, count))
            yield at, {name: values[..., at] if values.shape[-1] > 1 else values for name, values in draws.items()}


def _one_thread(cells: int) -> AbstractContextManager[object]:
    """Threads gain little on matrices of this size, and on a busy machine their waiting costs tenfold."""
    if cells < _THREADED_CELLS:
        return nullcontext()
    from threadpoolctl import threadpool_limits

    return cast("AbstractContextManager[object]", threadpool_limits(1, "blas"))


def _alike(values: Array, most: int) -> list[Array]:
    """Halves each group, again and again, along the coordinate in which it is widest."""
    groups = [np.arange(values.shape[1])]
    varying = values[np.ptp(values, axis=1) > 1e-10 * np.abs(values).max(axis=1)]
    scaled = varying / varying.std(axis=1, keepdims=True)
    while 2 * len(groups) <= most and len(varying):
        ordered = [each[np.argsort(scaled[scaled[:, each].std(axis=1).argmax(), each])] for each in groups]
        groups = [half for each in ordered for half in np.array_split(each, 2)]
    return groups


def _stretched(centres: Array, values: Array) -> Array:
    """Group means vary less than the draws do, so they are moved apart until they vary as much."""
    middle = values.mean(axis=1, keepdims=True)
    stretch = np.minimum(values.std(axis=1) / np.maximum(centres.std(axis=1), 1e-300), _MOST_STRETCH)
    moved = middle + stretch[:, None] * (centres - middle)
    return np.clip(moved, values.min(axis=1, keepdims=True), values.max(axis=1, keepdims=True))
