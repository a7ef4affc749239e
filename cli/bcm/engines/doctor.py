"""What is installed, whether it works, and what to do if not."""

import os
import platform
import shutil
import sys
import tempfile
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bcm.engines import open_session
from bcm.engines.interface import Program
from bcm.engines.subprocesses import run
from bcm.engines.toolchain import OLDEST_VERSION, Installation, installation_at, require_cmdstan
from bcm.errors import BcmError
from bcm.resources import cache_folder

_TINY_PROGRAM = Program(
    code="parameters { real x; } model { x ~ normal(3, 1); }",
    data={},
    shapes={"x": ()},
    constrain=lambda point: {"x": point[0]},
    unconstrain=lambda values: np.array([values["x"]]),
)


@dataclass(frozen=True)
class Finding:
    subject: str
    ok: bool
    required: bool
    """Whether bcm cannot fit at all without it."""
    detail: str
    advice: str = ""


def examine() -> list[Finding]:
    python = Finding("Python", True, True, f"{platform.python_version()} at {sys.executable}")
    return [python, _embedded_engine(), *_chosen_cmdstan(), *_cmdstan(), _cache()]


def _embedded_engine() -> Finding:
    try:
        with closing(open_session("embedded", _TINY_PROGRAM)) as session:
            if np.allclose(session.optimize(np.zeros(1)), 3, atol=1e-3):
                return Finding("embedded engine", True, True, session.version)
            detail = f"{session.version} gave a wrong answer"
    except (ImportError, OSError, BcmError) as error:
        detail = str(error)
    return Finding("embedded engine", False, True, detail, "reinstall bcm, or use --engine cmdstan")


def _chosen_cmdstan() -> list[Finding]:
    chosen = os.environ.get("CMDSTAN")
    if not chosen or installation_at(Path(chosen), "CMDSTAN"):
        return []
    detail = f"{chosen} holds no built CmdStan of {OLDEST_VERSION} or newer, and is passed over"
    return [Finding("CMDSTAN variable", False, False, detail, "unset it, or run `make build` in that folder")]


def _cmdstan() -> list[Finding]:
    try:
        found = require_cmdstan()
    except BcmError as error:
        return [Finding("CmdStan", False, False, error.message, error.hint)]
    compiler = found.environment().get("CXX") or ("clang++" if sys.platform == "darwin" else "g++")
    return [
        Finding("CmdStan", True, False, f"{found.version} at {found.path} (from {found.origin})"),
        _tool("C++ compiler", compiler, found),
        _tool("make", "make", found),
    ]


def _tool(subject: str, command: str, installation: Installation) -> Finding:
    try:
        outcome = run([*command.split(), "--version"], environment=installation.environment())
        ok, detail = outcome.status == 0, outcome.output.partition("\n")[0]
    except BcmError as error:
        ok, detail = False, error.message
    return Finding(subject, ok, False, detail, "" if ok else f"install {command}, which CmdStan needs")


def _cache() -> Finding:
    folder = cache_folder()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder, buffering=0) as trial:
            trial.write(b"trial")
    except OSError as error:
        detail = f"cannot write to {folder}: {error.strerror}"
        return Finding("cache", False, False, detail, "set BCM_CACHE to a writable folder with free space")
    return Finding("cache", True, False, f"{folder}, {shutil.disk_usage(folder).free / 1e9:,.1f} GB free")
