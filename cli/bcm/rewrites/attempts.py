"""What a rewrite returns."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bcm.model.binding.bound import Bound
from bcm.model.evaluation.evaluate import Draws


class Applied(NamedTuple):
    bound: Bound
    summary: str
    recover: Callable[[Draws, np.random.Generator], Draws] | None = None
    """From draws of the new model's parameters to those of the old one's, if they differ."""


class Skipped(NamedTuple):
    reason: str
