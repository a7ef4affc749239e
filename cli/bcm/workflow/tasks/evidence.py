"""`bf`."""

from collections.abc import Mapping, Sequence
from functools import partial

from bcm.analysis.bayes_factor.hypotheses import require_a_question
from bcm.analysis.bayes_factor.tabulating import bayes_factor
from bcm.analysis.prediction.scenario import Values
from bcm.analysis.result import Result
from bcm.workflow.fitting import fit_problem
from bcm.workflow.opening import Models, posteriors


def bf(models: Models, null: Sequence[str], restrict: Sequence[str], vary: Mapping[str, Values] | None) -> Result:
    require_a_question(len(models.models), null, restrict)
    fits = [(each.name, each.fit) for each in posteriors(models)]
    sides = fits * (len(models.models) // len(fits))  # a model that is named twice is opened once
    return bayes_factor(sides, null, restrict, vary, partial(fit_problem, say=models.say))
