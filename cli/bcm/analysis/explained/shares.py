"""Each factor's share of the variance, on the scale of the linear model (Nakagawa, Johnson and Schielzeth 2017).

A factor's variance is that of a new level's effect on a row, averaged over the rows, so slopes count (Johnson 2014).
"""

from collections.abc import Collection, Iterator

import numpy as np

from bcm.analysis.explained.spread import Outcome, Spread, chosen_outcomes, table_of
from bcm.analysis.prediction.integrating import Varied, varying_with
from bcm.analysis.prediction.scenario import Scenario
from bcm.analysis.prediction.variant import Variant, variant_for
from bcm.analysis.result import Result
from bcm.analysis.summaries.intervals import Interval
from bcm.errors import InputError
from bcm.inference.posterior import Fit
from bcm.language.source import SpecError
from bcm.model.checker.formula import formula
from bcm.model.distributions.record import Latent
from bcm.model.evaluation.evaluate import Evaluator
from bcm.model.graph.building import spread
from bcm.model.graph.expressions import ROWS, Expr, is_call
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Factor
from bcm.model.queries.design import split
from bcm.model.queries.hierarchy import pooled_priors, scaled_by_hand
from bcm.numerics.arrays import Array

_CAPTION = (
    "A share is of all the variance, on the scale of the linear model. An icc is a share of the variance that the "
    "predictors leave."
)


def variance_shares(fit: Fit, interval: Interval, only: Collection[str] = ()) -> Result:
    outcomes, rows = chosen_outcomes(fit, only), dict[tuple[str, ...], Array]()
    grouped = [each for each in outcomes if _effects(fit.bound.model, *each.lines[0].inputs)]
    if not grouped:
        raise InputError("no pooled effect enters the outcome, so no factor has a variance", "'bcm r2' gives its R².")
    for outcome in grouped:
        fixed, factors, noise = _variances(fit, outcome)
        between = np.sum(np.broadcast_arrays(*factors.values()), axis=0)
        own = {(term, "share"): x / (fixed + between + noise) for term, x in {"(predictors)": fixed, **factors}.items()}
        own["(residual)", "share"] = 1 - (fixed + between) / (
            fixed + between + noise
        )  # the noise's variance may be infinite
        factors |= {"(all factors)": between} if len(factors) > 1 else {}
        own |= {(term, "icc"): variance / (between + noise) for term, variance in factors.items()}
        rows |= {(outcome.name, *key): np.broadcast_to(draws, fit.draw_count) for key, draws in own.items()}
    return table_of(fit, ("outcome", "term", "quantity"), rows, _CAPTION, interval)


def has_factors(fit: Fit) -> bool:
    return any(_effects(fit.bound.model, *line.inputs) for line in fit.bound.model.likelihoods)


def _effects(model: Model, *roots: Expr) -> dict[str, str]:
    """The pooled effects of levels or rows behind the expressions, each with its factor."""
    pooled, found = {*(prior.name for prior in pooled_priors(model)), *scaled_by_hand(model)}, {}
    reached = model.parameters_of(*roots)
    for effect in (each for each in reversed(model.parameters) if each.name in reached):
        reached |= model.parameters_of(*model.priors[effect.name].inputs)
        factor = ":".join(dim.name or "(row)" for dim in effect.dims if dim.kind in ("levels", "rows"))
        if factor and effect.name in pooled and not model.is_made(effect.name, "imputed"):
            found[effect.name] = factor
    return found


def _latent(model: Model, line: Factor) -> tuple[Expr, Latent]:
    """The linear model, and the noise about it."""
    for latent in () if line.lower or line.upper else line.distribution.latent:
        source = model.definition(given := formula(latent.value, **line.named_arguments))
        source = _rate(model, source) if latent.counts and latent.inverse_link else source
        if not latent.inverse_link or is_call(source, latent.inverse_link):
            return source.operands[0] if latent.inverse_link else given, latent
    message = "bcm knows no residual variance on the scale of this line's linear model"
    raise SpecError(message, line.span, "compare bayes_R2 with population_R2, in 'bcm r2'.")


def _rate(model: Model, mean: Expr) -> Expr:
    """Without the data that multiply or divide it, which are an offset."""
    while is_call(mean, "*", "/"):
        left, right = mean.operands
        if not (right.is_data or (left.is_data and is_call(mean, "*"))):
            break
        mean = model.definition(left if right.is_data else right)
    return mean


def _variances(fit: Fit, outcome: Outcome) -> tuple[Array, dict[str, Array], Array]:
    """The draws of the predictors' variance, of each factor's, and of the noise's."""
    model = fit.bound.model
    line, *others = (each for each in model.likelihoods if each.shown == outcome.name)
    if others or line.dims != (ROWS,):
        raise SpecError("shares of variance need one line for the outcome, with one value in each row", line.span)
    linear, latent = _latent(model, line)
    if offset := split(fit.bound, linear).offset:
        linear = formula("linear - offset", linear=linear, offset=offset)
    variant = variant_for(fit, Scenario(marginal=True), [spread(linear, (ROWS,))])
    effects = _effects(model, linear)
    if tied := effects.keys() & variant.fit.bound.model.parameters_of(*variant.exprs):
        raise SpecError(
            "these effects are tied to each other, so they have no one variance", model.priors[min(tied)].span
        )
    factor_of = {model.shown(name): factor for name, factor in effects.items()}
    weights, fixed, factors, start = outcome.weights, Spread(), dict[str, Spread](), 0
    for middle, variances in _by_row(variant, factor_of, line):
        own = weights[start : (start := start + len(middle))]
        fixed.add(middle, own)
        for factor, variance in variances.items():
            factors.setdefault(factor, Spread()).add(variance, own)
    sample = weights.sum() / (weights.sum() - 1)
    return fixed.variance * sample, {name: x.mean for name, x in factors.items()}, _noise(fit, line, latent, weights)


def _by_row(variant: Variant, factor_of: dict[str, str], line: Factor) -> Iterator[tuple[Array, dict[str, Array]]]:
    """For each block, the linear model at a typical level, and its variance over each factor's levels."""
    bound, (linear,) = variant.fit.bound, variant.exprs
    model = bound.model
    normals = {name: variant.fit.draws[name].shape for name in variant.integrated if model.shown(name) in factor_of}
    varying = varying_with(model, normals, [linear])
    for block in Evaluator(bound, variant.fit.draws).blocks((ROWS,)):
        middle = block(linear)
        variances, predicted = dict[str, Array](), middle
        for name, shape in normals.items():
            for unit in np.eye(int(np.prod(shape))):
                loading = Varied(block, {name: unit.reshape(shape)}, varying)(linear) - middle
                factor = factor_of[model.shown(name)]
                variances[factor], predicted = variances.get(factor, 0) + loading**2, predicted - 2 * loading
        far = Varied(block, {name: np.full(shape, -2.0) for name, shape in normals.items()}, varying)(linear)
        if len(normals) < len(variant.integrated) or not np.allclose(far, predicted, rtol=1e-6, equal_nan=True):
            message = "shares of variance need normal effects that add up in this line's linear model"
            raise SpecError(message, line.span, "compare bayes_R2 with population_R2, in 'bcm r2'.")
        yield middle, variances


def _noise(fit: Fit, line: Factor, latent: Latent, weights: Array) -> Array:
    """The variance, averaged over the rows. That of counts is the lognormal's with the same mean and variance."""

    def averaged(text: str) -> Array:
        expr = spread(formula(text, **line.named_arguments), (ROWS,))
        total, start = np.zeros(()), 0
        for block in Evaluator(fit.bound, fit.draws).blocks((ROWS,)):
            own = weights[start : (start := start + block.size(ROWS)), 0]
            total = total + own[own > 0] @ block(expr)[own > 0]
        return total / weights.sum()

    noise = averaged(latent.noise)
    return np.log1p(noise + 1 / averaged(line.distribution.mean)) if latent.counts else noise
