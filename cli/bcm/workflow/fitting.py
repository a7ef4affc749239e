"""Fitting one spec, on the engine asked for or else on CmdStan."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from bcm.engines import engine_version
from bcm.engines.interface import EngineRefusal
from bcm.errors import BcmError, Say, say_nothing
from bcm.inference.methods import run_method
from bcm.inference.posterior import Fit
from bcm.inference.programs.fitted import UserProgram
from bcm.inference.settings import Settings, applies
from bcm.model.problem import Problem
from bcm.version import __version__
from bcm.workflow.inputs import Inputs, data_place
from bcm.workflow.provenance import Made, Provenance


def settings_for(inputs: Inputs, inherited: Mapping[str, Any] | None = None) -> Settings:
    """The spec's or the call's own, then what an earlier fit was given and still applies, then the options."""
    defaults = {
        "method": inputs.directives.method or Settings.method,
        "engine": os.environ.get("BCM_ENGINE") or Settings.engine,
    }
    method = {**defaults, **(inherited or {}), **inputs.options.settings}["method"]
    of_call = inputs.formula.request.settings if inputs.formula else {}
    kept = {name: value for name, value in {**of_call, **(inherited or {})}.items() if applies(name, method)}
    return Settings(**{**defaults, **kept, **inputs.options.settings})


def versions_for(settings: Settings) -> dict[str, str]:
    return {"bcm": __version__, "engine": engine_version(settings.engine)}


def problem_for(inputs: Inputs, say: Say) -> Problem:
    problem = inputs.problem()
    for note in (*inputs.notes, *problem.notes()):
        say(note)
    return problem


def to_be_fitted(inputs: Inputs, say: Say) -> Problem | UserProgram:
    if not inputs.is_program:
        return problem_for(inputs, say)
    from bcm.workflow.stan_inputs import user_program

    return user_program(inputs)


def make_fit(inputs: Inputs, problem: Problem | UserProgram, settings: Settings, say: Say) -> Made:
    origin = origin_of(inputs, settings)
    return Made(fit_problem(problem, settings, say), origin)


def origin_of(inputs: Inputs, settings: Settings) -> Provenance:
    given = inputs.options.data
    options = replace(inputs.options, data=None if given is None else data_place(given))
    call = inputs.source.text if inputs.formula else None
    return Provenance(inputs.place, options, inputs.places, inputs.digests, versions_for(settings), call)


def _run(problem: Problem | UserProgram, settings: Settings) -> Fit:
    if isinstance(problem, Problem):
        return run_method(problem, settings)
    from bcm.inference.programs.methods import run_program

    return run_program(problem, settings)


def fit_problem(problem: Problem | UserProgram, settings: Settings, say: Say = say_nothing) -> Fit:
    try:
        return _run(problem, settings)
    except EngineRefusal as refusal:
        if settings.engine == "cmdstan":
            raise
        reason = refusal.reason
    from bcm.engines.toolchain import find_cmdstan

    if find_cmdstan() is None:
        raise BcmError(reason, "CmdStan can take over such a model: run 'bcm setup', and then fit again.")
    say(f"CmdStan takes over, since {reason}")
    fit = _run(problem, replace(settings, engine="cmdstan"))
    return replace(fit, settings=settings, history=(f"CmdStan took over, since {reason}", *fit.history))
