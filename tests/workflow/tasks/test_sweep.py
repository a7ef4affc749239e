import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bcm.analysis.scoring.scores import UNCORRECTED
from bcm.commands.options import split_values
from support import printed

SPEC = """data("d.csv")
method(laplace)
width <- 1
levels <- c(1, 2, 3)
predictor <- "x"
filter(g %in% levels)
y ~ dnorm(b * column(predictor), 1)
b ~ dnorm(0, width)
"""


@pytest.fixture(autouse=True)
def model(run):
    x, other, noise = np.random.default_rng(6).normal(size=(3, 30))
    pd.DataFrame({"y": x + noise, "x": x, "a, b": other, "g": 1 + np.arange(30) % 3}).to_csv("d.csv", index=False)
    Path("m.bcm").write_text(SPEC)


def test_each_row_is_the_score_of_that_fit(run):
    table = printed(run("""sweep m.bcm --set width=0.1,2 --set 'predictor=x,"a, b"' --workers 2 --format csv"""))
    assert list(table.columns[:3]) == ["width", "predictor", "score"] and table.score.is_monotonic_increasing
    assert len(table) == 4
    for width, predictor, score in table.iloc[:, :3].itertuples(index=False):
        alone = run(f"compare m.bcm --set width={width} --set 'predictor={predictor}' --format csv")
        assert score == pytest.approx(printed(alone).score[0], rel=1e-9)


def test_settings_that_change_the_rows_are_compared_apart(run):
    result = run("sweep m.bcm --set 'levels=c(1,2),c(2,3)' --set width=1,2 --workers 1 --format csv")
    table = printed(result)
    assert table.levels.tolist() == ["c(1,2)"] * 2 + ["c(2,3)"] * 2 and "only scores in one group" in result.stderr
    assert table.groupby("group").weight.sum().tolist() == pytest.approx([1, 1])


def test_a_failed_combination_has_a_row_and_the_rest_are_scored(run):
    table = printed(run("sweep m.bcm --set width=-1,1 --workers 1 --format csv", status=3))
    assert table.width.tolist() == [1, -1] and table.score.isna().tolist() == [False, True]
    assert "must be" in table.error[1]


def test_a_saved_fit_lends_its_settings(run):
    run("fit m.bcm --set 'levels=c(1,2)' --draws 500 --name part")
    result = run("sweep part --set width=1,2 --workers 1 --format csv")
    assert set(printed(result).rows) == {20} and "--draws 500" in result.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "--set knots"),
        ("--set widht=1,2", "'width'"),
        ("--set width=1,,2", "cannot read"),
        ("--set 'width=c(1'", "cannot read"),
    ],
)
def test_mistakes_are_refused(run, options, message):
    assert message in run(f"sweep m.bcm {options}", status=2).stderr


def test_values_are_parted_at_the_outer_commas():
    assert split_values("x", """1, c(2,3),"a,(b",O'Hara,c("p","q")""") == [
        "1",
        "c(2,3)",
        "a,(b",
        "O'Hara",
        'c("p","q")',
    ]


@pytest.mark.parametrize("line", ["sweep m.bcm --set width=1,2", "compare one two --criterion kfold --folds 3"])
def test_if_one_approximation_cannot_be_corrected_then_none_is(run, monkeypatch, line):
    def correct(fit):
        """Weights that would spoil the score of one model, and none for the other."""
        is_poor = fit.problem.constants["width"] == "2"
        return fit, 40.0 * fit.draws["b"] * (not is_poor), not is_poor

    run("fit m.bcm --set width=1 --name one")
    run("fit m.bcm --set width=2 --name two")
    expected = printed(run(f"{line} --workers 1 --format csv")).score
    shutil.rmtree("results/.pieces")
    for module in ("analysis.scoring.scores", "workflow.holding_out"):
        monkeypatch.setattr(f"bcm.{module}.toward_posterior", correct)
    result = run(f"{line} --workers 1 --format csv")
    assert result.stderr.count(UNCORRECTED) == 2
    np.testing.assert_allclose(printed(result).score, expected, atol=0.01)
