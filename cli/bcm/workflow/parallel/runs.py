"""How many fits to simulated data may be asked for, and what is said of those that went wrong."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from bcm.errors import BcmError, InputError

FEWEST_RUNS, MOST_RUNS = 10, 100_000
"""Chosen: fewer can show nothing, and more is taken for a slip."""
_MOST_FAILED = 0.1
"""A chosen share, beyond which the runs that are left may no longer stand for the prior."""


def require_runs(runs: int) -> None:
    if not (isinstance(runs, int) and FEWEST_RUNS <= runs <= MOST_RUNS):
        raise InputError(f"--runs must be a whole number from {FEWEST_RUNS} to {MOST_RUNS:,}, not {runs}")


def tallied(outcomes: Sequence[Any]) -> tuple[list[dict[str, Any]], tuple[str, ...], tuple[str, ...]]:
    """The runs that ended, each with its fit's `doubts`, and then the cautions and doubts about them all."""
    runs = len(outcomes)
    failures = [each for each in outcomes if isinstance(each, BcmError)]
    done = [each for each in outcomes if not isinstance(each, BcmError)]
    if failures and len(done) < FEWEST_RUNS:
        raise type(failures[0])(f"{len(failures):,} of {runs:,} runs failed, the first since {failures[0]}")
    cautions, doubts = list[str](), list[str]()
    if failures:
        commonest = Counter(each.reason for each in failures).most_common(1)[0][0]
        report = f"{len(failures):,} of {runs:,} runs failed and are left out, for example since {commonest}"
        (doubts if len(failures) > _MOST_FAILED * runs else cautions).append(f"{report}. Narrower priors often help")
    if doubted := [each["doubts"][0] for each in done if each["doubts"]]:
        cautions.append(f"{len(doubted):,} of the fits were not to be trusted, the first since {doubted[0]}")
    return done, tuple(cautions), tuple(doubts)
