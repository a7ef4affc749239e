"""`r2` and `variance`."""

from collections.abc import Sequence

from bcm.analysis.explained.r_squared import r_squared
from bcm.analysis.explained.shares import variance_shares
from bcm.analysis.result import Result
from bcm.analysis.summaries.intervals import Interval
from bcm.workflow.opening import Models, posteriors


def r2(model: Models, only: Sequence[str], interval: Interval) -> Result:
    return r_squared(posteriors(model)[0].fit, interval, only)


def variance(model: Models, only: Sequence[str], interval: Interval) -> Result:
    return variance_shares(posteriors(model)[0].fit, interval, only)
