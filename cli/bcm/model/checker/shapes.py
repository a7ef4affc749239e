"""Matching dimensions by name, and inferring those that a spec leaves unsaid."""

from collections.abc import Sequence
from typing import Literal as OneOf

from bcm.language.source import Span, SpecError
from bcm.model.arguments import Argument, Structure
from bcm.model.graph.expressions import ROWS, Broadcast, Dim, Dims, Expr, Literal, Ref, is_call
from bcm.model.graph.model import Extent

MAX_STEPS = 200_000
"""Expressions checked, over all passes. A chosen budget, far beyond any spec written by hand."""


Use = OneOf["label", "order", "matrix"]
"""What a column is needed as, where that changes how it is read."""


class Reshaped(Exception):
    """Something was learnt of a shape, so what has been typed so far is out of date."""


class Shapes:
    """What is known of dimensions. Merges and demands are kept from one pass of the checker to the next."""

    def __init__(self) -> None:
        self.extents: dict[Dim, list[Extent]] = {}
        self._merged: dict[Dim, Dim] = {}
        self._shapeless: set[str] = set()
        """The parameters whose own line gives no shape."""
        self._demanded: dict[str, Dims] = {}
        """The dimensions that their use reveals, as for `w` in `B %*% w`."""
        self._numbered: dict[Dim, list[Literal]] = {}
        """For dimensions revealed by nothing but `b[1]` and `b[2]`, those indices."""
        self.uses: set[tuple[str, Use]] = set()
        self.structures: dict[str, Structure] = {}
        """What the rows of a parameter are used as, as in `dordlogit(phi, cut[g])`."""
        self._steps = 0

    def note_use(self, column: str, use: Use) -> None:
        if (column, use) not in self.uses:
            self.uses.add((column, use))
            raise Reshaped

    def note_structure(self, parameter: str, structure: Structure) -> None:
        if parameter not in self.structures:
            self.structures[parameter] = structure
            self._merged.clear()  # some may have taken its core for its batch; the others are found again
            raise Reshaped

    def start_over(self) -> None:
        self.extents.clear()

    def spend(self, span: Span) -> None:
        self._steps += 1
        if self._steps > MAX_STEPS:
            raise SpecError("this spec has too many vectors to work out their shapes", span, "simplify it.")

    def from_use(self, parameter: str) -> Dims:
        self._shapeless.add(parameter)
        return tuple(map(self.current, self._demanded.get(parameter, ())))

    def demand(self, expr: Expr, dims: Dims) -> None:
        """Gives a parameter these dimensions, if it is still free to take them."""
        if isinstance(expr, Ref) and expr.name in self._shapeless and expr.name not in self._demanded:
            self._demanded[expr.name] = dims
            raise Reshaped

    def note_numbered(self, vector: Expr, position: Literal) -> None:
        """`b[2]` shows that `b` is a vector, and at least that long."""
        if not vector.dims:
            dim = self.loose(position.span)
            self._numbered[dim] = []
            self.demand(vector, (dim,))
        elif isinstance(vector, Ref) and (dims := self._demanded.get(vector.name)) and dims[0] in self._numbered:
            self._numbered[dims[0]].append(position)

    def settle_numbered(self) -> None:
        """Where nothing else gives such a vector's length, its highest index does."""
        for dim, positions in self._numbered.items():
            if positions and self.current(dim) == ROWS:
                hint = "give it an index wherever it is used, or nowhere."
                raise SpecError("this parameter is used both with an index and without", positions[0].span, hint)
            if positions and self.current(dim) not in self.extents:
                self.measure(self.current(dim), Extent("length", max(positions, key=lambda at: float(at.value))))

    def current(self, dim: Dim) -> Dim:
        while dim in self._merged:
            dim = self._merged[dim]
        return dim

    def loose(self, span: Span, part: int = 0) -> Dim:
        return self.current(Dim("loose", span.text, 4 * span.start + part))

    def measure(self, dim: Dim, extent: Extent) -> None:
        self.extents.setdefault(dim, []).append(extent)

    def self_measured(self, value: Expr) -> Expr:
        """The value, whose last dimension is as long as it turns out to be."""
        self.measure(value.dims[-1], Extent("axis", value))
        return value

    def merge(self, absorbed: Dim, kept: Dim) -> None:
        if absorbed != kept:
            self._merged[absorbed] = kept
            raise Reshaped

    def require_same(self, dim: Dim, expected: Dim, expr: Expr, other: Expr) -> None:
        if dim.kind == "loose":
            self.merge(dim, expected)
        elif expected.kind == "loose":
            self.merge(expected, dim)
        elif dim != expected:
            raise SpecError(
                f"'{expr.span.text}' has one value per {dim}, but '{other.span.text}' has one per {expected}",
                expr.span,
                _mismatch_hint([(expr, dim), (other, expected)]),
            )

    def conform(
        self, arguments: Sequence[Argument], operands: Sequence[Expr], site: Span
    ) -> tuple[list[Expr], Dims, dict[str, Dim]]:
        """Line operands up with arguments.

        Returns the operands, the dimensions that they are mapped over, and what each core letter stands for.
        """
        pairs = list(zip(arguments, operands, strict=True))
        owners: dict[str, tuple[Dim, Expr]] = {}
        for argument, operand in pairs:
            if len(operand.dims) >= len(argument.core):
                for letter, dim in zip(argument.core[::-1], operand.dims[::-1], strict=False):
                    expected, owner = owners.setdefault(letter, (dim, operand))
                    self.require_same(dim, expected, operand, owner)
        letters = {letter: dim for letter, (dim, _) in owners.items()}
        filled = [self._with_core(argument, operand, letters, site) for argument, operand in pairs]
        batches = [e.dims[: len(e.dims) - len(a.core)] for a, e in zip(arguments, filled, strict=True)]
        if not filled:
            return [], (), letters
        batch, widest = max(zip(batches, filled, strict=True), key=lambda pair: len(pair[0]))
        spread = [self._spread(e, own, batch, widest) for e, own in zip(filled, batches, strict=True)]
        return spread, batch, letters

    def _with_core(self, argument: Argument, operand: Expr, letters: dict[str, Dim], site: Span) -> Expr:
        if len(operand.dims) >= len(argument.core):
            return operand
        dims = tuple(letters.setdefault(letter, self.loose(site, ord(letter) % 4)) for letter in argument.core)
        if not operand.dims and argument.scalar_fills:
            return Broadcast.of(operand, dims)
        self.demand(operand, dims)
        wanted = "a vector" if len(dims) == 1 else "a matrix"
        has = "a vector" if operand.dims else "a single value"
        raise SpecError(f"'{operand.span.text}' is {has}, and {wanted} is needed here", operand.span)

    def _spread(self, operand: Expr, own: Dims, batch: Dims, widest: Expr) -> Expr:
        if len(own) == 1 and own[0].kind == "loose" and is_call(widest, "outer"):  # cutpoints - outer(x, b)
            self.require_same(own[0], batch[-1], operand, widest)
        if len(own) == len(batch) or (own and own[0] not in batch):
            for dim, expected in zip(own, batch, strict=False):
                self.require_same(dim, expected, operand, widest)
        if len(own) in (0, len(batch)):
            return operand
        return Broadcast.of(operand, batch + operand.dims[len(own) :])


def _mismatch_hint(sides: list[tuple[Expr, Dim]]) -> str:
    for expr, dim in sides:
        if dim.kind == "levels" and isinstance(expr, Ref):
            return f"did you mean {expr.span.text}[{dim.name}]?"
    if any(dim.kind == "columns" for _, dim in sides):
        return "a matrix times a vector is written with %*%."
    return "values are matched by what they belong to, never by their number, and are not recycled."
