"""Lowering a bound model to statements, and printing those through the templates."""

import re
from functools import cache
from typing import NamedTuple

from bcm.codegen.expressions import Printer
from bcm.codegen.factors import lower_factor
from bcm.codegen.naming import Namer, safe_comment
from bcm.codegen.statements import Lowered, Variable
from bcm.model.binding.bound import Bound
from bcm.model.graph.nodes import Deterministic, Parameter
from bcm.numerics.arrays import Array
from bcm.resources import shipped, template


class StanProgram(NamedTuple):
    code: str
    data: dict[str, Array]
    names: dict[str, str]
    """Each parameter's name in Stan."""


def stan_program(bound: Bound) -> StanProgram:
    lowered = lower(bound)
    called = set(
        re.findall(r"\w+", re.sub(r"_l(u?p[dm]f)\b", "", repr([s._replace(comment="") for s in lowered.model])))
    )
    functions = [text for name, text in _library().items() if name in called]
    code = template("stan/program.stan.jinja").render(program=lowered, functions=functions)
    return StanProgram(code, lowered.values, lowered.names)


def lower(bound: Bound) -> Lowered:
    model = bound.model
    printer = Printer(bound, Namer(_library()))
    # Names that Stan accepts as they are come first, so that a changed name never takes one of them.
    for name in sorted(model.nodes, key=lambda name: not (name.isidentifier() and name.isascii())):
        if isinstance(model.nodes[name], Parameter | Deterministic):
            printer.node_name(name)
    printer.inline = True
    parameters = [_declaration(printer, parameter) for parameter in model.parameters]
    printer.inline = False
    for factor in sorted(model.factors, key=lambda factor: factor.observed):
        lower_factor(printer, factor)
    data = printer.data
    names = {parameter.name: printer.node_name(parameter.name) for parameter in model.parameters}
    return Lowered(
        safe_comment(model.title),
        data.sizes + data.variables,
        parameters,
        printer.statements,
        data.values,
        names,
    )


def _declaration(printer: Printer, parameter: Parameter) -> Variable:
    name = printer.node_name(parameter.name)
    comment = "" if name == parameter.shown else safe_comment(parameter.shown)
    if parameter.structure:
        return Variable(f"{parameter.structure}[{printer.data.size(parameter.dims[0])}]", name, comment=comment)
    limits = {"lower": parameter.lower, "upper": parameter.upper}
    bounds = ", ".join(f"{side}={printer.whole(limit)}" for side, limit in limits.items() if limit)
    return Variable(printer.data.real_type(parameter.dims, bounds and f"<{bounds}>"), name, comment=comment)


@cache
def _library() -> dict[str, str]:
    """The hand-written functions. A file is named after the one that it defines."""
    files = sorted((shipped("stan") / "functions").glob("*.stan"))
    return {path.stem: path.read_text(encoding="utf-8").strip() for path in files}
