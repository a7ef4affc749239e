"""Effects of levels, restated for each row, so that they can follow what is set there.

In `a[g] ~ dnorm(a0 + b * z, tau)` the column `z` is read once for each level, and `mu <- a[g]` does not seem to use
it. Restated, `a[g]` is the fitted effect moved to its prior at the row's own `z`: the same graph as that of
`mu <- a0 + b * z + u[g]`. A pooled effect can instead give way to a stand-in, and then its index is needed no more.
"""

import itertools
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from bcm.analysis.prediction.places import moved
from bcm.language.source import SpecError
from bcm.model.arguments import Argument
from bcm.model.binding.bound import Bound
from bcm.model.checker.formula import formula
from bcm.model.functions.elementwise import is_missing
from bcm.model.functions.record import Function
from bcm.model.graph.building import spread
from bcm.model.graph.editor import Editor
from bcm.model.graph.expressions import (
    ROWS,
    Apply,
    Broadcast,
    Codes,
    Computed,
    Dim,
    Dims,
    Expr,
    Gather,
    Literal,
    PerLevel,
    Ref,
    Stack,
    is_call,
    signature,
    substitute,
)
from bcm.model.graph.model import reach
from bcm.model.graph.nodes import Factor, Parameter
from bcm.model.queries.dependence import references
from bcm.model.queries.hierarchy import location
from bcm.model.queries.series import walks
from bcm.numerics.arrays import Array

At = Mapping[Dim, Expr]
"""For some dimensions, each row's code along them."""
StandIn = Callable[[Factor, Dims], Expr]
"""From a prior restated for the rows, and the dimensions of one level's value, what takes that value's place."""


def _picked(table: Array, codes: Array) -> Array:
    return np.take_along_axis(table, codes.astype(np.intp)[:, None] - 1, axis=1)[:, 0]


def _if_equal(refusal: SpecError, value: Array, given: Array, fitted: Array) -> Array:
    if ((given != fitted) & ~is_missing(given)).any():
        raise refusal
    return value


_PICK = Function("pick", (Argument("x", core="k"), Argument("at")), "each row's own element", _picked)
_TIMES = Function(
    "times",
    (Argument("x", core="n"), Argument("matrix", core="nk")),
    "each row times a matrix",
    lambda rows, matrix: np.einsum("...ns,nks->...ks", rows, matrix),
    core="k",
)


class _Entangled(Exception):
    """One level's value cannot be had without the others'."""


class RowEffects:
    def __init__(
        self,
        bound: Bound,
        editor: Editor,
        changed: Collection[str],
        same_units: bool,
        pooled: Collection[str],
        stand_in: StandIn | None,
        opens_all: bool,
    ) -> None:
        """`changed` names the data that may differ from the fitted. With `opens_all` there may be levels without any.

        The `pooled` parameters give way to their `stand_in`.
        """
        self.bound, self.model, self.editor = bound, bound.model, editor
        self.changed, self.same_units, self.pooled, self.stand_in = changed, same_units, pooled, stand_in
        self.opens_all, self.priors = opens_all, bound.model.priors
        self.indexes: list[Expr] = []
        """The codes by which effects were read that now have a stand-in."""
        self.replaced: dict[str, None] = {}
        self._sources: dict[Expr | str, dict[Expr | str, None]] = {}
        self._done: dict[tuple[Expr | str, ...], Expr] = {}

    def restate(self) -> None:
        editor = self.editor
        for node in self.model.nodes.values():
            if not isinstance(node, Parameter) and (new := self._in_rows(node.expr)) is not node.expr:
                editor.put(node._replace(expr=new))
        for old in self.model.factors:
            editor.replace_factor(old, self._line_in_rows(old))

    def require_by_row(self, asked: Expr, named: Collection[str]) -> None:
        """An effect moves only where it is read at a row's level, as `a[1]` and the whole of `a` are not."""
        parts = reach({}, [asked], lambda each: isinstance(each, Ref))
        wholes = [part.operands[0] for part in parts if isinstance(part, Gather) and ROWS not in part.dims]
        for whole in wholes if ROWS in asked.dims else [*wholes, asked]:
            if ROWS not in whole.dims and (column := next((x for x in self._behind(whole) if x in named), None)):
                message = f"this depends on '{self.model.shown(str(column))}', and can follow it only at a row's level"
                raise SpecError(message, whole.span, "index it by its column, and name the level with --at.")

    def _line_in_rows(self, line: Factor) -> Factor:
        new = line._replace(value=Literal(line.span, (), 0.0)).mapped(self._in_rows)._replace(value=line.value)
        if self.same_units and not line.observed and line.value.dims == (ROWS,) and not line.dims:
            # A process is redrawn about its fitted mean, since it is moved afterwards.
            return new._replace(arguments=(self._as_fitted(line.arguments[0]), *line.arguments[1:]))
        return line if new.expressions == line.expressions else new

    def _in_rows(self, expr: Expr) -> Expr:
        return substitute(expr, self._row_value)

    def _row_value(self, expr: Expr) -> Expr | None:
        if isinstance(expr, Ref) and expr.name in self.priors and expr.dims[:1] == (ROWS,):
            return self._once((expr.name,), lambda: self._own_effect(expr))
        if isinstance(expr, Gather) and expr.dims[:1] == (ROWS,) and ROWS not in expr.operands[0].dims:
            base, *codes = expr.operands
            if self._is_open(base):
                found = self._gathered(base, dict(zip(expr.axes, map(self._in_rows, codes), strict=True)), {})
                return spread(found, expr.dims)
        return None

    def _own_effect(self, effect: Ref) -> Expr:
        """One for each row. A new row's is drawn from its prior, which needs no moving."""
        before = self.priors[effect.name]
        if any(effect.name in walk for walk in walks(self.model)):  # which is refused where it would have to move
            return effect
        after = before._replace(value=Literal(before.span, (), 0.0)).mapped(self._in_rows)
        if effect.name in self.pooled:
            return spread(self._standing_in(after._replace(value=effect), effect.dims[1:], ()), effect.dims)
        is_changed = [self._is_open(each) and len(each.dims) == len(set(each.dims)) for each in before.inputs]
        if not (self.same_units and any(is_changed)):
            return effect
        return self.editor.named(effect.shown, moved(effect, before.mapped(self._as_fitted), after, is_changed))

    def _as_fitted(self, expr: Expr) -> Expr:
        def pinned(part: Expr) -> Expr | None:
            if part.is_data and ROWS in part.dims:
                return Computed(part.span, part.dims, "fitted", self.bound.value(part), kind=part.kind)
            if isinstance(part, Ref) and part.name not in self.priors and ROWS in part.dims:
                definition = self.model.definition(part)
                return self._once(
                    (part.name, "fitted"), lambda: self.editor.named(part.shown, self._as_fitted(definition))
                )
            return None if ROWS in part.dims else part

        return substitute(expr, pinned)

    def _gathered(self, base: Expr, codes: Mapping[int, Expr], at: At) -> Expr:
        """`base` at these codes of its axes, and at `at` along what is left. Codes vary by row or not at all."""
        by_row = {axis: code for axis, code in codes.items() if code.dims == (ROWS,)}
        if len(set(base.dims)) == len(base.dims) and all(axis in by_row or not codes[axis].dims for axis in codes):
            for opened in [list(by_row), *([axis] for axis in by_row if len(by_row) > 1)]:
                try:
                    value = self._at(base, {**at, **{base.dims[axis]: codes[axis] for axis in opened}})
                except _Entangled:
                    continue
                left = {base.dims[axis]: code for axis, code in codes.items() if axis not in opened}
                return _indexed(value, left)
        if at:
            raise _Entangled
        dims = (ROWS, *(dim for axis, dim in enumerate(base.dims) if axis not in codes))
        value = Gather(base.span, dims, tuple(codes), operands=(base, *codes.values()), kind=base.kind)
        return self._unmoved(value, base, {base.dims[axis]: code for axis, code in by_row.items()})

    def _unmoved(self, value: Expr, source: Expr, at: At) -> Expr:
        """A value that cannot follow its columns, and so refuses rows in which they are not as fitted."""
        for read in self._behind(source):
            changed = (
                [ref for ref in references(read.operands[:1]) if ref.name in self.changed]
                if isinstance(read, PerLevel)
                else []
            )
            if isinstance(read, PerLevel) and changed:
                message = (
                    f"this ties the levels to each other, so it cannot follow '{changed[0].shown}' from row to row"
                )
                refusal = SpecError(message, source.span, "write that column's term in the linear model instead.")
                if read.dims[0] not in at:
                    raise refusal
                function = Function("unmoved", tuple(map(Argument, "xab")), "", partial(_if_equal, refusal))
                value = Apply(value.span, value.dims, function, operands=(value, read.operands[0], _indexed(read, at)))
        return value

    def _at(self, expr: Expr, at: At) -> Expr:
        """The expression without the dimensions of `at`. It has the rows first, unless it is the same in all."""
        at = {dim: at[dim] for dim in expr.dims if dim in at}
        if not at:
            return expr
        key = expr.name if isinstance(expr, Ref) else expr
        return self._once(
            (key, *(f"{dim!r} {signature(code)}" for dim, code in at.items())), lambda: self._step(expr, at)
        )

    def _step(self, expr: Expr, at: At) -> Expr:
        left = tuple(dim for dim in expr.dims if dim not in at)
        if len(set(expr.dims)) < len(expr.dims):
            raise _Entangled
        if isinstance(expr, PerLevel):
            return self._own_cells(expr, at)
        if isinstance(expr, Ref) and expr.name in self.priors:
            return self._effect(expr, at, left)
        try:
            return self._operation(expr, at, left)
        except _Entangled:
            return self._unmoved(_indexed(expr, at), expr, at)

    def _operation(self, expr: Expr, at: At, left: Dims) -> Expr:
        match expr:
            case Ref():
                return self.editor.named(expr.shown, self._at(self.model.definition(expr), at))
            case Broadcast():
                value = self._at(expr.operands[0], at)
                return spread(value, (ROWS,) * (ROWS in value.dims) + left)
            case Gather(operands=(base, *codes)):
                own = (self._at(code, at) for code in codes)
                return self._gathered(
                    base, dict(zip(expr.axes, own, strict=True)), at if set(at) & set(base.dims) else {}
                )
            case Apply() if is_call(expr, "t"):
                return self._at(expr.operands[0], at)
            case Apply(operands=(first, second)) if len(expr.dims) == 2 and len(left) == 1:
                if is_call(expr, "diag_pre_multiply") and expr.dims[1] in at:
                    value = self._at(second, at)
                    return formula("a * b", a=spread(first, value.dims), b=value)
                if is_call(expr, "%*%") and first.dims[1] not in at:
                    levels, matrix = (first, second) if expr.dims[0] in at else (second, formula("t(x)", x=first))
                    value = self._at(levels, at)
                    return Apply(expr.span, (*value.dims[:-1], *left), _TIMES, operands=(value, matrix))
        if not _is_levelwise(expr, at):
            raise _Entangled
        parts = [self._at(each, at) for each in expr.operands]
        if not any(ROWS in part.dims for part in parts):
            return replace(expr, dims=left, operands=tuple(parts))
        pairs = zip(expr.operands, parts, strict=True)
        is_stack = isinstance(expr, Stack)
        wide = (
            spread(new, (ROWS, *new.dims)) if ROWS not in new.dims and (old is not new or is_stack) else new
            for old, new in pairs
        )
        return replace(expr, dims=(ROWS, *left), operands=tuple(wide))

    def _own_cells(self, expr: PerLevel, at: At) -> Expr:
        cells = expr.operands[0]
        if isinstance(cells, Broadcast) and ROWS not in cells.operands[0].dims:
            return cells.operands[0]
        if list(at) != [expr.dims[0]]:
            raise _Entangled
        if signature(expr.operands[1]) != signature(at[expr.dims[0]]):
            return _indexed(expr, at)  # another column names this level, and the row says nothing of its values
        if self.same_units and cells.dims == (ROWS,) and is_missing(self.bound.value(cells)).any():
            return formula("ifelse(is.na(x), own, x)", x=cells, own=_indexed(expr, at))
        return cells

    def _effect(self, effect: Ref, at: At, left: Dims) -> Expr:
        prior, fitted = self.priors[effect.name], _indexed(effect, at)
        if not self._is_open(effect):
            return fitted
        is_joint = not set(at) <= set(prior.dims)
        if is_joint and effect.name in self.pooled and len(at) > 1:
            raise _Entangled  # its other dimension is opened alone
        if is_joint:
            mean = location(prior)
            if mean is None or not self._is_open(mean):
                return fitted
            return formula(
                "x + (new - old)", x=fitted, new=spread(self._at(mean, at), fitted.dims), old=_indexed(mean, at)
            )
        after = prior._replace(value=Literal(prior.span, (), 0.0)).mapped(lambda each: self._at(each, at))
        if effect.name in self.pooled:
            return self._standing_in(after._replace(value=effect), left, at.values())
        if effect.name in (each.name for each in self.model.hidden):  # a level keeps its category
            return fitted
        before = prior.mapped(lambda each: _indexed(each, at))
        return self.editor.named(effect.shown, moved(fitted, before, after, list(map(self._is_open, prior.inputs))))

    def _standing_in(self, prior: Factor, left: Dims, codes: Collection[Expr]) -> Expr:
        assert self.stand_in
        self.indexes += codes
        self.replaced[prior.name] = None
        value = self.stand_in(prior, left)
        return self.editor.named(prior.shown, spread(value, (ROWS,) * (ROWS in value.dims) + left))

    def _is_open(self, expr: Expr) -> bool:
        """Whether it can differ from what was fitted."""
        return any(
            source in self.changed or source in self.pooled or (self.opens_all and isinstance(source, PerLevel))
            for source in self._behind(expr)
        )

    def _behind(self, expr: Expr) -> Collection[Expr | str]:
        """The effects and columns that each element depends on, also through priors, and its reads by level.

        A single number sums up the levels as fitted, and a matrix between them belongs to a process.
        """
        key = expr.name if isinstance(expr, Ref) else expr
        if key not in self._sources:
            self._sources[key] = {}  # a custom density names its own variate
            own: list[Expr | str] = [key] if isinstance(expr, Ref | PerLevel) else []
            parts = expr.operands
            if isinstance(expr, PerLevel):
                own, parts = (own, parts[:1]) if references(parts[:1]) else ([], ())
            elif isinstance(expr, Ref):
                node = self.model.nodes[expr.name]
                is_imputed = self.model.is_made(expr.name, "imputed")
                parts = (
                    () if is_imputed else self.priors[expr.name].inputs if isinstance(node, Parameter) else (node.expr,)
                )
            if expr.dims and len(set(expr.dims)) == len(expr.dims):
                self._sources[key] = dict.fromkeys(itertools.chain(own, *map(self._behind, parts)))
        return self._sources[key]

    def _once(self, key: tuple[Expr | str, ...], make: Callable[[], Expr]) -> Expr:
        if key not in self._done:
            self._done[key] = make()
        return self._done[key]


def _is_levelwise(expr: Expr, at: At) -> bool:
    """Whether this step takes each level by itself."""
    if isinstance(expr, Apply) and not expr.function.plain:
        pairs = zip(expr.function.arguments, expr.operands, strict=True)
        whole = [each.dims[len(each.dims) - len(argument.core) :] for argument, each in pairs]
        return not set(at) & set().union(*whole, expr.dims[len(expr.dims) - len(expr.function.core) :])
    return isinstance(expr, Codes) or (isinstance(expr, Stack) and expr.dims[-1] not in at)


def _indexed(value: Expr, at: At) -> Expr:
    """Plain indexing along those of its dimensions that have codes."""
    codes = {axis: at[dim] for axis, dim in enumerate(value.dims) if dim in at}
    if not codes:
        return value
    if ROWS in value.dims and (code := codes[1]).dims:
        return Apply(value.span, (ROWS,), _PICK, operands=(value, code))
    rows = (ROWS,) * (ROWS in value.dims or any(code.dims for code in codes.values()))
    dims = (*rows, *(dim for dim in value.dims if dim not in at and dim != ROWS))
    return Gather(value.span, dims, tuple(codes), operands=(value, *codes.values()), kind=value.kind)
