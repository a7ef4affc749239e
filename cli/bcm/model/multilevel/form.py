"""A multilevel model as arrays and functions: the same, however its spec is written."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bcm.model.binding.bound import Bound
from bcm.model.evaluation.evaluate import Draws, Evaluator
from bcm.model.multilevel.coefficients import Coefficients
from bcm.model.multilevel.hyperparameters import Hyperparameters
from bcm.model.multilevel.likelihood import Likelihood
from bcm.model.multilevel.terms import Term
from bcm.numerics.arrays import Array


class Form(NamedTuple):
    """Its rows are the distinct ones. `hyper` is (draw, h), `coefficients` (draw, p), and effects (draw, level, K)."""

    bound: Bound
    standard: Bound
    """The same model, with every effect non-centred."""
    offset: Array
    design: Array
    terms: list[Term]
    coefficients: Coefficients
    hyper: Hyperparameters
    likelihood: Likelihood
    recover: Callable[[Draws, np.random.Generator], Draws] | None
    """Draws the outcome's missing cells, which `bound` leaves out."""

    def predictor(self, coefficients: Array, effects: list[Array]) -> Array:
        total = coefficients @ self.design.T + self.offset
        for term, own in zip(self.terms, effects, strict=True):
            total += term.by_row(own)
        return total

    def log_density(self, hyper: Array, coefficients: Array, effects: list[Array]) -> Array:
        """Normalised, and with the Jacobian of `hyper`."""
        rows = self.likelihood.given(hyper)
        total = rows.log_terms(self.predictor(coefficients, effects)).sum(axis=1) + rows.constant
        total += self.hyper.log_prior(hyper) + self.coefficients.log_priors(coefficients).sum(axis=1)
        return total + sum(term.log_prior(hyper, own) for term, own in zip(self.terms, effects, strict=True))

    def named(self, hyper: Array, coefficients: Array, effects: list[Array]) -> dict[str, Array]:
        """The spec's own parameters, with the draws last."""
        draws = self.hyper.values(hyper) | self.coefficients.values(coefficients)
        for term, own in zip(self.terms, effects, strict=True):
            term.put(term.standardised(hyper, own), draws)
        evaluate, model = Evaluator(self.standard, draws), self.standard.model
        return {each.name: evaluate(model.ref(each.name)) for each in self.bound.model.parameters}

    def completed(self, draws: Draws, rng: np.random.Generator) -> Draws:
        """Named draws, with those of any missing outcomes."""
        return self.recover(draws, rng) if self.recover else draws

    def zero_effects(self, count: int) -> list[Array]:
        return [np.zeros((count, term.levels, term.values.shape[1])) for term in self.terms]
