"""Densities that rise without limit: a mean with an unknown for each row can fit them all, as the scale goes to 0.

Such a spike holds no mass, but it is higher than any mode, and a chain that starts in it never leaves.
"""

import math

import numpy as np

from bcm.inference.modes.newton import Mode
from bcm.model.binding.bound import Bound

_ROUNDING = 1e-12
"""A peak that is narrower, relative to its place, is a few thousand floats wide."""


def spiking_scales(bound: Bound) -> set[str]:
    """The parameters in the spread of each line whose mean has as many unknowns as it has cells."""
    model, found = bound.model, set[str]()
    hidden = {each.name for each in model.hidden}
    for line in model.likelihoods:
        if line.arguments and not line.distribution.discrete:
            at = (line.distribution.location_scale or (0,))[0]
            unknowns = model.parameters_of(line.arguments[at]) - hidden
            count = sum(math.prod(bound.shape(model.nodes[name].dims)) for name in unknowns)
            if count >= math.prod(bound.shape(line.value.dims)):
                found |= model.parameters_of(*line.arguments) - unknowns - hidden
    return found


def can_collapse(bound: Bound) -> bool:
    """A hidden category of a continuous outcome can shrink onto one value, or a few that are tied."""
    model, hidden = bound.model, {each.name for each in bound.model.hidden}
    return any(
        model.parameters_of(*line.inputs) & hidden for line in model.likelihoods if not line.distribution.discrete
    )


def is_spike(mode: Mode) -> bool:
    """Of a model that has `spiking_scales`, or `can_collapse`."""
    return not mode.is_sound or bool((mode.curvature.scales < _ROUNDING * np.abs(mode.point)).any())
