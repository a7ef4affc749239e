"""Fits that released versions saved, which every later one must open whole. Never make these again."""

import io
import json
from pathlib import Path

import pandas as pd
import pytest

import bcm

FOLDERS = sorted(path.parent for path in (Path(__file__).parents[1] / "fits").glob("*/*/fit.zip"))

pytestmark = pytest.mark.filterwarnings("ignore::bcm.BcmWarning")


def test_there_is_one_for_each_method_in_the_current_format():
    from bcm.choices import METHODS
    from bcm.workflow.store.saved_fit import FORMAT

    current = [folder for folder in FOLDERS if folder.parent.name == f"format-{FORMAT}"]
    assert {bcm.load(folder).fit.settings.method for folder in current} == set(METHODS)


def whole_precis(fitted, folder):
    """Every saved element, asked for and listed by its saved name, though tables now name components."""
    names = list(pd.read_csv(folder / "precis.csv")["parameter"])
    assert set(fitted.precis()["parameter"]) <= set(fitted.precis(names)["parameter"])
    return fitted.precis(names).assign(parameter=names)


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: f"{folder.parent.name}/{folder.name}")
def test_it_gives_the_tables_that_it_gave_when_saved(folder):
    fitted = bcm.load(folder)
    at = json.loads((folder / "at.json").read_text())
    tables = {"precis": lambda: whole_precis(fitted, folder), "link": lambda: fitted.link(at=at), "rows": fitted.link}
    for path in folder.glob("*.csv"):
        table, saved = pd.read_csv(io.StringIO(tables[path.stem]().to_csv(index=False))), pd.read_csv(path)
        pd.testing.assert_frame_equal(table[list(saved)], saved, check_dtype=False, rtol=1e-9)
    assert "parameters {" in fitted.stan
    assert (fitted.sim(at=at)["sd"] > 0).all()
