"""y = offset + F z + noise, with z standard normal and integrated out: by an N-by-N matrix, or a K-by-K one."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bcm.model.binding.draft import Draft
from bcm.model.checker.formula import formula
from bcm.model.distributions.record import Distribution
from bcm.model.distributions.rewritten import INTEGRATED_EFFECTS, JOINT_NORMAL
from bcm.model.evaluation.evaluate import Evaluator
from bcm.model.graph.building import computed, picked, spread, times, total
from bcm.model.graph.expressions import Dim, Expr, Literal
from bcm.model.graph.nodes import Factor
from bcm.model.integration import algebra
from bcm.model.integration.loadings import Loading, StandardVector, Unsuited
from bcm.model.queries.design import split
from bcm.model.queries.gaussian_processes import factorised
from bcm.numerics.arrays import Array
from bcm.numerics.linear_algebra import multiply, solve_lower, solve_transposed

MOST_DESIGN_CELLS = 20_000_000
"""A chosen budget: 160 MB."""
_PADDING = 1 + 1e-13
"""Of the diagonal blocks, by some 500 roundings. At absurd scales, eliminating one source cancels nearly all of the
next one's block, and what rounding left would be noise with peaks far above the mode, on which optimisers hang."""

Normals = Callable[[Dim], Array]
SourceDraws = dict[StandardVector, Array]
Residual = Callable[[SourceDraws], Array]
"""y less its mean, with the given sources and any others at 0."""


class Line(NamedTuple):
    """A Gaussian likelihood over the cells that it counts."""

    factor: Factor
    value: Expr
    offset: Expr
    sd: Expr


class Form:
    """`factors` take the likelihood's place, and `matrices` are the costly expressions that `draw` evaluates."""

    def __init__(self, draft: Draft, line: Line, loadings: list[Loading]) -> None:
        self.draft, self.bound, self.line, self.loadings = draft, draft.bound, line, loadings
        self.rows, self.count = line.value.dims[0], len(draft.bound.value(line.value))
        self.sources = list(dict.fromkeys(each.source for each in loadings))
        self.factors: list[Factor] = []
        self.matrices: list[Expr] = []

    def draw(self, evaluate: Evaluator, normals: Normals, residual: Residual) -> SourceDraws:
        """The sources, given the data and the parameters that are left."""
        return {}

    def add_factor(self, value: Expr, distribution: Distribution, arguments: tuple[Expr, ...], comment: str) -> None:
        whole = self.line.factor
        self.factors.append(Factor(whole.name, value, distribution, arguments, whole.span, True, comment=comment))

    def of(self, source: StandardVector) -> list[Loading]:
        return [each for each in self.loadings if each.source == source]

    def data(self, name: str, dims: tuple[Dim, ...], values: Array) -> Expr:
        return computed(self.line.factor, name, dims, values)

    def multiplier(self, each: Loading) -> Expr | None:
        return times(each.weight, None if each.known is None else self.data("loading", (self.rows,), each.known))

    def design(self, each: Loading) -> Array:
        size = self.bound.size(each.source.dim)
        if each.matrix is None and self.count * size > MOST_DESIGN_CELLS:
            raise Unsuited(f"its design of {self.count:,} rows by {size:,} effects is too large")
        return each.matrix if each.matrix is not None else (self.codes(each)[:, None] == np.arange(size)) * 1.0

    def codes(self, each: Loading) -> Array:
        return np.arange(self.count) if each.codes is None else each.codes

    def to_source(self, each: Loading, value: Expr) -> Expr:
        """Applies the transpose of the part of a loading that lies before its map."""
        value = algebra.by_rows(each.scale, value)
        return algebra.product(algebra.transposed(each.root), value) if each.root else value


class ByRows(Form):
    """y ~ MVNormal(offset, F F' + noise)."""

    def __init__(self, draft: Draft, line: Line, loadings: list[Loading]) -> None:
        super().__init__(draft, line, loadings)
        shared = total([self._covariance(source) for source in self.sources])
        covariance = self.draft.named("covariance", algebra.plus_diagonal(shared, formula("square(x)", x=line.sd)))
        self.root = algebra.root_of(covariance)
        arguments = (spread(line.offset, (self.rows,)), self.root)
        self.add_factor(line.value, JOINT_NORMAL, arguments, "with the effects integrated out")
        self.matrices = [self.root]
        self.designs = [self.design(each) if each.is_mapped else None for each in loadings]

    def _covariance(self, source: StandardVector) -> Expr:
        own, dim = self.of(source), source.dim
        if root := own[0].root:
            inner = factorised(self.bound.model, root) or algebra.product(root, algebra.transposed(root))
        else:
            inner = self.data("identity", (dim, dim), np.eye(self.bound.size(dim)))
        if len(own) == 1 and not (own[0].is_mapped or own[0].scale):
            return inner
        half = self.draft.named("half", algebra.transposed(total([self._mapped(each, inner) for each in own])))
        return total([self._mapped(each, half) for each in own])

    def _mapped(self, each: Loading, matrix: Expr) -> Expr:
        matrix = algebra.by_rows(each.scale, matrix)
        if each.matrix is not None:
            matrix = algebra.product(self.data("design", (self.rows, each.source.dim), each.matrix), matrix)
        elif each.codes is not None:
            matrix = picked(matrix, self.data("level", (self.rows,), each.codes + 1.0))
        return algebra.by_rows(self.multiplier(each), matrix)

    def draw(self, evaluate: Evaluator, normals: Normals, residual: Residual) -> SourceDraws:
        """Matheron's rule: a draw from the prior, moved by what it fails to explain."""
        drawn, root = {source: normals(source.dim) for source in self.sources}, evaluate(self.root)
        unexplained = residual(drawn) - evaluate(self.line.sd) * normals(self.rows)
        solved = solve_transposed(root, solve_lower(root, unexplained))
        for each, design in zip(self.loadings, self.designs, strict=True):
            pull = solved * (evaluate(weight) if (weight := self.multiplier(each)) else 1)
            pull = (pull if design is None else design.T @ pull) * (evaluate(each.scale) if each.scale else 1)
            drawn[each.source] += multiply(evaluate(each.root).swapaxes(0, 1), pull) if each.root else pull
        return drawn


class ByEffects(Form):
    """With W the noise's precision, I + F'WF = LL' and c = L^-1 F'W(y - offset), the density is the
    likelihood at z = 0 times exp(c'c / 2) / det L.

    L is found one source at a time. Those of the index with most levels go first, since their blocks stay diagonal.
    """

    def __init__(self, draft: Draft, line: Line, loadings: list[Loading]) -> None:
        super().__init__(draft, line, loadings)
        self.loadings = [each._replace(scale=each.scale and self.draft.named("scale", each.scale)) for each in loadings]
        self.sources.sort(key=lambda source: (not is_sparse(self.of(source)), -self.bound.size(source.dim), source.dim))
        if line.sd.dims:
            self.precision, self.overall = self.draft.named("precision", formula("1 / square(x)", x=line.sd)), None
        else:
            self.precision = self.data("ones", (self.rows,), np.ones(self.count))
            self.overall = self.draft.named("precision", formula("1 / square(x)", x=line.sd))
        order, one = self.sources, Literal(line.factor.span, (), 1.0)
        blocks = {(a, b): self._block(a, b) for at, a in enumerate(order) for b in order[at:]}
        shifts = {source: self._shift(source) for source in order}
        self.steps: list[tuple[StandardVector, Expr, Expr, dict[StandardVector, Expr]]] = []
        for at, pivot in enumerate(order):
            root = self.draft.named("L", algebra.root_of(algebra.plus_diagonal(blocks[pivot, pivot], one)))
            shift = self.draft.named("shift", algebra.under(root, shifts[pivot]))
            beside = {}
            for other in order[at + 1 :]:
                block = algebra.dense(blocks[pivot, other]) if len(root.dims) == 2 else blocks[pivot, other]
                beside[other] = self.draft.named("coupling", algebra.under(root, block))
                shifts[other] = formula("a - b", a=shifts[other], b=algebra.crossed(beside[other], shift, False))
                for earlier in beside:
                    taken = algebra.crossed(beside[earlier], beside[other], True)
                    blocks[earlier, other] = algebra.combined("-", blocks[earlier, other], taken)
            self.steps.append((pivot, root, shift, beside))
            comment = "what integrating the effects out adds"
            self.add_factor(shift, INTEGRATED_EFFECTS, (algebra.pivots(root),), comment)
        self.matrices = [root for _, root, _, _ in self.steps]

    def draw(self, evaluate: Evaluator, normals: Normals, residual: Residual) -> SourceDraws:
        drawn: SourceDraws = {}
        for source, root, shift, beside in reversed(self.steps):
            right = evaluate(shift) + normals(source.dim)
            for other, block in beside.items():
                right -= (multiply if len(block.dims) == 2 else np.multiply)(evaluate(block), drawn[other])
            drawn[source] = right / evaluate(root) if len(root.dims) == 1 else solve_transposed(evaluate(root), right)
        return drawn

    def _block(self, first: StandardVector, second: StandardVector) -> Expr:
        parts = []
        for a in self.of(first):
            for b in self.of(second):
                gram = self._gram(a, b)
                gram = algebra.by_columns(b.scale, algebra.dense(gram) if a.root or b.root else gram)
                parts.append(self.to_source(a, algebra.product(gram, b.root) if b.root else gram))
        block, *others = parts
        for other in others:
            block = algebra.combined("+", block, other)
        padding = Literal(self.line.factor.span, (), _PADDING) if first == second and self.sources[1:] else None
        return algebra.by_rows(times(padding, self.overall), block)

    def _shift(self, source: StandardVector) -> Expr:
        pulls = [self.to_source(each, self._projected(each)) for each in self.of(source)]
        return algebra.by_rows(self.overall, total(pulls))

    def _projected(self, each: Loading) -> Expr:
        """Z'W(y - offset). Where the offset is a design times coefficients, no row is needed once this is built."""
        line, weights = self.line, self._weights(each)
        mean = split(self.bound, line.offset)
        if mean.rest or not weights.is_data:
            return self._pulled(each, formula("w * (y - mu)", w=weights, y=line.value, mu=line.offset))
        target = formula("y - known", y=line.value, known=mean.offset) if mean.offset else line.value
        result = self._pulled(each, formula("w * y", w=weights, y=target))
        for term in mean.terms:
            assert term.coefficient
            known = term.weights(self.bound)
            if term.coefficient.dims:
                codes = self.bound.value(term.codes).astype(np.intp) - 1 if term.codes else None
                matrix = self.bound.value(term.matrix) if term.matrix else None
                fixed = Loading(StandardVector("", term.coefficient.dims[0]), codes=codes, matrix=matrix, known=known)
                gram = self._gram(each, fixed)
                part = (algebra.product if len(gram.dims) == 2 else algebra.by_rows)(gram, term.coefficient)
            else:
                column = self.data("x", (self.rows,), known * self.bound.value(weights))
                part = algebra.by_rows(term.coefficient, self._pulled(each, column))
            result = formula("a - b", a=result, b=part)
        return result

    def _weights(self, *loadings: Loading) -> Expr:
        weights: Expr = self.precision
        for each in loadings:
            weights = algebra.by_rows(self.multiplier(each), weights)
        return weights

    def _pulled(self, each: Loading, vector: Expr) -> Expr:
        """Z' times a vector over the rows."""
        dim = each.source.dim
        if not vector.is_data:
            return algebra.product(self.data("design", (dim, self.rows), self.design(each).T), vector)
        values = self.bound.value(vector)
        sums = (
            np.bincount(self.codes(each), values, self.bound.size(dim)) if each.matrix is None else values @ each.matrix
        )
        return self.data("projection", (dim,), sums)

    def _gram(self, a: Loading, b: Loading) -> Expr:
        """Z_a' W Z_b."""
        weights, dims = self._weights(a, b), (a.source.dim, b.source.dim)
        are_indexed = a.matrix is None and b.matrix is None
        if are_indexed and dims[0] == dims[1] and np.array_equal(self.codes(a), self.codes(b)):
            return self._pulled(a, weights)
        if not weights.is_data:
            right = algebra.by_rows(weights, self.data("design", (self.rows, dims[1]), self.design(b)))
            return algebra.product(self.data("design", (dims[0], self.rows), self.design(a).T), right)
        values, shape = self.bound.value(weights), self.bound.shape(dims)
        if shape[0] * shape[1] > MOST_DESIGN_CELLS:
            raise Unsuited(f"crossing {shape[0]:,} effects with {shape[1]:,} takes too much room")
        gram = np.zeros(shape)
        if are_indexed:
            np.add.at(gram, (self.codes(a), self.codes(b)), values)
        elif a.matrix is None or b.matrix is None:
            indexed, matrix, target = (a, b.matrix, gram) if a.matrix is None else (b, a.matrix, gram.T)
            np.add.at(target, self.codes(indexed), values[:, None] * matrix)
        else:
            gram = a.matrix.T @ (b.matrix if (values == 1).all() else values[:, None] * b.matrix)
        return self.data("gram", dims, gram)


def is_sparse(loadings: list[Loading]) -> bool:
    """Whether the loadings of one source tie each row to a single one of its elements."""
    first = loadings[0]
    return all(not e.root and e.matrix is None and np.array_equal(e.codes, first.codes) for e in loadings)  # type: ignore[arg-type]
