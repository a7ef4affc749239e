"""The chances of hidden categories given the data, and draws of them, at each draw of the other parameters."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from bcm.errors import InputError
from bcm.model.binding.bound import Bound
from bcm.model.binding.draft import Draft
from bcm.model.binding.imputation import imputed_columns
from bcm.model.distributions.markov import CHAIN, chain_of
from bcm.model.evaluation.deferred import Deferred
from bcm.model.evaluation.evaluate import Draws, Evaluator
from bcm.model.graph.nodes import Parameter
from bcm.model.hidden.summing import Sum, Summed, summed_out
from bcm.model.hidden.units import values_of
from bcm.numerics.arrays import Array
from bcm.numerics.markov import drawn_in_proportion
from bcm.numerics.special import log_softmax

_CELLS = 2**21
"""Rows times draws that are worked on at once: a chosen budget of 16 MB for each array."""
_MOST_HELD = 250_000_000  # a chosen budget of 2 GB


def in_parts(bound: Bound, draws: Draws) -> Iterator[Evaluator]:
    """Over a few of the draws at a time, of the parameters that the model has."""
    own = {each.name: draws[each.name] for each in bound.model.parameters if each.name in draws}
    count = Evaluator(bound, own).draw_count
    cells = count * max(math.prod(bound.shape(node.dims)) for node in bound.model.nodes.values())
    for at in np.array_split(np.arange(count), min(1 + cells // _CELLS, max(1, count // 2))):
        yield Evaluator(bound, {name: x[..., at] if x.shape[-1] > 1 else x for name, x in own.items()})


def require_room(cells: int, cure: str) -> None:
    if cells > _MOST_HELD:
        raise InputError(f"this needs {cells:,} numbers for hidden categories, and {_MOST_HELD:,} is the most", cure)


def with_categories(bound: Bound, draws: Draws, rng: np.random.Generator, summed: Summed | None = None) -> Draws:
    """They are a number for each row and draw, so they are drawn only when something asks for them."""
    hidden = bound.model.hidden

    def categories() -> dict[str, Array]:
        cells = sum(math.prod(bound.shape(each.dims)) for each in hidden) * Evaluator(bound, draws).draw_count
        require_room(cells, "give the rows with --at or --newdata, or fit with fewer --draws.")
        rest, sums = summed or _summed_given_the_rest(bound)
        parts = [_drawn(sums, evaluate, rng) for evaluate in in_parts(rest, draws)]
        return {z.name: np.hstack([part[z.name] for part in parts]).reshape(*bound.shape(z.dims), -1) for z in hidden}

    return Deferred(draws, [each.name for each in hidden], categories)


def chances_of(bound: Bound, draws: Draws, category: Parameter, rng: np.random.Generator) -> Array:
    """As (*dims, value, draw). They are given draws of any category that was summed after this one."""
    shape = (*bound.shape(category.dims), len(values_of(bound, category)))
    require_room(math.prod(shape) * Evaluator(bound, draws).draw_count, "fit with fewer --draws.")
    rest, sums = _summed_given_the_rest(bound)
    own, *later = itertools.dropwhile(lambda each: each.category.name != category.name, sums)
    parts = []
    for evaluate in in_parts(rest, draws):
        parts.append(_chances(own, evaluate, _terms(own, evaluate, _drawn(later if own.given else [], evaluate, rng))))
    return np.concatenate(parts, axis=-1).reshape(*shape, -1)


def continued_chains(rows: Bound, draws: Draws, rng: np.random.Generator) -> dict[str, Array]:
    """The states of each chain over `rows`, of which the first are the fitted ones."""
    priors = (prior for prior in rows.model.priors.values() if prior.distribution is CHAIN)
    chains = {prior.name: chain_of(*map(Evaluator(rows, draws), prior.arguments)) for prior in priors}
    return {name: 1.0 + chain.continued(draws[name] - 1, rng) for name, chain in chains.items()}


def steps_of_chain(bound: Bound, draws: Draws, name: str) -> Array:
    """As (cell, draw), the log density of all that depends on the chain in a cell, given the cells before."""
    rest, sums = _summed_given_the_rest(bound)
    own = next(each for each in sums if each.category.name == name)
    parts = ((chain_of(*map(part, own.prior.arguments)), _terms(own, part, {})) for part in in_parts(rest, draws))
    return np.hstack([chain.filtered(terms).log_terms for chain, terms in parts])


def _summed_given_the_rest(bound: Bound) -> Summed:
    """But for missing cells that nothing depends on, which say nothing."""
    draft, model = Draft(bound), bound.model
    used = model.parameters_of(
        *(e for line in model.factors for e in (line.expressions if line.observed else line.inputs))
    )
    for column in imputed_columns(model):
        if column.parameter not in used:
            draft.replace_prior(column.parameter)
    return summed_out(draft.rebound())


def _chances(own: Sum, evaluate: Evaluator, terms: Array) -> Array:
    if own.prior.distribution is CHAIN:
        return chain_of(*map(evaluate, own.prior.arguments)).smoothed(terms)
    return np.asarray(np.exp(log_softmax(terms)))


def _drawn(sums: list[Sum], evaluate: Evaluator, rng: np.random.Generator) -> dict[str, Array]:
    """As (element, draw), each given those that were summed after it. At a mode, the likeliest."""
    drawn: dict[str, Array] = {}
    for each in reversed(sums):
        terms = _terms(each, evaluate, drawn)
        if evaluate.draw_count == 1:
            positions = _chances(each, evaluate, terms).argmax(axis=1)
        elif each.prior.distribution is CHAIN:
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
        if terms[0].dims and not own.category.dims:
            return np.broadcast_to(evaluate(terms[0]), (1, *evaluate.shape(terms[0].dims), evaluate.draw_count))
        stacked = np.stack([np.broadcast_to(evaluate(term), shape) for term in terms], axis=1)
        matches = [drawn[name][units] == value for (name, units), value in zip(own.given.items(), values, strict=True)]
        found = np.where(np.all(matches, axis=0)[:, None], stacked, found) if found.size else stacked
    return found
