"""`plot`: choosing the kind of picture, and bringing its numbers and its drawing together."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from matplotlib.figure import Figure

from bcm.analysis.checks.replication import replicate
from bcm.analysis.panels import responses
from bcm.analysis.panels.series import MOST_PANELS, Panel, panels_of
from bcm.analysis.panels.surface import plan_map, surfaces
from bcm.analysis.panels.targets import Target, targets
from bcm.analysis.panels.variables import drawable, predictor_names, spatial_pairs
from bcm.analysis.panels.views import Placement
from bcm.analysis.prediction import predict
from bcm.analysis.prediction.asked import CONTRAST, with_contrast
from bcm.analysis.prediction.quantities import of_expression, outcomes
from bcm.analysis.prediction.scenario import Scenario
from bcm.analysis.prediction.tabulate import interval_table
from bcm.analysis.prediction.variant import as_written
from bcm.analysis.result import Result
from bcm.analysis.scoring import compare as comparing
from bcm.analysis.scoring.scores import FEWEST_DRAWS, score
from bcm.analysis.summaries.precis import precis
from bcm.errors import InputError, listing
from bcm.inference.methods import run_method
from bcm.inference.posterior import Fit
from bcm.inference.settings import Settings
from bcm.model.evaluation.elements import element_names
from bcm.model.graph.nodes import ROWS
from bcm.model.problem import Problem
from bcm.model.queries.predictors import Predictors
from bcm.numerics.arrays import Array
from bcm.numerics.weights import k_threshold
from bcm.output.plots import basis, bayes_factor, checks, draws, forest, maps, scores
from bcm.output.plots.figures import finish
from bcm.output.plots.request import Request
from bcm.output.plots.ribbons import RibbonDrawer
from bcm.output.plots.style import styled

USUAL_LINES = 50
_FEW_PARAMETERS = 4

Drawn = tuple[Figure, str]
"""With its caption."""


class Plot(NamedTuple):
    figure: Figure
    kind: str
    verdict: Result
    """A table without rows: the title, the caption, and what must be said wherever the picture goes."""
    findings: Sequence[str] = ()
    """Figures that go with it. The caption ends with them, unless the picture is bare."""


class Aids(NamedTuple):
    labels: Array | None = None
    """The column that `label` names."""
    scorer: comparing.Scorer = score
    refit: Callable[[Problem, Settings], Fit] = lambda problem, settings: run_method(problem, settings, settings.engine)


@dataclass(frozen=True)
class _Job:
    fits: Mapping[str, Fit]
    request: Request
    aids: Aids
    cautions: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)

    @property
    def fit(self) -> Fit:
        return next(iter(self.fits.values()))

    def entries(self) -> list[comparing.Entry]:
        entries = [comparing.entry(name, fit, self.request.outcome) for name, fit in self.fits.items()]
        comparing.require_same_observations(entries)
        return entries


def plot(fits: Mapping[str, Fit], request: Request, aids: Aids | None = None, bare: bool = False) -> Plot:
    """A `bare` figure leaves its title and caption to the page that it is on."""
    job = _Job(fits, replace(request, prior=any(fit.is_prior for fit in fits.values())), aids or Aids())
    kind = job.request.known_kind or _most_useful(job)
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
        title = (job.fit.problem.model.title if len(fits) == 1 else "") if request.title is None else request.title
        figure = finish(figure, "") if bare else finish(figure, title, caption, job.doubts)
    verdict = Result(title, {}, caption, cautions=tuple(job.cautions), doubts=tuple(job.doubts))
    return Plot(figure, kind, verdict, job.findings)


def has_curves(fit: Fit) -> bool:
    """Whether an outcome has a predictor to draw along, other than the coordinates of a map."""
    found = _outcomes(fit)
    bound = found[0].fit.bound
    nodes = (node for each in found for node in drawable(bound, Predictors(bound.model, each.response.needs), ()))
    return bool(set(map(bound.model.shown, nodes)).difference(*spatial_pairs(bound.model)))


def curve_kind(fit: Fit) -> str:
    return "sim" if all(factor.distribution.draw for factor in fit.problem.model.likelihoods) else "link"


def _most_useful(job: _Job) -> str:
    fit, request = job.fit, job.request
    if len(job.fits) > 1 and not request.given:
        try:
            job.entries()
        except InputError:
            return "precis"
        return "compare" if all(each.draw_count >= FEWEST_DRAWS for each in job.fits.values()) else "precis"
    is_spatial = bool(spatial_pairs(fit.problem.unimputed.model))
    if is_spatial and len(job.fits) == 1 and request.suits("map") and not request.x and not has_curves(fit):
        return "map"
    if is_spatial or not request.suits("precis") or has_curves(fit):
        return curve_kind(fit)
    count = sum(len(element_names(fit.bound, name)) for name in fit.problem.model.reported)
    return "pairs" if count <= _FEW_PARAMETERS and fit.draw_count > 1 and len(job.fits) == 1 else "precis"


def _precis(job: _Job) -> Drawn:
    """Of several models, each shows those of --pars that it has."""
    tables, pars = {}, job.request.pars
    for name, fit in job.fits.items():
        own = [wanted for wanted in pars if _has(fit, wanted) or not any(_has(f, wanted) for f in job.fits.values())]
        if own or not pars:
            tables[name] = precis(fit, job.request.interval, own)
    is_mode = all(fit.draw_count == 1 for fit in job.fits.values())
    return forest.draw_forest(
        tables
    ), "Points: the mode." if is_mode else f"Means and {job.request.interval} intervals."


def _has(fit: Fit, wanted: str) -> bool:
    return wanted.partition("[")[0] in fit.problem.model.nodes


def _targets(fit: Fit, request: Request) -> list[Target]:
    if request.expression:
        original, (fit, quantity) = fit, with_contrast(fit, request.expression)
        name = quantity.name
        if request.between:
            sides = predict.contrast(
                original, request.expression, replace(request.where, between=dict([request.between]))
            ).sides
            name += ", at " + sides.words[0].replace(" = ", " ").replace(", minus at", " minus")
        return targets(fit, lambda f: [responses.plain(f.bound, of_expression(name, f.problem.model.ref(CONTRAST)))])
    if request.kind == "link":
        return targets(fit, lambda f: responses.link_responses(f, request.only, request.model_units))
    return _outcomes(responses.for_simulation(fit), request.only, request.model_units)


def _outcomes(fit: Fit, only: Sequence[str] = (), model_units: bool = False) -> list[Target]:
    found = targets(fit, lambda variant: responses.outcome_responses(variant, (), model_units))
    chosen = [each.name for each in outcomes(found[0].fit.bound, 1, only)]
    return [each for each in found if each.response.name in chosen]


def _that_use(found: list[Target], request: Request) -> list[tuple[Target, Scenario]]:
    """Of several responses, those that have the named predictors. Each takes what --at says of its own."""
    placed = [each.at(request.where) for each in found]
    known = [predictor_names(t.fit.bound, Predictors(t.fit.problem.model, t.response.needs, True)) for t in placed]
    wanted = {name for name in (request.x, request.y, request.color, request.facet) if name}
    others, chosen = set().union(*known), []
    for each, own in zip(found, known, strict=True):
        at = {name: values for name, values in request.where.at.items() if name in own or name not in others}
        if wanted <= own and (own or not others):
            chosen.append((each, replace(request.where, at=at)))
    return chosen or [(found[0], request.where)]


def _curves(job: _Job) -> Drawn:
    request, panels, captions = job.request, [], []
    placement = Placement(request.x, request.color, request.facet)
    for name, fit in job.fits.items():
        found = _targets(fit, request)
        if request.expression and len(found[0].response.units) > 1 and ROWS not in found[0].response.needs[0].dims:
            return _contrast_forest(job)
        for target, where in _that_use(found, request):
            effects = panels_of(target, where, placement, request.between, request.model_units)
            panels += [_titled(panel, name if len(job.fits) > 1 else "") for panel in effects.panels]
            captions.append(effects.caption)
    if len(panels) > MOST_PANELS:
        raise InputError(f"the picture would have {len(panels)} panels", "choose with --x or --only.")
    if request.lines and not any(panel.x for panel in panels):
        raise InputError("--lines needs a predictor to draw along, and none is left to vary")
    usual = USUAL_LINES * (request.prior and all(panel.response.mean for panel in panels))
    lines = usual if request.lines is None else request.lines
    curves = RibbonDrawer(request.interval, lines, request.prior, request.kind == "contrast", job.aids.labels)
    titles = len({panel.title for panel in panels})
    figure = curves.draw(panels, titles if len(job.fits) == 1 and 1 < titles <= 5 else None)
    return figure, " ".join(filter(None, dict.fromkeys([*curves.key, *captions])))


def _titled(panel: Panel, model: str) -> Panel:
    return panel._replace(title=": ".join(filter(None, (model, panel.title))))


def _contrast_forest(job: _Job) -> Drawn:
    request = job.request
    if unused := [name for name in request.given if name not in ("expression", "prior", "prob", "interval")]:
        raise InputError(
            f"'{request.expression}' has no predictor, so {listing([f'--{n}' for n in unused])} cannot apply"
        )
    contrasts = {name: predict.contrast(fit, request.expression or "", request.where) for name, fit in job.fits.items()}
    tables = {name: interval_table(contrast, request.interval) for name, contrast in contrasts.items()}
    return forest.draw_forest(tables, "quantity"), f"Means and {request.interval} intervals."


def _check(job: _Job) -> Drawn:
    request = job.request
    replicated = [each for target in _targets(job.fit, request) for each in replicate(job.fit, target.response)]
    if len(replicated) > MOST_PANELS // 2:
        raise InputError(f"there are {len(replicated)} outcomes to check", "choose some with --only.")
    if request.lines is not None and (request.prior or all(each.is_discrete for each in replicated)):
        raise InputError("--lines counts the curves of a continuous outcome's posterior check, and this has none")
    lines = USUAL_LINES if request.lines is None else request.lines
    job.findings.extend(filter(None, (each.coverage_words(request.interval) for each in replicated)))
    job.cautions.extend(filter(None, (each.caution for each in replicated)))
    return checks.draw_checks(replicated, request.interval, lines, request.prior)


def _compare(job: _Job) -> Drawn:
    table = comparing.compare([job.entries()], job.request.criterion or "psis", job.aids.scorer)
    job.cautions.extend(table.cautions)
    job.doubts.extend(filter(None, [table.own_doubt]))
    return scores.draw_comparison(table)


def _pareto(job: _Job) -> Drawn:
    table = comparing.pointwise(job.entries(), scorer=job.aids.scorer)
    job.doubts.extend(filter(None, [table.own_doubt]))
    return scores.draw_pareto(table, job.aids.labels, k_threshold(min(fit.draw_count for fit in job.fits.values())))


def _map(job: _Job) -> Drawn:
    request, found = job.request, _outcomes(job.fit, (), job.request.model_units)
    if request.only:
        found = [each for each in found if each.response.name in request.only]
        others = [name for name in request.only if name not in [each.response.name for each in found]]
        found += _targets(job.fit, replace(request, kind="link", only=others)) if others else []
    layers, captions = [], ["Dots: the fitted points."]
    plan = plan_map(job.fit.problem.unimputed, request.where, (request.x, request.y))
    for target, where in _that_use(found, replace(request, x=plan.x, y=plan.y, where=plan.where)):
        drawn, caption = surfaces(target, plan._replace(where=where), request.model_units)
        layers += drawn
        captions.append(caption)
    return maps.draw_maps(layers, plan.is_spatial), " ".join(dict.fromkeys(captions))


def _bayes_factor(job: _Job) -> Drawn:
    from bcm.analysis.bayes_factor.curves import density_curves, region_curves

    null, restrict, refit = job.request.null, job.request.restrict, job.aids.refit
    curves = density_curves(job.fit, null, refit) if null else region_curves(job.fit, restrict or "", refit)
    job.doubts.extend(curves.doubts)
    return bayes_factor.draw_bayes_factor(curves)


_KINDS: dict[str, Callable[[_Job], Drawn]] = {
    "precis": _precis,
    "trace": lambda job: draws.draw_trace(job.fit, job.request.pars),
    "pairs": lambda job: draws.draw_pairs(job.fit, job.request.pars, job.request.interval),
    **dict.fromkeys(["link", "sim", "contrast"], _curves),
    "check": _check,
    "compare": _compare,
    "pareto": _pareto,
    "bf": _bayes_factor,
    "map": _map,
    "basis": lambda job: basis.draw_bases(as_written(job.fit), job.request.interval, job.request.model_units),
}
