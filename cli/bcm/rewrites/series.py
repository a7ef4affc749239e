"""Rewrites of models that read the past."""

from dataclasses import replace

import numpy as np

from bcm.errors import listing
from bcm.model.binding.bound import Bound
from bcm.model.binding.draft import Applied, Skipped
from bcm.model.binding.held_out import some_rows
from bcm.model.evaluation.deferred import Deferred
from bcm.model.evaluation.evaluate import Draws
from bcm.model.graph.expressions import ROWS
from bcm.model.integration.loadings import Unsuited
from bcm.model.queries.dependence import mixes_rows
from bcm.model.queries.series import conditioning, walks
from bcm.rewrites.integrate import AT_THE_MEAN

_MOST_ROWS_PER_STATE = 8
"""Chosen: the filter takes rows one at a time, and the sampler can take those of a level together."""


def integrate_states(bound: Bound, method: str) -> Applied | Skipped:
    if not walks(bound.model):
        return Skipped("no prior reads its own past")
    from bcm.model.integration.states import Filter

    try:
        done = Filter(bound)
    except Unsuited as reason:
        return Skipped(str(reason))

    if method == "sample" and len(done.observed) > _MOST_ROWS_PER_STATE * done.is_state.sum():
        return Skipped("each state has so many rows that sampling it is faster")
    if done.starts and method != "sample":
        return Skipped("a walk's first step has no prior: give its lag first =")

    def recover(draws: Draws, rng: np.random.Generator) -> Draws:
        kept = {name: values for name, values in draws.items() if name not in done.starts}
        return Deferred(kept, done.states, lambda: done.recover(draws, AT_THE_MEAN if method == "optimize" else rng))

    return Applied(done.bound, f"for {listing([bound.model.shown(name) for name in done.states])}", recover)


def drop_first_rows(bound: Bound) -> Applied | Skipped:
    """Where every lag is of data, the rows that have a past are an ordinary regression."""
    model = bound.model
    lines = [line for line in model.factors if ROWS in line.value.dims]
    if not (lines and all(line.observed and line.dims == (ROWS,) and conditioning(line) for line in lines)):
        return Skipped("no rows are conditioned on in every line")
    counted = np.array([bound.holds(line.where) for line in lines])
    if (counted != counted[0]).any() or any(map(mixes_rows, model.varying(model.expressions))):
        return Skipped("other rows need them")
    factors = tuple(line._replace(where=None) if ROWS in line.value.dims else line for line in model.factors)
    kept = some_rows(bound.with_model(replace(model, factors=factors)), np.flatnonzero(counted[0]))
    return Applied(kept, f"that are conditioned on ({np.count_nonzero(~counted[0]):,})")
