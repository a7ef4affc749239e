"""The labels of an index's levels, and the codes of its cells."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from bcm.numerics.arrays import Array
from bcm.tables import dates

_NUMBER = re.compile(r"-?([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?")
_SYMBOLS = " _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$"
"""In the order of the Unicode collation algorithm, which R follows in the usual locales."""
_BASE_LETTERS = str.maketrans({"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "d"})

Naming = Callable[[float], str]
"""From a number to its label."""


def number_text(value: float) -> str:
    if math.isnan(value):
        return "NA"
    if math.isinf(value):
        return "Inf" if value > 0 else "-Inf"
    return str(int(value)) if value == int(value) and abs(value) < 1e17 else repr(float(value))


def level_text(value: float) -> str:
    """To 15 digits, as in R, so that 0.1 + 0.2 and 0.3 are one level."""
    return number_text(value if value.is_integer() else float(f"{value:.15g}"))


def date_texts(days: Array) -> Array:
    """In ISO form, with the time of day if any has one."""
    distinct, inverse = np.unique(days, return_inverse=True)
    with_time = bool(np.nansum(distinct % 1))
    return np.array([dates.written(day, with_time) for day in distinct.tolist()], dtype=str)[inverse]


def date_in(text: str) -> float | None:
    """The days since 1970 of a date or time in ISO form."""
    found = dates.readings([text.strip()], "ymd") if re.match(r"\s*\d{4}\D", text) else []
    return found[0][0] if found else None


def number_in(text: str) -> float | None:
    """What a piece of text says as a number. A date counts days since 1970, as in tables."""
    text = text.strip().lower().replace("\u2212", "-").removeprefix("+")
    if _NUMBER.fullmatch(text):
        return float(text)
    return {"true": 1.0, "false": 0.0}.get(text, date_in(text))


def labels_of(values: Array, naming: Naming = number_text) -> list[str]:
    """Each cell as a label, with "" for a missing one."""
    cells = values.ravel().tolist()
    return cells if values.dtype.kind == "U" else ["" if cell != cell else naming(cell) for cell in cells]


def sorted_levels(labels: Iterable[str]) -> list[str]:
    """Numbers sort as numbers, also inside text (`plot2`, `plot10`), and letter case comes last."""

    def key(label: str) -> tuple[object, ...]:
        if _NUMBER.fullmatch(label):
            return 0, float(label), label
        parts = re.split("([0-9]{1,18})", label.casefold())
        return 1, [int(part) if odd % 2 else part for odd, part in enumerate(parts)], label

    return sorted(set(labels) - {""}, key=key)


def collation_key(label: str) -> tuple[object, ...]:
    """R's order of text: symbols, digits and letters; then accents; then small letters before capitals."""
    accented = unicodedata.normalize("NFKD", label.casefold())
    bare = (each for each in accented.translate(_BASE_LETTERS) if not unicodedata.combining(each))
    ranks = [(each.isalpha(), each.isdigit(), _SYMBOLS.find(each) % 100, each) for each in bare]
    return ranks, accented, label.swapcase()


def encode(values: Array, levels: Sequence[str], *namings: Naming) -> tuple[Array, list[str]]:
    """Codes from 1, NaN for cells that are missing or unknown, and the unknown labels.

    A number goes by the first of its names that is a level.
    """
    distinct, inverse = np.unique(values, return_inverse=True)
    positions = {label: float(code) for code, label in enumerate(levels, start=1)}
    first, *others = namings or [number_text]

    def name(number: float) -> str:
        return next((label for naming in (first, *others) if (label := naming(number)) in positions), first(number))

    labels = labels_of(distinct, name)
    codes = np.array([positions.get(label, np.nan) for label in labels])
    return codes[inverse].reshape(values.shape), [label for label in labels if label and label not in positions]


def near_identical(levels: Sequence[str]) -> list[str]:
    """A few levels that differ only in letter case, spaces or punctuation, if there are any."""
    alike: dict[str, list[str]] = {}
    for level in levels:
        folded = re.sub(r"[\s_]+|(?<=[^\W\d])[-.]+", "", unicodedata.normalize("NFKC", level).casefold())
        alike.setdefault(folded, []).append(level)
    return next((group for group in alike.values() if len(group) > 1), [])
