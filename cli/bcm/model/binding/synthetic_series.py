"""A model that reads its outcomes' past, on series that are simulated from known parameters."""

import numpy as np

from bcm.language.source import SpecError
from bcm.model.binding.feedback import Feedback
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


def with_simulated_series(problem: Problem, truth: Draws, rng: np.random.Generator) -> tuple[Problem, dict[str, Array]]:
    """The truth comes back too, since its missing cells are those of the simulated series.

    An exploding series is observed only until its first value that is out of reach. That rule reads nothing but the
    data, so the posterior is still the one to calibrate.
    """
    bound, feedback = problem.bound, Feedback(problem.bound)
    if censored := next((line for line in feedback.lines.values() if line.at_least or line.at_most), None):
        raise SpecError("a series that is censored cannot be simulated afresh", censored.span)
    simulated, editor = feedback.simulated(truth, rng, 1), Editor(bound.model)
    truth, model = {name: simulated.draws.get(name, values) for name, values in truth.items()}, feedback.bound.model
    is_seen, imputed = (
        _until_out_of_reach(feedback, simulated),
        {each.name: each for each in imputed_columns(bound.model)},
    )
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
    return problem._replace(bound=bound.with_data_of(editor.finished())), truth


def _until_out_of_reach(feedback: Feedback, simulated: Evaluator) -> Array:
    written, is_far = feedback.written, np.zeros(feedback.written.size(ROWS), bool)
    for name, line in feedback.lines.items():
        furthest = _FURTHEST * max(1, np.nanmax(np.abs(written.value(line.value))))
        is_far |= (np.abs(simulated.draws[name]) > furthest).reshape(len(is_far), -1).any(axis=1)
    is_seen = np.zeros_like(is_far)
    for cells in waves(written, [each for each in series_of(written.model) if each.dims == (ROWS,)], ROWS):
        is_seen[cells] = True
        if is_far[cells].any():
            break
    return is_seen
