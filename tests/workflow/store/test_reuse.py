import json
import shutil
import zipfile
from pathlib import Path

import pandas as pd
import pytest

import bcm
from support import edit, line_data, printed, write_line


@pytest.fixture
def fitted(run):
    write_line()
    return printed(run("fit line.bcm --format csv"))


def saved():
    return bcm.load("results/line").fit


def test_an_unchanged_fit_is_reused_with_its_tables(run, fitted):
    run("link line")
    before = Path("results/line/fit.zip").stat().st_mtime_ns
    for line in ("fit line.bcm", "fit ./line.bcm --seed 1", "fit line"):
        assert "up to date" in run(line).stderr
    assert "using the saved fit (--method laplace)" in run("precis line").stderr
    assert Path("results/line/fit.zip").stat().st_mtime_ns == before
    assert Path("results/line/link.csv").exists()


@pytest.mark.parametrize("command", ["fit line.bcm", "precis line", "precis line.bcm", "precis results/line"])
@pytest.mark.parametrize(
    ("path", "old", "new"),
    [("line.csv", "6.37,north", "0.01,north"), ("line.csv", "north", "east"), ("line.bcm", "(0, 5)", "(0, 0.1)")],
)
def test_a_changed_cell_level_or_prior_is_refitted(run, fitted, command, path, old, new):
    edit(path, old, new)
    again = printed(run(f"{command} --format csv"))
    assert not again.equals(fitted)
    pd.testing.assert_frame_equal(again, printed(run("fit line.bcm --out fresh --format csv")))


def test_another_seed_is_refitted(run, fitted):
    first = saved().draws["b"]
    assert "refitting" in run("precis line --seed 2").stderr
    assert saved().settings.seed == 2 and (saved().draws["b"] != first).all()


def test_other_commands_keep_the_settings_not_given_but_fit_does_not(run):
    write_line()
    run("fit line.bcm --method sample --chains 2 --set width=3")
    assert "--method sample --chains 2 --set width=3" in run("link line.bcm").stderr
    run("link line --draws 700")
    assert (saved().settings.chains, saved().draw_count, saved().problem.constants) == (2, 1400, {"width": "3"})
    run("link line --method laplace")
    assert (saved().settings.chains, saved().draw_count, saved().problem.constants) == (None, 700, {"width": "3"})
    run("fit line")
    assert (saved().draw_count, saved().problem.constants) == (4000, {})


def test_replaced_data_is_remembered_and_watched(run, fitted):
    line_data(rows=30, seed=1).to_csv("other.csv", index=False)
    run("fit line.bcm --data other.csv")
    assert len(printed(run("link line --format csv"))) == 30
    line_data(rows=40, seed=1).to_csv("other.csv", index=False)
    assert len(printed(run("link line --format csv"))) == 40


def test_a_fit_of_standard_input_can_be_refitted(run, fitted):
    piped = printed(run("fit line.bcm --data - --format csv", stdin=line_data(rows=30).to_csv(index=False)))
    pd.testing.assert_frame_equal(printed(run("precis line --format csv")), piped)
    assert len(printed(run("link line --seed 5 --format csv"))) == 30


def test_a_fit_of_another_file_of_that_name_is_never_taken(run, fitted):
    write_line(Path("elsewhere"), rows=20)
    assert len(printed(run("link elsewhere/line.bcm --format csv"))) == 20
    assert len(printed(run("link line.bcm --format csv"))) == 60
    assert "two of these" in run("fit line.bcm elsewhere/line.bcm", status=2).stderr


def test_a_moved_fit_opens_and_refits_without_its_files(run, fitted):
    expected = printed(run("link line --at x=1,2 --format csv"))
    Path("far/away").mkdir(parents=True)
    shutil.move("results/line", "far/away/kept")
    for name in ("line.bcm", "line.csv"):
        Path(name).unlink()
    pd.testing.assert_frame_equal(printed(run("link far/away/kept --at x=1,2 --format csv")), expected)
    assert "ess_bulk" in printed(run("precis far/away/kept --method sample --format csv"))
    assert "ess_bulk" not in printed(run("fit far/away/kept --format csv"))


def test_data_that_comes_back_changed_is_noticed(run, fitted):
    Path("line.csv").unlink()
    run("precis line --seed 3")
    line_data(rows=25).to_csv("line.csv", index=False)
    assert len(printed(run("link line --format csv"))) == 25


def test_a_copied_project_watches_its_own_files(run, monkeypatch):
    write_line(Path("first"))
    run("fit first/line.bcm --out first/results")
    shutil.copytree("first", "second")
    line_data(rows=25).to_csv("second/line.csv", index=False)
    monkeypatch.chdir("second")
    assert len(printed(run("link line --format csv"))) == 25


def test_a_refit_removes_its_old_tables_and_nothing_of_the_users(run, fitted):
    run("link line")
    run("sim line -o results/line/mine.csv")
    Path("results/line/notes.md").write_text("mine")
    run("fit line.bcm --seed 2")
    visible = {path.name for path in Path("results/line").glob("[!.]*")}
    assert visible == {"fit.zip", "model.stan", "precis.csv", "precis.md", "mine.csv", "notes.md"}


@pytest.mark.parametrize("name", ["thesis.txt", "fit.zip", "precis.csv"])
def test_a_folder_that_is_not_a_fit_is_left_alone(run, name):
    write_line()
    Path("results/line").mkdir(parents=True)
    Path("results/line", name).write_text("years of work")
    assert "is not a fit's folder" in run("fit line.bcm", status=2).stderr
    assert [path.read_text() for path in Path("results/line").iterdir()] == ["years of work"]


@pytest.mark.parametrize("line", ["precis line -o line.csv", "link line --newdata new.csv -o new.csv"])
def test_an_input_is_never_overwritten(run, fitted, line):
    shutil.copy("line.csv", "new.csv")
    before = Path("line.csv").read_text()
    run(line, status=2)
    assert Path("line.csv").read_text() == Path("new.csv").read_text() == before


@pytest.mark.parametrize("name", ["..", "a/b", "", "/tmp"])
def test_a_name_cannot_leave_the_results_folder(run, fitted, name):
    assert "plain name" in run(f"fit line.bcm --name '{name}'", status=2).stderr


def test_a_saved_fit_holds_no_unused_column_no_absolute_path_and_no_pickle(run, tmp_path):
    write_line()
    run(f"fit {tmp_path}/line.bcm --data {tmp_path}/line.csv")
    with zipfile.ZipFile("results/line/fit.zip") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    assert json.loads(members.pop("bcm.json"))["format"] == 2
    assert all(content.startswith(b"\x93NUMPY") and b"'|O'" not in content[:128] for content in members.values())
    whole = Path("results/line/fit.zip").read_bytes()
    assert "secret".encode("utf-32-le") not in whole and str(tmp_path).encode() not in whole
    assert printed(run("compare line --pointwise --label patient --format csv"))["patient"][3] == "secret 3"


@pytest.mark.parametrize("damage", [lambda b: b[: len(b) // 2], lambda b: b[:-9000] + b"x" + b[-8999:], lambda b: b""])
def test_a_damaged_fit_is_named_and_can_be_made_again(run, fitted, damage):
    path = Path("results/line/fit.zip")
    path.write_bytes(damage(path.read_bytes()))
    assert "is damaged" in run("precis results/line", status=2).stderr
    pd.testing.assert_frame_equal(printed(run("fit line.bcm --format csv")), fitted)


def test_a_fit_of_a_newer_format_is_refused_and_kept(run, fitted):
    with zipfile.ZipFile("results/line/fit.zip", "w") as archive:
        archive.writestr("bcm.json", '{"format": 99}')
    before = Path("results/line/fit.zip").read_bytes()
    for line in ("precis line", "fit line.bcm"):
        assert "newer bcm" in run(line, status=2).stderr
    assert Path("results/line/fit.zip").read_bytes() == before


def test_another_version_refits_under_fit_but_still_opens(run, fitted, monkeypatch):
    monkeypatch.setattr("bcm.workflow.fitting.__version__", "99")
    assert "using the saved fit" in run("precis line").stderr
    assert "up to date" not in run("fit line.bcm").stderr
