"""bcm removes or replaces only a file that it wrote and that is unchanged."""

import ctypes
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import bcm
from bcm.analysis.prediction import predict
from support import BCM, LINE, edit, line_data, printed, write_line

FOLDER = Path("results/line")
BASICS = {"fit.zip", "model.stan", "precis.csv", "precis.md"}
OF_SIMULATIONS = "method(laplace)\nmean ~ dnorm(m, s)\nm ~ dnorm(0, 5)\ns ~ dexp(1)\n"


@pytest.fixture(autouse=True)
def project(run):
    write_line()
    Path("flat.bcm").write_text(LINE.replace("width <- 2", "width <- 0.3"))
    Path("second.bcm").write_text(OF_SIMULATIONS)
    run("fit line.bcm")


def visible(folder):
    return {path.name for path in Path(folder).glob("[!.]*")}


def contents(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def annotate(path):
    Path(path).write_bytes(edited := Path(path).read_bytes() + b"\n")
    return edited


DEFAULT_FILES = [
    ("fit line.bcm", "line/model.stan"),
    ("fit line.bcm", "line/precis.md"),
    ("sim line", "line/sim.csv"),
    ("link line --prior", "line/link-prior.md"),
    ("export line", "line/draws.csv"),
    ("export line --format netcdf", "line/draws.nc"),
    ("plot line --kind precis", "line/plot-precis.png"),
    ("calibrate line --runs 10 --workers 1", "line/calibrate.png"),
    ("compare line flat --criterion waic", "compare.csv"),
    ("sweep line --set width=1,2 --workers 1", "sweep.md"),
    ("describe line.csv", "describe.csv"),
    ("describe line.csv --missing", "describe-missing.png"),
]


@pytest.mark.parametrize(("line", "name"), DEFAULT_FILES)
def test_a_file_in_the_way_is_kept_whether_edited_or_the_users_own(run, line, name):
    path = Path("results", name)
    path.write_text("my own")
    assert str(first := path.with_stem(f"{path.stem}.kept")) in run(line).stderr
    written, edited = path.read_bytes(), annotate(path)
    assert str(second := path.with_stem(f"{path.stem}.kept-2")) in run(line).stderr
    assert "kept" not in run(line).stderr
    assert (first.read_text(), second.read_bytes(), len(path.read_bytes())) == ("my own", edited, len(written))


def test_a_refit_removes_what_is_unchanged_and_leaves_what_is_edited(run):
    for line in ("sim line", "link line", "report line", "compare line"):
        run(line)
    names = ["line/sim.csv", "line/link.md", "line/report.html", "line/precis.csv", "compare.md"]
    edited = {Path("results", name.replace("precis.", "precis.kept.")): annotate(f"results/{name}") for name in names}
    (FOLDER / "contrast.csv").write_text("my own")
    said = run("fit line.bcm --seed 2").stderr
    assert all(str(path) in said for path in edited)
    run("fit line.bcm --seed 3")
    assert {path: path.read_bytes() for path in edited} == edited
    assert visible(FOLDER) | visible("results") == {*BASICS, "line", "contrast.csv", *(path.name for path in edited)}


@pytest.mark.parametrize("command", ["precis line -o loop.csv", "precis line -o loop", "plot line -o loop.csv/a.png"])
def test_a_loop_of_links_is_refused(run, command):
    Path("loop.csv").symlink_to("loop.csv")
    assert "links that form a loop" in run(command, 2).stderr


def test_a_link_in_the_place_of_a_table_is_not_written_through(run):
    Path("thesis.csv").write_text("years of work")
    (FOLDER / "sim.csv").symlink_to("../../thesis.csv")
    run("sim line")
    assert Path("thesis.csv").read_text() == (FOLDER / "sim.kept.csv").read_text() == "years of work"


@pytest.mark.parametrize("damage", ["", "[1]", '{"files": [{"name": "../../line.csv", "digest": null}]}'])
def test_damaged_records_lose_nothing(run, damage):
    run("sim line")
    (FOLDER / ".bcm-files").write_text(damage)
    before = set(contents().values()) - {(FOLDER / "fit.zip").read_bytes(), damage.encode()}
    run("fit line.bcm --seed 2")
    assert before <= set(contents().values()) and Path("line.csv").exists()


def test_an_archive_in_the_place_of_the_fit_is_kept(run):
    (FOLDER / "fit.zip").write_text("my own")
    run("fit line.bcm")
    assert (FOLDER / "fit.kept.zip").read_text() == "my own"


def spelt(path, how):
    if how in ("symlink_to", "hardlink_to"):
        getattr(Path("alias.csv"), how)(path)
        return "alias.csv"
    return {"plain": path, "absolute": path.absolute(), "roundabout": FOLDER / "../.." / path}[how]


@pytest.mark.parametrize("how", ["plain", "absolute", "roundabout", "symlink_to", "hardlink_to"])
def test_a_table_that_is_the_fits_own_data_stays(run, how):
    run("sim line")
    before = (FOLDER / "sim.csv").read_bytes()
    assert "stays" in run(f"fit second.bcm --name line --data {spelt(FOLDER / 'sim.csv', how)}").stderr
    assert "sim.new.csv" in run("sim line").stderr
    run("fit line.bcm")
    assert (FOLDER / "sim.csv").read_bytes() == before and not (FOLDER / "sim.new.csv").exists()


@pytest.mark.parametrize(
    "line",
    [
        "fit second.bcm --data results/line/sim.csv",
        "fit second.bcm --data results/line/sim.csv --out elsewhere",
        "link line --newdata results/line/sim.csv --seed 2",
        "fit line.bcm reader.bcm --seed 2",
        "report line.bcm reader.bcm --seed 2",
    ],
)
def test_a_table_that_a_command_or_another_fit_reads_outlives_a_refit(run, line):
    run("sim line --at x=0:9:20")
    Path("reader.bcm").write_text('data("results/line/sim.csv")\n' + OF_SIMULATIONS)
    before = (FOLDER / "sim.csv").read_bytes()
    run(line)
    run("fit line.bcm --seed 3")
    assert (FOLDER / "sim.csv").read_bytes() == before


def test_a_script_that_fits_its_own_simulation_runs_twice(run):
    for _ in range(2):
        run("sim line -o fake.csv")
        run("fit second.bcm --data fake.csv")
    assert "results/second was made from it" in run("sim line --at x=1:9 -o fake.csv", status=2).stderr
    Path("fake.csv").rename("old.csv")
    run("sim line --at x=1:9 -o fake.csv")


@pytest.mark.parametrize(
    "target",
    [
        *(f"results/line/{name}" for name in ("fit.zip", ".bcm", ".bcm-files", ".bcm.lock", "../flat/fit.zip")),
        *("results/.bcm-files", "results/.pieces/a/b.zip", "backup.zip", "line.bcm", "line.csv", "flat.bcm"),
    ],
)
def test_no_chosen_file_destroys_a_fit_a_record_or_an_input(run, target):
    run("fit flat.bcm")
    shutil.copy(FOLDER / "fit.zip", "backup.zip")
    for suffix in ("csv", "png"):
        Path(f"alias.{suffix}").symlink_to(target)
    before = contents()
    lines = [f"export line -o {target}", "precis line -o alias", "fit line.bcm -o alias.csv", "list -o alias.csv"]
    for line in (*lines, "plot line --kind precis -o alias.png", "describe line.csv --missing --picture alias.png"):
        run(line, status=2)
    assert contents() == before


def test_other_chosen_files_are_guarded_too(run):
    for name in ("alias.png", "alias.html"):
        Path(name).symlink_to(FOLDER / "fit.zip")
    before = (FOLDER / "fit.zip").read_bytes()
    run("calibrate line --runs 10 --workers 1 --plot alias.png", status=2)
    run("report line -o alias", status=2)
    with pytest.raises(bcm.InputError, match="is a saved fit"):
        bcm.report(bcm.load(FOLDER), output="alias.html")
    assert (FOLDER / "fit.zip").read_bytes() == before and not Path("alias.md").exists()


def test_a_chosen_file_replaces_an_ordinary_one(run):
    Path("table.csv").write_text("old")
    run("precis line -o table.csv")
    assert "parameter" in pd.read_csv("table.csv") and not list(Path().glob("*.kept*"))


def test_a_chosen_report_replaces_its_own_pictures_and_no_other(run):
    Path("paper-check.png").write_text("my own")
    for seed in (1, 2):
        run(f"report line -o paper.md --seed {seed}")
    assert [path.read_text() for path in Path().glob("*.kept*")] == ["my own"]


def test_saving_from_python_follows_the_same_rules(run):
    run("sim line")
    run("compare line")
    edited = annotate(FOLDER / "sim.md")
    fitted = bcm.fit("second.bcm", FOLDER / "sim.csv")
    with pytest.warns(bcm.BcmWarning) as said:
        fitted.save(FOLDER)
    assert "holds a fit of line.bcm" in str(said[0].message)
    assert visible(FOLDER) == {*BASICS, "sim.csv", "sim.md"} and visible("results") == {"line"}
    assert (FOLDER / "sim.md").read_bytes() == edited
    for place in (FOLDER / "fit.zip", "line.csv", "results", "."):
        with pytest.raises(bcm.InputError):
            fitted.save(place)


@pytest.mark.parametrize("out", ["results", "elsewhere"])
@pytest.mark.parametrize("command", ["compare", "compare --pointwise", "bf", "link", "plot --kind precis", "report"])
def test_a_file_about_several_fits_goes_with_any_one_of_them(run, command, out):
    run("fit flat.bcm")
    run("describe line.csv")
    others = visible(out)
    run(f"{command} results/line results/flat --out {out}")
    made = visible(out) - others
    run("fit line.bcm --name third")
    assert made and made <= visible(out)
    assert "removed" in run("precis flat --seed 2").stderr
    assert visible(out) - {"third"} == others


def test_a_comparison_of_other_fits_stays(run):
    run("compare line flat")
    run("compare line")
    run("fit flat.bcm --seed 2")
    assert pd.read_csv("results/compare.csv")["model"].tolist() == ["line"]


def test_a_sweep_outlives_the_fit_of_its_best_value_but_not_other_data(run):
    run("sweep line --set width=1,3 --workers 1")
    run("fit line.bcm --set width=3")
    assert Path("results/sweep.csv").exists()
    edit("line.csv", "6.37,north", "0.01,north")
    run("fit line.bcm --set width=3")
    assert visible("results") == {"line"}


def test_a_table_of_a_fit_that_was_replaced_meanwhile_is_only_printed(run, monkeypatch):
    def overtaken(*arguments, link=predict.link):
        bcm.fit("line.bcm", seed=2).save(FOLDER)
        return link(*arguments)

    monkeypatch.setattr(predict, "link", overtaken)
    result = run("link line --format csv")
    assert len(printed(result)) == 60 and "no file is written" in result.stderr and visible(FOLDER) == BASICS


def test_a_folder_of_the_first_release_loses_nothing(run):
    run("link line")
    for name in ("link.md", "precis.md"):
        annotate(FOLDER / name)
    unsure = {name: (FOLDER / name).read_bytes() for name in ("link.csv", "link.md", "precis.md")}
    (FOLDER / ".bcm-files").unlink()
    (FOLDER / ".bcm").write_text("model.stan\nprecis.csv\nprecis.md\nlink.csv\nlink.md\n.scores-0.npz\n")
    (FOLDER / ".scores-0.npz").touch()
    assert "results/line/earlier" in run("fit line.bcm --set width=1").stderr
    assert {path.name: content for path, content in contents(FOLDER / "earlier").items()} == unsure
    assert visible(FOLDER) == {*BASICS, "earlier"} and not (FOLDER / ".scores-0.npz").exists()
    assert "note" not in run("fit line.bcm --seed 3").stderr


def test_a_comparison_by_the_first_release_does_not_outlive_a_refit(run):
    shutil.copy(Path(__file__).parents[1] / "fits/format-1/laplace/fit.zip", FOLDER)
    for stem, name in (("compare", "line"), ("bf", "line-2")):
        Path(f"results/{stem}.csv").write_text(f"model\n{name}\n")
        Path(f"results/{stem}.md").write_text(f"| {name} |\n")
    Path("results/report.md").write_text("# flat and line\n![Rows](report-1-check.png)\nbcm report line.bcm\n")
    for name in ("report-1-check.png", "plot-precis.png", "plot-of-mine.png"):
        Path("results", name).touch()
    run("fit line.bcm")
    assert visible("results") == {"line", "earlier", "bf.csv", "bf.md", "plot-of-mine.png"}
    moved = {"compare.csv", "compare.md", "report.md", "report-1-check.png", "plot-precis.png"}
    assert visible("results/earlier") == moved


def test_nothing_made_from_a_fit_holds_a_filtered_row_or_an_unused_column(run):
    data = line_data()
    data.loc[0, ["x", "y", "g"]] = [7654.321, 8765.432, "withdrawn"]
    data.to_csv("line.csv", index=False)
    edit("line.bcm", "width <- 2", "width <- 2; filter(row_number() > 1)")
    lines = ["link line", "sim line", "report line", "export line", "export line --format netcdf"]
    lines += ["compare line --pointwise", "compare line --criterion kfold --folds 2 --workers 1"]
    for line in (*lines, "calibrate line --runs 10 --workers 1", "sweep line --set width=1,2 --workers 1"):
        run(line)
    private = [word.encode(code) for word in ("withdrawn", "secret", "7654.3") for code in ("utf-8", "utf-32-le")]
    private += [data.loc[0, name].tobytes() for name in ("x", "y")]
    made = {path: content for path, content in contents("results").items() if path.name != "fit.zip"}
    assert len(made) > 30 and not [path for path, content in made.items() if any(x in content for x in private)]


def bound_by_permissions():
    """Root obeys a file's mode once it gives up the capability to override it."""
    drop_capability, override = 24, 1  # PR_CAPBSET_DROP and CAP_DAC_OVERRIDE
    if os.geteuid() == 0:
        assert ctypes.CDLL(None).prctl(drop_capability, override, 0, 0, 0) == 0


@pytest.mark.skipif(sys.platform != "linux" and os.geteuid() == 0, reason="root can write anywhere")
@pytest.mark.parametrize("files_too", [True, False])
def test_a_read_only_folder_gives_the_same_tables(run, tmp_path, files_too):
    lines = ["fit line.bcm", "precis line", "link line", "compare", "describe line.csv --missing"]
    if files_too:
        lines += ["compare line flat --criterion kfold --folds 2 --workers 1", "bf line flat", "sim line --seed 2"]
    run("fit flat.bcm")
    shutil.copytree("results", "writable")
    expected = [run(f"{line} --out writable --format csv").stdout for line in lines]
    before, paths = contents(), [Path("results"), *Path("results").rglob("*")]
    for path in paths:
        path.chmod(0o555 if path.is_dir() or files_too else 0o644)

    def unprivileged(line, status=0):
        done = subprocess.run([*BCM, *line.split()], capture_output=True, text=True, preexec_fn=bound_by_permissions)
        assert done.returncode == status, done.stderr
        return done

    try:
        assert [unprivileged(f"{line} --format csv").stdout for line in lines] == expected
        assert "--out" in unprivileged("fit line.bcm --seed 2", status=1).stderr
        assert "-o " in unprivileged("export line", status=1).stderr
        assert contents() == before
        unprivileged("export line -o draws.csv")
    finally:
        for path in paths:
            path.chmod(0o755)
