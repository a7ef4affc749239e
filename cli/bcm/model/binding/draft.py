"""Editing a model that has its data."""

from bcm.model.binding.bound import Bound
from bcm.model.graph.editor import Editor


class Draft(Editor):
    def __init__(self, bound: Bound) -> None:
        super().__init__(bound.model)
        self.bound = bound

    def rebound(self) -> Bound:
        return self.bound.with_model(self.finished())
