"""Learning the surrogate and the proposals from the chains' own states. No draw is kept while they still change."""

import math
from collections.abc import Sequence

import numpy as np

from bcm.engines.threads import map_in_threads
from bcm.inference.multilevel.sampling.chains import Chains, Notes, Tuning
from bcm.inference.multilevel.sampling.layout import Layout
from bcm.inference.multilevel.sampling.matching import fitted_surrogate
from bcm.inference.multilevel.sampling.starting import conditional_mode, normal_proposals
from bcm.inference.multilevel.sampling.surrogate import State, Surrogate
from bcm.numerics.arrays import Array

# All these are measured on drawn models, and affect only speed.
_MOST_ROUNDS, _SETTLED_RISE = 20, 2
_STATES = 8
_MOST_ERROR = 0.2
_FEWEST_TRIES, _MOST_TRIES = 2, 128
_CELLS_AT_ONCE = 2**16


def settled(layout: Layout, sizes: Sequence[int], rng: np.random.Generator) -> tuple[list[Chains], Tuning]:
    """Groups of chains of these sizes near the posterior, by moving the scales to their mode until that stays put."""
    surrogate, mode = conditional_mode(layout)
    groups = [Chains(layout, mode, size, own) for size, own in zip(sizes, rng.spawn(len(sizes)), strict=True)]
    tries = _tries(surrogate, [0.7**block.size for block in layout.blocks])
    centres = [np.zeros(block.size) for block in layout.blocks]
    for done in range(_MOST_ROUNDS):
        proposals, rise = normal_proposals(surrogate, [own[:, :1] for own in groups[0].effects], centres)
        tuning = Tuning(surrogate, proposals, tries, frozenset())
        states = [state for own in map_in_threads(lambda chains: _forced(chains, tuning), groups) for state in own]  # noqa: B023
        surrogate, centres = _refitted(surrogate, states), [proposal.median for proposal in proposals]
        if done and rise < _SETTLED_RISE:
            break
    return groups, tuning._replace(surrogate=surrogate)


@np.errstate(all="ignore")
def _forced(chains: Chains, tuning: Tuning) -> list[State]:
    chains.tune(tuning, 2)
    return [chains.sweep(is_forced=True) for _ in range(2)]


def learnt(tuning: Tuning, states: Sequence[Sequence[State]], notes: Sequence[Notes], is_bold: bool) -> Tuning:
    """From each group's states and notes over some sweeps. Only if `is_bold` are steps saved by joining them."""
    chosen = np.unique(np.linspace(len(states[0]) // 4, len(states[0]) - 1, _STATES).astype(int))
    surrogate = _refitted(tuning.surrogate, [own[at] for own in states for at in chosen])
    proposals, efficiencies = [], []
    for at, proposal in enumerate(tuning.proposals):
        seen = zip(*(each for own in notes for each in own.candidates[at]), strict=True)
        points, log_weights = (np.concatenate(parts, axis=-1) for parts in seen)
        shares = log_weights - np.logaddexp.reduce(log_weights)
        proposals.append(proposal.adapted(points.reshape(len(points), -1), shares.ravel()))
        # The chain's own value holds about 1 / (1 + e M) of the weight, among M tries of efficiency e.
        efficiencies.append((1 / np.exp(shares[0].mean()) - 1) / (len(shares) - 1))
    redrawn = _nearly_right(notes) if is_bold else frozenset()
    return Tuning(surrogate, proposals, _tries(surrogate, efficiencies), redrawn)


def _refitted(surrogate: Surrogate, states: list[State]) -> Surrogate:
    layout = surrogate.layout
    if layout.is_exact:
        return surrogate
    effects = [np.concatenate(layer, axis=1) for layer in zip(*states, strict=True)]
    count, step = effects[0].shape[1], 1 + _CELLS_AT_ONCE // layout.row_count
    return fitted_surrogate(layout, [[each[:, at : at + step] for each in effects] for at in range(0, count, step)])


def _tries(surrogate: Surrogate, efficiencies: Sequence[float]) -> list[int]:
    """With M tries of cost c and efficiency e, an effective draw costs (rest + c M)(1 + 4 / (e M)). In nanoseconds."""
    layout, tries = surrogate.layout, []
    passes = 0 if layout.is_quadratic else 2 * len(layout.paths)
    costs = [sum(500 + stage.table.size * (2 + stage.width) for stage in stages) for stages in surrogate.stages]
    rest = 40_000 * (1 + len(layout.layers)) + 10 * passes * layout.row_count + 5 * sum(costs)
    for path, cost in zip(layout.paths, costs, strict=True):
        for at in path.blocks:
            best = math.sqrt(4 * rest / (cost * np.fmax(efficiencies[at], 0.01) * len(efficiencies)))
            tries.append(min(max(round(best), _FEWEST_TRIES), _MOST_TRIES))
    return tries


def _nearly_right(notes: Sequence[Notes]) -> frozenset[tuple[int, int]]:
    """Of the stages that had steps of their own, those that can go with their path's scales at little loss."""
    errors: dict[tuple[int, int], Array] = {
        stage: np.quantile(np.hstack([each for own in notes for each in own.errors[stage]]), 0.75)
        for stage in notes[0].errors
    }
    redrawn: list[tuple[int, int]] = []
    for stage in sorted(errors, key=lambda stage: float(errors[stage])):
        if errors[stage] + sum(errors[each] for each in redrawn if each[0] == stage[0]) < _MOST_ERROR:
            redrawn.append(stage)
    return frozenset(redrawn)
