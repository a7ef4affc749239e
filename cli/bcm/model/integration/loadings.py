"""A mean's chains, as the loadings of standard normal vectors."""

from typing import NamedTuple

import numpy as np

from bcm.model.binding.bound import Bound
from bcm.model.graph.building import picked, times
from bcm.model.graph.expressions import Dim, Expr, Ref
from bcm.model.graph.notation import written
from bcm.model.queries.linear_form import Chain, Step
from bcm.numerics.arrays import Array


class Unsuited(Exception):
    """Says why the effects cannot be integrated out."""


class StandardVector(NamedTuple):
    """A standard normal vector: a parameter, or one row or column of one."""

    name: str
    dim: Dim
    axis: int | None = None
    position: int = 0

    @property
    def part(self) -> tuple[slice | int, ...]:
        """Its index in the parameter."""
        return () if self.axis is None else (*[slice(None)] * self.axis, self.position)


class Loading(NamedTuple):
    """`weight * known * map(scale * (root %*% source))`, where the map is an index, a matrix or neither.

    `known`, `codes` (from 0) and `matrix` are data; the others may depend on parameters.
    """

    source: StandardVector
    root: Expr | None = None
    scale: Expr | None = None
    codes: Array | None = None
    matrix: Array | None = None
    known: Array | None = None
    weight: Expr | None = None

    @property
    def is_mapped(self) -> bool:
        return self.codes is not None or self.matrix is not None

    def then(self, bound: Bound, step: Step) -> "Loading":
        if step.kind == "gather":
            at = bound.value(step.by).astype(np.intp) - 1
            return self._replace(
                codes=self.codes[at] if self.codes is not None else None if self.is_mapped else at,
                matrix=None if self.matrix is None else self.matrix[at],
                known=None if self.known is None else self.known[at],
                weight=self.weight and picked(self.weight, step.by),
            )
        return self._scaled(bound, step.by) if step.kind == "scale" else self._multiplied(bound, step.by)

    def _scaled(self, bound: Bound, factor: Expr) -> "Loading":
        if not (factor.dims and self.is_mapped):
            return self._replace(scale=times(self.scale, factor))
        if factor.is_data:
            return self._replace(known=bound.value(factor) * (1 if self.known is None else self.known))
        return self._replace(weight=times(self.weight, factor))

    def _multiplied(self, bound: Bound, matrix: Expr) -> "Loading":
        is_root = matrix.dims[0] == matrix.dims[1] and not (self.root or (self.scale and self.scale.dims))
        if self.is_mapped or not (is_root or matrix.is_data):
            raise Unsuited(f"its product with {written(matrix)} is not a sum of effects times coefficients")
        return self._replace(root=matrix) if is_root else self._replace(matrix=bound.value(matrix))


def _loading(bound: Bound, chain: Chain) -> Loading:
    parameter, (axis, position) = bound.model.definition(chain.unknown), chain.part or (None, 0)
    assert isinstance(parameter, Ref)
    loading = Loading(StandardVector(parameter.name, parameter.dims[int(axis == 0)], axis, position))
    for step in chain.steps:
        loading = loading.then(bound, step)
    return loading


def by_source(bound: Bound, chains: list[Chain]) -> dict[StandardVector, list[Loading]]:
    grouped: dict[StandardVector, list[Loading]] = {}
    for each in (_loading(bound, chain) for chain in chains):
        grouped.setdefault(each.source, []).append(each)
    for source, own in grouped.items():
        axes = {other.axis for other in grouped if other.name == source.name}
        if len(axes) > 1 or len({each.root for each in own}) > 1:
            raise Unsuited(f"'{bound.model.shown(source.name)}' enters the mean in two unlike ways")
    return grouped
