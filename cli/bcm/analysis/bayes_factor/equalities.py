"""The model in which some parameters are fixed, or tied to others.

A parameter that is solved for loses its prior, and every other line stays as it is written.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bcm.analysis.bayes_factor.collapse import collapse, trial_draws
from bcm.analysis.bayes_factor.linear import Element, Linear, linear_forms
from bcm.analysis.bayes_factor.statements import Relation
from bcm.analysis.bayes_factor.surgery import Surgery
from bcm.errors import listing
from bcm.language.source import Span, SpecError
from bcm.model.arguments import REAL
from bcm.model.binding.bound import Bound
from bcm.model.binding.levels import number_text
from bcm.model.evaluation.density import log_density
from bcm.model.evaluation.evaluate import Evaluator
from bcm.model.evaluation.structures import unstructured
from bcm.model.graph.nodes import Factor, Parameter
from bcm.model.queries.dependence import Lineage, references

_CORRELATIONS = "corr_matrix"


class Solution(NamedTuple):
    values: dict[Element, Linear]
    """In terms of the elements that stay free."""
    span: Span


def solve(bound: Bound, equalities: Sequence[Relation]) -> Solution:
    """Gaussian elimination, for the first element written on which no other one's prior depends."""
    surgery, values = Surgery(bound), dict[Element, Linear]()
    forms, lineage = linear_forms(bound, equalities), Lineage(bound.model, bound.model.priors.values())
    for form, equality in zip(forms, equalities, strict=True):
        if form is None or not form.terms:
            names = sorted(map(bound.model.shown, bound.model.parameters_of(*map(bound.model.ref, equality[:2]))))
            hint = f"it is computed from {listing(names)}. Fix one of those, or write the null as a second spec."
            problem = "this is not a sum of parameters times numbers" if form is None else "this fixes no parameter"
            raise SpecError(problem, equality.span, hint if form is None else "")
    stated = [(form, each.span) for form, each in zip(forms, equalities, strict=True) if form]
    involved = {element.parameter: span for form, span in stated for element in form.terms}
    built_in = [(form, span) for name, span in involved.items() for form in _built_in(bound, surgery.parameter(name))]
    for form, span in stated + built_in:
        for element in [element for element in form.terms if element in values]:
            form = form.given(element, values[element])
        if not form.terms:
            if abs(form.constant) > 1e-9:  # chosen to be well beyond rounding
                raise SpecError(
                    "no values of the parameters can satisfy this", span, "is it at odds with another part?"
                )
            continue
        above = lineage.ancestors(parent for element in form.terms for parent in lineage.parents[element.parameter])
        pivot = next(element for element in form.terms if element.parameter not in above)
        value = form.solved_for(pivot)
        values = {element: old.given(pivot, value) for element, old in values.items()} | {pivot: value}
    for name, span in involved.items():
        _require_whole_structure(bound, surgery.parameter(name), values, span)
    return Solution(values, equalities[0].span)


def _built_in(bound: Bound, parameter: Parameter) -> Iterator[Linear]:
    """The equalities that a structure always satisfies."""
    name, size = parameter.name, bound.size(parameter.core[0]) if parameter.core else 1
    if parameter.structure == "simplex":
        for first in range(0, math.prod(bound.shape(parameter.dims)), size):
            yield Linear(-1, {Element(name, first + cell): 1 for cell in range(size)})
    if parameter.structure == _CORRELATIONS:
        for row, column in itertools.combinations_with_replacement(range(size), 2):
            above, below = Element(name, row * size + column), Element(name, column * size + row)
            yield Linear(-1, {above: 1}) if above == below else Linear(0, {above: 1, below: -1})


def _require_whole_structure(bound: Bound, parameter: Parameter, values: dict[Element, Linear], span: Span) -> None:
    if not parameter.structure:
        return
    shape, name = bound.shape(parameter.dims), parameter.shown
    cells = [values.get(Element(parameter.name, cell)) for cell in range(math.prod(shape))]
    if not all(cell and not cell.terms for cell in cells):
        hint = "fix all of it, or write the null as a second spec, which says what prior the rest then has."
        raise SpecError(f"'{name}' is one {parameter.structure}, so it cannot be fixed in part", span, hint)
    fixed = np.array([cell.constant for cell in cells if cell]).reshape(*shape, 1)
    with np.errstate(all="ignore"):
        free = unstructured(parameter.structure, fixed)
    if (fixed < 0).any() if parameter.structure == "simplex" else not np.isfinite(free).all():
        raise SpecError(f"this is outside the support of '{name}', which is a {parameter.structure}", span)


class Imposed(NamedTuple):
    bound: Bound
    remarks: list[str]
    """On what the equalities mean for the other parameters."""
    lost: list[Factor]
    """The priors of what was solved for, as lines of data."""
    surgery: Surgery


def impose(bound: Bound, solution: Solution, keep: Sequence[str] = ()) -> Imposed:
    surgery = Surgery(bound)
    free = list(dict.fromkeys(element for value in solution.values.values() for element in value.terms))
    structures = dict.fromkeys(e.parameter for e in solution.values if surgery.parameter(e.parameter).structure)
    lost = [bound.model.priors[name] for name in structures]
    # A free element is used before the vector that holds it is whole, so it needs a node of its own.
    names = surgery.separate([*solution.values, *(e for e in free if surgery.is_separable(e.parameter))])
    sources = {element: surgery.remainder(element.parameter) for element in free} | names
    limits = [(surgery.label(element), surgery.parameter(names[element])) for element in solution.values]
    for element, value in solution.values.items():
        lost += filter(None, [surgery.model.priors.get(names[element])])
        surgery.define(names[element], surgery.expression(value, sources, names[element]))
    bounds = references(end for _, p in limits for end in (p.lower, p.upper) if end)
    checked = [*(p.name for _, p in limits), *(ref.name for ref in bounds)]
    _require_support(surgery.finish(checked, likelihoods=[]), limits, solution.span)
    changed, collapsed = collapse(surgery.finish(keep), keep)
    _require_density(changed, solution.span)
    remarks = [f"keeping the prior of {listing([surgery.label(element) for element in free])}"] if free else []
    if collapsed:
        remarks.append(f"which leaves {listing(collapsed)} no spread")
    return Imposed(changed, remarks, [prior._replace(observed=True) for prior in lost], surgery)


def _require_support(bound: Bound, limits: list[tuple[str, Parameter]], span: Span) -> None:
    evaluate = Evaluator(bound, trial_draws(bound))
    for label, parameter in limits:
        ref = bound.model.ref(parameter.name)
        for limit, sign, word in ((parameter.lower, -1, "below"), (parameter.upper, 1, "above")):
            if limit is None:
                continue
            beyond = sign * (evaluate(ref) - evaluate(limit)) > 0
            if beyond.any() if limit.is_data else beyond.all():
                edge = number_text(float(evaluate(limit)[0])) if limit.is_data else f"its bound, {limit.span.text}"
                hint = "if two parameters are set equal, put the one with the narrower range on the right."
                message = f"this is outside the support of {label}, which is never {word} {edge}"
                raise SpecError(message, span, "" if ref.is_data else hint)


def _require_density(bound: Bound, span: Span) -> None:
    draws = trial_draws(bound)
    evaluate = Evaluator(bound, draws)
    for factor in bound.model.factors:
        place = f"line {factor.span.line}, {factor.span.text}"
        for argument, expr in zip(factor.distribution.arguments, factor.arguments, strict=True):
            if expr.is_data and argument.domain != REAL and not argument.domain.holds(evaluate(expr)).all():
                message = f"this is outside the support: '{argument.name}' must be {argument.domain.words} in {place}"
                raise SpecError(message, span)
        is_settled = all(expr.is_data for expr in factor.expressions)
        if is_settled and not np.isfinite(log_density(bound, draws, [factor])).any():
            raise SpecError(f"this makes the data impossible under {place}", span, "they refute it outright.")
