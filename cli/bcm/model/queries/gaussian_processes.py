"""Finding a model's Gaussian processes, checking their distances, and their covariance at any points."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bcm.language.source import SpecError
from bcm.model.binding.bound import Bound
from bcm.model.evaluation.evaluate import Evaluator
from bcm.model.evaluation.operations import operate
from bcm.model.functions.kernels import COVARIANCES, DISTANCE, require_few_points
from bcm.model.functions.record import Refusal
from bcm.model.graph.editor import changed
from bcm.model.graph.expressions import Apply, Broadcast, Dim, Expr, PerLevel, Ref, is_call
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Factor
from bcm.model.graph.notation import written
from bcm.numerics.arrays import Array


class Process(NamedTuple):
    line: Factor
    mean: Expr
    covariance: Expr
    distances: tuple[Apply, ...]
    """Empty if the covariance cannot be had from coordinates, as when the distances are a given matrix."""

    @property
    def dim(self) -> Dim:
        return self.line.value.dims[0]

    @property
    def coordinates(self) -> list[Expr]:
        return [each for distance in self.distances for each in distance.operands]


def processes(model: Model) -> dict[str, Process]:
    """By the name of the parameter or the outcome."""
    found = {}
    for line in model.factors:
        if line.distribution.over_levels and len(line.value.dims) == 1 and is_spatial(model, line.arguments[-1]):
            mean, spread = line.arguments
            covariance = spread if line.distribution.arguments[-1].name == "Sigma" else factorised(model, spread)
            leaves = list(_leaves(model, covariance or spread))
            distances = [leaf for leaf in leaves if is_call(leaf, DISTANCE.name)]
            is_known = covariance and len(distances) == len(leaves)
            found[line.name] = Process(
                line, mean, covariance or spread, tuple(dict.fromkeys(distances if is_known else ()))
            )
    return found


def is_spatial(model: Model, expr: Expr) -> bool:
    return any(is_call(part, DISTANCE.name, *COVARIANCES) for part in model.reach([expr]))


def factorised(model: Model, root: Expr) -> Expr | None:
    """The matrix of which `root` is written as the Cholesky factor."""
    source = model.definition(root)
    return source.operands[0] if is_call(source, "cholesky_decompose") else None


def with_distances_by_level(model: Model) -> Model:
    """Distances between levels come from the levels' coordinates, without those between all rows being made."""

    def pushed(expr: Expr) -> Expr | None:
        if not (isinstance(expr, PerLevel) and len(expr.dims) == 2 and expr.dims[0] == expr.dims[1]):
            return None
        levels, codes = expr.dims[0], expr.operands[1]

        def by_level(part: Expr) -> Expr:
            source = model.definition(part)
            if isinstance(source, Broadcast) or (len(part.dims) == 2 and isinstance(source, Apply)):
                return replace(source, dims=(levels,) * len(part.dims), operands=tuple(map(by_level, source.operands)))
            if len(part.dims) == 2:
                raise SpecError(f"'{part.span.text}' has a value for each pair of rows, not of levels", part.span)
            return PerLevel(part.span, (levels,), operands=(part, codes)) if part.dims else part

        return by_level(expr.operands[0])

    return changed(model, pushed)


def check_distances(bound: Bound) -> None:
    model = bound.model
    for call in model.reach(model.inputs):
        if not is_call(call, *COVARIANCES) or not call.operands[0].is_data:
            continue
        given, *_, delta = call.operands
        try:
            require_few_points(bound.size(given.dims[0]))
        except Refusal as refusal:
            raise SpecError(str(refusal), call.span) from None
        distances, dim = bound.value(given), given.dims[0]
        rules = [
            (np.diag(np.diag(distances) != 0), "is not 0 from {} to itself", "a point is at distance 0 from itself."),
            (~np.isclose(distances, distances.T), "is not the same from {} to {} as back", "it must be symmetric."),
        ]
        if delta.is_data and not bound.value(delta):
            hint = "two points in one place make the covariance singular. Give delta a small value, such as 0.01."
            rules.append((np.triu(distances == 0, 1), "is 0 from {} to {}", hint))
        for broken, words, hint in rules:
            if broken.any():
                labels = bound.labels(dim)
                pair = [
                    f"row {labels[at]}" if dim.kind == "rows" else repr(labels[at]) for at in np.argwhere(broken)[0]
                ]
                raise SpecError(f"{written(given)} {words.format(*pair)}", given.span, hint)


def covariance_between(
    model: Model, process: Process, first: Array, second: Array, same: Array | bool
) -> Callable[[Evaluator], Array]:
    """The covariance, at given draws, of points whose first axis is the coordinates and whose others broadcast.

    `same` marks the pairs that are one point, and so share the nugget.
    """
    fixed: dict[Expr, Array] = {}
    for at, distance in enumerate(process.distances):
        own = range(at * len(distance.operands), (at + 1) * len(distance.operands))
        fixed[distance] = np.sqrt(sum((first[axis] - second[axis]) ** 2 for axis in own))[..., None]

    def value(expr: Expr, evaluate: Evaluator) -> Array:
        source = model.definition(expr)
        if source in fixed or not source.dims:
            return fixed[source] if source.dims else evaluate(expr)
        assert isinstance(source, Apply)
        operands = [value(operand, evaluate) for operand in source.operands]
        if kernel := COVARIANCES.get(source.function.name):
            distances, etasq, reach, delta = operands
            result = etasq * kernel.correlation(distances, reach)
            return result if same is False else result + np.asarray(same)[..., None] * delta
        result = operate(source, operands, evaluate.size)
        if source.is_data:
            fixed[source] = result
        return result

    return lambda evaluate: value(process.covariance, evaluate)


def _leaves(model: Model, expr: Expr) -> Iterator[Expr]:
    """The matrices that a covariance is made of cell by cell."""
    source = model.definition(expr)
    is_cellwise = isinstance(source, Apply) and not any(argument.core for argument in source.function.arguments)
    if source.dims and not isinstance(source, Ref) and (is_cellwise or is_call(source, *COVARIANCES)):
        for operand in source.operands:
            yield from _leaves(model, operand)
    elif source.dims:
        yield source
