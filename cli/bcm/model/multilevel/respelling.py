"""Edits that leave the joint distribution as it is, and give a linear model the spelling that is read as a form."""

import math

import numpy as np

from bcm.model.binding.bound import Bound
from bcm.model.binding.draft import Draft
from bcm.model.checker.formula import formula
from bcm.model.graph.building import computed, picked
from bcm.model.graph.expressions import ROWS, Expr, Gather, Origin, Ref, is_call, substitute
from bcm.model.graph.nodes import Parameter
from bcm.model.queries.linear_form import linear_groups


def respelt(bound: Bound) -> Bound:
    draft = Draft(bound)
    for factor in bound.model.likelihoods:
        arguments = tuple(_with_exposure_as_offset(bound, each) for each in factor.arguments)
        draft.replace_factor(factor, factor._replace(arguments=arguments))
    draft.substitute(lambda expr: _choice_as_sum(bound, expr))
    for parameter in bound.model.parameters:
        _flatten(draft, parameter)
    return draft.rebound()


def _with_exposure_as_offset(bound: Bound, argument: Expr) -> Expr:
    """`t * exp(eta)` is `exp(eta + log(t))`."""
    if not is_call(source := bound.model.definition(argument), "*"):
        return argument
    rate, exposure = sorted(map(bound.model.definition, source.operands), key=lambda each: each.is_data)
    if exposure.is_data and is_call(rate, "exp") and (bound.value(exposure) > 0).all():
        return formula("exp(eta + log(t))", eta=rate.operands[0], t=exposure)
    return argument


def _choice_as_sum(bound: Bound, expr: Expr) -> Expr | None:
    """`ifelse(d, u[g], 0)` is `d * u[g]`, if each branch is a finite number where it is not chosen."""
    if not (is_call(expr, "ifelse") and expr.dims == (ROWS,) and expr.operands[0].is_data and not expr.is_data):
        return None
    reached = bound.model.reach([expr], stop=lambda each: each.is_data)
    if not all(each.kind != "text" and np.isfinite(bound.value(each)).all() for each in reached if each.is_data):
        return None
    steps = (each for each in bound.model.varying([expr]) if not isinstance(each, Ref))
    if any(is_call(step, "/") or not linear_groups(step) for step in steps):
        return None
    test, yes, no = (substitute(each, lambda part: _choice_as_sum(bound, part)) for each in expr.operands)
    return formula("(test != 0) * yes + (test == 0) * no", test=test, yes=yes, no=no)


def _flatten(draft: Draft, matrix: Parameter) -> None:
    """`a[g, h]`, with one prior for all its cells, is a vector over the pairs of levels."""
    bound, prior = draft.bound, draft.bound.model.priors.get(matrix.name)

    def is_cell(expr: Expr) -> bool:
        if not (isinstance(expr, Gather) and isinstance(base := expr.operands[0], Ref) and base.name == matrix.name):
            return False
        return expr.axes == (0, 1) and all(code.is_data and code.dims == (ROWS,) for code in expr.operands[1:])

    if len(matrix.dims) != 2 or not (prior and matrix.is_free and prior.distribution.proper and prior.is_plain):
        return
    if any(each.dims for each in prior.inputs) or not any(map(is_cell, bound.model.varying(bound.model.inputs))):
        return
    shape = bound.shape(matrix.dims)
    pairs = draft.add_dim("pairs", math.prod(shape), matrix.span)
    flat = draft.add(Origin("added", matrix.shown), Parameter("", (pairs,), matrix.span))
    places = np.arange(1.0, math.prod(shape) + 1).reshape(shape)

    def by_pair(expr: Expr) -> Expr | None:
        if not is_cell(expr):
            return None
        rows, columns = (bound.value(code).astype(np.intp) - 1 for code in expr.operands[1:])
        return picked(flat, computed(prior, "pair", (ROWS,), places[rows, columns]))

    draft.substitute(by_pair)
    draft.define(matrix.name, picked(flat, computed(prior, "pair", matrix.dims, places)), prior.of(flat))
