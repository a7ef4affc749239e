"""Finding CmdStan, and the environment in which it compiles."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bcm.errors import BcmError
from bcm.resources import cache_folder

PINNED_VERSION = "2.39"
OLDEST_VERSION = "2.37"  # as cmdstanpy 2.0 asks; nothing older has been tried
OWN_ORIGIN = "bcm setup"
COMPLETION_MARK = "bcm-complete"

FLAG_VARIABLES = ("CXX", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "STANCFLAGS", "STAN_THREADS")
# A make that started bcm hands down its own options and variables through these.
_OUTER_MAKE_VARIABLES = ("MAKEFLAGS", "MFLAGS", "MAKELEVEL", "MAKEOVERRIDES")


@dataclass(frozen=True)
class Installation:
    path: Path
    """The folder of CmdStan's makefile."""
    version: str
    origin: str
    """`CMDSTAN`, `conda`, `~/.cmdstan` or `bcm setup`."""

    @property
    def label(self) -> str:
        return f"CmdStan {self.version}"

    @property
    def conda_prefix(self) -> Path | None:
        prefix = self.path.parent.parent
        return prefix if self.path == prefix / "bin/cmdstan" and (prefix / "conda-meta").is_dir() else None

    def environment(self) -> dict[str, str]:
        """For make. A conda build links only with the compiler that came with it."""
        variables = {name: value for name, value in os.environ.items() if name not in _OUTER_MAKE_VARIABLES}
        if prefix := self.conda_prefix:
            variables = {name: value for name, value in variables.items() if name not in FLAG_VARIABLES}
            variables["PATH"] = f"{prefix / 'bin'}{os.pathsep}{variables.get('PATH', os.defpath)}"
            compilers = [*prefix.glob("bin/*-conda-*-c++"), *prefix.glob("bin/*-apple-*-clang++")]
            if compilers:
                variables["CXX"] = compilers[0].name
        return variables


def own_prefix() -> Path:
    return cache_folder() / f"cmdstan-{PINNED_VERSION}"


def find_cmdstan() -> Installation | None:
    """The first that is built and recent enough."""
    return next(filter(None, (installation_at(path, origin) for path, origin in _candidates())), None)


def require_cmdstan() -> Installation:
    require_posix()
    if installation := find_cmdstan():
        return installation
    raise BcmError(f"CmdStan ({OLDEST_VERSION} or newer) is not installed", "run `bcm setup` to install it")


def require_posix() -> None:
    if os.name != "posix":
        raise BcmError("the cmdstan engine needs Linux or macOS", "use the embedded engine, or WSL")


def installation_at(path: Path, origin: str) -> Installation | None:
    with suppress(OSError):
        makefile = (path / "makefile").read_text(errors="replace")
        found = re.search(r"^CMDSTAN_VERSION *:= *(\S+)", makefile, re.MULTILINE)
        if found and _numbers(found[1]) >= _numbers(OLDEST_VERSION) and (path / "bin/stanc").is_file():
            return Installation(path.resolve(), found[1], origin)
    return None


def _candidates() -> Iterator[tuple[Path, str]]:
    if chosen := os.environ.get("CMDSTAN"):
        yield Path(chosen), "CMDSTAN"
    if active := os.environ.get("CONDA_PREFIX"):
        yield Path(active, "bin/cmdstan"), "conda"
    with suppress(OSError, RuntimeError):  # there may be no home folder
        releases = Path.home().glob(".cmdstan/cmdstan-*")
        for path in sorted(releases, key=lambda path: _numbers(path.name), reverse=True):
            yield path, "~/.cmdstan"
    prefix = own_prefix().resolve()
    with suppress(OSError):
        # A conda prefix has its own path written into it, so one that was moved is not whole either.
        if (prefix / COMPLETION_MARK).read_text(encoding="utf-8") == str(prefix):
            yield prefix / "bin/cmdstan", OWN_ORIGIN


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]
