import pytest

from bcm.resources import shipped
from bcm.workflow.catalogue import catalogue

FOLDER = shipped("stan") / "models"


@pytest.mark.parametrize("name", catalogue())
def test_stored_program_is_current(name, run):
    assert (FOLDER / f"{name}.stan").read_text(encoding="utf-8") == run(f"stan {name}").stdout, "run `make stan`"


def test_no_program_is_without_a_model():
    assert {path.name for path in FOLDER.iterdir()} <= {f"{name}.stan" for name in catalogue()}
