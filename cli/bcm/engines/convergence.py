"""Effective sample sizes and R-hat, by Stan's own estimators, for the draws of either engine."""

import numpy as np
import stanli

from bcm.engines.base import Array
from bcm.engines.cores import usable_cores

QUANTITIES_PER_BATCH = 32


def convergence(draws: Array) -> tuple[Array, Array, Array]:
    """Bulk ESS, tail ESS and rank-normalised split R-hat of each row of (quantity, chain, draw).

    They are NaN for a quantity that is constant or not finite.
    """
    batches = [draws[i : i + QUANTITIES_PER_BATCH] for i in range(0, len(draws), QUANTITIES_PER_BATCH)]
    if len(batches) > 1:
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(usable_cores()) as pool:  # stanli releases the GIL
            parts = list(pool.map(_diagnose, batches))
    else:
        parts = [_diagnose(draws)] if batches else [np.empty((3, 0))]
    ess_bulk, ess_tail, rhat = np.hstack(parts)
    return ess_bulk, ess_tail, rhat


def _diagnose(draws: Array) -> Array:
    names = [f"q{index}" for index in range(len(draws))]
    fit = stanli.Fit(names, np.moveaxis(draws, 0, -1), sampler_stats=None, max_depth=0, seed=0)
    summary = fit.summary()
    return np.array([summary.ess_bulk, summary.ess_tail, summary.r_hat])
