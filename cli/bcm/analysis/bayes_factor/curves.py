"""The prior and posterior of one tested number, with their heights at the null.

The curves may be smoothed from draws. The two heights never are: they are integrals, like the Bayes factor.
"""

import math
from typing import NamedTuple

import numpy as np

from bcm.analysis.bayes_factor.equalities import Imposed, impose, solve
from bcm.analysis.bayes_factor.hypotheses import LARGEST_ERROR, BayesFactor, weigh
from bcm.analysis.bayes_factor.linear import Linear, linear_forms, margin
from bcm.analysis.bayes_factor.statements import Relation, read_statement
from bcm.analysis.bayes_factor.surgery import Surgery
from bcm.analysis.bayes_factor.tabulating import ratio_text
from bcm.errors import InputError
from bcm.inference.evidence import Integrator, Refit
from bcm.inference.evidence.integrand import Evidence
from bcm.inference.methods import run_method
from bcm.inference.posterior import Fit, generator
from bcm.model.binding.bound import Bound
from bcm.model.evaluation.coordinates import Coordinates
from bcm.model.evaluation.density import log_density
from bcm.model.evaluation.simulate import complete_draws
from bcm.numerics.arrays import Array
from bcm.numerics.weights import effective_size

_POINTS = 300
"""Chosen to look smooth."""
_BINS = 400
"""Chosen to be finer than the smoothing."""
_PRIOR_CELLS = 4e6
"""A chosen budget: 32 MB."""
_OTHERS = "bcm bf gives the Bayes factor of others."
_RANGES = {"simplex": (0.0, 1.0), "corr_matrix": (-1.0, 1.0)}


class Curves(NamedTuple):
    name: str
    x: Array
    prior: Array
    posterior: Array
    null: float
    prior_at_null: float
    posterior_at_null: float
    label: str
    note: str
    doubts: tuple[str, ...]
    region: tuple[float, float] | None = None
    """In place of a null, the interval that a restriction allows."""


def density_curves(fit: Fit, null: str, refit: Refit = run_method) -> Curves:
    bound, _, equalities, pieces = read_statement(fit.problem, [null], "--null")
    if len(equalities) != 1 or any(pieces):
        raise InputError("this plot shows one equality of single numbers, such as delta=0", _OTHERS)
    solution, (form,) = solve(bound, equalities), linear_forms(bound, equalities)
    imposed = impose(bound, solution)
    if not (form and imposed.lost) or (len(solution.values) > 1 and len(form.terms) > 1):
        raise InputError("this plot cannot show a part of a joint prior", _OTHERS)
    factor = weigh([(fit.problem.model.title, fit)], [null], [], refit)
    axis = _Compared(bound, equalities[0], form)
    log_prior, log_posterior, doubts = _heights(Integrator(fit, refit), imposed, factor)
    with np.errstate(over="ignore"):
        heights = np.exp([log_prior, log_posterior]) * abs(axis.slope / form.terms[next(iter(solution.values))])
    note = ""
    if abs(log_prior - log_posterior - factor.log) > LARGEST_ERROR + 5 * factor.error:  # beyond Monte Carlo error
        note = (
            f"The prior is {ratio_text(log_prior - log_posterior)} times as high as the posterior here. That is not "
            "the Bayes factor, under whose null the remaining priors stay as they are written."
        )
    curves = axis.curves(factor.one.evidence, [axis.zero], fit.settings.seed)
    prior_height, posterior_height = heights.tolist()
    return Curves(*curves, axis.zero, prior_height, posterior_height, _label(factor), note, factor.doubts + doubts)


def region_curves(fit: Fit, restriction: str, refit: Refit = run_method) -> Curves:
    bound, _, equalities, pieces = read_statement(fit.problem, [restriction], "--restrict")
    forms = [form for form in linear_forms(bound, pieces[0]) if form and form.terms] if len(pieces) == 1 else []
    refusal = InputError("this plot shows one number within one interval, such as delta<0", _OTHERS)
    if equalities or not forms or len(forms) < len(pieces[0]):
        raise refusal
    axis, ends = _Compared(bound, pieces[0][0], forms[0]), [-math.inf, math.inf]
    for form in forms:
        times = form.terms.get(axis.first, 0) / forms[0].terms[axis.first]
        if (rest := form.plus(forms[0], -times)).terms:
            raise refusal
        is_upper, end = times * axis.slope < 0, axis.zero - rest.constant / (times * axis.slope)
        ends[is_upper] = (min if is_upper else max)(ends[is_upper], end)
    factor = weigh([(fit.problem.model.title, fit)], [], [restriction], refit)
    curves = axis.curves(factor.zero.evidence, list(filter(math.isfinite, ends)), fit.settings.seed)
    return Curves(*curves, math.nan, math.nan, math.nan, _label(factor), "", factor.doubts, (ends[0], ends[1]))


def _label(factor: BayesFactor) -> str:
    return f"BF{'10' if factor.log >= 0 else '01'} = {ratio_text(abs(factor.log))}"


class _Compared:
    """The number that a comparison is about: its one element, or else the sum of its terms."""

    def __init__(self, bound: Bound, comparison: Relation, form: Linear) -> None:
        self.bound, self.comparison, self.form = bound, comparison, form
        self.first, self.is_single = next(iter(form.terms)), len(form.terms) == 1
        self.slope = form.terms[self.first] if self.is_single else 1.0
        self.zero = 0.0 - form.constant / self.slope
        """Where the two sides are equal."""

    def curves(self, whole: Evidence, marks: list[float], seed: int) -> tuple[str, Array, Array, Array]:
        """The name, the places, and the prior and the posterior there."""
        assert whole.posterior
        rng, surgery = generator(seed, "curves"), Surgery(self.bound)
        above = surgery.finish(self.comparison[:2], likelihoods=[])
        count = int(np.clip(_PRIOR_CELLS / Coordinates(above).size, 2000, 100_000))
        draws, weights = whole.posterior()
        posterior, prior = (
            self.zero + margin(above, self.comparison, complete_draws(above, known, rng, size)) / self.slope
            for known, size in ((draws, len(weights)), ({}, count))
        )
        name = surgery.label(self.first) if self.is_single else _written(self.form, surgery)
        limits, own = (-math.inf, math.inf), None
        if self.is_single and surgery.is_separable(self.first.parameter):
            own = surgery.finish(surgery.separate([self.first]).values(), likelihoods=[])
            limits = _limits(own)
        elif self.is_single:
            limits = _RANGES.get(str(surgery.parameter(self.first.parameter).structure), limits)
        x = _places(posterior, weights, prior, marks, limits)
        if own and len(own.model.parameters) == 1:
            prior_curve = np.exp(log_density(own, {own.model.parameters[0].name: x}))
        else:
            prior_curve = _smoothed(prior, np.ones(count), limits, x)
        return (
            name,
            x,
            np.where(np.isfinite(prior_curve), prior_curve, np.nan),
            _smoothed(posterior, weights, limits, x),
        )


def _heights(integrator: Integrator, imposed: Imposed, factor: BayesFactor) -> tuple[float, float, tuple[str, ...]]:
    """A density at the null is the evidence of the null model in which the lost prior counts as data."""
    alone = imposed.surgery.finish(likelihoods=imposed.lost)
    prior = integrator.evidence(alone, "prior height")
    if not alone.model.parameters:
        return prior.log, prior.log - factor.log, ()
    lines = [*imposed.surgery.bound.model.likelihoods, *imposed.lost]
    joint = integrator.evidence(imposed.surgery.finish(likelihoods=lines), "posterior height")
    return prior.log, joint.log - factor.one.evidence.log, prior.doubts + joint.doubts


def _limits(own: Bound) -> tuple[float, float]:
    last = own.model.parameters[-1]
    lower, upper = (float(own.value(end)) if end and end.is_data else None for end in (last.lower, last.upper))
    return -math.inf if lower is None else lower, math.inf if upper is None else upper


def _written(form: Linear, surgery: Surgery) -> str:
    terms = (
        f"{'-' if slope < 0 else '+'} {f'{abs(slope):g} ' * (abs(slope) != 1)}{surgery.label(element)}"
        for element, slope in form.terms.items()
    )
    return " ".join(terms).removeprefix("+ ")


def _quantiles(values: Array, weights: Array, shares: list[float]) -> Array:
    order = np.argsort(values)
    return np.interp(shares, np.cumsum(weights[order]) / weights.sum(), values[order])


def _places(posterior: Array, weights: Array, prior: Array, marks: list[float], limits: tuple[float, float]) -> Array:
    """Fine across the posterior. It takes in the prior's middle too, unless that would squeeze the rest to a line."""
    low, high = _quantiles(posterior, weights, [0.001, 0.999])  # the margins here are chosen
    first, last = min(low, *marks), max(high, *marks)
    width, (prior_low, prior_high) = last - first, np.quantile(prior, [0.15, 0.85])
    start = np.clip(prior_low, first - 2 * width, first - 0.1 * width)
    stop = np.clip(prior_high, last + 0.1 * width, last + 2 * width)
    x = np.concatenate([np.linspace(start, stop, _POINTS), np.linspace(low, high, _POINTS), marks])
    return np.unique(x.clip(*limits))


def _smoothed(values: Array, weights: Array, limits: tuple[float, float], x: Array) -> Array:
    """A histogram smoothed by local lines, which unlike a plain kernel does not sag at a bound (Jones 1993)."""
    low, lower_quartile, upper_quartile, high = _quantiles(values, weights, [1e-4, 0.25, 0.75, 1 - 1e-4])
    spread = upper_quartile - lower_quartile
    width = 0.7 * spread * effective_size(np.log(weights[weights > 0])) ** -0.2  # Silverman's 0.9 / 1.34, rounded
    start = max(max(low, lower_quartile - 12 * spread) - 4 * width, limits[0])  # chosen, to cut long tails
    stop = min(min(high, upper_quartile + 12 * spread) + 4 * width, limits[1])
    masses, edges = np.histogram(values, _BINS, (start, stop), weights=weights / weights.sum())
    centres, step = (edges[1:] + edges[:-1]) / 2, edges[1] - edges[0]
    offsets = (centres - x.clip(start, stop)[:, None]) / max(width, step)
    kernel = np.exp(-(offsets**2) / 2)
    zeroth, first, second = ((kernel * offsets**power).sum(axis=1, keepdims=True) for power in range(3))
    heights = (kernel * (second - first * offsets) / (zeroth * second - first**2)) @ masses / step
    return np.where((x >= start) & (x <= stop), np.maximum(heights, 0), 0)
