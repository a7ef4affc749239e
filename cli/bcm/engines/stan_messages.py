"""The part of CmdStan's output that says what went wrong."""

import re
import signal

from bcm.engines.subprocesses import Outcome

MOST_LINES = 12  # chosen: half a terminal

# Programs that differ only in comments share an executable, so its line numbers may be another's.
_LOCATION = re.compile(r"Exception: | \(in '[^']*', line [^)]*\)")
# CmdStan first echoes its settings, each as `name = value` or a bare `section`.
_ROUTINE = re.compile(
    r"\s*\w+( = .*)?$|(Chain \[\d+\] )?Iteration:|Gradient evaluation took|1000 transitions"
    r"|Adjust your expectations|Informational Message|If this warning|but if this warning"
)


def run_failure(outcome: Outcome) -> str:
    lines = [_LOCATION.sub("", line) for line in outcome.output.splitlines() if not _ROUTINE.match(line)]
    distinct = list(dict.fromkeys(filter(None, map(str.strip, lines))))
    return _block(distinct[-MOST_LINES:], outcome.status)


def compile_failure(outcome: Outcome) -> str:
    lines = [line for line in outcome.output.splitlines() if line.strip() and not line.startswith("---")]
    # A C++ compiler buries its errors under pages of template instantiations.
    errors = [line for line in lines if "error:" in line and "ld returned" not in line]
    from_stanc = any("'model.stan', line" in line for line in lines)
    return _block((lines if from_stanc else errors or lines)[:MOST_LINES], outcome.status)


def _block(lines: list[str], status: int) -> str:
    ending = f"it was ended by a signal ({signal.strsignal(-status)})" if status < 0 else f"status {status}"
    return "\n    ".join([ending, *(line[:300] for line in lines)])
