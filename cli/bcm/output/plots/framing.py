"""The user's own words and size for a picture. Light enough to check before any fit."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from bcm.errors import InputError, counted, listing

_INCHES = {"": 1.0, "in": 1.0, "cm": 1 / 2.54, "mm": 1 / 25.4}
_SIDES, _RESOLUTIONS = (1, 50), (30, 1200)
"""Chosen: from half a journal's column to a poster, in inches, and the most dots that journals ask for in one."""


@dataclass(frozen=True)
class Framing:
    """What is not given is bcm's to choose. An empty text leaves that part out."""

    title: str | None = None
    caption: str | None = None
    xlab: str | Sequence[str] = ()
    ylab: str | Sequence[str] = ()
    width: str | float | None = None
    height: str | float | None = None
    dpi: int | None = None

    def __post_init__(self) -> None:
        self.inches("width"), self.inches("height")
        least, most = _RESOLUTIONS
        if self.dpi is not None and not (isinstance(self.dpi, int) and least <= self.dpi <= most):
            raise InputError(f"--dpi takes a whole number from {least} to {most:,}, not {self.dpi}")

    @property
    def is_given(self) -> bool:
        return self != Framing()

    def require_picture(self, is_drawn: bool, option: str) -> None:
        if self.is_given and not is_drawn:
            raise InputError("a title, labels or a size are given, and no picture is drawn", f"add {option} FILE.")

    def inches(self, side: str) -> float | None:
        if (given := getattr(self, side)) is None:
            return None
        length = re.fullmatch(r"(\d+\.?\d*) ?(in|cm|mm|)", str(given).strip())
        if not length or not _SIDES[0] <= (inches := float(length[1]) * _INCHES[length[2]]) <= _SIDES[1]:
            hint = "write it as 6.5, 17cm or 85mm."
            raise InputError(f"--{side} takes a length from {_SIDES[0]} to {_SIDES[1]} inches, not '{given}'", hint)
        return inches

    def relabelled(self, option: str, labels: Sequence[str]) -> list[str]:
        """The panels' labels for one axis. Panels that have the same label get the same new one."""
        given = getattr(self, option)
        given = [given] if isinstance(given, str) else list(map(str, given))
        if not given:
            return list(labels)
        old = list(dict.fromkeys(filter(None, labels))) or [""]
        if len(given) != len(old):
            names = listing([f"'{' '.join(label.split())}'" for label in old], 12)
            message = (
                f"--{option} is given {counted(len(given), 'time')}, and the picture has {counted(len(old), 'label')}"
            )
            raise InputError(message, f"give it once for each, in order: {names}.")
        new = dict(zip(old, given, strict=True))
        return [new.get(label, label) for label in labels]
