"""Short runs that find out what the data say about the effects, and leave chains ready to sample the guided form."""

import math
from collections.abc import Collection
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from bcm.engines.interface import SamplerPlan
from bcm.errors import BcmError
from bcm.inference.modes.concavity import Role, parameter_roles
from bcm.inference.posterior import generator
from bcm.inference.sampling.grouping import Grouping
from bcm.inference.sampling.guides import guidance_from
from bcm.inference.sampling.necks import WALKERS
from bcm.inference.sampling.probing import Probe
from bcm.inference.sampling.runs import Piloted
from bcm.inference.settings import Settings
from bcm.inference.standardising import carried, with_standardised
from bcm.inference.starts import usable
from bcm.inference.target import TargetDensity, open_quickest
from bcm.model.binding.bound import Bound
from bcm.model.binding.draft import Applied
from bcm.model.evaluation.evaluate import Draws, Evaluator
from bcm.model.queries.hierarchy import effects_without_a_mode
from bcm.numerics.arrays import Array
from bcm.progress import progress_bar
from bcm.rewrites.guidance import Guidance
from bcm.rewrites.noncentre import noncentre
from bcm.rewrites.population import STANDARDISED_KEY

_WARMUP, _DRAWS, _TREEDEPTH, _MOST_GUIDED_RUNS = 40, 25, 5, 4  # a chosen budget
_PROBED_DRAWS = 12
_EAGERNESS = 4
"""Measured: scales have long tails, which a short run underrates, and they are what mixes most slowly."""
_FAR_BETTER = 4  # of log density: chosen, so that a chain leaves no mode that has over about 2% of the mass
_SETTLED_RANGE_IN_SDS = 12  # chosen: 100 normal draws span about 5
_MOST_COEFFICIENTS, _MOST_SHARED = 60, 200
"""Chosen budgets: each costs a product for every level, at every step."""


class _Flight(NamedTuple):
    piloted: Piloted
    draws: Draws
    """Of the parameters before non-centring."""
    is_settled: bool


def pilot(plain: TargetDensity, starts: Array, settings: Settings, stack: ExitStack) -> Piloted | None:
    """Each run guides the next, and each chain goes on from its own end. None unless they all settle in one place."""
    rng, guide = generator(settings.seed, "pilot"), Guider(plain)
    if not guide.probe.nesting:
        return None
    try:
        last = _fly(plain, starts, None, settings.seed)
        for runs_left in reversed(range(_MOST_GUIDED_RUNS)):
            guidance = guide.near(last.draws, rng)
            guided = noncentre(guide.bound, guide.centred, guidance)
            assert isinstance(guided, Applied)
            form = plain.rewritten.with_noncentring(guided)
            target = stack.enter_context(open_quickest(form, settings.engine, plain.written))
            ends = {name: values[..., _DRAWS - 1 :: _DRAWS] for name, values in last.draws.items()}
            if len(starts := usable(target, _carried_on(target, guidance, ends, rng).T)) < settings.chain_count:
                return None
            _rescue_strays(target, starts)
            is_well_guided = last.is_settled and last.piloted.target is not plain
            last = _fly(target, starts, _first_metric(target, starts), int(rng.integers(2**31)))
            if last.is_settled and (is_well_guided or not runs_left):
                return last.piloted
    except (BcmError, np.linalg.LinAlgError):  # the run proper reports it, if it fares no better
        pass
    return None


class Guider:
    """Gives guidance from draws."""

    def __init__(self, plain: TargetDensity) -> None:
        assert plain.rewritten.centred
        self.bound, self.engine = plain.rewritten.centred, plain.engine
        model, grouping, moved = self.bound.model, Grouping(plain.written), plain.rewritten.non_centred
        self.centred = set(model.priors) - set(moved)
        levels = {name: model.nodes[name].dims[0] for name in moved if grouping.is_grouped(name)}
        # An effect that overlaps those of other levels can only be told from them as the coefficients are.
        shared = [name for name, dim in levels.items() if grouping.overlaps(dim)]
        size = sum(math.prod(self.bound.shape(model.nodes[name].dims)) for name in shared)
        coefficients = _coefficients(self.bound, plain.written, moved)
        coefficients += shared if len(shared) < len(levels) and size <= _MOST_SHARED else []
        levels = {name: dim for name, dim in levels.items() if name not in coefficients}
        bases = list(filter(grouping.is_basis, moved))
        nesting = {name: dict[str, Array]() for name in (*levels, *bases)}
        for fine, coarse in ((fine, coarse) for fine in levels for coarse in levels if fine != coarse):
            if (within := grouping.within(levels[fine], levels[coarse])) is not None:
                nesting[fine][coarse] = within
        limits = [limit for each in model.parameters for limit in (each.lower, each.upper) if limit]
        self.free = [p.name for p in model.parameters if p.name in coefficients and p.is_free]
        self.free = [name for name in self.free if name not in (*moved, *model.parameters_of(*limits))]
        self.bounded = [name for name in coefficients if name not in self.free]
        self.probe = Probe(
            self.bound,
            nesting,
            bases,
            self.free + self.bounded,
            [n for n in moved if n not in (*nesting, *coefficients)],
        )

    @np.errstate(all="ignore")
    def near(self, draws: Draws, rng: np.random.Generator) -> Guidance:
        chosen = np.linspace(0, Evaluator(self.bound, draws).draw_count - 1, _PROBED_DRAWS).astype(int)
        blocks, top = self.probe.at({name: values[..., chosen] for name, values in draws.items()}, self.engine, rng)
        count = sum(math.prod(draws[name].shape[:-1]) for name in self.free)
        return guidance_from(blocks, top, self.free, self.bounded, count)


def _coefficients(bound: Bound, written: Bound, effects: Collection[str]) -> list[str]:
    """The parameters that effects may trade off against: all but scales and other effects, the shortest first."""
    roles, pooled = parameter_roles(written), effects_without_a_mode(written.model)
    sizes = {
        each.name: math.prod(bound.shape(each.dims))
        for each in bound.model.parameters
        if each.name in roles and each.name not in (*effects, *pooled) and len(each.dims) < 2
        if each.is_ordered or (not each.structure and roles[each.name] != Role.SCALE)
    }
    shortest = sorted(sizes, key=sizes.__getitem__)
    kept = shortest[: np.searchsorted(np.cumsum([sizes[name] for name in shortest]), _MOST_COEFFICIENTS, "right")]
    return [name for name in sizes if name in kept and sizes[name]]


def _fly(target: TargetDensity, starts: Array, metric: Array | None, seed: int) -> _Flight:
    plan = SamplerPlan(starts, _WARMUP, _DRAWS, seed, 0.7, _TREEDEPTH, metric)  # a chosen adapt_delta
    with progress_bar("Pilot run") as progress:
        chains = target.session.sample(plan, progress)
    sampled, undo = target.draws_of(chains), target.rewritten.outcomes["non-centring"]
    assert isinstance(undo, Applied) and undo.recover
    points = target.coordinates.unconstrain(sampled)
    with np.errstate(all="ignore"):
        # Exact for independent normals, however few the draws.
        variances = points.std(axis=1) / target.session.gradients(np.ascontiguousarray(points.T))[1].std(axis=0)
    variances[_as_written(target)] *= _EAGERNESS
    # On a normal posterior, the energy's variance is the number of dimensions.
    is_level = np.ptp(chains.energy) < _SETTLED_RANGE_IN_SDS * np.sqrt(target.coordinates.size)
    piloted = Piloted(
        target,
        points[:, _DRAWS - 1 :: _DRAWS].T,
        variances,
        points[:, np.linspace(0, points.shape[1] - 1, WALKERS).astype(int)],
    )
    return _Flight(piloted, undo.recover(sampled, generator(seed, "pilot")), bool(is_level and (variances > 0).all()))


def _carried_on(target: TargetDensity, guidance: Guidance, ends: Draws, rng: np.random.Generator) -> Array:
    """Points with the ends' scales and coefficients, and effects that suit them."""
    coordinates, model = target.coordinates, target.coordinates.bound.model
    guided = [w for name, w in model.companions("standard").items() if name in guidance.guides]
    known = with_standardised(target.rewritten.centred or target.written, model, ends)
    points = carried({name: values for name, values in known.items() if name not in guided}, coordinates, rng)
    if guidance.free:
        evaluate = Evaluator(coordinates.bound, coordinates.constrain(points)[0])
        gaps = [ends[name] - evaluate(model.ref(name)) for name in guidance.free]
        points[coordinates.slices[STANDARDISED_KEY]] += np.linalg.solve(guidance.main.seen.root, np.vstack(gaps))
    return points


def _rescue_strays(target: TargetDensity, points: Array) -> None:
    """Gives a chain another's value of a scale, where that is far better.

    A chain that has driven a scale to nearly 0 is on a plateau, and would take long to wander off it.
    """
    for place in np.flatnonzero(_as_written(target))[:_MOST_COEFFICIENTS]:
        trials = np.repeat(points[:, None], len(points), axis=1)
        trials[..., place] = points[:, place]
        densities = target.session.gradients(trials.reshape(-1, points.shape[1]))[0].reshape(len(points), -1)
        is_stray = densities.max(axis=1) > np.diagonal(densities) + _FAR_BETTER
        points[is_stray, place] = points[densities.argmax(axis=1), place][is_stray]


def _first_metric(target: TargetDensity, starts: Array) -> Array:
    """1 for what is standardised. For the rest, a gradient's mean square is about the precision."""
    precisions = np.fmax(np.mean(target.session.gradients(starts)[1] ** 2, axis=0), 1)
    return np.where(_as_written(target), 1 / precisions, 1)


def _as_written(target: TargetDensity) -> Array:
    """Which coordinates are not standardised."""
    return target.coordinates.mask(target.written.model.priors)
