"""The sum over the paths of a hidden chain."""

from collections.abc import Sequence

import numpy as np

from bcm.model.arguments import COUNT, Argument
from bcm.model.binding.bound import Bound
from bcm.model.binding.series import groups_of, steps_taken
from bcm.model.distributions.markov import CHAIN, chain_of
from bcm.model.functions.record import Function
from bcm.model.graph.building import computed, spread
from bcm.model.graph.expressions import Apply, Expr, Previous, Stack
from bcm.model.graph.nodes import Factor
from bcm.numerics.arrays import Array


def _log_density(previous: Array, log_emissions: Array, transitions: Array, start: Array, *_: Array) -> Array:
    return np.asarray(chain_of(transitions, start, previous).filtered(log_emissions).log_terms.sum(axis=0))


_GAMMA, _START, _PREVIOUS = CHAIN.arguments
_ORDER = (Argument("order", COUNT, core="n"), Argument("step", COUNT, core="n"))
_HIDDEN_CHAIN = Function(
    "hidden_chain",
    (_PREVIOUS, Argument("log_emissions", core="nk"), _GAMMA, _START, *_ORDER),
    "",
    _log_density,
    "hidden_chain",
    numpy_only=1,
)


def summed_over_paths(bound: Bound, prior: Factor, terms: Sequence[Expr]) -> Expr:
    """`terms` has for each state the log density of what each cell observes."""
    transitions, start, previous = prior.arguments
    assert isinstance(previous, Previous)
    dims, steps = previous.dims, steps_taken(bound.value(previous))
    order = np.lexsort([steps, groups_of(bound, previous)])
    emissions = Stack(prior.span, dims + start.dims, operands=tuple(spread(term, dims) for term in terms))
    layout = computed(prior, "order", dims, order + 1.0), computed(prior, "step", dims, steps[order] * 1.0)
    return Apply(prior.span, (), _HIDDEN_CHAIN, operands=(previous, emissions, transitions, start, *layout))
