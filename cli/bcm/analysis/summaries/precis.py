"""The summary of a fit's parameters, their covariances, and their draws."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from bcm.analysis.result import Result, result_of
from bcm.analysis.summaries.choosing import chosen, chosen_parts, in_batches
from bcm.analysis.summaries.intervals import Interval
from bcm.errors import InputError
from bcm.inference.posterior import Posterior
from bcm.numerics.arrays import Array
from bcm.numerics.deferred import as_columns

MOST_COVARIED = 5000
"""A chosen budget: their table is 200 MB in memory, and 500 MB as text."""
_CONVERGENCE = ("ess_bulk", "ess_tail", "rhat")
_ORIGINS = {
    "laplace": "The quadratic approximation: mean is the mode. ",
    "grid": "From a grid. ",
}


def precis(fit: Posterior, interval: Interval, pars: Sequence[str] = ()) -> Result:
    parts = [(part.names, part.keys, interval.figures(part.draws)) for part in in_batches(chosen_parts(fit, pars))]
    names, keys = ([each for part in parts for each in part[at]] for at in (0, 1))
    summary, method = np.concatenate([figures for _, _, figures in parts]), fit.settings.method
    if fit.moments:
        rows, exact = _known_exactly(fit, keys)
        mean, sd = fit.moments.mean[exact], np.sqrt(np.diag(fit.moments.covariance)[exact])
        summary[rows, 0], summary[rows, 1] = mean, sd
        if method == "laplace" and fit.moments.gives_intervals:
            limits = np.full((len(rows), 2), np.inf) if fit.moments.limits is None else fit.moments.limits[exact]
            reach = _normal_reach((1 - interval.prob) / 2, np.abs(limits - mean[:, None]) / sd[:, None])
            summary[rows, 2], summary[rows, 3] = mean - reach[:, 0] * sd, mean + reach[:, 1] * sd
            summary[rows, 4:] = mean[:, None]  # a normal curve's median
    columns = {"parameter": np.array(names), **dict(zip(interval.columns, summary.T, strict=True))}
    if fit.convergence:
        measures = np.array([fit.convergence.get(key, (np.nan,) * 3) for key in keys])
        columns |= dict(zip(_CONVERGENCE, measures.T, strict=True))
    if method == "optimize" and not fit.is_prior:
        return result_of(fit, columns, "mean is the posterior mode; optimize gives no spread.", {"interval": "none"})
    origin = f"From {fit.sampled_by}. " if fit.sampled_by else _ORIGINS[method] if fit.moments else ""
    if fit.is_nested:
        source = fit.sampled_by or "a nested Laplace approximation"
        origin = f"{_ORIGINS[method]}Intervals and effects are from {source}. " if fit.moments else f"From {source}. "
    elif fit.moments and not fit.moments.gives_intervals:
        origin += "Its curve crosses a bound, so intervals and draws are those of the posterior itself. "
    return result_of(fit, columns, origin + interval.caption, {"interval": str(interval)}, may_be_blank=_CONVERGENCE)


def covariances(fit: Posterior, pars: Sequence[str] = (), as_correlations: bool = False) -> Result:
    require_spread(fit, "covariances")
    names, keys, draws = chosen(fit, pars)
    if len(names) > MOST_COVARIED:
        message = f"there is room for the covariances of {MOST_COVARIED:,} parameters, not {len(names):,}"
        raise InputError(message, "choose some with --pars.")
    matrix = np.atleast_2d(np.cov(draws))
    if fit.moments:
        rows, exact = _known_exactly(fit, keys)
        matrix[np.ix_(rows, rows)] = fit.moments.covariance[np.ix_(exact, exact)]
    has_constants = as_correlations and np.isfinite(matrix).all()  # which have no correlation
    if as_correlations:
        sd = np.sqrt(np.diag(matrix))
        with np.errstate(all="ignore"):
            matrix = np.clip(matrix / sd / sd[:, None], -1, 1)
    headers = [f"{name}_" if name in ("parameter", "warning") else name for name in names]
    columns = {"parameter": np.array(names), **dict(zip(headers, matrix.T, strict=True))}
    caption = "Correlations." if as_correlations else "Variances and covariances."
    return result_of(fit, columns, caption, {}, may_be_blank=headers if has_constants else ())


def draws_table(fit: Posterior, pars: Sequence[str] = ()) -> Result:
    """For programs, so with every cell, and by position unless an element is asked for by its components' names."""
    chain, draw = np.divmod(np.arange(fit.draw_count), fit.draw_count // fit.chain_count)
    columns = {".chain": chain + 1, ".draw": draw + 1}
    for shown, keys, draws in chosen_parts(fit, pars or fit.reported, every_cell=True):
        names = [name if name in pars else key for name, key in zip(shown, keys, strict=True)]
        columns |= zip(names, as_columns(draws), strict=True)
    return result_of(fit, columns, "One draw in each row.", {})


def chosen_elements(fit: Posterior, pars: Sequence[str]) -> tuple[list[str], Array]:
    """Those of the named quantities or elements, in the order asked for; with no names, those that are shown."""
    names, _, draws = chosen(fit, pars)
    return names, draws


def require_spread(fit: Posterior, purpose: str) -> None:
    if fit.draw_count < 2:
        cure = "use --method laplace or sample." if fit.settings.method == "optimize" else "raise --draws."
        raise InputError(f"{purpose} need draws, and this fit has a single point", cure)


def _normal_reach(tail: float, to_bounds: Array) -> Array:
    """In sds, to where a normal curve leaves `tail` beyond it. An end that nears its bound is held short of it."""
    normal = NormalDist()
    beyond = np.vectorize(normal.cdf, otypes=[float])(-to_bounds)
    return -np.vectorize(normal.inv_cdf, otypes=[float])(np.maximum(tail, beyond + tail * (0.5 - beyond)))


def _known_exactly(fit: Posterior, names: list[str]) -> tuple[list[int], list[int]]:
    """The positions in `names`, and in the fit's moments, of the elements that are in both."""
    positions = {name: at for at, name in enumerate(fit.moments.elements if fit.moments else ())}
    rows = [row for row, name in enumerate(names) if name in positions]
    return rows, [positions[names[row]] for row in rows]
