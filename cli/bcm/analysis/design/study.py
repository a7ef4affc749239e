"""A planned study, from which tables of any size are simulated."""

from collections.abc import Mapping

import numpy as np

from bcm.analysis.design.layouts import Layouts, Size
from bcm.analysis.design.outcomes import Outcomes
from bcm.analysis.design.truth import Truth
from bcm.model.binding.bound import Bound
from bcm.model.evaluation.evaluate import Evaluator
from bcm.numerics.arrays import Array


class Study:
    def __init__(self, pilot: Bound, truth: Truth, fitted: Mapping[str, Array]) -> None:
        """`fitted` holds the draws of each element that is taken from a fit."""
        self.pilot, self.truth, self.fitted = pilot, truth, fitted
        self.outcomes = Outcomes(pilot)
        self.layouts = Layouts(pilot, self.outcomes.columns)

    def simulated(self, size: Size, rng: np.random.Generator) -> Evaluator:
        """The model at the simulated table and the true parameters."""
        for_rows, for_truth, for_outcomes = rng.spawn(3)  # so that all sizes of one run have the same population
        table, share = self.layouts.drawn(size, for_rows), for_truth.random()
        fitted = {name: float(draws[int(share * len(draws))]) for name, draws in self.fitted.items()}
        bound = Bound(self.pilot.model, table, self.pilot.learnt)
        truth = self.truth.drawn(bound, fitted, for_truth)
        return Evaluator(self.outcomes.drawn(bound, truth, for_outcomes), truth)
