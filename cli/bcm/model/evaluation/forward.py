"""Drawing parameters one step at a time, each step given what was drawn before."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from bcm.language.source import SpecError
from bcm.model.evaluation.evaluate import Evaluator
from bcm.model.evaluation.stepping import Stepper
from bcm.model.graph.cycles import step_order
from bcm.model.graph.expressions import Dim, Expr
from bcm.model.graph.lags import Lag, Own, Recursion
from bcm.model.graph.nodes import Factor
from bcm.model.queries.dependence import mixes_rows
from bcm.model.queries.series import following
from bcm.numerics.arrays import Array

LARGEST = 1e100
"""A series that explodes is held here, where its square is still a number."""

Draw = Callable[[Factor, Any, np.random.Generator, int], Array]


class Known(NamedTuple):
    """The cells of a parameter that are not to be drawn."""

    values: Array
    """As (*dims, draw), as far as the last of them."""
    cells: Array
    """Whether each cell along the series is one."""


class Forward(NamedTuple):
    whole: Evaluator
    """Of all that is not drawn here."""
    along: Dim
    draw_count: int
    draw: Draw

    @np.errstate(all="ignore")
    def drawn(
        self, names: Sequence[str], rng: np.random.Generator, known: Mapping[str, Known] = {}, start: int = 0
    ) -> dict[str, Array]:
        """The parameters from their priors, at the cells from `start` on."""
        bound, model = self.whole.bound, self.whole.bound.model
        priors = [model.priors[name] for name in step_order(model, model.nodes) if name in names]
        moving = following(model, [expr for prior in priors for expr in prior.inputs], names)
        for expr in moving:
            self._require_steps(expr)
        stepper, found = Stepper(self.whole, self.along, moving, self.draw_count, LARGEST), dict[str, Array]()
        for prior in priors:
            if self.along not in prior.dims:
                raise SpecError(f"'{prior.shown}' cannot be drawn step by step here", prior.span)
            shape = [bound.size(dim) - start * (dim == self.along) for dim in prior.value.dims]
            found[prior.name] = np.empty((*shape, self.draw_count))
            if prior.where and prior.name not in known and not bound.holds(prior.where).all():
                hint = "say what it starts from, as in lag(x, first = 0)."
                raise SpecError(f"the first step of '{prior.shown}' has no prior to draw it from", prior.span, hint)
        for cells in stepper.steps():
            for prior in priors:
                values = stepper.named[prior.name] = self._step(stepper, prior, known.get(prior.name), rng)
                axis, is_kept = prior.value.dims.index(self.along), cells >= start
                found[prior.name].swapaxes(0, axis)[cells[is_kept] - start] = values.swapaxes(0, axis)[is_kept]
        return found

    def _step(self, stepper: Stepper, prior: Factor, known: Known | None, rng: np.random.Generator) -> Array:
        cells, axis = stepper.cells, prior.value.dims.index(self.along)
        is_known = known.cells[cells] if known else np.zeros(len(cells), bool)
        if known and is_known.all():
            return known.values.take(cells, axis)
        values = np.empty((*stepper.shape(prior.value.dims), self.draw_count))
        if known:
            values.swapaxes(0, axis)[is_known] = known.values.swapaxes(0, axis)[cells[is_known]]
        drawn = self.draw(prior, _Part(stepper, ~is_known), rng, self.draw_count)
        values.swapaxes(0, axis)[~is_known] = np.clip(drawn, -LARGEST, LARGEST).swapaxes(0, axis)
        return values

    def _require_steps(self, expr: Expr) -> None:
        is_lag = isinstance(expr, Lag) and expr.along == self.along
        if self.along not in expr.dims or (mixes_rows(expr) and not (is_lag or isinstance(expr, Own | Recursion))):
            hint = "write what it takes from earlier steps with lag(...)."
            raise SpecError("this reads the whole series, so it cannot be drawn step by step", expr.span, hint)


class _Part:
    """Evaluates at some cells of a step."""

    def __init__(self, stepper: Stepper, chosen: Array) -> None:
        self.stepper, self.chosen, self.bound = stepper, chosen, stepper.bound

    def __call__(self, expr: Expr) -> Array:
        values, along = self.stepper(expr), self.stepper.along
        return values.compress(self.chosen, expr.dims.index(along)) if along in expr.dims else values

    def shape(self, dims: Sequence[Dim]) -> tuple[int, ...]:
        return tuple(int(self.chosen.sum()) if dim == self.stepper.along else self.bound.size(dim) for dim in dims)
