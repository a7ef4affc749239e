"""Lowering a bound model to a Stan program and its data."""

from typing import NamedTuple

from bcm.codegen.expressions import Lowering
from bcm.codegen.factors import lower_factor
from bcm.codegen.naming import safe_comment
from bcm.codegen.printing import program_text
from bcm.codegen.tree import Blocks, StanType, StanVariable
from bcm.model.binding.bound import Bound
from bcm.model.graph.nodes import Deterministic, Parameter
from bcm.numerics.arrays import Array
from bcm.rewrites import rewrite


class StanProgram(NamedTuple):
    code: str
    data: dict[str, Array]
    names: dict[str, str]
    """Each parameter's name in Stan."""


def stan_program(bound: Bound) -> StanProgram:
    lowering = Lowering(bound)
    code = _code(lowering)
    data = {name: value() for name, value in lowering.data.values.items()}
    return StanProgram(code, data, {each.name: lowering.node_name(each.name) for each in bound.model.parameters})


def literal_code(bound: Bound) -> str:
    """The program of the model as it was written, without its data."""
    return _code(Lowering(rewrite(bound, "sample", literal=True).bound))


def _code(lowering: Lowering) -> str:
    model = lowering.bound.model
    # Names that Stan accepts as they are come first, so that a changed name never takes one of them.
    for name in sorted(model.nodes, key=lambda name: not (name.isidentifier() and name.isascii())):
        if isinstance(model.nodes[name], Parameter | Deterministic):
            lowering.node_name(name)
    lowering.inline = True
    parameters = [_declaration(lowering, parameter) for parameter in model.parameters]
    lowering.inline = False
    for factor in sorted(model.factors, key=lambda factor: factor.observed):
        lower_factor(lowering, factor)
    data = lowering.data
    blocks: Blocks = {"data": data.sizes + data.variables, "parameters": parameters, "model": lowering.statements}
    functions: Blocks = {"functions": lowering.functions} if lowering.functions else {}
    return program_text(safe_comment(model.title), {**functions, **blocks})


def _declaration(lowering: Lowering, parameter: Parameter) -> StanVariable:
    name = lowering.node_name(parameter.name)
    comment = "" if name == parameter.shown else safe_comment(parameter.shown)
    if parameter.structure:
        *batch, size = map(lowering.data.size, (*parameter.batch, parameter.core[0]))
        return StanVariable(StanType(parameter.structure, [size], array=batch), name, comment=comment)
    limits = {"lower": parameter.lower, "upper": parameter.upper}
    bounds = {side: lowering.whole(limit) for side, limit in limits.items() if limit}
    return StanVariable(lowering.data.real_type(parameter.dims)._replace(bounds=bounds), name, comment=comment)
