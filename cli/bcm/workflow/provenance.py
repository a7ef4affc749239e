"""Plain values that say where a fit comes from."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from bcm.errors import InputError
from bcm.inference.posterior import Fit
from bcm.model.binding.levels import number_in
from bcm.tables.registry import datasets
from bcm.workflow.catalogue import catalogue


class Place(NamedTuple):
    """Where a spec or a table comes from. What is `in memory` cannot be read again. A formula's name is its text."""

    kind: Literal["file", "catalogue", "registry", "memory", "formula"]
    name: str

    @property
    def path(self) -> Path | None:
        if self.kind == "catalogue":
            return catalogue().get(self.name)
        return Path(self.name) if self.kind == "file" else None

    @property
    def is_readable(self) -> bool:
        if self.kind == "formula":
            return True
        return self.name in datasets() if self.kind == "registry" else bool(self.path and self.path.is_file())

    @property
    def stem(self) -> str:
        """What its fit is called. A formula's begins with its first word, and differs from any other's."""
        if self.kind != "formula":
            return Path(self.name).stem.strip(".") or "model"
        word = re.search(r"\w{1,40}(?![\w(]|\s*=)", self.name.partition("~")[0].rpartition("(")[2] or self.name)
        digest = hashlib.sha256("".join(self.name.split()).encode(errors="replace")).hexdigest()
        return f"{word[0] if word else 'model'}-{digest[:5]}"

    def is_same(self, other: "Place") -> bool:
        if self.kind == other.kind == "file":
            return Path(self.name).resolve() == Path(other.name).resolve()
        return self.stem == other.stem if self.kind == other.kind == "formula" else self == other


@dataclass(frozen=True)
class Options:
    """What the user said, over and above the spec."""

    data: Any = None
    """A Place, a path, a registered name, "-" for standard input, a DataFrame or a mapping."""
    constants: Mapping[str, str] = field(default_factory=dict)
    reading: Mapping[str, Any] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)
    formula: Mapping[str, Any] = field(default_factory=dict)
    """What goes with a bare formula: the text of its `family`, and a list of the texts of each `prior`."""

    def __post_init__(self) -> None:
        reading = {name: tuple(x) if isinstance(x, list) else x for name, x in self.reading.items()}
        object.__setattr__(self, "reading", reading)  # JSON brings tuples back as lists
        if "init" in self.settings:
            starts = {name: number_in(str(value)) for name, value in self.settings["init"].items()}
            if None in starts.values():
                raise InputError("--init takes NAME=NUMBER")
            object.__setattr__(self, "settings", {**self.settings, "init": starts})


class Provenance(NamedTuple):
    """All that decides whether a fit is up to date, apart from the spec's text and the settings."""

    spec: Place
    options: Options
    """Its data, if any, is a Place."""
    data: list[Place]
    digests: list[str | None]
    versions: dict[str, str]
    call: str | None = None
    """What the user wrote, where the spec was made from a formula or a call."""


class Made(NamedTuple):
    fit: Fit
    origin: Provenance


class NamedFit(NamedTuple):
    """A fit as a task meets it. Draws from a prior have no origin, and only a saved fit has a folder."""

    name: str
    fit: Fit
    origin: Provenance | None = None
    folder: Path | None = None
