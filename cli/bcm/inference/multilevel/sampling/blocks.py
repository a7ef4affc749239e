"""Hyperparameters that are proposed together, and the precisions that they give to the effects."""

from typing import NamedTuple

import numpy as np

from bcm.model.multilevel.form import Form
from bcm.model.multilevel.hyperparameters import Hyperparameters
from bcm.model.multilevel.terms import Term
from bcm.numerics.arrays import Array

_WORST_CONDITION = 1e10
"""Of a correlation matrix. Beyond it rounding could favour a candidate, and a uniform prior has 1e-10 of its mass."""


class Ordered(NamedTuple):
    """A term, with the order in which its columns are eliminated."""

    term: Term
    columns: Array


class Block:
    """The scales of some terms, and perhaps a Gaussian outcome's.

    All that elimination needs of a value is packed into one column: the value, its log weight, the outcome's
    precision if that is in the block, and each term's precision matrix.
    """

    def __init__(self, form: Form, positions: Array, terms: dict[int, Ordered], has_noise: bool) -> None:
        self.form, self.positions, self.terms, self.has_noise = form, positions, terms, has_noise
        self.size, self.prior = len(positions), part_of(form.hyper, positions)
        coordinates = self.prior.coordinates
        self.is_scale = coordinates.mask([each.name for each in coordinates.parameters if not each.structure])

    def packed(self, points: Array) -> Array:
        """Of points as columns. The weight is the prior with the constants of the Gaussians that depend on them."""
        hyper = np.zeros((points.shape[1], self.form.hyper.size))
        hyper[:, self.positions] = points.T
        log_weight, parts = self.prior.log_prior(points.T), []
        if self.has_noise:
            precision, constant = self.form.likelihood.common_scale(hyper)
            log_weight = log_weight + constant
            parts.append(precision)
        for ordered in self.terms.values():
            precision, log_root = precision_of(ordered, hyper)
            log_weight = log_weight - ordered.term.levels * log_root
            parts.append(precision.reshape(-1, len(hyper)))
        return np.vstack([points, log_weight, *parts])

    def directions(self) -> Array:
        """As rows: none, all scales up or down together, and the outcome's against the effects'."""
        against = np.where(np.isin(self.positions, self.form.likelihood.hyper), -1, 1)
        signs = [np.zeros(self.size), *np.unique([np.ones(self.size), -np.ones(self.size), against, -against], axis=0)]
        return np.array(signs) * self.is_scale

    def noise(self, packed: Array) -> Array:
        return packed[self.size + 1, ..., None]

    def priors(self, packed: Array) -> dict[int, Array]:
        priors, start = {}, self.size + 1 + self.has_noise
        for layer, ordered in self.terms.items():
            width = len(ordered.columns)
            priors[layer] = packed[start : start + width**2].reshape(width, width, *packed.shape[1:], 1)
            start += width**2
        return priors


def precision_of(ordered: Ordered, hyper: Array) -> tuple[Array, Array]:
    """As (K, K, draw), and the log determinant of the covariance's root, which is infinite if that is unusable."""
    root = np.ascontiguousarray(ordered.term.root(hyper).transpose(1, 2, 0))
    if np.triu(root.any(axis=-1), 1).any():
        root = np.ascontiguousarray(np.transpose(np.linalg.qr(root.T, mode="r")))
    inverse, diagonal = np.zeros_like(root), np.einsum("kks->ks", root)
    for k, pivot in enumerate(diagonal):
        inverse[k, :k], inverse[k, k] = -np.einsum("js,jis->is", root[k, :k], inverse[:k, :k]) / pivot, 1 / pivot
    precision = np.einsum("kis,kjs->ijs", inverse, inverse)
    condition = np.einsum("kks,kjs,kjs->ks", precision, root, root).max(axis=0)
    is_usable, precision = condition < _WORST_CONDITION, precision[np.ix_(ordered.columns, ordered.columns)]
    identity = np.eye(len(root))[..., None]
    return np.where(is_usable, precision, identity), np.where(is_usable, np.log(np.abs(diagonal)).sum(axis=0), np.inf)


def part_of(hyper: Hyperparameters, positions: Array) -> Hyperparameters:
    """Those at these positions, whose prior must be free of the others."""
    slices = hyper.coordinates.slices
    return Hyperparameters(hyper.bound, {name for name, at in slices.items() if at.start in positions})
