"""Work for the executor's tests. It is a module of its own so that workers can import it."""

import os
import time
from pathlib import Path

import threadpoolctl

from bcm.errors import InputError


def scale(shared, piece):
    """Leaves a mark each time that it runs. Some pieces misbehave."""
    with (Path(shared["folder"]) / "marks").open("a") as marks:
        marks.write(f"{piece} {os.getpid()}\n")
    print("noise on standard output")
    if piece == "refuse":
        raise InputError("this piece is refused")
    if piece == "die":
        os._exit(9)
    if piece == "hang":
        wait_for((Path(shared["folder"]) / "go").exists)
        piece = 0
    return {"values": shared["values"] * piece}


def threads(shared, piece):
    from bcm.engines.cores import usable_cores

    return max([usable_cores(), *(library["num_threads"] for library in threadpoolctl.threadpool_info())])


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
