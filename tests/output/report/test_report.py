import re
import shlex
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from bcm.output.report.mathematics import data_lines, model_lines
from support import problem

rng = np.random.default_rng(8)
DATA = pd.DataFrame({"x": rng.normal(size=40), "g": ["<script>", "a|b $1"] * 20, "n": rng.poisson(3, 40)})
DATA["y"] = 2 * DATA.x + rng.normal(size=40)
LINE = "y ~ dnorm(mu, s); mu <- a[g] + b * x; a[g] ~ dnorm(0, 5); b ~ dnorm(0, 5); s ~ dexp(1)"
HEADINGS = re.split(
    ", ",
    "Model, Data, Prior check, Estimates, Variance explained, Diagnostics, Posterior check, "
    "Out of sample, Methods, Reproducing this",
)


@pytest.mark.parametrize(
    ("line", "tex", "read_aloud"),
    [
        ("mu <- a + b * (x - 1)", r"\mu_{i} = a + b \cdot (x_{i} - 1)", "μi=a+b⋅(xi−1)"),
        ("mu <- a - (b - x)", r"\mu_{i} = a - (b - x_{i})", "μi=a−(b−xi)"),
        ("mu <- a + (-x)^2 * -b", r"\mu_{i} = a + {(- x_{i})}^{2} \cdot (- b)", "μi=a+(−xi)2⋅(−b)"),
        ("mu <- (a / b)^x", r"\mu_{i} = {\left(\frac{a}{b}\right)}^{x_{i}}", "μi=(ab)xi"),
        ("log(mu) <- a + b * mean(x) * x", r"\mathrm{log} (\mu_{i}) = a + b \cdot \mathrm{mean} (x) \cdot x_{i}", None),
    ],
)
def test_a_linear_model_keeps_its_meaning(line, tex, read_aloud):
    written = model_lines(problem(f"y ~ dnorm(mu, 1); {line}; c(a, b) ~ dexp(1)", DATA).model)[1]
    assert " ".join(part.tex for part in written) == tex
    letters = "".join(text for part in written for text in ElementTree.fromstring(part.mathml).itertext())
    assert read_aloud in (None, letters)


def test_indexes_bounds_and_constants_are_written_out():
    spec = "k <- 2; y ~ dnorm(beta_g[g], sigma) & T[-9, ]; beta_g[g] ~ dnorm(0, k); sigma ~ dcauchy(0, 1)"
    model = problem(spec, DATA).model
    assert ["".join(part.tex for part in line).replace(" ", "") for line in model_lines(model) + data_lines(model)] == [
        r"y_{i}\sim\mathrm{Normal}(\beta_{\mathrm{g},g[i]},\sigma)\quad\text{within}\;(-9,\infty)",
        r"\beta_{\mathrm{g},g}\sim\mathrm{Normal}(0,k)",
        r"\sigma\sim\mathrm{Cauchy}(0,1)\quad\text{within}\;(0,\infty)",
        "k=2",
    ]


def test_a_name_cannot_become_markup():
    name = r"<b>$_{\x}|[a](b)"
    left = model_lines(problem(f"`{name}` ~ dnorm(0, 1)").model)[0].left
    assert "".join(ElementTree.fromstring(left.mathml).itertext()) == name
    assert left.tex == r"\mathrm{{<}b{>}{\$}\_{\{}{\backslash }x{\}}{\vert }{[}a{]}{(}b{)}}"


def test_a_report_is_whole_portable_and_reproduced_by_its_own_command(run, tmp_path):
    DATA.to_csv("d.csv", index=False)
    Path("m.bcm").write_text(f'# <img src=x> *and* ```\ndata("{tmp_path / "d.csv"}"); filter(x > -1)\n{LINE}')
    printed = run(f"report {tmp_path / 'm.bcm'} --draws 300 --seed 4").stdout.split()
    markdown, page = (Path(path).read_text() for path in printed)
    assert re.findall("^## (.*)", markdown, re.M) == re.findall("<h2.*?>(.*)</h2>", page) == HEADINGS
    assert tmp_path.name not in markdown + page
    assert f"{(DATA.x > -1).sum()} of 40 rows are used" in page
    assert "The chains agree" in page and "No draw diverged" in page
    pictures = re.findall(r"!\[.*\]\((.*)\)", markdown)
    assert len(pictures) == page.count('src="data:image/png') == page.count("<img") == 7
    assert all(Path("results/m", name).is_file() for name in pictures)
    assert "<script" not in page and "://" not in page and "a[&lt;script&gt;]" in page
    assert r"| a[a\|b \$1] |" in markdown and markdown.startswith(r"# \<img src=x\> \*and\*")
    precis = Path("results/m/precis.csv").read_text()
    command = shlex.split(re.search("```sh\n(.*)", markdown)[1])
    run(shlex.join(["fit", *command[2:], "--out", "again"]))
    assert Path("again/m/precis.csv").read_text() == precis


def test_parts_that_cannot_be_made_say_why_and_doubts_come_first(run):
    DATA.to_csv("d.csv", index=False)
    Path("m.bcm").write_text('data("d.csv"); y ~ custom(-(y - a)^2); a ~ dflat() & T[5, ]')
    run("report m.bcm --method optimize -o m.md", status=3)
    lead, *sections = Path("m.md").read_text().split("\n## ")
    sections = dict(zip(HEADINGS, sections, strict=True))
    assert "**Not to be trusted:**" in lead
    assert "'a' cannot be simulated" in sections["Prior check"]
    assert "'y' cannot be simulated" in sections["Posterior check"]
    assert "scores need draws" in sections["Out of sample"]
    assert "| a | 5" in sections["Estimates"]


def test_several_models_begin_with_their_comparison(run):
    DATA.to_csv("d.csv", index=False)
    for name, spec in (
        ("flat", "y ~ dnorm(a, 2)"),
        ("near", "y ~ dnorm(a + 2 * x, 1)"),
        ("other", "n ~ dpois(exp(a))"),
    ):
        Path(f"{name}.bcm").write_text(f'data("d.csv"); method(laplace); {spec}; a ~ dnorm(0, 1)')
    assert run("report flat near other -o all.html --draws 400").stdout.strip() == "all.html"
    page = Path("all.html").read_text()
    assert re.findall("<h2.*?>(.*)</h2>", page) == ["Comparison", "flat", "near", "other"]
    assert "near is expected to predict new rows of y best" in page
    assert "but other scores n" in page
    assert not list(Path().glob("*.png"))
