"""The slope and bend of the likelihood in the effects and the population coefficients, averaged over some draws.

They come from differences of the engine's gradient, so any model will do. All levels of an effect move at once, each
up or down at random. That is exact where no cell has two levels, and elsewhere the draws average the cross terms out.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from bcm.inference.standardising import carried, with_standardised
from bcm.inference.target import open_quickest
from bcm.model.binding.bound import Bound
from bcm.model.binding.draft import Draft
from bcm.model.evaluation.evaluate import Draws, Evaluator
from bcm.model.graph.building import total
from bcm.model.graph.expressions import Origin
from bcm.model.graph.nodes import Parameter
from bcm.model.graph.restating import location_and_scale, standardise
from bcm.numerics.arrays import Array
from bcm.numerics.linear_algebra import symmetrised
from bcm.rewrites import Rewritten
from bcm.rewrites.guidance import Tie
from bcm.rewrites.guided import flat_prior

_STEP = 1e-4
"""Of a value's spread. A central difference is then good to about eight digits."""


@dataclass
class Block:
    """Of one effect's deviations from its prior's mean, with a level on the first axis. A bend is minus a Hessian."""

    centre: Array
    covariance: Array
    """Under the prior."""
    slope: Array
    bend: Array
    coupling: Array
    """The bend with the coefficients."""
    ties: dict[str, Tie] = field(default_factory=dict)
    axes: Array | None = None


@dataclass
class Coefficients:
    """Their slope and bend include those of their priors."""

    centre: Array
    slope: Array
    bend: Array


class Probe:
    def __init__(
        self,
        bound: Bound,
        nesting: Mapping[str, Mapping[str, Array]],
        bases: Collection[str],
        coefficients: list[str],
        others: Collection[str],
    ) -> None:
        """`nesting` gives each effect's levels within others, and `bases` are those among them that have no levels.

        The `others` are non-centred effects that are held.
        """
        self.bound, self.nesting, self.bases, self.coefficients = bound, nesting, bases, coefficients
        draft, priors, self.keys = Draft(bound), bound.model.priors, dict[str, str]()
        for name in others:
            standardise(draft, priors[name], f"{priors[name].shown}_z")
        for name in nesting:
            prior = priors[name]
            deviation = draft.add(Origin("added", f"{prior.shown}_d"), Parameter("", prior.value.dims, prior.span))
            draft.define(name, total([location_and_scale(prior)[0], deviation]), flat_prior(deviation))
            self.keys[name] = deviation.name
        for node in (bound.model.nodes[name] for name in coefficients):
            draft.put(Parameter(name=node.name, dims=node.dims, span=node.span, origin=node.origin))  # unbounded
        self.form = Rewritten(draft.rebound(), {})

    def at(self, draws: Draws, engine: str, rng: np.random.Generator) -> tuple[dict[str, Block], Coefficients]:
        evaluate, priors = Evaluator(self.bound, draws), self.bound.model.priors
        deviations = {key: draws[name] - _location(evaluate, name) for name, key in self.keys.items()}
        with open_quickest(self.form, engine) as target:
            self.session, coordinates = target.session, target.coordinates
            known = with_standardised(self.bound, self.form.bound.model, draws)
            self.points = carried({**known, **deviations}, coordinates, rng)
            places = np.arange(coordinates.size)
            self.top = np.concatenate([places[:0], *(places[coordinates.slices[name]] for name in self.coefficients)])
            self.places = {
                name: places[coordinates.slices[key]].reshape(-1, len(draws[name])).T for name, key in self.keys.items()
            }
            slope, centre = self._gradients(self.points).mean(axis=1), self.points.mean(axis=1)
            columns = self._columns(self.top)
            blocks = {}
            for name, at in self.places.items():
                scale = evaluate(location_and_scale(priors[name])[1])
                covariance = _covariance(scale, priors[name].distribution.is_joint_normal, draws[name].shape)
                blocks[name] = Block(centre[at], covariance, slope[at], np.zeros(covariance.shape), columns[at])
            for name in blocks:
                if name in self.bases:
                    blocks[name] = self._rotated(blocks[name], self.places[name][:, 0])
                else:
                    self._fill(name, blocks, rng)
        return blocks, Coefficients(centre[self.top], slope[self.top], columns[self.top])

    def _columns(self, places: Array) -> Array:
        """Those of the whole bend."""
        columns = np.zeros((len(self.points), len(places)))
        for column, place in enumerate(places):
            spread = self.points[place].std() + _STEP * abs(self.points[place].mean())
            columns[:, column] = self._bend(place, np.ones(1), spread).mean(axis=1)
        return columns

    def _rotated(self, block: Block, places: Array) -> Block:
        """Along the axes of its own bend."""
        values, axes = np.linalg.eigh(symmetrised(self._columns(places)[places]))
        centre, slope, coupling = (
            np.tensordot(axes.T, each, 1) for each in (block.centre, block.slope, block.coupling)
        )
        return Block(centre, block.covariance, slope, values[:, None, None], coupling, axes=axes)

    def _fill(self, name: str, blocks: Mapping[str, Block], rng: np.random.Generator) -> None:
        """The effect's own bend, and its ties from those that are nested in it."""
        places, inner = self.places[name], {fine: each[name] for fine, each in self.nesting.items() if name in each}
        for fine, levels in inner.items():
            blocks[fine].ties[name] = Tie(name, levels, np.zeros((*self.places[fine].shape, places.shape[1])))
        for k, at in enumerate(places.T):
            signs = rng.choice([-1.0, 1.0], (len(at), self.points.shape[1]))
            bent = self._bend(at, signs, math.sqrt(np.mean(self.points[at] ** 2)))
            blocks[name].bend[..., k] = (bent[places] * signs[:, None]).mean(axis=-1)
            for fine, levels in inner.items():
                blocks[fine].ties[name].bend[..., k] = (bent[self.places[fine]] * signs[levels, None]).mean(axis=-1)

    def _bend(self, places: Array, direction: Array, spread: float) -> Array:
        """Minus the Hessian times the direction, at each point."""
        step, moves = _STEP * (spread or 1.0), np.zeros(self.points.shape)
        moves[places] = step * direction
        return (self._gradients(self.points - moves) - self._gradients(self.points + moves)) / (2 * step)

    def _gradients(self, points: Array) -> Array:
        return self.session.gradients(np.ascontiguousarray(points.T))[1].T


def _location(evaluate: Evaluator, name: str) -> Array:
    return evaluate(location_and_scale(evaluate.bound.model.priors[name])[0])


def _covariance(scale: Array, is_joint: bool, shape: tuple[int, ...]) -> Array:
    """As (level, component, component), averaged over the draws."""
    if is_joint:
        shared = np.einsum("iks,jks->ij", scale, scale) / scale.shape[-1]
        return np.broadcast_to(shared, (shape[0], *shared.shape))
    variances = np.broadcast_to(scale**2, shape).mean(axis=-1).reshape(shape[0], -1)
    return variances[..., None] * np.eye(variances.shape[1])
