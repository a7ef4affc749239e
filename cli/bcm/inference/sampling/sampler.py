"""`sample`: the quickest run of NUTS that promises to be sound, and within a budget, safer ones if it falls short."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import Literal as OneOf

import numpy as np

from bcm.engines.interface import Chains, SamplerPlan
from bcm.inference.cost import CostedDensity
from bcm.inference.modes.search import Verdict, judge, several_modes
from bcm.inference.posterior import Fit, generator
from bcm.inference.sampling.bridging import Bridge
from bcm.inference.sampling.budget import Budget, expected_steps, keeps_within, steps_of
from bcm.inference.sampling.centring import pinned_by_data, with_starts
from bcm.inference.sampling.diagnosis import MOST_DIVERGENT, WORST_RHAT, diagnose
from bcm.inference.sampling.extending import extension, joined
from bcm.inference.sampling.jumping import jump
from bcm.inference.sampling.necks import Neck, unreachable
from bcm.inference.sampling.runs import CURE, Attempt, Run, Runner
from bcm.inference.sampling.terrain import Terrain, terrain_of
from bcm.inference.target import TargetDensity
from bcm.model.distributions.continuous import CUSTOM
from bcm.model.evaluation.evaluate import Draws
from bcm.model.graph.model import Model
from bcm.model.queries.hierarchy import pooled_priors, scaled_by_hand
from bcm.model.queries.series import carrying_over, has_recursion, lags_of, walks
from bcm.numerics.arrays import Array
from bcm.progress import progress_bar

SHORT_WARMUP = 100
"""Under 150, so Stan keeps the metric that it is given."""
POOLED_WARMUP = 500  # chosen: half of Stan's
STANDARD_WARMUP = 1000  # Stan's default
BRIEF_WARMUP = 200  # chosen: Stan then adapts the metric twice
_BRIDGED_ADAPT_DELTA = 0.9  # chosen, as for non-centred effects
MAX_RUNS = 4  # a chosen budget
_MANY_COORDINATES = 100  # chosen, and affects only speed
_STEPS_IF_PINNED = 40
"""Measured: a centred walk needs 15 to 31 where the data pin its steps down. With more, its scale hardly moves."""
_UNFINISHED = "the search was still finding higher modes when it ended. Give start values with --init"
_EXPLODING = (
    "the chains are stuck, as happens where a recursion all but explodes. "
    "Keep the coefficients of its own past within 1, with a prior such as dunif(-1, 1)"
)


def sample(blank: Fit) -> Fit:
    with ExitStack() as stack:
        sampler = _Sampler(blank, stack)
        return sampler.proposed() or sampler.best_run()


class _Sampler:
    def __init__(self, blank: Fit, stack: ExitStack) -> None:
        self.blank, self.settings, self.runner = blank, blank.settings, Runner(blank, stack)
        self.fixed = with_starts(blank.bound.model, self.settings)
        self.form = form = self.runner.form(self.fixed)
        self.flexible = form.rewritten.non_centred
        """The effects that are sampled, and can be in either form."""
        model = form.coordinates.bound.model
        has_map = form.rewritten.did("pairs of neighbours")
        self.is_pooled = bool(self.flexible or has_map or pooled_priors(model) or scaled_by_hand(model))
        self.terrain = self.runner.terrain = terrain_of(form, self.settings, self.is_pooled, stack)
        self.verdict, self.budget = Verdict(), Budget(self.settings.is_brief)
        self.set_aside: list[Run] = []
        """Runs that may not be kept, whatever their diagnostics."""
        self.runs: dict[Attempt, Run] = {}
        self.stopped: list[Attempt] = []
        """Those that a trial showed to be too slow."""
        self.necks: list[Neck] = []
        self.has_learnt = False
        """Whether chains have shown the mode search something new."""

    def proposed(self) -> Fit | None:
        """By independence Metropolis, where that is the faster and mixes well."""
        if self.settings.asks_for_nuts or all(lag.is_data for lag in lags_of(self.blank.bound.model)):
            return None
        from bcm.inference.sampling.proposing import sample_by_proposals, suits_proposals

        if not suits_proposals(self.form.rewritten):
            return None
        terrain = self.terrain if self.terrain and self.terrain.target is self.form else None
        return sample_by_proposals(self.blank, terrain or Terrain(self.form, self.settings))

    def best_run(self) -> Fit:
        jumped, terrain = self._try_runs(), self.terrain
        runs = [self._judged(attempt) for attempt in self.runs]
        kept = min(runs, key=lambda run: run.diagnosis.badness)
        if not jumped and kept.diagnosis.doubts() and terrain and not terrain.modes[1:]:
            jumped = self._jumped(kept)
        kept = jumped or kept
        fit, diagnosis = kept.fit, kept.diagnosis
        runs = [*self.set_aside, *runs, *filter(None, [jumped])]
        history = [f"{'kept' if run is kept else 'set aside'}: {run.fit.history[-1]}" for run in runs]
        history[:0] = [f"stopped early as too slow: {self.runner.described(each)}" for each in self.stopped]
        if terrain and not terrain.survey.listable:
            diagnosis = kept.doubted(_UNFINISHED).diagnosis
        if funnels := [neck for neck in self.necks if not neck.is_flat]:
            diagnosis = diagnosis._replace(unseen=(*diagnosis.unseen, f"{unreachable(funnels)}. {CURE}"))
        cautions = self.verdict.cautions + diagnosis.cautions()
        advice = (_EXPLODING,) * (diagnosis.is_stuck and has_recursion(self.form.coordinates.bound.model))
        if diagnosis.doubts():
            advice = _explosive_walks(self.blank.bound.model, fit.draws) or advice
        if terrain and terrain.modes[1:] and not diagnosis.unseen:
            if jumped:
                several = several_modes(terrain.target, terrain.modes)
                several += f", and the greatest holds {terrain.survey.masses.shares[0]:.1%}"
                cautions += (f"{several}. The draws cover them all, but a mean or an interval can hide that",)
        elif terrain and terrain.modes[0].is_flat:
            cautions += self.verdict.doubts  # the chains may or may not have coped with it
        return replace(
            fit, history=(*fit.history[:-1], *history), doubts=advice + diagnosis.doubts(), cautions=cautions
        )

    def _try_runs(self) -> Run | None:
        """Fills `runs`, and gives draws that jump between modes if those are called for and can be had."""
        attempt: Attempt | None = self._first_attempt()
        while attempt:
            run, bridged = self._run(attempt)
            if bridged or self._found_more(run):
                self.set_aside += [*self.runs.values(), run]
                self.budget = Budget(self.settings.is_brief) if bridged else self.budget
                self.runs, attempt = {}, bridged or self._standard()._replace(bridges=attempt.bridges)
                continue
            if self.terrain and self.terrain.modes[1:]:
                is_crossed = self.terrain.is_crossed_by(run.fit.draws)
                if not is_crossed:
                    run = run.doubted(several_modes(self.terrain.target, self.terrain.modes))
                self.runs[attempt] = run
                if not run.diagnosis.is_clean and ((jumped := self._jumped(run)) or not is_crossed):
                    return jumped
            self.runs[attempt] = run
            if self._is_last(attempt, run):
                break
            untried = (each for each in self._safer(attempt, run) if each not in (*self.runs, *self.stopped))
            attempt = next(filter(self._is_affordable, untried), None)
        return None

    def _is_last(self, attempt: Attempt, run: Run) -> bool:
        diagnosis = run.diagnosis
        suffices = diagnosis.is_clean or (self.settings.is_brief and not self._judged(attempt).diagnosis.doubts())
        has_other_form = bool(self.flexible) or attempt.start != "afresh"
        return suffices or (diagnosis.is_stuck and not has_other_form) or len(self.runs) == MAX_RUNS

    def _found_more(self, run: Run) -> bool:
        """Chains that disagree may be in modes that the search missed, which no later run may then ignore."""
        terrain = self.terrain
        if not terrain or not terrain.roles.any() or terrain.modes[1:] or self.has_learnt:
            return False
        self.has_learnt = WORST_RHAT < run.diagnosis.worst_rhat < np.inf and terrain.learns_from(run.fit.draws)
        return self.has_learnt

    def _bridged(self, attempt: Attempt, walkers: Array) -> Attempt | None:
        """The attempt to replace this one, if these points of it lead to a neck that it has no bridge to."""
        standard = self._standard()
        base, found = self.runner.necks(attempt, walkers, standard, self.necks)
        self.necks += found
        if not (bridges := tuple(Bridge(neck) for neck in found if neck.is_flat)):
            return None
        base = base if base.start == "pilot" else standard
        adapt_delta = self.settings.adapt_delta or _BRIDGED_ADAPT_DELTA
        return base._replace(adapt_delta=adapt_delta, warmup=standard.warmup, bridges=attempt.bridges + bridges)

    def _judged(self, attempt: Attempt) -> Run:
        """Shorter steps make fewer divergences in a funnel, and still do not get to the end of it."""
        run = self.runs[attempt]
        alike = [each.diagnosis for tried, each in self.runs.items() if tried.centred == attempt.centred]
        if not run.has_funnel or run.diagnosis.is_clean or run.diagnosis.doubts():
            return run
        if (worst := max(each.divergent for each in alike)) > MOST_DIVERGENT * run.diagnosis.total:
            return run.doubted(f"{worst:,} draws of another run diverged, and no retry was free of trouble. {CURE}")
        return run._replace(diagnosis=run.diagnosis._replace(unseen=max(each.unseen for each in alike)))

    def _jumped(self, run: Run) -> Run | None:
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
        return Run(fit, diagnosis) if diagnosis.mixes else None

    def _first_attempt(self) -> Attempt:
        standard = self._standard()
        if self.settings.literal:
            return standard
        if self.terrain and self.terrain.target is self.form:
            if any(factor.distribution is CUSTOM for factor in self.blank.bound.model.factors):
                return standard  # it may be a mixture
            self.verdict = judge(self.form, self.terrain.modes[0], self.terrain.modes[1:])
            quick = self._prepared("laplace")
            return standard if self.verdict.doubts or not self._is_quick(quick) else quick
        if self.flexible and not (self.terrain and self.terrain.modes[1:] and not self.terrain.is_noncentred):
            from bcm.inference.sampling.pilot import pilot

            guided, runner = self._prepared("pilot"), self.runner
            runner.piloted = pilot(self.form, runner.starts(guided), self.settings, runner.stack)
            if runner.piloted:
                return self._bridged(guided, runner.piloted.walkers) or guided
            centred = standard._replace(centred=self.fixed.union(self.flexible))
            if self._is_quick(standard):
                return standard
            has_walk = any(name in self.flexible for walk in walks(self.blank.bound.model) for name in walk)
            if self._is_quick(centred, _STEPS_IF_PINNED if has_walk else np.inf):
                return centred
            self.stopped.remove(standard)
        return standard

    def _standard(self) -> Attempt:
        """0.8 is Stan's default, and 0.9 is chosen."""
        settings = self.settings
        warmup = POOLED_WARMUP if self.is_pooled and not settings.literal else STANDARD_WARMUP
        warmup = BRIEF_WARMUP if settings.is_brief else warmup
        adapt_delta = settings.adapt_delta or (0.9 if self.flexible else 0.8)
        return Attempt(self.fixed, adapt_delta, warmup if settings.warmup is None else settings.warmup)

    def _prepared(self, start: OneOf["laplace", "pilot"]) -> Attempt:
        """On a near-normal posterior of many dimensions, 0.65 halves each trajectory (Beskos et al. 2013)."""
        settings, is_roomy = self.settings, start == "laplace" and self.form.coordinates.size >= _MANY_COORDINATES
        warmup = SHORT_WARMUP if settings.warmup is None else settings.warmup
        return Attempt(self.fixed, settings.adapt_delta or (0.65 if is_roomy else 0.8), warmup, start)

    def _safer(self, last: Attempt, run: Run) -> Iterator[Attempt]:
        """What to try next, most promising first. What the user fixed stays fixed."""
        settings, diagnosis = self.settings, run.diagnosis
        safer = last._replace(adapt_delta=settings.adapt_delta or max(last.adapt_delta, 0.8))
        if settings.warmup is None and last.start == "pilot":
            safer = safer._replace(warmup=POOLED_WARMUP)
        elif settings.warmup is None and (last.start == "laplace" or not diagnosis.mixes):
            safer = safer._replace(warmup=STANDARD_WARMUP, start="afresh")
        if settings.is_brief and last.start != "afresh":
            safer = safer._replace(warmup=self._standard().warmup)
        if run.better_bridges:
            yield (safer := safer._replace(bridges=run.better_bridges))
        if (diagnosis.divergent or diagnosis.unseen) and settings.adapt_delta is None and last.adapt_delta < 0.99:
            yield safer._replace(adapt_delta=0.95 if last.adapt_delta < 0.9 else 0.99)  # the customary steps up
        if self.flexible:
            model, bridged = self.blank.bound.model, {bridge.axis.parameter.name for bridge in last.bridges}
            free = [name for name in self.flexible if not bridged & model.parameters_of(*model.priors[name].inputs)]
            pinned = pinned_by_data(self.blank.bound, run.fit.draws, free)
            yield safer._replace(centred=self.fixed | pinned, start="afresh")
        yield safer

    def _is_quick(self, attempt: Attempt, most_steps: float = np.inf) -> bool:
        target, plan = self.runner.target(attempt), self.runner.plan(attempt)
        return self._passes_trial(attempt, plan, min(expected_steps(target, plan), most_steps))

    def _is_affordable(self, attempt: Attempt) -> bool:
        target, plan = self.runner.target(attempt), self.runner.plan(attempt)
        judged = [self._judged(each).diagnosis for each in self.runs]
        is_needed = all(each.doubts() or not each.mixes for each in judged)
        return self._passes_trial(attempt, plan, self.budget.allowed_steps(target, plan, is_needed))

    def _passes_trial(self, attempt: Attempt, plan: SamplerPlan, steps: float) -> bool:
        passes = keeps_within(self.runner.target(attempt), plan, steps)
        self.stopped += [] if passes else [attempt]
        return passes

    def _run(self, attempt: Attempt) -> tuple[Run, Attempt | None]:
        """Extended, if that is all that it needs. With it comes the attempt to replace it, if it misses a neck."""
        target, plan = self.runner.target(attempt), self.runner.plan(attempt)
        chains = self._sampled(target, plan, "Sampling again" if self.runs else "Sampling")
        run = self.runner.judged(attempt, plan, chains)
        if not self.runs and run.walkers is not None and (bridged := self._bridged(attempt, run.walkers)):
            return run, bridged
        more = None if self.terrain and self.terrain.modes[1:] else extension(target, plan, chains, run.diagnosis)
        if more and steps_of(chains) <= self.budget.allowed_steps(target, more, is_needed=True):
            chains = joined(chains, self._sampled(target, more, "Sampling further"))
            run = self.runner.judged(attempt, plan, chains, thinning=1 + more.draws // plan.draws)
        return run, None

    def _sampled(self, target: TargetDensity, plan: SamplerPlan, label: str) -> Chains:
        with progress_bar(label) as progress:
            chains = target.session.sample(plan, progress)
        self.budget.charge(target, plan, chains)
        return chains


def _explosive_walks(model: Model, draws: Draws) -> tuple[str, ...]:
    names = [model.shown(name) for name in carrying_over(model) if name in draws and np.abs(draws[name]).max() > 1]
    said = "reaches beyond 1, where its series explodes. Keep it within 1, with a prior such as dunif(-1, 1)"
    return tuple(f"{name} {said}" for name in names)
