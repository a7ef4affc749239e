"""What the left of a statement says of shape: ulam's declarations, and indexes."""

from collections.abc import Sequence
from typing import NamedTuple

from bcm.errors import did_you_mean
from bcm.language import syntax
from bcm.language.source import SpecError
from bcm.model.arguments import CORE_RANKS, Structure
from bcm.model.checker.hidden_lines import categories_named
from bcm.model.checker.levels import DATA_ONLY
from bcm.model.checker.names import Scope
from bcm.model.graph.expressions import ROWS, Dim, Dims, Expr, RowNumber
from bcm.model.graph.model import Extent

_RANKS = {"real": 0, "int": 0, "vector": 1, "row_vector": 1, "matrix": 2}


class Declared(NamedTuple):
    dims: Dims = ()
    structure: Structure | None = None


class Indexed(NamedTuple):
    dims: Dims = ()
    grouping: Expr | None = None
    """The index, if there is just one."""


def declared(scope: Scope, declaration: syntax.Declaration | None) -> Declared:
    """What `vector[N]:` and the like stand for."""
    if declaration is None:
        return Declared()
    kind, lengths = declaration
    structure = next((each for each in CORE_RANKS if each == kind.name), None)
    if not structure and kind.name not in _RANKS:
        hint = did_you_mean(kind.name, [*_RANKS, *filter(None, CORE_RANKS)], "types")
        raise SpecError(f"there is no type '{kind.name}'", kind.span, hint)
    wanted = _RANKS.get(kind.name, 1)
    if len(lengths) != wanted and (wanted or len(lengths) > 2):
        example = "[rows, columns]" if wanted == 2 else "[length]"
        raise SpecError(f"{kind.name} has the wrong number of lengths", kind.span, f"write {kind.name}{example}:")
    dims = tuple(_dim_of_length(scope, length) for length in lengths)
    return Declared(dims * CORE_RANKS[structure] if structure else dims, structure)


def indexed(scope: Scope, indices: Sequence[syntax.Expression | None]) -> Indexed:
    """What `[g, h]` stands for."""
    dims: list[Dim] = []
    groupings = []
    for node in filter(None, indices):
        if categories := categories_named(scope, node):
            dims.append(categories)
            continue
        index = RowNumber(node.span, (ROWS,)) if scope.is_explicit_row(node) else scope.check(node)
        if isinstance(scope.definition(index), RowNumber):
            dims.append(ROWS)
        elif index.dims:
            dims.append(scope.levels_of(index))
            groupings.append(index)
        elif isinstance(node, syntax.Name):  # ulam's `v[N_groups]`
            dims.append(_dim_of_length(scope, node))
        else:
            hint = "a prior is for a whole parameter, a[g] ~ ..., or for one element of a vector, a[1] ~ ..."
            raise SpecError("an index on the left must be a column", node.span, hint)
    return Indexed(tuple(dims), groupings[0] if len(groupings) == 1 else None)


def _dim_of_length(scope: Scope, node: syntax.Expression) -> Dim:
    dim = scope.shapes.loose(node.span)
    # ulam fills in a length such as N that the data does not hold; here the use decides it.
    if isinstance(node, syntax.Name) and not scope.knows(node.name):
        return dim
    length = scope.check(node)
    if not length.is_data or len(length.dims) > 1:
        raise SpecError("a length must be one number, known from the data", length.span, DATA_ONLY)
    extent = Extent("levels", length) if length.dims else Extent("length", scope.require_number(length))
    scope.shapes.measure(dim, extent)
    return dim
