"""The labels of an index's levels, and the codes of its cells."""

import datetime
import math
import re
from collections.abc import Iterable, Sequence

import numpy as np

from bcm.model.arguments import Array

_NUMBER = re.compile(r"-?([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?")


def number_text(value: float) -> str:
    if math.isnan(value):
        return "NA"
    if math.isinf(value):
        return "Inf" if value > 0 else "-Inf"
    return str(int(value)) if value == int(value) and abs(value) < 1e17 else repr(float(value))


def number_in(text: str) -> float | None:
    """What a piece of text says as a number. A date counts days since 1970, as in tables."""
    text = text.strip().lower().replace("\u2212", "-").removeprefix("+")
    if _NUMBER.fullmatch(text):
        return float(text)
    try:
        return float((datetime.date.fromisoformat(text) - datetime.date(1970, 1, 1)).days)
    except ValueError:
        return {"true": 1.0, "false": 0.0}.get(text)


def labels_of(values: Array) -> list[str]:
    """Each cell as a label, with "" for a missing one."""
    cells = values.ravel().tolist()
    return cells if values.dtype.kind == "U" else ["" if cell != cell else number_text(cell) for cell in cells]


def sorted_levels(labels: Iterable[str]) -> list[str]:
    """Numbers sort as numbers, also inside text (`plot2`, `plot10`), and letter case comes last."""

    def key(label: str) -> tuple[object, ...]:
        if _NUMBER.fullmatch(label):
            return 0, float(label), label
        parts = re.split("([0-9]{1,18})", label.casefold())
        return 1, [int(part) if odd % 2 else part for odd, part in enumerate(parts)], label

    return sorted(set(labels) - {""}, key=key)


def encode(values: Array, levels: Sequence[str]) -> tuple[Array, list[str]]:
    """Codes from 1, NaN for cells that are missing or unknown, and the unknown labels."""
    distinct, inverse = np.unique(values, return_inverse=True)
    positions = {label: float(code) for code, label in enumerate(levels, start=1)}
    labels = labels_of(distinct)
    codes = np.array([positions.get(label, np.nan) for label in labels])
    return codes[inverse].reshape(values.shape), [label for label in labels if label and label not in positions]


def near_identical(levels: Sequence[str]) -> list[str]:
    """A few levels that differ only in letter case, spaces or punctuation, if there are any."""
    alike: dict[str, list[str]] = {}
    for level in levels:
        folded = re.sub(r"[\s_]+|(?<=[^\W\d])[-.]+", "", level.casefold())
        alike.setdefault(folded, []).append(level)
    return next((group for group in alike.values() if len(group) > 1), [])
