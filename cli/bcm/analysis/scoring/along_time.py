"""What a score means for a model that runs along time, and which rows such models can all be scored on."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

import numpy as np

from bcm.model.binding.bound import Bound
from bcm.model.binding.feedback import lagged_outcomes
from bcm.model.evaluation.evaluate import BLOCK_CELLS, Draws
from bcm.model.graph.expressions import ROWS
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Factor
from bcm.model.integration.loadings import Unsuited
from bcm.model.integration.missing_cells import settle_missing
from bcm.model.queries.dependence import Lineage
from bcm.model.queries.series import read_back, series_of
from bcm.numerics.arrays import Array

if TYPE_CHECKING:
    from bcm.model.integration.states import Filter

Given = Literal["", "earlier", "both sides"]
"""The other rows of its series that a row's score rests on, beyond what they say of the parameters."""


def given_rows(bound: Bound, lines: list[Factor]) -> Given:
    if not series_of(bound.model):
        return ""
    if is_filtered(bound, lines):
        return "earlier"
    return "both sides" if _states(bound.model, lines) else "earlier" if lagged_outcomes(bound) else ""


def is_filtered(bound: Bound, lines: list[Factor]) -> bool:
    """Whether the lines have states, or a hidden chain, that can be integrated out given the earlier rows alone."""
    model = bound.model
    if _states(model, lines):
        return _filter(bound, lines) is not None
    return any(series_of(model, model.priors[each.name].inputs) for each in model.hidden)


def one_step_ahead(bound: Bound, draws: Draws, lines: list[Factor], counted: Array) -> Iterator[Array] | None:
    """With the states integrated out, if there are any and that can be done."""
    if not (series_of(bound.model) and _states(bound.model, lines) and (filtered := _filter(bound, lines))):
        return None
    terms = filtered.one_step_ahead(draws, lines[0].shown)[counted]
    return iter(np.array_split(terms, min(len(terms), 1 + terms.size // BLOCK_CELLS)))


def _states(model: Model, lines: list[Factor]) -> set[str]:
    """The parameters with a value for each row, that the lines depend on and that later rows read."""
    causes = Lineage(model, model.priors.values()).ancestors(model.parameters_of(*(e for f in lines for e in f.inputs)))
    return (
        {each.name for each in model.parameters if ROWS in each.dims and not each.hidden}
        & causes
        & read_back(model, model.inputs)
    )


def _filter(bound: Bound, lines: list[Factor]) -> "Filter | None":
    from bcm.model.integration.states import Filter

    settled = settle_missing(bound)
    try:
        filtered = Filter(settled.bound if settled else bound)
    except Unsuited:
        return None
    return filtered if _states(bound.model, lines) <= set(filtered.states) else None
