"""`precis` and `export`, which need only the draws."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from bcm.analysis.result import Result, result_of
from bcm.analysis.summaries import precis as summaries
from bcm.analysis.summaries.choosing import of_population
from bcm.analysis.summaries.intervals import Interval
from bcm.output.netcdf import to_arviz, write_netcdf
from bcm.workflow.opening import Models, opened


def precis(
    model: Models, kinds: Sequence[str], pars: Sequence[str], interval: Interval, population: bool = False
) -> dict[str, Result]:
    """A table for each of `kinds`, which are precis, vcov and corr."""
    fit = opened(model)[0].fit
    pars = of_population(fit, pars) if population else pars
    return {
        kind: summaries.precis(fit, interval, pars)
        if kind == "precis"
        else summaries.covariances(fit, pars, kind == "corr")
        for kind in kinds
    }


def export(model: Models, pars: Sequence[str] = ()) -> Result:
    return summaries.draws_table(opened(model)[0].fit, pars)


def export_to_arviz(model: Models, log_likelihood: bool = True, predictive: bool = True) -> tuple[Any, Result]:
    """The tree, and a table without rows that holds what must be said of it."""
    fit = opened(model)[0].fit
    return to_arviz(fit, log_likelihood, predictive), result_of(fit, {}, "", {})


def export_to_netcdf(model: Models) -> tuple[Callable[[Path], None], Result]:
    """What writes that tree to a file, and the same table."""
    fit = opened(model)[0].fit
    return partial(write_netcdf, fit), result_of(fit, {}, "", {})
