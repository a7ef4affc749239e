"""A response, with the variant of the fit that can predict it at new rows."""

from collections.abc import Callable
from typing import NamedTuple

from bcm.analysis.panels.responses import Response
from bcm.analysis.prediction.carrying import to_carry, with_simulated
from bcm.analysis.prediction.quantities import of_expression
from bcm.analysis.prediction.scenario import Scenario
from bcm.analysis.prediction.variant import as_written
from bcm.errors import listing
from bcm.inference.posterior import Fit
from bcm.model.evaluation.evaluate import Evaluator
from bcm.model.graph.nodes import ROWS
from bcm.model.queries.predictors import Predictors

Finder = Callable[[Fit], list[Response]]


class Target(NamedTuple):
    response: Response
    fit: Fit
    original: Fit
    find: Finder
    caption: str = ""

    def at(self, where: Scenario) -> "Target":
        """As in `link` and `sim`, carried predictors are simulated there, and so is a process that is observed."""
        response, fit = self.response, as_written(self.original)
        relevant = Predictors(fit.problem.model, response.needs).relevant
        carried = [name for name in to_carry(fit.problem.model, where) if name in relevant]
        joint = [line.name for line in response.factors if line.value.dims == (ROWS,) and not line.dims]
        fitted = Evaluator(self.original.bound, self.original.draws)
        if carried:
            found = self.find(with_simulated(fit, fitted, carried))
            response = next(each for each in found if each.name == response.name)
        variant = with_simulated(fit, fitted, [*carried, *joint])
        if joint:
            drawn = of_expression(response.name, variant.problem.model.ref(joint[0]))
            response = response._replace(mean=None, factors=(), drawn=drawn)
        caption = f"For {response.name}, {listing(carried)} is simulated from its own line." if carried else ""
        return self._replace(response=response, fit=variant, caption=caption)


def targets(fit: Fit, find: Finder) -> list[Target]:
    written = as_written(fit)
    return [Target(response, written, fit, find) for response in find(written)]
