"""A saved fit holds the fitted rows and nothing of the others, and one of format 1 is told from its sources."""

import hashlib
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bcm
from bcm.inference.settings import Settings
from bcm.workflow.parallel.recipes import recipe
from bcm.workflow.store.packing import pack, read_packed, write_packed
from support import edit, fit, printed, problem

pytestmark = pytest.mark.filterwarnings("ignore::bcm.BcmWarning")

SPEC = """\
method(laplace)
least <- 1
filter(consent >= least, x < max(x))
y ~ dnorm(mu, 1)
mu <- a[person] + b * as.integer(person) + c * standardize(x) + M %*% w
a[person] ~ dnorm(0, 1)
c(b, c) ~ dnorm(0, 1)
w ~ dnorm(0, 1)
"""
SECRET = 987654.321


def survey():
    rng, names = np.random.default_rng(3), ["zoe", "withdrawn", "abe", "kim"]
    person, consent = pd.Categorical(np.resize(names, 20), names), np.resize([1, 0, 1, 1], 20)
    private = {name: np.where(consent, rng.normal(size=20), SECRET) for name in ("x", "y")}
    matrix = np.where(consent[:, None], rng.normal(size=(20, 2)), SECRET)
    return {"person": person, "consent": consent, **private, "M": matrix}


def assert_private(content):
    for trace in (np.float64(SECRET).tobytes(), b"withdrawn", "withdrawn".encode("utf-32-le")):
        assert trace not in content


def test_no_cell_or_level_of_a_filtered_row_is_saved_or_sent(tmp_path):
    fitted = fit(SPEC, survey())
    fitted.save(tmp_path / "m")
    with zipfile.ZipFile(tmp_path / "m" / "fit.zip") as archive:
        assert_private(b"".join(map(archive.read, archive.namelist())))
    assert_private(pack(recipe(Settings(), fitted.fit.problem)))
    opened = bcm.load(tmp_path / "m")
    assert opened.link()["row"].tolist() == [row for row in range(1, 21) if row % 4 != 2]
    for table in ("precis", "link", "sim"):
        pd.testing.assert_frame_equal(getattr(opened, table)(), getattr(fitted, table)())


def test_without_its_data_a_fit_can_be_made_again_but_only_of_the_same_rows(run):
    Path("m.bcm").write_text(SPEC.replace(" + M %*% w", "").replace("w ~ dnorm(0, 1)\n", ""))
    pd.DataFrame({name: cells for name, cells in survey().items() if name != "M"}).to_parquet("d.parquet")
    first = printed(run("fit m.bcm --data d.parquet --format csv"))
    Path("d.parquet").unlink()
    again = run("precis m --seed 2 --format csv")
    assert "15 rows of 20" in again.stderr
    assert printed(again)["mean"].tolist() == pytest.approx(first["mean"].tolist(), abs=1e-6)
    assert "holds only the rows that its filters kept" in run("precis m --set least=0", status=2).stderr
    edit("m.bcm", ", x < max(x)", "")
    assert "holds only the rows that its filters kept" in run("precis m", status=2).stderr


def test_a_summary_is_saved_under_what_it_summarises():
    data = {"x": [1.0, 2, 6], "y": [0.0, 1, 2]}
    spec = "x <- x - mean(x)\ny ~ dnorm(b * (x + mean(x) + mean(y)), 1)\nb ~ dnorm(0, 1)"
    learnt = problem(spec, data).bound.learnt
    assert sorted(float(parts[0]) for parts in learnt.values()) == [0, 1, 3]
    moved = "# A title\n" + "\n".join(spec.replace("mean(", "mean( ").splitlines()[::-1])
    assert problem(moved, data).bound.learnt == learnt


def with_sources(name, data=None):
    """The fit of that name, as if 0.1.0 had made it from m.bcm and d.parquet."""
    manifest = read_packed(Path(__file__).parents[1] / "fits" / "format-1" / name / "fit.zip")
    Path("m.bcm").write_text(manifest["spec"]["text"])
    pd.DataFrame(manifest["table"]["columns"] | (data or {})).to_parquet("d.parquet")
    manifest["spec"]["from"], manifest["options"]["data"] = ["file", "../../m.bcm"], ["file", "../../d.parquet"]
    digest = hashlib.sha256(Path("d.parquet").read_bytes()).hexdigest()
    manifest["data"] = {"from": [manifest["options"]["data"]], "digests": [digest]}
    shutil.rmtree("results", ignore_errors=True)
    Path("results/m").mkdir(parents=True)
    write_packed(manifest, Path("results/m/fit.zip"))
    return manifest


@pytest.mark.parametrize("name", ["unique-text", "factor-named", "factor-text", "numerals", "rounding", "scaled-scale"])
def test_a_fit_of_format_1_is_made_again_if_its_spec_now_means_something_else(run, name):
    with_sources(name)
    assert "refitting, since bcm 0.1.0 read its spec or data otherwise" in run("precis m").stderr
    assert "using the saved fit" in run("precis m").stderr


def test_so_is_one_whose_data_has_an_order_that_was_dropped(run):
    cells = with_sources("categorical")["table"]["columns"]["cat"]
    assert "using the saved fit" in run("precis m").stderr
    with_sources("categorical", {"cat": pd.Categorical(cells, ["none", "some", "all"])})
    assert "refitting" in run("precis m").stderr


@pytest.mark.parametrize("name", ["filter", "filter-imputed", "filter-spline", "ordered-outcome", "dates"])
def test_any_other_is_used_as_it_is(run, name):
    with_sources(name)
    before = Path("results/m/fit.zip").read_bytes()
    assert "using the saved fit" in run("precis m").stderr
    assert Path("results/m/fit.zip").read_bytes() == before


def test_a_fit_of_format_1_keeps_its_meaning_when_saved_again_and_loses_its_other_rows(tmp_path):
    for name in ("unique-text", "filter"):
        old = bcm.load(Path(__file__).parents[1] / "fits" / "format-1" / name)
        old.save(tmp_path / name)
        pd.testing.assert_frame_equal(bcm.load(tmp_path / name).link(), old.link())
    assert "mid" not in read_packed(tmp_path / "filter" / "fit.zip")["table"]["columns"]["g"]["values"]


def test_summaries_of_format_1_are_read_and_not_learnt_again(run):
    manifest = with_sources("dates")
    (key,) = manifest["learnt"]
    before = bcm.load("results/m").link(at={"day": "2021-03-15"})["mean"][0]
    manifest["learnt"][key][0] = np.asarray(manifest["learnt"][key][0] - 10)
    write_packed(manifest, Path("results/m/fit.zip"))
    assert bcm.load("results/m").link(at={"day": "2021-03-05"})["mean"][0] == pytest.approx(before)
