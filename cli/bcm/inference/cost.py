"""What one evaluation of a density costs. Counting work, not time, keeps results repeatable."""

import math

import numpy as np

from bcm.model.binding.bound import Bound
from bcm.model.evaluation.batches import largest_matrix
from bcm.model.evaluation.coordinates import Coordinates
from bcm.model.graph.expressions import Apply
from bcm.model.graph.systems import solutions_in
from bcm.numerics.arrays import Array

ROUND_WORK = 6e7
"""A chosen budget for one round of a search, in cells, of which NumPy computes some 400 million a second."""
GRADIENTS_PER_CLIMB = 50  # a rough count
_CHUNK_CELLS = 4e6  # a chosen budget of memory: 32 MB
_CELLS_PER_STEP = 1000  # measured: a step on the smallest model takes 2 or 3 microseconds
_CELLS_PER_SOLVED = 500  # measured: the solver takes over a microsecond for each state in each row
_PRODUCTS_PER_CELL = 20  # a rough guess at how much faster a matrix product is than a cell-by-cell function


class CostedDensity:
    """The NumPy density on the unconstrained scale, at the columns of a matrix."""

    def __init__(self, coordinates: Coordinates) -> None:
        self.coordinates, self.size = coordinates, coordinates.size
        self.cost = _cells_computed(coordinates) + self.size**2 / _PRODUCTS_PER_CELL  # a proposal is a product

    def affordable(self, cells: float, fewest: int, most: int) -> int:
        """How many points can be evaluated for this much work."""
        return int(np.clip(cells / self.cost, fewest, most))

    def log_density(self, points: Array) -> Array:
        step = self.affordable(_CHUNK_CELLS, 8, 8192)  # chosen limits
        return np.concatenate([self._of_chunk(points[:, at : at + step]) for at in range(0, points.shape[1], step)])

    def _of_chunk(self, points: Array) -> Array:
        return self.coordinates.log_density(points)


def largest_factorised(bound: Bound) -> int:
    """The cells of the largest matrix in one evaluation of the density."""
    return largest_matrix(bound, bound.model.expressions)


def gradient_cost(coordinates: Coordinates) -> float:
    """Of one step of Stan's sampler with a diagonal metric, in cells."""
    bound = coordinates.bound
    solved = sum(math.prod(bound.shape(each.dims)) for each in solutions_in(bound.model))
    return _CELLS_PER_STEP + _cells_computed(coordinates) + _CELLS_PER_SOLVED * solved


def dense_metric_cost(size: int, steps: float) -> float:
    """What a dense metric adds to an iteration: Stan factorises it once, and multiplies by it at each step."""
    return (size**3 / 2 + 8 * steps * size**2) / _PRODUCTS_PER_CELL


def _cells_computed(coordinates: Coordinates) -> float:
    bound = coordinates.bound
    model = bound.model
    cells = 10.0 * coordinates.size  # the weights here are rough guesses
    cells += sum(4 * math.prod(bound.shape(factor.value.dims)) for factor in model.factors)
    for expr in model.reach(model.expressions, lambda expr: expr.is_data):
        share = 1 / _PRODUCTS_PER_CELL if expr.is_data else 2 if isinstance(expr, Apply) else 1
        cells += share * math.prod(bound.shape(expr.dims))
    return cells
