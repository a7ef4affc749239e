"""Writing what is made from fits: under bcm's own names, or where the user says."""

import filecmp
from collections.abc import Collection, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from bcm.errors import InputError
from bcm.files import NotWritten, is_stream, replacing, writing
from bcm.workflow.store.fit_files import Stamp, is_fit_folder, require_not_bcms, stamp
from bcm.workflow.store.folders import claim, ledger_of
from bcm.workflow.store.guarding import Guard
from bcm.workflow.store.ledger import move_aside
from bcm.workflow.store.staging import TABLE_SUFFIXES, Content, staged_in, write_content

Stamps = Mapping[Path, Stamp | None]
"""The folders of the models that a file is about, each with the stamp of its fit if that was used."""


def publish(home: Path, files: Mapping[str, Content], fits: Stamps, guard: Guard, basis: Any = None) -> dict[str, Path]:
    """Write files in a fit's folder or beside the fits, to last as long as those do. Returns where each went."""
    if home in fits:
        claim(home)
    others = sorted({folder.resolve() for folder in fits if is_fit_folder(folder)} - {home.resolve()})
    with staged_in(home, files) as staged, ExitStack() as locks:
        for folder in others:
            with suppress(NotWritten):  # then neither can its fit be replaced
                claim(folder)
                locks.enter_context(ledger_of(folder, guard)).link("covered_in", home)
        with ledger_of(home, guard) as ledger:
            for folder, used in fits.items():
                if used and used != stamp(folder):
                    raise NotWritten(f"the fit that was used is not the one now saved in {folder}")
            return ledger.put(staged, guard, fits, basis)


def write_chosen(files: Mapping[Path, Content], guard: Guard, unasked: Collection[Path] = ()) -> None:
    """Files that the user named, which replace ordinary files. If one is refused, none is written.

    Those that are `unasked` only come with the others, and what is in their way is kept.
    """
    for path in files:
        with writing(path):
            require_not_bcms(path)
    with ExitStack() as stack:
        in_the_way = []
        for path, content in files.items():
            scratch = stack.enter_context(replacing(path))
            write_content(content, scratch)
            # Writing an input again just as it is does no harm, and a script that made it can be run twice.
            if not is_stream(path) and (need := guard.need(path)) and not filecmp.cmp(scratch, path, shallow=False):
                hint = "choose another name, or first move that file away."
                raise InputError(f"{path} is not overwritten, since {need}", hint)
            if path in unasked and path.exists() and not filecmp.cmp(scratch, path, shallow=False):
                in_the_way.append(path)
        for path in in_the_way:
            guard.say(f"{path} may hold your own work, so it is kept as {move_aside(path.resolve(), path)}")


def table_paths(chosen: Path) -> list[Path]:
    """A name with a table's suffix is that one file. Any other is the stem of a CSV and a Markdown file."""
    if chosen.is_dir():
        raise InputError(f"{chosen} is a folder", "-o names a file, such as table.csv.")
    if chosen.suffix.lower() in TABLE_SUFFIXES or is_stream(chosen):
        return [chosen]
    require_not_bcms(chosen)
    return [chosen.with_name(chosen.name + suffix) for suffix in (".csv", ".md")]
