"""The times at which each of several systems must be solved, in order and each once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bcm.numerics.arrays import Array


class Timetable(NamedTuple):
    """A *place* is a position in `times`, which holds each system's in turn, from its initial time."""

    times: Array
    first: Array
    last: Array
    """With `first`, the places of each system."""
    example: Array
    """A row of each system."""
    place: Array
    """Of each row."""
    restarts: Array
    """The places from which a solver sets out: initial times and switches, unless nothing comes after them."""


def timetable(system: Array, time: Array, start: Array, switches: Sequence[Array]) -> Timetable:
    """`system` numbers the rows' systems from 0. The others are each row's, or the same for all."""
    time, start, *switches = (np.broadcast_to(each, system.shape) for each in (time, start, *switches))
    example = np.unique(system, return_index=True)[1]
    ends = np.full(len(example), -np.inf)
    np.maximum.at(ends, system, time)
    marks = [np.clip(each[example], start[example], ends) for each in (start, *switches)]
    owners = np.concatenate([system, np.tile(np.arange(len(example)), len(marks))])
    pairs, places = np.unique(owners + 1j * np.concatenate([time, *marks]), return_inverse=True)  # sorted by both
    first = places[len(system) :][: len(example)]
    last = np.append(first[1:], len(pairs)) - 1
    return Timetable(pairs.imag, first, last, example, places[: len(system)], np.setdiff1d(places[len(system) :], last))


def alike_rows(values: Sequence[Array], count: int) -> Array:
    """Numbers the rows from 0, alike wherever all the values are."""
    codes = np.zeros(count, dtype=np.intp)
    for each in values:
        seen: dict[bytes, int] = {}
        own = np.array([seen.setdefault(row.tobytes(), len(seen)) for row in each], dtype=np.intp)
        codes = np.unique(codes * len(seen) + own, return_inverse=True)[1]
    return codes
