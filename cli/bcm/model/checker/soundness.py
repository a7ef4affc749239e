"""Refusing graphs that are well typed, but cannot be what was meant or cannot be fitted."""

from bcm.errors import InputError, closest, listing
from bcm.language.source import SpecError
from bcm.model.checker.hidden_indexes import PICK
from bcm.model.checker.roles import Roles
from bcm.model.graph.expressions import Apply
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Factor
from bcm.tables.table import Table


def check_soundness(model: Model, roles: Roles, table: Table, prior_only: bool) -> None:
    if not model.factors:
        raise InputError("the spec has no line with '~'", "a model needs one like: y ~ dnorm(mu, sigma)")
    _check_repeats(model.likelihoods)
    if model.likelihoods or not prior_only:
        _check_all_informed(model, roles, table)
        _check_differentiable(model)


def _check_repeats(likelihoods: list[Factor]) -> None:
    first: dict[str, Factor] = {}
    for factor in likelihoods:
        earlier = first.setdefault(factor.name, factor)
        if earlier is not factor and not (earlier.where and factor.where):
            hint = f"line {earlier.span.line} gives it one too, which would count its rows twice."
            raise SpecError(f"'{factor.name}' has two likelihoods", factor.value.span, hint)


def _check_all_informed(model: Model, roles: Roles, table: Table) -> None:
    asked_for = [model.ref(name) for name, assigned in roles.assigned.items() if assigned.statement.block]
    informed = model.parameters_of(*asked_for, *(e for factor in model.likelihoods for e in factor.inputs))
    priors = model.priors
    for parameter in reversed(model.parameters):
        if parameter.name in informed and model.likelihoods:
            informed |= model.parameters_of(*priors[parameter.name].inputs)
            continue
        # The last in order of dependency has nothing below it, so a misspelt outcome is found first.
        name = parameter.shown
        if not table.names and not model.likelihoods:
            hint = "name the data with data(...) or --data, or look at the prior with --prior."
            raise SpecError(f"nothing is observed: there is no data for '{name}'", parameter.span, hint)
        hint = f"use it, or remove its line. If it is an outcome: the columns are {listing(table.names, 12)}."
        if likely := closest(name, [*table.names, *roles.assigned]):
            hint = f"if it is an outcome, did you mean '{likely}'? If it is a parameter, use it or remove it."
        raise SpecError(f"'{name}' is not in the data, and no outcome depends on it", parameter.span, hint)


def _check_differentiable(model: Model) -> None:
    hidden = {each.name for each in model.hidden}
    for name, prior in model.priors.items():
        if name not in hidden and (prior.distribution.discrete or prior.distribution.zeros):
            hint = "if it is an outcome, check the column's name. A hidden count needs a limit, as in & T[, 50]."
            message = f"'{name}' is not in the data, and {prior.distribution.name} is not continuous"
            raise SpecError(message, prior.value.span, hint)
    for expr in model.varying(model.inputs):
        if isinstance(expr, Apply) and _jumps(model, expr, hidden):
            hint = "gradients cannot follow its jumps. Use it on data or after gq>; write a hinge as pmax(x - k, 0)."
            raise SpecError(f"'{expr.function.name}' cannot be applied to parameters here", expr.span, hint)


def _jumps(model: Model, call: Apply, hidden: set[str]) -> bool:
    """A hidden category is fixed in each term of its sum, so it makes no jump."""
    if call.function.name == "ifelse":
        return call.operands[0].kind != "logical" and not model.parameters_of(call.operands[0]) <= hidden
    return call.function.stan is None and call.function is not PICK and not model.parameters_of(call) <= hidden
