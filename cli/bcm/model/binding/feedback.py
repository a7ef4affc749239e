"""Simulating outcomes whose past the model reads, so that each step is fed the draws before it."""

from collections.abc import Collection

import numpy as np

from bcm.model.binding.bound import Bound
from bcm.model.binding.drawn import sources_of, with_drawn
from bcm.model.binding.imputation import imputed_columns
from bcm.model.evaluation.evaluate import Draws, Evaluator
from bcm.model.evaluation.forward import Forward, Known
from bcm.model.evaluation.simulate import complete_draws, draw_factor
from bcm.model.functions.elementwise import is_missing
from bcm.model.graph.expressions import ROWS, signature
from bcm.model.graph.nodes import Factor, Parameter
from bcm.model.queries.dependence import Lineage, references
from bcm.model.queries.series import conditioning, read_back
from bcm.numerics.arrays import Array


def lagged_outcomes(bound: Bound) -> list[Factor]:
    """The lines, as written, whose outcomes some line reads through a lag."""
    model = (bound.before_imputing or bound).model
    earlier = read_back(model, model.inputs)
    return [line for line in model.likelihoods if earlier and earlier & sources_of(model, line)]


class Feedback:
    """`bound` is the model in which each outcome over the rows is a parameter, with its line as the prior."""

    def __init__(self, fitted: Bound, given: Collection[str] = ()) -> None:
        """Outcomes that come from the `given` columns stay data."""
        self.written = written = fitted.before_imputing or fitted
        model, lagged = written.model, lagged_outcomes(fitted)
        lines = [each for each in model.likelihoods if ROWS in each.value.dims or each in lagged]
        lines = [each for each in lines if sources_of(model, each).isdisjoint(given)]
        roots = [model.ref(ref.name) for line in lines for ref in references([*line.inputs, line.value])]
        self.bound = written.with_model(with_drawn(written, [line.name for line in lines], given, roots))
        added = {prior.span: name for name, prior in self.bound.model.priors.items() if name not in model.priors}
        self.lines = {added[line.span]: line for line in lines}
        """As written, by the parameter that stands for each."""

    @property
    def replaced(self) -> set[str]:
        """The data that is now worked out from what is drawn, and no longer from its own definition."""
        models = self.bound.model, self.written.model
        forms = [{n.name: signature(n.expr) for n in m.nodes.values() if not isinstance(n, Parameter)} for m in models]
        return {name for name in models[0].companions("frozen") if forms[0].get(name) != forms[1][name]}

    @property
    def following(self) -> list[str]:
        """The outcomes' parameters, and those whose priors read them."""
        model = self.bound.model
        later = Lineage(model, model.priors.values()).descendants(self.lines)
        return [each.name for each in model.parameters if each.name in later]

    def simulated(self, draws: Draws, rng: np.random.Generator, count: int) -> Evaluator:
        """Each series from its start. The cells that are conditioned on stay as they were observed."""
        written, names = self.written, self.following
        known = {
            name: Known(written.value(line.value)[..., None], ~_by_row(written.holds(has_past)))
            for name, line in self.lines.items()
            if (has_past := conditioning(line))
        }
        drawn = Forward(Evaluator(self.bound, draws), ROWS, count, draw_factor).drawn(names, rng, known)
        return Evaluator(self.bound, {**draws, **drawn})


def fed_back_outcomes(bound: Bound, truth: Draws, rng: np.random.Generator) -> dict[str, Array]:
    """By line, one simulation of each outcome over the rows. Empty unless the past of some is read."""
    if not lagged_outcomes(bound):
        return {}
    feedback = Feedback(bound)
    draws = feedback.simulated(truth, rng, 1).draws
    return {line.name: draws[name][..., 0] for name, line in feedback.lines.items()}


def _by_row(cells: Array) -> Array:
    return np.asarray(cells.reshape(len(cells), -1).all(axis=1))


def prior_draws(bound: Bound, rng: np.random.Generator, count: int) -> dict[str, Array]:
    """What reads an outcome's past, as one of its missing cells does, is drawn along with simulated outcomes."""
    model, columns = bound.model, imputed_columns(bound.model)
    if not (lagged_outcomes(bound) and read_back(model, [e for prior in model.priors.values() for e in prior.inputs])):
        return complete_draws(bound, {}, rng, count)
    feedback = Feedback(bound)
    later = dict.fromkeys(feedback.following, np.empty(1))
    draws = {name: x for name, x in complete_draws(feedback.bound, later, rng, count).items() if name not in later}
    if later.keys() - feedback.lines.keys() or columns:
        simulated = feedback.simulated(draws, rng, count)
        draws = dict(simulated.draws)
        for column in columns:
            cells = simulated(feedback.bound.model.ref(column.name))[is_missing(bound.value(column.known))]
            draws[column.parameter] = cells
    return {each.name: draws[each.name] for each in model.parameters}
