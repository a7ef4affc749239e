"""Real processes: killed, crowded, short of disk, and writing to nobody."""

import os
import resource
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bcm
from support import BCM, write_line

# Kills itself at the n-th time that it touches the fit's folder. Forking saves a start-up for each moment.
KILLED_REFITS = """
    import os, signal, sys
    import bcm
    from bcm.commands import cli

    def refit(moment, seed):
        def count(event, arguments):
            nonlocal moment
            if event in ("open", "os.rename", "os.remove", "os.mkdir", "os.utime") and "results" in str(arguments[0]):
                moment -= 1
                if moment == 0:
                    os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(count)
        cli(["fit", "line.bcm", "--seed", str(seed), "--format", "csv"])

    for moment in range(1, 200):
        before = bcm.load("results/line").fit.settings.seed
        if (child := os.fork()) == 0:
            try:
                refit(moment, before + 1)
            finally:
                os._exit(0)
        killed = os.WIFSIGNALED(os.waitpid(child, 0)[1])
        fit = bcm.load("results/line").fit
        print("moment", killed, fit.settings.seed - before, fit.draws["b"].mean(), flush=True)
        if not killed:
            break
"""


@pytest.fixture
def fitted(run):
    write_line()
    run("fit line.bcm")
    return Path("results/line/fit.zip").read_bytes()


def test_a_refit_killed_at_any_moment_leaves_a_fit_that_opens(fitted):
    done = subprocess.run([sys.executable, "-c", textwrap.dedent(KILLED_REFITS)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    moments = [line.split()[1:] for line in done.stdout.splitlines() if line.startswith("moment")]
    killed = [replaced for was_killed, replaced, _ in moments if was_killed == "True"]
    assert len(killed) >= 20 and set(killed) == {"0", "1"}
    np.testing.assert_allclose([float(slope) for *_, slope in moments], 0.5, atol=0.06)


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_sampler_stops_quietly_and_keeps_the_earlier_fit(fitted, interruption):
    command = [*BCM, "fit", "line.bcm", "--method", "sample", "--warmup", "9000000"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert "by sample" in process.stderr.readline()
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.5)
        process.send_signal(interruption)
        assert process.communicate(timeout=60)[1].strip() == "interrupted"
    assert process.returncode == 130
    assert Path("results/line/fit.zip").read_bytes() == fitted


def test_a_full_disk_keeps_the_earlier_fit_and_its_tables(fitted):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    before = {path.name: path.read_bytes() for path in Path("results/line").iterdir()}
    done = subprocess.run(
        [*BCM, "fit", "line.bcm", "--seed", "2"], capture_output=True, text=True, preexec_fn=limit_file_size
    )
    assert done.returncode == 1 and "cannot write results/line/fit.zip" in done.stderr
    assert {path.name: path.read_bytes() for path in Path("results/line").iterdir()} == before


def test_a_results_folder_that_cannot_be_made_is_named(run, fitted):
    assert "cannot write to line.csv/line" in run("fit line.bcm --out line.csv", status=1).stderr


def test_eight_commands_at_once_all_end_right(run, tmp_path):
    write_line()
    lines = ["fit line.bcm"] * 2 + ["link line.bcm", "sim line.bcm", "precis line.bcm --corr", "export line.bcm"]
    lines += ["fit line.bcm --name other --seed 2", "compare line.bcm --criterion waic"]
    environment = os.environ | {"BCM_CACHE": str(tmp_path / "cache")}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen([*BCM, *line.split()], env=environment, **pipes) for line in lines]
    messages = "".join(process.communicate()[1] for process in processes)
    assert [process.returncode for process in processes] == [0] * 8, messages
    assert messages.count("; by laplace") == 2
    for line in lines:
        run(f"{line} --out alone")
    for path in Path("alone").rglob("*.csv"):
        pd.testing.assert_frame_equal(pd.read_csv("results" / path.relative_to("alone")), pd.read_csv(path))
    assert bcm.load("results/other").fit.settings.seed == 2


def test_a_closed_pipe_is_quiet(fitted):
    command = [*BCM, "link", "line", "--at", "x=0:1:9", "--per-draw", "--format", "csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline().startswith("x,g,quantity")
        process.stdout.close()
        assert process.stderr.read() == "line: using the saved fit (--method laplace)\n"
    assert process.returncode == 0
