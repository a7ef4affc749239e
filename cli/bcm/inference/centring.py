"""Choosing, for each pooled effect, between the centred and the non-centred form."""

import numpy as np

from bcm.codegen.rewrites.noncentre import can_be_noncentred
from bcm.inference.settings import Settings
from bcm.model.binding import Bound
from bcm.model.evaluate import Draws
from bcm.model.graph import ROWS, Codes
from bcm.model.notation import shown_name

_ROWS_THAT_PIN_A_LEVEL = 100
_PINNED_SPREAD = 0.4


def first_centring(bound: Bound, settings: Settings) -> frozenset[str]:
    """The effects to leave centred: those whose levels have many rows, and those given a start value."""
    model = bound.model
    crowded = set()
    for expr in model.reach(expr for factor in model.likelihoods for expr in factor.inputs):
        if isinstance(expr, Codes) and expr.dims == (ROWS,):
            counts = np.unique(bound.value(expr), return_counts=True)[1]
            if np.median(counts) >= _ROWS_THAT_PIN_A_LEVEL:
                crowded.add(expr.among)
    names = can_be_noncentred(model)
    return frozenset(name for name in names if crowded & set(model.nodes[name].dims[:1])) | with_starts(names, settings)


def with_starts(names: list[str], settings: Settings) -> frozenset[str]:
    started = {label.partition("[")[0] for label in settings.init}
    return frozenset(name for name in names if shown_name(name) in started)


def pinned_by_data(bound: Bound, draws: Draws) -> frozenset[str]:
    """The effects whose posterior sd is small beside the differences between their levels."""
    return frozenset(
        name
        for name in can_be_noncentred(bound.model)
        if (values := draws[name]).ndim > 1
        and np.all(
            np.median((values - values.mean(axis=0)).std(axis=-1), axis=0)
            < _PINNED_SPREAD * values.mean(axis=-1).std(axis=0)
        )
    )
