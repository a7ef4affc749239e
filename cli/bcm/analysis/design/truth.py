"""The parameters that a study is simulated from: those that are given, and the rest from a fit or the prior."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from bcm.errors import InputError, counted, did_you_mean, listing
from bcm.language.source import SpecError
from bcm.model.arguments import Domain, has_structure
from bcm.model.binding.bound import Bound
from bcm.model.evaluation.elements import element_names
from bcm.model.evaluation.evaluate import Draws, Evaluator
from bcm.model.evaluation.simulate import complete_draws
from bcm.model.graph.expressions import ROWS, Apply, Expr, Ref, is_call
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Deterministic, Parameter
from bcm.model.queries.components import by_position
from bcm.model.queries.hierarchy import pooled_priors, scaled_by_hand
from bcm.numerics.arrays import Array

_POSITIVE = ("simplex", "positive_ordered")
_NO_SCALE = 1e-100
_MOST_TRIES = 200
"""Chosen: how often the rest of a structure is drawn again, until it agrees with the elements that are given."""


class Truth(NamedTuple):
    """As plain values, which a worker can be sent."""

    given: dict[str, float]
    """By the names of parameters' elements, and by a parameter's own where one value is for all, new ones too."""
    derived: dict[str, tuple[str, list[float]]]
    """For what is computed from parameters: the one of those that is solved for, and its own values."""

    def drawn(self, bound: Bound, fitted: Mapping[str, float], rng: np.random.Generator) -> Draws:
        """One value of each parameter. `fitted` holds elements as `given` does, and gives way to that."""
        known, model = {**fitted, **self.given}, bound.model
        if not self.derived:
            return _completed(bound, known, rng)
        solved = (element_names(bound, parameter) for parameter, _ in self.derived.values())
        draws = _completed(bound, known | {x: float(at) for names in solved for at, x in enumerate(names)}, rng)
        for name, (unknown, wanted) in self.derived.items():
            draws[unknown] = _solved(bound, draws, name, unknown, wanted)
        for name in model.parameters_of(*map(model.ref, self.derived)):
            known |= zip(element_names(bound, name), draws[name].ravel().tolist(), strict=True)
        return _completed(bound, known, rng)  # again, since the priors of the rest may read those that were solved for


def read_truth(bound: Bound, values: Mapping[str, Array]) -> Truth:
    """A whole vector takes one value for all its elements, or one for each."""
    values = {by_position(bound, name): numbers for name, numbers in values.items()}
    model, cells, truth = bound.model, dict(_cells(bound)), Truth({}, {})
    computed = [name for name, node in model.nodes.items() if isinstance(node, Deterministic) and len(node.dims) < 2]
    parts = {name: element_names(bound, name) for name in computed if ROWS not in model.nodes[name].dims}
    others = {model.shown(name): own for name, own in parts.items()} | {x: [x] for own in parts.values() for x in own}
    wanted = dict[str, float]()
    for name, numbers in sorted(values.items(), key=lambda pair: "[" in pair[0]):
        if not (own := cells.get(name) or others.get(name)):
            names = [each for each in cells | others if "[" in name or "[" not in each]
            raise InputError(f"--true names '{name}', which is no parameter", did_you_mean(name, names, "parameters"))
        if len(numbers) not in (1, len(own)):
            raise InputError(f"'{name}' has {counted(len(own), 'element')}, and --true gives {len(numbers)}")
        own = [*own, name] if len(numbers) == 1 and name in cells and name in model.priors else own
        (truth.given if name in cells else wanted).update(zip(own, np.resize(numbers, len(own)).tolist(), strict=True))
    for name, own in parts.items():
        if wanted.keys() & own:
            if lacking := [each for each in own if each not in wanted]:
                raise InputError(f"'{model.shown(name)}' can be given only whole", f"give {listing(lacking)} too.")
            truth.derived[name] = _to_solve_for(bound, name, truth), [wanted[each] for each in own]
    return truth


def _to_solve_for(bound: Bound, name: str, truth: Truth) -> str:
    """The only parameter behind it that is not given, or else the only one that is simply added, as an intercept is."""
    model, taken = bound.model, {parameter for parameter, _ in truth.derived.values()}
    own = [each for each in model.parameters if each.name in model.parameters_of(model.ref(name))]
    free = [x for x in own if x.name not in taken and not truth.given.keys() >= set(element_names(bound, x.name))]
    free = [each for each in free if len(free) == 1 or each.name in _added(model, model.ref(name))]
    if len(free) != 1 or free[0].dims != model.nodes[name].dims or free[0].lower or free[0].upper:
        message = f"'{model.shown(name)}' is computed from {listing([each.shown for each in own])}"
        raise InputError(message, "give those instead, or beside it all of them but an intercept.")
    return free[0].name


def _added(model: Model, expr: Expr) -> list[str]:
    if is_call(expr := model.definition(expr), "+", "-"):
        return [name for each in expr.operands[: 2 if is_call(expr, "+") else 1] for name in _added(model, each)]
    return [expr.name] if isinstance(expr, Ref) else []


def of_the_population(model: Model) -> list[str]:
    """The parameters that a new study shares with the fitted one. Its groups and rows have new effects."""
    pooled = {*(prior.name for prior in pooled_priors(model)), *scaled_by_hand(model)}
    own = (each for each in model.parameters if ROWS not in each.dims and not model.is_made(each.name, "imputed"))
    return [each.name for each in own if each.name not in pooled or all(dim.kind != "levels" for dim in each.dims)]


def _cells(bound: Bound) -> Iterator[tuple[str, list[str]]]:
    """Each name that tables give to parameters' elements, with those elements. `sd_x = tau[2]` is one."""
    model, names, marks = bound.model, list[str](), {}
    for parameter in model.parameters:
        own, shape = element_names(bound, parameter.name), bound.shape(parameter.dims)
        marks[parameter.name] = np.sqrt(2.5 + len(names) + np.arange(len(own))).reshape(*shape, 1)
        names += own
    element_of = {float(np.sqrt(2.5 + at)): name for at, name in enumerate(names)}
    evaluate = Evaluator(bound, marks)
    for name, node in model.nodes.items():
        steps = model.varying([model.ref(name)])
        if name in marks or (isinstance(node, Deterministic) and not any(isinstance(each, Apply) for each in steps)):
            elements = [element_of.get(mark, "") for mark in evaluate(model.ref(name)).ravel().tolist()]
            if all(elements) and (name in marks or ROWS not in node.dims):
                yield model.shown(name), elements
                yield from zip(element_names(bound, name), ([each] for each in elements), strict=True)


def _completed(bound: Bound, known: Mapping[str, float], rng: np.random.Generator) -> dict[str, Array]:
    draws = dict[str, Array]()
    for parameter in bound.model.parameters:
        if parameter.name not in draws:
            draws |= _next(bound, parameter, draws, known, rng)
    return draws


def _from_prior(bound: Bound, parameter: Parameter, draws: Draws, rng: np.random.Generator) -> Draws:
    """No family takes a scale of 0, so the effects that do not vary are drawn at one that makes no difference."""
    scales = {x.name for x in bound.model.parameters if x.lower and x.name in draws}
    given = {name: np.where(x == 0, _NO_SCALE, x) if name in scales else x for name, x in draws.items()}
    drawn = complete_draws(bound, given, rng, 1, [parameter.name])
    has_none = any((draws[name] == 0).any() for name in scales)
    return {name: x * (np.abs(x) > has_none * np.sqrt(_NO_SCALE)) for name, x in drawn.items() if name not in draws}


def _next(
    bound: Bound, parameter: Parameter, draws: Draws, known: Mapping[str, float], rng: np.random.Generator
) -> Draws:
    names = element_names(bound, parameter.name)
    values = np.array([known.get(name, known.get(parameter.name, np.nan)) for name in names]).reshape(
        *bound.shape(parameter.dims), 1
    )
    if parameter.structure == "corr_matrix":
        values = np.where(np.isnan(values), values.swapaxes(-2, -3), values)
        values[..., range(values.shape[-2]), range(values.shape[-2]), :] = 1
    gaps, prior = np.isnan(values), bound.model.priors[parameter.name]
    if gaps.any() and not prior.distribution.proper:
        hint = f"give it with --true {names[int(gaps.argmax())]}=..., or take it from a fit with --from-fit."
        raise SpecError(f"'{parameter.shown}' has a prior that cannot be drawn from", prior.span, hint)
    if gaps.all():
        return _from_prior(bound, parameter, draws, rng)
    for _ in range(_MOST_TRIES if gaps.any() else 1):
        rest = _from_prior(bound, parameter, draws, rng)[parameter.name] if gaps.any() else values
        if _is_allowed(bound, parameter, {**draws, parameter.name: (whole := np.where(gaps, rest, values))}):
            return {parameter.name: whole}
    kind = (parameter.structure or "").replace("_", " ") or "bounds"
    hint = "give all its elements." if gaps.any() and parameter.structure else ""
    raise SpecError(f"the true '{parameter.shown}' is outside what its {kind} allows", parameter.span, hint)


def _is_allowed(bound: Bound, parameter: Parameter, draws: Draws) -> bool:
    """A scale of 0 is, for effects that do not vary."""
    evaluate, values = Evaluator(bound, draws), draws[parameter.name]
    lower = evaluate(parameter.lower) if parameter.lower else 0 if parameter.structure in _POSITIVE else -np.inf
    is_inside = (values >= lower) & (values <= (evaluate(parameter.upper) if parameter.upper else np.inf))
    return bool(is_inside.all() and np.all(has_structure(Domain("", structure=parameter.structure), values)))


def _solved(bound: Bound, draws: Draws, name: str, parameter: str, wanted: list[float]) -> Array:
    """Element by element."""

    def at(values: Array) -> Array:
        return Evaluator(bound, {**draws, parameter: values})(bound.model.ref(name))

    start, target = draws[parameter], np.reshape(wanted, draws[parameter].shape)
    slope = at(start + 1) - at(start)
    if not (slope.all() and np.allclose(at(found := start + (target - at(start)) / slope), target)):
        shown = bound.model.shown
        raise InputError(f"'{shown(name)}' is not linear in '{shown(parameter)}'", "give that instead.")
    return np.asarray(found)
