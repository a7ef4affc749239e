"""Places in a spec, and the errors that point at them."""

import unicodedata
from typing import NamedTuple

from bcm.errors import InputError

_SHOWN_WIDTH = 100  # chosen to fit a terminal


class Source(NamedTuple):
    name: str
    text: str


class Span(NamedTuple):
    source: Source
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def line(self) -> int:
        return self.source.text.count("\n", 0, self.start) + 1

    def through(self, last: "Span") -> "Span":
        return Span(self.source, self.start, last.end)

    def __repr__(self) -> str:
        return f"<{self.text}>"


class SpecError(InputError):
    """A mistake at one place in a spec."""

    def __init__(self, message: str, span: Span, hint: str = "") -> None:
        super().__init__(message, hint)
        self.args = (message, span, hint)
        self.span = span

    def __str__(self) -> str:
        source, start, end = self.span
        before = source.text[:start].rpartition("\n")[2]
        marked, _, _ = source.text[start:end].partition("\n")
        after = source.text[start + len(marked) :].partition("\n")[0]
        number = str(self.span.line)
        margin = " " * len(number)
        place = f"{source.name}:{number}:{len(before) + 1}"
        if len(before) > _SHOWN_WIDTH:
            before = "..." + before[-_SHOWN_WIDTH // 2 :]
        shown = (marked + after)[:_SHOWN_WIDTH]
        lines = [
            self.message,
            f" {margin}--> {place}",
            f" {margin} |",
            f" {number} | {_printable(before + shown)}".rstrip(),
            f" {margin} | {' ' * display_width(before)}{'^' * max(display_width(marked[:_SHOWN_WIDTH]), 1)}",
        ]
        return "\n".join([*lines, f" {margin} = {self.hint}"] if self.hint else lines)


def display_width(text: str) -> int:
    """How many columns of a terminal the text takes."""
    if text.isascii():
        return len(text)
    wide = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    return len(text) + wide - sum(unicodedata.combining(character) > 0 for character in text)


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
