"""Learning the surrogate and the proposals from the chains' own states. No draw is kept while they still change."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from bcm.engines.threads import map_in_threads
from bcm.inference.multilevel.sampling.chains import Chains, Changes, Place, Tuning, require_digits
from bcm.inference.multilevel.sampling.layers import Layer
from bcm.inference.multilevel.sampling.layout import Layout
from bcm.inference.multilevel.sampling.matching import fitted_surrogate
from bcm.inference.multilevel.sampling.starting import conditional_mode, normal_proposals
from bcm.inference.multilevel.sampling.surrogate import State, Surrogate
from bcm.numerics.arrays import Array
from bcm.numerics.weights import efficiency

# All these are measured on drawn models, and affect only speed.
_MOST_ROUNDS, _SETTLED_RISE = 20, 2
_STATES = 8
_MOST_ERROR = 0.35
_FEWEST_TRIES, _MOST_TRIES = 2, 128
_CELLS_AT_ONCE = 2**16


def settled(layout: Layout, sizes: Sequence[int], rng: np.random.Generator) -> tuple[list[Place], Tuning]:
    """Groups of chains of these sizes near the posterior, by moving the scales to their mode until that stays put."""
    surrogate, mode = conditional_mode(layout)
    groups = [Place.first(layout, mode, size, own) for size, own in zip(sizes, rng.spawn(len(sizes)), strict=True)]
    tries = _tries(surrogate, [0.7**block.size for block in layout.blocks])
    spread = np.std(layout.form.likelihood.outcome - layout.offset) if layout.is_quadratic else 1
    centres = [block.is_scale * np.log(spread or 1) for block in layout.blocks]
    for done in range(_MOST_ROUNDS):
        proposals, rise = normal_proposals(surrogate, [own[:, :1] for own in groups[0].effects], centres)
        tuning = Tuning(surrogate, proposals, tries, frozenset())
        forced = list(map_in_threads(partial(_forced, tuning), groups))
        groups, states = [place for place, _ in forced], [state for _, own in forced for state in own]
        require_digits(surrogate, groups[0])
        effects, centres = _joined(states), [proposal.median for proposal in proposals]
        if done == _MOST_ROUNDS - 1 or (done > 1 and rise < _SETTLED_RISE):
            break
        surrogate = _refitted(surrogate, effects)
    if not layout.is_quadratic:
        orders = [_weakest_first(layer, own) for layer, own in zip(layout.layers, effects, strict=False)]
        layout.arrange(orders)
        for each in (effects, *(place.effects for place in groups)):
            each[:-1] = [own[order] for own, order in zip(each, orders, strict=False)]
    return groups, tuning._replace(surrogate=_refitted(surrogate, effects))


def _weakest_first(layer: Layer, effects: Array) -> Array:
    """Each column is carried given the later ones. So a new correlation moves the effects that matter least."""
    return np.argsort(np.mean(effects**2, axis=(1, 2)) * np.mean(layer.values**2, axis=1))


@np.errstate(all="ignore")
def _forced(tuning: Tuning, place: Place) -> tuple[Place, list[State]]:
    chains = Chains(tuning, place, 2)
    states = [chains.sweep(is_forced=True) for _ in range(2)]
    return chains.place, states


def learnt(tuning: Tuning, kept: Sequence[Sequence[State]], effort: int, rng: np.random.Generator) -> Tuning:
    """From each group's states over some sweeps, which begin with their hyperparameters."""
    chosen = np.unique(np.linspace(len(kept[0]) // 4, len(kept[0]) - 1, _STATES).astype(int))
    hyper, *effects = _joined([own[at] for at in chosen[::-1] for own in kept])
    surrogate, layout = _refitted(tuning.surrogate, effects), tuning.surrogate.layout
    hyper, effects = hyper[:, :_STATES, 0], [own[:, :_STATES] for own in effects]
    scales = [block.packed(hyper[block.positions])[:, None] for block in layout.blocks]
    proposals, efficiencies = list(tuning.proposals), []
    for at, path in enumerate(layout.paths):
        linear = surrogate.linear_terms(path.layers, effects)
        for which in path.blocks:
            log_density = partial(surrogate.log_marginal, at, which, scales, linear, effects)
            for _ in range(2):
                shape = (effort * layout.blocks[which].size, hyper.shape[1])
                points, log_proposal = proposals[which].draw(math.prod(shape), rng)
                log_weights = log_density(points.reshape(-1, *shape)) - log_proposal.reshape(shape)
                log_weights -= np.logaddexp.reduce(log_weights)
                proposals[which] = proposals[which].adapted(points, log_weights.ravel())
            efficiencies.append(efficiency(log_weights.ravel()))
    return Tuning(surrogate, proposals, _tries(surrogate, efficiencies), frozenset())


def _joined(states: Sequence[State]) -> list[Array]:
    return [np.concatenate(layer, axis=1) for layer in zip(*states, strict=True)]


def _refitted(surrogate: Surrogate, effects: State) -> Surrogate:
    layout = surrogate.layout
    if layout.is_exact:
        return surrogate
    count, step = effects[0].shape[1], 1 + _CELLS_AT_ONCE // layout.row_count
    return fitted_surrogate(layout, [[each[:, at : at + step] for each in effects] for at in range(0, count, step)])


def _tries(surrogate: Surrogate, efficiencies: Sequence[float]) -> list[int]:
    """With M tries of cost c and efficiency e in d coordinates, a draw costs (rest + c M)(1 + (2 + d) / (e M)) ns."""
    layout, tries = surrogate.layout, []
    passes = 0 if layout.is_quadratic else 2 * len(layout.paths)
    costs = [[500 + stage.table.size * (2 + stage.width) for stage in stages] for stages in surrogate.stages]
    rest = 60_000 * (1 + len(layout.layers)) + 10 * passes * layout.row_count + 5 * sum(map(sum, costs))
    for path, own in zip(layout.paths, costs, strict=True):
        for at in path.blocks:
            block = layout.blocks[at]
            cost = sum(own[0 if block.has_noise else min(map(path.layers.index, block.terms), default=0) :])
            best = math.sqrt((2 + block.size) * rest / (cost * np.fmax(efficiencies[at], 0.01) * len(efficiencies)))
            tries.append(min(max(round(best), _FEWEST_TRIES), _MOST_TRIES))
    return tries


def stage_errors(changes: Changes) -> dict[tuple[int, int], float]:
    """Roughly the variance of the log acceptance ratio, were all of a stage's effects drawn anew in one step."""
    return {stage: float(np.quantile(np.nan_to_num(np.hstack(own), nan=1e300), 0.75)) for stage, own in changes.items()}


def nearly_right(errors: dict[tuple[int, int], float]) -> frozenset[tuple[int, int]]:
    """The stages that can go with their path's scales at little loss, and so need no steps of their own."""
    redrawn: list[tuple[int, int]] = []
    for stage in sorted(errors, key=errors.__getitem__):
        if errors[stage] + sum(errors[each] for each in redrawn if each[0] == stage[0]) < _MOST_ERROR:
            redrawn.append(stage)
    return frozenset(redrawn)
