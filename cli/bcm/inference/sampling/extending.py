"""Running chains on, where they mix but are short of effective draws. They are thinned to the length asked for."""

import math
from dataclasses import replace

import numpy as np

from bcm.engines.interface import Chains, SamplerPlan
from bcm.inference.sampling.diagnosis import Diagnosis
from bcm.inference.settings import MAX_DRAW_CELLS
from bcm.inference.target import TargetDensity

_MOST_SHORTFALL = 8  # chosen: chains that are further short more likely disagree than crawl
_MARGIN = 1.5  # chosen, since a small ESS is known only roughly
_WARMUP = 50  # chosen: only the step size is found again


def extension(target: TargetDensity, plan: SamplerPlan, chains: Chains, diagnosis: Diagnosis) -> SamplerPlan | None:
    """The plan for the further draws, if they are all that is wanting."""
    if diagnosis.divergent or diagnosis.unseen or not 1 < diagnosis.shortfall <= _MOST_SHORTFALL:
        return None
    points = target.coordinates.unconstrain(target.draws_of(chains))
    lengths = min(math.ceil(_MARGIN * diagnosis.shortfall), MAX_DRAW_CELLS // points.size)
    if lengths < 2 or not (np.isfinite(points).all() and points.std(axis=1).all()):
        return None
    is_dense = plan.inverse_metric is not None and plan.inverse_metric.ndim == 2
    return replace(
        plan,
        starts=points[:, plan.draws - 1 :: plan.draws].T,
        warmup=_WARMUP,
        draws=(lengths - 1) * plan.draws,
        seed=(plan.seed + 1) % 2**31,
        inverse_metric=plan.inverse_metric if is_dense else points.var(axis=1),
    )


def joined(first: Chains, further: Chains) -> Chains:
    """As long as the first. A draw counts as divergent if any of those that it stands for was."""

    def in_windows(before: np.ndarray, after: np.ndarray) -> np.ndarray:
        return np.concatenate([before, after], axis=-1).reshape(*before.shape, -1)

    return Chains(
        {name: in_windows(values, further.values[name])[..., -1].copy() for name, values in first.values.items()},
        divergent=np.asarray(in_windows(first.divergent, further.divergent).any(axis=-1)),
        treedepth=in_windows(first.treedepth, further.treedepth)[..., -1],
        energy=in_windows(first.energy, further.energy)[..., -1],
    )
