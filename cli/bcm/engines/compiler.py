"""Compiling Stan programs with CmdStan, once each."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bcm.engines.locking import announce, exclusively
from bcm.engines.stan_messages import compile_failure
from bcm.engines.subprocesses import run
from bcm.engines.toolchain import FLAG_VARIABLES, Installation
from bcm.errors import BcmError
from bcm.files import replacing
from bcm.resources import cache_folder

_STRING_OR_COMMENT = re.compile(r'("[^"\n]*")|//[^\n]*|/\*.*?\*/', re.DOTALL)


def compiled(code: str, installation: Installation) -> Path:
    """The executable of this program, from the cache if it is there."""
    executable = cache_folder() / "programs" / content_key(code, installation)
    if executable.exists():
        return executable
    with exclusively(executable, "compiling this program"):
        if not executable.exists():
            announce(f"Compiling the Stan program with {installation.label}, once")
            with workshop(executable.with_suffix(".build"), installation) as folder:
                (folder / "model.stan").write_text(code, encoding="utf-8")
                make(folder, installation, "model")
                with replacing(executable) as scratch:
                    (folder / "model").replace(scratch)
    return executable


def content_key(code: str, installation: Installation) -> str:
    """Differs whenever the executable would. It loads libraries from the installation's path."""
    bare = _STRING_OR_COMMENT.sub(lambda match: match[1] or " ", code)
    lines = [line.strip() for line in bare.splitlines() if line.strip()]
    settings = installation.path / "make/local"
    environment = installation.environment()
    flags = [settings.read_bytes() if settings.exists() else b"", *map(environment.get, FLAG_VARIABLES)]
    identity = (lines, installation.version, str(installation.path), flags)
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:24]


@contextmanager
def workshop(folder: Path, installation: Installation) -> Iterator[Path]:
    """A scratch folder that mirrors CmdStan's through links.

    make cannot handle spaces or parentheses in a path. Here every path that it sees is relative.
    """
    shutil.rmtree(folder, ignore_errors=True)  # left by a compile that was killed
    folder.mkdir()
    try:
        for name in ("makefile", "make", "bin", "lib", "src", "stan"):
            (folder / name).symlink_to(installation.path / name)
        if prefix := installation.conda_prefix:
            (folder / "include").symlink_to(prefix / "include")
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def make(folder: Path, installation: Installation, *arguments: str) -> None:
    """Run CmdStan's makefile in a workshop."""
    settings = [
        # Otherwise it scans CmdStan's own sources for changes, and writes the result beside them.
        "STAN_TARGETS=",
        # The executable must find this library after the workshop has gone.
        f"TBB_BIN_ABSOLUTE_PATH={installation.path / 'stan/lib/stan_math/lib/tbb'}",
        *(["TBB_INC=include"] if installation.conda_prefix else []),
    ]
    environment = installation.environment() | {"TMPDIR": os.curdir}
    outcome = run(["make", "--silent", *settings, *arguments], folder, environment)
    if outcome.status:
        raise BcmError(
            f"CmdStan could not compile the program: {compile_failure(outcome)}",
            "`bcm doctor` checks the compiler",
        )
