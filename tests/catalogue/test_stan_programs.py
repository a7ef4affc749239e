import pytest

from bcm.resources import shipped
from bcm.workflow.catalogue import catalogue

FOLDER = shipped("stan") / "models"


@pytest.mark.parametrize("name", catalogue())
def test_stored_program_is_current(name, run):
    assert (FOLDER / f"{name}.stan").read_text(encoding="utf-8") == run(f"stan {name}").stdout, "run `make stan`"


@pytest.mark.parametrize("name", catalogue())
def test_the_literal_program_stands_beside_a_rewritten_one(name, run):
    stored = {path.read_text(encoding="utf-8") for path in FOLDER.glob(f"{name}.*")}
    assert stored == {run(f"stan {name} {how}").stdout for how in ("", "--literal --method sample")}, "run `make stan`"


def test_no_program_is_without_a_model():
    assert {path.name for path in FOLDER.iterdir()} <= {
        f"{name}{end}" for name in catalogue() for end in (".stan", ".literal.stan")
    }
