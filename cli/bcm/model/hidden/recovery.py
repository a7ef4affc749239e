"""The chances of hidden categories given the data, and draws of them, at each draw of the other parameters."""

import math
from collections.abc import Iterator

import numpy as np

from bcm.errors import InputError
from bcm.model.binding.bound import Bound
from bcm.model.distributions.markov import CHAIN, chain_of
from bcm.model.evaluation.deferred import Deferred
from bcm.model.evaluation.evaluate import Draws, Evaluator
from bcm.model.hidden.summing import Sum, Summed, summed_out
from bcm.numerics.arrays import Array
from bcm.numerics.markov import drawn_in_proportion
from bcm.numerics.special import log_softmax

_CELLS = 2**20
"""Rows times draws that are worked on at once: a chosen budget of 8 MB for each array."""
_MOST_DRAWN = 250_000_000  # a chosen budget of 2 GB


def in_parts(bound: Bound, draws: Draws) -> Iterator[Evaluator]:
    """Over a few of the draws at a time, of the parameters that the model has."""
    own = {each.name: draws[each.name] for each in bound.model.parameters if each.name in draws}
    count = Evaluator(bound, own).draw_count
    step = max(1, _CELLS // max(math.prod(bound.shape(node.dims)) for node in bound.model.nodes.values()))
    for at in range(0, count, step):
        yield Evaluator(bound, {name: x[..., at : at + step] if x.shape[-1] > 1 else x for name, x in own.items()})


def with_categories(bound: Bound, draws: Draws, rng: np.random.Generator, summed: Summed | None = None) -> Draws:
    """They are a number for each row and draw, so they are drawn only when something asks for them."""

    def categories() -> dict[str, Array]:
        rest, sums = summed or summed_out(bound)
        count = Evaluator(bound, draws).draw_count
        if (cells := sum(math.prod(bound.shape(each.dims)) for each in bound.model.hidden) * count) > _MOST_DRAWN:
            message = f"this needs {cells:,} draws of hidden categories, and {_MOST_DRAWN:,} is the most"
            raise InputError(message, "give the rows with --at or --newdata, or fit with fewer --draws.")
        parts = [_drawn(sums, evaluate, rng) for evaluate in in_parts(rest, draws)]
        return {
            each.name: np.hstack([part[each.name] for part in parts]).reshape(*bound.shape(each.dims), -1)
            for each in bound.model.hidden
        }

    return Deferred(draws, [each.name for each in bound.model.hidden], categories)


def chances_of(summed: Summed, draws: Draws, name: str, rng: np.random.Generator) -> Array:
    """As (*dims, category, draw). They are given draws of any category that was summed after this one."""
    at = [each.category.name for each in summed.sums].index(name)
    own, parts = summed.sums[at], []
    for evaluate in in_parts(summed.bound, draws):
        terms = _terms(own, evaluate, _drawn(summed.sums[at + 1 :] if own.given else [], evaluate, rng))
        is_chain = own.prior.distribution is CHAIN
        parts.append(
            chain_of(*map(evaluate, own.prior.arguments)).smoothed(terms) if is_chain else np.exp(log_softmax(terms))
        )
    chances = np.concatenate(parts, axis=-1)
    return chances if own.category.dims else chances[0]


def _drawn(sums: list[Sum], evaluate: Evaluator, rng: np.random.Generator) -> dict[str, Array]:
    """As (element, draw), each given those that were summed after it."""
    drawn: dict[str, Array] = {}
    for each in reversed(sums):
        terms = _terms(each, evaluate, drawn)
        if each.prior.distribution is CHAIN:
            positions = chain_of(*map(evaluate, each.prior.arguments)).drawn(terms, rng)
        else:
            positions = drawn_in_proportion(np.exp(terms - terms.max(axis=1, keepdims=True)), rng)
        assert each.category.hidden
        drawn[each.category.name] = positions + float(each.category.hidden.first)
    return drawn


def _terms(own: Sum, evaluate: Evaluator, drawn: Draws) -> Array:
    """As (element, category, draw)."""
    shape = (math.prod(evaluate.shape(own.category.dims)), evaluate.draw_count)
    found = np.empty(0)
    for values, terms in own.terms.items():
        stacked = np.stack([np.broadcast_to(evaluate(term), shape) for term in terms], axis=1)
        matches = [drawn[name][units] == value for (name, units), value in zip(own.given.items(), values, strict=True)]
        found = np.where(np.all(matches, axis=0)[:, None], stacked, found) if found.size else stacked
    return found
