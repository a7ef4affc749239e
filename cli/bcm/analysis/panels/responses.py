"""What a picture has on its vertical axis: an outcome on its own scale, a linear model or a contrast."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bcm.analysis.panels.units import Units, own_units, source_units
from bcm.analysis.prediction import predict
from bcm.analysis.prediction.quantities import Quantity, linear_models, of_expression, outcome_factors, outcomes
from bcm.analysis.prediction.scenario import Scenario
from bcm.analysis.scoring.correlated_rows import is_joint_over_rows
from bcm.inference.posterior import Fit
from bcm.model.arguments import BINARY
from bcm.model.binding.bound import Bound
from bcm.model.checker.formula import formula
from bcm.model.evaluation.elements import element_names
from bcm.model.evaluation.evaluate import Evaluator
from bcm.model.graph.nodes import ROWS, Codes, Expr, Factor, Model, Stack
from bcm.model.graph.notation import written
from bcm.model.queries.gaussian_processes import processes
from bcm.numerics.arrays import Array

MEANS = {
    **dict.fromkeys(["dgamma2", "dgampois", "dmvnorm", "dmvnorm2", "multi_normal", "multi_normal_cholesky"], "mu"),
    **dict.fromkeys(["dbern", "dbinom", "dbetabinom", "dbeta2"], "prob"),
    **dict.fromkeys(["bernoulli_logit", "binomial_logit"], "inv_logit(alpha)"),
    **dict.fromkeys(["dzigampois", "dzagamma2"], "(1 - p_zero) * mu"),
    "dlnorm": "exp(meanlog + sdlog^2 / 2)",
    "dunif": "(min + max) / 2",
    "dexp": "1 / rate",
    "dgamma": "shape / rate",
    "dbeta": "shape1 / (shape1 + shape2)",
    "dweibull": "scale * exp(lgamma(1 + 1 / shape))",
    "dexgauss": "mu + 1 / lambda",
    "beta_binomial": "alpha / (alpha + beta)",
    "dchisq": "df",
    "dgeom": "(1 - prob) / prob",
    "dnbinom": "size * (1 - prob) / prob",
    "dpois": "lambda",
    "poisson_log": "exp(alpha)",
    "dzipois": "(1 - p_zero) * lambda",
    "dzibinom": "(1 - p_zero) * prob",
    "dhurdlepois": "(1 - p_zero) * lambda / -expm1(-lambda)",
    "dhurdlegampois": "(1 - p_zero) * mu / (1 - (phi / (phi + mu))^phi)",
    "dhurdlelnorm": "(1 - p_zero) * exp(meanlog + sdlog^2 / 2)",
}
"""Per trial, where there are trials. A location-scale family has its location; others are only simulated."""


class Response(NamedTuple):
    name: str
    units: list[Units]
    """One for each element within a row."""
    mean: Quantity | None
    observed: Array | None = None
    """As (row, element), with NaN where there is none."""
    factors: tuple[Factor, ...] = ()
    """The lines from which it is simulated, if it is."""
    trials: Expr | None = None
    """With it, all values are shares of the trials."""
    is_event: bool = False
    """Observed as 0 or 1, so that only shares of many rows say anything."""
    categories: tuple[str, ...] = ()
    is_ordered: bool = False
    drawn: Quantity | None = None
    """In place of `factors`, where the graph itself draws it."""

    def simulated(self, fit: Fit) -> Quantity | None:
        if not self.factors:
            return self.drawn
        (counts,), trials = outcomes(fit.bound, fit.draw_count, [self.name]), self.trials
        if trials is None:
            return counts
        return counts._replace(values=lambda block, rng: _share(counts.values(block, rng), block(trials)))

    @property
    def needs(self) -> list[Expr]:
        inputs = [expr for f in self.factors for expr in (*f.inputs, *filter(None, [f.where]))]
        return [*(expr for each in (self.mean, self.drawn) if each for expr in each.needs), *inputs]


def for_simulation(fit: Fit) -> Fit:
    """A lone mode is repeated, so that there is something to simulate from."""
    return predict.sim(fit, Scenario()).fit if fit.draw_count == 1 else fit


def thinned(fit: Fit, most: int) -> Fit:
    """Evenly spaced draws, and so from every chain."""
    if fit.draw_count <= most:
        return fit
    chosen = np.linspace(0, fit.draw_count - 1, most).astype(int)
    return replace(fit, draws={name: values[..., chosen] for name, values in fit.draws.items()})


def outcome_responses(fit: Fit, only: Collection[str] = (), model_units: bool = False) -> list[Response]:
    return [
        _outcome(fit.bound, quantity, outcome_lines(fit.problem.model, quantity.name), model_units)
        for quantity in outcomes(fit.bound, fit.draw_count, only)
    ]


def link_responses(fit: Fit, only: Collection[str] = (), model_units: bool = False) -> list[Response]:
    """One that is an outcome's mean is drawn as that outcome, over its data."""
    means = {
        written(each.mean.needs[0]): each._replace(factors=())
        for each in outcome_responses(fit, (), model_units)
        if each.mean and len(each.units) == 1
    }
    model = fit.problem.model
    densities = [expr for factor in model.likelihoods if not factor.distribution.proper for expr in factor.arguments]
    found = [each for each in linear_models(model, only) if only or each.needs[0] not in densities]
    return [means.get(written(each.needs[0])) or plain(fit.bound, each) for each in found or linear_models(model)]


def plain(bound: Bound, quantity: Quantity) -> Response:
    return Response(quantity.name, list(map(Units, _element_names(bound, quantity))), quantity)


def outcome_lines(model: Model, name: str) -> list[Factor]:
    return [factor for factor in outcome_factors(model) if factor.shown == name]


def observed_values(bound: Bound, factors: Collection[Factor]) -> Array | None:
    """As (row, element); categories as their codes."""
    first, *_ = factors
    if not first.observed:
        return None
    values = bound.value(first.value).astype(float)
    values = values.reshape(len(values) if first.value.dims[:1] == (ROWS,) else 1, -1)
    if all(factor.where for factor in factors):
        counted = np.any([bound.value(factor.where) != 0 for factor in factors if factor.where], axis=0)
        values = np.where(counted.reshape(len(values), -1), values, np.nan)
    return values


def category_labels(bound: Bound, factor: Factor) -> list[str]:
    if isinstance(factor.value, Codes):
        return bound.labels(factor.value.among)
    count = bound.size(factor.arguments[-1].dims[-1]) + factor.distribution.ordered
    return [str(code) for code in range(1, count + 1)]


def mean_of(factor: Factor) -> Expr | None:
    distribution = factor.distribution
    if factor.lower or factor.upper:
        return None
    if distribution.name in MEANS:
        names = {argument.name: expr for argument, expr in zip(distribution.arguments, factor.arguments, strict=True)}
        return formula(MEANS[distribution.name], **names)
    return factor.arguments[distribution.location_scale[0]] if distribution.location_scale else None


def _outcome(bound: Bound, simulated: Quantity, factors: list[Factor], model_units: bool) -> Response:
    first, name, observed = factors[0], simulated.name, observed_values(bound, factors)
    distribution = first.distribution
    if distribution.outcomes:
        labels = tuple(category_labels(bound, first))
        if observed is not None:
            observed = np.where(np.isnan(observed), np.nan, observed == np.arange(1, len(labels) + 1))
        units, chances = [Units(f"P({name} = {label})") for label in labels], _chances(factors, simulated, len(labels))
        return Response(
            name, units, chances, observed, is_event=True, categories=labels, is_ordered=distribution.ordered
        )
    sizes = [_trials(factor) for factor in factors]
    mean = _joined_mean(factors) if len(factors) == 1 or not any(sizes) else None
    found = Response(name, [], of_expression(name, mean) if mean else None, observed, tuple(factors))
    if is_joint_over_rows(first) and not _can_be_kriged(bound.model, first):
        found = found._replace(factors=())  # nothing says how a new row goes with the others, so only its mean is known
    trials = sizes[0] if len(factors) == 1 else None
    if mean and (distribution.variate.domain == BINARY or (trials and (bound.value(trials) == 1).all())):
        return found._replace(units=[Units(f"P({name} = 1)")], factors=(), is_event=True)
    if trials:
        shares = None if observed is None else _share(observed, bound.value(trials).reshape(-1, 1))
        return found._replace(units=[Units(f"{name} / {own_units(trials).name}")], observed=shares, trials=trials)
    parts = first.value.operands if isinstance(first.value, Stack) else (first.value,)
    names = _element_names(bound, simulated)
    if model_units or distribution.discrete or len(parts) != len(names):
        return found._replace(units=list(map(Units, names)))
    return found._replace(units=[source_units(bound, part) for part in parts])


def _can_be_kriged(model: Model, factor: Factor) -> bool:
    process = processes(model).get(factor.name)
    return bool(process and process.distances)


def _trials(factor: Factor) -> Expr | None:
    distribution = factor.distribution
    return factor.arguments[distribution.upper] if distribution.discrete and distribution.upper is not None else None


def _joined_mean(factors: list[Factor]) -> Expr | None:
    first, *others = factors
    mean = mean_of(first)
    if not others:
        return mean
    rest = _joined_mean(others)
    return (
        formula("ifelse(test, yes, no)", test=first.where, yes=mean, no=rest) if mean and rest and first.where else None
    )


def _chances(factors: list[Factor], simulated: Quantity, count: int) -> Quantity:
    """The probability of each category."""
    first = factors[0]

    def values(block: Evaluator, _: np.random.Generator) -> Array:
        shape, chances = (*block.shape(first.value.dims), 1), np.full((), np.nan)
        for factor in factors:
            arguments = [block(expr) for expr in factor.arguments]
            with np.errstate(all="ignore"):
                logs = [factor.distribution.log_density(np.full(shape, k + 1.0), *arguments) for k in range(count)]
            own = np.exp(np.stack(logs, axis=-2))
            chances = np.where(block(factor.where)[..., None] != 0, own, chances) if factor.where else own
        return chances

    return simulated._replace(values=values)


def _element_names(bound: Bound, quantity: Quantity) -> list[str]:
    within = quantity.dims[quantity.dims[:1] == (ROWS,) :]
    return list(quantity.parts) or element_names(bound, quantity.name.replace("`", ""), within)


def _share(counts: Array, trials: Array) -> Array:
    return counts / np.where(trials > 0, trials, np.nan)
