"""A hidden Markov chain."""

import numpy as np

from bcm.model.arguments import CATEGORY, Argument
from bcm.model.distributions.categorical import SIMPLEX
from bcm.model.distributions.record import Distribution
from bcm.numerics.arrays import Array
from bcm.numerics.markov import Chain


def chain_of(transitions: Array, start: Array, previous: Array) -> Chain:
    """From the values of the arguments of `CHAIN`."""
    before, following = previous[:, 0].astype(np.intp), np.full(len(previous) + 1, -1)
    following[before] = np.arange(len(before))
    steps = [np.flatnonzero(before == 0)]
    while (ahead := following[steps[-1] + 1]).max() >= 0:
        steps.append(ahead[ahead >= 0])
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
    lambda rng, shape, *values: 1.0 + chain_of(*values).continued(np.empty((0, shape[-1])), rng),
    note="a [hidden chain](hidden-categories.md); all but `Gamma` may be left out",
)
MARKOV = CHAIN._replace(arguments=(_GAMMA, _START, Argument("by"), Argument("time")))
"""As a spec writes it."""
