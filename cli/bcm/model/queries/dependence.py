"""What depends on what: a value's rows on other rows, and a node on its causes."""

from collections.abc import Callable, Collection, Iterable, Mapping

from bcm.model.graph.expressions import (
    ROWS,
    Apply,
    Broadcast,
    Codes,
    Column,
    Computed,
    Dim,
    Expr,
    Gather,
    Ref,
    RowNumber,
    Stack,
)
from bcm.model.graph.model import Model, reach
from bcm.model.graph.nodes import Factor, Parameter


def mixes_rows(expr: Expr) -> bool:
    """Whether some rows of the value cannot be had from just those rows of its operands.

    This judges the last step alone, so ask it of all that `reach` gives. A step that is not known here mixes.
    """
    with_rows = [each.dims for each in (expr, *expr.operands) if ROWS in each.dims]
    if not with_rows:
        return False
    if ROWS not in expr.dims or any(ROWS in dims[1:] for dims in with_rows):
        return True
    match expr:
        case Apply(function=function):
            pairs = zip(function.arguments, expr.operands, strict=True)
            takes_whole = any(ROWS in each.dims and len(each.dims) <= len(a.core) for a, each in pairs)
            return takes_whole or len(expr.dims) <= len(function.core)
        case Gather(operands=(base, *_)):
            return ROWS in base.dims and 0 in expr.axes
        case Stack():
            return len(expr.dims) == 1
    return not isinstance(expr, Ref | Column | Computed | RowNumber | Codes | Broadcast)


def references(roots: Iterable[Expr], stop: Callable[[Expr], bool] = lambda _: False) -> list[Ref]:
    """The names that the expressions hold themselves, but for those inside what `stop` accepts."""
    return [expr for expr in reach({}, roots, lambda e: isinstance(e, Ref) or stop(e)) if isinstance(expr, Ref)]


class Lineage:
    """Which nodes each is computed from, or bounded by, or drawn given.

    What a line is for descends from its inputs only if the line is among `lines`: give the priors to follow
    hyperparameters, and all the factors to follow mediators too. Nothing is seen inside what `stop` accepts.
    """

    def __init__(
        self, model: Model, lines: Iterable[Factor] = (), stop: Callable[[Expr], bool] = lambda _: False
    ) -> None:
        self.parents: dict[str, list[str]] = {name: [] for name in model.nodes}
        for line in lines:
            for name in [ref.name for ref in references([line.value], stop)] if line.observed else [line.name]:
                inputs = (ref.name for ref in references(line.inputs, stop))
                # A custom density is written in terms of its own variate.
                self.parents[name] += (each for each in inputs if each != name or line.distribution.proper)
        for name, node in model.nodes.items():
            roots = filter(None, (node.lower, node.upper)) if isinstance(node, Parameter) else [node.expr]
            self.parents[name] += (ref.name for ref in references(roots, stop))

    def keep_only(self, names: Collection[str]) -> None:
        """So that no line of descent passes through any other node."""
        self.parents = {name: [each for each in dict.fromkeys(self.parents[name]) if each in names] for name in names}

    def ancestors(self, names: Iterable[str]) -> set[str]:
        """With the nodes themselves."""
        return _closure(self.parents, names)

    def descendants(self, names: Iterable[str]) -> set[str]:
        """With the nodes themselves."""
        children: dict[str, list[str]] = {}
        for name, parents in self.parents.items():
            for parent in parents:
                children.setdefault(parent, []).append(name)
        return _closure(children, names)


def _closure(edges: Mapping[str, list[str]], names: Iterable[str]) -> set[str]:
    found, pending = set(), list(names)
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            pending += edges.get(name, ())
    return found


def is_cellwise(expr: Expr, dim: Dim) -> bool:
    """Whether it works on each position along `dim` by itself."""
    if not isinstance(expr, Apply) or expr.function.core:
        return isinstance(expr, Broadcast)
    pairs = zip(expr.function.arguments, expr.operands, strict=True)
    return not any(dim in operand.dims[len(operand.dims) - len(argument.core) :] for argument, operand in pairs)
