"""Child processes that cannot outlive bcm, however it ends."""

import os
import signal
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from bcm.errors import BcmError

# Its input is a pipe from this process, which the system closes even on SIGKILL.
WATCHDOG = ("/bin/sh", "-c", "read _; kill -s KILL 0")


@dataclass(frozen=True)
class Outcome:
    status: int
    """Negative if a signal ended the process."""
    output: str


class ProcessGroup:
    """Everything run here, grandchildren included, is killed when the block or this process ends."""

    def __enter__(self) -> Self:
        self._starting = threading.Lock()
        self._watchdog = subprocess.Popen(
            WATCHDOG,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        return self

    def __exit__(self, *_: object) -> None:
        with self._starting:
            with suppress(OSError):
                os.killpg(self._watchdog.pid, signal.SIGKILL)
            self._watchdog.communicate()

    def run(
        self,
        command: Sequence[str | Path],
        folder: Path | None = None,
        environment: Mapping[str, str] | None = None,
        on_line: Callable[[str], None] = lambda line: None,
    ) -> Outcome:
        """Run `command` to its end, reading its output and errors as one. Threads may share a group."""
        with self._starting:
            if self._watchdog.returncode is not None:
                return Outcome(-signal.SIGKILL, "")
            try:
                process = subprocess.Popen(
                    command,
                    cwd=folder,
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    errors="replace",
                    process_group=self._watchdog.pid,
                )
            except OSError as error:
                raise BcmError(f"cannot run {command[0]}: {error.strerror}", "run `bcm doctor`") from error
        lines = []
        with process:
            try:
                for line in process.stdout or ():
                    lines.append(line)
                    on_line(line)
            except BaseException:
                process.kill()
                raise
        return Outcome(process.returncode, "".join(lines))


def run(
    command: Sequence[str | Path], folder: Path | None = None, environment: Mapping[str, str] | None = None
) -> Outcome:
    with ProcessGroup() as group:
        return group.run(command, folder, environment)
