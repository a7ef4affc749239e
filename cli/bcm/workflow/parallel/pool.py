"""A pool of processes on this machine.

They are spoken to through pipes, and are new interpreters unless forking is known to be safe. Those of
`multiprocessing` would run the user's script again, or be forks even in a process with threads, such as a notebook's.
"""

import gc
import importlib
import math
import os
import signal
import struct
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import IO, TypeAlias

from bcm import progress
from bcm.arviz_arrays import owning_the_process
from bcm.errors import BcmError
from bcm.workflow.parallel.forks import Fork, can_fork
from bcm.workflow.parallel.piece import ONE_THREAD, Job, Replies, Task, confined_to, failure, perform
from bcm.workflow.store.packing import pack, unpack

TRIVIAL_SECONDS = 0.3
"""About what a new process takes to start."""
_SECONDS_TO_TIDY = 1.0
_AS_BEFORE = b"="
_LENGTH = struct.Struct("!Q")

_Process: TypeAlias = "subprocess.Popen[bytes] | Fork"


def on_this_machine(
    job: Job, tasks: dict[int, Task], count: int, at_once: bool, may_fork: bool, meanwhile: Callable[[], object]
) -> Replies:
    """Unless the pool starts `at_once`, this process works until it is ready."""
    pool = _Pool(job, tasks)
    try:
        if may_fork and count > 1 and can_fork():
            pool.fork(count)
            at_once = True
        delay = 0 if at_once else TRIVIAL_SECONDS
        feeders = [threading.Thread(target=pool.feed, args=[delay], daemon=True) for _ in range(count * (count > 1))]
        for feeder in feeders:
            feeder.start()
        left = len(tasks)
        while not (feeders and (at_once or pool.is_ready)) and (taken := pool.take()):
            yield taken[0], perform(job, *taken[1])
            left -= 1
        if left:
            meanwhile()
        for _ in range(left):
            if isinstance(reply := pool.replies.get(), BcmError):
                raise reply
            yield reply
    finally:
        pool.close()


class _Pool:
    def __init__(self, job: Job, tasks: dict[int, Task]) -> None:
        self.job = job
        self.pending = deque(tasks.items())
        self.replies: SimpleQueue[tuple[int, bytes] | BcmError] = SimpleQueue()
        self.is_ready = False
        self._closed, self._starting = threading.Event(), threading.Lock()
        self._processes: list[_Process] = []
        self._idle: list[_Process] = []

    def fork(self, count: int) -> None:
        def serve_confined() -> None:
            with confined_to(self.job.cores):
                serve()

        with suppress(OSError):  # `feed` starts those that are lacking, or says why it cannot
            for _ in range(count):
                self._processes.append(Fork(serve_confined))
        self._idle = list(self._processes)

    def take(self) -> tuple[int, Task] | None:
        with suppress(IndexError):
            return self.pending.popleft()
        return None

    def feed(self, delay: float) -> None:
        """Keep one process at work. If it dies, its piece fails, and another process takes the rest."""
        self._closed.wait(delay)
        try:
            while process := self._start():
                self.is_ready, sent = True, b""
                while taken := self.take():
                    at, (shared, piece) = taken
                    reply, sent = _ask(process, _AS_BEFORE if shared is sent else shared, piece), shared
                    self.replies.put((at, reply or failure(_death(process))))
                    if not reply:
                        break
        except OSError as error:
            self.replies.put(BcmError(f"cannot start a worker: {error.strerror or error}", "--workers 1 needs none."))

    def close(self) -> None:
        with self._starting:
            self._closed.set()
            self.pending.clear()
        for process in self._processes:
            process.terminate()
        for process in self._processes:
            with suppress(subprocess.TimeoutExpired):
                process.wait(_SECONDS_TO_TIDY)
            with suppress(OSError), process:
                process.kill()

    def _start(self) -> "_Process | None":
        with self._starting:
            if not self.pending:
                return None
            process = self._idle.pop() if self._idle else self._new_interpreter()
        if not _ask(process, pack(self.job)):
            raise OSError(_death(process).message)
        return process

    def _new_interpreter(self) -> _Process:
        settings = {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "BCM_CORES": str(self.job.cores)}
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, **ONE_THREAD, **settings},
            start_new_session=True,  # Ctrl-C is for bcm itself to act on
        )
        self._processes.append(process)
        return process


def serve() -> None:
    """A worker's life. It ends with its input, which the system closes even when bcm is killed."""
    gc.set_threshold(100_000)
    owning_the_process()
    progress.QUIET_SECONDS = math.inf  # the terminal is bcm's own
    asked, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not be taken for a reply
    # Loading SciPy's Fortran runtime inspects standard input, which on Windows waits for any read of it to end.
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    requests: SimpleQueue[bytes] = SimpleQueue()

    def listen() -> None:
        while message := _receive(asked):
            requests.put(message)
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(_SECONDS_TO_TIDY)
        os._exit(1)

    try:
        # As an interrupt, which the sampler listens for, and after which temporary files are removed.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
        threading.Thread(target=listen, daemon=True).start()
        job, shared = Job(*unpack(requests.get())), b""
        importlib.import_module(job.work.partition(":")[0])
        _send(replies, b"ready")
        while True:
            shared = shared if (sent := requests.get()) == _AS_BEFORE else sent
            _send(replies, perform(job, shared, requests.get()))
    except (KeyboardInterrupt, BrokenPipeError):
        os._exit(0)


def _ask(process: _Process, *messages: bytes) -> bytes:
    """Empty if the process has died."""
    assert process.stdin and process.stdout
    with suppress(OSError, ValueError):
        for message in messages:
            _send(process.stdin, message)
        return _receive(process.stdout)
    return b""


def _send(pipe: IO[bytes], message: bytes) -> None:
    pipe.write(_LENGTH.pack(len(message)) + message)
    pipe.flush()


def _receive(pipe: IO[bytes]) -> bytes:
    if len(header := pipe.read(_LENGTH.size)) < _LENGTH.size:
        return b""
    (length,) = _LENGTH.unpack(header)
    return message if len(message := pipe.read(length)) == length else b""


def _death(process: _Process) -> BcmError:
    status = process.wait()
    how = f"was ended by signal {-status}" if status < 0 else f"stopped with status {status}"
    return BcmError(f"its process {how}", "if memory ran out, ask for fewer --workers.")
