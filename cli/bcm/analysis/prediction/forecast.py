"""`sim --ahead`: continuing each series, with each step fed the draws before it."""

from collections.abc import Collection

import numpy as np

from bcm.analysis.prediction.grid import Grid
from bcm.analysis.prediction.later_rows import LaterRows, later_rows, source_columns, timeline_of
from bcm.analysis.prediction.prediction import Prediction
from bcm.analysis.prediction.quantities import Quantity, outcomes
from bcm.analysis.prediction.scenario import Scenario
from bcm.analysis.prediction.sides import Side, Sides
from bcm.analysis.prediction.variant import Variant, with_bound
from bcm.errors import InputError, counted, listing
from bcm.inference.posterior import Fit, generator
from bcm.inference.settings import MAX_DRAW_CELLS
from bcm.model.binding.bound import Bound
from bcm.model.binding.continuing import Continued
from bcm.model.binding.drawn import sources_of
from bcm.model.binding.feedback import Feedback
from bcm.model.binding.imputation import whole_line
from bcm.model.binding.new_rows import NewRows
from bcm.model.evaluation.evaluate import Draws, Evaluator
from bcm.model.evaluation.forward import Forward, Known
from bcm.model.evaluation.simulate import draw_factor
from bcm.model.functions.elementwise import is_missing
from bcm.model.graph import notation
from bcm.model.graph.editor import Editor
from bcm.model.graph.expressions import ROWS, Column, Expr, Origin, PerLevel, RowNumber
from bcm.model.graph.nodes import Data
from bcm.model.hidden.recovery import continued_chains
from bcm.model.queries.dependence import Lineage, references
from bcm.model.queries.predictors import Predictors
from bcm.model.queries.series import conditioning, series_of
from bcm.numerics.arrays import Array


def forecast(fit: Fit, scenario: Scenario, only: Collection[str] = ()) -> Prediction:
    written = fit.problem.unimputed
    if not (timeline := timeline_of(written)):
        hint = "it has no lag along the rows or along a column of times. Give later rows with --newdata alone."
        raise InputError("this model has no series for --ahead to continue", hint)
    _require_room(scenario.ahead, fit)
    later = later_rows(written, timeline, scenario)
    _require_room(len(later.steps), fit)
    feedback = Feedback(fit.bound, _taken_as_given(written, later))
    sources = source_columns(written.model)
    rows = Continued(feedback.bound, {sources[name].name: x for name, x in later.columns.items()}, len(later.steps))
    _require_predictors(rows)
    drawn = Evaluator(NewRows(feedback.bound, {}, len(later.steps)), _continued(fit, feedback, rows))
    names = {line.name: line.shown for line in feedback.lines.values()}
    found = [each for each in outcomes(feedback.bound, fit.draw_count, only, names) if each.name in names.values()]
    if not found:
        raise InputError("none of these outcomes has a value for each later row")
    simulated = {source for line in feedback.lines.values() for source in sources_of(written.model, line)}
    shown = [*timeline.by, *filter(None, [timeline.time]), *(name for name in later.given if name not in simulated)]
    editor = Editor(written.model)
    span = written.model.factors[0].span
    ahead = editor.add(Origin("added", "ahead"), Data("", RowNumber(span, (ROWS,)), span))
    given = {name: later.columns[name] for name in shown if name in later.columns} | {ahead.name: 1.0 * later.steps}
    bound = written.with_model(editor.finished())
    return Prediction(
        Variant(with_bound(fit, bound), fit.bound, ()),
        scenario,
        [_as_drawn(each, drawn) for each in found],
        Predictors(bound.model, []),
        Grid(given, len(later.steps), []),
        Sides([Side(1, {})], {}, []),
        None,
        {},
        [],
        [f"Each series is continued for {counted(scenario.ahead, 'step')}, each fed the draws before it."],
    )


def _require_room(rows: int, fit: Fit) -> None:
    if rows * fit.draw_count > MAX_DRAW_CELLS:
        message = f"{fit.draw_count:,} draws of {rows:,} later rows are more than {MAX_DRAW_CELLS:,} numbers"
        raise InputError(message, "ask for fewer steps.")


def _taken_as_given(bound: Bound, later: LaterRows) -> set[str]:
    """Columns that the user gave, unless their lines run along time. So outcomes in --newdata are never read."""
    model = bound.model
    lineage, found = Lineage(model, model.priors.values()), set(later.given)
    for line in model.likelihoods:
        causes = lineage.ancestors(ref.name for ref in references(line.inputs))
        priors = [expr for name, prior in model.priors.items() if name in causes for expr in prior.inputs]
        if series_of(model, [*line.inputs, *priors]):
            found -= sources_of(model, line)
    return found


def _require_predictors(rows: Continued) -> None:
    model, start = rows.model, rows.fitted.size(ROWS)
    priors = [prior for prior in model.priors.values() if {ROWS, *rows.new_levels} & set(prior.value.dims)]
    inputs = [expr for prior in priors for expr in prior.inputs]
    for series in series_of(model, inputs):
        _require_later(rows, series.operands)
    _require_later(rows, inputs)
    for prior in priors:
        if prior.dims == (ROWS,) and not np.broadcast_to(rows.holds(conditioning(prior)), rows.count)[start:].all():
            raise InputError(f"a series is too short for the lags of '{prior.shown}' to continue it")


def _require_later(rows: Continued, roots: Collection[Expr]) -> None:
    """A column that is read only through a lag need not be given as far as that lag reaches."""
    model, start = rows.model, rows.fitted.size(ROWS)
    for expr in model.reach(roots, stop=lambda expr: expr.is_data):
        by_row = expr.operands[0] if isinstance(expr, PerLevel) else expr
        if by_row.is_data and by_row.dims[:1] == (ROWS,) and is_missing(rows.value(by_row)[start:]).any():
            columns = [e for e in model.reach([by_row], lambda e: ROWS not in e.dims) if isinstance(e, Column)]
            lacking = list(dict.fromkeys(e.name for e in columns if is_missing(rows.value(e)[start:]).any()))
            if not lacking:
                raise InputError(f"{notation.written(by_row)} has no value at the later rows")
            hint = f"give a row for each step with --newdata, or one value with --at {lacking[0]}=VALUE."
            raise InputError(f"the forecast needs later values of {listing(lacking)}", hint)


def _continued(fit: Fit, feedback: Feedback, rows: Continued) -> Draws:
    """The parameters, with those that have a value for each row at the later rows alone."""
    model, count, rng = rows.model, fit.draw_count, generator(fit.settings.seed, "ahead")
    draws = {each.name: fit.draws[each.name] for each in model.parameters if each.name not in feedback.lines}
    lines, fitted = {line.name: line for line in fit.bound.model.likelihoods}, Evaluator(fit.bound, fit.draws)
    draws |= {
        name: fitted(whole_line(fit.bound.model, lines[line.name]).value) for name, line in feedback.lines.items()
    }
    draws |= (chains := continued_chains(rows, draws, rng))
    for dim in (*rows.new_levels, ROWS):
        names = [each.name for each in model.parameters if dim in each.dims and each.name not in chains]
        size = rows.fitted.size(dim)
        known = {name: Known(draws.pop(name), np.arange(rows.size(dim)) < size) for name in names}
        draws |= Forward(Evaluator(rows, draws), dim, count, draw_factor).drawn(names, rng, known, size * (dim == ROWS))
    return draws | {name: x[size:] for name, x in chains.items() if model.nodes[name].dims == (ROWS,)}


def _as_drawn(quantity: Quantity, drawn: Evaluator) -> Quantity:
    values: Array = quantity.values(drawn, np.random.default_rng())  # which only reads what was drawn
    return Quantity(quantity.name, quantity.dims, (), lambda block, _: values[block.rows], quantity.parts)
