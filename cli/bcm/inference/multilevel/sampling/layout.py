"""A multilevel form as the sampler sees it: paths of nested layers, and the blocks of scales that move with each."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bcm.inference.multilevel.sampling.blocks import Block, Ordered, part_of, precision_of
from bcm.inference.multilevel.sampling.layers import Grouping, Layer, Nesting
from bcm.model.integration.loadings import Unsuited
from bcm.model.multilevel.form import Form
from bcm.numerics.arrays import Array

_MOST_JOINT = 4
"""Measured: up to this many hyperparameters of one path gain by being proposed together."""
_MOST_TIED = 30
"""Chosen: seven correlated effects, or as many cutpoints. Independent proposals cannot serve more."""


class Path(NamedTuple):
    layers: tuple[int, ...]
    blocks: list[int]


class Layout:
    """The last layer is the population's: its coefficients, and then the family's own parameters.

    The scale of a Gaussian outcome is not among those, but in a block. That likelihood `is_quadratic`.
    """

    def __init__(self, form: Form) -> None:
        likelihood, coefficients = form.likelihood, form.coefficients
        if not likelihood.is_concave:
            raise Unsuited("its log likelihood is not concave in the linear model")
        if np.isfinite([coefficients.lower, coefficients.upper]).any():
            raise Unsuited("a coefficient is bounded")
        self.form, self.row_count = form, len(form.offset)
        self.order = sorted(range(len(form.terms)), key=lambda at: -form.terms[at].levels)
        self.terms = [form.terms[at] for at in self.order]
        self.everyone = Grouping(np.zeros(self.row_count, np.intp), 1)
        self.nesting = Nesting([*(Grouping(term.codes, term.levels) for term in self.terms), self.everyone])
        self.is_quadratic = likelihood.is_gaussian and (likelihood.has_common_scale or not len(likelihood.hyper))
        self.is_exact = self.is_quadratic and coefficients.is_gaussian.all()
        """Whether the surrogate is the posterior itself."""
        tied = _joined([*form.hyper.blocks, *(term.hyper for term in self.terms), likelihood.hyper])
        if any(len(each) > _MOST_TIED for each in tied):
            raise Unsuited("too many of its hyperparameters go together")
        own = next((each for each in tied if each & set(likelihood.hyper)), set())
        self.own = np.array([] if self.is_quadratic else sorted(own), np.intp)
        """The positions of the hyperparameters that are in the population's layer."""
        self.is_own_apart = bool(len(self.own)) and not likelihood.factor.distribution.ordered
        """Cutpoints trade off against the effects. A dispersion hardly does, and so has a step of its own."""
        self.own_prior = part_of(form.hyper, self.own)
        self._tied = [each for each in tied if each != set(self.own)]
        self.arrange([np.arange(term.values.shape[1]) for term in self.terms])
        # An outcome far from zero would cost its sums of squares their digits.
        self.origin = np.zeros(coefficients.size)
        if self.is_quadratic:
            self.origin = np.linalg.lstsq(form.design, likelihood.outcome - form.offset)[0]
        self.offset = form.offset + form.design @ self.origin

    def arrange(self, columns: list[Array]) -> None:
        """Puts each term's columns in this order."""
        self.ordered = list(map(Ordered, self.terms, columns))
        self.layers = [Layer(Grouping(term.codes, term.levels), term.values.T[order]) for term, order in self.ordered]
        self.blocks: list[Block] = []
        self.paths = self._with_blocks(list(self._tied))
        anywhere = np.zeros((1, self.form.hyper.size))
        self.fixed_priors = {
            layer: precision_of(each, anywhere)[0][..., None, None]
            for layer, each in enumerate(self.ordered)
            if not len(each.term.hyper)
        }

    def as_in_form(self, layers: Sequence[Array]) -> list[Array]:
        """From each term's effects here, as (draw, column, level)."""
        placed = zip(self.order, self.ordered, layers, strict=True)
        return [own[:, np.argsort(each.columns)].mT for _, each, own in sorted(placed, key=lambda entry: entry[0])]

    def _with_blocks(self, groups: list[set[int]]) -> list[Path]:
        """Each group moves with the first path that holds all its terms."""
        paths, noise = [], set(self.form.likelihood.hyper if self.is_quadratic else ())

        def users(group: set[int]) -> dict[int, Ordered]:
            return {layer: each for layer, each in enumerate(self.ordered) if group & set(each.term.hyper)}

        if users(set(self.own)):
            raise Unsuited("a parameter of its family is also a scale of effects")
        groups.sort(key=lambda group: min(users(group), default=-1))
        for layers in self.nesting.paths():
            joint: list[set[int]] = []
            for group in [group for group in groups if set(users(group)) <= set(layers)]:
                groups.remove(group)
                if joint and len(joint[-1] | group) <= _MOST_JOINT:
                    group = group | joint.pop()
                joint.append(group)
            paths.append(Path(layers, list(range(len(self.blocks), len(self.blocks) + len(joint)))))
            self.blocks += [Block(self.form, np.array(sorted(each)), users(each), bool(each & noise)) for each in joint]
        if groups:
            raise Unsuited("crossed effects share a scale, or a prior for their scales")
        return paths

    def hyper_at(self, population: Array) -> Array:
        """Enough of the hyperparameters for the likelihood, from the population's layer as (column, chain, 1)."""
        hyper = np.zeros((population.shape[1], self.form.hyper.size))
        hyper[:, self.own] = population[len(self.origin) :, :, 0].T
        return hyper

    def coefficients_at(self, population: Array) -> Array:
        return population[: len(self.origin), :, 0].T + self.origin

    def predictor(self, effects: Sequence[Array]) -> Array:
        total = self.coefficients_at(effects[-1]) @ self.form.design.T + self.form.offset
        for layer, own in zip(self.layers, effects, strict=False):
            layer.add_to(total, own)
        return total


class Family:
    """The likelihood at some values of the family's own parameters, which are (chain, coordinate)."""

    def __init__(self, layout: Layout, own: Array) -> None:
        hyper = np.zeros((len(own), layout.form.hyper.size))
        hyper[:, layout.own] = own
        self.layout, self.own, self.rows = layout, own, layout.form.likelihood.given(hyper)

    @cached_property
    def beside(self) -> Array | float:
        """All that depends on them, but for the rows' terms."""
        return self.rows.constant + self.layout.own_prior.log_prior(self.own) if self.own.size else 0.0


def _joined(groups: Sequence[Array]) -> list[set[int]]:
    """With those that overlap made one."""
    joined: list[set[int]] = []
    for group in (set(each.tolist()) for each in groups if len(each)):
        joined = [*(each for each in joined if not each & group), group.union(*(e for e in joined if e & group))]
    return joined
