"""Each outcome's mean, or each category's probability."""

from collections.abc import Sequence

import numpy as np

from bcm.analysis.prediction.quantities import Quantity, outcome_lines, outcomes
from bcm.model.arguments import Argument
from bcm.model.binding.bound import Bound
from bcm.model.checker.formula import formula
from bcm.model.distributions.truncation import mean_between
from bcm.model.evaluation.evaluate import Evaluator
from bcm.model.functions.record import Function
from bcm.model.graph.expressions import ROWS, Apply, Broadcast, Expr, Literal
from bcm.model.graph.nodes import Factor
from bcm.model.graph.restating import case_lines
from bcm.model.queries.hierarchy import location
from bcm.numerics.arrays import Array

_NOTHING = Function("nothing", (), "no value, without being a missing cell of the data", lambda: np.full(1, np.nan))
_SHARES = Function("shares", (Argument("x", core="k"),), "", lambda x: x / x.sum(axis=-2, keepdims=True), core="k")


def mean_of(factor: Factor) -> Expr | None:
    """Before any censoring, or None where bcm has no formula. A symmetric family has its centre."""
    distribution = factor.distribution
    if distribution.cases:
        return joined_mean(case_lines(factor))
    if factor.lower or factor.upper:
        return _truncated_mean(factor)
    if distribution.unshifted:
        *arguments, shift = factor.arguments
        mean = mean_of(factor._replace(distribution=distribution.unshifted, arguments=tuple(arguments)))
        return mean and formula("mean + shift", mean=mean, shift=shift)
    if distribution.variate.domain.structure == "simplex":
        return Apply(factor.span, factor.arguments[0].dims, _SHARES, operands=factor.arguments)
    if distribution.mean:
        return formula(distribution.mean, **factor.named_arguments)
    return location(factor) or (Literal(factor.span, (), 0.0) if distribution.gaussian else None)


def _truncated_mean(factor: Factor) -> Expr | None:
    distribution = factor.distribution
    whole = mean_of(factor._replace(lower=None, upper=None))
    if whole is None or not (distribution.biased_tail or distribution.lever):
        return None

    def mean(whole: Array, *values: Array) -> Array:
        inputs = list(values)
        high, low = (inputs.pop() if bound else None for bound in (factor.upper, factor.lower))
        return mean_between(distribution, inputs, whole, low, high)

    operands = (whole, *factor.inputs)
    function = Function("truncated_mean", tuple(Argument("x") for _ in operands), "", mean)
    return Apply(factor.span, max((each.dims for each in operands), key=len), function, operands=operands)


def joined_mean(factors: Sequence[Factor]) -> Expr | None:
    """Of an outcome that may have several lines. It is missing in a row that none of them counts."""
    mean: Expr = Apply(factors[0].span, (), _NOTHING, is_data=False)
    for factor in factors:
        if (own := mean_of(factor)) is None:
            return None
        mean = formula("ifelse(test, yes, no)", test=factor.where, yes=own, no=mean) if factor.where else own
    return mean


def expected_value(bound: Bound, name: str) -> Quantity | None:
    """Of the outcome that tables show under this name, if bcm has a formula for it."""
    (simulated,), lines = outcomes(bound, 1, [name]), outcome_lines(bound.model, name)
    if lines[0].distribution.outcomes:
        return simulated._replace(values=lambda block, _: _chances(lines, len(simulated.parts), block))
    if (mean := joined_mean(lines)) is None:
        return None
    whole = mean if mean.dims == simulated.dims else Broadcast.of(mean, simulated.dims)
    # Its rows are those of a simulation, but for a covariance between the fitted rows, which new ones lack.
    needs = (expr for expr in simulated.needs if expr.dims != (ROWS, ROWS))
    return simulated._replace(needs=(whole, *needs), values=lambda block, _: block(whole), check=lambda _: None)


def _chances(lines: Sequence[Factor], count: int, block: Evaluator) -> Array:
    shape, chances = (*block.shape(lines[0].value.dims), 1), np.full((), np.nan)
    for line in lines:
        arguments = [block(expr) for expr in line.arguments]
        with np.errstate(all="ignore"):
            logs = [line.distribution.log_density(np.full(shape, k + 1.0), *arguments) for k in range(count)]
        own = np.exp(np.stack(logs, axis=-2))
        chances = np.where(block(line.where)[..., None] != 0, own, chances) if line.where else own
    return chances
