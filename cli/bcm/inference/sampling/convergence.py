"""Effective sample sizes and R-hat (Vehtari et al. 2021), for many quantities at once.

Stan's and ArviZ's own take one quantity at a time, which can cost half as much as the sampling did.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from bcm.engines.cores import usable_cores
from bcm.numerics.arrays import Array

CELLS_PER_BATCH = 2**16  # half a megabyte, which fits a processor's cache
_FEWEST_DRAWS = 8  # so that each half of a chain has two pairs of lags


def convergence(draws: Array) -> Array:
    """Bulk ESS, tail ESS and rank-normalised split R-hat of each row of (quantity, chain, draw).

    They are NaN for a quantity that is constant or not finite.
    """
    count, chains, length = draws.shape
    step = max(1, CELLS_PER_BATCH // (chains * length))
    if length < _FEWEST_DRAWS or not count:
        return np.full((3, count), np.nan)
    with ThreadPoolExecutor(usable_cores()) as pool:
        return np.hstack(list(pool.map(_diagnose, np.split(draws, range(step, count, step)))))


@np.errstate(all="ignore")
def _diagnose(draws: Array) -> Array:
    half = draws.shape[-1] // 2
    split = np.concatenate([draws[..., :half], draws[..., -half:]], axis=1)
    scores, ordered = _normal_scores(split)
    last = ordered.shape[-1] - 1
    low, high = (ordered[:, int(share * last), None, None] for share in (0.05, 0.95))
    median = (ordered[:, last // 2] + ordered[:, last // 2 + 1])[:, None, None] / 2
    tail = np.fmin(_ess((split <= low).astype(float)), _ess((split <= high).astype(float)))
    rhat = np.fmax(_rhat(scores), _rhat(_normal_scores(np.abs(split - median))[0]))
    is_usable = np.isfinite(draws).all(axis=(1, 2)) & (ordered[:, 0] < ordered[:, -1]) & np.isfinite(rhat)
    return np.where(is_usable, [_ess(scores), tail, rhat], np.nan)


def _normal_scores(split: Array) -> tuple[Array, Array]:
    """Each draw's score among all of its quantity's, and those draws in order. Ties share their mean rank."""
    flat = split.reshape(len(split), -1)
    order = (np.argsort(flat) + flat.shape[1] * np.arange(len(flat))[:, None]).ravel()
    ordered = flat.ravel()[order].reshape(flat.shape)
    is_new = np.ones(flat.shape, dtype=bool)
    is_new[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    starts = np.flatnonzero(is_new)
    ties = np.diff(starts, append=flat.size)
    scores = np.empty(flat.size)
    scores[order] = np.repeat(_scores_of_half_ranks(flat.shape[1])[2 * (starts % flat.shape[1]) + ties - 1], ties)
    return scores.reshape(split.shape), ordered


@lru_cache(maxsize=1)
def _scores_of_half_ranks(count: int) -> Array:
    """Blom's, for the ranks 1, 1.5, ..., count."""
    shares = (np.arange(2, count + 2) / 2 - 3 / 8) / (count + 1 / 4)
    lower = np.array(list(map(NormalDist().inv_cdf, shares.tolist())))
    return np.concatenate([lower, -lower[-2::-1]])


def _rhat(split: Array) -> Array:
    within, between = split.var(axis=-1, ddof=1).mean(axis=1), split.mean(axis=-1).var(axis=1, ddof=1)
    return np.asarray(np.sqrt(1 - 1 / split.shape[-1] + between / within))


def _ess(split: Array) -> Array:
    count, chains, length = split.shape
    means, padded = split.mean(axis=-1), 1 << (2 * length - 1).bit_length()
    spectra = np.fft.rfft(split - means[..., None], padded)
    covariances = np.fft.irfft((spectra.real**2 + spectra.imag**2).mean(axis=1))[:, :length] / length
    within = covariances[:, :1] * length / (length - 1)
    rho = 1 - (within - covariances) / (covariances[:, :1] + means.var(axis=1, ddof=1, keepdims=True))
    rho[:, 0] = 1
    # Geyer's rule: add up pairs of lags until one is not positive, and let none exceed the one before.
    pairs = rho[:, : (length - 1) // 2 * 2].reshape(count, -1, 2).sum(axis=-1)
    is_counted = np.logical_and.accumulate(pairs[:, :-1] > 0, axis=1)
    summed = np.sum(np.minimum.accumulate(pairs[:, :-1], axis=1), axis=1, where=is_counted)
    time = 2 * summed - 1 + np.maximum(rho[np.arange(count), 2 * is_counted.sum(axis=1)], 0)
    time = np.maximum(time, 1 / np.log10(chains * length))
    return np.where(np.isnan(pairs[:, 0]), np.nan, chains * length / time)
