"""Evaluating expressions at draws of the parameters, a block of rows at a time."""

import math
from collections.abc import Callable, Iterator, Mapping

import numpy as np

from bcm.model.binding.bound import Bound
from bcm.model.evaluation.operations import operate
from bcm.model.evaluation.some_levels import at_elements, by_parts, gathered, many_levels
from bcm.model.evaluation.stepping import solved
from bcm.model.evaluation.sums import Sum, as_matrix_product
from bcm.model.graph.expressions import ROWS, Apply, Codes, Dim, Dims, Expr, Gather, Ref
from bcm.model.graph.lags import Recursion
from bcm.model.graph.nodes import Deterministic, Parameter
from bcm.model.graph.systems import Solution
from bcm.model.queries.dependence import mixes_rows
from bcm.numerics.arrays import Array
from bcm.numerics.deferred import Deferred, deferred

Draws = Mapping[str, Array]
"""Each parameter as (*dims, draw)."""

BLOCK_CELLS = 2**17
"""Rows times draws: small enough to stay in the processor's cache."""
_SOLVED_CELLS = 2**22  # a chosen budget: 32 MB for each state


class Evaluator:
    """Values over all rows, each computed once."""

    rows: slice | Array = slice(None)

    def __init__(self, bound: Bound, draws: Draws, fresh: Mapping[str, "Fresh"] | None = None) -> None:
        """`fresh` says how to draw the per-row parameters that `draws` lacks."""
        self.bound = bound
        self.draws = draws
        self.fresh = fresh or {}
        self._drawn: dict[str, Array] = {}
        self._values: dict[Expr, Array] = {}
        self._coefficients: dict[Expr, Array] = {}
        self._solved: dict[Solution, tuple[range, Array]] = {}

    @property
    def draw_count(self) -> int:
        # Draws that are made on demand come last, and need not be made for this.
        return next((count for values in self.draws.values() if (count := values.shape[-1]) > 1), 1)

    def __call__(self, expr: Expr) -> Array:
        if expr not in self._values:
            self._values[expr] = self._compute(expr)
        return self._values[expr]

    def unmade(self, expr: Expr) -> Array:
        """The value, but a parameter whose draws are deferred is left so, for a part to be taken."""
        draws = self.draws.get(expr.name) if isinstance(expr, Ref) and expr.name not in self.fresh else None
        return draws if isinstance(draws, Deferred) else self(expr)

    def by_element(self, expr: Expr) -> Array:
        """As (element, draw). A large value by level is deferred."""
        if not (dim := self._many_levels(expr)):
            values = self(expr)
            return values.reshape(-1, values.shape[-1])

        def make(at: Array, draws: slice) -> Array:
            evaluate = self
            if draws != slice(None):
                needed = self.bound.model.parameters_of(expr)
                evaluate = Evaluator(self.bound, {name: self.draws[name][..., draws] for name in needed})
            return at_elements(self.bound, evaluate.unmade, expr, dim, at)

        return deferred((math.prod(self.shape(expr.dims)), self.draw_count), 0, make)

    def size(self, dim: Dim) -> int:
        return self.bound.size(dim)

    def shape(self, dims: Dims) -> tuple[int, ...]:
        return tuple(self.size(dim) for dim in dims)

    def blocks(self, dims: Dims, cells: int = BLOCK_CELLS) -> Iterator["Evaluator"]:
        """Evaluators that together cover a value with these dimensions."""
        if dims[:1] != (ROWS,) or ROWS in dims[1:]:
            yield self
            return
        count, *others = self.shape(dims)
        step = max(1, cells // (self.draw_count * max(others, default=1)))
        for start in range(0, count, step):
            yield _Block(self, slice(start, min(start + step, count)))

    def extended(self, draws: Draws) -> "Evaluator":
        """With more parameters, keeping what has been computed without them."""
        wider = Evaluator(self.bound, {**self.draws, **draws}, self.fresh)
        wider._values = dict(self._values)
        return wider

    def at(self, rows: slice | Array, given: Mapping[str, Array] | None = None) -> "Evaluator":
        """Over some rows, at which the `given` names have other values."""
        return _Block(self, rows, given)

    def solved_ahead(self, solution: Solution, rows: range) -> Array:
        """At these rows. A solver sets out from the initial time, so it is run once for many blocks."""
        held, states = self._solved.get(solution, (range(0), np.empty(0)))
        if not held.start <= rows.start < rows.stop <= held.stop:
            held = range(rows.start, min(self.size(ROWS), rows.stop + _SOLVED_CELLS // self.draw_count))
            block = self.at(slice(held.start, held.stop))
            states = operate(solution, list(map(block, solution.operands)), block.size)
            self._solved[solution] = held, states
        return states[rows.start - held.start : rows.stop - held.start]

    def coefficients(self, expr: Expr, terms: Sum) -> Array:
        """Those of a sum's columns, with their signs, as (column, draw). All blocks share them."""
        if expr not in self._coefficients:
            signed = (slope.sign * self(slope.coefficient) for slope in terms.slopes)
            self._coefficients[expr] = np.array(np.broadcast_arrays(*signed), float)
        return self._coefficients[expr]

    def _compute(self, expr: Expr) -> Array:
        if expr.is_data:
            return self.bound.value(expr)[..., None]
        if isinstance(expr, Ref):
            node = self.bound.model.nodes[expr.name]
            return self(node.expr) if isinstance(node, Deterministic) else self._parameter(expr.name)
        if isinstance(expr, Codes):
            return self.bound.encode(expr, self(expr.operands[0]))[0]
        if isinstance(expr, Recursion):
            return solved(self, expr)
        if isinstance(expr, Gather):
            base, *codes = expr.operands
            if base.dims == (ROWS,) and codes[0].dims and codes[0].is_data and not isinstance(self, _Block):
                return self.at(self(codes[0])[:, 0].astype(np.intp) - 1)(base)
        if isinstance(expr, Apply) and (dim := self._many_levels(expr)):
            return by_parts(self.bound, self.unmade, expr, dim, self.draw_count)
        return operate(expr, [self(operand) for operand in expr.operands], self.size)

    def _many_levels(self, expr: Expr) -> Dim | None:
        is_by_level = expr.dims and ROWS not in expr.dims
        return many_levels(self.bound, expr, self.draws, self.draw_count) if is_by_level else None

    def _parameter(self, name: str) -> Array:
        if name not in self.fresh:
            return np.asarray(self.draws[name])
        if name not in self._drawn:
            self._drawn[name] = self.fresh[name](self)
        return self._drawn[name]


Fresh = Callable[[Evaluator], Array]


def _is_arithmetic(expr: Expr) -> bool:
    return isinstance(expr, Apply) and expr.function.name in ("+", "-", "*")


class _Block(Evaluator):
    """Values whose first dimension is the rows, over some of them. All else comes from the whole."""

    def __init__(self, whole: Evaluator, rows: slice | Array, given: Mapping[str, Array] | None = None) -> None:
        super().__init__(whole.bound, whole.draws, whole.fresh)
        self.whole = whole
        self.rows = rows
        self.given = given or {}

    def unmade(self, expr: Expr) -> Array:
        return self(expr)

    def size(self, dim: Dim) -> int:
        if dim != ROWS:
            return self.whole.size(dim)
        return self.rows.stop - self.rows.start if isinstance(self.rows, slice) else len(self.rows)

    def _compute(self, expr: Expr) -> Array:
        if isinstance(expr, Ref) and expr.name in self.given:
            return self.given[expr.name]
        if expr.dims[:1] != (ROWS,):
            return self.whole(expr)
        if expr.is_data or self._is_fitted(expr) or mixes_rows(expr):
            return self.whole.unmade(expr)[self.rows]
        if isinstance(expr, Solution) and isinstance(self.rows, slice) and not (self.given or self.fresh):
            return self.whole.solved_ahead(expr, range(self.whole.size(ROWS))[self.rows])
        if isinstance(expr, Gather) and (dim := self.whole._many_levels(base := expr.operands[0])):
            codes = expr.operands[1:]
            if base.dims.index(dim) in expr.axes and all(each.is_data for each in codes):
                return gathered(self.bound, self.whole.unmade, expr, dim, list(map(self, codes)))
        if not _is_arithmetic(expr):
            return super()._compute(expr)
        if not self.given and (terms := as_matrix_product(expr)):
            return self._summed(terms, self.whole.coefficients(expr, terms))
        return operate(expr, [self._step(each) for each in expr.operands], self.size)

    def _step(self, expr: Expr) -> Array:
        """Keeping each partial sum of a long linear model would push the block out of the cache."""
        return self._compute(expr) if _is_arithmetic(expr) else self(expr)

    @np.errstate(all="ignore")
    def _summed(self, terms: Sum, coefficients: Array) -> Array:
        columns = np.hstack([self.whole(slope.column)[self.rows] for slope in terms.slopes])
        total = columns @ coefficients
        for sign, term in terms.rest:
            value = self._step(term)
            in_place = total if value.shape[-1] <= total.shape[-1] else None
            total = (np.add if sign > 0 else np.subtract)(total, value, out=in_place)
        return total

    def _is_fitted(self, expr: Expr) -> bool:
        """Whether it is a parameter that is not drawn afresh."""
        return (
            isinstance(expr, Ref)
            and expr.name not in self.fresh
            and isinstance(self.bound.model.nodes[expr.name], Parameter)
        )
