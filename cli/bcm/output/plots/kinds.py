"""`plot`: choosing the kind of picture, and bringing its numbers and its drawing together."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from matplotlib.figure import Figure

from bcm.analysis.checks.censoring import with_censoring_stated
from bcm.analysis.checks.replication import replicate
from bcm.analysis.panels.asking import shared_out
from bcm.analysis.panels.lifetimes import survival_curves
from bcm.analysis.panels.responses import Response, contrast_response, link_responses, outcome_responses
from bcm.analysis.panels.series import MOST_PANELS, Panel, panels_of
from bcm.analysis.panels.studies import studies
from bcm.analysis.panels.surface import plan_map, surfaces
from bcm.analysis.panels.timelines import time_panels
from bcm.analysis.panels.views import Placement
from bcm.analysis.prediction import predict
from bcm.analysis.prediction.predict import set_through
from bcm.analysis.prediction.tabulate import interval_table
from bcm.analysis.prediction.variant import as_written
from bcm.analysis.result import Result
from bcm.analysis.scoring import compare as comparing
from bcm.analysis.summaries.precis import precis
from bcm.analysis.summaries.scales import scale_names
from bcm.errors import InputError, listing
from bcm.inference.posterior import Fit
from bcm.model.graph.expressions import ROWS
from bcm.numerics.weights import k_threshold
from bcm.output.plots import basis, bayes_factor, checks, draws, forest, maps, scores
from bcm.output.plots.choosing import is_along_time, most_useful
from bcm.output.plots.figures import finish
from bcm.output.plots.job import Aids, Job
from bcm.output.plots.request import Request
from bcm.output.plots.ribbons import RibbonDrawer
from bcm.output.plots.studies import draw_studies
from bcm.output.plots.style import styled
from bcm.output.plots.survival import draw_survival
from bcm.output.plots.timelines import draw_timelines

USUAL_LINES = 50
"""Chosen by eye: enough to show the spread, and few enough to tell apart."""

Drawn = tuple[Figure, str]
"""With its caption."""


class Plot(NamedTuple):
    figure: Figure
    kind: str
    verdict: Result
    """A table without rows: the title, the caption, and what must be said wherever the picture goes."""
    findings: Sequence[str] = ()
    """Figures that go with it. The caption ends with them, unless the picture is bare."""


def plot(fits: Mapping[str, Fit], request: Request, aids: Aids | None = None, bare: bool = False) -> Plot:
    """A `bare` figure leaves its title and caption to the page that it is on."""
    fits = {name: with_censoring_stated(fit) if type(fit) is Fit else fit for name, fit in fits.items()}
    job = Job(fits, replace(request, prior=any(fit.is_prior for fit in fits.values())), aids or Aids())
    kind = job.request.known_kind or most_useful(job)
    job.request.require_suits(kind, len(fits))
    for name, fit in fits.items():
        prefix = f"{name}: " * (len(fits) > 1)
        job.doubts.extend(prefix + doubt for doubt in fit.doubts)
        job.cautions.extend(prefix + caution for caution in fit.cautions)
    with styled():
        figure, caption = _KINDS[kind](replace(job, request=replace(job.request, kind=kind)))
        if job.request.prior:
            caption = f"From the prior. {caption}"
        elif kind != "precis" and any(fit.settings.method == "optimize" for fit in fits.values()):
            caption = f"At the mode, without the parameters' uncertainty. {caption}"
        caption = " ".join(filter(None, [caption, *([] if bare else job.findings)]))
        title = job.fit.title if len(fits) == 1 else ""
        figure = finish(figure, "") if bare else finish(figure, title, caption, job.doubts, framing=request.framing)
    verdict = Result(title, {}, caption, cautions=tuple(job.cautions), doubts=tuple(job.doubts))
    return Plot(figure, kind, verdict, job.findings)


def _precis(job: Job) -> Drawn:
    """Of several models, each shows those of --pars that it has."""
    tables, pars = {}, job.request.pars
    for name, fit in job.fits.items():
        own = [wanted for wanted in pars if _has(fit, wanted) or not any(_has(f, wanted) for f in job.fits.values())]
        if own or not pars:
            tables[name] = precis(fit, job.request.interval, own)
    is_mode = all(fit.draw_count == 1 for fit in job.fits.values())
    scales = {name: scale for fit in job.fits.values() for name, scale in scale_names(fit).items()}
    figure = forest.draw_forest(tables, scales=scales, with_constants=is_mode or bool(pars))
    return figure, "Points: the mode." if is_mode else f"Means and {job.request.interval} intervals."


def _has(fit: Fit, wanted: str) -> bool:
    return wanted.partition("[")[0] in fit.quantities


def _responses(fit: Fit, request: Request) -> list[Response]:
    if request.expression:
        return [contrast_response(fit, request.expression)]
    return (link_responses if request.kind == "link" else outcome_responses)(fit, request.only, request.model_units)


def _curves(job: Job) -> Drawn:
    if is_along_time(job):
        return _series(job)
    request, panels, captions = job.request, [], []
    placement = Placement(request.x, request.color, request.facet)
    for name, fit in job.fits.items():
        found = _responses(set_through(fit, request.scenario), request)
        if request.expression and len(found[0].units) > 1 and ROWS not in found[0].needs[0].dims:
            return _contrast_forest(job)
        for response, scenario in shared_out(found, request.scenario, set(filter(None, placement))):
            own = panels_of(fit, response, scenario, placement, request.model_units)
            panels += [_titled(panel, name if len(job.fits) > 1 else "") for panel in own.panels]
            captions += own.caption
    if len(panels) > MOST_PANELS:
        raise InputError(f"the picture would have {len(panels)} panels", "choose with --x or --only.")
    if request.lines and not any(panel.x for panel in panels):
        raise InputError("--lines needs a predictor to draw along, and none is left to vary")
    usual = USUAL_LINES * (request.prior and all(panel.response.mean for panel in panels))
    lines = usual if request.lines is None else request.lines
    curves = RibbonDrawer(request.interval, lines, request.prior, request.kind == "contrast", job.aids.labels)
    titles = len({panel.title for panel in panels})
    figure = curves.draw(panels, titles if len(job.fits) == 1 and 1 < titles <= 5 else None)
    return figure, " ".join(dict.fromkeys([*curves.key, *captions]))


def _titled(panel: Panel, model: str) -> Panel:
    return panel._replace(title=": ".join(filter(None, (model, panel.title))))


def _contrast_forest(job: Job) -> Drawn:
    request = job.request
    if unused := [name for name in request.given if name not in ("expression", "prior", "prob", "interval")]:
        raise InputError(
            f"'{request.expression}' has no predictor, so {listing([f'--{n}' for n in unused])} cannot apply"
        )
    contrasts = {
        name: predict.contrast(fit, request.expression or "", request.scenario) for name, fit in job.fits.items()
    }
    tables = {name: interval_table(contrast, request.interval) for name, contrast in contrasts.items()}
    return forest.draw_forest(tables, "quantity"), f"Means and {request.interval} intervals."


def _averages(job: Job) -> Drawn:
    """In the model's units, since the mean of logarithms cannot be put back on the data's scale."""
    request, panels, notes = job.request, {}, []
    scenario = replace(request.scenario, average=True)
    for response in _responses(set_through(job.fit, scenario), replace(request, model_units=True)):
        predicted = response.mean or response.simulated
        assert predicted
        prediction = predicted(job.fit, scenario)
        table, names = interval_table(prediction, request.interval), [units.name for units in response.units]
        panels[f"P({response.name})" if response.categories else ", ".join(names)] = table, response.categories or names
        notes += prediction.notes
        job.doubts.extend(filter(None, [table.own_doubt]))
    return forest.draw_averages(panels), " ".join([f"Means and {request.interval} intervals.", *dict.fromkeys(notes)])


def _series(job: Job) -> Drawn:
    request = job.request
    panels, notes = time_panels(job.fit, _responses(job.fit, request), request.scenario)
    figure, key = draw_timelines(panels, request.interval, request.prior)
    return figure, " ".join([key, *notes])


def _check(job: Job) -> Drawn:
    request = job.request
    replicated = [each for response in _responses(job.fit, request) for each in replicate(job.fit, response)]
    if len(replicated) > MOST_PANELS // 2:
        raise InputError(f"there are {len(replicated)} outcomes to check", "choose some with --only.")
    if request.lines is not None and (
        request.prior or all(each.is_discrete and not each.censored for each in replicated)
    ):
        raise InputError("--lines counts the curves of a continuous outcome's posterior check, and this has none")
    lines = USUAL_LINES if request.lines is None else request.lines
    job.findings.extend(filter(None, (each.coverage_words(request.interval) for each in replicated)))
    job.cautions.extend(filter(None, (each.caution for each in replicated)))
    return checks.draw_checks(replicated, request.interval, lines, request.prior, request.kind or "check")


def _survival(job: Job) -> Drawn:
    request, is_hazard = job.request, job.request.kind == "hazard"
    found = survival_curves(job.fit, request.only, request.scenario, request.color, is_hazard)
    return draw_survival(found, request.interval, is_hazard)


def _studies(job: Job) -> Drawn:
    request = job.request
    return draw_studies(studies(job.fit, request.only, request.model_units), request.interval, job.aids.labels)


def _compare(job: Job) -> Drawn:
    table = comparing.compare([job.entries()], job.request.criterion or "psis", job.aids.scorer)
    job.cautions.extend(table.cautions)
    job.doubts.extend(filter(None, [table.own_doubt]))
    return scores.draw_comparison(table)


def _pareto(job: Job) -> Drawn:
    table = comparing.pointwise(job.entries(), scorer=job.aids.scorer)
    job.doubts.extend(filter(None, [table.own_doubt]))
    return scores.draw_pareto(table, job.aids.labels, k_threshold(min(fit.draw_count for fit in job.fits.values())))


def _map(job: Job) -> Drawn:
    request, found = job.request, outcome_responses(job.fit, (), job.request.model_units)
    if request.only:
        found = [each for each in found if each.name in request.only]
        others = [name for name in request.only if name not in [each.name for each in found]]
        found += link_responses(job.fit, others, request.model_units) if others else []
    layers, captions = [], ["Dots: the fitted points."]
    plan = plan_map(job.fit.problem.unimputed, request.scenario, (request.x, request.y))
    for response, scenario in shared_out(found, plan.scenario, {plan.x, plan.y}):
        drawn, caption = surfaces(job.fit, response, plan._replace(scenario=scenario), request.model_units)
        layers += drawn
        captions += caption
    return maps.draw_maps(layers, plan.is_spatial), " ".join(dict.fromkeys(captions))


def _bayes_factor(job: Job) -> Drawn:
    from bcm.analysis.bayes_factor.curves import density_curves, region_curves

    null, restrict, refit = job.request.null, job.request.restrict, job.aids.refit
    curves = density_curves(job.fit, null, refit) if null else region_curves(job.fit, restrict or "", refit)
    job.doubts.extend(curves.doubts)
    return bayes_factor.draw_bayes_factor(curves)


_KINDS: dict[str, Callable[[Job], Drawn]] = {
    "precis": _precis,
    "trace": lambda job: draws.draw_trace(job.fit, job.request.pars),
    "pairs": lambda job: draws.draw_pairs(job.fit, job.request.pars, job.request.interval),
    **dict.fromkeys(["link", "sim", "contrast"], _curves),
    **dict.fromkeys(["check", "rootogram", "calibration", "pit"], _check),
    **dict.fromkeys(["survival", "hazard"], _survival),
    "averages": _averages,
    "forest": _studies,
    "compare": _compare,
    "pareto": _pareto,
    "bf": _bayes_factor,
    "map": _map,
    "series": _series,
    "basis": lambda job: basis.draw_bases(as_written(job.fit), job.request.interval, job.request.model_units),
}
