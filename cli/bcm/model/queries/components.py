"""How tables present parameters: the population's first, and `Rho[a,b]` for `Rho[1,2]` where the spec has such names.

Draws and diagnostics are saved by position, and either spelling selects an element.
"""

import re
from collections.abc import Callable, Iterator

from bcm.model.binding.bound import Bound
from bcm.model.graph.expressions import ROWS, Codes, Dim, Dims, Expr, Gather, Literal, Ref, Stack
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Deterministic
from bcm.model.queries.hierarchy import location, pooled_priors, scaled_by_hand

_LONG = 12
"""Chosen: a vector with more elements would push the single numbers after it out of sight."""


def population_first(bound: Bound) -> list[str]:
    """The reported nodes in the spec's order, but with the effects of levels and rows, and long vectors, last."""
    model, effects = bound.model, of_levels(bound.model)

    def is_late(name: str) -> bool:
        return name in effects or any(bound.size(dim) > _LONG for dim in model.nodes[name].dims)

    return sorted(model.reported, key=is_late)


def of_levels(model: Model) -> set[str]:
    """The reported nodes that have a value for each row, each missing cell, or each level of a pooled effect."""
    pooled = [*(prior.name for prior in pooled_priors(model)), *scaled_by_hand(model)]
    many = {ROWS, *(dim for name in pooled for dim in model.nodes[name].dims if dim.kind == "levels")}
    return {name for name in model.reported if model.is_made(name, "imputed") or many & set(model.nodes[name].dims)}


def shown_labels(bound: Bound, dims: Dims) -> list[list[str]]:
    """For each dimension, its components' names if the spec has them, and otherwise its labels."""
    return [_component_names(bound, dim) or bound.labels(dim) for dim in dims]


def by_position(bound: Bound, text: str) -> str:
    """With each `Rho[a,b]` in it as `Rho[1,2]`."""
    return _respelt(bound, text, lambda names: {name: str(at + 1) for at, name in enumerate(names)})


def by_name(bound: Bound, text: str) -> str:
    """With each `Rho[1,2]` in it as `Rho[a,b]`."""
    return _respelt(bound, text, lambda names: {str(at + 1): name for at, name in enumerate(names)})


def _respelt(bound: Bound, text: str, spellings: Callable[[list[str]], dict[str, str]]) -> str:
    def element(match: re.Match[str]) -> str:
        node, parts = bound.model.nodes.get(match["name"].strip("`")), match["parts"].split(",")
        if not node or len(parts) != len(node.dims):
            return match[0]
        for axis, dim in enumerate(node.dims):
            parts[axis] = spellings(_component_names(bound, dim)).get(parts[axis].strip().strip("\"'`"), parts[axis])
        return f"{match['name']}[{','.join(parts)}]"

    return re.sub(r"(?P<name>`[^`]+`|[\w.]+)\[(?P<parts>[^\[\]]*)\]", element, text)


def _component_names(bound: Bound, dim: Dim) -> list[str]:
    """Empty unless each has a name of its own."""
    if dim.kind != "loose" or (labels := bound.labels(dim)) != [str(at + 1) for at in range(len(labels))]:
        return []
    usable = (names for names in _namings(bound.model, dim, len(labels)) if len({*names} - {""}) == len(labels))
    return next((names for names in usable if not any(name.isdecimal() or "," in name for name in names)), [])


def _namings(model: Model, dim: Dim, size: int) -> Iterator[list[str]]:
    """The best first: the outcomes of `c(y1, y2) ~`, the effects of `c(a, b)[g] ~` or `a <- v[, 1]`, their means."""
    lines = [line for line in model.factors if line.distribution.variate.core and line.value.dims[-1:] == (dim,)]
    yield from (_listed(model, line.value) for line in lines if line.observed)
    parts: dict[float, str] = {}
    for node in model.nodes.values():
        is_named = isinstance(node, Deterministic) and not node.origin
        if is_named and dim not in node.dims and len(taken := _positions_taken(node.expr, dim)) == 1:  # type: ignore[union-attr]
            parts.setdefault(taken.pop(), node.name)
    yield [parts.get(at + 1, "") for at in range(size)]
    yield from (_listed(model, centre) for line in lines if (centre := location(line)))


def _listed(model: Model, expr: Expr) -> list[str]:
    """The names in a `c(...)`."""
    listing = next((each for each in model.reach([expr]) if isinstance(each, Stack) or len(each.operands) > 1), None)
    if not isinstance(listing, Stack):
        return []
    return [each.shown if isinstance(each, Ref) else "" for each in listing.operands]


def _positions_taken(expr: Expr, dim: Dim) -> set[float]:
    """The columns or rows of matrices that an expression picks by number, without looking through names."""
    found = {at for operand in expr.operands for at in _positions_taken(operand, dim)}
    if isinstance(expr, Gather) and not expr.is_data and len({*expr.operands[0].dims}) == 2:
        codes = (each.operands[0] for each in expr.operands[1:] if isinstance(each, Codes) and each.among == dim)
        found |= {each.value for each in codes if isinstance(each, Literal) and not isinstance(each.value, str)}
    return found
