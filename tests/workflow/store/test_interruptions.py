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

# Kills itself at the n-th time that it touches a copy of the project. Forking saves a start-up for each moment.
KILLED_COMMANDS = """
    import os, shutil, signal, sys
    import bcm.api.specs, bcm.workflow.tasks.fitting, filelock
    from bcm.commands import cli

    def run_until(moment):
        def count(event, arguments):
            nonlocal moment
            reads = event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR)
            if event in ("open", "os.rename", "os.remove") and not reads and "results" in str(arguments[0]):
                moment -= 1
                if moment == 0:
                    os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(count)
        cli(sys.argv[1:])

    for moment in range(1, 200):
        shutil.copytree("project", f"killed/{moment}")
        if (child := os.fork()) == 0:
            try:
                os.chdir(f"killed/{moment}")
                run_until(moment)
            finally:
                os._exit(0)
        if not os.WIFSIGNALED(os.waitpid(child, 0)[1]):
            break
"""


def killed_at_each_step(line):
    """The copies of the folder `project` in which that happened, and last the one in which the command ended."""
    command = [sys.executable, "-c", textwrap.dedent(KILLED_COMMANDS), *line.split()]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})
    assert done.returncode == 0, done.stderr
    return sorted(Path("killed").absolute().iterdir(), key=lambda path: int(path.name))


@pytest.fixture
def fitted(run):
    write_line()
    run("fit line.bcm")
    return Path("results/line/fit.zip").read_bytes()


@pytest.mark.parametrize("is_first", [True, False])
def test_a_fit_killed_at_any_step_has_its_own_tables_and_leaves_nothing_for_good(run, monkeypatch, is_first):
    write_line(Path("project"))
    edited = Path("project/results/line/link.md")
    if not is_first:
        for line in ("link project/line.bcm", "compare line --criterion waic"):
            run(f"{line} --out project/results")
        edited.write_text("my notes")
    seeds, unfinished = [], 0
    for copy in killed_at_each_step("fit line.bcm --seed 2"):
        monkeypatch.chdir(copy)
        folder = Path("results/line")
        is_whole, is_between = (folder / "fit.zip").exists(), (folder / ".bcm-next.zip").exists()
        unfinished += is_between and not is_whole
        if is_whole or is_between or not is_first:
            before = {path.name: path.read_bytes() for path in folder.glob("[!.]*")}
            fitted = bcm.load(folder)
            assert not is_whole or before == {path.name: path.read_bytes() for path in folder.glob("[!.]*")}
            assert all((folder / name).exists() for name in ("fit.zip", "model.stan", "precis.md"))
            np.testing.assert_allclose(pd.read_csv(folder / "precis.csv")["mean"], fitted.precis()["mean"], rtol=1e-12)
            seeds.append(fitted.fit.settings.seed)
            assert seeds[-1] == 1 or not [*Path("results").glob("compare*"), *folder.glob("link.csv")]
        run("fit line.bcm --seed 2")
        kept = [path.read_text() for path in folder.glob("link*")]
        assert kept == ([] if is_first else ["my notes"])
        assert not [*Path("results").rglob("*.bcm-partial"), *folder.glob(".bcm-next.zip")]
    assert unfinished >= 3 and set(seeds) == ({2} if is_first else {1, 2})


@pytest.mark.parametrize(
    "line", ["link line --at x=2", "compare line --criterion waic", "export line -o results/d.csv"]
)
def test_a_table_killed_at_any_step_is_still_known_as_bcms_own(run, monkeypatch, line):
    write_line(Path("project"))
    for earlier in ("link project/line.bcm", "compare line"):
        run(f"{earlier} --out project/results")
    copies = killed_at_each_step(line)
    assert len(copies) > 3
    for copy in copies:
        monkeypatch.chdir(copy)
        run("fit line.bcm --seed 2")
        left = {path.name for path in Path("results").rglob("*") if not path.name.endswith(".lock")}
        assert left - {"d.csv"} == {"line", ".bcm", ".bcm-files", "fit.zip", "model.stan", "precis.csv", "precis.md"}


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
