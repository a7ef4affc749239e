"""The files that bcm has written in a folder. It removes or replaces only those, and only if they are unchanged."""

import hashlib
import itertools
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from bcm.files import relative_path, remove_abandoned, write_text, writing

LEDGER = ".bcm-files"
_EARLIER = "earlier"
"""The folder for files of version 0.1.0, which kept no digests to tell whether they were edited."""


class Record(NamedTuple):
    name: str
    digest: str | None
    fits: Sequence[str] = ()
    """For a file outside a fit's folder, the folders of the fits that it is about."""
    basis: Mapping[str, Any] | None = None
    """What a sweep was made from, which outlives any refit that shares it."""


class Keeper(Protocol):
    def need(self, path: Path) -> str | None:
        """Why the file must stay as it is, if it must."""

    def say(self, message: str, /) -> None: ...


def digest_of(path: Path) -> str | None:
    """None for a link, and for all else that bcm cannot have written."""
    with suppress(OSError):
        if path.is_file() and not path.is_symlink():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return None


class Ledger:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.records: list[Record] = []
        self.links: dict[str, list[str]] = {"covered_in": [], "read_by": []}
        """Other folders: those with files about this one's fit, and those of fits made from its files."""
        with suppress(OSError, ValueError, LookupError, TypeError):  # without records, every file is the user's
            stored = json.loads((folder / LEDGER).read_bytes())
            records = [Record(**each) for each in stored["files"]]
            self.records = [each for each in records if Path(each.name).name == each.name]
            self.links = {kind: list(map(os.fspath, stored[kind])) for kind in self.links}
        self._stored = self._text()

    def linked(self, kind: str) -> list[Path]:
        return [Path(relative_path(self.folder / way)) for way in self.links[kind]]

    def link(self, kind: str, other: Path) -> None:
        self.links[kind] = sorted({*self.links[kind], relative_path(other, self.folder)})
        self.store()

    def store(self) -> None:
        if (text := self._text()) != self._stored:
            write_text(self.folder / LEDGER, text)
            self._stored = text

    def put(
        self, staged: Mapping[str, Path], keeper: Keeper, fits: Iterable[Path] = (), basis: Any = None
    ) -> dict[str, Path]:
        """Move each scratch file to its name, and say where each went."""
        ways, places, moves = [relative_path(fit, self.folder) for fit in fits if fit != self.folder], {}, {}
        for name, scratch in staged.items():
            digest = digest_of(scratch)
            places[name] = path = self._room_for(self.folder / name, digest, keeper)
            present = digest_of(path)
            if present != digest:
                moves[scratch] = path
            # Until the move, the file that is there must still be known.
            self.records = [r for r in self.records if r.name != path.name or digest != r.digest == present]
            self.records.append(Record(path.name, digest, ways, basis))
        self.store()
        for scratch, path in moves.items():
            scratch.replace(path)
        return places

    def retire(self, is_outdated: Callable[[Record], bool], keeper: Keeper) -> list[Path]:
        """Take outdated files out of the way. Returns those that were removed."""
        removed, unknown = [], []
        for name in dict.fromkeys(record.name for record in self.records if is_outdated(record)):
            path, records = self.folder / name, self._records_of(name)
            digest = digest_of(path)
            record = next((each for each in reversed(records) if each.digest == digest), records[-1])
            if not is_outdated(record):
                continue
            if not os.path.lexists(path) or path.is_dir():
                pass
            elif need := keeper.need(path):
                keeper.say(f"{path} comes from the earlier fit, but stays, since {need}")
            elif record.digest is None:
                unknown.append(self._set_aside(path))
            elif record.digest == digest:
                path.unlink()
                removed.append(path)
            else:
                keeper.say(f"{path} comes from the earlier fit, but stays, since it was edited")
            self.records = [each for each in self.records if each.name != name]
        if unknown:
            keeper.say(f"the files of bcm 0.1.0 may have been edited, so they are kept in {unknown[0].parent}")
        self.store()
        return removed

    def _room_for(self, path: Path, digest: str | None, keeper: Keeper) -> Path:
        if not os.path.lexists(path) or (present := digest_of(path)) == digest:
            return path
        if need := "it is a folder" if path.is_dir() else keeper.need(path):
            other = next(each for each in _variants(path, ".new") if not (each.is_dir() or keeper.need(each)))
            keeper.say(f"{path} stays as it is, since {need}. The new one is {other}")
            return self._room_for(other, digest, keeper)
        known = [record.digest for record in self._records_of(path.name)]
        if present is None or present not in known:
            why = "was edited" if any(known) else "may hold your own work"
            keeper.say(f"{path} {why}, so it is kept as {self._set_aside(path)}")
        return path

    def _set_aside(self, path: Path) -> Path:
        earlier = self.folder / _EARLIER
        has_no_digest = [record.digest for record in self._records_of(path.name)] == [None]
        # A link that is relative would break in another folder.
        if has_no_digest and not path.is_symlink() and (earlier.is_dir() or not os.path.lexists(earlier)):
            earlier.mkdir(exist_ok=True)
            return move_aside(path, earlier / path.name, "")
        return move_aside(path, path)

    def _records_of(self, name: str) -> list[Record]:
        return [record for record in self.records if record.name == name]

    def _text(self) -> str:
        return json.dumps({"files": [record._asdict() for record in self.records], **self.links}, indent=1)


@contextmanager
def locked(folder: Path) -> Iterator[Ledger]:
    """The right to change the folder's files. It is held only for moments, and a fit's is taken before any other."""
    from filelock import FileLock

    with writing(f"to {folder}"), FileLock(folder / f"{LEDGER}.lock"):
        remove_abandoned(folder)
        yield Ledger(folder)


def move_aside(path: Path, near: Path, word: str = ".kept") -> Path:
    return path.rename(next(each for each in _variants(near, word) if not os.path.lexists(each)))


def _variants(path: Path, word: str) -> Iterator[Path]:
    """sim.kept.csv, sim.kept-2.csv and so on."""
    for number in itertools.count(1):
        yield path.with_stem(path.stem + word + f"-{number}" * (number > 1))
