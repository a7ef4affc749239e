"""Which walks are Gaussian states, and how each line reads them."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bcm.model.binding.bound import Bound
from bcm.model.graph.building import picked, spread, times, total
from bcm.model.graph.expressions import Computed, Expr, Literal, Ref
from bcm.model.graph.lags import Lag
from bcm.model.graph.nodes import Factor
from bcm.model.queries.linear_form import Chain, LinearForm, LinearReader, Part, Step
from bcm.model.queries.series import walks
from bcm.numerics.arrays import Array


class Reading(NamedTuple):
    """One term of a line's mean."""

    state: str
    cells: Array
    """For each of the line's cells, the position from 1 of the state's, or 0."""
    slope: Expr


class Line(NamedTuple):
    factor: Factor
    offset: Expr
    """The mean where the states are 0."""
    readings: list[Reading]


def gaussian_states(bound: Bound) -> tuple[list[str], list[Line]]:
    """The most walks that are normal, and are read only by normal lines whose means are linear in them."""
    model = bound.model
    walking = {name for walk in walks(model) for name in walk if not model.is_made(name, "imputed")}
    free = [each for each in model.parameters if each.name in walking and each.is_free and len(each.dims) == 1]
    states = [each.name for each in free if each.dims == free[0].dims]
    while states:
        reader, lines, unsuited = _StateReader(bound, states), [], set[str]()
        for factor in model.factors:
            if not (used := model.parameters_of(*factor.expressions).intersection(states)):
                continue
            if not (factor.distribution.is_normal and factor._replace(where=None).is_plain and len(factor.dims) == 1):
                unsuited |= used
                continue
            value = [factor.value] * (factor.observed or factor.name not in states)
            mean = reader.read(factor.arguments[0])
            unsuited |= model.parameters_of(*value, factor.arguments[1], *mean.rest).intersection(states)
            if not (readings := _readings(bound, factor, mean.chains)) and mean.chains:
                unsuited |= used
            lines.append(Line(factor, mean.offset or Literal(factor.span, (), 0.0), readings))
        if not unsuited:
            return states, lines
        states = [name for name in states if name not in unsuited]
    return [], []


class _StateReader(LinearReader):
    """A lag is an index that reads nothing where it is 0."""

    def __init__(self, bound: Bound, states: Collection[str]) -> None:
        model = bound.model
        super().__init__(
            bound, lambda e: model.parameters_of(e).isdisjoint(states), lambda e: isinstance(model.definition(e), Ref)
        )

    def last_step(self, expr: Expr, part: Part | None) -> LinearForm | None:
        if not isinstance(expr, Lag):
            return super().last_step(expr, part)
        inner, first = self.read(expr.operands[0]), self.read(expr.first) if expr.first else LinearForm(None, [], [])
        if part or inner.rest or first.rest:
            return None
        zero, source = Literal(expr.span, (), 0.0), self.bound.value(expr.source)
        is_first = Step("scale", Computed(expr.span, expr.dims, "is_first", 1.0 * (source == 0)))
        chains = [chain.then(Step("gather", expr.source)) for chain in inner.chains]
        offset = replace(expr, operands=(spread(inner.offset or zero, expr.dims), expr.source, first.offset or zero))
        return LinearForm(offset, chains + [chain.then(is_first) for chain in first.chains], [])


def _readings(bound: Bound, factor: Factor, chains: list[Chain]) -> list[Reading]:
    """Terms that read the same cells are one. Empty if some term reads many cells, as a matrix product does."""
    found: dict[tuple[str, bytes], Reading] = {}
    for unknown, part, steps in chains:
        state = bound.model.definition(unknown)
        assert isinstance(state, Ref)
        cells = np.array(part.position + 1) if part else np.arange(1, bound.size(*state.dims) + 1)
        slope: Expr | None = None
        for kind, by in steps:
            if kind == "product":
                return []
            if kind == "scale":
                slope = times(slope, by)
                continue
            codes = np.nan_to_num(bound.value(by)).astype(np.intp)
            cells = np.where(codes > 0, cells[codes - 1], 0) if cells.ndim else cells * (codes > 0)
            slope = slope and picked(slope, Computed(by.span, by.dims, "cell", np.fmax(codes, 1.0)))
        cells = np.broadcast_to(cells, bound.shape(factor.dims))
        slopes = [slope or Literal(factor.span, (), 1.0)]
        if alike := found.get(key := (state.name, cells.tobytes())):
            slopes.append(alike.slope)
        found[key] = Reading(state.name, cells, total(slopes))
    return list(found.values())
