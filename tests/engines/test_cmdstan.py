"""Compiling, and what becomes of CmdStan's processes."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from bcm.engines.compiler import compiled, content_key
from bcm.engines.toolchain import Installation, require_cmdstan
from bcm.errors import BcmError

COMPILE = """
from bcm.engines.compiler import compiled
from bcm.engines.toolchain import require_cmdstan
print(compiled("parameters { real a; } model { target += -a * a; }", require_cmdstan()))
"""
SAMPLE_FOR_EVER = f"""
import runpy, numpy as np
from bcm.engines import open_session
from bcm.engines.interface import SamplerPlan
program = runpy.run_path({str(Path(__file__).with_name("conftest.py"))!r})["gaussian"]()
open_session("cmdstan", program).sample(SamplerPlan(np.zeros((8, 3)), 10**9, 1, 1, 0.8, 10), lambda _: None)
"""
SLOW_TO_START_CHAINS = """
import time, bcm.engines.cmdstan
class Slow(bcm.engines.cmdstan.ThreadPoolExecutor):
    def submit(self, *arguments, **options):
        future = super().submit(*arguments, **options)
        time.sleep(0.3)
        return future
bcm.engines.cmdstan.ThreadPoolExecutor = Slow
"""
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@contextmanager
def python(script, folder, **variables):
    """A process whose descendants can all be told by their session."""
    with subprocess.Popen(
        [sys.executable, "-c", script],
        cwd=folder,
        env=os.environ | {"TMPDIR": str(folder)} | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A shell's background jobs inherit an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def commands_under(process):
    commands = []
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if os.getsid(int(entry.name)) == process.pid:
                commands.append((entry / "cmdline").read_text())
    return " ".join(filter(None, commands))


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def wait_for_child(process, command):
    wait_until(lambda: command in commands_under(process) or process.poll() is not None)
    assert process.poll() is None, process.stderr.read()


def test_the_key_ignores_comments_and_blank_lines_only(tmp_path):
    def key(code, version="2.39.0"):
        return content_key(code, Installation(tmp_path, version, "CMDSTAN"))

    plain = 'model {\n  print("a // b");\n}'
    before = key(plain)
    assert before == key('// "title\n\nmodel { /* one\ntwo */\n\n  print("a // b");  // why\n}\n')
    assert before != key(plain.replace("// b", "// c"))
    assert before != key(plain, version="2.40.0")
    (tmp_path / "make").mkdir()
    (tmp_path / "make/local").write_text("O=2")
    assert before != key(plain)


@pytest.mark.cmdstan
@linux_only
def test_after_a_killed_compile_two_processes_compile_once_on_awkward_paths(tmp_path):
    folder = tmp_path / "week 3" / "try (2)"
    folder.mkdir(parents=True)
    variables = {"BCM_CACHE": str(folder), "HOME": str(folder), "CMDSTAN": str(require_cmdstan().path)}
    with python(COMPILE, folder, **variables) as killed:
        wait_for_child(killed, "cc1")
        killed.kill()
        wait_until(lambda: not commands_under(killed), seconds=3)
    with python(COMPILE, folder, **variables) as one, python(COMPILE, folder, **variables) as two:
        (first, said_one), (second, said_two) = one.communicate(), two.communicate()
    assert one.returncode == two.returncode == 0, said_one + said_two
    assert first == second
    assert (said_one + said_two).count("Compiling") == 1
    assert "stan_version_major" in subprocess.check_output([first.strip(), "info"], text=True)
    assert not list(folder.glob("programs/*.build"))


@pytest.mark.cmdstan
@linux_only
@pytest.mark.parametrize("ending", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_no_chain_outlives_bcm(tmp_path, ending):
    with python(SAMPLE_FOR_EVER, tmp_path) as process:
        wait_for_child(process, "method=sample")
        process.send_signal(signal.Signals[ending])
        wait_until(lambda: not commands_under(process), seconds=20)


@pytest.mark.cmdstan
@linux_only
def test_an_interrupt_while_chains_are_being_started_ends_them(tmp_path):
    with python(SLOW_TO_START_CHAINS + SAMPLE_FOR_EVER, tmp_path) as process:
        wait_for_child(process, "method=sample")
        process.send_signal(signal.SIGINT)
        wait_until(lambda: not commands_under(process), seconds=20)


@pytest.mark.cmdstan
def test_a_program_that_stanc_refuses_is_explained(tmp_path, monkeypatch):
    installation = require_cmdstan()
    monkeypatch.setenv("BCM_CACHE", str(tmp_path))
    with pytest.raises(BcmError, match="(?s)nowhere.* not in scope"):
        compiled("model { target += nowhere; }", installation)
    assert {path.suffix for path in (tmp_path / "programs").iterdir()} <= {".lock"}


@pytest.mark.cmdstan
def test_an_unwritable_cache_is_explained(tmp_path, monkeypatch):
    installation = require_cmdstan()
    (tmp_path / "file").touch()
    monkeypatch.setenv("BCM_CACHE", str(tmp_path / "file"))
    with pytest.raises(BcmError, match="BCM_CACHE"):
        compiled("model { }", installation)
