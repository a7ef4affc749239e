"""The check of every fit's density, and CmdStan taking over."""

from pathlib import Path

import pytest

import bcm
from bcm.engines.embedded import EmbeddedSession
from bcm.engines.interface import EngineRefusal
from support import printed

# The catalogue's own program, so that this file adds no compile.
MODEL = "ttest-one-sample"


@pytest.fixture
def wrong_engine(monkeypatch):
    """An embedded engine that silently runs another prior."""
    build = EmbeddedSession.__init__

    def tampered(self, program):
        assert "sigma ~ cauchy(0, 1);" in program.code
        build(self, type(program)(**vars(program) | {"code": program.code.replace("cauchy(0, 1)", "cauchy(0, 1.05)")}))

    monkeypatch.setattr(EmbeddedSession, "__init__", tampered)


@pytest.mark.parametrize("method", ["sample", "laplace", "optimize", "grid"])
def test_a_wrong_density_is_never_shown(run, wrong_engine, monkeypatch, method):
    monkeypatch.setattr("bcm.engines.toolchain.find_cmdstan", lambda: None)
    result = run(f"fit {MODEL} --method {method}", status=1)
    assert "disagrees with bcm's own" in result.stderr and "bcm setup" in result.stderr
    assert result.stdout == "" and not list(Path("results").glob("*/[!.]*"))


@pytest.mark.cmdstan
def test_cmdstan_takes_over_from_a_wrong_density(run, wrong_engine):
    result = run(f"fit {MODEL} --format csv")
    assert "CmdStan takes over" in result.stderr
    assert printed(result)["mean"].tolist() == pytest.approx([0.118168, 1.00637], abs=0.02)  # by quadrature
    assert bcm.load(f"results/{MODEL}").fit.engine.startswith("CmdStan")


@pytest.mark.cmdstan
def test_cmdstan_takes_over_from_a_refusal(run, monkeypatch):
    def refuse(*_):
        raise EngineRefusal("the embedded engine cannot build this program")

    monkeypatch.setattr(EmbeddedSession, "__init__", refuse)
    assert "CmdStan takes over, since the embedded engine cannot" in run(f"fit {MODEL} --method laplace").stderr


@pytest.mark.cmdstan
@pytest.mark.parametrize("method", ["laplace", "optimize", "grid"])
def test_the_engines_agree_from_an_awkward_path(run, monkeypatch, method):
    run(f"new 'week 3/try (2)' --from {MODEL}")
    line = f"fit 'week 3/try (2).bcm' --method {method} --format csv"
    embedded = printed(run(line))
    monkeypatch.setenv("BCM_ENGINE", "cmdstan")
    compiled = printed(run(line))
    assert bcm.load("results/try (2)").fit.engine.startswith("CmdStan")
    for column in ("mean", "sd"):
        assert compiled[column].tolist() == pytest.approx(embedded[column].tolist(), rel=1e-4, nan_ok=True)
