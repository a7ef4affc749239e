"""What the data say of each value of an outcome that may be censored."""

import numpy as np

from bcm.analysis.prediction.variant import with_bound
from bcm.inference.posterior import Fit
from bcm.model.binding.bound import Bound
from bcm.model.evaluation.density import log_terms
from bcm.model.evaluation.evaluate import Evaluator
from bcm.model.graph.editor import Editor
from bcm.model.graph.expressions import ROWS
from bcm.model.graph.nodes import Factor
from bcm.numerics.arrays import Array
from bcm.numerics.survival import Lifetimes


def is_censored(lines: list[Factor]) -> bool:
    return any(line.at_least or line.at_most for line in lines)


def censoring_signs(bound: Bound, lines: list[Factor]) -> Array:
    """For each cell 1 where the true value is the observed one or more, -1 where it is that or less, or else 0."""
    found = np.zeros(bound.shape(lines[0].dims or lines[0].value.dims))
    for line in lines:
        for sign, condition in ((1, line.at_least), (-1, line.at_most)):
            found += sign * (bound.holds(condition) & bound.holds(line.where)) if condition else 0
    return found.ravel()


def upper_ends(bound: Bound, lines: list[Factor]) -> Array:
    """The most that a cell which is censored on the right can be."""
    found = np.full(bound.shape(lines[0].dims or lines[0].value.dims), np.inf)
    for line in lines:
        if line.up_to:
            found = np.where(bound.holds(line.within) & bound.holds(line.where), bound.value(line.up_to), found)
    return found.ravel()


def lifetimes(bound: Bound, lines: list[Factor], observed: Array, weights: Array | None = None) -> Lifetimes:
    """Of each cell. A truncation from below is a late entry."""
    signs, first = censoring_signs(bound, lines), lines[0]
    entry = np.full(bound.shape(first.dims), -np.inf)
    for line in lines:
        if line.lower and line.lower.is_data:
            entry = np.where(bound.holds(line.where), bound.value(line.lower) - line.distribution.discrete, entry)
    may_be_equal = first.distribution.discrete and not first.is_strict
    low = np.select([signs < 0, signs > 0], [-np.inf, observed - may_be_equal], observed)
    high = np.where(signs > 0, upper_ends(bound, lines), observed)
    low = np.where((signs > 0) & (low == high), np.nextafter(low, -np.inf), low)
    return Lifetimes(low, high, entry.ravel(), np.ones(len(low)) if weights is None else weights)


def with_censoring_stated(fit: Fit) -> Fit:
    """A `custom` line whose terms are a tail of its outcome's other line is that line's censoring, written by hand."""
    bound = fit.bound
    if bound.before_imputing or fit.is_prior:
        return fit
    for custom in (line for line in bound.model.likelihoods if not line.distribution.proper and line.where):
        others = [line for line in bound.model.likelihoods if line.name == custom.name and line is not custom]
        if len(others) != 1 or not others[0].distribution.tail or others[0].dims != (ROWS,):
            continue
        (line,), few = others, Evaluator(bound, {name: values[..., -3:] for name, values in fit.draws.items()})
        for side in ("at_least", "at_most"):
            stated = line._replace(where=None, **{side: custom.where})  # type: ignore[arg-type]
            if np.allclose(log_terms(stated, few), log_terms(line, few) + log_terms(custom, few)):
                editor = Editor(bound.model)
                editor.replace_factor(line, stated)
                editor.replace_factor(custom)
                return with_censoring_stated(with_bound(fit, bound.with_model(editor.finished())))
    return fit
