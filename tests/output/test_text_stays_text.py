import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bcm.analysis.result import Result
from bcm.output.tables import as_markdown, as_terminal
from support import printed

LABELS = [
    "=SUM(A1)",
    "+1 x",
    "-cmd",
    "@home",
    "a|b",
    "<b>x</b>",
    "$5 *and* $6",
    'say "hi", ok',
    "[x](y)",
    "日本",
    "\x1b[2J",
]


@pytest.fixture
def labelled(run):
    pd.DataFrame({"=site; id": LABELS * 2, "y": np.arange(22.0)}).to_csv("my data.csv", index=False)
    spec = '# */ } #include <x> \\\ndata("my data.csv")\ny ~ dnorm(a[`=site; id`], 1)\na[`=site; id`] ~ dnorm(0, 9)'
    Path("$(touch hit) `x`.bcm").write_text(spec)
    return run("link '$(touch hit) `x`.bcm' --method laplace --format json")


def folder():
    return Path("results/$(touch hit) `x`")


def test_json_and_file_names_keep_the_text(labelled):
    assert [row["=site; id"] for row in json.loads(labelled.stdout)] == LABELS * 2
    assert not Path("hit").exists() and "#include" not in (folder() / "model.stan").read_text()


def test_no_csv_cell_is_a_formula_and_bcm_reads_its_own_csv_back(run, labelled):
    rows = list(csv.reader((folder() / "link.csv").read_text().splitlines()))
    assert not any(row[0].startswith(("=", "+", "-", "@")) for row in rows)
    assert [row[0].removeprefix("'") for row in rows[1:]] == LABELS * 2
    Path("again.csv").write_text((folder() / "link.csv").read_text())
    again = printed(run(f"link '{folder()}' --newdata again.csv --format csv"))
    assert again["mean"].tolist() == pytest.approx([float(row[2]) for row in rows[1:]])


def test_markdown_escapes_markup(labelled):
    text = (folder() / "link.md").read_text()
    for escaped in (r"a\|b", r"\<b\>x\</b\>", r"\$5 \*and\* \$6", r"[x]\(y)"):
        assert f"| {escaped} |" in text
    assert "\x1b" not in text


def estimates(names, means, sds):
    means, sds = np.array(means, dtype=float), np.array(sds, dtype=float)
    return Result(
        "", {"parameter": np.array(names), "mean": means, "sd": sds, "lower": means - sds, "upper": means + sds}
    )


def test_rounding_keeps_two_digits_of_each_sd():
    text = as_markdown(estimates(["big", "tiny", "zero"], [50000000.123, 1.234e-9, -0.0001], [0.1, 5.6e-11, 1]))
    assert "| big | 50000000.12 | 0.10 |" in text
    assert "| tiny | 1.234e-09 | 5.6e-11 |" in text
    assert "| zero | 0.00 | 1.00 |" in text


def test_only_the_terminal_folds_a_long_vector():
    result = estimates([*(f"w[{k}]" for k in range(1, 101)), "sigma"], np.ones(101), np.ones(101))
    assert "90 more" in as_terminal(result) and "w[50]" not in as_terminal(result) and "sigma" in as_terminal(result)
    assert "w[50]" in as_markdown(result)
