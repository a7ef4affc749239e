"""Finding and installing CmdStan, on folders that only look like it."""

import os
import sys

import pytest

from bcm.engines import engine_version, install
from bcm.engines.doctor import examine
from bcm.engines.install import install_cmdstan
from bcm.engines.toolchain import find_cmdstan, own_prefix
from bcm.errors import BcmError


def lay_out(path, version="2.39.0"):
    (path / "bin").mkdir(parents=True)
    (path / "bin/stanc").touch()
    (path / "makefile").write_text(f"help:\nCMDSTAN_VERSION := {version}\n")
    return path


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A machine with no CmdStan, on which installing downloads and compiles nothing."""
    folder = tmp_path / "my home (2)"
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("BCM_CACHE", str(folder / "cache"))
    monkeypatch.delenv("CMDSTAN", raising=False)
    monkeypatch.delenv("CONDA_PREFIX", raising=False)
    monkeypatch.setattr(install, "fetch_packages", lambda packages, prefix, downloads: lay_out(prefix / "bin/cmdstan"))
    monkeypatch.setattr(install, "make", lambda *arguments: None)
    return folder


def test_without_cmdstan_the_advice_is_setup(home):
    with pytest.raises(BcmError, match="bcm setup"):
        engine_version("cmdstan")
    (failed,) = [finding for finding in examine() if not finding.ok]
    assert (failed.subject, failed.required) == ("CmdStan", False)
    assert "bcm setup" in failed.advice


def test_the_order_of_search(home, monkeypatch):
    assert install_cmdstan().origin == "bcm setup"
    for version in ("2.38.0", "2.100.0"):
        lay_out(home / f".cmdstan/cmdstan-{version}", version)
    assert engine_version("cmdstan") == "CmdStan 2.100.0"
    monkeypatch.setenv("CONDA_PREFIX", str(lay_out(home / "env/bin/cmdstan").parent.parent))
    assert find_cmdstan().origin == "conda"
    monkeypatch.setenv("CMDSTAN", str(lay_out(home / "chosen")))
    assert install_cmdstan().origin == "CMDSTAN"


def test_an_old_cmdstan_is_passed_over_and_the_doctor_says_so(home, monkeypatch):
    monkeypatch.setenv("CMDSTAN", str(lay_out(home / "old", "2.30.1")))
    assert find_cmdstan() is None
    assert any("passed over" in finding.detail for finding in examine())


def test_an_interrupted_install_is_not_taken_for_whole(home):
    (lay_out(own_prefix() / "bin/cmdstan") / "debris").touch()
    assert find_cmdstan() is None
    assert not (install_cmdstan().path / "debris").exists()
    assert find_cmdstan()


def test_an_install_that_was_moved_is_not_used(home, monkeypatch):
    install_cmdstan()
    monkeypatch.setenv("BCM_CACHE", str((home / "cache").rename(home / "moved")))
    assert find_cmdstan() is None


def test_a_conda_build_gets_its_own_compiler_and_nothing_leaks(home, monkeypatch):
    prefix = home / "env"
    monkeypatch.setenv("CMDSTAN", str(lay_out(prefix / "bin/cmdstan")))
    monkeypatch.setenv("CXX", "g++")
    monkeypatch.setenv("MAKEFLAGS", "-n")
    (prefix / "conda-meta").mkdir()
    (prefix / "bin/x86_64-conda-linux-gnu-c++").touch()
    before = dict(os.environ)
    environment = find_cmdstan().environment()
    assert environment["CXX"] == "x86_64-conda-linux-gnu-c++"
    assert environment["PATH"].startswith(str(prefix / "bin"))
    assert "MAKEFLAGS" not in environment
    assert dict(os.environ) == before


def test_the_doctor_names_missing_tools_and_an_unwritable_cache(home, monkeypatch):
    monkeypatch.setenv("CMDSTAN", str(lay_out(home / "chosen")))
    monkeypatch.setenv("PATH", str(home))
    monkeypatch.delenv("CXX", raising=False)
    (home / "cache").touch()
    assert [finding.subject for finding in examine() if not finding.ok] == ["C++ compiler", "make", "cache"]


@pytest.mark.cmdstan
def test_the_doctor_passes_a_working_machine():
    findings = examine()
    assert all(finding.ok for finding in findings)
    assert sys.executable in findings[0].detail
