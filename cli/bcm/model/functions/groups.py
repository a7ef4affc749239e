"""Coding the two groups of a comparison, so that a third is never pooled with one of them; and crossing groups."""

import numpy as np

from bcm.errors import did_you_mean, listing
from bcm.model.arguments import Argument
from bcm.model.binding.levels import labels_of, sorted_levels
from bcm.model.functions.elementwise import is_missing
from bcm.model.functions.record import Function, Refusal
from bcm.numerics.arrays import Array


def _require_group(label: str, levels: list[str]) -> None:
    if label not in levels:
        raise Refusal(f"there is no group '{label}': {did_you_mean(label, levels, 'groups')}")


def _choose_pair(group: Array, first: Array, second: Array, order: Array) -> tuple[Array, Array]:
    """The two labels, and all that there are."""
    present = sorted_levels(labels_of(np.unique(group)))
    known = set(present)
    levels = [level for level in dict.fromkeys([*labels_of(order), *present]) if level in known]
    pair = [str(first), str(second)]
    for label in filter(None, pair):
        _require_group(label, levels)
    if len(levels) < 2 or (pair[0] and pair[0] == pair[1]):
        raise Refusal(f"two groups are needed, and '{pair[0] or listing(levels)}' is the only one")
    if len(levels) > 2 and not all(pair):
        example = f"--set first={levels[0]} --set second={levels[1]}"
        raise Refusal(f"there are {len(levels):,} groups, {listing(levels)}. Choose two, as with {example}")
    unnamed = [level for level in levels if level not in pair]
    return np.array([label or unnamed.pop(0) for label in pair]), np.array(levels)


def _sides(learnt: tuple[Array, Array], group: Array, *_: Array) -> Array:
    distinct, inverse = np.unique(group, return_inverse=True)
    for label in sorted(set(labels_of(distinct)) - {"", *learnt[1].tolist()}):
        _require_group(label, learnt[1].tolist())
    signs = dict(zip(learnt[0].tolist(), (1.0, -1.0), strict=True))
    sides = np.array([signs.get(label, 0.0) for label in labels_of(distinct)])[inverse]
    return np.where(is_missing(group), np.nan, sides)


SIDES = Function(
    "sides",
    (
        Argument("group", takes="any"),
        Argument("first", takes="text", default="", setting=True),
        Argument("second", takes="text", default="", setting=True),
        Argument("order", core="k", scalar_fills=True, takes="text"),
    ),
    "1 in the first group, -1 in the second and 0 in others. Of just two, the first is the first level",
    _sides,
    plain=True,
    batches=True,
    learn=_choose_pair,
)


def _joined(first: Array, second: Array) -> Array:
    first, second = np.broadcast_arrays(first, second)
    labels = np.where(is_missing(first) | is_missing(second), "", np.strings.add(np.strings.add(first, "_"), second))
    _, example, same = np.unique(labels, return_index=True, return_inverse=True)
    if (is_shared := (first.ravel()[example][same] != first) & (labels != "")).any():
        raise Refusal(f"two combinations would both be called '{labels[is_shared][0]}'. Rename a level of one")
    return labels


INTERACTION = Function(
    "interaction",
    (Argument("first", takes="text"), Argument("second", takes="text")),
    "an index with a level such as `north_2` for each combination that occurs",
    _joined,
    result="text",
    plain=True,
)
