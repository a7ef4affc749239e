"""Drawing fits, with what a picture needs from beyond them: a column of labels, kept scores, other fits."""

from collections.abc import Mapping
from functools import partial

from bcm.analysis.scoring.compare import Scorer
from bcm.analysis.scoring.scores import score
from bcm.errors import Say
from bcm.inference.posterior import Fit
from bcm.output.plots.kinds import Aids, Plot, plot
from bcm.output.plots.request import Request
from bcm.workflow.fitting import Origin, fit_problem
from bcm.workflow.labels import label_columns


def draw(fits: Mapping[str, Fit], origin: Origin | None, request: Request, say: Say, scorer: Scorer = score) -> Plot:
    """`origin` is that of the first fit."""
    first = next(iter(fits.values()))
    labels = label_columns(first, origin, [request.label])[request.label] if request.label else None
    return plot(fits, request, Aids(labels, scorer, partial(fit_problem, say=say)))
