"""A pool of processes on this machine. Loky's are new interpreters that do not run the user's script again."""

import gc
import importlib
import math
import multiprocessing
import os
import signal
import sys
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any

from bcm import progress
from bcm.errors import BcmError
from bcm.workflow.parallel.piece import ONE_THREAD, Job, Replies, Task, failure, perform

TRIVIAL_SECONDS = 0.3
"""About what a new process takes to start."""
_SECONDS_TO_TIDY = 1.0
"""A chosen budget, for an interrupted piece to remove its temporary files, or a reply to be sent whole."""

_at_work = threading.Lock()


def on_this_machine(job: Job, tasks: dict[int, Task], count: int, at_once: bool) -> Replies:
    """Unless the pool starts `at_once`, this process works until it is ready."""
    pool, left = _Pool(job, tasks), len(tasks)
    is_alone = count == 1 or multiprocessing.current_process().daemon  # which may have no children
    try:
        for _ in range(0 if is_alone else count):
            pool.add_worker(0 if at_once else TRIVIAL_SECONDS)
        while (is_alone or not (at_once or pool.is_ready)) and (taken := pool.take()):
            yield taken[0], perform(job, *taken[1])
            left -= 1
        for _ in range(left):
            if isinstance(reply := pool.replies.get(), BcmError):
                raise reply
            yield reply
    finally:
        pool.close()


class _Pool:
    """Each worker has an executor to itself, since a death fails all the work that its executor holds."""

    def __init__(self, job: Job, tasks: dict[int, Task]) -> None:
        self.replies: SimpleQueue[tuple[int, bytes] | BcmError] = SimpleQueue()
        self.is_ready = False
        self._job, self._pending = job, deque(tasks.items())
        self._closed, self._feeders = threading.Event(), list[threading.Thread]()
        # Workers end when this pipe is closed, as the system does even when bcm is killed.
        self._lifeline, self._held_end = multiprocessing.Pipe(duplex=False)

    def add_worker(self, delay: float) -> None:
        feeder = threading.Thread(target=self._feed, args=[delay], daemon=True)
        feeder.start()
        self._feeders.append(feeder)

    def take(self) -> tuple[int, Task] | None:
        with suppress(IndexError):
            return self._pending.popleft()
        return None

    def close(self) -> None:
        self._pending.clear()
        self._closed.set()
        self._held_end.close()
        for feeder in self._feeders:
            feeder.join()
        self._lifeline.close()

    def _feed(self, delay: float) -> None:
        self._closed.wait(delay)
        try:
            while self._pending:
                self._use_one_process()
        except Exception as error:
            self.replies.put(BcmError(f"cannot start a worker: {error}", "--workers 1 needs none."))

    def _use_one_process(self) -> None:
        """Until no piece is left, or it dies and its piece fails."""
        from loky import BrokenProcessPool, ProcessPoolExecutor

        # It replaces a process whose memory has grown, which the user need not hear of.
        warnings.filterwarnings("ignore", category=UserWarning, module="loky")
        variables = {**ONE_THREAD, "BCM_CORES": str(self._job.cores), "PYTHONSAFEPATH": "1"}
        with ProcessPoolExecutor(1, initializer=_become_worker, initargs=[self._lifeline], env=variables) as executor:
            pid = executor.submit(_interruptibly, _load, self._job).result()
            process = next(child for child in multiprocessing.active_children() if child.pid == pid)
            self.is_ready = True
            while taken := self.take():
                try:
                    reply = executor.submit(_interruptibly, perform, self._job, *taken[1]).result()
                    self.replies.put((taken[0], reply))
                except BrokenProcessPool:
                    executor.shutdown()
                    self.replies.put((taken[0], failure(_death(process.exitcode))))
                    return


def _death(status: int | None) -> BcmError:
    how = f"was ended by signal {-status}" if status and status < 0 else f"stopped with status {status}"
    return BcmError(f"its process {how if status else 'died'}", "if memory ran out, ask for fewer --workers.")


def _become_worker(lifeline: Connection) -> None:
    def end_with_bcm() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()
        if _at_work.locked():
            signal.raise_signal(signal.SIGINT)  # which the sampler listens for
        time.sleep(_SECONDS_TO_TIDY)
        os._exit(0)

    if sys.platform != "win32":
        os.setsid()  # Ctrl-C is for bcm itself to act on
    signal.signal(signal.SIGINT, signal.default_int_handler)
    gc.set_threshold(100_000)  # as for the command line
    progress.QUIET_SECONDS = math.inf  # the terminal is bcm's own
    os.dup2(2, 1)  # and so is standard output
    threading.Thread(target=end_with_bcm, daemon=True).start()


def _load(job: Job) -> int:
    importlib.import_module(job.work.partition(":")[0])
    return os.getpid()


def _interruptibly(function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        with _at_work:
            return function(*arguments)
    except KeyboardInterrupt:
        os._exit(0)
