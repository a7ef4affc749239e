"""A fit's folder: the saved fit, and the files that are made from it."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bcm.analysis.intervals import Interval
from bcm.analysis.precis import precis
from bcm.analysis.result import Result
from bcm.engines.locking import exclusively
from bcm.errors import BcmError, InputError
from bcm.files import PARTIAL_SUFFIX, replacing, write_text
from bcm.output.tables import FORMATS
from bcm.workflow.fitting import Made
from bcm.workflow.packing import DAMAGE
from bcm.workflow.saved import format_of, read_fit, write_fit

FIT_FILE = "fit.zip"
_MARK = ".bcm"
"""Lists the files that bcm has made from the fit, so that a refit removes those and nothing of the user's."""
_ABANDONED_AFTER = 3600
_SUFFIXES = {".csv": "csv", ".md": "md", ".json": "json", ".tex": "latex"}


def holds_fit(folder: Path) -> bool:
    try:
        return (folder / FIT_FILE).is_file()
    except OSError:  # a name that is too long, or a folder that may not be looked into
        return False


def is_saved_fit(path: Path) -> bool:
    """Whether a file of that name is bcm's, and not somebody's own archive."""
    with suppress(*DAMAGE):
        return bool(format_of(path))
    return False


def open_folder(folder: Path) -> Made:
    return read_fit(folder / FIT_FILE)


def claim(folder: Path) -> None:
    """Make sure that the folder is bcm's, or is empty and can become so."""
    try:
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file, so a fit cannot go there", "choose another --name or --out.")
        names = {path.name for path in folder.iterdir()} if folder.is_dir() else set()
        if names and not (folder / _MARK).exists() and not (FIT_FILE in names and is_saved_fit(folder / FIT_FILE)):
            raise InputError(f"{folder} holds files, and is not a fit's folder", "choose another --name or --out.")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _MARK).touch()
    except OSError as error:
        raise BcmError(f"cannot write to {folder}: {error.strerror}") from error


def stamp(folder: Path) -> tuple[int, int] | None:
    """Changes whenever the folder's fit is replaced."""
    if not holds_fit(folder):
        return None
    status = (folder / FIT_FILE).stat()
    return status.st_ino, status.st_mtime_ns


@contextmanager
def holding(folder: Path) -> Iterator[None]:
    """The right to replace the folder's fit."""
    claim(folder)
    with exclusively(folder / _MARK, f"fitting {folder}"):
        yield


def save(folder: Path, made: Made) -> None:
    """Into a folder that is held. The earlier fit's tables go first, so that none outlives it."""
    write_fit(folder / FIT_FILE, made, before_replacing=lambda: _remove_products(folder))
    write_basics(folder, made)


def write_basics(folder: Path, made: Made) -> None:
    write_text(product(folder, "model.stan"), made.fit.program)
    write_result(precis(made.fit, Interval()), [product(folder, f"precis{suffix}") for suffix in (".csv", ".md")])


def product(folder: Path, name: str) -> Path:
    """The path of a file to be made from the folder's fit."""
    claim(folder)
    if name not in _products(folder):
        try:
            with (folder / _MARK).open("a", encoding="utf-8") as mark:
                mark.write(name + "\n")
        except OSError as error:
            raise BcmError(f"cannot write to {folder}: {error.strerror}") from error
    return folder / name


def table_paths(chosen: Path) -> list[Path]:
    """A name with a table's suffix is that one file. Any other is the stem of a CSV and a Markdown file."""
    if chosen.is_dir():
        raise InputError(f"{chosen} is a folder", "-o names a file, such as table.csv.")
    if chosen.suffix.lower() in _SUFFIXES or chosen.is_char_device() or chosen.is_fifo():
        return [chosen]
    return [chosen.with_name(chosen.name + suffix) for suffix in (".csv", ".md")]


def write_result(result: Result, paths: Iterable[Path]) -> None:
    for path in paths:
        with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
            file.writelines(FORMATS[_SUFFIXES.get(path.suffix.lower(), "csv")](result))


def _products(folder: Path) -> list[str]:
    return (folder / _MARK).read_text(encoding="utf-8", errors="replace").splitlines()


def _remove_products(folder: Path) -> None:
    made = set(_products(folder))
    for path in folder.iterdir():
        with suppress(FileNotFoundError):
            is_abandoned = path.name.endswith(PARTIAL_SUFFIX) and time.time() - path.stat().st_mtime > _ABANDONED_AFTER
            if is_abandoned or (path.name in made and path.name != FIT_FILE):
                path.unlink()
    (folder / _MARK).write_text("")
