"""The Gaussian effects of one index, and how they are read from a predictor's chains."""

import copy
from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np

from bcm.model.binding.bound import Bound
from bcm.model.checker.formula import formula
from bcm.model.graph.building import picked, times
from bcm.model.graph.expressions import ROWS, Broadcast, Computed, Expr, Literal, is_call
from bcm.model.graph.notation import written
from bcm.model.integration.loadings import Loading, StandardVector, Unsuited, by_source
from bcm.model.multilevel.hyperparameters import Dependence, Hyperparameters
from bcm.model.queries.linear_form import Chain, Step
from bcm.numerics.arrays import Array
from bcm.numerics.special import LOG_ROOT_TWO_PI

MOST_COLUMNS = 300
"""A chosen budget for a smooth, whose design is dense."""


class _Entry(NamedTuple):
    """What one column's effects take from one standard normal vector."""

    column: int
    source: int
    scale: Expr


class Term:
    """Row i gains `values[i] @ effects[codes[i]]`, and each level's effects are `root @ z` for standard normal z.

    A smooth is a single level, with a column for each function of its basis.
    """

    def __init__(self, hyper: Hyperparameters, loadings: list[Loading]) -> None:
        bound, first = hyper.bound, loadings[0]
        self.bound, self.sources = bound, list(dict.fromkeys(each.source for each in loadings))
        self.names = list(dict.fromkeys(source.name for source in self.sources))
        self.is_smooth = first.matrix is not None
        count, size = bound.size(ROWS), bound.size(first.source.dim)
        self.levels = 1 if self.is_smooth else size
        self.codes = np.zeros(count, np.intp) if first.codes is None else first.codes
        columns: list[Array] = []
        self.entries = []
        for each in loadings:
            column = _values(bound, each)
            at = next((at for at, other in enumerate(columns) if np.array_equal(column, other)), len(columns))
            columns[at : at + 1] = [column]
            self.entries.append(_Entry(at, self.sources.index(each.source), each.scale or _one(bound, each.source)))
        self.is_square = len(columns) == len(self.sources)
        self.values = np.asfortranarray(np.hstack(columns))
        self._dependence = Dependence(hyper, bound, [entry.scale for entry in self.entries])
        self.hyper = self._dependence.positions

    def at_rows(self, rows: Array) -> "Term":
        chosen = copy.copy(self)
        chosen.codes, chosen.values = self.codes[rows], np.asfortranarray(self.values[rows])
        return chosen

    def root(self, hyper: Array) -> Array:
        """As (draw, K, K)."""
        evaluate, size = self._dependence.at(hyper), len(self.sources)
        root = np.zeros((len(hyper), size, size))
        for column, source, scale in self.entries:
            root[:, column, source] += evaluate(scale)
        return root * np.eye(self.values.shape[1]) if self.is_smooth else root

    def by_row(self, effects: Array) -> Array:
        if self.is_smooth:
            return effects[:, 0] @ self.values.T
        parts = (effects[..., k].take(self.codes, axis=1) * column for k, column in enumerate(self.values.T))
        return reduce(np.add, parts)

    def standardised(self, hyper: Array, effects: Array) -> Array:
        return effects @ np.linalg.inv(self.root(hyper)).mT

    def log_prior(self, hyper: Array, effects: Array) -> Array:
        squares = np.sum(self.standardised(hyper, effects) ** 2, axis=(1, 2))
        log_root = np.linalg.slogdet(self.root(hyper))[1]
        return -squares / 2 - self.levels * (log_root + self.values.shape[1] * LOG_ROOT_TWO_PI)

    def put(self, standard: Array, draws: dict[str, Array]) -> None:
        """Enters standardised effects among named draws."""
        for at, source in enumerate(self.sources):
            if source.name not in draws:
                dims = self.bound.model.nodes[source.name].dims
                draws[source.name] = np.empty((*self.bound.shape(dims), len(standard)))
            draws[source.name][source.part] = (standard[:, 0] if self.is_smooth else standard[..., at]).T


def terms_from(hyper: Hyperparameters, chains: list[Chain]) -> list[Term]:
    """One for each index, unless two of its effects multiply the same column."""
    bound, indexes = hyper.bound, list[list[Loading]]()
    sources = by_source(bound, [_with_scales_apart(bound, chain) for chain in chains])
    for source, loadings in sources.items():
        _require_plain(bound, source, loadings, used=sum(other.name == source.name for other in sources))
        if same := next((each for each in indexes if _is_same_index(bound, each[0], loadings[0])), None):
            same += loadings
        else:
            indexes.append(list(loadings))
    terms = []
    for loadings in indexes:
        own = [Term(hyper, loadings)]
        if not own[0].is_square:
            own = [Term(hyper, [each for each in loadings if each.source.name == name]) for name in own[0].names]
        terms += own
    for term in terms:
        if not term.is_square or term.values.shape[1] > MOST_COLUMNS:
            raise Unsuited(f"'{bound.model.shown(term.names[0])}' does not have one effect for each of a few columns")
    return terms


def _require_plain(bound: Bound, source: StandardVector, loadings: list[Loading], used: int) -> None:
    parameter, first = bound.model.nodes[source.name], loadings[0]
    if source.axis is not None and used != bound.size(parameter.dims[source.axis]):
        raise Unsuited(f"a part of '{parameter.shown}' is not in the linear model")
    if any(each.root for each in loadings):
        raise Unsuited(f"the levels of '{parameter.shown}' are correlated")
    if first.matrix is not None and source.axis is not None:
        raise Unsuited(f"'{parameter.shown}' is a matrix of weights")
    if not all(_is_same_index(bound, first, each) for each in loadings[1:]):
        raise Unsuited(f"'{parameter.shown}' is used under several indexes")


def _with_scales_apart(bound: Bound, chain: Chain) -> Chain:
    """The data first, and then the single numbers that depend on parameters."""
    steps, numbers = list[Step](), list[Step]()
    for step in chain.steps:
        for each in [Step("scale", by) for by in _separated(bound, step.by)] if step.kind == "scale" else [step]:
            if each.by.dims and not each.by.is_data:
                raise Unsuited(f"{written(each.by)} is not one scale for all the effects that it multiplies")
            (steps if each.by.dims else numbers).append(each)
    if all(step.kind == "scale" for step in steps):  # an effect for each row
        rows = Computed(chain.unknown.span, (ROWS,), "row", np.arange(1, bound.size(ROWS) + 1))
        steps.insert(0, Step("gather", rows))
    return chain._replace(steps=(*_scaled_after_gathering(steps), *numbers))


def _scaled_after_gathering(steps: list[Step]) -> Iterator[Step]:
    """A level's known scale becomes that of each of its rows."""
    waiting = None
    for step in steps:
        if step.kind == "scale":
            waiting = times(waiting, step.by)
            continue
        if waiting and step.kind == "product":
            raise Unsuited(f"{written(waiting)} scales the weights of a basis")
        waiting = waiting and picked(waiting, step.by)
        yield step
    if waiting:
        yield Step("scale", waiting)


def _separated(bound: Bound, expr: Expr) -> list[Expr]:
    """Factors whose product it is."""
    source = bound.model.definition(expr)
    if isinstance(source, Broadcast):
        return _separated(bound, source.operands[0])
    if expr.is_data or not expr.dims or not is_call(source, "*", "/"):
        return [expr]
    first, second = (_separated(bound, operand) for operand in source.operands)
    return first + (second if is_call(source, "*") else [formula("1 / x", x=each) for each in second])


def _is_same_index(bound: Bound, first: Loading, second: Loading) -> bool:
    if first.matrix is not None or second.matrix is not None:
        return first.source == second.source and first.matrix is second.matrix
    same_levels = bound.size(first.source.dim) == bound.size(second.source.dim)
    return same_levels and np.array_equal(first.codes, second.codes)  # type: ignore[arg-type]


def _values(bound: Bound, loading: Loading) -> Array:
    known = np.ones(bound.size(ROWS)) if loading.known is None else loading.known
    return known[:, None] * (1 if loading.matrix is None else loading.matrix)


def _one(bound: Bound, source: StandardVector) -> Expr:
    return Literal(bound.model.nodes[source.name].span, (), 1.0)
