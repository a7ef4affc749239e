"""`watch`: waiting for a model's files to be saved."""

import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from bcm.errors import FAILURES, InputError, listing
from bcm.workflow.inputs import spec_place
from bcm.workflow.project import Project

_PAUSE = 0.2
"""Seconds between looks. Looking works on network drives and in containers too, where no event may come."""


def after_each_save(project: Project) -> Iterator[Project]:
    """A fresh project, at once and then whenever its spec or data has changed, also while the last was in use."""
    project.folder_for(model := project.names[0])  # which refuses a name that is nothing
    spec = spec_place(model)
    files = {spec.path} if spec and spec.path else set[Path]()
    while True:
        stamps, fresh = _stamps(files), replace(project, read=list(project.read), used={})
        with suppress(*FAILURES):  # the fit shows it, and until it is mended the same files count
            inputs = replace(fresh, read=[], used={}).inputs()
            files = {place.path for place in (inputs.place, *inputs.places) if place.path}
        if not files:
            raise InputError(f"'{model}' has no file to watch")
        stamps = {path: stamps.get(path, stamp) for path, stamp in _stamps(files).items()}
        yield fresh
        project.say(f"watching {listing(sorted(map(str, files)))}. Ctrl-C stops", "status")
        _wait_for_change(stamps)


def _wait_for_change(before: dict[Path, object]) -> None:
    """And then until the files are still, since a large one is saved in parts."""
    last = before
    while (now := _stamps(before)) == before or now != last:
        last = now
        time.sleep(_PAUSE)


def _stamps(paths: Collection[Path]) -> dict[Path, object]:
    """None for a file that is not there, as happens while an editor replaces it."""
    found: dict[Path, object] = dict.fromkeys(paths)
    for path in paths:
        with suppress(OSError):
            status = path.stat()
            found[path] = status.st_mtime_ns, status.st_size, status.st_ino
    return found
