"""The model on its own design, with outcomes that are simulated from known parameters."""

from dataclasses import replace

import numpy as np

from bcm.errors import BcmError, InputError, listing
from bcm.language.source import SpecError
from bcm.model.binding.held_out import summed_together
from bcm.model.evaluation.evaluate import Draws, Evaluator
from bcm.model.evaluation.simulate import draw_factor
from bcm.model.graph.expressions import Codes, Computed
from bcm.model.graph.nodes import Factor
from bcm.model.problem import Problem
from bcm.numerics.arrays import Array

_LARGEST_COUNT = 2**31 - 1
"""Stan's integers have 32 bits."""


def require_simulable(problem: Problem) -> None:
    if summed := summed_together(problem.model):
        message = f"the missing cells of {listing(summed)} are summed out together, so they cannot be simulated afresh"
        raise InputError(message, "keep the gaps of one, and drop the others' with filter(...).")
    for factor in problem.model.factors:
        name = factor.shown
        if factor.distribution.draw is None:
            message = f"'{name}' cannot be simulated from {factor.distribution.name}(...)"
            raise SpecError(message, factor.span, "calibration draws every parameter and outcome from the model.")
        if factor.weight:
            message = f"'{name}' has weights, so its likelihood is not that of outcomes simulated from the model"
            raise SpecError(message, factor.weight.span, "calibrate the model without them.")
        if factor.observed and not factor.value.is_data:
            message = f"'{name}' has missing cells in a joint distribution, so it cannot be simulated afresh"
            raise SpecError(message, factor.span, "drop those rows with filter(...).")


def with_simulated_outcomes(problem: Problem, truth: Draws, rng: np.random.Generator) -> Problem:
    """Only the values on the left of `~` change, and they are drawn on the scale on which they stand there.

    So no summary is learnt again: an outcome that was standardised is not standardised a second time.
    """
    model, evaluate = problem.model, Evaluator(problem.bound, truth)
    factors = tuple(_simulated(factor, evaluate, rng) if factor.observed else factor for factor in model.factors)
    return problem._replace(bound=problem.bound.with_model(replace(model, factors=factors)))


def drawn_outcome(line: Factor, evaluate: Evaluator, rng: np.random.Generator) -> Array:
    """At one value of each parameter, and before any censoring."""
    drawn = draw_factor(line, evaluate, rng, 1)[..., 0]
    if not (np.abs(drawn) <= (_LARGEST_COUNT if line.distribution.discrete else 1e150)).all():
        raise BcmError(f"the prior gave values of '{line.shown}' too large to fit")
    return drawn


def _simulated(line: Factor, evaluate: Evaluator, rng: np.random.Generator) -> Factor:
    name, observed = line.shown, evaluate.bound.value(line.value)
    drawn = drawn_outcome(line, evaluate, rng)

    def computed(label: str, values: Array) -> Computed:
        return Computed(line.value.span, line.value.dims, label, values * 1.0, "simulated")

    # A cell that was censored is censored again at the same limit, if its new value lies beyond that.
    if line.at_least:
        beyond = (evaluate.bound.value(line.at_least) != 0) & (drawn >= observed + line.is_strict)
        if line.within and line.up_to:
            beyond &= ~evaluate.bound.holds(line.within) | (drawn <= evaluate.bound.value(line.up_to))
            line = line._replace(within=computed("within", beyond & evaluate.bound.holds(line.within)))
        line, drawn = line._replace(at_least=computed("at_least", beyond)), np.where(beyond, observed, drawn)
    if line.at_most:
        beyond = (evaluate.bound.value(line.at_most) != 0) & (drawn <= observed)
        line, drawn = line._replace(at_most=computed("at_most", beyond)), np.where(beyond, observed, drawn)
    if isinstance(codes := line.value, Codes):
        labels = np.array(evaluate.bound.labels(codes.among))[drawn.astype(int) - 1]
        cells = Computed(codes.span, codes.dims, name, labels, "simulated", kind="text")
        return line._replace(value=replace(codes, operands=(cells,)))
    return line._replace(value=computed(name, drawn))
