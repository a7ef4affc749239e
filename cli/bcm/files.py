"""Writing files so that a reader sees the old content or the new, never a part; and naming one from another's place."""

import errno
import os
import platform
import re
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bcm.errors import BcmError

PARTIAL_SUFFIX = ".bcm-partial"
_SCRATCH = re.compile(rf"\.[0-9a-f]{{12}}(?:-(?P<machine>\d+)-(?P<process>\d{{1,9}}))?{re.escape(PARTIAL_SUFFIX)}")
_ABANDONED_AFTER = 3600
"""Seconds without a write, for a scratch file whose process cannot be asked after."""


class NotWritten(BcmError):
    """Nothing failed, but a file may not be written now. A command that can print its result goes on."""


def relative_path(path: str | Path, start: str | Path = ".") -> str:
    """The way from the folder `start` to `path`, with links followed and forward slashes.

    On Windows there is none to another drive, and then the path is absolute.
    """
    way = os.path.realpath(path)
    with suppress(ValueError):
        way = os.path.relpath(way, os.path.realpath(start))
    return way.replace(os.path.sep, "/")


def is_stream(path: Path) -> bool:
    """Such as /dev/null or a pipe, which is written to and never replaced."""
    return path.is_char_device() or path.is_fifo()


def is_in_a_loop(path: Path) -> bool:
    try:
        path.stat()
    except OSError as error:
        return error.errno == errno.ELOOP
    return False


@contextmanager
def writing(what: str | Path) -> Iterator[None]:
    """Puts the system's errors into words."""
    try:
        yield
    except OSError as error:
        kind = NotWritten if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS) else BcmError
        raise kind(f"cannot write {what}: {error.strerror or error}") from error


@contextmanager
def scratch_in(folder: Path) -> Iterator[Path]:
    """A path that is gone after the block. It names this process, so that the next can tidy up after a kill."""
    folder.mkdir(parents=True, exist_ok=True)
    remove_abandoned(folder)
    scratch = folder / f".{os.urandom(6).hex()}-{_machine()}-{os.getpid()}{PARTIAL_SUFFIX}"
    try:
        yield scratch
    finally:
        if scratch.exists():
            scratch.unlink()


def flush(path: Path) -> None:
    with path.open("rb+") as written:
        os.fsync(written.fileno())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path, which takes the place of `path` if the block succeeds."""
    if is_stream(path):
        yield path
        return
    target = path.resolve()
    with writing(path), scratch_in(target.parent) as scratch:
        yield scratch
        flush(scratch)
        scratch.replace(target)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def remove_abandoned(folder: Path) -> None:
    """The scratch files of processes that were killed. Those of version 0.1.0 name no process."""
    for path in folder.glob(f".*{PARTIAL_SUFFIX}"):
        if named := _SCRATCH.fullmatch(path.name):
            with suppress(OSError):
                is_old = time.time() - path.stat().st_mtime > _ABANDONED_AFTER
                if is_old or not named["process"] or _has_ended(named["machine"], int(named["process"])):
                    path.unlink()


def _machine() -> str:
    return str(zlib.crc32(platform.node().encode()))


def _has_ended(machine: str, process: int) -> bool:
    if machine != _machine() or os.name != "posix":  # on Windows, signal 0 is Ctrl-C
        return False
    try:
        os.kill(process, 0)
    except ProcessLookupError:
        return True
    return False
