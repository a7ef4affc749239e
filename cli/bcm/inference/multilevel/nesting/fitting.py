"""A fit by the nested approximation, and how far to trust it."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from bcm.errors import counted, listing
from bcm.inference.correction import LEAST_EFFICIENCY
from bcm.inference.multilevel.nesting.checks import POOR_SHIFT, misshapen_coefficients, plateaus, shifts_by_term
from bcm.inference.multilevel.nesting.drawing import Pilot, draw, piloted
from bcm.inference.multilevel.nesting.inner import Inner
from bcm.inference.multilevel.nesting.layout import Layout
from bcm.inference.multilevel.nesting.own_scale import own_scale_peak, quadratic_moments
from bcm.inference.multilevel.nesting.search import Peak, Search
from bcm.inference.multilevel.nesting.start import at_inner_mode, first_point
from bcm.inference.posterior import Fit, generator
from bcm.inference.settings import Settings
from bcm.model.evaluation.evaluate import Draws
from bcm.model.integration.loadings import Unsuited
from bcm.model.multilevel.form import Form
from bcm.numerics.arrays import Array

_TOLERANCE = 0.02
"""Of the log density at the mode: within 0.2 sds, which importance weights make up for."""
_FEWEST_POINTS = 25
"""Effective ones. The error of a scale's mean is then 0.2 sds."""
_HEAVIEST = 0.04
"""Of one point's weight. Chosen: with more, it could be an end of an 89% interval all by itself."""
_MOST_LOST = 0.02  # chosen
_FEWEST_SWEEPS = 500  # chosen: with fewer in each chain, the ESS is too near its limit
_CONFLICT = 3.5
"""In sds of a coefficient's prior. Chosen: so far from it, a larger scale might explain the data instead."""
_LEAPS = (2.5, 5)  # chosen: scales 12 and 150 times as large
_CURE = "Use --method sample for the exact posterior"


@np.errstate(all="ignore")
def nested_fit(blank: Fit, form: Form) -> Fit:
    rng, coefficients = generator(blank.settings.seed, "laplace"), form.coefficients
    layout = Layout(form, held=np.isfinite(coefficients.lower) | np.isfinite(coefficients.upper))
    peak, doubts = _heaviest_peak(layout, first_point(layout, blank.settings.init, rng))
    blank = replace(blank, doubts=doubts)
    if blank.settings.method == "optimize":
        return _optimized(blank, peak, rng)
    if form.likelihood.is_gaussian and not doubts:
        blank = replace(blank, moments=quadratic_moments(peak))
    checked = replace(blank, cautions=_cautions(peak, rng, plateaus(peak)))
    pilot = None if checked.cautions else piloted(peak, rng)
    fit = _with_draws(checked, peak, pilot, rng) if pilot and pilot.efficiency > LEAST_EFFICIENCY else None
    if not doubts and (not fit or fit.cautions or fit.doubts) and (exact := from_posterior(blank, form)):
        said = "the nested approximation was poor, so the posterior itself was sampled"
        return replace(exact, history=(said, *exact.history))
    return fit or _with_draws(checked, peak, pilot or piloted(peak, rng), rng)


def from_posterior(fit: Fit, form: Form) -> Fit | None:
    """The fit with as many draws of the block sampler, if that leaves no doubt."""
    from bcm.inference.multilevel.sampling.chains import FellShort
    from bcm.inference.multilevel.sampling.fitting import sample_in_blocks

    count = fit.settings.draws_per_chain
    settings = Settings(seed=fit.settings.seed, draws=max(_FEWEST_SWEEPS, math.ceil(count / 4)))
    with suppress(Unsuited, FellShort):
        if not (sampled := sample_in_blocks(Fit(fit.problem, settings, {}), form)).doubts:
            kept = np.linspace(0, sampled.draw_count - 1, count).astype(int)
            draws = {name: values[..., kept] for name, values in sampled.draws.items()}
            notes = {name: values.reshape(1, -1)[:, kept] for name, values in sampled.sampler.items()}
            return replace(fit, draws=draws, sampler=notes, history=sampled.history, cautions=sampled.cautions)
    return None


def _heaviest_peak(layout: Layout, start: Array) -> tuple[Peak, tuple[str, ...]]:
    search, priors = Search(layout, np.ones(layout.size), _TOLERANCE), layout.form.coefficients
    first = search.reached(start)
    point, values = first.inner.points, layout.coefficients(first.inner.points, first.inner.coefficients)
    if not ((values - priors.mean) ** 2 * priors.precision > _CONFLICT**2).any():
        return first, ()
    starts = (point + leap * axis for axis in np.eye(layout.size) for leap in _LEAPS)
    best, *others = sorted([first, *filter(None, map(search.climb, starts))], key=lambda peak: -peak.log_mass)
    if any(peak.log_mass > best.log_mass + math.log(0.01) and not best.holds(peak.inner.points) for peak in others):
        return best, (f"the posterior has several modes, as the priors and the data conflict. {_CURE}",)
    return best, ()


def _optimized(blank: Fit, rough: Peak, rng: np.random.Generator) -> Fit:
    """The effects are at their mode, given that of the rest."""
    peak, level = own_scale_peak(rough)
    layout, point, doubts = peak.inner.layout, peak.inner.points, blank.doubts
    if level:
        names = _shown(layout.form, level)
        doubts += (f"the mode of {names} is on a bound, or the posterior is flat there. Use --method laplace",)
    elif not peak.is_reached:
        doubts += ("the search did not reach a mode. Use --method laplace or sample",)
    draws: Draws = layout.named(point, Inner(layout, point, at_inner_mode(layout, point)).mean, None)
    history = ("the effects integrated out, by a nested approximation",)
    draws = layout.form.completed(draws, rng)
    return replace(blank, draws=draws, doubts=doubts, cautions=_cautions(peak, rng), history=history)


def _cautions(peak: Peak, rng: np.random.Generator, known: Iterable[str] = ()) -> tuple[str, ...]:
    layout = peak.inner.layout
    form, shifts = layout.form, shifts_by_term(peak, rng)
    poor = np.array(form.coefficients.owners, dtype=str)[~layout.held][misshapen_coefficients(peak.inner)].tolist()
    poor += [name for term, shift in zip(form.terms, shifts, strict=True) if shift > POOR_SHIFT for name in term.names]
    return _poor_for(form, [*poor, *known])


def _poor_for(form: Form, names: list[str]) -> tuple[str, ...]:
    return (f"the nested approximation is poor, most of all for {_shown(form, names)}. {_CURE}",) if names else ()


def _with_draws(blank: Fit, peak: Peak, pilot: Pilot, rng: np.random.Generator) -> Fit:
    drawn = draw(peak, pilot, blank.settings.draws_per_chain, rng)
    done = f"a nested approximation, at {counted(drawn.tried, 'point')} worth {drawn.effective:.0f} independent ones"
    layout = peak.inner.layout
    draws = layout.form.completed(layout.named(drawn.points, drawn.inner, rng), rng)
    fit = replace(blank, draws=draws, history=(done,), cautions=blank.cautions or _poor_for(layout.form, drawn.poor))
    if drawn.lost > _MOST_LOST:
        return replace(fit, doubts=(*fit.doubts, f"the nested approximation failed at some likely scales. {_CURE}"))
    said = f"the scales' posterior rests on about {drawn.effective:.0f} points, being far from normal. {_CURE}"
    if drawn.effective < _FEWEST_POINTS:
        return replace(fit, doubts=(*fit.doubts, said))
    return replace(fit, cautions=(*fit.cautions, said)) if drawn.heaviest > _HEAVIEST else fit


def _shown(form: Form, names: Iterable[str]) -> str:
    return listing(list(dict.fromkeys(map(form.standard.model.shown, names))))
