"""Running the chains for as long as their diagnostics ask, and keeping a bounded number of evenly spaced draws."""

from functools import partial

import numpy as np

from bcm.engines.threads import map_in_threads
from bcm.inference.multilevel.sampling.chains import Chains
from bcm.inference.multilevel.sampling.layout import Layout
from bcm.inference.multilevel.sampling.tuning import learnt, nearly_right, settled, stage_errors
from bcm.inference.sampling.convergence import convergence
from bcm.numerics.arrays import Array
from bcm.progress import Progress

_GROUPINGS = {0: 1, 2**16: 2, 2**19: 4}
"""From so many rows times chains, so many groups. Each has a thread, and costs Python's overhead once more."""
_BURST_CELLS, _LONGEST_BURST = 2**24, 100
"""Rows times sweeps, and sweeps: some tenths of a second, after which Ctrl-C is heard."""
_LEARNING_SWEEPS = (12, 30)
"""Measured: each stretch ends with a new tuning."""
_FEWEST_KEPT = 1000
"""Of a long chain's states, which are thinned to bound the memory. Chosen: enough to diagnose it."""
_WATCHED = 20
"""Chosen: the effects that look worst, which are diagnosed along with all else."""
_NAMED_CELLS = 2**21
"""A chosen budget of effects times draws, 16 MB."""

_State = list[Array]
"""The hyperparameters, as a layer of one level, and then each layer's effects."""


class Run:
    def __init__(self, layout: Layout, chain_count: int, most_draws: int, rng: np.random.Generator) -> None:
        """Chains advance in groups that depend on the model alone, so that the draws do not depend on the cores."""
        self.layout, self.chain_count, self.most_draws = layout, chain_count, most_draws
        effects = sum(layer.width**2 * layer.levels for layer in layout.layers)
        self._cells = 1 + 10 * effects + layout.row_count * (not layout.is_quadratic)
        count = max(count for cells, count in _GROUPINGS.items() if self._cells * chain_count >= cells)
        sizes = list(map(len, np.array_split(range(chain_count), min(count, chain_count))))
        self.groups, self.tuning = settled(layout, sizes, rng)
        self.warmup = self.sweeps = self.retunings = 0
        for sweeps in _LEARNING_SWEEPS:
            self._begin(sweeps)
            self.advance(sweeps, lambda _: None)
            self.tuning = learnt(self.tuning, self.groups, self._kept, sweeps // 2)
        errors = stage_errors(self.groups)
        self.tuning, stages = self.tuning._replace(redrawn=nearly_right(errors)), self.tuning.surrogate.stages
        self.joint_error = max((errors[at, each] for at, each in errors if stages[at][each].levels == 1), default=0)
        """Of the stages that are a single level, and so are accepted or rejected whole."""
        self._begin(_LONGEST_BURST)

    def retune(self) -> None:
        """With more effort, more tries and no steps saved. All sweeps so far become warm-up."""
        tuning = learnt(self.tuning, self.groups, self._kept, _LONGEST_BURST)
        self.tuning = tuning._replace(tries=[2 * each for each in tuning.tries])
        self.retunings += 1
        self._begin(_LONGEST_BURST)

    def _begin(self, sweeps: int) -> None:
        for chains in self.groups:
            chains.tune(self.tuning, sweeps)
        self.warmup, self.sweeps, self.stride = self.warmup + self.sweeps, 0, 1
        self._kept: list[list[_State]] = [[] for _ in self.groups]

    def advance(self, until: int, progress: Progress) -> None:
        burst = min(_LONGEST_BURST, 1 + _BURST_CELLS // (self._cells * self.chain_count * len(self.layout.paths)))
        while self.sweeps < until:
            sweeps = range(self.sweeps, min(until, self.sweeps + burst))
            done = map_in_threads(partial(self._states, sweeps=sweeps), self.groups)
            for kept, states in zip(self._kept, done, strict=True):
                kept += states
            if len(self._kept[0]) >= 2 * max(self.most_draws, _FEWEST_KEPT):
                self._kept, self.stride = [kept[::2] for kept in self._kept], 2 * self.stride
            self.sweeps = sweeps.stop
            progress(self.sweeps / until)

    @np.errstate(all="ignore")
    def _states(self, chains: Chains, sweeps: range) -> list[_State]:
        states = []
        for sweep in sweeps:
            chains.sweep()
            if sweep % self.stride == 0:
                states.append([chains.hyper().T[..., None], *chains.effects])
        return states

    def parts(self) -> list[Array]:
        """The hyperparameters, and then each layer's effects, as (chain, draw, column, level)."""
        parts = [np.empty((self.chain_count, len(self._kept[0]), *each.shape[::2])) for each in self._kept[0][0]]
        start = 0
        for chains, kept in zip(self.groups, self._kept, strict=True):
            for draw, state in enumerate(kept):
                for at, part in enumerate(parts):
                    own = part[start : start + chains.count, draw].swapaxes(0, 1)
                    own[:], state[at] = state[at], own  # so that the states are not held twice
            start += chains.count
        return parts


def rough_convergence(parts: list[Array]) -> Array:
    """Of all but the effects, and of the effects whose half-chains differ most: far cheaper than that of all."""
    hyper, *layers, population = (part.reshape(*part.shape[:2], -1) for part in parts)
    watched = [hyper, population]
    for effects in layers:
        half = effects.shape[1] // 2
        halves = [*effects[:, :half], *effects[:, half : 2 * half]]
        means = np.array([each.mean(axis=0) for each in halves])
        variances = np.array([np.einsum("de,de->e", each, each) / half for each in halves]) - means**2
        apart = np.maximum(means.var(axis=0) / variances.mean(axis=0), np.log(variances).var(axis=0) / 2)
        watched.append(effects[..., np.argsort(apart)[-_WATCHED:]])
    return convergence(np.concatenate(watched, axis=-1).transpose(2, 0, 1))


def named_draws(layout: Layout, parts: list[Array], chosen: Array) -> dict[str, Array]:
    """The `chosen` states of each chain. They are named in batches, since each step to that makes a copy."""
    chains, states = np.repeat(np.arange(len(parts[0])), len(chosen)), np.tile(chosen, len(parts[0]))
    step, draws = max(1, _NAMED_CELLS // sum(part[0, 0].size for part in parts)), dict[str, Array]()
    for at in (slice(start, start + step) for start in range(0, len(states), step)):
        hyper, *layers, population = (part[chains[at], states[at]] for part in parts)
        coefficients = layout.coefficients_at(population.swapaxes(0, 1))
        for name, values in layout.form.named(hyper[..., 0], coefficients, layout.as_in_form(layers)).items():
            if name not in draws:
                draws[name] = np.empty((*values.shape[:-1], len(states)))
            draws[name][..., at] = values
    return draws
