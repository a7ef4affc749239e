"""A multilevel form as the sampler sees it: paths of nested layers, and the blocks of scales that move with each."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bcm.inference.multilevel.sampling.layers import Grouping, Layer, Nesting
from bcm.model.integration.loadings import Unsuited
from bcm.model.multilevel.form import Form
from bcm.model.multilevel.hyperparameters import Hyperparameters
from bcm.model.multilevel.terms import Term
from bcm.numerics.arrays import Array

_MOST_JOINT = 4
"""Measured: up to this many hyperparameters of one path gain by being proposed together."""
_WORST_CONDITION = 1e10
"""Of a correlation matrix. Beyond it rounding could favour a candidate, and a uniform prior has 1e-10 of its mass."""


class Block:
    """Hyperparameters that are proposed together: the scales of some terms, and perhaps a Gaussian outcome's.

    All that elimination needs of a value is packed into one column: the value, its log weight, the outcome's
    precision if that is in the block, and each term's precision matrix.
    """

    def __init__(self, form: Form, positions: Array, terms: dict[int, Term], has_noise: bool) -> None:
        self.form, self.positions, self.terms, self.has_noise = form, positions, terms, has_noise
        self.size, self.prior = len(positions), _part(form.hyper, positions)

    def packed(self, points: Array) -> Array:
        """Of points as columns. The weight is the prior with the constants of the Gaussians that depend on them."""
        hyper = np.zeros((points.shape[1], self.form.hyper.size))
        hyper[:, self.positions] = points.T
        log_weight, parts = self.prior.log_prior(points.T), []
        if self.has_noise:
            precision, constant = self.form.likelihood.common_scale(hyper)
            log_weight = log_weight + constant
            parts.append(precision)
        for term in self.terms.values():
            precision, log_root = _precision(term, hyper)
            log_weight = log_weight - term.levels * log_root
            parts.append(precision.reshape(-1, len(hyper)))
        return np.vstack([points, log_weight, *parts])

    def noise(self, packed: Array) -> Array:
        return packed[self.size + 1, ..., None]

    def priors(self, packed: Array) -> dict[int, Array]:
        priors, start = {}, self.size + 1 + self.has_noise
        for layer, term in self.terms.items():
            width = term.values.shape[1]
            priors[layer] = packed[start : start + width**2].reshape(width, width, *packed.shape[1:], 1)
            start += width**2
        return priors


def _precision(term: Term, hyper: Array) -> tuple[Array, Array]:
    """As (K, K, draw), and the log determinant of the covariance's root, which is infinite if that is unusable."""
    root = np.ascontiguousarray(term.root(hyper).transpose(1, 2, 0))
    if np.triu(root.any(axis=-1), 1).any():
        root = np.ascontiguousarray(np.linalg.qr(root.T, mode="r").T)
    inverse, diagonal = np.zeros_like(root), np.einsum("kks->ks", root)
    for k, pivot in enumerate(diagonal):
        inverse[k, :k], inverse[k, k] = -np.einsum("js,jis->is", root[k, :k], inverse[:k, :k]) / pivot, 1 / pivot
    precision = np.einsum("kis,kjs->ijs", inverse, inverse)
    condition = np.einsum("kks,kjs,kjs->ks", precision, root, root).max(axis=0)
    is_usable = condition < _WORST_CONDITION
    identity = np.eye(len(root))[..., None]
    return np.where(is_usable, precision, identity), np.where(is_usable, np.log(np.abs(diagonal)).sum(axis=0), np.inf)


def _part(hyper: Hyperparameters, positions: Array) -> Hyperparameters:
    slices = hyper.coordinates.slices
    return Hyperparameters(hyper.bound, {name for name, at in slices.items() if at.start in positions})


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
        self.layers = [Layer(Grouping(term.codes, term.levels), term.values.T) for term in self.terms]
        self.everyone = Grouping(np.zeros(self.row_count, np.intp), 1)
        self.nesting = Nesting([*(layer.rows for layer in self.layers), self.everyone])
        self.is_quadratic = likelihood.is_gaussian and (likelihood.has_common_scale or not len(likelihood.hyper))
        self.is_exact = self.is_quadratic and coefficients.is_gaussian.all()
        """Whether the surrogate is the posterior itself."""
        tied = _joined([*form.hyper.blocks, *(term.hyper for term in self.terms), likelihood.hyper])
        own = next((each for each in tied if each & set(likelihood.hyper)), set())
        self.own = np.array([] if self.is_quadratic else sorted(own), np.intp)
        """The positions of the hyperparameters that are in the population's layer."""
        self.is_own_apart = bool(len(self.own)) and not likelihood.factor.distribution.ordered
        """Cutpoints trade off against the effects. A dispersion hardly does, and so has a step of its own."""
        self.own_prior = _part(form.hyper, self.own)
        self.blocks: list[Block] = []
        self.paths = self._with_blocks([each for each in tied if each != set(self.own)])
        anywhere = np.zeros((1, form.hyper.size))
        self.fixed_priors = {
            layer: _precision(term, anywhere)[0][..., None, None]
            for layer, term in enumerate(self.terms)
            if not len(term.hyper)
        }
        # An outcome far from zero would cost its sums of squares their digits.
        self.origin = np.zeros(coefficients.size)
        if self.is_quadratic:
            self.origin = np.linalg.lstsq(form.design, likelihood.outcome - form.offset)[0]
        self.offset = form.offset + form.design @ self.origin

    def _with_blocks(self, groups: list[set[int]]) -> list[Path]:
        """Each group moves with the first path that holds all its terms."""
        paths, noise = [], set(self.form.likelihood.hyper if self.is_quadratic else ())

        def users(group: set[int]) -> dict[int, Term]:
            return {layer: term for layer, term in enumerate(self.terms) if group & set(term.hyper)}

        if users(set(self.own)):
            raise Unsuited("a parameter of its family is also a scale of effects")
        groups.sort(key=lambda group: min(users(group), default=-1))
        for layers in self.nesting.paths():
            joint: list[set[int]] = []
            for group in [group for group in groups if set(users(group)) <= set(layers)]:
                groups.remove(group)
                joint[-1:] = (
                    [joint[-1] | group] if joint and len(joint[-1] | group) <= _MOST_JOINT else [*joint[-1:], group]
                )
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
