"""Doing one piece of work, in the same way wherever that happens."""

import importlib
import os
import threading
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from bcm.engines.cores import usable_cores
from bcm.errors import BcmError, InputError
from bcm.version import __version__
from bcm.workflow.store.packing import pack, unpack

ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)
"""Linear algebra rounds differently on another number of threads."""

_one_at_a_time = threading.RLock()
"""The limits on threads are those of the whole process."""


class Job(NamedTuple):
    version: str
    work: str
    """As `module:function`."""
    cores: int = 1


class Task(NamedTuple):
    """The packed arguments of the work."""

    shared: bytes
    piece: bytes


Replies = Generator[tuple[int, bytes], None, None]
"""Each task's number and its reply, as they come."""


def perform(job: Job, shared: bytes, piece: bytes) -> bytes:
    """The piece's reply: its value, or why it failed."""
    if job.version != __version__:
        raise wrong_version("a worker", __version__, job.version)
    module, _, function = job.work.partition(":")
    try:
        with _one_at_a_time, confined_to(job.cores):
            return pack({"value": getattr(importlib.import_module(module), function)(unpack(shared), unpack(piece))})
    except BcmError as error:
        return failure(error)
    except MemoryError:
        return failure(BcmError("the machine ran out of memory", "ask for fewer --workers or --draws."))
    except Exception as error:
        return failure(BcmError(f"{type(error).__name__}: {error}", "this is a fault in bcm. Please report it."))


def failure(error: BcmError) -> bytes:
    return pack({"error": str(error), "is_input": isinstance(error, InputError)})


def outcome_of(reply: bytes) -> Any:
    """The value, or a BcmError."""
    found = unpack(reply)
    return found["value"] if "value" in found else (InputError if found["is_input"] else BcmError)(found["error"])


def wrong_version(worker: str, theirs: str, ours: str) -> BcmError:
    return BcmError(f"{worker} has bcm {theirs}, and this is {ours}", "install the same version on every machine.")


@contextmanager
def confined_to(cores: int) -> Iterator[None]:
    wanted = {**ONE_THREAD, "BCM_CORES": str(cores)}
    before = {name: os.environ[name] for name in wanted if name in os.environ}
    if before == wanted:  # a process of the pool, which started so
        yield
        return
    from threadpoolctl import ThreadpoolController

    libraries, usable = ThreadpoolController(), usable_cores()
    os.environ.update(wanted)
    try:
        with libraries.limit(limits=1):
            yield
    finally:
        for name in wanted:
            del os.environ[name]
        os.environ.update(before)
        # A library that the piece loaded took its one thread from the environment, and would keep to it.
        known = {each.filepath for each in libraries.lib_controllers}
        for each in ThreadpoolController().lib_controllers:
            if each.filepath not in known and not before.keys() & ONE_THREAD.keys():
                each.set_num_threads(usable)
