"""Changing a model's graph one element of a parameter at a time."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from graphlib import TopologicalSorter

import numpy as np

from bcm.analysis.bayes_factor.linear import Element, Linear
from bcm.model.binding.bound import Bound
from bcm.model.checker.formula import formula
from bcm.model.evaluation.elements import element_names
from bcm.model.graph.latent import changed
from bcm.model.graph.nodes import (
    Computed,
    Data,
    Deterministic,
    Dim,
    Dims,
    Expr,
    Extent,
    Factor,
    Gather,
    Literal,
    Origin,
    Parameter,
    Ref,
    Stack,
    reach,
    reference,
)
from bcm.numerics.arrays import Array


class Surgery:
    def __init__(self, bound: Bound) -> None:
        self.bound = bound
        self.nodes = dict(bound.model.nodes)
        self.priors = bound.model.priors
        self.extents = dict(bound.model.extents)

    def label(self, element: Element) -> str:
        """As the user knows it. An element of `c(a, b)[g]` is one of `a` or `b`."""
        name, model = element.parameter, self.bound.model
        parts = [
            n for n in model.reported if model.is_made(name, "joint") and model.parameters_of(model.ref(n)) == {name}
        ]
        width = self.bound.shape(model.nodes[name].dims)[-1] if parts else 1
        if len(parts) < width or not parts:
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
        return not (self.parameter(name).structure or self.priors[name].distribution.variate.core)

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
            labels = element_names(self.bound, name)
            names |= {element: f"{labels[element.cell]} {len(self.nodes)}`element" for element in chosen}
            self._take_apart(self.parameter(name), {element.cell: names[element] for element in chosen})
        return names

    def remainder(self, name: str) -> str:
        """The parameter that holds those of its elements that were not separated."""
        return name if isinstance(self.nodes[name], Parameter) else _rest_of(name)

    def _take_apart(self, whole: Parameter, scalars: Mapping[int, str]) -> None:
        name, span, shape = whole.name, whole.span, self.bound.shape(whole.dims)
        is_separable, prior = self.is_separable(name), self.priors.pop(name)
        labels = element_names(self.bound, name)
        others = np.setdiff1d(np.arange(math.prod(shape)), list(scalars))

        def picked(expr: Expr, cells: Array, dims: Dims) -> Expr:
            if not expr.dims:
                return expr
            places = np.unravel_index(cells, shape)
            axes = range(len(shape)) if expr.dims == whole.dims else map(whole.dims.index, expr.dims)
            return _gather(expr, [places[axis] for axis in axes], dims)

        def part(new: str, cells: Array, dims: Dims) -> Ref:
            lower, upper = (limit and picked(limit, cells, dims) for limit in (whole.lower, whole.upper))
            self.nodes[new] = Parameter(
                new, dims, span, lower, upper, origin=Origin("added", whole.shown if dims else labels[cells])
            )
            value = reference(self.nodes[new], span)
            if is_separable:
                self.priors[new] = prior.mapped(lambda expr: picked(expr, cells, dims))._replace(name=new, value=value)
            return value

        parts: list[Expr] = [part(new, np.array(cell), ()) for cell, new in scalars.items()]
        rest, dims = _rest_of(name), (self._dim(f"rest of {name}", len(others)),)
        if others.size and is_separable:
            parts.append(part(rest, others, dims))
        elif others.size:
            self.nodes[rest] = whole._replace(name=rest, origin=Origin("added", whole.shown))
            self.priors[rest] = prior._replace(name=rest, value=reference(self.nodes[rest], span))
            parts.append(picked(self.priors[rest].value, others, dims))
        joined = Stack(span, (self._dim(f"parts of {name}", math.prod(shape)),), operands=tuple(parts))
        self.nodes[f"{name}`parts"] = Deterministic(f"{name}`parts", joined, span, Origin("added", whole.shown))
        flat = reference(self.nodes[f"{name}`parts"], span)
        order = np.argsort([*scalars, *others]).reshape(shape[0], -1)
        columns = tuple(_gather(flat, [column], whole.dims[:1]) for column in order.T)
        self.nodes[name] = Deterministic(
            name, Stack(span, whole.dims, operands=columns) if shape[1:] else columns[0], span, whole.origin
        )

    def _dim(self, name: str, size: int) -> Dim:
        dim = Dim("subset", name)
        self.extents[dim] = (Extent("length", Literal(self.bound.model.factors[0].span, (), float(size))),)
        return dim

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

    def define(self, name: str, value: Expr) -> None:
        """The parameter becomes this value, and loses its prior."""
        self.nodes[name] = Deterministic(name, value, self.nodes[name].span, self.nodes[name].origin)
        self.priors.pop(name, None)

    def needs(self, name: str) -> list[str]:
        """The nodes that a node's value, prior or bounds name."""
        node = self.nodes[name]
        if isinstance(node, Parameter):
            return self.named([*self.priors[name].inputs, *filter(None, (node.lower, node.upper))])
        return self.named([node.expr])

    def ancestors(self, names: Iterable[str]) -> set[str]:
        """With the nodes themselves."""
        found, pending = set(), list(names)
        while pending:
            if (name := pending.pop()) not in found:
                found.add(name)
                pending += self.needs(name)
        return found

    def named(self, roots: Iterable[Expr]) -> list[str]:
        return [e.name for e in reach(self.nodes, roots, lambda e: isinstance(e, Ref)) if isinstance(e, Ref)]

    def finish(self, keep: Iterable[str] = (), likelihoods: list[Factor] | None = None) -> Bound:
        """The model, without the parameters that neither the data nor `keep` depend on: their priors integrate to 1."""
        likelihoods = self.bound.model.likelihoods if likelihoods is None else likelihoods
        used = self.ancestors([*keep, *self.named(e for factor in likelihoods for e in factor.expressions)])
        wanted = [name for name, node in self.nodes.items() if name in used or isinstance(node, Data)]
        order = TopologicalSorter({name: self.needs(name) for name in wanted}).static_order()
        nodes = {name: self.nodes[name] for name in order}
        factors = (*likelihoods, *(prior for name, prior in self.priors.items() if name in used))
        reported = tuple(name for name, node in nodes.items() if isinstance(node, Parameter))
        model = replace(self.bound.model, nodes=nodes, factors=factors, extents=self.extents, reported=reported)
        bound = self.bound.with_model(changed(model, lambda _: None))  # what no parameter reaches is now data
        bound.learnt = dict(bound.learnt)  # a sum of fixed elements is now a summary, which the fit must not keep
        return bound


def _rest_of(name: str) -> str:
    return f"{name}`rest"


def _gather(base: Expr, places: Iterable[Array | np.intp], dims: Dims) -> Expr:
    codes = tuple(Computed(base.span, dims, "position", np.asarray(each + 1.0)) for each in places)
    return Gather(base.span, dims, tuple(range(len(codes))), operands=(base, *codes))
