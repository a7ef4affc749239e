"""Which effects belong to groups of cells, and which of them are nested in which."""

import math
from itertools import pairwise

import numpy as np

from bcm.model.binding.bound import Bound
from bcm.model.graph.expressions import Codes, Dim
from bcm.model.queries.series import walks
from bcm.numerics.arrays import Array

MOST_COMPONENTS = 8
"""A chosen budget: the work for each level grows with the cube of their number."""
_MOST_WEIGHTS = 200  # a chosen budget: they are multiplied by a square matrix at every step


class Grouping:
    def __init__(self, written: Bound) -> None:
        self.bound, model = written, written.model
        self.indexes = [e for e in model.reach(model.inputs) if isinstance(e, Codes) and len(e.dims) == 1]

    def is_grouped(self, name: str) -> bool:
        """Whether the levels are independent a priori, and each has cells of its own, unlike the weights of a basis."""
        model = self.bound.model
        if name not in model.priors or not model.priors[name].dims or any(name in walk for walk in walks(model)):
            return False
        levels, *components = model.nodes[name].dims
        used = [*(each.among for each in self.indexes), *(dim for each in model.likelihoods for dim in each.dims[:1])]
        return levels in used and math.prod(self.bound.shape(tuple(components))) <= MOST_COMPONENTS

    def is_basis(self, name: str) -> bool:
        """Whether it is not grouped, but has a prior that no rotation changes, as the weights of a smooth do."""
        prior = self.bound.model.priors.get(name)
        if not prior or len(prior.dims) != 1 or not prior.distribution.is_normal or self.is_grouped(name):
            return False
        return not prior.arguments[1].dims and self.bound.size(prior.dims[0]) <= _MOST_WEIGHTS

    def overlaps(self, levels: Dim) -> bool:
        """Whether a cell can have two of these levels, as a dyad has two households."""
        own = [each for each in self.indexes if each.among == levels and each.is_data]
        return any(
            a.dims == b.dims and not np.array_equal(self.bound.value(a), self.bound.value(b), equal_nan=True)
            for a, b in pairwise(own)
        )

    def within(self, fine: Dim, coarse: Dim) -> Array | None:
        """For each level of `fine`, the one of `coarse` that it lies in, from 0. None unless it is nested so."""
        outer = {} if self.overlaps(fine) or self.overlaps(coarse) else self._levels(coarse)
        for cells, inner in self._levels(fine).items():
            if cells in outer:
                found = np.zeros(self.bound.size(fine), dtype=np.intp)
                found[inner] = outer[cells]
                return found if np.array_equal(found[inner], outer[cells]) else None
        return None

    def _levels(self, dim: Dim, visited: tuple[Dim, ...] = ()) -> dict[Dim, Array]:
        """The level of each element of every dimension that leads to this one, through one index after another."""
        found = {dim: np.arange(self.bound.size(dim))}
        for index in self.indexes:
            if index.among == dim and index.is_data and index.dims[0] not in (dim, *visited):
                codes = np.nan_to_num(self.bound.value(index), nan=1).astype(np.intp) - 1
                further = self._levels(index.dims[0], (dim, *visited))
                found = {**{cells: codes[at] for cells, at in further.items()}, **found}
        return found
