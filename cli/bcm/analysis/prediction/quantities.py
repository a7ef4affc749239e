"""What `link`, `sim` and `contrast` each compute from a fit."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bcm.errors import InputError, did_you_mean
from bcm.language.source import SpecError
from bcm.model.binding.bound import Bound
from bcm.model.binding.data_checks import check_arguments
from bcm.model.binding.imputation import whole_line
from bcm.model.evaluation.batches import in_batches
from bcm.model.evaluation.elements import shown_elements
from bcm.model.evaluation.evaluate import Evaluator
from bcm.model.evaluation.simulate import draw_factor
from bcm.model.graph.expressions import ROWS, Codes, Dim, Dims, Expr, Gather, PerLevel, Ref, Stack
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Deterministic, Factor
from bcm.model.graph.notation import written
from bcm.model.queries.predictors import Predictors
from bcm.model.queries.series import conditioning
from bcm.numerics.arrays import Array

Draw = Callable[[Evaluator, np.random.Generator], Array]


class Quantity(NamedTuple):
    name: str
    dims: Dims
    needs: tuple[Expr, ...]
    values: Draw
    """As (*dims, draw)."""
    parts: tuple[str, ...] = ()
    """Whole names for the elements of the last dimension, in place of `name[label]`."""
    check: Callable[[Bound], None] = lambda _: None
    """Refuses rows at which it cannot be computed."""

    def names(self, bound: Bound) -> list[str]:
        """One for each of its elements within a row."""
        within = self.dims[self.dims[:1] == (ROWS,) :]
        return list(self.parts) or shown_elements(bound, self.name.replace("`", ""), within)


@dataclass(frozen=True)
class Value:
    """The values of a quantity that is just an expression."""

    expr: Expr

    def __call__(self, block: Evaluator, _: np.random.Generator) -> Array:
        return block(self.expr)


def of_expression(name: str, expr: Expr) -> Quantity:
    return Quantity(name, expr.dims, (expr,), Value(expr))


def linear_models(model: Model, chosen: Collection[str] = ()) -> list[Quantity]:
    """The named values that vary by row, and the likelihoods' unnamed arguments that do."""
    named = [node for node in model.nodes.values() if isinstance(node, Deterministic) and not node.origin]
    frozen = model.companions("frozen")
    thawed = {before: name for name, before in frozen.items()}
    named.sort(key=lambda node: node.span.start)
    outcomes = {factor.name for factor in model.likelihoods}
    named = [node for node in named if node.name in chosen or node.name not in frozen]
    found = [
        of_expression(node.name, model.ref(node.name))
        for node in named
        if node.name in chosen or (node.dims[:1] == (ROWS,) and ROWS not in node.dims[1:] and node.name not in outcomes)
    ]
    predictors = {thawed.get(name, name) for f in model.likelihoods for name in Predictors(model, f.inputs).relevant}
    for factor in outcome_factors(model):
        if factor.name in predictors and not chosen and len(outcomes - predictors) > 0:
            continue
        pairs = [(a, e) for a, e in zip(factor.distribution.arguments, factor.arguments, strict=True) if not e.is_data]
        inline = [(a, e) for a, e in pairs if _is_unnamed_by_row(model, e)]
        if factor.distribution.variate.core and factor.value.dims == (ROWS,):
            pairs = pairs[:-1]  # a covariance between the rows is no linear model
        if pairs and not any(ROWS in expr.dims for _, expr in pairs):
            location = factor.arguments[(factor.distribution.location_scale or (0,))[0]]
            inline = [(a, e) for a, e in pairs if e is location] or pairs[:1]
        for argument, expr in inline:
            name = expr.name if isinstance(expr, Ref) else argument.name
            if not isinstance(expr, Ref) and (len(outcomes) > 1 or name in model.nodes):
                name = f"{name} of {factor.shown}"
            found.append(of_expression(name, expr))
    if not model.likelihoods:
        found += [of_expression(node.name, model.ref(node.name)) for node in named if node.name in model.reported]
    return _only(list({quantity.name: quantity for quantity in found}.values()), chosen, "linear models")


def _is_unnamed_by_row(model: Model, expr: Expr) -> bool:
    is_linear_model = isinstance(expr, Ref) and isinstance(model.nodes[expr.name], Deterministic)
    return expr.dims[:1] == (ROWS,) and ROWS not in expr.dims[1:] and not is_linear_model and expr.kind != "logical"


def outcomes(bound: Bound, count: int, chosen: Collection[str] = (), drawn: Collection[str] = ()) -> list[Quantity]:
    """Those of the `drawn` lines are already in the graph."""
    lines: dict[str, list[Factor]] = {}
    for factor in outcome_factors(bound.model):
        lines.setdefault(factor.name, []).append(factor)
    found = [_outcome(bound, factors, count, name in drawn) for name, factors in lines.items()]
    return _only(found, chosen, "outcomes")


def outcome_factors(model: Model) -> list[Factor]:
    """In a model without data, the outcomes are the parameters on which nothing depends."""
    parents = model.parameters_of(*(expr for factor in model.factors for expr in factor.inputs))
    return [_by_row(whole_line(model, factor)) for factor in model.likelihoods] or [
        factor for factor in model.factors if factor.name not in parents
    ]


def outcome_lines(model: Model, name: str) -> list[Factor]:
    return [factor for factor in outcome_factors(model) if factor.shown == name]


def category_labels(bound: Bound, line: Factor) -> list[str]:
    if isinstance(line.value, Codes):
        return bound.labels(line.value.among)
    count = bound.size(line.arguments[-1].dims[-1]) + line.distribution.ordered
    return [str(code) for code in range(1, count + 1)]


def _level_codes(line: Factor) -> Expr | None:
    """The `g` of `x[g] ~`."""
    value = line.value.operands[0] if isinstance(line.value, Codes) else line.value
    return value.operands[1] if isinstance(value, PerLevel) else None


def _by_row(line: Factor) -> Factor:
    """A line for each level is predicted at each row's level, measured or not."""
    if (codes := _level_codes(line)) is None:
        return line

    def spread(expr: Expr) -> Expr:
        if expr.dims[:1] != line.value.dims[:1]:
            return expr
        dims = (*codes.dims, *expr.dims[1:])
        if isinstance(expr, Codes):
            return replace(expr, dims=dims, operands=(spread(expr.operands[0]),))
        return Gather(expr.span, dims, (0,), operands=(expr, codes), kind=expr.kind)

    is_where_measured = line.where and written(line.where) == f"!is.na({written(line.value)})"
    return line._replace(where=None if is_where_measured else line.where).mapped(spread)


def _outcome(bound: Bound, factors: list[Factor], count: int, is_drawn: bool) -> Quantity:
    first = factors[0]
    name, value = first.shown, first.value
    needs = tuple(expr for factor in factors for expr in (*factor.inputs, *filter(None, [factor.where])))
    draw: Draw = partial(draw_outcome, factors, count)
    if is_drawn:
        draw, needs = (lambda block, _: block(value)), (value,)
    elif value.dims == (ROWS,) and not first.dims:
        draw = _drawn_whole(first, count)
    own_lines = (line for line in bound.model.likelihoods if line.name == first.name)
    if levels := next(filter(None, map(_level_codes, own_lines)), None):
        draw, needs = _shared_within_levels(draw, levels), (*needs, levels)

    def check(rows: Bound) -> None:
        for factor in () if is_drawn else factors:
            if factor.where and first.name in Predictors(rows.model, [factor.where]).relevant:
                raise SpecError(
                    f"'{name}' cannot be simulated, since its own value chooses the line", factor.where.span
                )
            check_arguments(rows, factor)

    if first.distribution.outcomes:
        # Categories have no mean, so each gets a row: whether it is the one drawn.
        categories: Dim = first.arguments[-1].dims[-1]
        labels = category_labels(bound, first)
        codes = np.arange(1, len(labels) + 1)[:, None]

        def is_chosen(block: Evaluator, rng: np.random.Generator) -> Array:
            drawn = draw(block, rng)[..., None, :]
            return np.where(np.isnan(drawn), np.nan, drawn == codes)

        parts = tuple(f"{name}[{label}]" for label in labels)
        return Quantity(name, (*value.dims, categories), needs, is_chosen, parts, check)
    parts = tuple(map(written, value.operands)) if isinstance(value, Stack) else ()
    return Quantity(name, value.dims, needs, draw, parts, check)


def _drawn_whole(factor: Factor, count: int) -> Draw:
    """An outcome that is one draw over all rows is made at the first block, and handed out from there."""
    kept: list[Array] = []

    def draw(block: Evaluator, rng: np.random.Generator) -> Array:
        if not getattr(block.rows, "start", 0):
            batches = in_batches(block.bound, block.draws, factor.inputs, count)
            parts = [draw_factor(factor, Evaluator(block.bound, part), rng, at.stop - at.start) for at, part in batches]
            kept[:] = [np.concatenate(parts, axis=-1)]
        return kept[0][block.rows]

    return draw


def _shared_within_levels(draw: Draw, codes: Expr) -> Draw:
    """The rows of a level all get what was drawn for the first of them."""
    kept: dict[float, Array] = {}

    def shared(block: Evaluator, rng: np.random.Generator) -> Array:
        if not getattr(block.rows, "start", 0):
            kept.clear()
        pairs = zip(block(codes)[:, 0].tolist(), draw(block, rng), strict=True)
        return np.array([kept.setdefault(code, values.copy()) for code, values in pairs])

    return shared


def draw_outcome(factors: list[Factor], count: int, block: Evaluator, rng: np.random.Generator) -> Array:
    drawn: Array = np.full((), np.nan)
    for factor in factors:
        if (has_past := conditioning(factor)) and factor.dims == (ROWS,):
            rows, values = np.flatnonzero(block(has_past)), np.full((*block.shape(factor.value.dims), count), np.nan)
            values[rows] = draw_factor(factor, block.at(rows), rng, count)
        else:
            values = draw_factor(factor, block, rng, count)
        if factor.where:
            core_axes = [-1 - at for at in range(len(factor.distribution.variate.core))]
            values = np.where(np.expand_dims(block(factor.where) != 0, core_axes), values, drawn)
        drawn = values
    return drawn


def _only(found: list[Quantity], chosen: Collection[str], kind: str) -> list[Quantity]:
    names = [quantity.name for quantity in found]
    for name in chosen:
        if name not in names:
            raise InputError(f"'{name}' is not among the {kind}", did_you_mean(name, names, kind))
    if not found:
        raise InputError(f"this model has no {kind}")
    return [quantity for quantity in found if not chosen or quantity.name in chosen]
