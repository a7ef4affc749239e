import os
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from bcm.commands import cli
from bcm.tables.registry import DataUnavailable, locate


@pytest.fixture(autouse=True)
def default_engine(monkeypatch):
    monkeypatch.delenv("BCM_ENGINE", raising=False)


@pytest.fixture(scope="session")
def example_data():
    """The path of an example data set. Out of reach, it skips the test, except in CI."""
    unreachable = {}

    def path(name):
        if name not in unreachable:
            try:
                return locate(name)
            except DataUnavailable as error:
                unreachable[name] = error.message
        (pytest.fail if os.environ.get("CI") else pytest.skip)(unreachable[name])

    return path


@pytest.fixture(scope="session")
def references():
    """The folder of reference models, whose data may not be shipped. Where it is absent, it skips the test."""
    folder = Path(__file__).resolve().parents[2] / "shared/reference"
    return folder if folder.is_dir() else pytest.skip(f"there is no {folder}")


@pytest.fixture(params=["embedded", pytest.param("cmdstan", marks=pytest.mark.cmdstan)])
def engine(request):
    return request.param


@pytest.fixture(params=["embedded", pytest.param("cmdstan", marks=[pytest.mark.cmdstan, pytest.mark.slow])])
def engine_or_slow(request):
    """As `engine`, but leaving the compile to `make test-all`."""
    return request.param


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a `bcm` command line in an empty folder, and checks its exit status."""
    monkeypatch.chdir(tmp_path)

    def invoke(line, status=0, stdin=None):
        result = CliRunner().invoke(cli, shlex.split(line), input=stdin, catch_exceptions=False, prog_name="bcm")
        assert result.exit_code == status, result.output
        return result

    return invoke
