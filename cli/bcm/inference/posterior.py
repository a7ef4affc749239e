"""The result of fitting, by any method."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bcm.inference.settings import Settings
from bcm.language.source import Source
from bcm.model.binding.bound import Bound
from bcm.model.evaluation.elements import named_elements
from bcm.model.evaluation.evaluate import Draws, Evaluator
from bcm.model.graph.expressions import ROWS
from bcm.model.graph.nodes import Data, Parameter
from bcm.model.hidden.units import values_of
from bcm.model.problem import Problem
from bcm.model.queries.components import population_first, shown_labels
from bcm.numerics.arrays import Array
from bcm.tables.table import Table


class Moments(NamedTuple):
    """Means and covariances that are known exactly, and need not be estimated from draws."""

    elements: list[str]
    mean: Array
    covariance: Array
    limits: Array | None = None
    """Of each element's support, as (element, 2), where intervals are read from a normal curve."""
    gives_intervals: bool = True
    """False where the draws are from the posterior itself, since the normal curve crosses a bound."""


class Sampler(StrEnum):
    BLOCKS = "the block sampler"
    INDEPENDENCE = "independence Metropolis"
    JUMPS = "Metropolis jumps between the modes"
    NUTS = "NUTS"


@dataclass(frozen=True)
class Posterior:
    """Named draws, and how far to trust them. It needs no graph, so any program's draws can be one."""

    settings: Settings
    draws: Draws
    """By name, with draws on the last axis, chain after chain. For `optimize`, the mode alone."""
    program: str = ""
    engine: str = ""
    """The engine that ran, with its version."""
    moments: Moments | None = None
    log_proposal: Array | None = None
    """Where the draws are from an approximation, its log density at each."""
    convergence: Mapping[str, tuple[float, float, float]] = field(default_factory=dict)
    """Bulk ESS, tail ESS and R-hat of each element."""
    sampler: Mapping[str, Array] = field(default_factory=dict)
    """`divergent`, `treedepth` and `energy`, as (chain, draw)."""
    history: tuple[str, ...] = ()
    """What was done: rewrites, starts and retries."""
    cautions: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()
    """Reasons not to trust it."""
    is_prior: bool = False

    @property
    def chain_count(self) -> int:
        return 1 if self.is_prior else self.settings.chain_count

    @property
    def is_nested(self) -> bool:
        """By `laplace`, but with draws that are not those of one normal curve."""
        return self.settings.method == "laplace" and self.log_proposal is None and not self.is_prior

    @property
    def sampled_by(self) -> Sampler | None:
        """The one that gave the draws, if any did. Each keeps its own record of them."""
        if "sweep" in self.sampler:
            return Sampler.BLOCKS
        if "proposal" in self.sampler:
            return Sampler.INDEPENDENCE
        if self.settings.method != "sample" or self.is_prior:
            return None
        return Sampler.NUTS if self.sampler else Sampler.JUMPS

    @property
    def draw_count(self) -> int:
        return next(iter(self.draws.values())).shape[-1]

    @property
    def title(self) -> str:
        return ""

    @property
    def quantities(self) -> list[str]:
        """All that can be asked for by name."""
        return list(self.draws)

    @property
    def reported(self) -> list[str]:
        """Those that are exported unasked."""
        return self.quantities

    @property
    def headline(self) -> list[str]:
        """Those that are shown unasked."""
        return self.reported

    def values(self, names: Iterable[str]) -> list[Array]:
        return [self.draws[name] for name in names]

    def by_element(self, name: str) -> Array:
        """As (element, draw), which may be deferred."""
        return self.values([name])[0].reshape(-1, self.draw_count)

    def axes(self, name: str) -> list[tuple[str | None, list[str]]]:
        """For each axis but that of the draws, its name if it has one, and its labels."""
        return [(None, [str(at + 1) for at in range(size)]) for size in self.draws[name].shape[:-1]]

    def shown_labels(self, name: str) -> list[list[str]]:
        """Those of `axes`, with components named where they have names."""
        return [labels for _, labels in self.axes(name)]

    def element_names(self, name: str) -> list[str]:
        """As they are saved."""
        return named_elements(name, [labels for _, labels in self.axes(name)])

    def elements(self, names: list[str]) -> tuple[list[str], Array]:
        """The elements' names, and their draws as (element, draw)."""
        rows = [values.reshape(-1, self.draw_count) for values in self.values(names)]
        return [each for name in names for each in self.element_names(name)], np.concatenate(rows)


@dataclass(frozen=True)
class _OfProblem:
    """A base of its own, so that the problem comes first among a Fit's fields."""

    problem: Problem


@dataclass(frozen=True)
class Fit(Posterior, _OfProblem):
    """A posterior with its problem, whose graph labels the draws and computes from them."""

    @property
    def bound(self) -> Bound:
        return self.problem.bound

    @property
    def source(self) -> Source:
        return self.problem.spec.source

    @property
    def saved_table(self) -> Table:
        return self.bound.table

    def roles(self) -> str:
        return self.problem.roles()

    @property
    def title(self) -> str:
        return self.problem.model.title

    @property
    def quantities(self) -> list[str]:
        return list(self._nodes)

    @property
    def reported(self) -> list[str]:
        return list(map(self.problem.model.shown, self.problem.model.reported))

    @property
    def headline(self) -> list[str]:
        model = self.problem.model
        return [model.shown(name) for name in model.headline if name in model.reported] or list(
            map(model.shown, population_first(self.bound))
        )

    def values(self, names: Iterable[str]) -> list[Array]:
        evaluate = Evaluator(self.bound, self.draws)
        return [
            self._chances(category)
            if (category := self._hidden(name))
            else evaluate(self.problem.model.ref(self._nodes[name]))
            for name in names
        ]

    def by_element(self, name: str) -> Array:
        if self._hidden(name):
            return super().by_element(name)
        return Evaluator(self.bound, self.draws).by_element(self.problem.model.ref(self._nodes[name]))

    def axes(self, name: str) -> list[tuple[str | None, list[str]]]:
        dims = self.problem.model.nodes[self._nodes[name]].dims
        if (category := self._hidden(name)) and category.hidden and not self._is_binary(category):
            dims += (category.hidden.dim,)
        return [
            ("row" if dim == ROWS else dim.name if dim.kind == "levels" else None, self.bound.labels(dim))
            for dim in dims
        ]

    def shown_labels(self, name: str) -> list[list[str]]:
        own = shown_labels(self.bound, self.problem.model.nodes[self._nodes[name]].dims)
        return own + super().shown_labels(name)[len(own) :]

    def _hidden(self, name: str) -> Parameter | None:
        node = self.problem.model.nodes[self._nodes[name]]
        return node if isinstance(node, Parameter) and node.hidden else None

    def _is_binary(self, category: Parameter) -> bool:
        return values_of(self.bound, category) == [0, 1]

    def _chances(self, category: Parameter) -> Array:
        """A category has no mean, so tables show the chance of each value, or that of 1 if the other is 0."""
        from bcm.model.hidden.recovery import chances_of

        if self.is_prior:
            chances = 1.0 * (self.draws[category.name][..., None, :] == np.c_[values_of(self.bound, category)])
        else:
            chances = chances_of(self.bound, self.draws, category, generator(self.settings.seed, "chances"))
        return chances[..., 1, :] if self._is_binary(category) else chances

    def with_hidden_drawn(self) -> "Fit":
        """From a stream of their own, so that they are the same before and after it is saved."""
        if not (hidden := {each.name for each in self.problem.model.hidden}):
            return self
        from bcm.model.hidden.recovery import with_categories

        others = {name: self.draws[name] for name in self.draws if name not in hidden}
        return replace(self, draws=with_categories(self.bound, others, generator(self.settings.seed, "hidden")))

    @cached_property
    def _nodes(self) -> dict[str, str]:
        """By the names that the user knows. Of two that share one, it means the one that is reported."""
        model = self.problem.model
        unknown = [name for name, node in model.nodes.items() if not isinstance(node, Data)]
        return {model.shown(name): name for name in (*unknown, *model.reported)}


def generator(seed: int, purpose: str) -> np.random.Generator:
    """One seed covers every random step, and each step has a stream of its own."""
    return np.random.default_rng([seed, *purpose.encode()])
