"""The errors and notes that users see, and the wording that their messages share."""

from collections.abc import Iterable, Sequence
from typing import Literal, Protocol

Tone = Literal["status", "note", "warning", "doubt", "error"]


class Say(Protocol):
    """Tells the user something while work goes on. The command line and Python each mark the tone in their own way."""

    def __call__(self, text: str, tone: Tone = "note", /) -> None: ...


def say_nothing(text: str, tone: Tone = "note", /) -> None:
    pass


class BcmError(Exception):
    """The fit or the machine failed. `hint` says what to do about it."""

    exit_status = 1

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message, hint)
        self.message = message
        self.hint = hint
        self.reason = message.partition("\n")[0]
        """In one line, to be quoted in another message."""

    def __str__(self) -> str:
        return f"{self.message}\n  = {self.hint}" if self.hint else self.message


class InputError(BcmError):
    """Something that the user gave is wrong: a spec, a table or an option."""

    exit_status = 2

    def about(self, model: str) -> "InputError":
        """The same refusal, naming the one of several models that it concerns. Its `reason` does not."""
        named = InputError(f"{model}: {self.message}", self.hint)
        named.reason = self.reason
        return named


FAILURES = (BcmError, RecursionError, MemoryError, OSError)
"""What a user's input or machine can cause. Anything else is a fault of bcm's."""


def as_failure(error: Exception) -> BcmError:
    if isinstance(error, RecursionError):
        return InputError("the spec's definitions nest too deeply", "simplify the longest chain of them.")
    if isinstance(error, MemoryError):
        return BcmError("the machine ran out of memory", "ask for fewer draws or rows.")
    return error if isinstance(error, BcmError) else BcmError(str(error))


class BcmWarning(UserWarning):
    """What the command line would say on standard error, from the Python interface."""


def closest(word: str, candidates: Iterable[str]) -> str | None:
    """The candidate of which `word` is most likely a misspelling."""
    import difflib

    by_folded = {candidate.casefold(): candidate for candidate in candidates}
    matches = difflib.get_close_matches(word.casefold(), by_folded, n=1, cutoff=0.65)
    return by_folded[matches[0]] if matches else None


def did_you_mean(word: str, candidates: Iterable[str], kind: str) -> str:
    """A hint naming the likeliest candidate, or else all of them. `kind` is their plural name."""
    names = list(candidates)
    if match := closest(word, names):
        return f"did you mean '{match}'?"
    return f"the {kind} are {listing(names, most=15)}." if names else f"there are no {kind}."


def listing(items: Sequence[object], most: int = 6) -> str:
    """`a, b and c`, cut short after `most` items."""
    words = [str(item) for item in items[:most]]
    if len(items) > most:
        words.append(f"{len(items) - most:,} more")
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
