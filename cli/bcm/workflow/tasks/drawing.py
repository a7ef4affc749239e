"""`plot`, with what a picture needs from beyond its fits: a column of labels, kept scores, other fits."""

from dataclasses import replace
from functools import partial
from typing import Any

from bcm.output.plots import kinds
from bcm.output.plots.job import Aids
from bcm.output.plots.request import Request
from bcm.workflow.fitting import fit_problem
from bcm.workflow.labels import label_columns
from bcm.workflow.opening import Models, Rows, opened, scenario_for, with_columns
from bcm.workflow.store.kept_scores import keeping_scorer


def plot(models: Models, rows: Rows, **options: Any) -> kinds.Plot:
    """`options` are the other fields of a Request."""
    scenario = scenario_for(rows)
    request = Request(**options, prior=models.is_prior, scenario=scenario)
    if request.known_kind:
        request.require_suits(request.known_kind, len(models.models))
    first, *_ = fits = opened(models, scenario)
    request = replace(request, scenario=with_columns(scenario, first))
    labels = label_columns(first.fit, first.origin, [request.label])[request.label] if request.label else None
    aids = Aids(labels, keeping_scorer(fits), partial(fit_problem, say=models.say))
    return kinds.plot({each.name: each.fit for each in fits}, request, aids)
