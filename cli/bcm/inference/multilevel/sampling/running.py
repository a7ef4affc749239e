"""Running the chains for as long as their diagnostics ask, and keeping a bounded number of evenly spaced draws."""

import math
from collections.abc import Iterator

import numpy as np

from bcm.engines.forks import in_forks
from bcm.inference.multilevel.sampling.chains import Chains, Changes, Place
from bcm.inference.multilevel.sampling.layout import Layout
from bcm.inference.multilevel.sampling.tuning import learnt, nearly_right, settled, stage_errors
from bcm.inference.sampling.convergence import convergence
from bcm.numerics.arrays import Array
from bcm.progress import Progress

_GROUPINGS = {0: 1, 2**13: 2, 2**18: 4}
"""From so many rows times chains, so many groups. Each can have a core, and costs Python's overhead once more."""
_BURST_CELLS, _LONGEST_BURST = 2**26, 100
"""Rows times sweeps, and sweeps: some tenths of a second, after which Ctrl-C is heard."""
_LEARNING_SWEEPS = (12, 30)
"""Measured: each stretch ends with a new tuning."""
_FEWEST_KEPT = 1000
"""Of a long chain's states, which are thinned to bound the memory. Chosen: enough to diagnose it."""
_WATCHED = 20
"""Chosen: the effects that look worst, which are diagnosed along with all else."""
_BATCH_CELLS = 2**21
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
            self._begin()
            self.advance(sweeps, lambda _: None)
            self.tuning = learnt(self.tuning, self._kept, sweeps // 2, self.groups[0].rng)
        errors = stage_errors(self._changes)
        self.tuning, stages = self.tuning._replace(redrawn=nearly_right(errors)), self.tuning.surrogate.stages
        self.joint_error = max((errors[at, each] for at, each in errors if stages[at][each].levels == 1), default=0)
        """Of the stages that are a single level, and so are accepted or rejected whole."""
        self._begin()

    def retune(self) -> None:
        """With more effort, more tries and no steps saved. All sweeps so far become warm-up."""
        tuning = learnt(self.tuning, self._kept, _LONGEST_BURST, self.groups[0].rng)
        self.tuning = tuning._replace(tries=[2 * each for each in tuning.tries])
        self.retunings += 1
        self._begin()

    def _begin(self) -> None:
        self.warmup, self.sweeps, self.stride = self.warmup + self.sweeps, 0, 1
        self._kept: list[list[_State]] = [[] for _ in self.groups]

    def advance(self, until: int, progress: Progress) -> None:
        burst = min(_LONGEST_BURST, 1 + _BURST_CELLS // (self._cells * self.chain_count * len(self.layout.paths)))
        self._changes = Changes()
        with in_forks(self._burst, len(self.groups)) as perform:
            while self.sweeps < until:
                sweeps = range(self.sweeps, min(until, self.sweeps + burst))
                tasks = [(place, sweeps, self.stride) for place in self.groups]
                for at, (place, states, changes) in enumerate(perform(tasks)):
                    self.groups[at] = place
                    self._kept[at] += states
                    for stage, own in changes.items():
                        self._changes.setdefault(stage, []).extend(own)
                if len(self._kept[0]) >= 2 * max(self.most_draws, _FEWEST_KEPT):
                    self._kept, self.stride = [kept[::2] for kept in self._kept], 2 * self.stride
                self.sweeps = sweeps.stop
                progress(self.sweeps / until)

    @np.errstate(all="ignore")
    def _burst(self, task: tuple[Place, range, int]) -> tuple[Place, list[_State], Changes]:
        place, sweeps, stride = task
        chains, states = Chains(self.tuning, place, len(sweeps)), []
        for sweep in sweeps:
            chains.sweep()
            if sweep % stride == 0:
                states.append([chains.hyper().T[..., None], *chains.effects])
        return chains.place, states, chains.changes

    @property
    def state_count(self) -> int:
        return len(self._kept[0])

    def population(self) -> Array:
        """Its layer, as (column, state of any chain, level)."""
        return np.concatenate([state[-1] for kept in self._kept for state in kept], axis=1)

    def batches(self, states: Array) -> Iterator[list[Array]]:
        """Of those states: the hyperparameters, and then each layer's effects, as (chain, draw, column, level).

        All at once they would be a second copy of the draws.
        """
        first = self._kept[0][0]
        step = max(1, _BATCH_CELLS // (self.chain_count * sum(each[:, 0].size for each in first)))
        for some in np.split(states, range(step, len(states), step)):
            by_group = ([np.array([kept[i][at] for i in some]) for kept in self._kept] for at in range(len(first)))
            yield [np.concatenate([each.transpose(2, 0, 1, 3) for each in groups]) for groups in by_group]


def rough_convergence(run: Run) -> Array:
    """Of all but the effects, and of the effects whose half-chains differ most: far cheaper than that of all."""
    states, half = np.arange(run.state_count), run.state_count // 2
    watched: list[slice | Array] = []
    for first, second in zip(_moments(run, states[:half]), _moments(run, states[half : 2 * half]), strict=True):
        means, squares = np.concatenate([first, second], axis=1)
        variances = squares - means**2
        apart = np.maximum(means.var(axis=0) / variances.mean(axis=0), np.log(variances).var(axis=0) / 2)
        watched.append(np.argsort(apart)[-_WATCHED:])
    watched = [slice(None), *watched, slice(None)]
    kept = [
        np.concatenate([_flat(part)[..., own] for part, own in zip(parts, watched, strict=True)], axis=-1)
        for parts in run.batches(states)
    ]
    return convergence(np.concatenate(kept, axis=1).transpose(2, 0, 1))


def _flat(part: Array) -> Array:
    return part.reshape(*part.shape[:2], -1)


def _moments(run: Run, states: Array) -> list[Array]:
    """For each layer of effects, the means and the mean squares, as (2, chain, effect)."""
    sums = [np.zeros(())] * len(run.layout.layers)
    for _, *layers, _ in run.batches(states):
        for at, effects in enumerate(map(_flat, layers)):
            sums[at] = sums[at] + np.array([effects.sum(axis=1), np.einsum("cde,cde->ce", effects, effects)])
    return [each / len(states) for each in sums]


def named_draws(run: Run, chosen: Array) -> dict[str, Array]:
    """The `chosen` states of each chain."""
    layout, draws, start = run.layout, dict[str, Array](), 0
    for parts in run.batches(chosen):
        at = slice(start, start := start + parts[0].shape[1])
        hyper, *layers, population = (part.reshape(math.prod(part.shape[:2]), *part.shape[2:]) for part in parts)
        coefficients = layout.coefficients_at(population.swapaxes(0, 1))
        for name, values in layout.form.named(hyper[..., 0], coefficients, layout.as_in_form(layers)).items():
            if name not in draws:
                draws[name] = np.empty((*values.shape[:-1], run.chain_count, len(chosen)))
            draws[name][..., at] = values.reshape(*values.shape[:-1], run.chain_count, -1)
    return {name: values.reshape(*values.shape[:-2], -1) for name, values in draws.items()}
