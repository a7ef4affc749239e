"""Changing a model's graph one element of a parameter at a time."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

import numpy as np

from bcm.analysis.bayes_factor.linear import Element, Linear
from bcm.model.binding.bound import Bound
from bcm.model.binding.draft import Draft
from bcm.model.checker.formula import formula
from bcm.model.evaluation.elements import element_names
from bcm.model.graph.editor import Editor
from bcm.model.graph.expressions import Computed, Dims, Expr, Gather, Literal, Origin, Ref, Stack
from bcm.model.graph.model import reference
from bcm.model.graph.nodes import Data, Factor, Parameter
from bcm.model.queries.dependence import Lineage, references
from bcm.numerics.arrays import Array


class Surgery(Draft):
    def __init__(self, bound: Bound) -> None:
        super().__init__(bound)
        self._remainders: dict[str, str] = {}

    def label(self, element: Element) -> str:
        """As the user knows it. An element of `c(a, b)[g]` is one of `a` or `b`."""
        name, model = element.parameter, self.bound.model
        parts = [each for each in model.reported if model.parameters_of(model.ref(each)) == {name}]
        if not model.is_made(name, "joint") or len(parts) < (width := self.bound.size(model.nodes[name].dims[-1])):
            return element_names(self.bound, name)[element.cell]
        return element_names(self.bound, parts[element.cell % width])[element.cell // width]

    def title(self, name: str) -> str:
        span = self.nodes[name].span
        return span.text if self.bound.model.is_made(name, "joint") else self.nodes[name].shown

    def parameter(self, name: str) -> Parameter:
        node = self.nodes[name]
        assert isinstance(node, Parameter)
        return node

    def is_separable(self, name: str) -> bool:
        """Whether each element has a prior of its own."""
        return not (self.parameter(name).structure or self.model.priors[name].distribution.variate.core)

    def separate(self, elements: Collection[Element]) -> dict[Element, str]:
        """Make each a scalar parameter, and give their names. The density stays the same.

        One that has no prior of its own gets a name alone, and must then be defined. The vector that it came from
        keeps its place unused, so that the other elements keep their marginal prior.
        """
        names = {}
        for name in dict.fromkeys(element.parameter for element in elements):
            chosen = sorted({element for element in elements if element.parameter == name})
            if not self.nodes[name].dims:
                names[chosen[0]] = name
                continue
            scalars = self._take_apart(self.parameter(name), [element.cell for element in chosen])
            names |= zip(chosen, scalars, strict=True)
        return names

    def remainder(self, name: str) -> str:
        """The parameter that holds those of its elements that were not separated."""
        return self._remainders.get(name, name)

    def _take_apart(self, whole: Parameter, chosen: list[int]) -> list[str]:
        name, span, shape = whole.name, whole.span, self.bound.shape(whole.dims)
        is_separable, prior = self.is_separable(name), self.model.priors[name]
        labels, others = element_names(self.bound, name), np.setdiff1d(np.arange(math.prod(shape)), chosen)

        def picked(expr: Expr, cells: Array, dims: Dims) -> Expr:
            if not expr.dims:
                return expr
            places = np.unravel_index(cells, shape)
            axes = range(len(shape)) if expr.dims == whole.dims else map(whole.dims.index, expr.dims)
            return _gather(expr, [places[axis] for axis in axes], dims)

        def part(shown: str, cells: Array, dims: Dims) -> Ref:
            lower, upper = (limit and picked(limit, cells, dims) for limit in (whole.lower, whole.upper))
            value = self.add(Origin("added", shown), Parameter("", dims, span, lower, upper))
            if is_separable:
                self.factors.append(prior.mapped(lambda expr: picked(expr, cells, dims)).of(value))
            return value

        scalars = [part(labels[cell], np.array(cell), ()) for cell in chosen]
        parts = list[Expr](scalars)
        if others.size:
            dims = (self.add_dim(f"rest of {whole.shown}", len(others), span),)
            rest = part(whole.shown, others, dims) if is_separable else self.add(Origin("added", whole.shown), whole)
            self._remainders[name] = rest.name
            self.factors += [] if is_separable else [prior.of(rest)]
            parts.append(rest if is_separable else picked(rest, others, dims))
        every = self.add_dim(f"parts of {whole.shown}", math.prod(shape), span)
        flat = self.named(whole.shown, Stack(span, (every,), operands=tuple(parts)))
        order = np.argsort([*chosen, *others]).reshape(shape[0], -1)
        columns = tuple(_gather(flat, [column], whole.dims[:1]) for column in order.T)
        self.define(name, Stack(span, whole.dims, operands=columns) if shape[1:] else columns[0])
        return [scalar.name for scalar in scalars]

    def expression(self, form: Linear, names: Mapping[Element, str], near: str) -> Expr:
        """`names` gives the node that is, or holds, each of the form's elements."""
        span = self.nodes[near].span
        total: Expr = Literal(span, (), form.constant)
        for at, (element, slope) in enumerate(form.terms.items()):
            term: Expr = reference(self.nodes[names[element]], span)
            if term.dims:
                term = _gather(term, np.unravel_index(element.cell, self.bound.shape(term.dims)), ())
            if slope != 1:
                term = formula("slope * term", slope=Literal(span, (), slope), term=term)
            total = formula("total + term", total=total, term=term) if at or form.constant else term
        return total

    def finish(self, keep: Iterable[str] = (), likelihoods: list[Factor] | None = None) -> Bound:
        """The model, without the parameters that neither the data nor `keep` depend on: their priors integrate to 1."""
        likelihoods = self.original.likelihoods if likelihoods is None else likelihoods
        editor, priors = Editor(self.model), self.model.priors.values()
        editor.factors = [*likelihoods, *priors]
        read = (ref.name for ref in references(expr for factor in likelihoods for expr in factor.expressions))
        data = (name for name, node in self.original.nodes.items() if isinstance(node, Data))
        editor.remove(self.nodes.keys() - Lineage(self.model, priors).ancestors([*keep, *read, *data]))
        model = editor.finished()
        bound = self.bound.with_model(replace(model, reported=tuple(each.name for each in model.parameters)))
        bound.learnt = dict(bound.learnt)  # a sum of fixed elements is now a summary, which the fit must not keep
        return bound


def _gather(base: Expr, places: Iterable[Array | np.intp], dims: Dims) -> Expr:
    codes = tuple(Computed(base.span, dims, "position", np.asarray(each + 1.0)) for each in places)
    return Gather(base.span, dims, tuple(range(len(codes))), operands=(base, *codes))
