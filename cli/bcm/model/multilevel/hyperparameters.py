"""The parameters in which the predictor is not linear: scales, correlations and the family's own."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from bcm.model.binding.bound import Bound
from bcm.model.evaluation.coordinates import Coordinates
from bcm.model.evaluation.density import log_density
from bcm.model.evaluation.evaluate import Evaluator
from bcm.model.graph.expressions import Expr
from bcm.model.queries.dependence import Lineage
from bcm.numerics.arrays import Array


def coordinates_of(bound: Bound, names: Collection[str]) -> Coordinates:
    """Of some parameters alone."""
    model = bound.model
    gone = Lineage(model).descendants(each.name for each in model.parameters if each.name not in names) - set(names)
    nodes = {name: node for name, node in model.nodes.items() if name not in gone}
    priors = tuple(prior for prior in model.priors.values() if prior.name in names)
    return Coordinates(bound.with_model(replace(model, nodes=nodes, factors=priors)))


class Hyperparameters:
    """Points are the rows of a matrix, in Stan's unconstrained coordinates."""

    def __init__(self, bound: Bound, names: Collection[str]) -> None:
        self.bound, self.coordinates = bound, coordinates_of(bound, names)
        self.size = self.coordinates.size
        self.priors = [prior for prior in bound.model.priors.values() if prior.name in names]

    @cached_property
    def blocks(self) -> list[Array]:
        """The positions of each group that is independent of the others a priori."""
        lineage, groups = Lineage(self.bound.model, self.priors), list[set[str]]()
        for name in self.coordinates.slices:
            own = lineage.ancestors([name]) & set(self.coordinates.slices)
            groups = [*(each for each in groups if not each & own), own.union(*(each for each in groups if each & own))]
        return [np.flatnonzero(self.coordinates.mask(group)) for group in groups]

    def values(self, hyper: Array) -> dict[str, Array]:
        return self.coordinates.constrain(hyper.T)[0]

    def log_prior(self, hyper: Array) -> Array:
        """With the Jacobian."""
        draws, log_jacobian = self.coordinates.constrain(hyper.T)
        with np.errstate(invalid="ignore"):
            total = log_density(self.bound, draws, self.priors) + log_jacobian
        return np.where(np.isnan(total), -np.inf, total)


class Dependence:
    """The few hyperparameters that some expressions need, so that the rest are not computed for them."""

    def __init__(self, hyper: Hyperparameters, bound: Bound, exprs: Iterable[Expr]) -> None:
        names = Lineage(hyper.bound.model).ancestors(bound.model.parameters_of(*exprs) & set(hyper.coordinates.slices))
        self.bound, self.coordinates = bound, coordinates_of(hyper.bound, names)
        self.positions = np.flatnonzero(hyper.coordinates.mask(names))

    def at(self, hyper: Array) -> Evaluator:
        return Evaluator(self.bound, self.coordinates.constrain(hyper.T[self.positions])[0])
