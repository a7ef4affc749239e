"""The population's coefficients: their design, and their independent priors."""

import math
from collections.abc import Collection

import numpy as np

from bcm.model.binding.bound import Bound
from bcm.model.distributions.continuous import FLAT
from bcm.model.evaluation.density import log_terms
from bcm.model.evaluation.evaluate import Evaluator
from bcm.model.graph.expressions import ROWS, Expr, Ref
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Factor
from bcm.model.graph.notation import written
from bcm.model.integration.loadings import Unsuited
from bcm.model.multilevel.hyperparameters import coordinates_of
from bcm.model.queries.design import split
from bcm.model.queries.linear_form import linear_groups
from bcm.numerics.arrays import Array, unstacked

MOST_COEFFICIENTS = 1000
"""A chosen budget: their design is dense."""
_QUARTILE_GAP = 1.349
"""Of the standard normal."""


class Coefficients:
    """On their natural scale. `mean` and `precision` are their priors where `is_gaussian`, and else stand in."""

    def __init__(self, bound: Bound, names: Collection[str]) -> None:
        model = bound.model
        self.bound, self.names = bound, [each.name for each in model.parameters if each.name in names]
        self.priors = [model.priors[name] for name in self.names]
        self.shapes = {name: bound.shape(model.nodes[name].dims) for name in self.names}
        self.owners = [name for name, shape in self.shapes.items() for _ in range(math.prod(shape))]
        """The parameter that each belongs to."""
        self.size = len(self.owners)
        coordinates = coordinates_of(bound, names)
        for parameter, prior in zip(coordinates.parameters, self.priors, strict=True):
            is_joint = parameter.structure or prior.distribution.variate.core or len(parameter.dims) > 1
            if is_joint or model.parameters_of(*prior.inputs) or prior.distribution.discrete:
                raise Unsuited(f"'{parameter.shown}' has no fixed prior of its own, and is not a Gaussian effect")
        if self.size > MOST_COEFFICIENTS or not coordinates.has_fixed_limits:
            raise Unsuited("the coefficients are too many, or their bounds depend on parameters")
        self.lower, self.upper = (limit[:, 0] for limit in coordinates.fixed_limits)
        self.mean, self.precision, is_gaussian = np.hstack([np.empty((3, 0)), *map(self._as_gaussian, self.priors)])
        self.is_gaussian = (is_gaussian == 1) & np.isinf(self.lower) & np.isinf(self.upper)

    def values(self, coefficients: Array) -> dict[str, Array]:
        return unstacked(coefficients.T, self.shapes)

    def log_priors(self, coefficients: Array) -> Array:
        evaluate, count = Evaluator(self.bound, self.values(coefficients)), len(coefficients)
        each = [log_terms(prior, evaluate).reshape(-1, count) for prior in self.priors]
        terms = np.vstack([np.empty((0, count)), *each]).T
        return np.where((coefficients < self.lower) | (coefficients > self.upper) | np.isnan(terms), -np.inf, terms)

    def _as_gaussian(self, prior: Factor) -> Array:
        """Each element's mean, precision, and whether these are exact."""
        distribution, shape = prior.distribution, (math.prod(self.shapes[prior.name]), 1)
        arguments = [self.bound.value(expr)[..., None] for expr in prior.arguments]
        if distribution.location_scale:
            mean, scale = (arguments[position] for position in distribution.location_scale)
        elif distribution.draw:
            sample = distribution.draw(np.random.default_rng(0), (shape[0], 1000), *arguments)
            low, mean, high = np.quantile(sample, [0.25, 0.5, 0.75], axis=-1, keepdims=True)
            scale = (high - low) / _QUARTILE_GAP
        else:
            mean, scale = np.zeros(shape), np.full(shape, np.inf)
        is_exact = prior.is_plain and (distribution.is_normal or distribution is FLAT)
        return np.stack([np.broadcast_to(each, shape)[:, 0] for each in (mean, 1 / scale**2, is_exact)])


def offset_and_design(coefficients: Coefficients, population: Expr | None) -> tuple[Array, Array]:
    """Of the part of the predictor that has no effects."""
    bound, size = coefficients.bound, coefficients.size
    offset, design = np.zeros(bound.size(ROWS)), np.zeros((bound.size(ROWS), size), order="F")
    known, terms, rest = split(bound, population) if population else (None, [], [])
    if rest:
        raise Unsuited(f"{written(rest[0])} is not a sum of predictors times coefficients")
    # A term's coefficient may be a sum of parameters, which is read off at 0 and at each unit vector.
    evaluate = Evaluator(bound, coefficients.values(np.eye(size + 1, size, k=-1)))
    for term in terms:
        assert term.coefficient
        if not _is_affine(bound.model, term.coefficient):
            raise Unsuited(f"{written(term.coefficient)} is not linear in its parameters")
        mixing = np.array(np.broadcast_to(evaluate(term.coefficient), (term.width(bound), size + 1)))
        mixing[:, 1:] -= mixing[:, :1]
        used = np.flatnonzero(mixing[:, 1:].any(axis=0))
        mixing = mixing[:, [0, *(used + 1)]]
        if term.codes:
            columns = mixing[bound.value(term.codes).astype(np.intp) - 1] * term.weights(bound)[:, None]
        else:
            columns = term.columns(bound) @ mixing
        offset += columns[:, 0]
        design[:, used] += columns[:, 1:]
    return offset + (bound.value(known) if known else 0), design


def _is_affine(model: Model, expr: Expr) -> bool:
    for step in model.varying([expr]):
        varying = {operand for operand in step.operands if not operand.is_data}
        if not isinstance(step, Ref) and not any(_within(step, varying, group) for group in linear_groups(step)):
            return False
    return True


def _within(step: Expr, varying: set[Expr], group: tuple[Expr, ...]) -> bool:
    """Counting places, since one expression may be both factors of a product."""
    return sum(operand in varying for operand in step.operands) == sum(operand in varying for operand in group)
