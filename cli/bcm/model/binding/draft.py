"""Editing a model that has its data, and what an attempt at that gives."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bcm.model.binding.bound import Bound
from bcm.model.evaluation.evaluate import Draws
from bcm.model.graph.editor import Editor


class Draft(Editor):
    def __init__(self, bound: Bound) -> None:
        super().__init__(bound.model)
        self.bound = bound

    def rebound(self) -> Bound:
        return self.bound.with_model(self.finished())


class Applied(NamedTuple):
    bound: Bound
    summary: str
    recover: Callable[[Draws, np.random.Generator], Draws] | None = None
    """From draws of the new model's parameters to those of the old one's, if they differ."""


class Skipped(NamedTuple):
    reason: str
