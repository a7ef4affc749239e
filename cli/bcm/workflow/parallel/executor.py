"""Many fits at once: in this process, in a pool of processes, or on a Dask cluster."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bcm.engines.cores import usable_cores
from bcm.errors import BcmError, InputError, Say, say_nothing
from bcm.files import NotWritten, writing
from bcm.progress import progress_bar
from bcm.version import __version__
from bcm.workflow.parallel.piece import Job, Replies, Task, outcome_of
from bcm.workflow.store.packing import DAMAGE, pack, unpack

MOST_WORKERS = 1024  # chosen: more is a slip of the keyboard

Work = Callable[[Any, Any], Any]


@dataclass(frozen=True)
class Executor:
    workers: int | None = None
    """Processes of one core each. By default, as many as there are cores, once the work proves long enough."""
    scheduler: str | None = None
    """The address of a Dask scheduler."""
    keep: Path | None = None
    """The folder in which finished pieces are kept."""
    say: Say = say_nothing

    def __post_init__(self) -> None:
        if self.workers is not None and not (isinstance(self.workers, int) and 1 <= self.workers <= MOST_WORKERS):
            raise InputError(f"--workers must be a whole number from 1 to {MOST_WORKERS:,}, not {self.workers}")
        if self.scheduler is not None and not (isinstance(self.scheduler, str) and self.scheduler.strip()):
            raise InputError("--scheduler takes an address, such as tcp://127.0.0.1:8786")
        if self.scheduler and self.workers:
            raise InputError("--workers counts processes on this machine, so it does not go with --scheduler")

    def run(self, work: Work, shared: Any, pieces: Sequence[Any], label: str, chains: int = 1) -> list[Any]:
        """`work(shared, piece)` for each piece, in order, with a BcmError in the place of each that failed.

        `work` is a function at the top of a module. What it takes and returns is made of lists, dicts, numbers,
        text and arrays, and its arguments must decide its result. A piece may use a spare core for each of `chains`.
        """
        return self.run_batches(work, [(shared, pieces)], label, chains)[0]

    def run_batches(
        self, work: Work, batches: Sequence[tuple[Any, Sequence[Any]]], label: str, chains: int = 1
    ) -> list[list[Any]]:
        """As `run` for each pair of what is shared and its pieces, with the same workers for all."""
        job = Job(__version__, f"{work.__module__}:{work.__name__}")
        tasks, paths = [], []
        for shared, pieces in batches:
            content = pack(shared)
            folder = _digest(f"{job.version} {job.work} ".encode() + content)
            for piece in map(pack, pieces):
                tasks.append(Task(content, piece))
                paths.append(self.keep and self.keep / folder / f"{_digest(piece)}.zip")
        outcomes = {}
        for at, path in enumerate(paths):
            if path:
                with suppress(*DAMAGE):
                    outcomes[at] = unpack(path.read_bytes())["value"]
        pending = {at: task for at, task in enumerate(tasks) if at not in outcomes}
        if outcomes:
            self.say(f"{label}: {len(outcomes):,} of {len(tasks):,} fits were done before", "status")
        if pending:
            with progress_bar(label) as progress, closing(self._replies(job, pending, chains)) as replies:
                for done, (at, reply) in enumerate(replies, start=1):
                    outcomes[at] = outcome_of(reply)
                    if (path := paths[at]) and not isinstance(outcomes[at], BcmError):
                        _keep(path, reply)
                    progress(done / len(pending))
        in_order = (outcomes[at] for at in range(len(tasks)))
        return [[next(in_order) for _ in pieces] for _, pieces in batches]

    def _replies(self, job: Job, pending: dict[int, Task], chains: int) -> Replies:
        if self.scheduler:
            from bcm.workflow.parallel.cluster import on_cluster

            return on_cluster(self.scheduler, job, pending, self.say)
        from bcm.workflow.parallel.pool import on_this_machine

        count = min(self.workers or usable_cores(), len(pending))
        # Chains side by side give the same draws. Threads within a chain would add up in another order.
        cores = 1 if self.workers else min(usable_cores() // count, chains)
        return on_this_machine(job._replace(cores=cores), pending, count, at_once=self.workers is not None)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def _keep(path: Path, reply: bytes) -> None:
    """A write that is cut short fails its checksum, and that piece is done again. So none waits for the disk."""
    with suppress(NotWritten), writing(f"to {path.parent}"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(reply)
