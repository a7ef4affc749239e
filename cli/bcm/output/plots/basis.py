"""`basis`: a spline's basis functions, and how their weights add them up to the curve."""

import numpy as np
from matplotlib.figure import Figure

from bcm.analysis.panels.variables import variable
from bcm.analysis.summaries.intervals import Interval
from bcm.errors import InputError
from bcm.inference.posterior import Fit
from bcm.model.binding.new_rows import NewRows
from bcm.model.evaluation.evaluate import Evaluator
from bcm.model.graph.expressions import ROWS, Apply
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Deterministic
from bcm.model.queries.predictors import Predictors
from bcm.output.plots import marks
from bcm.output.plots.figures import new_figure
from bcm.output.plots.style import INK, looks, wrapped

_POINTS = 400
"""About one for every two pixels of the axis."""


def spline_terms(model: Model) -> list[tuple[Apply, str]]:
    """Each product of a basis in one predictor with its weights, and that predictor."""
    found = []
    for term in model.reach(model.inputs):
        if isinstance(term, Apply) and term.function.name == "%*%" and term.dims == (ROWS,):
            matrix, weights = term.operands
            is_basis = any(isinstance(expr, Apply) and expr.function.extrapolates for expr in model.reach([matrix]))
            along = list(Predictors(model, [matrix]).to_hold(()))
            if is_basis and len(along) == 1 and len(weights.dims) == 1:
                found.append((term, along[0]))
    return found


def draw_bases(fit: Fit, interval: Interval, model_units: bool) -> tuple[Figure, str]:
    bound, model = fit.bound, fit.problem.model
    if not (terms := spline_terms(model)):
        hint = "it draws B %*% w, with B from bspline or smooth_basis. For a surface, use --kind map."
        raise InputError("--kind basis needs a spline in one predictor, and this model has none", hint)
    figure, grid = new_figure([6.2 if len(terms) == 1 else 3.9] * len(terms), [1.3, 2.6])
    linear_models = [node for node in model.nodes.values() if isinstance(node, Deterministic) and not node.origin]
    for (term, node), above, below in zip(terms, grid, grid[len(terms) :], strict=False):
        matrix, weights = term.operands
        along = variable(bound, Predictors(model, [matrix]), node, model_units)
        values = along.sweep(_POINTS)
        evaluate = Evaluator(NewRows(bound, {node: values}, len(values)), fit.draws)
        x, columns, means = along.units.to_source(values), evaluate(matrix)[..., 0], evaluate(weights).mean(axis=-1)
        for column, weight, look in zip(columns.T, means, looks(len(means), ordered=True), strict=True):
            shown = np.where(np.convolve(column != 0, np.ones(3), "same") > 0, column, np.nan)
            above.plot(x, shown, color=look.color, linewidth=1.2, gid="basis")
            below.plot(x, weight * shown, color=look.color, linewidth=1.1, gid="weighted")
        mean, _, lower, upper = interval.summarise(evaluate(term)).T
        below.fill_between(x, lower, upper, color=INK, alpha=0.12, linewidth=0)
        below.plot(x, mean, color=INK, linewidth=2.2, gid="mean")
        above.set_ylabel("basis functions")
        readers = (each.shown for each in linear_models if each.expr is not term and term in model.reach([each.expr]))
        below.set_ylabel(wrapped(f"contribution to {next(readers, 'the linear model')}"))
        for axes in (above, below):
            marks.label_axis(axes.xaxis, along.name, along.wants_log_axis, along.units.is_date)
        above.set_xlabel("")
    return figure, f"Below: each column times its mean weight, and in black their sum with its {interval} interval."
