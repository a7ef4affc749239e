"""Plain values that say where a fit comes from."""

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
    """Where a spec or a table comes from. What is `in memory` cannot be read again."""

    kind: Literal["file", "catalogue", "registry", "memory"]
    name: str

    @property
    def path(self) -> Path | None:
        if self.kind == "catalogue":
            return catalogue().get(self.name)
        return Path(self.name) if self.kind == "file" else None

    @property
    def is_readable(self) -> bool:
        return self.name in datasets() if self.kind == "registry" else bool(self.path and self.path.is_file())

    def is_same(self, other: "Place") -> bool:
        if self.kind == other.kind == "file":
            return Path(self.name).resolve() == Path(other.name).resolve()
        return self == other


@dataclass(frozen=True)
class Options:
    """What the user said, over and above the spec."""

    data: Any = None
    """A Place, a path, a registered name, "-" for standard input, a DataFrame or a mapping."""
    constants: Mapping[str, str] = field(default_factory=dict)
    reading: Mapping[str, Any] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)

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


class Made(NamedTuple):
    fit: Fit
    origin: Provenance


class NamedFit(NamedTuple):
    """A fit as a task meets it. Draws from a prior have no origin, and only a saved fit has a folder."""

    name: str
    fit: Fit
    origin: Provenance | None = None
    folder: Path | None = None
