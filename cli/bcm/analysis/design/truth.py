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
from bcm.model.graph.expressions import ROWS, Apply
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Deterministic, Parameter
from bcm.model.queries.components import by_position
from bcm.model.queries.hierarchy import pooled_priors, scaled_by_hand
from bcm.numerics.arrays import Array

_POSITIVE = ("simplex", "positive_ordered")
_MOST_TRIES = 200
"""Chosen: how often the rest of a structure is drawn again, until it agrees with the elements that are given."""


class Truth(NamedTuple):
    """As plain values, which a worker can be sent."""

    given: dict[str, float]
    """By the names of parameters' elements."""
    derived: dict[str, tuple[str, float]]
    """For a number that is computed from parameters: the one of those that is solved for, and its own value."""

    def drawn(self, bound: Bound, fitted: Mapping[str, float], rng: np.random.Generator) -> Draws:
        """One value of each parameter. `fitted` holds elements as `given` does, and gives way to that."""
        known, draws = {**fitted, **self.given}, dict[str, Array]()
        solved = {parameter for parameter, _ in self.derived.values()}
        for parameter in bound.model.parameters:
            if parameter.name not in draws:
                draws |= _next(bound, parameter, draws, {**known, **dict.fromkeys(solved, 0.0)}, rng)
        for name, (unknown, wanted) in self.derived.items():
            draws[unknown] = _solved(bound, draws, name, unknown, wanted)
        return draws


def read_truth(bound: Bound, values: Mapping[str, Array]) -> Truth:
    """A whole vector takes one value for all its elements, or one for each."""
    values = {by_position(bound, name): numbers for name, numbers in values.items()}
    cells, truth = dict(_cells(bound)), Truth({}, {})
    shown = {
        bound.model.shown(name): name for name, node in bound.model.nodes.items() if isinstance(node, Deterministic)
    }
    for name, numbers in sorted(values.items(), key=lambda pair: "[" in pair[0]):
        if name in cells and len(numbers) in (1, len(cells[name])):
            truth.given.update(zip(cells[name], np.resize(numbers, len(cells[name])).tolist(), strict=True))
        elif name in cells:
            raise InputError(f"'{name}' has {counted(len(cells[name]), 'element')}, and --true gives {len(numbers)}")
        elif name not in shown or bound.model.nodes[shown[name]].dims or len(numbers) != 1:
            hint = did_you_mean(name, [each for each in cells if "[" in name or "[" not in each], "parameters")
            raise InputError(f"--true names '{name}', which is no parameter", hint)
    for name in [name for name in values if name not in cells]:
        own = [
            each
            for each in bound.model.parameters
            if each.name in bound.model.parameters_of(bound.model.ref(shown[name]))
        ]
        free = [each for each in own if not truth.given.keys() >= set(element_names(bound, each.name))]
        if len(free) != 1 or free[0].dims or not free[0].is_free:
            message = f"'{name}' is computed from {listing([each.shown for each in own])}"
            raise InputError(message, "give those instead, or beside it all of them but an intercept.")
        truth.derived[shown[name]] = free[0].name, float(values[name][0])
    return truth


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


def _next(
    bound: Bound, parameter: Parameter, draws: Draws, known: Mapping[str, float], rng: np.random.Generator
) -> Draws:
    names = element_names(bound, parameter.name)
    values = np.array([known.get(name, np.nan) for name in names]).reshape(*bound.shape(parameter.dims), 1)
    if parameter.structure == "corr_matrix":
        values = np.where(np.isnan(values), values.swapaxes(-2, -3), values)
        values[..., range(values.shape[-2]), range(values.shape[-2]), :] = 1
    gaps, prior = np.isnan(values), bound.model.priors[parameter.name]
    if gaps.any() and not prior.distribution.proper:
        hint = f"give it with --true {names[int(gaps.argmax())]}=..., or take it from a fit with --from-fit."
        raise SpecError(f"'{parameter.shown}' has a prior that cannot be drawn from", prior.span, hint)
    if gaps.all():
        return complete_draws(bound, draws, rng, 1, [parameter.name])
    for _ in range(_MOST_TRIES if gaps.any() else 1):
        rest = complete_draws(bound, draws, rng, 1, [parameter.name])[parameter.name] if gaps.any() else values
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


def _solved(bound: Bound, draws: Draws, name: str, parameter: str, wanted: float) -> Array:
    at_0, at_1, at_2 = Evaluator(bound, {**draws, parameter: np.arange(3.0)})(bound.model.ref(name))
    if at_1 == at_0 or not np.isclose(at_2 - at_1, at_1 - at_0):
        shown = bound.model.shown
        raise InputError(f"'{shown(name)}' is not linear in '{shown(parameter)}'", "give that instead.")
    return np.array([(wanted - at_0) / (at_1 - at_0)])
