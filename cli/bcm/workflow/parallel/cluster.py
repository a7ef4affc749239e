"""Pieces on the workers of a Dask cluster."""

import itertools
import os
import warnings
from concurrent.futures import CancelledError
from typing import Any

from bcm.errors import BcmError, InputError, Say
from bcm.version import __version__
from bcm.workflow.parallel.piece import Job, Replies, Task, failure, perform, wrong_version

SECONDS_TO_CONNECT = 10  # a chosen budget


def on_cluster(address: str, job: Job, tasks: dict[int, Task], say: Say) -> Replies:
    """The scheduler gives the pieces of a lost worker to the others."""
    with _connect(address) as client:
        from distributed import KilledWorker, as_completed

        try:
            _inspect_workers(client, job, say)
            futures = _submitted(client, job, tasks)
            for future in as_completed(list(futures), loop=client.loop):  # type: ignore[no-untyped-call]
                try:
                    reply = future.result()
                except KilledWorker:
                    reply = failure(BcmError("every worker that took it died", "did they run out of memory?"))
                yield futures[future], reply
        except BcmError:
            raise
        except (CancelledError, OSError) as error:
            hint = "the finished pieces are kept: run this again when it is back."
            raise BcmError(f"the scheduler at {address} was lost", hint) from error
        except Exception as error:
            hint = f"the scheduler and every worker need bcm {job.version}, and this version of Dask."
            raise BcmError(f"the cluster cannot run bcm ({type(error).__name__}: {error})", hint) from error


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise BcmError("--scheduler needs Dask", "install it with: pip install 'bcm-toolchain[cluster]'") from None
    try:
        return Client(address, timeout=SECONDS_TO_CONNECT, set_as_default=False)  # type: ignore[no-untyped-call]
    except OSError:
        raise BcmError(f"no Dask scheduler answers at {address}", "start one with 'dask scheduler'.") from None
    except (ValueError, TypeError, AssertionError) as error:
        raise InputError(f"--scheduler cannot use the address '{address}': {error}") from None


def _submitted(client: Any, job: Job, tasks: dict[int, Task]) -> dict[Any, int]:
    run, futures = f"bcm-{os.urandom(8).hex()}", dict[Any, int]()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        for shared, batch in itertools.groupby(tasks, key=lambda at: tasks[at].shared):
            numbers = list(batch)
            # Sent as a task, the scheduler holds it. Scattered, it would be lost with the workers that have it.
            common = client.submit(bytes, shared, key=f"{run}-shared-{numbers[0]}")
            pieces, keys = [tasks[at].piece for at in numbers], [f"{run}-{at}" for at in numbers]
            sent = client.map(_perform, pieces, key=keys, job=list(job), shared=common)
            futures.update(zip(sent, numbers, strict=True))
    return futures


def _inspect_workers(client: Any, job: Job, say: Say) -> None:
    """Those that join later are refused when they take a piece."""
    threads = client.nthreads()
    if not threads:
        say("the cluster has no workers yet, so this waits for some")
    elif max(threads.values()) > 1:
        say("a worker fits one model at a time, so start one for each core, with --nthreads 1")
    for worker, version in client.run(_version, on_error="ignore").items():
        if version != job.version:
            raise wrong_version(f"the worker at {worker}", version, job.version)


def _version() -> str:
    return __version__


def _perform(piece: bytes, job: list[Any], shared: bytes) -> bytes:
    return perform(Job(*job), shared, piece)
