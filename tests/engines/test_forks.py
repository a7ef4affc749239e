import os
import signal
import subprocess
import sys
import threading

import pytest

from bcm.engines import forks
from bcm.engines.forks import in_forks
from bcm.errors import BcmError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere there is only one process")


@pytest.mark.parametrize("cores", [1, 2])
def test_work_that_cannot_be_pickled_is_done_in_order(monkeypatch, cores):
    monkeypatch.setattr(forks, "usable_cores", lambda: cores)
    unpicklable = threading.Lock()
    with in_forks(lambda number: (number**2, os.getpid(), unpicklable.locked()), 4) as perform:
        squares, processes, _ = zip(*perform(range(5)), strict=True)
    assert squares == (0, 1, 4, 9, 16)
    assert (os.getpid() in processes) == (cores == 1)


def test_a_death_is_an_error_with_advice(monkeypatch):
    monkeypatch.setattr(forks, "usable_cores", lambda: 2)
    with pytest.raises(BcmError, match="BCM_CORES=1"), in_forks(os._exit, 2) as perform:
        list(perform([1]))


_WAITING = """
import time
from bcm.engines import forks
forks.usable_cores = lambda: 2
with forks.in_forks(lambda _: print("working", flush=True) or time.sleep(600), 2) as perform:
    list(perform([1, 2]))
"""


def test_no_copy_outlives_a_kill():
    with subprocess.Popen([sys.executable, "-c", _WAITING], stdout=subprocess.PIPE) as process:
        assert b"working" in process.stdout.readline()
        process.kill()
        process.communicate(timeout=60)  # which waits for all that hold the pipe
    assert process.returncode == -signal.SIGKILL
