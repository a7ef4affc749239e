"""One run of NUTS: its program, starts and metric, and the diagnosis of its draws."""

from contextlib import ExitStack
from dataclasses import replace
from typing import Literal as OneOf
from typing import NamedTuple

import numpy as np

from bcm.engines.cores import threads_per_chain
from bcm.engines.interface import Chains, SamplerPlan
from bcm.errors import BcmError, listing
from bcm.inference.cost import dense_metric_cost, gradient_cost
from bcm.inference.posterior import Fit, generator
from bcm.inference.sampling.bridging import Bridge, Crossing, bridged_plan
from bcm.inference.sampling.budget import MAX_TREEDEPTH, tree_depth
from bcm.inference.sampling.diagnosis import Diagnosis, diagnose
from bcm.inference.sampling.funnels import unreached
from bcm.inference.sampling.necks import WALKERS, Neck, neck_along, unreachable, vague_axes
from bcm.inference.sampling.terrain import Terrain
from bcm.inference.settings import Settings
from bcm.inference.standardising import carried, with_standardised
from bcm.inference.starts import chain_starts
from bcm.inference.target import CHECKED_POINTS, TargetDensity, open_quickest, open_target
from bcm.model.evaluation.evaluate import Draws
from bcm.model.queries.hierarchy import pooled_priors
from bcm.numerics.arrays import Array
from bcm.rewrites import rewrite
from bcm.rewrites.rotate import FEWEST_COLUMNS
from bcm.rewrites.umbrella import with_umbrellas

CURE = "Without --literal, an untruncated dnorm prior has no such funnel; put bounded effects on a link's scale"
_STEPS_ON_A_SPHERE = 7  # of an iteration, on a standard normal of some dozens of dimensions


class Attempt(NamedTuple):
    centred: frozenset[str]
    adapt_delta: float
    warmup: int
    start: OneOf["laplace", "pilot", "afresh"] = "afresh"
    """After a pilot run, the effects are guided."""
    bridges: tuple[Bridge, ...] = ()


class Piloted(NamedTuple):
    target: TargetDensity
    """The guided form."""
    ends: Array
    """Of the chains, as rows."""
    inverse_metric: Array
    walkers: Array
    """A few of their points, as columns."""


class Run(NamedTuple):
    fit: Fit
    diagnosis: Diagnosis
    has_funnel: bool = False
    """Whether some effects with an estimated scale were sampled in the centred form."""
    walkers: Array | None = None
    """A few of the chains' points, as columns."""
    better_bridges: tuple[Bridge, ...] = ()
    """If it seldom crossed its own."""

    def doubted(self, reason: str) -> "Run":
        return self._replace(diagnosis=self.diagnosis._replace(unseen=(*self.diagnosis.unseen, reason)))


class Runner:
    def __init__(self, blank: Fit, stack: ExitStack) -> None:
        self.blank, self.settings, self.stack = blank, blank.settings, stack
        self.terrain: Terrain | None = None
        self.piloted: Piloted | None = None
        self._forms: dict[frozenset[str], TargetDensity] = {}
        self._targets: dict[tuple[frozenset[str] | None, tuple[Bridge, ...]], TargetDensity] = {}

    def form(self, centred: frozenset[str]) -> TargetDensity:
        """On the quickest engine, since it may only serve to prepare a run."""
        settings, bound = self.settings, self.blank.bound
        if centred not in self._forms:
            threads = threads_per_chain(settings.chain_count) if settings.engine == "embedded" else 1
            rewritten = rewrite(bound, "sample", settings.literal, centred, threads)
            form = self.stack.enter_context(open_quickest(rewritten, settings.engine, bound))
            if form.engine != settings.engine and not _is_faithful(form, settings):
                form = self.stack.enter_context(open_target(rewritten, settings.engine, bound))
            self._forms[centred] = form
        return self._forms[centred]

    def target(self, attempt: Attempt) -> TargetDensity:
        """On the engine that was asked for."""
        form, engine, bridges = self._form_of(attempt), self.settings.engine, attempt.bridges
        key = (None if self._pilot_of(attempt) else attempt.centred, bridges)
        if (form.engine != engine or bridges) and key not in self._targets:
            bound = with_umbrellas(form.rewritten.bound, [bridge.umbrella for bridge in bridges])
            rewritten = form.rewritten._replace(bound=bound)
            self._targets[key] = self.stack.enter_context(open_target(rewritten, engine, form.written))
        return self._targets.get(key, form)

    def necks(self, attempt: Attempt, points: Array, plain: Attempt, known: list[Neck]) -> tuple[Attempt, list[Neck]]:
        """Those that are not `known`, and the attempt whose form suits them: this one, or else the `plain` one."""
        form, other, rng = self._form_of(attempt), self.form(plain.centred), generator(self.settings.seed, "necks")
        model, written = other.coordinates.bound.model, self.blank.bound
        drawn: Draws = form.coordinates.constrain(points)[0]
        if form is not other:
            drawn = form.rewritten.recover(drawn, rng)
        if not (axes := vague_axes(other, drawn, known)):
            return attempt, []
        # Where a scale may be 0 the data say little of each level, and a guide from one end misleads at the other.
        is_lone = [len(written.model.nodes[name].dims) for name in other.rewritten.non_centred] == [1]
        is_lacking = any(axis.parameter.name not in form.coordinates.slices for axis in axes)
        if form is not other and (attempt.centred != plain.centred or is_lone or is_lacking):
            with np.errstate(all="ignore"):
                points = carried(with_standardised(written, model, drawn), other.coordinates, rng)
            attempt, form = plain, other
        return attempt, [neck for axis in axes if (neck := neck_along(form, axis, points, rng))]

    def starts(self, attempt: Attempt) -> Array:
        settings, form = self.settings, self.form(attempt.centred)
        count, rng = settings.chain_count, generator(settings.seed, "sample")
        if piloted := self._pilot_of(attempt):
            return piloted.ends[:count]
        if self.terrain and self._is_from_modes(attempt) and len(starts := self.terrain.starts(form, count, rng)):
            return np.resize(starts, (count, form.coordinates.size))
        return chain_starts(form, count, settings.init, rng)

    def plan(self, attempt: Attempt) -> SamplerPlan:
        settings, piloted = self.settings, self._pilot_of(attempt)
        metric = piloted.inverse_metric if piloted else None
        plan = SamplerPlan(
            self.starts(attempt),
            attempt.warmup,
            settings.draws_per_chain,
            settings.seed,
            attempt.adapt_delta,
            self._depth(attempt),
            _laplace_metric(self.terrain) if self.terrain and attempt.start == "laplace" else metric,
        )
        return bridged_plan(plan, self._form_of(attempt).coordinates, attempt.bridges)

    def judged(self, attempt: Attempt, plan: SamplerPlan, chains: Chains, thinning: int = 1) -> Run:
        target, seed = self.target(attempt), self.settings.seed
        sampled = target.draws_of(chains)
        target.check_density(_spaced(target, sampled, CHECKED_POINTS))
        unseen, walkers = list[str](), _spaced(target, sampled, WALKERS)
        better: tuple[Bridge, ...] = ()
        if bridges := attempt.bridges:
            crossing = Crossing(target, chains, bridges)
            if necks := crossing.uncrossed():
                unseen, better = [unreachable(necks)], crossing.revised()
            walkers, length = crossing.at_far_ends(WALKERS), self.settings.draws_per_chain
            chains = crossing.thinned(length, generator(seed, "bridges"))
            sampled, thinning = target.draws_of(chains), thinning * plan.draws // length
        form = self._form_of(attempt)
        has_funnel = bool(pooled_priors(form.coordinates.bound.model))
        if has_funnel and (scales := unreached(form, sampled, seed)):
            stopped = f"the chains stop short of the values of {listing(scales)} at which the effects are most alike"
            unseen.append(f"{stopped}. {CURE}")
        draws = target.rewritten.recover(sampled, generator(seed, "recover"))
        trouble = int(chains.divergent.sum()), int((chains.treedepth >= plan.max_treedepth).sum())
        diagnosis = diagnose(self.blank.bound, draws, len(plan.starts), *trouble)._replace(unseen=tuple(unseen))
        fit = replace(
            self.blank,
            draws=draws,
            program=form.code,
            engine=target.session.version,
            convergence=diagnosis.by_element(),
            sampler={"divergent": chains.divergent, "treedepth": chains.treedepth, "energy": chains.energy},
            history=(*target.rewritten.applied(), f"{self.described(attempt, thinning)}: {diagnosis.summary()}"),
        )
        return Run(fit, diagnosis, has_funnel, walkers, better)

    def described(self, attempt: Attempt, thinning: int = 1) -> str:
        settings = self.settings
        start = "from the modes" if self._is_from_modes(attempt) else "from dispersed starts"
        start = {"laplace": "from the Laplace approximation", "pilot": f"{start}, after a pilot run"}.get(
            attempt.start, start
        )
        if centred := [self.blank.bound.model.shown(name) for name in sorted(attempt.centred)]:
            start += f", with {listing(centred)} as written"
        if bridged := dict.fromkeys(bridge.axis.parameter.shown for bridge in attempt.bridges):
            start += f", bridged to the neck of {listing(list(bridged))}"
        return (
            f"{settings.chain_count} chains of {settings.draws_per_chain:,} {start}, warm-up {attempt.warmup:,}, "
            f"adapt_delta {attempt.adapt_delta}, max_treedepth {self._depth(attempt)}"
        ) + f", run {thinning} times as long and thinned" * (thinning > 1)

    def _depth(self, attempt: Attempt) -> int:
        return self.settings.max_treedepth or tree_depth(self.form(attempt.centred), self.settings.is_brief)

    def _form_of(self, attempt: Attempt) -> TargetDensity:
        return piloted.target if (piloted := self._pilot_of(attempt)) else self.form(attempt.centred)

    def _pilot_of(self, attempt: Attempt) -> Piloted | None:
        return self.piloted if attempt.start == "pilot" else None

    def _is_from_modes(self, attempt: Attempt) -> bool:
        terrain, is_asked = self.terrain, attempt.start != "afresh" and not self.settings.init
        return bool(terrain and (terrain.places_chains or (is_asked and terrain.modes[0].is_sound)))


def _spaced(target: TargetDensity, sampled: Draws, count: int) -> Array:
    """So many of the draws, as columns."""
    chosen = np.linspace(0, next(iter(sampled.values())).shape[-1] - 1, count).astype(int)
    return target.coordinates.unconstrain({name: values[..., chosen] for name, values in sampled.items()})


def _is_faithful(form: TargetDensity, settings: Settings) -> bool:
    """A fit may be on CmdStan just because the embedded engine runs its program wrongly."""
    try:
        form.check_density(chain_starts(form, CHECKED_POINTS, settings.init, generator(settings.seed, "check")).T)
    except BcmError:
        return False
    return True


def _laplace_metric(terrain: Terrain) -> Array:
    """A large one is dense only if the steps that it saves cost more than it does."""
    root, eigenvalues = terrain.modes[0].curvature.root, terrain.modes[0].curvature.eigenvalues
    steps = min(_STEPS_ON_A_SPHERE * np.sqrt(eigenvalues[-1] / eigenvalues[0]), 2**MAX_TREEDEPTH)
    saved = (steps - _STEPS_ON_A_SPHERE) * gradient_cost(terrain.target.coordinates)
    is_cheaper = saved < dense_metric_cost(len(root), _STEPS_ON_A_SPHERE) and steps < 2**MAX_TREEDEPTH
    # Stan refuses a dense one of a single cell under 1e-8.
    return (root**2).sum(axis=1) if (len(root) >= FEWEST_COLUMNS and is_cheaper) or len(root) == 1 else root @ root.T
