"""From nothing to tuned chains: to the mode, then to where the scales settle, and then learning from exact sweeps."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from bcm.engines.threads import map_in_threads
from bcm.inference.multilevel.sampling.chains import Chains, Notes, Tuning
from bcm.inference.multilevel.sampling.elimination import effects_from
from bcm.inference.multilevel.sampling.layout import Layout
from bcm.inference.multilevel.sampling.proposals import Proposal
from bcm.inference.multilevel.sampling.surrogate import State, Surrogate, fitted_surrogate
from bcm.numerics.arrays import Array
from bcm.numerics.differences import slope_and_bend

# All these are measured on drawn models, and affect only speed.
_MOST_ROUNDS = 40
_LEARNING_SWEEPS = (15, 35)
_STATES = 8
_MOST_ERROR = 0.2
_FEWEST_TRIES, _MOST_TRIES = 2, 128
_LONGEST_STEP, _LEAST_BEND, _DIFFERENCE = 2.0, 0.3, 1e-2
_LENGTHS = np.array([0, 0.03, 0.1, 0.3, 0.6, 1, 2, 4])
_CELLS_AT_ONCE = 2**19


def warmed_up(layout: Layout, sizes: Sequence[int], rng: np.random.Generator) -> tuple[list[Chains], Tuning, int]:
    """Groups of chains of these sizes, their tuning, and the sweeps that it took."""
    surrogate, mode = _conditional_mode(layout, rng)
    groups = [_chains_at(layout, mode, size, own) for size, own in zip(sizes, rng.spawn(len(sizes)), strict=True)]
    everything = frozenset((at, each) for at, path in enumerate(layout.paths) for each in range(len(path.layers)))
    proposals = [Proposal.normal(np.zeros(block.size), np.eye(block.size)) for block in layout.blocks]
    tries = _tries(layout, surrogate, [0.7**block.size for block in layout.blocks])
    tuning, sweeps = Tuning(surrogate, proposals, tries, everything if layout.is_quadratic else frozenset()), 0
    centres = [np.zeros(block.size) for block in layout.blocks]
    for _ in range(_MOST_ROUNDS):
        proposals, shift = _fitted_scales(groups, tuning, centres)
        tuning, sweeps = tuning._replace(proposals=proposals), sweeps + 2
        tuning = _with_surrogate(tuning, _explored(groups, tuning, 2, is_forced=True))
        if shift < 2 and sweeps > 2:
            break
    for count in _LEARNING_SWEEPS:
        notes = Notes(layout), *(Notes(layout) for _ in groups[1:])
        for chains, own in zip(groups, notes, strict=True):
            chains.notes = own
        tuning, sweeps = _learnt(_with_surrogate(tuning, _explored(groups, tuning, count)), notes), sweeps + count
    for chains in groups:
        chains.notes = None
    if not layout.is_quadratic:
        tuning = tuning._replace(redrawn=_nearly_right(notes))
    return groups, tuning, sweeps


def _chains_at(layout: Layout, effects: State, count: int, rng: np.random.Generator) -> Chains:
    points = [np.zeros((block.size, count)) for block in layout.blocks]
    return Chains(layout, [own.repeat(count, axis=1) for own in effects], points, rng)


def _conditional_mode(layout: Layout, rng: np.random.Generator) -> tuple[Surrogate, State]:
    """Roughly, where the scales' coordinates are zero, by Newton steps in one path after another."""
    form = layout.form
    shapes = [
        *((layer.width, 1, layer.levels) for layer in layout.layers),
        (len(layout.origin) + len(layout.own), 1, 1),
    ]
    chain = _chains_at(layout, list(map(np.zeros, shapes)), 1, rng)

    def log_density(effects: State) -> float:
        in_order = [effects[layout.order.index(at)].transpose(1, 2, 0) for at in range(len(form.terms))]
        total = form.log_density(layout.hyper_at(effects[-1]), layout.coefficients_at(effects[-1]), in_order)
        return float(np.fmax(total[0], -np.inf))

    height = log_density(chain.effects)
    for _ in range(_MOST_ROUNDS):
        start, chain.surrogate = list(chain.effects), fitted_surrogate(layout, [chain.effects])
        for at, (path, stages) in enumerate(zip(layout.paths, chain.surrogate.stages, strict=True)):
            linear = chain.surrogate.linear_terms(path.layers, chain.effects)
            factor = [each[:, :, 0] for each in chain.weigh(at, chain.scales, linear, None)[0]]
            for layer, own in zip(
                path.layers, effects_from(stages, factor, [np.zeros(())] * len(stages), []), strict=True
            ):
                chain.effects[layer] = own
        if layout.is_quadratic:
            break
        for _ in range(_MOST_ROUNDS):
            if (reached := log_density(chain.effects)) >= height:
                break
            chain.effects = [(old + new) / 2 for old, new in zip(start, chain.effects, strict=True)]
        gain, height = reached - height, reached
        if not gain > 1 + sum(map(math.prod, shapes)) / 20:  # a draw is lower by half the number of effects
            break
    return chain.surrogate if layout.is_quadratic else fitted_surrogate(layout, [chain.effects]), chain.effects


def _fitted_scales(groups: list[Chains], tuning: Tuning, centres: list[Array]) -> tuple[list[Proposal], float]:
    """Moves `centres` and all chains to each block's mode, given the first chain's other effects.

    Returns normal proposals there, and the greatest rise in log density for each coordinate.
    """
    first, proposals, shift = groups[0], list(tuning.proposals), 0.0
    first.surrogate, layout = tuning.surrogate, first.layout
    scales = [block.packed(centre[:, None])[:, None] for block, centre in zip(layout.blocks, centres, strict=True)]
    for at, path in enumerate(layout.paths):
        linear = [each[:, :1] for each in tuning.surrogate.linear_terms(path.layers, first.effects)]
        step = 1 + _CELLS_AT_ONCE // sum(stage.table.size + 1 for stage in tuning.surrogate.stages[at])

        def log_marginal(
            which: int, points: Array, at: int = at, linear: list[Array] = linear, step: int = step
        ) -> Array:
            packed = layout.blocks[which].packed(points)[..., None]
            parts = np.split(packed, range(step, packed.shape[1], step), axis=1)
            tried = ([*scales[:which], part, *scales[which + 1 :]] for part in parts)
            return np.concatenate([first.weigh(at, each, linear, which)[1][:, 0] for each in tried])

        for which in path.blocks:
            block = layout.blocks[which]
            centres[which], covariance, rise = _peak(
                lambda points, which=which: log_marginal(which, points), centres[which]
            )
            proposals[which], shift = Proposal.normal(centres[which], covariance), max(shift, rise / block.size)
            scales[which] = block.packed(centres[which][:, None])[:, None]
    return proposals, shift


def _peak(log_density: Callable[[Array], Array], point: Array) -> tuple[Array, Array, float]:
    """By Newton steps: the mode, the covariance there, and the rise. The density takes points as columns."""
    size, rise = len(point), 0.0
    axes = np.eye(size)
    steps = [np.zeros(size), *axes, *-axes, *(axes[i] + axes[j] for j in range(size) for i in range(j))]
    for _ in range(_MOST_ROUNDS):
        heights = log_density(point[:, None] + _DIFFERENCE * np.transpose(steps))
        gains = dict(zip(map(tuple, steps), heights - heights[0], strict=True))
        slope, bend = slope_and_bend(lambda step, gains=gains: gains[tuple(step)], size)
        values, vectors = np.linalg.eigh(bend / _DIFFERENCE**2)
        covariance = (vectors / np.maximum(np.abs(values), _LEAST_BEND)) @ vectors.T
        step = covariance @ slope / _DIFFERENCE
        if step @ slope / _DIFFERENCE < 0.3:  # within about half an sd
            return point + step, covariance, rise
        tried = point[:, None] + np.outer(step / max(1, np.abs(step).max() / _LONGEST_STEP), _LENGTHS)
        reached = log_density(tried)
        point, rise = tried[:, reached.argmax()], rise + reached.max() - reached[0]
        if not reached.argmax():
            break
    return point, covariance, rise


def _explored(groups: list[Chains], tuning: Tuning, sweeps: int, is_forced: bool = False) -> list[State]:
    """Some of the states that so many sweeps pass through."""
    wanted = set(np.linspace(sweeps - 1, sweeps // 4, _STATES).astype(int).tolist())

    @np.errstate(all="ignore")
    def explore(chains: Chains) -> list[State]:
        chains.tune(tuning, sweeps)
        states: list[State] = []
        for sweep in range(sweeps):
            chains.sweep(is_forced)
            states += [list(chains.effects)] * (sweep in wanted)
        return states

    return [state for states in map_in_threads(explore, groups) for state in states]


def _with_surrogate(tuning: Tuning, states: list[State]) -> Tuning:
    layout = tuning.surrogate.layout
    if layout.is_exact:
        return tuning
    together = max(1, 2**16 // (layout.row_count * states[0][0].shape[1]))  # cells that fit the cache
    together = max(count for count in range(1, together + 1) if len(states) % count == 0)
    batches = [zip(*states[at : at + together], strict=True) for at in range(0, len(states), together)]
    joined = [[np.concatenate(layer, axis=1) for layer in batch] for batch in batches]
    return tuning._replace(surrogate=fitted_surrogate(layout, joined))


def _learnt(tuning: Tuning, notes: Sequence[Notes]) -> Tuning:
    proposals, efficiencies = [], []
    for at, proposal in enumerate(tuning.proposals):
        points, log_weights = (
            np.concatenate(parts, axis=-1)
            for parts in zip(*(each for own in notes for each in own.candidates[at]), strict=True)
        )
        shares = log_weights - np.logaddexp.reduce(log_weights)
        proposals.append(proposal.adapted(points.reshape(len(points), -1), shares.ravel()))
        # The chain's own value holds about 1 / (1 + e M) of the weight, among M tries of efficiency e.
        efficiencies.append((1 / np.exp(shares[0]).mean() - 1) / (len(shares) - 1))
    return tuning._replace(proposals=proposals, tries=_tries(tuning.surrogate.layout, tuning.surrogate, efficiencies))


def _tries(layout: Layout, surrogate: Surrogate, efficiencies: Sequence[float]) -> list[int]:
    """With M tries of cost c and efficiency e, an effective draw costs (rest + c M)(1 + 4 / (e M)). In nanoseconds."""
    passes = 0 if layout.is_quadratic else 2 * len(layout.paths)
    costs = [sum(500 + stage.table.size * (2 + stage.width) for stage in stages) for stages in surrogate.stages]
    rest = 40_000 * (1 + len(layout.layers)) + 10 * passes * layout.row_count + 5 * sum(costs)
    tries = [0] * len(efficiencies)
    for path, cost in zip(layout.paths, costs, strict=True):
        for at in path.blocks:
            best = math.sqrt(4 * rest / (cost * max(efficiencies[at], 0.01) * len(tries)))
            tries[at] = int(np.clip(round(best), _FEWEST_TRIES, _MOST_TRIES))
    return tries


def _nearly_right(notes: Sequence[Notes]) -> frozenset[tuple[int, int]]:
    """The stages that can all be drawn anew along with their path's scales, at little loss of acceptance."""
    errors = {
        stage: np.quantile(np.hstack([np.hstack(own.errors[stage]) for own in notes]), 0.75)
        for stage in notes[0].errors
    }
    redrawn: list[tuple[int, int]] = []
    for stage in sorted(errors, key=errors.__getitem__):
        if errors[stage] + sum(errors[each] for each in redrawn if each[0] == stage[0]) < _MOST_ERROR:
            redrawn.append(stage)
    return frozenset(redrawn)
