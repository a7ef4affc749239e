"""Noticing that hidden categories have traded labels, and saying how to stop them."""

import numpy as np

from bcm.model.binding.bound import Bound
from bcm.model.evaluation.evaluate import Draws, Evaluator
from bcm.model.graph.expressions import Literal
from bcm.model.graph.nodes import Parameter
from bcm.model.hidden.recovery import chances_of
from bcm.model.hidden.units import values_of
from bcm.numerics.arrays import Array

_DRAWS_LOOKED_AT, _MOST_LABELS = 48, 12  # chosen budgets
_MUCH_NEARER = 0.3
"""Chosen: the share of the squared distance between two draws' chances that may be left once labels are matched."""
_TELLING_SHARE = 0.1  # of pairs of draws. Chosen: it takes one draw in twenty, which would move an 89% interval


def switching_labels(bound: Bound, draws: Draws) -> tuple[str, ...]:
    """Two draws differ by a switch if they sort the rows alike, but under other labels."""
    at = np.unique(np.linspace(0, Evaluator(bound, draws).draw_count - 1, _DRAWS_LOOKED_AT).astype(int))
    hidden, found = {each.name: each for each in bound.model.hidden}, []
    some = {name: draws[name][..., at] for name in draws if name not in hidden}
    for category in hidden.values():
        can_switch = category.dims and len(values_of(bound, category)) <= _MOST_LABELS and len(at) > 1
        if can_switch and _switched_share(chances_of(bound, some, category, np.random.default_rng(0))) > _TELLING_SHARE:
            switch = f"the labels of '{category.shown}' can switch, so a summary of any one category may mix them up"
            found.append(f"{switch}. {_advice(bound, some, category)}")
    return tuple(found)


def _switched_share(chances: Array) -> float:
    """`chances` is (row, category, draw)."""
    rows, count, draws = chances.shape
    flat = chances.reshape(rows, -1)
    overlaps = (flat.T @ flat).reshape(count, draws, count, draws).transpose(1, 3, 0, 2)
    own = np.einsum("aakk->ak", overlaps)
    distances = (own[:, None, :, None] + own[None, :, None, :] - 2 * overlaps)[np.triu_indices(draws, 1)]
    as_labelled = np.einsum("pkk->p", distances)
    # Each category is matched with its nearest, in both directions.
    matched = np.maximum(distances.min(axis=1).sum(axis=1), distances.min(axis=2).sum(axis=1))
    return float(np.mean(matched < _MUCH_NEARER * as_labelled))


def _advice(bound: Bound, draws: Draws, category: Parameter) -> str:
    assert category.hidden
    size, z = bound.size(category.hidden.dim), category.shown
    vectors = [each for each in bound.model.parameters if each.dims == (category.hidden.dim,)]
    orderable = [each for each in vectors if each.structure != "simplex" and not each.upper and _is_from_zero(each)]
    if not orderable:
        line = f"ordered[{size}]:a ~ dnorm(0, 1.5)"
        return f"Order something in which they differ, on its link's scale: write {line}, and use a[{z}]"

    def separation(parameter: Parameter) -> float:
        values = np.sort(draws[parameter.name], axis=0)
        return float((np.diff(values.mean(axis=1)) / (1e-9 + values.std(axis=1)[1:] + values.std(axis=1)[:-1])).min())

    best, ordered = max(orderable, key=separation), [each.shown for each in vectors if each.is_ordered]
    if best.is_ordered:
        return f"They differ too little in {best.shown}: use fewer of them, or priors that tell them apart"
    line = f"{'positive_' * bool(best.lower)}ordered[{size}]:{best.shown} ~ ..."
    return f"Order them by writing {line}" + (f", and leave {ordered[0]} unordered" if ordered else "")


def _is_from_zero(parameter: Parameter) -> bool:
    """Or has no lower bound."""
    return not parameter.lower or (isinstance(parameter.lower, Literal) and parameter.lower.value == 0)
