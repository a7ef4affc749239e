"""A planned study, from which tables of any size are simulated."""

from collections.abc import Mapping

import numpy as np

from bcm.analysis.design.layouts import Layouts, Size
from bcm.analysis.design.outcomes import Outcomes
from bcm.analysis.design.truth import Truth
from bcm.errors import InputError
from bcm.model.binding.bound import Bound
from bcm.model.evaluation.elements import element_names
from bcm.model.evaluation.evaluate import Evaluator
from bcm.model.graph.expressions import Codes
from bcm.numerics.arrays import Array


class Study:
    def __init__(self, pilot: Bound, truth: Truth, fitted: Mapping[str, Array]) -> None:
        """`fitted` holds the draws of each element that is taken from a fit."""
        self.pilot, self.truth, self.fitted = pilot, truth, fitted
        self.outcomes = Outcomes(pilot)
        self.layouts = Layouts(pilot, self.outcomes.columns)

    def require(self, size: Size) -> None:
        """Refuses a size at which the values that are known would not be used."""
        self.layouts.require(size)
        bound = self._laid_out(size, np.random.default_rng(0))
        for parameter in (each for each in bound.model.parameters if each.dims and each.name not in self.truth.given):
            old, new = (set(element_names(each, parameter.name)) for each in (self.pilot, bound))
            if new - old and old & {*self.truth.given, *self.fitted}:
                message = f"'{parameter.shown}' has new elements at this size, which the values given or fitted lack"
                hint = f"give one for all, as in --true {parameter.shown}=0, or estimate its scale and give only that."
                raise InputError(message, hint)

    def simulated(self, size: Size, rng: np.random.Generator) -> Evaluator:
        """The model at the simulated table and the true parameters."""
        for_rows, for_truth, for_outcomes = rng.spawn(3)  # so that all sizes of one run have the same population
        bound, share = self._laid_out(size, for_rows), for_truth.random()
        fitted = {name: float(draws[int(share * len(draws))]) for name, draws in self.fitted.items()}
        truth = self.truth.drawn(bound, fitted, for_truth)
        return Evaluator(self.outcomes.drawn(bound, truth, for_outcomes), truth)

    def _laid_out(self, size: Size, rng: np.random.Generator) -> Bound:
        """An outcome keeps all its categories, whichever of them the rows happen to hold."""
        values = (line.value for line in self.pilot.model.likelihoods)
        return self.pilot.with_rows(self.layouts.drawn(size, rng), [x.among for x in values if isinstance(x, Codes)])
