"""Stan's maps from unconstrained vectors to ordered vectors, simplexes and correlations."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bcm.model.arguments import CORE_RANKS, Structure
from bcm.model.distributions.multivariate import factor_from_partials, log_factor_to_matrix
from bcm.numerics.arrays import Array
from bcm.numerics.linear_algebra import cholesky, times_own_transpose
from bcm.numerics.special import log1p_exp, log_softmax


class Transform(NamedTuple):
    free_size: Callable[[int], int]
    constrain: Callable[[Array, int], tuple[Array, Array]]
    """From (free, draw) and the length, to the value and the log Jacobian."""
    unconstrain: Callable[[Array], Array]


def _ordered(free: Array, _: int) -> tuple[Array, Array]:
    return np.cumsum(np.concatenate([free[:1], np.exp(free[1:])]), axis=0), free[1:].sum(axis=0)


def _helmert(size: int) -> Array:
    """An orthonormal basis of the vectors that sum to 0."""
    order = np.arange(1, size)
    basis = np.triu(np.ones((size, size - 1)))
    basis[order, order - 1] = -order
    return basis / np.sqrt(order * (order + 1))


def _simplex(free: Array, size: int) -> tuple[Array, Array]:
    logs = log_softmax(_helmert(size) @ free)
    return np.exp(logs), logs.sum(axis=0) + math.log(size) / 2


def _below_diagonal(size: int, by_column: bool) -> tuple[Array, ...]:
    return np.triu_indices(size, 1)[::-1] if by_column else np.tril_indices(size, -1)


def _factor(free: Array, size: int, by_column: bool = False) -> tuple[Array, Array]:
    rows, columns = _below_diagonal(size, by_column)
    partials = np.zeros((size, size, free.shape[-1]))
    partials[rows, columns] = np.tanh(free)
    log_slopes = 2 * (math.log(2) + free - log1p_exp(2 * free))  # log(1 - tanh^2)
    # Each partial correlation also shrinks the later entries of its row.
    return factor_from_partials(partials), (1 + (rows - columns - 1) / 2) @ log_slopes


def _free_factor(root: Array, by_column: bool = False) -> Array:
    remaining = 1 - np.cumsum(root**2, axis=1) + root**2
    below = _below_diagonal(len(root), by_column)
    return np.arctanh(root[below] / np.sqrt(remaining[below]))


def _correlations(free: Array, size: int) -> tuple[Array, Array]:
    root, log_jacobian = _factor(free, size, by_column=True)
    matrix = times_own_transpose(root)
    matrix[np.diag_indices(size)] = 1
    return matrix, log_jacobian + log_factor_to_matrix(root)


def _pairs(size: int) -> int:
    return size * (size - 1) // 2


_TRANSFORMS: dict[Structure, Transform] = {
    "ordered": Transform(lambda size: size, _ordered, lambda x: np.concatenate([x[:1], np.log(np.diff(x, axis=0))])),
    "positive_ordered": Transform(
        lambda size: size,
        lambda free, _: (np.cumsum(np.exp(free), axis=0), free.sum(axis=0)),
        lambda x: np.log(np.diff(x, axis=0, prepend=0)),
    ),
    "simplex": Transform(lambda size: size - 1, _simplex, lambda x: _helmert(len(x)).T @ np.log(x)),
    "cholesky_factor_corr": Transform(_pairs, _factor, _free_factor),
    "corr_matrix": Transform(_pairs, _correlations, lambda x: _free_factor(cholesky(x), by_column=True)),
}


def free_shape(structure: Structure, shape: tuple[int, ...]) -> tuple[int, int]:
    """How many structures a value of this shape holds, and how many coordinates each has."""
    return math.prod(shape[: -CORE_RANKS[structure]]), _TRANSFORMS[structure].free_size(shape[-1])


def structured(structure: Structure, shape: tuple[int, ...], free: Array) -> tuple[Array, Array]:
    """The value and the log Jacobian. As in Stan, one structure's coordinates follow another's."""
    (count, each), draws = free_shape(structure, shape), free.shape[-1]
    as_draws = free.reshape(count, each, draws).swapaxes(0, 1).reshape(each, count * draws)
    values, gains = _TRANSFORMS[structure].constrain(as_draws, shape[-1])
    values = values.reshape(-1, count, draws).swapaxes(0, 1)
    return values.reshape(*shape, draws), gains.reshape(count, draws).sum(axis=0)


def unstructured(structure: Structure, values: Array) -> Array:
    *shape, draws = values.shape
    count, each = free_shape(structure, tuple(shape))
    as_draws = values.reshape(count, -1, draws).swapaxes(0, 1).reshape(*shape[-CORE_RANKS[structure] :], -1)
    return _TRANSFORMS[structure].unconstrain(as_draws).reshape(each, count, draws).swapaxes(0, 1).reshape(-1, draws)
