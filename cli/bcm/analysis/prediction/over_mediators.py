"""Means over the mediators that a variant draws, by quadrature and so without the noise of drawing them.

A vector that is not normal, or a mix of a density and a mass, is still drawn.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from bcm.analysis.prediction.expected import mean_of
from bcm.analysis.prediction.integrating import Varied, varying_with
from bcm.analysis.prediction.measurements import standard_normal
from bcm.analysis.prediction.places import from_normal
from bcm.analysis.prediction.quantities import Quantity, category_labels
from bcm.analysis.prediction.variant import Variant, with_bound
from bcm.language.source import SpecError
from bcm.model.evaluation.density import log_terms
from bcm.model.evaluation.evaluate import Evaluator
from bcm.model.graph.editor import Editor
from bcm.model.graph.expressions import ROWS, Expr
from bcm.model.graph.nodes import Factor
from bcm.model.queries.dependence import Lineage
from bcm.numerics.arrays import Array
from bcm.numerics.special import inv_logit, logit

_GRID = np.linspace(-3.6, 3.6, 37)
"""Nodes lie at sinh of these, in sds. Chosen: the trapezoid rule then gives a gamma's mean to four digits."""
_MASS_LEFT, _MOST_COUNTS = 1e-7, 2000
"""Counts are summed until so little is left. The limit is a chosen budget."""
Nodes = Iterator[tuple[Array, Array]]
"""Values of a mediator, each with its weight, as (row, draw)."""


def with_normals(variant: Variant) -> Variant:
    """Each normal mediator becomes a function of a standard normal, over which a prediction integrates."""
    bound = variant.fit.bound
    editor, normals = Editor(bound.model), {}
    for line in _drawn(variant):
        if line.distribution.gaussian and line.is_plain and line.dims == (ROWS,):
            z = standard_normal(editor, line.shown, line.value.dims[1:], line)
            editor.define(line.name, from_normal(line, z))
            normals[z.name] = np.zeros((*bound.shape(z.dims), 1))
    if not normals:
        return variant
    fit = replace(with_bound(variant.fit, bound.with_model(editor.finished())), draws={**variant.fit.draws, **normals})
    return variant._replace(fit=fit, integrated=[*variant.integrated, *normals])


def summed(variant: Variant, quantity: Quantity) -> Quantity:
    """Its mean over the other mediators that it depends on."""
    model = variant.fit.bound.model
    upstream = Lineage(model, model.priors.values()).ancestors(model.parameters_of(*quantity.needs))
    for line in reversed([each for each in _drawn(variant) if each.name in upstream and each.value.dims == (ROWS,)]):
        if line.distribution.discrete or not line.distribution.zeros:
            quantity = _over(line, quantity, varying_with(model, [line.name], [*quantity.needs, line.value]))
    return quantity


def _drawn(variant: Variant) -> list[Factor]:
    model, known = variant.fit.bound.model, {*variant.fit.draws, variant.unknowns}
    return [model.priors[each.name] for each in model.parameters if each.name not in known and ROWS in each.dims]


def _over(line: Factor, quantity: Quantity, varying: set[Expr]) -> Quantity:
    def values(block: Evaluator, rng: np.random.Generator) -> Array:
        total, mass = np.zeros(()), np.zeros(())
        for value, weight in (_counts if line.distribution.discrete else _points)(line, block):
            own = quantity.values(Varied(block, {line.name: value}, varying), rng)
            weight = weight.reshape(len(weight), *[1] * (len(quantity.dims) - 1), -1)
            total, mass = total + weight * np.where(weight > 0, own, 0), mass + weight
        return total / mass

    return quantity._replace(values=values, needs=(*quantity.needs, *line.inputs))


def _log_density(line: Factor, block: Evaluator, value: Array) -> Array:
    terms = log_terms(line, Varied(block, {line.name: value}, {line.value}))
    return np.where(np.isnan(terms), -np.inf, terms)


def _counts(line: Factor, block: Evaluator) -> Nodes:
    mass, is_category = np.zeros(()), line.distribution.outcomes
    for count in range(1, len(category_labels(block.bound, line)) + 1) if is_category else range(_MOST_COUNTS):
        value = np.full((block.size(ROWS), 1), float(count))
        yield value, (weight := np.exp(_log_density(line, block, value)))
        if (mass := mass + weight).min() > 1 - _MASS_LEFT:
            return
    hint = "model it as a continuous number, such as a log-normal one."
    raise SpecError(f"a mediator can be followed up to counts of {_MOST_COUNTS:,}", line.span, hint)


@np.errstate(all="ignore")
def _points(line: Factor, block: Evaluator) -> Nodes:
    """On the scale without bounds, around the mean, and as far apart as the density's curvature there suggests."""
    low, high = _limits(line, block)

    def at(t: Array) -> tuple[Array, Array]:
        """The value, and the log density of t."""
        if low is not None and high is not None:
            value, log_slope = low + (high - low) * inv_logit(t), -np.abs(t) - 2 * np.log1p(np.exp(-np.abs(t)))
        elif low is not None or high is not None:
            value, log_slope = (high - np.exp(t) if low is None else low + np.exp(t)), t
        else:
            value, log_slope = t, np.zeros(())
        return value, np.nan_to_num(_log_density(line, block, value) + log_slope, posinf=-np.inf, neginf=-np.inf)

    centre, scale = _middle(line, block, low, high)
    for _ in range(3):  # each round makes the step nearer to the sd that it measures
        bend = 2 * at(centre)[1] - at(centre - scale)[1] - at(centre + scale)[1]
        scale = scale / np.sqrt(np.clip(np.nan_to_num(bend, nan=1), 1e-2, 1e4))
    peak = at(centre)[1]
    for u in _GRID:
        value, log_density = at(centre + scale * math.sinh(u))
        yield value, np.exp(log_density - peak) * math.cosh(u)


def _limits(line: Factor, block: Evaluator) -> Sequence[Array | None]:
    family = line.distribution
    shift = block(line.arguments[-1]) if family.unshifted else 0
    domain, ends = (family.unshifted or family).variate.domain, list[Array | None]()
    for given, position, end in ((line.lower, family.lower, domain.lower), (line.upper, family.upper, domain.upper)):
        expr = given or (None if position is None else line.arguments[position])
        ends.append(block(expr) if expr else np.asarray(end + shift) if math.isfinite(end) else None)
    return ends


def _middle(line: Factor, block: Evaluator, low: Array | None, high: Array | None) -> tuple[Array, Array]:
    """With a first guess at the sd."""
    if (mean := mean_of(line) or mean_of(line._replace(lower=None, upper=None))) is None:
        raise SpecError(f"bcm has no formula for the mean of '{line.shown}', so it cannot follow", line.span)
    value = block(mean) + np.zeros((block.size(ROWS), 1))
    if low is None and high is None:
        return value, block(line.arguments[pair[1]]) if (pair := line.distribution.location_scale) else np.ones(())
    if low is not None and high is not None:
        return np.nan_to_num(logit((value - low) / (high - low))), np.ones(())
    [end] = (each for each in (low, high) if each is not None)
    return np.nan_to_num(np.log(np.abs(value - end))), np.ones(())
