"""Comparisons as sums of parameters' elements, where they are such sums."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from bcm.analysis.bayes_factor.statements import Relation
from bcm.model.binding.bound import Bound
from bcm.model.evaluation.evaluate import Draws, Evaluator
from bcm.numerics.arrays import Array, unstacked

_UNITS_AT_ONCE = 256
"""A chosen budget of memory."""
_ROUNDING = 1e-10
"""Chosen: room for some 500,000 roundings, at 2e-16 each."""


class Element(NamedTuple):
    parameter: str
    cell: int
    """With the last index running fastest."""


class Linear(NamedTuple):
    """A constant plus multiples of elements."""

    constant: float
    terms: dict[Element, float]

    def plus(self, other: "Linear", times: float = 1.0) -> "Linear":
        def total(a: float, b: float) -> float:
            # What cancels but for a few thousand roundings is gone.
            return 0.0 if abs(a + times * b) <= 1e-12 * abs(a) else a + times * b

        sums = {key: total(self.terms.get(key, 0), other.terms.get(key, 0)) for key in {**self.terms, **other.terms}}
        return Linear(total(self.constant, other.constant), {key: value for key, value in sums.items() if value})

    def solved_for(self, element: Element) -> "Linear":
        """What the element is where the whole is 0."""
        slope = self.terms[element]
        others = {key: -value / slope for key, value in self.terms.items() if key != element}
        return Linear(0.0 - self.constant / slope, others)

    def given(self, element: Element, value: "Linear") -> "Linear":
        if element not in self.terms:
            return self
        return self.plus(Linear(0, {element: 1}).plus(value, -1), -self.terms[element])


def margin(bound: Bound, comparison: Relation, draws: Draws) -> Array:
    """Left minus right, for each draw."""
    evaluate = Evaluator(bound, draws)
    left, right = (_by_cell(evaluate(bound.model.ref(name))) for name in comparison[:2])
    with np.errstate(invalid="ignore"):
        return left[comparison.cell % len(left)] - right[comparison.cell % len(right)]


def linear_forms(bound: Bound, comparisons: Iterable[Relation]) -> list[Linear | None]:
    """Left minus right of each, with the left's elements first; None where it is not linear."""
    sides: dict[str, list[Linear | None]] = {}
    forms = []
    for comparison in comparisons:
        for name in {comparison.left, comparison.right} - sides.keys():
            sides[name] = _cells_of(bound, name)
        left, right = (sides[name][comparison.cell % len(sides[name])] for name in comparison[:2])
        forms.append(left.plus(right, -1) if left and right else None)
    return forms


def _cells_of(bound: Bound, name: str) -> list[Linear | None]:
    """Slopes are read off at unit vectors, and then tested at points of all sizes and signs."""
    model, ref = bound.model, bound.model.ref(name)
    used = model.parameters_of(ref)
    shapes = {p.name: bound.shape(p.dims) for p in model.parameters if p.name in used}
    elements = [Element(each, cell) for each, shape in shapes.items() for cell in range(math.prod(shape))]

    def at(points: Array) -> Array:
        return _by_cell(Evaluator(bound, unstacked(points, shapes))(ref))

    size = len(elements)
    with np.errstate(all="ignore"):
        constants = at(np.zeros((size, 1)))
        if not size:
            return [Linear(constant, {}) for constant in constants[:, 0].tolist()]
        units = (np.eye(size, min(_UNITS_AT_ONCE, size - start), -start) for start in range(0, size, _UNITS_AT_ONCE))
        slopes = np.hstack([at(points) for points in units]) - constants
        trials = np.random.default_rng(0).standard_normal((size, 40)) * np.logspace(-3, 9, 40)  # chosen trials
        misfit = np.abs(at(trials) - constants - slopes @ trials)
        fits = (misfit <= _ROUNDING * (np.abs(constants) + np.abs(slopes) @ np.abs(trials))).all(axis=1)
    return [
        Linear(float(constant), {elements[at]: float(row[at]) for at in np.flatnonzero(row)}) if is_linear else None
        for constant, row, is_linear in zip(constants[:, 0], slopes, fits, strict=True)
    ]


def _by_cell(values: Array) -> Array:
    return values.reshape(-1, values.shape[-1])
