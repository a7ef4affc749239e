"""Which kind of picture suits a model."""

from dataclasses import replace

from bcm.analysis.checks.censoring import with_censoring_stated
from bcm.analysis.panels.lifetimes import is_time_to_event
from bcm.analysis.panels.responses import outcome_responses
from bcm.analysis.panels.studies import is_meta_analysis
from bcm.analysis.panels.variables import drawable, spatial_pairs
from bcm.analysis.prediction.along_time import has_grid
from bcm.analysis.prediction.later_rows import timeline_of
from bcm.analysis.scoring.scores import FEWEST_DRAWS
from bcm.errors import InputError
from bcm.inference.posterior import Fit
from bcm.inference.programs.fitted import ProgramFit
from bcm.model.queries.predictors import Predictors
from bcm.output.plots.job import Job

_FEW_PARAMETERS = 4
"""Chosen by eye: the pairs of more are too small to be the default."""


def has_curves(fit: Fit) -> bool:
    """Whether an outcome has a predictor to draw along, other than the coordinates of a map."""
    bound = fit.problem.unimputed
    if not has_grid(bound.model, bound.model.inputs):
        return False
    every = (Predictors(bound.model, each.needs, per_level=True) for each in outcome_responses(fit))
    nodes = (node for predictors in every for node in drawable(bound, predictors, ()))
    return bool(set(map(bound.model.shown, nodes)).difference(*spatial_pairs(bound.model)))


def has_series(fit: Fit) -> bool:
    """Whether its rows are steps in time that can be simulated."""
    timeline = timeline_of(fit.problem.unimputed)
    return bool(timeline and not timeline.is_shared) and curve_kind(fit) == "sim"


def outcome_kind(fit: Fit) -> str | None:
    """The picture that is customary for its outcome, if there is one."""
    if any(map(is_time_to_event, outcome_responses(with_censoring_stated(fit)))):
        return "survival"
    return "forest" if not fit.is_prior and is_meta_analysis(fit) else None


def is_along_time(job: Job) -> bool:
    """Whether curves are asked for along the times, or of what has a value only there."""
    request, bound = job.request, job.fit.problem.unimputed
    timeline = timeline_of(bound)
    if not timeline or timeline.is_shared or len(job.fits) > 1 or request.scenario.is_new:
        return False
    is_asked = request.x == timeline.time if request.x else not has_grid(bound.model, bound.model.inputs)
    return is_asked and replace(request, x=None).suits("series")


def curve_kind(fit: Fit) -> str:
    return "sim" if all(factor.distribution.draw for factor in fit.problem.model.likelihoods) else "link"


def most_useful(job: Job) -> str:
    fit, request = job.fit, job.request
    if len(job.fits) > 1 and not request.given:
        try:
            job.entries()
        except InputError:
            return "precis"
        return "compare" if all(each.draw_count >= FEWEST_DRAWS for each in job.fits.values()) else "precis"
    if isinstance(fit, ProgramFit):
        return "precis"
    if len(job.fits) == 1 and request.suits("series") and not request.scenario.is_new and has_series(fit):
        return "series"
    is_plain = len(job.fits) == 1 and not request.scenario.is_new
    if is_plain and (own := outcome_kind(fit)) and request.suits(own):
        return own
    is_spatial = bool(spatial_pairs(fit.problem.unimputed.model))
    if is_spatial and len(job.fits) == 1 and request.suits("map") and not request.x and not has_curves(fit):
        return "map"
    if is_spatial or not request.suits("precis") or has_curves(fit):
        return curve_kind(fit)
    if len(job.fits) == 1 and any(each.categories for each in outcome_responses(fit)):
        return curve_kind(fit)
    count = sum(len(fit.element_names(name)) for name in fit.headline)
    return "pairs" if count <= _FEW_PARAMETERS and fit.draw_count > 1 and len(job.fits) == 1 else "precis"
