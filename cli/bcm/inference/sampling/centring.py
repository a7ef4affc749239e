"""Which pooled effects to leave centred, among those that cannot be guided.

The centred form is the better one where the data pin each level down, and has a funnel where they do not.
"""

import numpy as np

from bcm.inference.settings import Settings
from bcm.model.binding.bound import Bound
from bcm.model.evaluation.evaluate import Draws, Evaluator
from bcm.model.graph.model import Model
from bcm.model.graph.restating import location_and_scale
from bcm.model.queries.series import walks
from bcm.numerics.arrays import Array

_PINNED_SPREAD = 0.4  # chosen: an effect is then shrunk by under a sixth


def with_starts(model: Model, settings: Settings) -> frozenset[str]:
    started = {label.partition("[")[0] for label in settings.init}
    return frozenset(each.name for each in model.parameters if each.shown in started)


def pinned_by_data(bound: Bound, draws: Draws, names: list[str]) -> frozenset[str]:
    """The effects whose posterior sd is small beside the differences between their levels."""

    def is_pinned(values: Array) -> bool:
        within = np.median((values - values.mean(axis=0)).std(axis=-1), axis=0)
        return bool(np.all(within < _PINNED_SPREAD * values.mean(axis=-1).std(axis=0)))

    def steps(name: str) -> Array:
        """A walk's levels differ far more than its steps, which are what its scale is of."""
        if not any(name in walk for walk in walks(bound.model)):
            return draws[name]
        return np.nan_to_num(draws[name] - Evaluator(bound, draws)(location_and_scale(bound.model.priors[name])[0]))

    return frozenset(name for name in names if bound.model.nodes[name].dims and is_pinned(steps(name)))
