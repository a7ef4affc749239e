import multiprocessing
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import threadpoolctl

import sample_work
from bcm.errors import BcmError, InputError
from bcm.workflow.parallel.executor import Executor
from bcm.workflow.parallel.piece import Job, perform
from bcm.workflow.store.packing import pack
from sample_work import wait_for

VALUES = np.array([0.1, np.pi])


def scaled(executor, folder, pieces, **shared):
    return executor.run(sample_work.scale, {"folder": str(folder), "values": VALUES, **shared}, pieces, "Scaling")


def marks(folder):
    """Each piece that ran, with its process."""
    path = folder / "marks"
    return [line.split() for line in path.read_text().splitlines()] if path.exists() else []


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout.strip()
    return state[:1] not in ("", "Z")


def test_failed_pieces_are_reported_in_their_places_and_the_rest_are_done(tmp_path):
    pieces = [1, "refuse", 2, "die", "die", "bug", 3]
    one, refused, two, died, _, bug, three = scaled(Executor(2, keep=tmp_path / "kept"), tmp_path, pieces)
    np.testing.assert_array_equal([each["values"] for each in (one, two, three)], np.outer([1, 2, 3], VALUES))
    assert isinstance(refused, InputError) and "refused" in str(refused)
    assert type(died) is BcmError and "status 9" in str(died)
    assert "fault in bcm" in str(bug)
    assert len(list(tmp_path.glob("kept/*/*"))) == 3
    assert not any(is_running(pid) for _, pid in marks(tmp_path))


def test_one_worker_or_trivial_work_needs_no_pool(tmp_path, monkeypatch):
    monkeypatch.setattr("loky.ProcessPoolExecutor", None)
    monkeypatch.setattr("bcm.workflow.parallel.pool.TRIVIAL_SECONDS", 600)
    scaled(Executor(1), tmp_path, [1, 2])
    scaled(Executor(), tmp_path, [1, 2])
    assert {pid for _, pid in marks(tmp_path)} == {str(os.getpid())}


def test_longer_work_moves_to_a_pool_unasked(tmp_path, monkeypatch):
    monkeypatch.setattr("bcm.workflow.parallel.executor.usable_cores", lambda: 2)
    # This process hangs in its first piece until another process has run the second.
    with subprocess.Popen(["sh", "-c", "until grep -qs '^5 ' marks; do sleep 0.05; done; touch go"], cwd=tmp_path):
        assert scaled(Executor(), tmp_path, ["hang", 5])[1]["values"][0] == 0.5
    assert len({pid for _, pid in marks(tmp_path)}) == 2


@pytest.mark.parametrize("workers", [1, 2])
def test_a_piece_has_one_core_and_the_caller_keeps_its_own(workers):
    before = (dict(os.environ), threadpoolctl.threadpool_info())
    assert Executor(workers).run(sample_work.threads, None, [1, 2], "Counting") == [1, 1]
    assert (dict(os.environ), threadpoolctl.threadpool_info()) == before


def test_kept_pieces_serve_only_the_same_work_and_only_if_whole(tmp_path):
    executor = Executor(1, keep=tmp_path / "kept")
    scaled(executor, tmp_path, [1, 2])
    scaled(executor, tmp_path, [2, 3, 1])
    assert [piece for piece, _ in marks(tmp_path)] == ["1", "2", "3"]
    for path, damage in zip(sorted(tmp_path.glob("kept/*/*")), ["cut", "emptied", "changed"], strict=True):
        content = path.read_bytes()
        at = content.index(b"\n", content.index(b"NUMPY")) + 3
        changed = content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]
        path.write_bytes({"cut": content[:-9], "emptied": b"", "changed": changed}[damage])
    found = scaled(executor, tmp_path, [1, 2, 3])
    np.testing.assert_array_equal([each["values"] for each in found], np.outer([1, 2, 3], VALUES))
    nudged = np.nextafter(VALUES, 9)
    np.testing.assert_array_equal(scaled(executor, tmp_path, [1], values=nudged)[0]["values"], nudged)


def in_a_script(folder):
    """With one thread, as the command line has."""
    variables = {"PYTHONPATH": str(Path(sample_work.__file__).parent), "OPENBLAS_NUM_THREADS": "1"}
    return {"cwd": folder, "env": os.environ | variables, "text": True}


def test_workers_leave_standard_output_to_bcm_and_say_nothing_of_their_own(tmp_path):
    script = """
import numpy, sample_work
from bcm.workflow.parallel.executor import Executor
shared = {"folder": ".", "values": numpy.ones(1)}
first, second, third = Executor(2).run(sample_work.scale, shared, ["die", "die", 3], "")
print(first.message.splitlines()[0], second.message.splitlines()[0], third["values"][0], sep="; ")
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, **in_a_script(tmp_path))
    assert done.stdout.strip() == "its process stopped with status 9; " * 2 + "3.0"
    assert not done.stderr.replace("noise on standard output", "").strip()


def test_a_process_that_may_have_no_children_does_the_work_itself(tmp_path, monkeypatch):
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)
    scaled(Executor(2), tmp_path, [1, 2])
    assert {pid for _, pid in marks(tmp_path)} == {str(os.getpid())}


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_script_leaves_no_worker_and_resumes(tmp_path, ending):
    (tmp_path / "unguarded.py").write_text(
        "import pathlib, signal, numpy, sample_work\n"
        "from bcm.workflow.parallel.executor import Executor\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "print('started', flush=True)\n"
        "shared = {'folder': '.', 'values': numpy.ones(1)}\n"
        "executor = Executor(2, keep=pathlib.Path('kept'))\n"
        "found = executor.run(sample_work.scale, shared, [1, 2, 'hang', 3], '')\n"
        "print(sum(each['values'][0] for each in found))\n"
    )
    how = in_a_script(tmp_path)
    command = [sys.executable, "unguarded.py"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **how) as script:
        wait_for(
            lambda: (
                sum(path.stat().st_size > 0 for path in tmp_path.glob("kept/*/*")) == 3 and len(marks(tmp_path)) == 4
            )
        )
        script.send_signal(ending)
    wait_for(lambda: not any(is_running(pid) for _, pid in marks(tmp_path)))
    (tmp_path / "go").touch()
    lines = subprocess.run(command, capture_output=True, check=True, **how).stdout.splitlines()
    assert (lines.count("started"), lines[-1]) == (1, "6.0")
    assert [piece for piece, _ in marks(tmp_path)[4:]] == ["hang"]


def test_a_worker_refuses_the_work_of_another_version():
    with pytest.raises(BcmError, match="a worker has bcm .*, and this is 0.0.1"):
        perform(Job("0.0.1", "sample_work:threads"), pack(None), pack(None))


@pytest.mark.parametrize(
    "options", [{"workers": 0}, {"workers": 1.5}, {"scheduler": ""}, {"workers": 2, "scheduler": "x"}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(InputError):
        Executor(**options)


def test_batches_share_the_workers_and_keep_their_own_data(tmp_path):
    batches = [({"folder": str(tmp_path), "values": VALUES * size}, range(size)) for size in (3, 0, 5)]
    for (shared, pieces), found in zip(batches, Executor(2).run_batches(sample_work.scale, batches, ""), strict=True):
        np.testing.assert_array_equal([each["values"] for each in found], [shared["values"] * n for n in pieces])
