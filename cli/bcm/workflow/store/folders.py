"""Opening and saving a fit's folder. A new fit takes all that was made from the earlier one out of the way."""

import errno
import hashlib
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from bcm.analysis.summaries.intervals import Interval
from bcm.analysis.summaries.precis import precis
from bcm.codegen.program import literal_code
from bcm.engines.locking import exclusively
from bcm.errors import BcmError, InputError, listing
from bcm.files import NotWritten, relative_path, writing
from bcm.inference.settings import Settings
from bcm.workflow.provenance import Made, Provenance
from bcm.workflow.store.fit_files import FIT_FILE, MARK, NEXT_FIT, SCORES, fit_file, is_fit_folder, is_saved_fit, stamp
from bcm.workflow.store.format_1_files import adopt_listed, unrecorded_coverage
from bcm.workflow.store.guarding import Guard
from bcm.workflow.store.ledger import LEDGER, Ledger, Record, locked, move_aside
from bcm.workflow.store.saved_fit import DamagedFit, read_fit, write_fit
from bcm.workflow.store.staging import Content, staged_in, table_files


def open_folder(folder: Path) -> Made:
    while True:
        seen = fit_file(folder), stamp(folder)
        try:
            return read_fit(seen[0] or folder / FIT_FILE)
        except DamagedFit:
            if seen == (fit_file(folder), stamp(folder)):  # or else it was replaced while it was read
                raise


def claim(folder: Path) -> None:
    """Make sure that the folder is bcm's, or is empty and can become so."""
    with writing(f"to {folder}"):
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file, so a fit cannot go there", "choose another --name or --out.")
        if folder.is_dir() and any(folder.iterdir()) and not is_fit_folder(folder):
            raise InputError(f"{folder} holds files, and is not a fit's folder", "choose another --name or --out.")
        folder.mkdir(parents=True, exist_ok=True)
        if not os.access(folder, os.W_OK):
            raise OSError(errno.EACCES, "it is read-only")
        (folder / MARK).open("a").close()


@contextmanager
def holding(folder: Path) -> Iterator[None]:
    """The right to replace the folder's fit."""
    claim(folder)
    with exclusively(folder / MARK, f"fitting {folder}"):
        yield


@contextmanager
def ledger_of(folder: Path, guard: Guard) -> Iterator[Ledger]:
    """Locked, and with what a kill or version 0.1.0 left in the folder put right."""
    with locked(folder) as ledger:
        if fit_file(folder) == folder / NEXT_FIT:
            with suppress(DamagedFit), staged_in(folder, basics(open_folder(folder))) as staged:
                ledger.put(staged, guard)
            (folder / NEXT_FIT).rename(folder / FIT_FILE)
        (folder / NEXT_FIT).unlink(missing_ok=True)
        adopt_listed(ledger, lambda: basics(open_folder(folder)))
        yield ledger


def finish_saving(folder: Path, guard: Guard) -> None:
    """If a kill cut that short. Where this may not be done, the fit opens all the same."""
    if fit_file(folder) == folder / NEXT_FIT:
        with suppress(NotWritten), ledger_of(folder, guard):
            pass


def basics(made: Made) -> dict[str, Content]:
    """The files that stand beside every fit."""
    programs = {"model.stan": made.fit.program.encode()}
    with suppress(BcmError):  # a rewrite may have taken out what Stan cannot state
        if made.fit.program and (literal := literal_code(made.fit.bound)) != made.fit.program:
            programs["model.literal.stan"] = literal.encode()
    return {**programs, **table_files(precis(made.fit, Interval()), "precis")}


def save(folder: Path, made: Made, guard: Guard) -> None:
    """Into a folder that is held."""
    sources = [made.origin.spec, *made.origin.data]
    guard, path = Guard(guard.say, [*guard.read, *sources], guard.root), folder / FIT_FILE
    if need := guard.need(path):
        raise InputError(f"{path} is not replaced, since {need}", "choose another --name or --out.")
    with staged_in(folder, {FIT_FILE: lambda scratch: write_fit(scratch, made), **basics(made)}) as staged:
        for home in {place.path.resolve().parent for place in sources if place.path}:
            if (home / LEDGER).exists() and home != folder.resolve():
                with suppress(NotWritten), locked(home) as ledger:
                    ledger.link("read_by", folder)
        with ledger_of(folder, guard) as ledger:
            for root in _roots(ledger):
                _retire_coverage(root, folder, made, guard)
            ledger.retire(lambda record: record.name not in staged, guard)
            for scores in folder.glob(SCORES):
                scores.unlink(missing_ok=True)
            if os.path.lexists(path) and not is_saved_fit(path):
                guard.say(f"{path} is no fit that bcm can read, so it is kept as {move_aside(path, path)}")
            staged.pop(FIT_FILE).rename(folder / NEXT_FIT)
            path.unlink(missing_ok=True)
            ledger.put(staged, guard)
            (folder / NEXT_FIT).rename(path)


def sweep_basis(text: str, origin: Provenance, settings: Settings, swept: Collection[str]) -> dict[str, Any]:
    """All that decides a sweep, given the values of the constants that it varies."""
    fixed = sorted((name, value) for name, value in origin.options.constants.items() if name not in swept)
    facts = (text, list(origin.digests), asdict(settings), fixed, sorted(origin.options.reading.items()))
    return {"swept": sorted(swept), "digest": hashlib.sha256(repr(facts).encode()).hexdigest()}


def _roots(ledger: Ledger) -> list[Path]:
    """The folders that may hold files about several fits, this one among them."""
    roots = [ledger.folder.parent, Path(relative_path(ledger.folder / "..")), *ledger.linked("covered_in")]
    distinct = {root.resolve(): root for root in reversed(roots) if root.is_dir()}
    return [root for real, root in distinct.items() if real != ledger.folder.resolve()]


def _retire_coverage(root: Path, folder: Path, made: Made, guard: Guard) -> None:
    way, unrecorded = relative_path(folder, root), unrecorded_coverage(root, folder)
    basis = partial(sweep_basis, made.fit.source.text, made.origin, made.fit.settings)

    def is_outdated(record: Record) -> bool:
        return way in record.fits and not (record.basis and record.basis == basis(record.basis["swept"]))

    if not (unrecorded or any(map(is_outdated, Ledger(root).records))):
        return
    try:
        with locked(root) as ledger:
            known = {record.name for record in ledger.records}
            ledger.records += [Record(name, None, [way]) for name in unrecorded if name not in known]
            if removed := ledger.retire(is_outdated, guard):
                guard.say(f"removed {listing(removed, most=4)}, which this fit of {folder.name} outdates")
    except NotWritten as refusal:
        guard.say(f"{refusal.reason}, so what it holds about {folder.name} stays, though out of date", "warning")
