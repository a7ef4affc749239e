"""`sample`: NUTS from the Laplace approximation where that is sound, and again more safely if it falls short."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bcm.codegen.rewrites import rewrite
from bcm.codegen.rewrites.guided import Guide
from bcm.codegen.rewrites.noncentre import can_be_noncentred
from bcm.codegen.rewrites.rotate import FEWEST_COLUMNS
from bcm.engines.base import SamplerPlan
from bcm.engines.cores import threads_per_chain
from bcm.errors import BcmError
from bcm.inference.centring import first_centring, pinned_by_data, with_starts
from bcm.inference.diagnostics import Diagnosis, diagnose
from bcm.inference.fit import Fit, generator
from bcm.inference.guides import blank_guides, piloted_guides
from bcm.inference.modes import Verdict, find_modes, is_flat, judge
from bcm.inference.newton import Curvature, Mode
from bcm.inference.settings import Settings
from bcm.inference.starts import chain_starts, usable
from bcm.inference.target import CHECKED_POINTS, Target, open_target
from bcm.model.arguments import Array
from bcm.model.distributions.continuous import CUSTOM
from bcm.model.elements import elements
from bcm.model.graph import Model
from bcm.model.hierarchy import pooled_priors
from bcm.progress import progress_bar

SHORT_WARMUP = 100
"""Under 150, so Stan keeps the metric that it is given."""
POOLED_WARMUP = 500
STANDARD_WARMUP = 1000
MAX_TREEDEPTH = 10
MAX_RUNS = 4
_MOST_DENSE_COORDINATES = 1000
_MANY_COORDINATES = 100
_MOST_DIAGONAL_CONDITION = 2.0
_OVERDISPERSION = 2.0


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


def sample(blank: Fit, engine: str) -> Fit:
    with ExitStack() as stack:
        return _Sampler(blank, engine, stack).best_run()


class _Sampler:
    def __init__(self, blank: Fit, engine: str, stack: ExitStack) -> None:
        self.blank, self.engine, self.stack = blank, engine, stack
        self.settings: Settings = blank.settings
        self.targets: dict[tuple[frozenset[str], bool], Target] = {}
        self.blank_guides = {} if self.settings.literal else blank_guides(blank.bound)
        self.guides: dict[str, Guide] = {}
        self.modes: list[Mode] = []
        self.verdict = Verdict()
        self.runs: dict[_Attempt, _Run] = {}

    def best_run(self) -> Fit:
        attempt: _Attempt | None = self._first_attempt()
        while attempt and len(self.runs) < MAX_RUNS:
            try:
                run = self.runs[attempt] = self._run(attempt)
            except BcmError:
                if not attempt.is_guided:
                    raise
                attempt = attempt._replace(is_guided=False)  # a wild guide can overflow
                continue
            if run.diagnosis.mixes and not run.diagnosis.divergent:
                break
            attempt = next((each for each in self._safer(attempt, run) if each not in self.runs), None)
        fit, diagnosis = kept = min(self.runs.values(), key=lambda run: run.diagnosis.badness)
        history = [f"{'kept' if run is kept else 'set aside'}: {run.fit.history[-1]}" for run in self.runs.values()]
        doubts, cautions = diagnosis.doubts(), self.verdict.cautions + diagnosis.cautions()
        if self.modes[1:]:
            # Only chains that started at every mode, and then agreed, show that the sampler moves between them.
            if doubts or self.settings.init or self.settings.chain_count < len(self.modes):
                doubts += self.verdict.doubts
        elif self.modes and is_flat(self.modes[0]):
            cautions += self.verdict.doubts  # the chains may or may not have coped with it
        return replace(fit, history=(*fit.history[:-1], *history), doubts=doubts, cautions=cautions)

    def _first_attempt(self) -> _Attempt:
        settings, model = self.settings, self.blank.bound.model
        centred = first_centring(self.blank.bound, settings)
        target = self._target(centred)
        has_funnel = target.rewritten.did("non-centring")
        is_pooled = has_funnel or pooled_priors(target.coordinates.bound.model)
        is_mixture = any(factor.distribution is CUSTOM for factor in model.factors)
        warmup = POOLED_WARMUP if is_pooled and not settings.literal else STANDARD_WARMUP
        if not (settings.literal or is_pooled or is_mixture or target.coordinates.size > _MOST_DENSE_COORDINATES):
            self.modes = find_modes(target, settings)
            self.verdict = judge(target, self.modes[0], self.modes[1:])
            warmup = STANDARD_WARMUP if self.verdict.doubts else SHORT_WARMUP
        # On a near-normal posterior of many dimensions, longer steps halve each trajectory and lose nothing.
        is_roomy = warmup == SHORT_WARMUP and target.coordinates.size >= _MANY_COORDINATES
        adapt_delta = settings.adapt_delta or (0.9 if has_funnel else 0.65 if is_roomy else 0.8)
        chosen = warmup if settings.warmup is None else settings.warmup
        if guidable := [name for name in self.blank_guides if name not in centred and name in self._flexible(centred)]:
            self.guides = piloted_guides(target, self.blank.bound, guidable, settings)
        return _Attempt(centred, adapt_delta, chosen, warmup == SHORT_WARMUP, bool(self.guides))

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
        if (
            flexible
            and not suits_either
            and (pinned := pinned_by_data(bound, run.fit.draws, flexible) | fixed) != last.centred
        ):
            yield standard._replace(centred=pinned, is_guided=False)
        if run.diagnosis.divergent and settings.adapt_delta is None:
            yield standard._replace(adapt_delta=0.95 if last.adapt_delta < 0.9 else 0.99)
            if not run.diagnosis.doubts():
                yield standard._replace(adapt_delta=0.999)
        yield standard
        if flexible:
            yield standard._replace(centred=frozenset(flexible) - last.centred | fixed, is_guided=False)

    def _flexible(self, centred: frozenset[str]) -> list[str]:
        """The effects that are sampled, and can be in either form."""
        nodes = self._target(centred).coordinates.bound.model.nodes
        return [name for name in can_be_noncentred(self.blank.bound.model) if name in nodes]

    def _target(self, centred: frozenset[str], is_guided: bool = False) -> Target:
        """Guided or not, the program is the same, so CmdStan compiles it once."""
        if (centred, is_guided) not in self.targets:
            threads = threads_per_chain(self.settings.chain_count) if self.engine == "embedded" else 1
            guides = self.guides if is_guided else self.blank_guides
            rewritten = rewrite(self.blank.bound, "sample", self.settings.literal, centred, threads, guides)
            self.targets[centred, is_guided] = self.stack.enter_context(open_target(rewritten, self.engine))
        return self.targets[centred, is_guided]

    def _plan(self, target: Target, attempt: _Attempt, rng: np.random.Generator) -> SamplerPlan:
        settings, count = self.settings, self.settings.chain_count
        if (attempt.from_laplace or self.modes[1:]) and not settings.init:
            # Chains that start at different modes show, by R-hat, whether they can move between them.
            starts = np.array([_near(target, self.modes[chain % len(self.modes)], rng) for chain in range(count)])
        else:
            starts = chain_starts(target, count, settings.init, rng)
        return SamplerPlan(
            starts,
            attempt.warmup,
            settings.draws_per_chain,
            settings.seed,
            attempt.adapt_delta,
            settings.max_treedepth or MAX_TREEDEPTH,
            _inverse_metric(self.modes[0].curvature) if attempt.from_laplace else None,
        )

    def _run(self, attempt: _Attempt) -> _Run:
        target, rng = self._target(attempt.centred, attempt.is_guided), generator(self.settings.seed, "sample")
        plan = self._plan(target, attempt, rng)
        with progress_bar("Sampling again" if self.runs else "Sampling") as progress:
            chains = target.session.sample(plan, progress)
        sampled = target.draws_of(chains)
        spaced = np.linspace(0, chains.divergent.size - 1, CHECKED_POINTS).astype(int)
        target.check_density(target.coordinates.unconstrain({name: x[..., spaced] for name, x in sampled.items()}))
        draws, bound = target.rewritten.recover(sampled, rng), self.blank.bound
        diagnosis = diagnose(*elements(bound, draws, _continuous(bound.model)), chains, plan.max_treedepth)
        start = "from the Laplace approximation" if attempt.from_laplace else "from dispersed starts"
        start += ", after a pilot run" * attempt.is_guided
        done = (
            f"{len(plan.starts)} chains of {plan.draws:,} {start}, warm-up {plan.warmup:,}, adapt_delta "
            f"{plan.adapt_delta}, max_treedepth {plan.max_treedepth}: {diagnosis.summary()}"
        )
        columns = zip(diagnosis.ess_bulk.tolist(), diagnosis.ess_tail.tolist(), diagnosis.rhat.tolist(), strict=True)
        fit = replace(
            self.blank,
            draws=draws,
            program=target.code,
            engine=target.session.version,
            convergence=dict(zip(diagnosis.names, columns, strict=True)),
            sampler={"divergent": chains.divergent, "treedepth": chains.treedepth, "energy": chains.energy},
            history=(*target.rewritten.applied(), done),
        )
        return _Run(fit, diagnosis)


def _inverse_metric(curvature: Curvature) -> Array:
    """Stan factorises a dense one at every iteration, so a large one is given only where correlations call for it."""
    root, eigenvalues = curvature.root, curvature.eigenvalues
    is_diagonal = len(root) >= FEWEST_COLUMNS and eigenvalues[-1] < _MOST_DIAGONAL_CONDITION * eigenvalues[0]
    return (root**2).sum(axis=1) if is_diagonal else root @ root.T


def _continuous(model: Model) -> list[str]:
    """Imputed counts and categories are drawn exactly, and R-hat means nothing for one that is nearly constant."""
    discrete = {name for name, prior in model.priors.items() if prior.distribution.discrete}
    return [name for name in model.reported if not model.parameters_of(model.ref(name)) & discrete]


def _near(target: Target, mode: Mode, rng: np.random.Generator) -> Array:
    """An overdispersed draw around the mode, pulled in until its density is finite."""
    offset = _OVERDISPERSION * mode.curvature.root @ rng.standard_normal(len(mode.point))
    return usable(target, mode.point + np.array([[1], [0.3], [0.1], [0]]) * offset)[0]
