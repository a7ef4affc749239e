"""A copy of this process as a worker. It is ready at once, where a new interpreter takes a third of a second."""

import gc
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self


def can_fork() -> bool:
    """Another thread could be holding a lock, which the copy would wait on for ever. Only Linux lists them all."""
    with suppress(OSError):
        return sys.platform == "linux" and len(list(Path("/proc/self/task").iterdir())) == 1
    return False


class Fork:
    """Runs `serve` in a session of its own, with pipes as its input and output. It is handled as a `Popen` is."""

    def __init__(self, serve: Callable[[], object]) -> None:
        (its_input, to_it), (from_it, its_output) = os.pipe(), os.pipe()
        self.stdin, self.stdout = os.fdopen(to_it, "wb"), os.fdopen(from_it, "rb")
        self._status: int | None = None
        self._reaping = threading.Lock()
        # An interrupt must not carry the copy back into its parent's code.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
        try:
            self._pid = os.fork()
            if not self._pid:
                try:
                    gc.freeze()  # or collecting the parent's files would close descriptors that have been reused
                    os.setsid()
                    os.dup2(its_input, 0)
                    os.dup2(its_output, 1)
                    os.closerange(3, os.sysconf("SC_OPEN_MAX"))
                    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
                    serve()
                finally:
                    os._exit(1)
        finally:
            os.close(its_input)
            os.close(its_output)
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.wait()
        self.stdout.close()
        self.stdin.close()

    def terminate(self) -> None:
        self._signal(signal.SIGTERM)

    def kill(self) -> None:
        self._signal(signal.SIGKILL)

    def wait(self, timeout: float = float("inf")) -> int:
        deadline = time.monotonic() + timeout
        while True:
            with self._reaping:
                if self._status is None and (ended := os.waitpid(self._pid, os.WNOHANG))[0]:
                    self._status = os.waitstatus_to_exitcode(ended[1])
            if self._status is not None:
                return self._status
            if time.monotonic() > deadline:
                raise subprocess.TimeoutExpired("a worker", timeout)
            time.sleep(0.002)

    def _signal(self, number: int) -> None:
        with self._reaping:
            if self._status is None:
                os.kill(self._pid, number)
