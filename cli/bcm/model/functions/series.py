"""The data behind a lag."""

import numpy as np

from bcm.model.arguments import CATEGORY, Argument
from bcm.model.functions.record import Function
from bcm.numerics.arrays import Array


def _earlier(previous: Array, steps: Array, usable: Array) -> Array:
    """The step back is applied `steps` times, by repeated squaring."""
    back = np.concatenate([[0], previous]).astype(np.intp)
    reached, left = np.arange(len(back)), int(steps)
    while left:
        reached, back, left = back[reached] if left % 2 else reached, back[back], left // 2
    return np.where(np.broadcast_to(usable, previous.shape)[reached[1:] - 1] != 0, reached[1:], 0)


EARLIER = Function(
    "earlier",
    (
        Argument("previous", core="n"),
        Argument("k", CATEGORY, setting=True),
        Argument("usable"),
    ),
    "the position of the cell k steps before each, or 0 if there is no such cell or it is not usable",
    _earlier,
    core="n",
    plain=True,
)

HAS_PAST = Function(
    "has_past", (Argument("mask"),), "the cells of a line that are not conditioned on", lambda mask: mask != 0
)
