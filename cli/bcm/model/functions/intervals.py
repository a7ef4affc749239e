"""The parts of R's `cut`."""

from itertools import pairwise

import numpy as np

from bcm.model.arguments import POSITIVE, Argument
from bcm.model.binding.levels import number_text
from bcm.model.functions.record import Function, Refusal
from bcm.model.functions.summaries import MAX_MADE_LENGTH
from bcm.numerics.arrays import Array

_MOST_DIGITS, _ALL_DIGITS = 12, 17
_ENDS = (Argument("breaks", core="k"), Argument("include.lowest"), Argument("right"))


def _even_breaks(values: Array, count: Array) -> tuple[Array]:
    """As in R, the outer two are moved out by a thousandth of the range."""
    if not 2 <= count <= MAX_MADE_LENGTH:
        raise Refusal(f"the number of intervals must be from 2 to {MAX_MADE_LENGTH:,}")
    present = values[~np.isnan(values)]
    if not (present.size and 0 < np.ptp(present) < np.inf):
        raise Refusal("this has no finite range to divide. Give the breaks, as in c(0, 10, 20)")
    breaks = np.linspace(present.min(), present.max(), int(count) + 1)
    breaks[[0, -1]] += np.array([-1, 1]) * np.ptp(present) / 1000
    return (breaks,)


def _in_order(breaks: Array) -> Array:
    breaks = np.sort(breaks)
    if len(breaks) < 2 or not (breaks[1:] > breaks[:-1]).all():
        raise Refusal(f"the breaks must be two or more different numbers, not {', '.join(map(number_text, breaks))}")
    return breaks


def _interval(values: Array, breaks: Array, includes_lowest: Array, is_right: Array) -> Array:
    breaks = _in_order(breaks)
    codes = np.searchsorted(breaks, values, side="left" if is_right else "right")
    if includes_lowest:
        codes = np.where(values == breaks[0 if is_right else -1], 1 if is_right else len(breaks) - 1, codes)
    return np.where((codes >= 1) & (codes < len(breaks)), codes, np.nan)


def _names(breaks: Array, includes_lowest: Array, is_right: Array, fewest_digits: Array) -> Array:
    breaks = _in_order(breaks) + 0.0
    first = int(min(float(fewest_digits), _ALL_DIGITS))
    for digits in range(first, max(_MOST_DIGITS, first) + 1):
        ends = [f"{end:.{digits}g}".replace("inf", "Inf") for end in breaks]
        if len(set(ends)) == len(ends):
            break
    else:
        return np.array([f"Range_{at}" for at in range(1, len(breaks))])
    if (ends[0], ends[-1]) == ("-Inf", "Inf"):
        ends[-1] = " Inf"  # R pads the two to one width
    names = [f"({low},{high}]" if is_right else f"[{low},{high})" for low, high in pairwise(ends)]
    if includes_lowest:
        at = 0 if is_right else -1
        names[at] = f"[{names[at][1:-1]}]"
    return np.array(names)


EVEN_BREAKS = Function(
    "even_breaks",
    (Argument("x"), Argument("breaks", setting=True)),
    "the ends of so many intervals of one width",
    reduces=True,
    plain=True,
    learn=_even_breaks,
)
INTERVAL = Function("cut", (Argument("x"), *_ENDS), "the number of x's interval", _interval, batches=True, plain=True)
INTERVAL_NAMES = Function(
    "intervals", (*_ENDS, Argument("dig.lab", POSITIVE, setting=True)), "their names", _names, result="text", plain=True
)
