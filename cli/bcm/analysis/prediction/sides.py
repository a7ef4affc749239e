"""The settings that a contrast takes the difference between."""

import itertools
import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

from bcm.analysis.prediction.nesting import constant_within, values_of_levels
from bcm.analysis.prediction.scenario import Values
from bcm.analysis.prediction.values import node_named, read_values
from bcm.errors import InputError
from bcm.model.binding.bound import Bound
from bcm.model.binding.levels import labels_of
from bcm.model.queries.predictors import Predictors
from bcm.numerics.arrays import Array

_MOST_COMPARED = 6
"""A chosen budget, since each predictor doubles the work."""


class Side(NamedTuple):
    sign: int
    given: dict[str, Array]
    """One row's values, by node."""


class Sides(NamedTuple):
    """Without a contrast there is one, which sets nothing."""

    each: list[Side]
    follows: dict[str, str]
    """As those of a grid."""
    words: list[str]
    """For each predictor, such as `g = a, minus at b`."""

    @property
    def names(self) -> list[str]:
        return list(self.each[0].given)


def sides_between(
    bound: Bound, predictors: Predictors, between: Mapping[str, Values], also_given: Collection[str]
) -> Sides:
    if len(between) > _MOST_COMPARED:
        raise InputError(f"a difference of differences can be between at most {_MOST_COMPARED} predictors")
    ends, words = {}, []
    for typed, values in between.items():
        name = node_named(bound, predictors, typed)
        if name in ends or name in also_given:
            raise InputError(f"'{bound.model.shown(name)}' is given twice")
        ends[name] = read_values(bound, name, values)
        if len(ends[name]) != 2:
            raise InputError(f"--between takes two values, as in {typed}=a,b")
        first, second = labels_of(ends[name], bound.spelling(bound.model.ref(name)))
        words.append(f"{bound.model.shown(name)} = {first}, minus at {second}")
    named = [*also_given, *ends]
    nested = constant_within(bound, predictors.to_hold(named) if ends else (), filter(predictors.is_category, named))
    own = {name: values_of_levels(bound, name, key, ends[key]) for name, key in nested.items() if key in ends}
    follows = {name: nested[name] for name, (_, is_known) in own.items() if is_known.all()}
    each = []
    for choice in itertools.product((0, 1), repeat=len(ends)):
        end = dict(zip(ends, choice, strict=True))
        given = {name: ends[name][at] for name, at in end.items()}
        given |= {name: own[name][0][end[key]] for name, key in follows.items()}
        each.append(Side(math.prod(1 - 2 * at for at in choice), given))
    return Sides(each, follows, words)
