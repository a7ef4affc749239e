"""Guiding effects together with the population coefficients that they trade off against.

Stan samples the coefficients first, standardised, and each level given them and the levels that it is nested in.
Crossed nests trade off against each other too, mostly through the shares of the coefficients that they pass for. So
each nest but the main one is guided by a stand-in for "the coefficients plus the other nests' shares". A stand-in is
a new parameter with a normalised density given the nest's effects, so it changes neither posterior nor evidence.
"""

import math

import numpy as np

from bcm.model.binding.draft import Draft
from bcm.model.checker.formula import formula
from bcm.model.distributions.continuous import NORMAL
from bcm.model.graph.building import computed, picked, total
from bcm.model.graph.editor import key_for
from bcm.model.graph.expressions import Dim, Dims, Expr, Literal, Origin, Stack
from bcm.model.graph.nodes import Factor
from bcm.model.integration import algebra
from bcm.model.queries.linear_form import Part, sliced
from bcm.numerics.arrays import Array
from bcm.rewrites.guidance import Guidance, Nest, Normal
from bcm.rewrites.guided import FROM_PILOT, GuidedEffect, flat_prior
from bcm.rewrites.likelihoods import constant_factor

_STANDARDISED = "population_w"
STANDARDISED_KEY = key_for(Origin("added", _STANDARDISED))
"""Of the parameter that takes the place of the free coefficients."""


def apply_guidance(draft: Draft, guidance: Guidance) -> None:
    priors = draft.bound.model.priors
    effects = {name: GuidedEffect(draft, priors[name], each.pull.shape[1]) for name, each in guidance.guides.items()}
    seen = _Population(draft, guidance, effects).seen_by_each() if guidance.free or guidance.bounded else {}
    for name, guide in guidance.guides.items():
        effects[name].guide(guide, seen.get(name), effects)


class _Population:
    def __init__(self, draft: Draft, guidance: Guidance, effects: dict[str, GuidedEffect]) -> None:
        self.draft, self.guidance, self.effects = draft, guidance, effects
        self.model, self.line = draft.bound.model, next(iter(effects.values())).prior
        self.dim = self._dim("population", len(guidance.total.mean))

    def seen_by_each(self) -> dict[str, Expr]:
        """For each effect, the coefficients as it sees them. One that is in no nest is nested in all, and sees them."""
        guidance, draft = self.guidance, self.draft
        parts = tuple(part for name in (*guidance.free, *guidance.bounded) for part in self._columns(name))
        coefficients = draft.named("population", Stack(self.line.span, (self.dim,), operands=parts))
        seen, shares = dict.fromkeys(self.effects, coefficients), []
        for nest in guidance.crossed:
            shares.append(self._share(nest))
            seen |= dict.fromkeys(nest.shares, self._stand_in(nest, shares[-1]))
        seen |= dict.fromkeys(guidance.main.shares, draft.named("population_seen", total([coefficients, *shares])))
        if guidance.free:
            self._standardise_free(parts[len(guidance.free) :], shares)
        return seen

    def _columns(self, name: str) -> list[Expr]:
        whole = self.model.ref(name)
        count = self.draft.bound.size(whole.dims[1]) if whole.dims[1:] else 0
        return [sliced(whole, Part(1, at)) for at in range(count)] or [whole]

    def _share(self, nest: Nest) -> Expr:
        terms = [
            algebra.product(self._known(f"{effect.prior.shown}_share", (self.dim, effect.levels), shares[:, k].T), each)
            for name, shares in nest.shares.items()
            for effect in [self.effects[name]]
            for k, each in enumerate(effect.deviations)
        ]
        return self.draft.named("share", total(terms))

    def _stand_in(self, nest: Nest, share: Expr) -> Expr:
        """With the nest's own share, it is given the density of the total."""
        seen = self.draft.named("stand_in", self._drawn("stand_in_w", self.dim, nest.seen))
        mean, root = self.guidance.total
        gap = formula("x + y - m", x=seen, y=share, m=self._known("total_mean", (self.dim,), mean))
        whitener = self._known("total_whitener", (self.dim, self.dim), np.linalg.inv(root))
        value, span = self.draft.named("total_z", algebra.product(whitener, gap)), self.line.span
        unit, comment = (Literal(span, (), 0.0), Literal(span, (), 1.0)), "the stand-in adds nothing to the model"
        self.draft.factors.append(Factor("stand_in", value, NORMAL, unit, span, observed=True, comment=comment))
        self.draft.factors.append(constant_factor(self.line, -np.linalg.slogdet(root)[1]))
        return seen

    def _standardise_free(self, bounded: tuple[Expr, ...], shares: list[Expr]) -> None:
        draft, slopes = self.draft, self.guidance.on_bounded
        dim = self._dim("free", len(slopes))
        terms = [self._drawn(_STANDARDISED, dim, self.guidance.main.seen)]
        if bounded:
            others = Stack(self.line.span, (self._dim("bounded", slopes.shape[1]),), operands=bounded)
            terms.append(algebra.product(self._known("on_bounded", (dim, *others.dims), slopes), others))
        if shares:
            on_shares = self._known("on_shares", (dim, self.dim), np.hstack([-np.eye(len(slopes)), slopes]))
            terms.append(algebra.product(on_shares, total(shares)))
        free, start = draft.named("coefficients", total(terms)), 1.0
        for name in self.guidance.free:
            prior = self.model.priors[name]
            dims, size = prior.value.dims, math.prod(draft.bound.shape(prior.value.dims))
            places = computed(prior, f"{prior.shown}_at", dims, start + np.arange(size))
            at = places if dims else Literal(prior.span, (), start)
            draft.define(name, picked(free, at), prior._replace(observed=True))
            start += size

    def _drawn(self, shown: str, dim: Dim, normal: Normal) -> Expr:
        """A new parameter, scaled and shifted."""
        w = self.draft.add_parameter(shown, (dim,), self.line.span)
        self.draft.factors += [flat_prior(w), constant_factor(self.line, np.linalg.slogdet(normal.root)[1])]
        spread = algebra.product(self._known(f"{shown}_scale", (dim, dim), normal.root), w)
        return total([self._known(f"{shown}_mean", (dim,), normal.mean), spread])

    def _dim(self, name: str, size: int) -> Dim:
        return self.draft.add_dim(name, size, self.line.span)

    def _known(self, name: str, dims: Dims, values: Array) -> Expr:
        return computed(self.line, name, dims, values, FROM_PILOT)
