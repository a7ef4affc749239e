"""The files that nothing may remove or replace, since they are inputs of a command or of a saved fit."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from bcm.errors import Say
from bcm.files import relative_path
from bcm.tables.registry import datasets, is_at_hand, locate
from bcm.workflow.inputs import data_place
from bcm.workflow.provenance import Place
from bcm.workflow.store.fit_files import Stamp, fit_file, is_fit_folder, stamp
from bcm.workflow.store.ledger import Ledger
from bcm.workflow.store.packing import DAMAGE, read_packed


@dataclass(frozen=True)
class Guard:
    say: Say
    read: list[Place] = field(default_factory=list)
    """The specs and data of the command."""
    root: Path | None = None
    """Where its fits are kept."""

    def need(self, path: Path) -> str | None:
        """Why the file must stay as it is, if it is an input by any spelling or link."""
        if not path.exists():
            return None
        if any(_is_file_of(place, path) for place in self.read):
            return "it is an input of this command"
        for folder in dict.fromkeys(self._fits_near(path)):
            if any(_is_file_of(place, path) for place in _sources(folder, stamp(folder))):
                return f"the fit {relative_path(folder)} was made from it"
        return None

    def _fits_near(self, path: Path) -> Iterator[Path]:
        home = path.resolve().parent
        yield from (home, *map(Path.resolve, Ledger(home).linked("read_by")))
        for root in dict.fromkeys([self.root and self.root.resolve(), home.parent if is_fit_folder(home) else None]):
            with suppress(OSError):
                yield from sorted(root.iterdir()) if root else ()


@lru_cache(maxsize=1024)
def _sources(folder: Path, _as_of: Stamp | None) -> list[Place]:
    """Read without opening the fit, since every fit in a project is asked."""
    with suppress(*DAMAGE):
        if path := fit_file(folder):
            manifest = read_packed(path, arrays=False)
            entries = [manifest["spec"]["from"], *manifest["data"]["from"]]
            return [Place(kind, str(folder / name)) for kind, name in entries if kind == "file"]
    return []


def _is_file_of(place: Place, path: Path) -> bool:
    with suppress(OSError, ValueError):
        if place == data_place("-"):
            return path.samefile("/dev/stdin")
        if place.kind == "registry":
            is_its_name = place.name in datasets() and datasets()[place.name].file == path.resolve().name
            return is_its_name and is_at_hand(place.name) and path.samefile(locate(place.name))
        return bool(place.path and path.samefile(place.path))
    return False
