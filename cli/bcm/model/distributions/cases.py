"""The one distribution of an outcome whose line is chosen by a hidden category, as in `y | z == 1 ~`."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from bcm.model.arguments import Argument
from bcm.model.distributions.record import Distribution
from bcm.numerics.arrays import Array

_Value = TypeVar("_Value")


def each_case(
    cases: Sequence[Distribution], arguments: Sequence[_Value]
) -> Iterator[tuple[Distribution, _Value, Sequence[_Value]]]:
    """With its condition and its own arguments."""
    at = 0
    for case in cases:
        yield case, arguments[at], arguments[at + 1 : (at := at + 1 + len(case.arguments))]


def one_of(cases: Sequence[Distribution]) -> Distribution:
    """Takes for each case its condition, and then its arguments."""
    first = cases[0]

    def chosen(values: Sequence[Array], of_case: Callable[..., Array], core: int = 0) -> Array:
        found = np.full((), np.nan)
        for case, holds, own in each_case(cases, values):
            found = np.where(np.expand_dims(holds != 0, (-2,) * core), of_case(case, *own), found)
        return found

    def log_density(y: Array, *values: Array) -> Array:
        def of_case(case: Distribution, *own: Array) -> Array:
            terms = case.log_density(y, *own)
            return terms if case.variate.core else np.where(case.supports(y, own), terms, -np.inf)

        return chosen(values, of_case)

    def draw(rng: np.random.Generator, shape: tuple[int, ...], *values: Array) -> Array:
        return chosen(values, lambda case, *own: case.draw(rng, shape, *own), len(first.variate.core))

    def tail(y: Array, upper: bool, *values: Array) -> Array:
        return chosen(values, lambda case, *own: case.tail(y, upper, *own))

    arguments = (
        each._replace(name=f"{each.name} {number}", aliases=())
        for number, case in enumerate(cases, start=1)
        for each in (Argument("case"), *case.arguments)
    )
    return Distribution(
        (" or ".join(dict.fromkeys(case.name for case in cases)),),
        " or ".join(dict.fromkeys(case.title for case in cases)),
        min((case.variate for case in cases), key=lambda y: (y.domain.lower, -y.domain.upper, y.domain.open)),
        tuple(arguments),
        None,
        log_density,
        draw if all(case.draw for case in cases) else None,
        tail if all(case.tail for case in cases) else None,
        outcomes=cases[-1].outcomes,
        ordered=cases[-1].ordered,
        cases=tuple(cases),
    )
