"""Power-scaling a fit, by whatever method it was made."""

from collections.abc import Sequence
from dataclasses import replace

from bcm.analysis.checks.sensitivity import power_scaling
from bcm.analysis.result import Result
from bcm.analysis.summaries.precis import chosen_elements
from bcm.workflow.fitting import fit_problem
from bcm.workflow.opening import Models, posteriors


def sensitivity(model: Models, pars: Sequence[str]) -> Result:
    fit, say = posteriors(model)[0].fit, model.say
    if fit.settings.method in ("laplace", "optimize"):
        chosen_elements(fit, pars)  # a misspelt name is refused before the wait
        say(f"power-scaling needs the posterior itself, not what {fit.settings.method} gives, so it is sampled")
        fit = fit_problem(fit.problem, replace(fit.settings, method="sample", draws=None), say)
    return power_scaling(fit, pars)
