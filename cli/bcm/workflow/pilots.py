"""The model and rows from which a study is planned: a spec's data, a fit's, or rows that stand in for none."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from bcm.errors import InputError, Say, did_you_mean, listing
from bcm.inference.posterior import Fit
from bcm.inference.settings import Settings
from bcm.language.source import SpecError
from bcm.language.syntax import Call, Expression, Name, Number, listed, names_in
from bcm.model.checker.roles import BUILT_IN, ROW_INDEX, Roles, assign_roles
from bcm.model.distributions import DISTRIBUTIONS
from bcm.model.distributions.record import Distribution
from bcm.model.graph.expressions import Apply
from bcm.model.problem import Problem, prepare
from bcm.numerics.arrays import Array
from bcm.tables.reading import table_from
from bcm.workflow.fitting import problem_for, settings_for
from bcm.workflow.inputs import Inputs

_STAND_IN_ROWS = 100
"""Also the size of a table where none is asked for."""


class Pilot(NamedTuple):
    problem: Problem
    settings: Settings
    fit: Fit | None = None
    """That which gives the parameters that are not given."""


def pilot_of(inputs: Inputs, parameters: Collection[str], columns: Collection[str], say: Say) -> Pilot:
    """Without data, `parameters` and `columns` are names that the user has shown to be one or the other."""
    if inputs.places:
        return Pilot(problem_for(inputs, say), settings_for(inputs))
    roles = assign_roles(inputs.spec, inputs.options.constants)
    names = _columns(roles, parameters, columns)
    say(f"there is no data, so the table's columns are {listing(names, 20)}. --columns names others")
    table = table_from({name: _stand_in(roles, name) for name in names}, "the simulated data")
    problem = prepare(inputs.spec, table, inputs.options.constants, learnt={})
    for expr in problem.model.reach(problem.model.inputs):
        if isinstance(expr, Apply) and expr.learns:
            raise SpecError("this depends on the data, and there is none", expr.span, "give a pilot table with --data.")
    return Pilot(problem, settings_for(inputs))


def _columns(roles: Roles, parameters: Collection[str], named: Collection[str]) -> list[str]:
    """Outcomes, counts, whatever multiplies a known parameter, and whatever is drawn given one of those."""
    for name, use in roles.used.items():
        if name not in {*roles.assigned, *roles.sampled, ROW_INDEX, *BUILT_IN, "T"}:
            hint = f"give it a line such as {name} ~ dnorm(0, 1), or give a table to resample with --data."
            raise SpecError(f"there is no data, and nothing to simulate '{name}' from", use.span, hint)
    for name in set(named) - roles.sampled.keys():
        raise InputError(f"--columns names '{name}', which has no line", did_you_mean(name, roles.sampled, "names"))
    plain = [name for name, lines in roles.sampled.items() if not lines[0].target.indices]
    found = {*named, *(name for name in plain if name not in roles.used or _line_of(roles, name)[0].discrete)}
    found |= {name for name in plain if name in _read_by(roles, name) and _line_of(roles, name)[0].proper}  # a series
    products = [] if named else list(_products(roles))
    found |= {name for names in products if set(names) & set(parameters) for name in names} - set(parameters)
    for _ in roles.sampled:
        found |= {name for name in plain if found & _read_by(roles, name)}
    for first, second in ((names[0], names[1]) for names in products if not set(names) & found):
        message = f"there is no data, so either of '{first}' and '{second}' could be the predictor"
        raise SpecError(message, roles.used[second].span, f"name the columns, as in --columns {second}.")
    return [name for name in roles.sampled if name in found]


def _line_of(roles: Roles, name: str) -> tuple[Distribution, list[Expression]]:
    """Its family and arguments. A mistake is left for the checker."""
    call = roles.sampled[name][0].statement.distribution
    if isinstance(call, Call) and call.function.name in DISTRIBUTIONS:
        return DISTRIBUTIONS[call.function.name], [each.value for each in call.arguments]
    return DISTRIBUTIONS["dnorm"], []


def _read_by(roles: Roles, name: str) -> set[str]:
    found, pending = set[str](), [each.statement.distribution for each in roles.sampled[name]]
    while pending:
        new = {each.name for each in names_in(pending.pop())} - found
        pending += [roles.assigned[each].value for each in new & roles.assigned.keys()]
        found |= new
    return found


def _products(roles: Roles) -> Iterator[list[str]]:
    """For each product of several names that have lines of their own, those names."""

    def factors(value: Expression) -> list[str]:
        if isinstance(value, Call) and value.function.name == "*":
            return [name for each in value.arguments for name in factors(each.value)]
        return [value.name] if isinstance(value, Name) and value.name in roles.sampled else []

    pending: list[Expression] = [each.value for each in roles.assigned.values()]
    pending += [each.statement.distribution for lines in roles.sampled.values() for each in lines]
    while pending:
        if isinstance(call := pending.pop(), Call):
            pending += [each.value for each in call.arguments]
            if len(names := list(dict.fromkeys(factors(call)))) > 1:
                yield names


def _stand_in(roles: Roles, name: str) -> Array:
    """Values that its family could give, so that the spec can be checked."""
    family, arguments = _line_of(roles, name)
    if family.outcomes and arguments:
        return np.resize(1.0 + np.arange(max(len(listed(arguments[-1])) + family.ordered, 2)), _STAND_IN_ROWS)
    if family.discrete:
        return np.resize([0.0, 1.0], _STAND_IN_ROWS)
    ends = [each.value for each in arguments if isinstance(each, Number)] if family.lower is not None else []
    low, high = ends if len(ends) == 2 else (0, 1)
    return low + (high - low) * np.linspace(0.25, 0.75, _STAND_IN_ROWS)
