"""What a fit's folder holds, and how to tell one."""

from contextlib import suppress
from pathlib import Path

from bcm.choices import PIECES_FOLDER
from bcm.errors import InputError
from bcm.files import is_in_a_loop
from bcm.workflow.store.ledger import LEDGER
from bcm.workflow.store.packing import DAMAGE
from bcm.workflow.store.saved_fit import format_of

FIT_FILE = "fit.zip"
NEXT_FIT = ".bcm-next.zip"
"""The fit while its tables are being put in place, so that fit.zip is never without its own."""
MARK = ".bcm"
"""Says that the folder is a fit's. Version 0.1.0 listed the names of its tables there."""
SCORES = ".scores-*.npz"
_RECORDS = (MARK, f"{MARK}.lock", LEDGER, f"{LEDGER}.lock", NEXT_FIT, SCORES)

Stamp = tuple[int, int]


def fit_file(folder: Path) -> Path | None:
    with suppress(OSError):  # a name that is too long, or a folder that may not be looked into
        for name in (FIT_FILE, NEXT_FIT, FIT_FILE):  # the second may be renamed between two looks
            if (folder / name).is_file():
                return folder / name
    return None


def holds_fit(folder: Path) -> bool:
    return fit_file(folder) is not None


def is_fit_folder(folder: Path) -> bool:
    with suppress(OSError):
        return (folder / MARK).exists() or is_saved_fit(folder / FIT_FILE)
    return False


def is_saved_fit(path: Path) -> bool:
    """Whether a file is bcm's, and not somebody's own archive."""
    with suppress(*DAMAGE):
        return path.is_file() and bool(format_of(path))
    return False


def require_not_bcms(path: Path) -> None:
    if is_in_a_loop(path):
        raise InputError(f"{path} leads through links that form a loop", "remove the link, or choose another name.")
    target = path.resolve()
    name = Path(target.name.casefold())
    if is_saved_fit(target) or (name.name == FIT_FILE and is_fit_folder(target.parent)):
        raise InputError(f"{path} is a saved fit, so it is not overwritten", "choose another name.")
    if any(map(name.match, _RECORDS)) or PIECES_FOLDER in target.parts[-3:]:
        raise InputError(f"{path} is where bcm keeps its own records, so it is not written to", "choose another name.")


def stamp(folder: Path) -> Stamp | None:
    """Changes whenever the folder's fit is replaced."""
    while path := fit_file(folder):
        with suppress(FileNotFoundError):
            status = path.stat()
            return status.st_ino, status.st_mtime_ns
    return None
