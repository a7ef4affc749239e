"""Predictors that are simulated from their own lines, so that their uncertainty reaches what depends on them."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from bcm.analysis.prediction.scenario import Scenario
from bcm.errors import InputError, did_you_mean
from bcm.inference.posterior import Fit
from bcm.language.source import SpecError
from bcm.model.binding.bound import Bound
from bcm.model.evaluation.evaluate import Evaluator
from bcm.model.graph.editor import Editor
from bcm.model.graph.latent import let_vary, require_following
from bcm.model.graph.nodes import ROWS, Apply, Factor, Model, Parameter, Ref
from bcm.model.queries.predictors import Predictors


def to_carry(model: Model, where: Scenario) -> list[str]:
    """Those asked for, and those not given whose own line is a surface over coordinates that are."""
    everything = Predictors(model, [expr for factor in model.likelihoods for expr in factor.inputs])
    lines = {line.name: line for line in model.likelihoods if line.name in everything.relevant}

    def is_given(name: str) -> bool:
        return everything.is_among(name, where.names())

    for name in where.carry:
        if name not in lines:
            hint = did_you_mean(name, lines, "such predictors")
            raise InputError(f"'{name}' is not a predictor with a line of its own, so it cannot be carried", hint)
        if not where.is_new:
            raise InputError("--carry is for new rows, and goes with --at or --newdata, without --average")
        if where.newdata is None and is_given(name):
            raise InputError(f"'{name}' is given, so it cannot also be carried")

    def is_surface(line: Factor) -> bool:
        own = Predictors(model, line.inputs)
        bases = [e for e in model.reach(own.roots) if isinstance(e, Apply) and e.function.extrapolates]
        coordinates = Predictors(model, [*bases, *(each for process in own.processes for each in process.coordinates)])
        return bool(needed := coordinates.to_hold(())) and all(map(is_given, needed))

    surfaces = [name for name, line in lines.items() if where.is_new and not is_given(name) and is_surface(line)]
    return list(dict.fromkeys([*where.carry, *surfaces]))


def with_simulated(fit: Fit, fitted: Evaluator, names: Collection[str]) -> Fit:
    """An outcome that is one draw over all rows keeps its fitted values, on which new rows are conditioned."""
    if not names:
        return fit
    bound, draws = simulated(fit.bound, names), dict(fit.draws)
    for name in names:
        if ROWS not in bound.model.priors[name].dims:
            values = fitted(fitted.bound.model.ref(name))
            draws[name] = np.broadcast_to(values, (len(values), fit.draw_count))
    return replace(fit, problem=fit.problem._replace(bound=bound), draws=draws)


def simulated(bound: Bound, names: Collection[str]) -> Bound:
    """The model in which these outcomes are parameters, to be drawn from their lines."""
    editor, parameters = Editor(bound.model), {}
    for factor in bound.model.likelihoods:
        if factor.name in names:
            if not isinstance(factor.value, Ref) or factor.where:
                hint = "only a line of one numeric column, with no condition, can be. Give its values with --at."
                raise SpecError("simulated values cannot be carried through this line", factor.span, hint)
            parameters[factor.name] = Parameter(factor.name, factor.value.dims, factor.value.span)
            editor.replace_factor(factor, factor._replace(observed=False))
    let_vary(editor, parameters)
    require_following(model := editor.finished())
    return bound.with_model(model)
