"""`sample`: NUTS from the Laplace approximation where that is sound, and again more safely if it falls short."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bcm.engines.cores import threads_per_chain
from bcm.engines.interface import SamplerPlan
from bcm.errors import BcmError, listing
from bcm.inference.cost import CostedDensity
from bcm.inference.modes.newton import Curvature
from bcm.inference.modes.search import Verdict, judge, several_modes
from bcm.inference.posterior import Fit, generator
from bcm.inference.sampling.centring import first_centring, pinned_by_data, with_starts
from bcm.inference.sampling.diagnosis import MOST_DIVERGENT, WORST_RHAT, Diagnosis, diagnose
from bcm.inference.sampling.funnels import unreached
from bcm.inference.sampling.guides import blank_guides, piloted_guides
from bcm.inference.sampling.jumping import jump
from bcm.inference.sampling.terrain import Terrain, terrain_of
from bcm.inference.starts import chain_starts
from bcm.inference.target import CHECKED_POINTS, TargetDensity, open_target
from bcm.model.distributions.continuous import CUSTOM
from bcm.model.queries.hierarchy import can_be_noncentred, pooled_priors
from bcm.numerics.arrays import Array
from bcm.progress import progress_bar
from bcm.rewrites import rewrite
from bcm.rewrites.guided import Guide
from bcm.rewrites.rotate import FEWEST_COLUMNS

SHORT_WARMUP = 100
"""Under 150, so Stan keeps the metric that it is given."""
POOLED_WARMUP = 500  # chosen: half of Stan's
STANDARD_WARMUP = 1000  # Stan's default, as is the next
MAX_TREEDEPTH = 10
MAX_RUNS = 4  # a chosen budget
_MANY_COORDINATES = 100  # this and the next are chosen, and affect only speed
_MOST_DIAGONAL_CONDITION = 2.0
_UNFINISHED = "the search was still finding higher modes when it ended. Give start values with --init"
_CURE = "Without --literal, an untruncated dnorm prior has no such funnel; put bounded effects on a link's scale"


class _Attempt(NamedTuple):
    centred: frozenset[str]
    adapt_delta: float
    warmup: int
    from_laplace: bool
    is_guided: bool
    """Whether a pilot run tells the non-centred effects what the data say about them."""


class _Run(NamedTuple):
    fit: Fit
    diagnosis: Diagnosis
    has_funnel: bool = False
    """Whether some effects with an estimated scale were sampled in the centred form."""


def sample(blank: Fit) -> Fit:
    with ExitStack() as stack:
        return _Sampler(blank, stack).best_run()


class _Sampler:
    def __init__(self, blank: Fit, stack: ExitStack) -> None:
        self.blank, self.settings, self.stack = blank, blank.settings, stack
        self.targets: dict[tuple[frozenset[str], bool], TargetDensity] = {}
        self.blank_guides = {} if self.settings.literal else blank_guides(blank.bound)
        self.guides: dict[str, Guide] = {}
        self.terrain: Terrain | None = None
        self.verdict = Verdict()
        self.set_aside: list[_Run] = []
        """Runs that may not be kept, whatever their diagnostics."""
        self.runs: dict[_Attempt, _Run] = {}

    def best_run(self) -> Fit:
        jumped, terrain = self._try_runs(), self.terrain
        runs = [self._judged(attempt) for attempt in self.runs]
        kept = min(runs, key=lambda run: run.diagnosis.badness)
        if not jumped and kept.diagnosis.doubts() and terrain and not terrain.modes[1:]:
            jumped = self._jumped(kept)
        fit, diagnosis, _ = kept = jumped or kept
        runs = [*self.set_aside, *runs, *filter(None, [jumped])]
        history = [f"{'kept' if run is kept else 'set aside'}: {run.fit.history[-1]}" for run in runs]
        if terrain and not terrain.survey.listable:
            diagnosis = _doubted(kept, _UNFINISHED).diagnosis
        cautions = self.verdict.cautions + diagnosis.cautions()
        if terrain and terrain.modes[1:] and not diagnosis.unseen:
            if jumped:
                several = several_modes(terrain.target, terrain.modes)
                several += f", and the greatest holds {terrain.survey.masses.shares[0]:.1%}"
                cautions += (f"{several}. The draws cover them all, but a mean or an interval can hide that",)
        elif terrain and terrain.modes[0].is_flat:
            cautions += self.verdict.doubts  # the chains may or may not have coped with it
        return replace(fit, history=(*fit.history[:-1], *history), doubts=diagnosis.doubts(), cautions=cautions)

    def _try_runs(self) -> _Run | None:
        """Fills `runs`, and gives draws that jump between modes if those are called for and can be had."""
        attempt: _Attempt | None = self._first_attempt()
        while attempt and len(self.runs) < MAX_RUNS:
            try:
                run = self._run(attempt)
            except BcmError:
                if not attempt.is_guided:
                    raise
                attempt = attempt._replace(is_guided=False)  # a wild guide can overflow
                continue
            if self._found_more(run):
                self.set_aside += [*self.runs.values(), run]
                self.runs, attempt = {}, attempt._replace(is_guided=False)
                continue
            if self.terrain and self.terrain.modes[1:]:
                is_crossed = self.terrain.is_crossed_by(run.fit.draws)
                if not is_crossed:
                    run = _doubted(run, several_modes(self.terrain.target, self.terrain.modes))
                self.runs[attempt] = run
                if not run.diagnosis.is_clean and ((jumped := self._jumped(run)) or not is_crossed):
                    return jumped
            self.runs[attempt] = run
            if run.diagnosis.is_clean:
                break
            attempt = next((each for each in self._safer(attempt, run) if each not in self.runs), None)
        return None

    def _found_more(self, run: _Run) -> bool:
        """Chains that disagree may be in modes that the search missed, which no later run may then ignore."""
        terrain = self.terrain
        if not terrain or not terrain.roles.any() or terrain.modes[1:] or self.set_aside:
            return False
        return WORST_RHAT < run.diagnosis.worst_rhat < np.inf and terrain.learns_from(run.fit.draws)

    def _judged(self, attempt: _Attempt) -> _Run:
        """Shorter steps make fewer divergences in a funnel, and still do not get to the end of it."""
        run = self.runs[attempt]
        alike = [each.diagnosis for tried, each in self.runs.items() if tried.centred == attempt.centred]
        if not run.has_funnel or run.diagnosis.is_clean or run.diagnosis.doubts():
            return run
        if (worst := max(each.divergent for each in alike)) > MOST_DIVERGENT * run.diagnosis.total:
            return _doubted(run, f"{worst:,} draws of another run diverged, and no retry was free of trouble. {_CURE}")
        return run._replace(diagnosis=run.diagnosis._replace(unseen=max(each.unseen for each in alike)))

    def _jumped(self, run: _Run) -> _Run | None:
        terrain, settings, rng = self.terrain, self.settings, generator(self.settings.seed, "jump")
        if not (terrain and terrain.allows_jumps):
            return None
        density, count = CostedDensity(terrain.target.coordinates), settings.chain_count * settings.draws_per_chain
        points = jump(density, terrain.survey.masses.mixture, terrain.points(run.fit.draws), count, rng)
        if points is None:
            return None
        draws = terrain.draws(points, rng)
        diagnosis = diagnose(self.blank.bound, draws, settings.chain_count)
        done = f"{count:,} draws by Metropolis jumps between the modes: {diagnosis.summary()}"
        history = (*terrain.target.rewritten.applied(), done)
        fit = replace(run.fit, draws=draws, convergence=diagnosis.by_element(), sampler={}, history=history)
        return _Run(fit, diagnosis) if diagnosis.mixes else None

    def _first_attempt(self) -> _Attempt:
        settings, model = self.settings, self.blank.bound.model
        centred = first_centring(self.blank.bound, settings)
        target = self._target(centred)
        has_funnel = target.rewritten.did("non-centring")
        is_pooled = bool(has_funnel or pooled_priors(target.coordinates.bound.model))
        is_mixture = any(factor.distribution is CUSTOM for factor in model.factors)
        warmup = POOLED_WARMUP if is_pooled and not settings.literal else STANDARD_WARMUP
        terrain = self.terrain = terrain_of(target, settings, is_pooled, self.stack)
        if terrain and terrain.target is target and not (settings.literal or is_mixture):
            self.verdict = judge(target, terrain.modes[0], terrain.modes[1:])
            warmup = STANDARD_WARMUP if self.verdict.doubts else SHORT_WARMUP
        # On a near-normal posterior of many dimensions, longer steps halve each trajectory and lose nothing.
        is_roomy = warmup == SHORT_WARMUP and target.coordinates.size >= _MANY_COORDINATES
        # 0.8 is Stan's default, 0.65 is best in many dimensions (Beskos et al. 2013), and 0.9 is chosen.
        adapt_delta = settings.adapt_delta or (0.9 if has_funnel else 0.65 if is_roomy else 0.8)
        chosen = warmup if settings.warmup is None else settings.warmup
        attempt = _Attempt(centred, adapt_delta, chosen, warmup == SHORT_WARMUP, False)
        guidable = [name for name in self.blank_guides if name not in centred and name in self._flexible(centred)]
        if guidable and not (terrain and terrain.modes[1:]):
            self.guides = piloted_guides(target, self.blank.bound, guidable, settings, partial(self._starts, attempt))
        return attempt._replace(is_guided=bool(self.guides))

    def _safer(self, last: _Attempt, run: _Run) -> Iterator[_Attempt]:
        """What to try next, most promising first. What the user fixed stays fixed."""
        settings, bound = self.settings, self.blank.bound
        standard = last._replace(adapt_delta=settings.adapt_delta or max(last.adapt_delta, 0.8))
        if settings.warmup is None:
            standard = standard._replace(warmup=STANDARD_WARMUP, from_laplace=False)
        if not run.diagnosis.mixes:
            standard = standard._replace(is_guided=False)
        flexible = [] if settings.literal else self._flexible(last.centred)
        fixed = with_starts(bound.model, settings)
        suits_either = standard.is_guided and set(flexible) == set(self.guides)
        pinned = pinned_by_data(bound, run.fit.draws, flexible) | fixed
        if flexible and not suits_either and pinned != last.centred:
            yield standard._replace(centred=pinned, is_guided=False)
        if (run.diagnosis.divergent or run.diagnosis.unseen) and settings.adapt_delta is None:
            yield standard._replace(adapt_delta=0.95 if last.adapt_delta < 0.9 else 0.99)  # the customary steps up
            if not run.diagnosis.doubts():
                yield standard._replace(adapt_delta=0.999)
        yield standard
        if flexible:
            yield standard._replace(centred=frozenset(flexible) - last.centred | fixed, is_guided=False)

    def _flexible(self, centred: frozenset[str]) -> list[str]:
        """The effects that are sampled, and can be in either form."""
        nodes = self._target(centred).coordinates.bound.model.nodes
        return [name for name in can_be_noncentred(self.blank.bound.model) if name in nodes]

    def _target(self, centred: frozenset[str], is_guided: bool = False) -> TargetDensity:
        """Guided or not, the program is the same, so CmdStan compiles it once."""
        settings, bound = self.settings, self.blank.bound
        if (centred, is_guided) not in self.targets:
            threads = threads_per_chain(settings.chain_count) if settings.engine == "embedded" else 1
            guides = self.guides if is_guided else self.blank_guides
            rewritten = rewrite(bound, "sample", settings.literal, centred, threads, guides)
            self.targets[centred, is_guided] = self.stack.enter_context(open_target(rewritten, settings.engine, bound))
        return self.targets[centred, is_guided]

    def _is_from_modes(self, attempt: _Attempt) -> bool:
        return bool(self.terrain and (self.terrain.places_chains or (attempt.from_laplace and not self.settings.init)))

    def _starts(self, attempt: _Attempt, count: int, rng: np.random.Generator) -> Array:
        target = self._target(attempt.centred, attempt.is_guided)
        terrain = self.terrain if self._is_from_modes(attempt) else None
        if terrain and len(starts := terrain.starts(target, count, rng, attempt.is_guided)):
            return np.resize(starts, (count, target.coordinates.size))
        return chain_starts(target, count, self.settings.init, rng)

    def _plan(self, attempt: _Attempt, rng: np.random.Generator) -> SamplerPlan:
        settings = self.settings
        return SamplerPlan(
            self._starts(attempt, settings.chain_count, rng),
            attempt.warmup,
            settings.draws_per_chain,
            settings.seed,
            attempt.adapt_delta,
            settings.max_treedepth or MAX_TREEDEPTH,
            _inverse_metric(self.terrain.modes[0].curvature) if self.terrain and attempt.from_laplace else None,
        )

    def _run(self, attempt: _Attempt) -> _Run:
        target, rng = self._target(attempt.centred, attempt.is_guided), generator(self.settings.seed, "sample")
        plan = self._plan(attempt, rng)
        with progress_bar("Sampling again" if self.runs else "Sampling") as progress:
            chains = target.session.sample(plan, progress)
        sampled = target.draws_of(chains)
        spaced = np.linspace(0, chains.divergent.size - 1, CHECKED_POINTS).astype(int)
        target.check_density(target.coordinates.unconstrain({name: x[..., spaced] for name, x in sampled.items()}))
        draws = target.rewritten.recover(sampled, rng)
        trouble = int(chains.divergent.sum()), int((chains.treedepth >= plan.max_treedepth).sum())
        diagnosis = diagnose(self.blank.bound, draws, len(plan.starts), *trouble)
        has_funnel = bool(pooled_priors(target.coordinates.bound.model))
        if has_funnel and (scales := unreached(target, sampled, self.settings.seed)):
            stopped = f"the chains stop short of the values of {listing(scales)} at which the effects are most alike"
            diagnosis = diagnosis._replace(unseen=(f"{stopped}. {_CURE}",))
        start = "from the modes" if self._is_from_modes(attempt) else "from dispersed starts"
        start = "from the Laplace approximation" if attempt.from_laplace else start
        start += ", after a pilot run" * attempt.is_guided
        done = (
            f"{len(plan.starts)} chains of {plan.draws:,} {start}, warm-up {plan.warmup:,}, adapt_delta "
            f"{plan.adapt_delta}, max_treedepth {plan.max_treedepth}: {diagnosis.summary()}"
        )
        fit = replace(
            self.blank,
            draws=draws,
            program=target.code,
            engine=target.session.version,
            convergence=diagnosis.by_element(),
            sampler={"divergent": chains.divergent, "treedepth": chains.treedepth, "energy": chains.energy},
            history=(*target.rewritten.applied(), done),
        )
        return _Run(fit, diagnosis, has_funnel)


def _doubted(run: _Run, reason: str) -> _Run:
    return run._replace(diagnosis=run.diagnosis._replace(unseen=(*run.diagnosis.unseen, reason)))


def _inverse_metric(curvature: Curvature) -> Array:
    """Stan factorises a dense one at every iteration, so a large one is given only where correlations call for it."""
    root, eigenvalues = curvature.root, curvature.eigenvalues
    is_diagonal = len(root) >= FEWEST_COLUMNS and eigenvalues[-1] < _MOST_DIAGONAL_CONDITION * eigenvalues[0]
    # Stan refuses a dense one of a single cell under 1e-8.
    return (root**2).sum(axis=1) if is_diagonal or len(root) == 1 else root @ root.T
