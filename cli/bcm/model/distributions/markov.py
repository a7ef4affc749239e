"""A hidden Markov chain."""

import numpy as np

from bcm.model.arguments import CATEGORY, Argument
from bcm.model.binding.series import steps_taken
from bcm.model.distributions.categorical import SIMPLEX
from bcm.model.distributions.record import Distribution
from bcm.numerics.arrays import Array
from bcm.numerics.markov import Chain


def chain_of(transitions: Array, start: Array, previous: Array) -> Chain:
    """From the values of the arguments of `CHAIN`."""
    before = previous[:, 0].astype(np.intp)
    depths = steps_taken(before)
    steps = np.split(np.argsort(depths, kind="stable"), np.cumsum(np.bincount(depths))[:-1])
    return Chain(transitions, start, before, steps)


def _log_density(z: Array, transitions: Array, start: Array, previous: Array) -> Array:
    states, before = z.astype(np.intp) - 1, previous[:, 0].astype(np.intp)
    first = start[states, np.arange(start.shape[-1])]
    later = transitions[states[before - 1], states, np.arange(transitions.shape[-1])]
    return np.asarray(np.log(np.where(previous > 0, later, first)).sum(axis=0))


_GAMMA, _START = Argument("Gamma", SIMPLEX, core="kk"), Argument("start", SIMPLEX, core="k")
CHAIN = Distribution(
    ("dmarkov",),
    "Markov",
    Argument("z", CATEGORY, core="n"),
    (_GAMMA, _START, Argument("previous", core="n")),
    None,
    _log_density,
    lambda rng, shape, *values: 1.0 + chain_of(*values).simulated(shape[-1], rng),
    note="a [hidden chain](hidden-categories.md); all but `Gamma` may be left out",
)
MARKOV = CHAIN._replace(arguments=(_GAMMA, _START, Argument("by"), Argument("time")))
"""As a spec writes it."""
