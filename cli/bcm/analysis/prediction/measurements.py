"""A new row's own unknowns, given what that row has observed of them."""

import math
from collections.abc import Collection, Iterator, Sequence
from functools import partial

import numpy as np

from bcm.analysis.prediction.integrating import Varied, varying_with
from bcm.analysis.prediction.places import from_normal
from bcm.errors import InputError
from bcm.language.source import SpecError
from bcm.model.arguments import Argument
from bcm.model.binding.bound import Bound
from bcm.model.binding.drawn import sources_of
from bcm.model.binding.new_rows import NewRows
from bcm.model.distributions.continuous import NORMAL
from bcm.model.evaluation.density import log_terms
from bcm.model.evaluation.evaluate import Evaluator
from bcm.model.functions.record import Function
from bcm.model.graph.building import spread
from bcm.model.graph.editor import Editor
from bcm.model.graph.expressions import ROWS, Apply, Dims, Expr, Literal, Ref, signature
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Factor
from bcm.model.queries.dependence import Lineage
from bcm.numerics.arrays import Array
from bcm.numerics.quadrature import LogDensity, peak_of

_STEPS = 30
"""Of independence Metropolis. If even a third of the steps are taken, under 1e-5 of the chains never move."""
_DEGREES, _WIDENING = 4, 1.2
"""Of the Student-t proposals, chosen to be wider than any posterior under a normal prior is likely to be."""
_EXACT = 1e-4
"""Log weights that agree to this, well above the differences' rounding, show the posterior to be normal."""


def upstream(model: Model, roots: Sequence[Expr]) -> set[str]:
    """The parameters behind the roots, also through priors."""
    return Lineage(model, model.priors.values()).ancestors(model.parameters_of(*roots)) & model.priors.keys()


def measured_by(model: Model, line: Factor) -> set[str]:
    """The effects of rows or levels that the line measures: other lines depend on all that its centre is made of."""
    own = model.parameters_of(*[expr for expr in line.arguments if expr.dims and not expr.is_data][:1])
    if not own <= upstream(model, _other_inputs(model, line)):
        return set()
    return {name for name in own if any(dim.kind in ("rows", "levels") for dim in model.nodes[name].dims)}


def own_unknowns(model: Model, roots: Sequence[Expr]) -> set[str]:
    return {name for name in upstream(model, roots) if model.priors[name].dims[:1] == (ROWS,)}


def observations(model: Model, given: Collection[str], needs: Sequence[Expr]) -> list[Factor]:
    """The lines that are given and tell of the unknowns behind `needs`, but not that of an outcome being predicted."""
    unknowns, found = own_unknowns(model, needs), list[Factor]()
    lines = [line for line in _telling(model, given, needs) if line.dims[:1] == (ROWS,)] if unknowns else []
    for _ in lines:
        found = [line for line in lines if own_unknowns(model, line.inputs) & unknowns]
        unknowns = unknowns.union(*(own_unknowns(model, line.inputs) for line in found))
    return found


def _telling(model: Model, given: Collection[str], needs: Sequence[Expr]) -> Iterator[Factor]:
    """A line is being predicted if the needs are its inputs, or a step towards them and towards no other line's."""
    wanted = {signature(expr) for expr in needs}
    for line in model.likelihoods:
        if sources_of(model, line) & set(given) and not wanted.issuperset(map(signature, line.inputs)):
            if measured_by(model, line):
                is_predicted = bool(wanted & (_steps(model, line.inputs) - _read_elsewhere(model, line)))
            else:
                is_predicted = upstream(model, needs) <= upstream(model, line.inputs)
            if not is_predicted:
                yield line


def _other_inputs(model: Model, line: Factor) -> list[Expr]:
    return [expr for other in model.likelihoods if other.name != line.name for expr in other.inputs]


def _read_elsewhere(model: Model, line: Factor) -> set[str]:
    others = _other_inputs(model, line)
    return _steps(model, [*others, *(expr for name in upstream(model, others) for expr in model.priors[name].inputs)])


def _steps(model: Model, roots: Sequence[Expr]) -> set[str]:
    return {signature(expr) for expr in model.varying(roots) if expr.dims}


def standard_normal(editor: Editor, shown: str, dims: Dims, like: Factor) -> Ref:
    z = editor.add_parameter(shown, dims, like.span)
    arguments = tuple(Literal(like.span, (), value) for value in (0.0, 1.0))
    editor.factors.append(Factor(z.name, z, NORMAL, arguments, like.span, False))
    return z


def with_one_normal(bound: Bound, given: Collection[str], roots: Sequence[Expr]) -> tuple[Bound, str]:
    """With the unknowns that rows have observations of as functions of one standard normal vector, and its name."""
    lines = [line for root in roots for line in observations(bound.model, given, [root])]
    if not (names := own_unknowns(bound.model, [expr for line in lines for expr in line.inputs])):
        return bound, ""
    editor, priors = Editor(bound.model), [prior for name, prior in bound.model.priors.items() if name in names]
    shapes = [bound.shape(prior.value.dims[1:]) for prior in priors]
    ends = np.cumsum([0, *map(math.prod, shapes)]).tolist()
    z = standard_normal(editor, "unknowns", (ROWS, editor.add_dim("unknowns", ends[-1], priors[0].span)), priors[0])
    for prior, shape, start, stop in zip(priors, shapes, ends, ends[1:], strict=False):
        part = Function("part", (Argument("z", core="k"),), "", partial(_part, slice(start, stop), shape))
        value = from_normal(prior, Apply(prior.span, prior.value.dims, part, operands=(z,)))
        editor.define(prior.name, spread(value, prior.value.dims))
    return bound.with_model(editor.finished()), z.name


def _part(elements: slice, shape: tuple[int, ...], z: Array) -> Array:
    return z[:, elements].reshape(len(z), *shape, -1)


def conditioned(name: str, lines: Sequence[Factor], rng: np.random.Generator, count: int, block: Evaluator) -> Array:
    """Draws of the standard normal vector, given the lines' values where they are not missing. One draw is a mode."""
    model = block.bound.model
    varying = varying_with(model, [name], [expr for line in lines for expr in line.inputs])
    rows, size = block.shape(model.nodes[name].dims)

    def log_density(point: Array) -> Array:
        evaluate, total = Varied(block, {name: point.swapaxes(0, 1)}, varying), -(point**2).sum(axis=0) / 2
        for line in lines:
            is_lacking = np.isnan(block(line.value)).reshape(rows, -1).any(axis=1, keepdims=True)
            total = total + np.where(is_lacking, 0, log_terms(line, evaluate).reshape(rows, -1, count).sum(axis=1))
        return np.where(np.isnan(total), -np.inf, total)

    with np.errstate(all="ignore"):
        drawn = _sampled(log_density, (size, rows, count), rng)
        if not np.isfinite(log_density(drawn)).all():
            message = f"no value of a new row's unknowns could be found that gives its '{lines[0].shown}'"
            raise InputError(message, "check that column, or leave it out.")
    return drawn.swapaxes(0, 1)


def _sampled(log_density: LogDensity, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """From the normal curve at the peak, which Metropolis steps correct unless it is exact."""
    peak, root = peak_of(log_density, np.zeros(shape), np.ones(shape))

    def at(steps: Array) -> Array:
        return peak + np.einsum("ij...,j...->i...", root, steps)

    # The search stops within a tenth of a standard deviation, from where one Newton step is exact for a normal.
    nudges = 0.1 * np.eye(shape[0])[..., None, None]
    slope = np.array([(log_density(at(each)) - log_density(at(-each))) / 0.2 for each in nudges])
    peak = at(np.clip(np.nan_to_num(slope), -1, 1))
    if shape[-1] == 1:
        return peak
    steps = rng.standard_normal(shape)
    height = log_density(at(steps))
    if (np.abs(height + (steps**2).sum(axis=0) / 2 - log_density(peak)) < _EXACT).all():
        return at(steps)

    def log_weight(height: Array, steps: Array) -> Array:
        return height + (_DEGREES + shape[0]) / 2 * np.log1p(((steps / _WIDENING) ** 2).sum(axis=0) / _DEGREES)

    weight = log_weight(height, steps)
    for _ in range(_STEPS):
        trial = _WIDENING * rng.standard_normal(shape) / np.sqrt(rng.chisquare(_DEGREES, shape[1:]) / _DEGREES)
        reached = log_weight(log_density(at(trial)), trial)
        is_taken = reached - weight > -rng.standard_exponential(shape[1:])
        steps, weight = np.where(is_taken, trial, steps), np.where(is_taken, reached, weight)
    return at(steps)


def require_unmeasured(rows: NewRows, given: Collection[str], needs: Sequence[Expr]) -> None:
    """A new level's effect is drawn from its prior, which would ignore a measurement of it."""
    model = rows.model
    for line in _telling(model, given, needs) if rows.new_levels else ():
        effects = measured_by(model, line) & upstream(model, needs)
        is_new = any(dim in rows.new_levels for name in effects for dim in model.nodes[name].dims)
        if is_new:
            message = (
                f"'{line.shown}' measures a level that is new, and bcm conditions only on what a row has of its own"
            )
            raise SpecError(message, line.span, "refit with that level's rows, or leave the column out.")
