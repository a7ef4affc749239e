"""Integrating Gaussian effects out of a Gaussian likelihood, and drawing them afterwards given the rest."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property

import numpy as np

from bcm.errors import listing
from bcm.model.binding.bound import Bound
from bcm.model.distributions.continuous import NORMAL
from bcm.model.evaluation.batches import affordable_groups
from bcm.model.evaluation.evaluate import Draws
from bcm.model.graph.nodes import ROWS, Factor, Model
from bcm.model.queries.gaussian_processes import is_call, is_spatial
from bcm.model.queries.hierarchy import effects_without_a_mode
from bcm.numerics.arrays import Array
from bcm.rewrites.base import Applied, Skipped
from bcm.rewrites.gaussian.integration import Integration
from bcm.rewrites.gaussian.loadings import Unsuited


def integrations(bound: Bound, method: str) -> tuple[list[Integration], list[str]]:
    """Each on the model that the one before leaves, and the reasons for those that could not be made."""
    done, reasons = [], []
    for name in [factor.name for factor in bound.model.likelihoods]:
        model = bound.model
        factor, *others = (each for each in model.likelihoods if each.name == name)
        effects = _effects_of(model, factor, method)
        if not effects:
            continue
        is_gaussian = factor.distribution.stan == NORMAL.stan and factor._replace(where=None).is_plain
        try:
            if others or not (is_gaussian and factor.dims == (ROWS,) and factor.value.is_data):
                raise Unsuited("the likelihood is not one plain Gaussian line")
            done.append(Integration(bound, factor, effects))
            bound = done[-1].bound
        except Unsuited as reason:
            reasons.append(f"for {bound.model.shown(name)}, {reason}")
    return done, reasons


def integrate_gaussians(bound: Bound, method: str) -> Applied | Skipped:
    done, reasons = integrations(bound, method)
    if not done:
        none = (
            "Gaussian process or penalised basis" if method == "sample" else "Gaussian effect with an estimated scale"
        )
        return Skipped("; ".join(reasons) or f"there is no {none}")
    names = [name for each in done for name in each.effects]

    def recover(draws: Draws, rng: np.random.Generator) -> Draws:
        def effects() -> dict[str, Array]:
            found: dict[str, Array] = {}
            for each in reversed(done):
                # NUTS has made far more factorisations than it has draws, so one more for each costs little.
                groups = None if method == "sample" else affordable_groups(each.cells)
                found |= each.recover({**draws, **found}, _AT_THE_MEAN if method == "optimize" else rng, groups)
            return found

        return _Deferred(draws, names, effects)

    return Applied(done[-1].bound, listing([bound.model.shown(name) for name in names]), recover)


class _NoNoise(np.random.Generator):
    """With it, the effects are drawn at their conditional mean, which is their mode."""

    def standard_normal(self, size: tuple[int, ...]) -> Array:  # type: ignore[override]
        return np.zeros(size)


_AT_THE_MEAN = _NoNoise(np.random.PCG64(0))


class _Deferred(Mapping[str, Array]):
    """Draws, of which some are made only when they are first asked for."""

    def __init__(self, known: Draws, names: list[str], make: Callable[[], dict[str, Array]]) -> None:
        self._known, self._names, self._make = known, names, make

    @cached_property
    def _made(self) -> dict[str, Array]:
        return self._make()

    def __getitem__(self, name: str) -> Array:
        return self._made[name] if name in self._names else self._known[name]

    def __iter__(self) -> Iterator[str]:
        return iter([*self._known, *self._names])

    def __len__(self) -> int:
        return len(self._known) + len(self._names)

    def __reduce__(self) -> tuple[type, tuple[dict[str, Array]]]:
        return dict, (dict(self),)


def _effects_of(model: Model, factor: Factor, method: str) -> list[str]:
    """The effects worth integrating that the likelihood depends on, directly or through another's prior mean."""
    wanted, priors, found = effects_without_a_mode(model), model.priors, []
    reached = model.parameters_of(*factor.inputs)
    for parameter in reversed(model.parameters):
        prior = priors[parameter.name]
        is_free = parameter.dims and parameter.is_free and prior.is_plain
        is_gaussian = prior.distribution.stan in (NORMAL.stan, "multi_normal_cholesky")
        if parameter.name in reached and parameter.name in wanted and is_free and is_gaussian:
            found.append(parameter.name)
            reached |= model.parameters_of(prior.arguments[0])
    if method != "sample":
        return found
    # NUTS does well enough on indexed effects, but not on a process or on the weights of a basis.
    products = [
        e for e in model.reach(factor.inputs) if is_call(e, "%*%") and len(e.dims) == 1 and len(e.operands[1].dims) == 1
    ]
    multiplied = model.parameters_of(*(product.operands[1] for product in products))
    return [name for name in found if name in multiplied or is_spatial(model, priors[name].arguments[-1])]
