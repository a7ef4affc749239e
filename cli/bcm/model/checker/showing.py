"""`show(a, gap = a - b)`: the quantities that tables and plots give unasked."""

from dataclasses import replace

from bcm.errors import did_you_mean
from bcm.language.source import SpecError
from bcm.language.syntax import Assignment, Name, Spec
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Data


def with_shown_defined(spec: Spec) -> tuple[Spec, list[Name]]:
    """The spec with a `gq>` line for each `name = value`, and all the names to show."""
    names, added = [], []
    for keyword, value in (each for call in spec.directives if call.function.name == "show" for each in call.arguments):
        if keyword:
            added.append(Assignment(keyword, value, keyword.span.through(value.span), block=Name("gq", keyword.span)))
        elif not isinstance(value, Name):
            raise SpecError("this needs a name to be shown under", value.span, f"write name = {value.span.text}")
        names.append(keyword or value)
    return spec._replace(statements=(*spec.statements, *added)), [name for name in names if isinstance(name, Name)]


def with_headline(model: Model, names: list[Name]) -> Model:
    unknowns = [name for name, node in model.nodes.items() if not (isinstance(node, Data) or node.origin)]
    for name in names:
        if name.name not in unknowns:
            message = f"'{name.name}' is neither a parameter nor computed from one"
            raise SpecError(message, name.span, did_you_mean(name.name, unknowns, "parameters"))
    headline = tuple(dict.fromkeys(name.name for name in names))
    return replace(model, headline=headline, reported=tuple(dict.fromkeys((*headline, *model.reported))))
