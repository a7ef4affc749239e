"""What bcm makes of a spec, without fitting it."""

from bcm.codegen.program import stan_program
from bcm.errors import listing
from bcm.inference.methods import as_run, first_rewriting
from bcm.model.binding.draft import Applied
from bcm.model.graph.nodes import Parameter
from bcm.model.graph.notation import written
from bcm.model.problem import Problem
from bcm.workflow.fitting import problem_for, settings_for
from bcm.workflow.opening import Specs


def stan(spec: Specs) -> str:
    inputs = spec.inputs()
    problem, settings = problem_for(inputs, spec.say), settings_for(inputs)
    return stan_program(first_rewriting(as_run(problem, settings), settings).bound).code


def check(spec: Specs) -> str:
    inputs = spec.inputs()
    problem, settings = problem_for(inputs, spec.say), settings_for(inputs)
    model, rewritten = problem.model, first_rewriting(problem, settings)
    lines = [model.title, f"{problem.roles()}; by {settings.method}", "", "Parameters"]
    for parameter in sorted(model.parameters, key=lambda parameter: parameter.span.start):
        lines.append(f"  {parameter.shown}: {_description(problem, parameter)}")
    lines += ["", "Rewrites"]
    for name, outcome in rewritten.outcomes.items():
        lines.append(
            f"  {name}: " + (f"yes, {outcome.summary}" if isinstance(outcome, Applied) else f"no, {outcome.reason}")
        )
    if inputs.formula:
        lines += ["", "Spec", *(f"  {line}".rstrip() for line in inputs.spec.source.text.splitlines())]
    return "\n".join(lines).strip() + "\n"


def _description(problem: Problem, parameter: Parameter) -> str:
    parts = [str(parameter.structure)] if parameter.structure else []
    for dim in parameter.dims:
        labels = f": {listing(problem.bound.labels(dim))}" if dim.kind == "levels" else ""
        parts.append(f"one per {dim} ({problem.bound.size(dim):,}{labels})")
    if parameter.hidden:
        return ", ".join([*parts, f"hidden, among {listing(problem.bound.labels(parameter.hidden.dim))}"])
    parts += [
        f"{side} {written(limit)}" for side, limit in (("above", parameter.lower), ("below", parameter.upper)) if limit
    ]
    return ", ".join(parts) or "any real number"
