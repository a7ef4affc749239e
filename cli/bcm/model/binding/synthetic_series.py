"""A model that reads its outcomes' past, on series that are simulated from known parameters."""

from contextlib import suppress

import numpy as np

from bcm.language.source import SpecError
from bcm.model.binding.feedback import Feedback, prior_draws
from bcm.model.binding.held_past import HeldPast
from bcm.model.binding.imputation import imputed_columns
from bcm.model.binding.series import waves
from bcm.model.checker.formula import formula
from bcm.model.evaluation.evaluate import Draws, Evaluator
from bcm.model.functions.elementwise import is_missing
from bcm.model.graph.building import computed
from bcm.model.graph.editor import Editor
from bcm.model.graph.expressions import ROWS, Computed
from bcm.model.graph.nodes import Data
from bcm.model.problem import Problem
from bcm.model.queries.series import series_of
from bcm.numerics.arrays import Array

_FURTHEST = 1000
"""Times the largest observed value. Chosen: a series that has got so far is exploding."""
_TRIED_CELLS = 4_000_000
"""A chosen budget of rows times draws."""


def with_simulated_series(problem: Problem, truth: Draws, rng: np.random.Generator) -> tuple[Problem, dict[str, Array]]:
    """With the truth behind them, which is another if that one's series explodes.

    A series is observed only until its first value that is out of reach. That rule and the choice among series read
    nothing but what is then observed, so the posterior is still the one to calibrate.
    """
    bound, feedback = problem.bound, Feedback(problem.bound)
    if censored := next((line for line in feedback.lines.values() if line.at_least or line.at_most), None):
        raise SpecError("a series that is censored cannot be simulated afresh", censored.span)
    (simulated, is_seen), editor = _longest_lived(feedback, truth, rng), Editor(bound.model)
    truth, model = {name: simulated.draws.get(name, values) for name, values in truth.items()}, feedback.bound.model
    imputed = {each.name: each for each in imputed_columns(bound.model)}
    for name in model.companions("frozen"):
        node, column = bound.model.nodes[name], imputed.get(name)
        if not (column or (name in feedback.replaced and isinstance(node, Data))):
            continue
        cells, old = simulated(model.ref(name))[..., 0], feedback.written.value(feedback.written.model.ref(name))
        if column:
            truth[column.parameter] = cells[is_missing(old)][:, None]
            node = bound.model.nodes[bound.model.companions("frozen")[name]]
        cells = np.where(is_seen & ~is_missing(old).T, cells.T, old.T).T
        value = Computed(node.span, node.dims, node.shown, cells, "simulated", kind=bound.model.ref(name).kind)
        editor.put(Data(node.name, value, node.span, node.origin))
    for line in (each for each in bound.model.likelihoods if each.dims == (ROWS,) and not is_seen.all()):
        seen = computed(line, "seen", (ROWS,), 1.0 * is_seen, "0 once the series has exploded")
        editor.replace_factor(line, line._replace(where=formula("a & b", a=line.where, b=seen) if line.where else seen))
    bound = bound.with_data_of(editor.finished())
    for line in feedback.lines.values() if not is_seen.all() else ():  # lest a recursion overflow where it is not seen
        bound = bound.with_model(HeldPast(bound, [line.name], ~is_seen).restarted())
    return problem._replace(bound=bound), truth


def _longest_lived(feedback: Feedback, truth: Draws, rng: np.random.Generator) -> tuple[Evaluator, Array]:
    """The truth's series unless it explodes, and then the last to do so of many more. With the rows up to there."""
    written = feedback.written
    steps = waves(written, [each for each in series_of(written.model) if each.dims == (ROWS,)], ROWS)
    draws = feedback.simulated(truth, rng, 1).draws
    if (last := _last_steps(feedback, draws, steps)[0]) < len(steps):
        count = max(2, _TRIED_CELLS // written.size(ROWS))
        with suppress(SpecError):  # in some of them an argument has left its range
            many = feedback.simulated(prior_draws(written, rng, count), rng, count).draws
            best = (lasts := _last_steps(feedback, many, steps)).argmax()
            draws, last = {name: values[..., [best]] for name, values in many.items()}, lasts[best]
    return Evaluator(feedback.bound, draws), np.isin(np.arange(written.size(ROWS)), np.concatenate(steps[: last + 1]))


def _last_steps(feedback: Feedback, draws: Draws, steps: list[Array]) -> Array:
    """For each draw, the first step with a value out of reach, or the number of steps."""
    written, found = feedback.written, []
    for name, line in feedback.lines.items():
        furthest = _FURTHEST * max(1, np.nanmax(np.abs(written.value(line.value))))
        sizes = np.abs(draws[name]).reshape(written.size(ROWS), -1, draws[name].shape[-1])
        is_far: Array = sizes.max(axis=1) > furthest
        found.append(np.argmax([*(is_far[cells].any(axis=0) for cells in steps), np.ones_like(is_far[0])], axis=0))
    return np.asarray(np.min(found, axis=0))
