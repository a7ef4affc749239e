"""What runs of NUTS may cost. Work is counted in gradients times their cells, so a seed gives the same fit anywhere."""

import math
from dataclasses import replace

from bcm.engines.interface import Chains, SamplerPlan
from bcm.inference.cost import gradient_cost
from bcm.inference.target import TargetDensity
from bcm.model.graph.systems import solutions_in
from bcm.model.queries.series import has_recursion
from bcm.progress import progress_bar

_TO_POLISH, _TO_RESCUE = (3, 1e9), (30, 2e10)
"""Chosen: how many times the first run's work all others may take, and the work that is allowed anyway, which is a
few seconds or a minute. More is spent to get a usable fit than to be rid of a few divergences."""
_TO_RESCUE_BRIEFLY = (2, 1e9)
MAX_TREEDEPTH = 10  # Stan's default
_FEW_COORDINATES, _DEPTH_FOR_FEW = 20, 7
"""Chosen: so few need about 10 steps an iteration, and over 127 only on a ridge that no length would cover."""
_MOST_EXPECTED_STEPS = 100  # chosen: a fair metric needs about 10 an iteration
_TRIAL_DRAWS = 10
_TRIAL_WARMUP = 30
ADAPTING_WARMUP = 150
"""The shortest in which Stan adapts the metric."""


class Budget:
    def __init__(self, is_brief: bool = False) -> None:
        self.to_rescue = _TO_RESCUE_BRIEFLY if is_brief else _TO_RESCUE
        self.spent: list[float] = []

    def charge(self, target: TargetDensity, plan: SamplerPlan, chains: Chains) -> None:
        self.spent.append(steps_of(chains) * _work_per_step(target, plan))

    def allowed_steps(self, target: TargetDensity, plan: SamplerPlan, is_needed: bool) -> float:
        """For each iteration of a further run, which `is_needed` if none so far both mixed and can be trusted."""
        times, least = self.to_rescue if is_needed else _TO_POLISH
        return (max(times * self.spent[0], least) - sum(self.spent[1:])) / _work_per_step(target, plan)


def tree_depth(target: TargetDensity, is_brief: bool) -> int:
    """Where a recursion or a solution explodes, the density has ridges so thin that NUTS takes all it is allowed."""
    model = target.coordinates.bound.model
    can_explode = has_recursion(model) or solutions_in(model)
    return _DEPTH_FOR_FEW - is_brief if can_explode and target.coordinates.size <= _FEW_COORDINATES else MAX_TREEDEPTH


def expected_steps(target: TargetDensity, plan: SamplerPlan) -> float:
    """The most that each iteration may take in a run that should be quick."""
    return max(_MOST_EXPECTED_STEPS, _TO_POLISH[1] / _work_per_step(target, plan))


def keeps_within(target: TargetDensity, plan: SamplerPlan, steps: float) -> bool:
    """Whether iterations take at most so many steps, by the first few of one chain, which are cut off at twice that."""
    if not 1 < steps < 2**plan.max_treedepth:
        return steps > 1
    warmup = min(plan.warmup, _TRIAL_WARMUP if plan.warmup < ADAPTING_WARMUP else ADAPTING_WARMUP)
    depth = min(plan.max_treedepth, math.ceil(math.log2(steps + 1)) + 1)
    trial = replace(plan, starts=plan.starts[:1], warmup=warmup, draws=_TRIAL_DRAWS, max_treedepth=depth)
    with progress_bar("Trial run") as progress:
        return steps_of(target.session.sample(trial, progress)) <= steps


def steps_of(chains: Chains) -> float:
    """The mean number of gradients in an iteration."""
    return float((2.0**chains.treedepth - 1).clip(1).mean())


def _work_per_step(target: TargetDensity, plan: SamplerPlan) -> float:
    return gradient_cost(target.coordinates) * len(plan.starts) * (plan.warmup + plan.draws)
